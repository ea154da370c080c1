// Package why splits the time of requests into its causes, says who caused it, and finds incidents. It gives numbers and
// evidence, and no words.
//
// Package model rebuilds each engine's steps, for some thousands of requests at a time (engine.go). Each request's time is
// read from those steps (split.go), and so is its share of the engine and of the others' delay (blame.go). The larger
// losses become incidents (incidents.go), and those of one kind a problem (problems.go). model.Tuning has the thresholds.
//
// To follow a running engine in bounded memory, make an Analysis of its latest records and of its open requests, and
// count each request once it is settled.
package why

import (
	"cmp"
	"iter"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/history"
)

// mostRecords bounds the memory of an analysis, which keeps about 700 bytes for each.
const mostRecords = 2_000_000

// Analysis takes records in any order. It is not safe for use by several goroutines.
type Analysis struct {
	// Near is the period that matters most. Records far from it fill at most half of the room.
	Near Period
	// GiveWay, if it is set, is called between short stages of the work, which then keeps to one core.
	GiveWay func()

	clock    clock
	byPlace  []*request // nil for a record that was not taken
	room     int        // for records
	taken    int
	leftOut  int // of the records near the period
	file     int
	fileName string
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
// A record's place is its number among the calls, from 0. One without a time or a duration has a place and nothing else.
func (a *Analysis) Add(record *accounting.Record) {
	var r *request
	if record.DurationMs != nil && !record.Time.IsZero() && a.takes(record) {
		s := a.sourceOf(record, a.file)
		r = newRequest(record, model.NewRequest(record, a.clock.origin), len(a.byPlace))
		s.add(r)
	}
	a.byPlace = append(a.byPlace, r)
}

// AddOpen takes what is known of a request that has not ended by now. It may be a culprit, but has no place and no parts.
func (a *Analysis) AddOpen(record *accounting.Record, now time.Time) {
	s := a.sourceOf(record, stillOpen)
	s.add(newRequest(record, model.NewOpenRequest(*record, a.clock.origin, now), -1))
}

func (a *Analysis) sourceOf(record *accounting.Record, file int) *source {
	if len(a.sources) == 0 {
		a.clock = clock{origin: record.Time}
	}
	a.engines = nil
	key := sourceKey{
		file: file, instance: record.Instance, replica: history.Replica(record),
		model: record.Model, asked: cmp.Or(record.RequestModel, record.Model),
	}
	s := a.byKey[key]
	if s == nil {
		s = newSource(key, a.fileName, record)
		a.byKey[key] = s
		a.sources = append(a.sources, s)
	}
	s.recognise(record)
	return s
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
	if a.engines != nil {
		return a.engines
	}
	groups := groupByEngine(a.sources)
	a.engines = make([]*engine, len(groups))
	waiting := unrouted(a.sources)
	var first, later []func()
	for i, sources := range groups {
		first = append(first, func() { a.engines[i] = newEngine(sources, waiting[sources[0].Upstream], a.clock, a.GiveWay) })
	}
	a.run(first)
	for _, e := range a.engines {
		later = append(later, e.laterWindows()...)
	}
	a.run(later)
	for _, e := range a.engines {
		e.sumUp()
	}
	notePeers(a.engines)
	return a.engines
}

func (a *Analysis) run(jobs []func()) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	if a.GiveWay != nil {
		group.SetLimit(1)
	}
	for _, job := range jobs {
		group.Go(func() error {
			job()
			return nil
		})
	}
	_ = group.Wait()
}

// Models yields each engine, with the model of its latest requests.
func (a *Analysis) Models() iter.Seq2[*Engine, *model.Model] {
	return func(yield func(*Engine, *model.Model) bool) {
		for _, e := range a.allEngines() {
			if !yield(&e.Engine, e.model) {
				return
			}
		}
	}
}

// Some is the part of an analysis that concerns some of its requests. The others may still be culprits.
type Some struct {
	analysis *Analysis
	has      func(place int) bool
}

// Of takes a test of a request's place.
func (a *Analysis) Of(has func(place int) bool) Some { return Some{a, has} }

// Result is [Some.Result] for all the requests.
func (a *Analysis) Result(period Period) *Result {
	return a.Of(func(int) bool { return true }).Result(period)
}

// Result gives the parts of the requests that began in the period, and the incidents that overlap it.
func (s Some) Result(period Period) *Result {
	a := s.analysis
	within := a.clock.span(period)
	result := &Result{Problems: []Problem{}, Incidents: []Incident{}, Unseen: Unseen{Room: a.room, LeftOut: a.leftOut}}
	for _, e := range a.allEngines() {
		var open, begun []*request
		for _, r := range e.requests {
			if r.Open || r.started() >= within.End || r.End < within.Start || !s.has(r.place) {
				continue
			}
			open = append(open, r)
			if r.started() >= within.Start {
				begun = append(begun, r)
			}
		}
		result.add(e, begun)
		result.addProblems(e, append(e.findIncidents(open, within), e.compareWithPeers(begun)...))
	}
	slices.SortStableFunc(result.Incidents, func(a, b Incident) int { return cmp.Compare(b.LostMs, a.LostMs) })
	slices.SortStableFunc(result.Problems, func(a, b Problem) int { return cmp.Compare(b.LostMs, a.LostMs) })
	return result
}

func (result *Result) add(e *engine, requests []*request) {
	unseen := &result.Unseen
	for _, r := range requests {
		result.Requests++
		for part, ms := range r.parts {
			result.PartsMs[part] = roundMs(result.PartsMs[part] + ms)
		}
		switch {
		case r.Sight != model.Timed && r.Sight != model.Unbegun && r.parts[Unexplained] == r.durationMs:
			unseen.Unsplit++
		case r.Sight == model.Timed && r.Last > r.First && !r.ShowsSteps() && r.streamed:
			unseen.Stepless++
		}
		if ms := r.parts[Unexplained]; ms > unseen.LeastExplained.Ms {
			unseen.LeastExplained = Share{ID: r.name(), Ms: ms}
		}
	}
	if len(requests) > 0 && e.Several && !slices.Contains(unseen.Several, e.Name()) {
		unseen.Several = append(unseen.Several, e.Name())
	}
	if len(requests) > 0 && e.bypassed && !slices.Contains(unseen.Bypassed, e.Name()) {
		unseen.Bypassed = append(unseen.Bypassed, e.Name())
	}
}

// Groups adds up the requests by the value that each place has, the heaviest user of the engines first.
func (s Some) Groups(valueAt func(place int) string) []Group {
	var groups []Group
	indexes := map[string]int{}
	for place, r := range s.analysis.accounted() {
		if r == nil || !s.has(place) {
			continue
		}
		value := valueAt(place)
		if _, ok := indexes[value]; !ok {
			indexes[value] = len(groups)
			groups = append(groups, Group{Value: value})
		}
		g := &groups[indexes[value]]
		g.Requests++
		g.add(r.cost())
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.EngineMs, a.EngineMs), cmp.Compare(a.Value, b.Value))
	})
	return groups
}

// Find explains the requests with this id or response id. There are several if a client sent one id again.
func (a *Analysis) Find(id string) (found []Request) {
	for _, r := range a.accounted() {
		if r != nil && id != "" && (r.id == id || r.responseID == id) {
			found = append(found, r.engine.explain(r))
		}
	}
	return found
}

// At explains the request in a place, if that has one.
func (a *Analysis) At(place int) (Request, bool) {
	r := a.accounted()[place]
	if r == nil {
		return Request{}, false
	}
	return r.engine.explain(r), true
}

// Requests is At for every place.
func (a *Analysis) Requests() iter.Seq2[int, Request] {
	return func(yield func(int, Request) bool) {
		for place, r := range a.accounted() {
			if r != nil && !yield(place, r.engine.explain(r)) {
				return
			}
		}
	}
}

// PartsAt is At without the evidence, which takes most of the time.
func (a *Analysis) PartsAt(place int) (Parts, bool) {
	r := a.accounted()[place]
	if r == nil {
		return Parts{}, false
	}
	return r.parts, true
}

// accounted returns byPlace, with every request's account filled in.
func (a *Analysis) accounted() []*request {
	a.allEngines()
	return a.byPlace
}

// clock counts milliseconds from the first record, which keeps their sums exact enough.
type clock struct{ origin time.Time }

func (c clock) ms(t time.Time) float64 { return float64(t.UnixMicro()-c.origin.UnixMicro()) / 1000 }

func (c clock) time(ms float64) time.Time {
	return time.UnixMicro(c.origin.UnixMicro() + int64(math.Round(ms*1000))).UTC()
}

func (c clock) span(p Period) model.Span {
	s := model.Span{Start: math.Inf(-1), End: math.Inf(1)}
	if !p.Since.IsZero() {
		s.Start = c.ms(p.Since)
	}
	if !p.Until.IsZero() {
		s.End = c.ms(p.Until)
	}
	return s
}

func roundMs(ms float64) float64 { return math.Round(ms*1000) / 1000 }
