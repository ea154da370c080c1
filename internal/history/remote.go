package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// mostAskedAtOnce is high, since each source that is down holds its place for answerLimit.
	mostAskedAtOnce = 256
	// gatheredBytes of pieces are fetched ahead. Any others are fetched as they are read.
	gatheredBytes = 512 << 20
)

// Missing is a source that was down or too slow.
type Missing struct {
	Source string `json:"source"` // its address, without any password
	Error  string `json:"error"`  // how it failed
}

// remote is a shelf on another machine, as a source. It is listed once, so that every scan sees the same pieces.
type remote struct {
	shelf
	readers int // how many pieces may be fetched at once

	isListed bool
	pieces   []Piece // with the files that were fetched ahead
	err      error   // the first failure, after which the source is left out
}

// read keeps the source's own failure to itself, so that the other sources still answer.
func (r *remote) read(c choice, each takeBatch) error {
	for _, p := range r.piecesWith(c.id) {
		if r.err == nil && p.MayHold(c.during) {
			p, r.err = fetch(r, p)
		}
		if r.err != nil {
			return nil
		}
		if err := p.read(c.during, each); err != nil {
			return err
		}
	}
	return nil
}

// piecesWith asks the other machine, which has the index of ids.
func (r *remote) piecesWith(id string) []Piece {
	if id == "" || r.err != nil {
		return r.pieces
	}
	var found []Piece
	found, r.err = r.list(id)
	mayHave := map[string]bool{}
	for _, p := range found {
		mayHave[p.id] = true
	}
	return slices.DeleteFunc(slices.Clone(r.pieces), func(p Piece) bool { return !p.IsOpen() && !mayHave[p.id] })
}

func (r *remote) gather(wanted func(Piece) bool, used *atomic.Int64) {
	if !r.isListed {
		r.pieces, r.err = r.list("")
		r.isListed = true
	}
	all, going := errgroup.WithContext(context.Background())
	all.SetLimit(r.readers)
	for i, p := range r.pieces {
		if r.err != nil || going.Err() != nil || p.file != nil || !wanted(p) || used.Add(p.bytes) > gatheredBytes {
			continue
		}
		all.Go(func() (err error) {
			r.pieces[i], err = fetch(r, p)
			return err
		})
	}
	r.err = cmp.Or(r.err, all.Wait())
}

func (in *Input) remotes() (remotes []*remote) {
	for _, s := range in.sources {
		if r, isRemote := s.(*remote); isRemote {
			remotes = append(remotes, r)
		}
	}
	return remotes
}

// HasRemotes reports whether any source is on another machine, where it may grow.
func (in *Input) HasRemotes() bool { return in.remotes() != nil }

// gather asks all the other machines at once, so that those which are down cost one wait together.
func (in *Input) gather(wanted func(Piece) bool) {
	var all errgroup.Group
	all.SetLimit(mostAskedAtOnce)
	for _, r := range in.remotes() {
		all.Go(func() error {
			r.gather(wanted, &in.gatheredBytes)
			return nil
		})
	}
	_ = all.Wait() // Each keeps its own failure.
}

// noteMissing fails if no source is left.
func (in *Input) noteMissing() error {
	in.Missing = nil
	var failures []error
	for _, r := range in.remotes() {
		if r.err != nil {
			in.Missing = append(in.Missing, Missing{r.Name(), r.err.Error()})
			failures = append(failures, r.err)
		}
	}
	if len(failures) < len(in.sources) {
		return nil
	}
	return errors.Join(failures...)
}
