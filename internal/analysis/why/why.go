// Package why splits the time of requests into its causes, and finds incidents, from records alone.
// docs/why.md gives the method.
//
// It rebuilds each engine's schedule from the streams' stalls and first tokens (engine.go), splits each request's time by
// that schedule (split.go), and gathers the larger losses into incidents (incidents.go).
package why

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/sseparse"
)

// mostRecords bounds the memory of an analysis, which keeps about 250 bytes for each.
const mostRecords = 5_000_000

// Analysis takes records in any order. It is not safe for use by several goroutines.
type Analysis struct {
	// Near is the period that matters most. Records far from it fill at most half of the room.
	Near Period

	clock    clock
	records  int
	room     int // for records
	taken    int
	leftOut  int // of the records near the period
	file     int
	fileName string
	store    store
	sources  []*source
	byKey    map[sourceKey]*source
	engines  []*engine // nil until they are needed, and after each Add
}

// New returns an analysis that has seen no record.
func New() *Analysis { return &Analysis{room: mostRecords, byKey: map[sourceKey]*source{}} }

// StartFile says that the records that follow come from another file.
func (a *Analysis) StartFile(name string) {
	a.file++
	a.fileName = name
}

// Add takes a record, and does not keep it. Give it those outside the period of interest too, since they may be culprits.
// A record without a time or a duration is only counted for the places that Requests gives.
func (a *Analysis) Add(record *accounting.Record) {
	a.records++
	if record.DurationMs == nil || record.Time.IsZero() || !a.takes(record) {
		return
	}
	if len(a.sources) == 0 {
		a.clock = clock{origin: record.Time}
	}
	key := sourceKey{file: a.file, upstream: record.Upstream, model: record.Model}
	s := a.byKey[key]
	if s == nil {
		s = &source{sourceKey: key, fileName: a.fileName, profile: engines.Generic, api: sseparse.API(record.API)}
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

// takes reports whether there is room for the record. The start of a long file must leave some for the period.
func (a *Analysis) takes(record *accounting.Record) bool {
	const margin = 10 * time.Minute
	endsLongBefore := history.End(record).Add(margin).Before(a.Near.Since)
	beginsLongAfter := !a.Near.Until.IsZero() && record.Time.After(a.Near.Until.Add(margin))
	switch near := !endsLongBefore && !beginsLongAfter; {
	case a.taken < a.room/2, near && a.taken < a.room:
		a.taken++
		return true
	case near:
		a.leftOut++
	}
	return false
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

// Some is the part of an analysis that concerns some of its requests. The others may still be culprits.
type Some struct {
	analysis *Analysis
	has      func(place int) bool
}

// Of takes a test of a request's place among the calls of Add, from 0.
func (a *Analysis) Of(has func(place int) bool) Some { return Some{a, has} }

func (a *Analysis) all() Some { return a.Of(func(int) bool { return true }) }

// Result is [Some.Result] for all the requests.
func (a *Analysis) Result(period Period) *Result { return a.all().Result(period) }

// Requests is [Some.Requests] for all of them.
func (a *Analysis) Requests() iter.Seq2[int, Request] { return a.all().Requests() }

// Result gives the parts of the requests that began in the period, and the incidents that overlap it.
func (s Some) Result(period Period) *Result {
	a := s.analysis
	within := a.clock.span(period)
	result := &Result{Incidents: []Incident{}}
	var found []*incident
	var peers fleet
	var unseen limits
	for _, e := range a.allEngines() {
		incidents := newGatherer(e, within)
		var account account
		for i, r := range e.requests {
			if !within.overlaps(span{r.started(), r.end()}) || !s.has(int(r.place)) {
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
	if a.leftOut > 0 {
		result.Limits = append(result.Limits, fmt.Sprintf(
			"To bound memory, the search for causes stopped at %s and left out %s. --since and --until choose which.",
			counted(a.room, "record"), humanize.Comma(int64(a.leftOut))))
	}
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

// Requests explains every request that has a time and a duration, and gives its place.
func (s Some) Requests() iter.Seq2[int, Request] {
	return func(yield func(int, Request) bool) {
		for e, account := range s.accounts() {
			if !yield(int(account.place), e.explain(account, s.analysis.clock)) {
				return
			}
		}
	}
}

// Parts is Requests without the words.
func (s Some) Parts() iter.Seq2[int, Parts] {
	return func(yield func(int, Parts) bool) {
		for _, account := range s.accounts() {
			if !yield(int(account.place), account.parts) {
				return
			}
		}
	}
}

// accounts reuses the memory of the one that it yields.
func (s Some) accounts() iter.Seq2[*engine, *account] {
	return func(yield func(*engine, *account) bool) {
		var account account
		for _, e := range s.analysis.allEngines() {
			for i, r := range e.requests {
				if !s.has(int(r.place)) {
					continue
				}
				e.split(i, &account)
				if !yield(e, &account) {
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
