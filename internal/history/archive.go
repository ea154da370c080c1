package history

import (
	"bytes"
	"io"
	"io/fs"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

// Archive is what a proxy has written, before a restart too, and what waits in its memory. It is safe for concurrent use.
// It reads on one core, and gives way between short steps.
type Archive struct {
	folder *folder
	writer *Writer
}

// Name is for messages.
func (a *Archive) Name() string { return a.folder.dir }

// IsOnDisk reports whether the archive's latest records will outlast its process.
func (a *Archive) IsOnDisk() bool { return a.folder.dir != "" && len(*a.writer.unwritten.Load()) == 0 }

// Pieces lists the pieces, in the order of their writing.
func (a *Archive) Pieces() ([]Piece, error) { return a.list("") }

// list gives what is in memory even if the folder cannot be read, which the log has said.
func (a *Archive) list(id string) ([]Piece, error) {
	pieces, _ := a.folder.list(id)
	if size := len(*a.writer.unwritten.Load()); size > 0 {
		memory, _ := listedPiece(memoryPiece, int64(size))
		pieces = append(pieces, memory)
	}
	return pieces, nil
}

func (a *Archive) open(p Piece) (io.ReadCloser, error) {
	if p.Name == memoryPiece {
		return io.NopCloser(bytes.NewReader(*a.writer.unwritten.Load())), nil
	}
	if a.folder.dir == "" || p.Proxy != a.folder.proxy {
		return nil, fs.ErrNotExist
	}
	return a.folder.open(p)
}

// Since is the start of the earliest request, to the second. Only open pieces are read for it.
func (a *Archive) Since() (time.Time, error) {
	pieces, _ := a.list("")
	s, err := a.scan(pieces, choice{during: never()}, func(*accounting.Record) error { return nil })
	return s.covered.Since, err
}

// ReadID calls each for the records with this id, response id or conversation.
func (a *Archive) ReadID(id string, each func(*accounting.Record) error) error {
	pieces, _ := a.list(id)
	_, err := a.scan(pieces, choice{id: id}, each)
	return err
}

// Read calls each for the records in these pieces whose requests were open during the period.
func (a *Archive) Read(pieces []Piece, during Period, each func(*accounting.Record) error) error {
	_, err := a.scan(pieces, choice{during: during}, each)
	return err
}

func (a *Archive) scan(pieces []Piece, c choice, each func(*accounting.Record) error) (s scanned, err error) {
	err = readPieces(a, pieces, c.during, func(batch []item) error {
		defer a.folder.pause()
		return s.deliver(c.decode(batch), func(_ int, r *accounting.Record) error { return each(r) })
	})
	return s, err
}
