package history

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

// shelf is a place that holds the pieces of one proxy.
type shelf interface {
	// list gives the pieces in the order of their writing. With an id, it may leave out those that lack it.
	list(id string) ([]Piece, error)
	// open fails with fs.ErrNotExist for a piece that has gone.
	open(p Piece) (io.ReadCloser, error)
}

// Archive is the history of one proxy, or a bucket, as a source. It may grow from one scan to the next, and is safe for concurrent use.
type Archive struct {
	name  string
	shelf shelf
	// giveWay is set inside a proxy. Reading then stays on one core, and calls it between short steps.
	giveWay func()
	// readers is how many pieces may be fetched at once from another machine. It is 0 on this one.
	readers  int
	gathered *gathered // nil outside an input, and on this machine
}

// Name implements Source.
func (a *Archive) Name() string { return a.name }

// Pieces lists the pieces, in the order of their writing.
func (a *Archive) Pieces() ([]Piece, error) { return a.list("") }

func (a *Archive) list(id string) ([]Piece, error) {
	if a.gathered != nil && (id == "" || a.gathered.failure() != nil) {
		return a.gathered.pieces, a.gathered.failure()
	}
	return a.shelf.list(id)
}

// Since is the start of the earliest request, to the second. Only open pieces are read for it.
func (a *Archive) Since() (time.Time, error) {
	c := choice{during: never()}
	s, err := scanInTurn(a.batches(c), c, func(*accounting.Record) error { return nil })
	return s.covered.Since, err
}

// ReadID calls each for the records with this id, response id or conversation.
func (a *Archive) ReadID(id string, each func(*accounting.Record) error) error {
	c := choice{id: id}
	_, err := scanInTurn(a.batches(c), c, each)
	return err
}

// Read calls each for the records in these pieces whose requests were open during the period.
func (a *Archive) Read(pieces []Piece, during Period, each func(*accounting.Record) error) error {
	_, err := scanInTurn(a.batchesOf(pieces, during), choice{during: during}, each)
	return err
}

// scanInTurn is scan for a proxy, which must keep to one core.
func scanInTurn(all batches, c choice, each func(*accounting.Record) error) (s scanned, err error) {
	for batch, failure := range all {
		err = s.deliver(c.decode(batch), func(_ int, r *accounting.Record) error { return each(r) })
		if err := cmp.Or(err, failure); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (a *Archive) pause() {
	if a.giveWay != nil {
		a.giveWay()
	}
}

// batches ends without an error for an archive on another machine, so that the other sources still answer.
func (a *Archive) batches(c choice) batches {
	return func(yield func([]item, error) bool) {
		pieces, err := a.list(c.id)
		if err == nil {
			for batch, failure := range a.batchesOf(pieces, c.during) {
				if err = failure; err == nil && !yield(batch, nil) {
					return
				}
			}
		}
		if a.gathered != nil {
			a.gathered.fail(err)
		} else if err != nil {
			yield(nil, err)
		}
	}
}

func (a *Archive) batchesOf(pieces []Piece, during Period) batches {
	return func(yield func([]item, error) bool) {
		for _, p := range pieces {
			var goOn bool
			if p.MayHold(during) {
				goOn = a.yieldPiece(p, yield)
			} else {
				goOn = yield([]item{{unread: p.Records, covered: p.Covered}}, nil)
			}
			if !goOn {
				return
			}
		}
	}
}

func (a *Archive) yieldPiece(p Piece, yield func([]item, error) bool) (goOn bool) {
	p, file, err := a.fetch(p)
	if errors.Is(err, fs.ErrNotExist) {
		return true // The limits have taken it since it was listed.
	}
	if err != nil {
		yield(nil, err)
		return false
	}
	lost := p.Records
	for text := range p.text(file) {
		batch := linesOf(text)
		lost -= len(batch)
		if !yield(batch, nil) {
			return false
		}
		a.pause()
	}
	return lost <= 0 || p.IsOpen() || yield([]item{{err: damageError{p.Name, lost}}}, nil)
}

// fetch follows an open piece that has been closed since it was listed.
func (a *Archive) fetch(p Piece) (Piece, []byte, error) {
	if held, isHeld := a.gathered.file(p); isHeld {
		return held.Piece, held.file, nil
	}
	in, err := a.shelf.open(p)
	if errors.Is(err, fs.ErrNotExist) && p.IsOpen() {
		pieces, _ := a.shelf.list("") // without them, the first failure stands
		if i := slices.IndexFunc(pieces, func(now Piece) bool { return now.id == p.id }); i >= 0 {
			p = pieces[i]
			in, err = a.shelf.open(p)
		}
	}
	if err != nil {
		return p, nil, err
	}
	defer in.Close()
	file := bytes.NewBuffer(make([]byte, 0, min(p.bytes, pieceBytes)+frameBytes))
	if _, err := file.ReadFrom(io.LimitReader(in, 2*maxRecordBytes)); err != nil {
		return p, nil, named(a.name, err)
	}
	return p, file.Bytes(), nil
}
