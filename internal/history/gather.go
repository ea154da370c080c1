package history

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sync"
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

// gathered is what an input has fetched of an archive on another machine. Every scan then sees the same pieces.
type gathered struct {
	isListed bool
	pieces   []Piece

	mu    sync.Mutex
	files map[string]fetchedPiece // by the listed name
	err   error                   // the first failure, after which the source is left out
}

type fetchedPiece struct {
	Piece // it may have been closed since it was listed
	file  []byte
}

func (g *gathered) file(p Piece) (fetchedPiece, bool) {
	if g == nil {
		return fetchedPiece{}, false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	held, isHeld := g.files[p.Name]
	return held, isHeld
}

func (g *gathered) fail(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.err = cmp.Or(g.err, err)
}

// failure is nil for an archive that is not gathered.
func (g *gathered) failure() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.err
}

// withGathering gives the input its own copy of each archive on another machine.
func withGathering(sources []Source) []Source {
	sources = slices.Clone(sources)
	for i, s := range sources {
		if archive, isArchive := s.(*Archive); isArchive && archive.readers > 0 {
			own := *archive
			own.gathered = &gathered{files: map[string]fetchedPiece{}}
			sources[i] = &own
		}
	}
	return sources
}

func (in *Input) remotes() (remotes []*Archive) {
	for _, s := range in.sources {
		if archive, isArchive := s.(*Archive); isArchive && archive.gathered != nil {
			remotes = append(remotes, archive)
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
	for _, archive := range in.remotes() {
		all.Go(func() error {
			archive.gather(wanted, &in.gatheredBytes)
			return nil
		})
	}
	_ = all.Wait() // Each archive keeps its own failure.
}

func (a *Archive) gather(wanted func(Piece) bool, used *atomic.Int64) {
	g := a.gathered
	if !g.isListed {
		g.pieces, g.err = a.shelf.list("")
		g.isListed = true
	}
	var all errgroup.Group
	all.SetLimit(a.readers)
	for _, p := range g.pieces {
		if _, isHeld := g.file(p); isHeld || !wanted(p) || g.failure() != nil || used.Add(p.bytes) > gatheredBytes {
			continue
		}
		all.Go(func() error {
			now, file, err := a.fetch(p)
			if err != nil {
				if !errors.Is(err, fs.ErrNotExist) {
					g.fail(err)
				}
				return nil
			}
			g.mu.Lock()
			defer g.mu.Unlock()
			g.files[p.Name] = fetchedPiece{now, slices.Clone(file)} // without its spare room
			return nil
		})
	}
	_ = all.Wait() // g has any failure.
}

// noteMissing fails if no source is left.
func (in *Input) noteMissing() error {
	in.Missing = nil
	var failures []error
	for _, archive := range in.remotes() {
		if err := archive.gathered.failure(); err != nil {
			in.Missing = append(in.Missing, Missing{archive.name, err.Error()})
			failures = append(failures, err)
		}
	}
	if len(failures) < len(in.sources) {
		return nil
	}
	return errors.Join(failures...)
}
