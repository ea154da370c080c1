package web

import (
	"context"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	// digestKind names the index. A digest whose meaning changes needs another name, so that the old ones are not read.
	digestKind = "sums"
	// summingLimit bounds the time that one question spends on digests that are missing. The next one goes on.
	summingLimit = 15 * time.Second
	// piecesBefore one that is summed up may hold its culprits.
	piecesBefore = 2
)

// digest is what the page keeps of one piece of the history.
type digest struct {
	analysis.Digest
	Problems []present.ProblemSum
}

// digestOf sums up the requests of the piece at this index that were open during the period.
func (l *Live) digestOf(pieces []history.Piece, index int, period history.Period) (*digest, error) {
	var own []*accounting.Record
	var covered history.Period
	causes := analysis.NewCauses(history.Period{})
	places := 0
	add := func(r *accounting.Record) error {
		causes.Add(history.Entry{Record: r, Place: places})
		places++
		return nil
	}
	aliases := history.Aliases{}
	err := l.archive.Read(pieces[index:index+1], period, func(r *accounting.Record) error {
		own = append(own, aliases.Resolve(r))
		covered.Extend(r)
		return add(r)
	})
	if err != nil || own == nil {
		return &digest{}, err
	}
	beside := slices.Concat(pieces[max(index-piecesBefore, 0):index], pieces[index+1:])
	if err := l.archive.Read(beside, covered, add); err != nil {
		return nil, err
	}
	result := causes.Of(func(place int) bool { return place < len(own) }).Result(why.Period(period))
	return &digest{*analysis.NewDigest(own, period, causes), present.ProblemSums(result)}, nil
}

// storedDigest is nil if the piece has none that this version can read.
func (l *Live) storedDigest(p history.Piece) *digest {
	var d digest
	if json.Unmarshal(l.archive.Index(p, digestKind), &d) != nil || !d.IsCurrent() {
		return nil
	}
	return &d
}

// isFinal reports whether every request that ran beside those of a piece has reached the history.
func (l *Live) isFinal(p history.Piece) bool {
	// A request that never ends must not keep every later piece waiting, nor must a clock that was ahead.
	if time.Since(p.Covered.Until).Abs() > history.Margin {
		return true
	}
	settled := time.Now().Add(-time.Second)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flights {
		if f.start.Before(settled) {
			settled = f.start
		}
	}
	return p.Covered.Until.Before(settled)
}

// makeDigest sums up a whole piece that is final, and stores the result.
func (l *Live) makeDigest(pieces []history.Piece, index int) (*digest, error) {
	d, err := l.digestOf(pieces, index, history.Period{})
	if err != nil {
		return nil, err
	}
	stored, err := json.Marshal(d)
	if err == nil {
		l.archive.KeepIndex(pieces[index], digestKind, stored)
	}
	return d, err
}

// SumUp makes the digests that are missing, the latest first, so that a long period opens at once. It has aside do
// the long work, and returns when ctx ends.
func (l *Live) SumUp(ctx context.Context, aside func(work func())) {
	const every = 10 * time.Second
	rest := func(d time.Duration) bool {
		select {
		case <-time.After(d):
			return true
		case <-ctx.Done():
			return false
		}
	}
	done := map[string]bool{}
	for rest(every) {
		pieces, _ := l.archive.Pieces() // without them there is nothing to do
		stillDone := map[string]bool{}
		for i, p := range slices.Backward(pieces) {
			if p.IsOpen() || (!done[p.Name] && !l.isFinal(p)) {
				continue
			}
			stillDone[p.Name] = true
			if done[p.Name] {
				continue
			}
			start := time.Now()
			if l.storedDigest(p) == nil {
				aside(func() { _, _ = l.makeDigest(pieces, i) }) // A browser that asks is told what failed.
			}
			if !rest(payFactor * time.Since(start)) {
				return
			}
		}
		done = stillDone
	}
}

// summed is a period that has too many requests to hold them.
type summed struct {
	digests  []*digest
	wanted   int // pieces; with fewer digests, there are no figures yet
	requests int
	covered  history.Period
	step     time.Duration
}

// sum gives a page the figures of its whole period. It takes the stored digest of each piece that lies within that, and
// reads the others.
func (l *Live) sum(ctx context.Context, p *page) error {
	pieces, err := l.archive.Pieces()
	if err != nil {
		return err
	}
	period := p.options.Filter.Period
	p.summed = &summed{}
	p.problems = nil
	for i, piece := range pieces {
		if !piece.MayHold(period) {
			continue
		}
		p.summed.wanted++
		start := time.Now()
		var d *digest
		if piece.LiesWithin(period) && l.isFinal(piece) {
			d = l.storedDigest(piece)
		} else {
			d, err = l.digestOf(pieces, i, period)
		}
		if d == nil && err == nil && p.once < summingLimit && ctx.Err() == nil {
			d, err = l.makeDigest(pieces, i)
			p.countOnce(start)
		}
		if err != nil {
			return err
		}
		if d != nil {
			p.summed.add(d)
			p.problems = append(p.problems, d.Problems...)
		}
	}
	p.facets = p.summed.facets(nil)
	return nil
}

func (s *summed) isUnfinished() bool { return len(s.digests) < s.wanted }

func (s *summed) add(d *digest) {
	s.digests = append(s.digests, d)
	s.covered.Include(d.Covered)
	s.step = max(s.step, d.Step)
	for i := range d.Cells {
		s.requests += d.Cells[i].Requests()
	}
}

func (s *summed) rollUp(options analysis.Options) (*analysis.Report, []string) {
	options.Covered = s.covered
	rollup := analysis.NewRollup(options, s.step)
	for _, d := range s.digests {
		rollup.Add(&d.Digest)
	}
	return rollup.Report(), rollup.Blurred
}

// facets counts the requests that meet the conditions. It leaves out the names that some digest does not tell apart.
func (s *summed) facets(where history.Where) facets {
	f := facets{}
	blurred := map[string]bool{}
	for _, d := range s.digests {
		for i := range d.Cells {
			if c := &d.Cells[i]; c.Requests() > 0 && where.Holds(c.Key()) {
				f.add(c.Key(), c.Requests())
			}
		}
		for _, name := range d.Blurred {
			blurred[name] = true
		}
	}
	for facet := range f {
		if name, _ := nameOf(facet); blurred[name] {
			delete(f, facet)
		}
	}
	return f
}

// reports is that of a viewer, for the whole period. It is nil if the digests cannot tell, and then says why.
func (s *summed) reports(v *viewer) (reports map[string]*analysis.Report, problem string) {
	if s.isUnfinished() {
		return nil, present.Summing(len(s.digests), s.wanted)
	}
	unknown := slices.DeleteFunc(slices.Clone(v.names[v.by]), func(name string) bool { return v.page.facetOf(name) != "" })
	if len(unknown) > 0 {
		return nil, present.TooLongFor(unknown, s.requests, mostHeld)
	}
	reports = map[string]*analysis.Report{}
	for by, names := range v.names {
		report, blurred := s.rollUp(analysis.Options{Filter: history.Filter{Where: v.filter.Where}, By: names, Series: by == v.by})
		if by == v.by && len(blurred) > 0 {
			return nil, present.TooLongFor(blurred, s.requests, mostHeld)
		}
		reports[by] = report
	}
	return reports, ""
}
