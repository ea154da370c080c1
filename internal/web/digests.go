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
	Problems []present.PastProblem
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
	return &digest{*analysis.NewDigest(own, period, causes), present.PastProblems(result)}, nil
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

// sum takes the stored digest of each piece that lies within the period, and reads the others. It also returns the time
// that went into digests that will not have to be made again.
func (l *Live) sum(ctx context.Context, pieces []history.Piece, period history.Period) (s *summed, once time.Duration, err error) {
	s = &summed{}
	for i, p := range pieces {
		if !p.MayHold(period) {
			continue
		}
		s.wanted++
		start := time.Now()
		var d *digest
		if p.LiesWithin(period) && l.isFinal(p) {
			d = l.storedDigest(p)
		} else {
			d, err = l.digestOf(pieces, i, period)
		}
		if d == nil && err == nil && once < summingLimit && ctx.Err() == nil {
			d, err = l.makeDigest(pieces, i)
			once += time.Since(start)
		}
		if err != nil {
			return nil, once, err
		}
		if d != nil {
			s.add(d)
		}
	}
	return s, once, nil
}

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
				f.addMany(c.Key(), c.Requests())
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

// engines names the upstreams and replicas of the requests that meet the conditions. It has "" if some are not told apart.
func (s *summed) engines(where history.Where) map[string]bool {
	names := map[string]bool{}
	for _, d := range s.digests {
		for i := range d.Cells {
			if c := &d.Cells[i]; where.Holds(c.Key()) {
				names[c.Upstream] = true
				names[c.Replica] = true
			}
		}
	}
	return names
}

// overview puts the figures of the whole period in the place of those of its latest requests.
func (s *summed) overview(v *viewer, shown *view) error {
	p := v.page
	if len(s.digests) < s.wanted {
		*shown = view{Period: shown.Period, Problem: present.Summing(len(s.digests), s.wanted)}
		return nil
	}
	by, err := grouping(v.by)
	if err != nil {
		return err
	}
	unknown := slices.DeleteFunc(slices.Clone(by), func(name string) bool { return p.facetOf(name) != "" })
	if len(unknown) > 0 {
		*shown = view{Period: shown.Period, Problem: present.TooLongFor(unknown, s.requests, mostHeld)}
		return nil
	}
	filter := history.Filter{Where: v.filter.Where}
	report, blurred := s.rollUp(analysis.Options{Filter: filter, By: by, Series: true})
	switch {
	case len(blurred) > 0:
		*shown = view{Period: shown.Period, Problem: present.TooLongFor(blurred, s.requests, mostHeld)}
		return nil
	case report.Requests == 0:
		*shown = view{Period: shown.Period, Problem: "No request matches."}
		return nil
	}
	var sources *analysis.Report
	if v.by == bySource {
		sources = report
	} else if p.hasSeveralSources() {
		sources, _ = s.rollUp(analysis.Options{Filter: filter, By: analysis.By{history.OwnReplica, "model"}})
	}
	report.Where = nil
	answer := &present.Answer{Report: report}
	f := &figures{By: v.by, Groups: map[string]*present.Section{v.by: present.GroupsTable(report, p.facetOf)}, Slowest: map[string][]present.Strip{}}
	f.Costs = present.CostsTable(report)
	if shown.Figures != nil {
		f.Slowest = shown.Figures.Slowest
	}
	f.Overview = present.NewOverview(answer, report, sources, present.NewCauses(report.Why), present.StampFor(s.covered))
	var problems []present.PastProblem
	for _, d := range s.digests {
		problems = append(problems, d.Problems...)
	}
	v.facets = s.facets(v.filter.Where)
	f.SetPastProblems(problems, v.filter.Where, s.engines(v.filter.Where))
	f.Limits = append(f.Limits, p.latestOnly())
	v.offer(f, report.Requests)
	shown.Figures = f
	shown.Problem = ""
	shown.Subject = answer.PageSubject()
	return nil
}
