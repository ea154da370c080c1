package history

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
)

// shelf is a place that holds pieces.
type shelf interface {
	// Name is for messages.
	Name() string
	// list gives the pieces in the order of their writing. With an id, it may leave out those that lack it.
	list(id string) ([]Piece, error)
	// open fails with fs.ErrNotExist for a piece that has gone.
	open(p Piece) (io.ReadCloser, error)
}

func readPieces(s shelf, pieces []Piece, during Period, each takeBatch) (err error) {
	for _, p := range pieces {
		if p.MayHold(during) {
			if p, err = fetch(s, p); err != nil {
				return err
			}
		}
		if err := p.read(during, each); err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the piece with its file. It follows an open piece that has been closed since it was listed, and gives an
// empty one for a piece that the limits have taken.
func fetch(s shelf, p Piece) (Piece, error) {
	if p.file != nil {
		return p, nil
	}
	in, err := s.open(p)
	if errors.Is(err, fs.ErrNotExist) && p.IsOpen() {
		pieces, _ := s.list("") // without them, the first failure stands
		if i := slices.IndexFunc(pieces, func(now Piece) bool { return now.id == p.id }); i >= 0 {
			p = pieces[i]
			in, err = s.open(p)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Piece{file: []byte{}}, nil
	}
	if err != nil {
		return p, err
	}
	defer in.Close()
	file := bytes.NewBuffer(make([]byte, 0, min(p.bytes, pieceBytes)+bytes.MinRead))
	_, err = file.ReadFrom(io.LimitReader(in, 2*maxRecordBytes))
	p.file = file.Bytes()
	return p, named(s.Name(), err)
}
