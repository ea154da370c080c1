package history

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"time"

	"github.com/tidwall/gjson"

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
func (a *Archive) Pieces() ([]Piece, error) {
	if a.gathered != nil {
		return slices.Clone(a.gathered.pieces), a.gathered.failure()
	}
	return a.shelf.list("")
}

// Covered is the time from the first start to the last end, to the second. Only open pieces are read for it.
func (a *Archive) Covered() (covered Period, err error) {
	pieces, err := a.Pieces()
	if err != nil {
		return covered, err
	}
	for _, p := range pieces {
		covered.Include(p.Covered)
	}
	open := slices.DeleteFunc(pieces, func(p Piece) bool { return !p.IsOpen() })
	r := reading{archive: a}
	for line := range r.lines(open) {
		covered.Include(openDuring(line))
	}
	return covered, r.err
}

// Since is the start of Covered, which mostly needs no piece to be read.
func (a *Archive) Since() (time.Time, error) {
	pieces, err := a.Pieces()
	var covered Period
	for _, p := range pieces {
		covered.Include(p.Covered)
	}
	if err == nil && covered.IsZero() {
		covered, err = a.Covered()
	}
	return covered.Since, err
}

// ReadID calls each for the records with this id, response id or conversation.
func (a *Archive) ReadID(id string, each func(*accounting.Record) error) error {
	pieces, err := a.shelf.list(id)
	if err != nil {
		return err
	}
	r := reading{archive: a}
	_, err = decodeInTurn(func(yield func([]byte) bool) {
		for line := range r.lines(pieces) {
			if slices.Contains(idsOf(line), id) && !yield(line) {
				return
			}
		}
	}, each)
	return cmp.Or(err, r.err)
}

// Find gives the time covered by the records of ReadID. It is zero if there are none.
func (a *Archive) Find(id string) (covered Period, err error) {
	err = a.ReadID(id, func(r *accounting.Record) error {
		covered.Extend(r)
		return nil
	})
	return covered, err
}

func idsOf(line []byte) []string {
	var ids []string
	for _, member := range [...]string{"id", "response_id", "conversation"} {
		if id := gjson.GetBytes(line, member).Str; id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// Read calls each for the records in these pieces whose requests were open during the period.
func (a *Archive) Read(pieces []Piece, during Period, each func(*accounting.Record) error) error {
	r := reading{archive: a}
	_, err := r.records(pieces, during, each)
	return err
}

// Count is the number of records that Read would give. Once that is over the limit, it may stop counting.
func (a *Archive) Count(pieces []Piece, during Period, limit int) (n int, err error) {
	var edges []Piece
	for _, p := range pieces {
		if p.LiesWithin(during) {
			n += p.Records
		} else {
			edges = append(edges, p)
		}
	}
	if n > limit {
		return n, nil
	}
	r := reading{archive: a}
	for range r.linesDuring(edges, during) {
		n++
		if n > limit {
			break
		}
	}
	return n, r.err
}

// ReadLatest is Read for only so many records, those that were written last.
func (a *Archive) ReadLatest(pieces []Piece, during Period, most int, each func(*accounting.Record) error) error {
	r := reading{archive: a}
	var latest [][]byte
	for i := len(pieces) - 1; i >= 0 && len(latest) < most; i-- {
		var earlier [][]byte
		for line := range r.linesDuring(pieces[i:i+1], during) {
			earlier = append(earlier, bytes.Clone(line))
		}
		latest = append(earlier, latest...)
	}
	_, err := decodeInTurn(func(yield func([]byte) bool) {
		const linesInAStep = 64
		for i, line := range latest[max(len(latest)-most, 0):] {
			if i%linesInAStep == 0 {
				a.pause()
			}
			if !yield(line) {
				return
			}
		}
	}, each)
	return cmp.Or(err, r.err)
}

func (a *Archive) pause() {
	if a.giveWay != nil {
		a.giveWay()
	}
}

func (a *Archive) scan(during Period, each visit) (Skips, error) {
	_, skips, err := a.scanNear(during, each)
	return skips, err
}

// passed describes the records that a scan left out.
type passed struct {
	records int
	covered Period
}

func (a *Archive) scanNear(during Period, each visit) (passed, Skips, error) {
	pieces, err := a.Pieces()
	if err != nil {
		return passed{}, nil, err
	}
	r := reading{archive: a}
	index := -1
	skips, err := r.records(pieces, during, func(record *accounting.Record) error {
		index++
		return each(index, record)
	})
	return r.passed, skips, err
}

// reading is one pass over some pieces.
type reading struct {
	archive *Archive
	passed  passed
	damage  Skips
	err     error
}

func (r *reading) records(pieces []Piece, during Period, each func(*accounting.Record) error) (skips Skips, err error) {
	lines := r.linesDuring(pieces, during)
	if r.archive.giveWay != nil {
		skips, err = decodeInTurn(lines, each)
	} else {
		next, stop := iter.Pull(lines)
		defer stop()
		skips, err = Read(&lineReader{next: next}, each)
	}
	return append(skips, r.damage...), cmp.Or(err, r.err)
}

func decodeInTurn(lines iter.Seq[[]byte], each func(*accounting.Record) error) (skips Skips, err error) {
	number := 0
	for line := range lines {
		number++
		if err := deliver(decodeAll([]item{{line: number, object: line}}), &skips, each); err != nil {
			return skips, err
		}
	}
	return skips, nil
}

func (r *reading) linesDuring(pieces []Piece, during Period) iter.Seq[[]byte] {
	if during.IsZero() {
		return r.lines(pieces)
	}
	var wanted []Piece
	for _, p := range pieces {
		if p.MayHold(during) {
			wanted = append(wanted, p)
		} else {
			r.passed.records += p.Records
			r.passed.covered.Include(p.Covered)
		}
	}
	return func(yield func([]byte) bool) {
		for line := range r.lines(wanted) {
			if open := openDuring(line); !open.IsZero() && !during.Overlaps(open) {
				r.passed.records++
				r.passed.covered.Include(open)
			} else if !yield(line) {
				return
			}
		}
	}
}

// lines yields each line of the pieces, which is valid until the next.
func (r *reading) lines(pieces []Piece) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, p := range pieces {
			if !r.yieldPiece(p, yield) {
				return
			}
		}
	}
}

func (r *reading) yieldPiece(p Piece, yield func([]byte) bool) (goOn bool) {
	p, file, err := r.archive.fetch(p)
	if errors.Is(err, fs.ErrNotExist) {
		return true // The limits have taken it since it was listed.
	}
	if err != nil {
		r.err = err
		return false
	}
	found := 0
	for text := range p.text(file) {
		for line := range bytes.Lines(text) {
			found++
			if !yield(line) {
				return false
			}
		}
		r.archive.pause()
	}
	if lost := p.Records - found; lost > 0 && !p.IsOpen() {
		r.damage = append(r.damage, Skip{Count: lost, Reason: fmt.Sprintf("%d in %s, which is damaged", lost, p.Name)})
	}
	return true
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
		return p, nil, fmt.Errorf("%s: %w", a.name, err)
	}
	return p, file.Bytes(), nil
}

// lineReader is the text of some lines.
type lineReader struct {
	next func() ([]byte, bool)
	rest []byte
}

func (l *lineReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if len(l.rest) == 0 {
			var more bool
			l.rest, more = l.next()
			if !more {
				return n, io.EOF
			}
		}
		copied := copy(p[n:], l.rest)
		l.rest = l.rest[copied:]
		n += copied
	}
	return n, nil
}
