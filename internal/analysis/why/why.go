// Package why splits the time of requests into its causes, and finds incidents, from records alone.
// docs/why.md gives the method.
//
// It rebuilds each engine's schedule from the streams' stalls and first tokens (engine.go), splits each request's time by
// that schedule (split.go), and gathers the larger losses into incidents (incidents.go).
package why

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
)

// Analysis takes records in any order. It is not safe for use by several goroutines.
type Analysis struct {
	clock    clock
	records  int
	file     int
	fileName string
	store    store
	sources  []*source
	byKey    map[sourceKey]*source
	engines  []*engine // nil until they are needed, and after each Add
}

// New returns an analysis that has seen no record.
func New() *Analysis { return &Analysis{byKey: map[sourceKey]*source{}} }

// StartFile says that the records that follow come from another file.
func (a *Analysis) StartFile(name string) {
	a.file++
	a.fileName = name
}

// Add takes a record, and does not keep it. Give it those outside the period of interest too, since they may be culprits.
// A record without a time or a duration is only counted for the places that Requests gives.
func (a *Analysis) Add(record *accounting.Record) {
	a.records++
	if record.DurationMs == nil || record.Time.IsZero() {
		return
	}
	if len(a.sources) == 0 {
		a.clock = clock{origin: record.Time}
	}
	key := sourceKey{file: a.file, upstream: record.Upstream, model: record.Model}
	s := a.byKey[key]
	if s == nil {
		s = &source{sourceKey: key, fileName: a.fileName, profile: engines.Generic}
		a.byKey[key] = s
		a.sources = append(a.sources, s)
	}
	// An engine is generic until it has been recognised.
	if s.profile == engines.Generic {
		s.profile = engines.Of(record.Engine)
	}
	r := newRequest(record, a.clock.ms(record.Time))
	r.place = count(a.records - 1)
	s.requests = append(s.requests, a.store.keep(r))
	a.engines = nil
}

func (a *Analysis) allEngines() []*engine {
	if a.engines == nil {
		for _, sources := range groupByEngine(a.sources) {
			a.engines = append(a.engines, newEngine(sources))
		}
		notePeers(a.engines)
	}
	return a.engines
}

// Result gives the parts of the requests that began in the period, and the incidents that overlap it.
func (a *Analysis) Result(period Period) *Result {
	within := a.clock.span(period)
	result := &Result{Incidents: []Incident{}}
	var found []*incident
	var peers fleet
	var unseen limits
	for _, e := range a.allEngines() {
		incidents := newGatherer(e, within)
		var account account
		for i, r := range e.requests {
			if !within.overlaps(span{r.started(), r.end()}) {
				continue
			}
			e.split(i, &account)
			incidents.add(&account)
			if r.started() >= within.start && r.started() < within.end {
				result.add(&account)
				peers.add(e, &account)
				unseen.add(e, &account)
			}
		}
		found = append(found, incidents.notable()...)
	}

	for _, in := range append(found, peers.slowEngines()...) {
		result.Incidents = append(result.Incidents, in.describe(a.clock))
	}
	slices.SortStableFunc(result.Incidents, func(a, b Incident) int { return cmp.Compare(b.LostMs, a.LostMs) })
	for part, ms := range result.PartsMs {
		result.PartsMs[part] = roundMs(ms)
	}
	result.Limits = unseen.sentences(result.PartsMs)
	return result
}

func (r *Result) add(a *account) {
	r.Requests++
	for part, ms := range a.parts {
		r.PartsMs[part] += ms
	}
}

// Find explains the requests with this id or response id. There are several if a client sent one id again.
func (a *Analysis) Find(id string) []Request {
	var found []Request
	var account account
	for _, e := range a.allEngines() {
		for i, r := range e.requests {
			if r.hasID(id) {
				e.split(i, &account)
				found = append(found, e.explain(&account, a.clock))
			}
		}
	}
	return found
}

// Requests explains every request that has a time and a duration, and gives its place among the calls of Add, from 0.
func (a *Analysis) Requests() iter.Seq2[int, Request] {
	return func(yield func(int, Request) bool) {
		var account account
		for _, e := range a.allEngines() {
			for i, r := range e.requests {
				e.split(i, &account)
				if !yield(int(r.place), e.explain(&account, a.clock)) {
					return
				}
			}
		}
	}
}

// clock counts milliseconds from the first record, which keeps their sums exact enough.
type clock struct{ origin time.Time }

func (c clock) ms(t time.Time) float64 { return float64(t.UnixMicro()-c.origin.UnixMicro()) / 1000 }

func (c clock) time(ms float64) time.Time {
	return time.UnixMicro(c.origin.UnixMicro() + int64(math.Round(ms*1000))).UTC()
}

func (c clock) span(p Period) span {
	s := span{math.Inf(-1), math.Inf(1)}
	if !p.Since.IsZero() {
		s.start = c.ms(p.Since)
	}
	if !p.Until.IsZero() {
		s.end = c.ms(p.Until)
	}
	return s
}
