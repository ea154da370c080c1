package why

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
)

// engine holds the requests that one engine served, each with its account.
type engine struct {
	Engine
	clock    clock
	tuning   model.Tuning
	giveWay  func()         // may be nil
	requests []*request     // by the time of their sending
	models   []*model.Model // one for each window of them
	model    *model.Model   // the latest
	peers    []*engine      // other engines with the same model
	settled  float64        // no open request can change the accounts of those that had ended by then

	bypassed        bool    // it seems to have traffic that tokwire does not see
	typicalSlowdown float64 // the median
}

// newEngine accounts for the first window.
func newEngine(sources []*source, unrouted []*request, c clock, giveWay func()) *engine {
	e := &engine{Engine: sources[0].Engine, clock: c, giveWay: giveWay, tuning: model.Tuned(), settled: math.Inf(1)}
	for _, s := range sources {
		e.requests = append(e.requests, s.requests...)
		if e.Profile == engines.Generic {
			e.Profile = s.Profile
		}
	}
	slices.SortStableFunc(e.requests, func(a, b *request) int { return cmp.Compare(a.Sent, b.Sent) })
	endsBy := math.Inf(-1)
	for _, r := range e.requests {
		endsBy = max(endsBy, r.End)
		r.endsBy = endsBy
		r.engine = e
		e.waitFor(r)
	}
	if sources[0].isRouted {
		for _, r := range unrouted {
			e.waitFor(r)
		}
	}
	e.findFallenHits()
	// The windows are equal, so that the last is not too small to be fitted.
	e.models = make([]*model.Model, (len(e.requests)+e.tuning.Window-1)/e.tuning.Window)
	e.account(0, e.newWindow(nil))
	return e
}

// waitFor keeps what ran beside a request unsettled while that is open.
func (e *engine) waitFor(r *request) {
	if r.Open {
		e.settled = min(e.settled, max(r.Sent, r.End-e.tuning.SettleMs))
	}
}

// laterWindows returns jobs that can run side by side. In each, a window's fit starts from the model of the one before.
func (e *engine) laterWindows() (jobs []func()) {
	const inARow = 8
	for from := 1; from < len(e.models); from += inARow {
		jobs = append(jobs, func() {
			w := e.newWindow(e.models[0])
			for i := from; i < min(from+inARow, len(e.models)); i++ {
				e.account(i, w)
			}
		})
	}
	return jobs
}

func (e *engine) newWindow(earlier *model.Model) *window {
	return &window{engine: e, tuning: &e.tuning, fitter: model.Fitter{Expected: e.Profile.Schedule, Latest: earlier, GiveWay: e.giveWay, SeeksHits: true}}
}

// sumUp takes what all the windows show.
func (e *engine) sumUp() {
	for _, m := range e.models {
		e.model = m
		e.Several = e.Several || m.Several
		e.bypassed = e.bypassed || m.Bypassed
	}
	var slowdowns []float64
	for i := 0; i < len(e.requests); i += len(e.models) {
		if r := e.requests[i]; r.tokenMs() > 0 {
			slowdowns = append(slowdowns, r.slowdown())
		}
	}
	e.typicalSlowdown = model.Quantile(slowdowns, 0.5)
}

// account fills in the accounts of a window of requests. If the engine was restarted meanwhile, each side gets its own model.
func (e *engine) account(index int, w *window) {
	from, to := index*len(e.requests)/len(e.models), (index+1)*len(e.requests)/len(e.models)
	whole := e.rebuild(from, to, w)
	var restarts []float64
	if whole.model.Shared {
		restarts = whole.schedule.Restarts()
	}
	if len(restarts) == 0 {
		whole.account(w)
	} else {
		for _, at := range append(restarts, math.Inf(1)) {
			if n := sort.Search(to-from, func(i int) bool { return e.requests[from+i].Sent > at }); n > 0 {
				w.fitter.Latest = nil
				e.rebuild(from, from+n, w).account(w)
				from += n
			}
		}
	}
	e.models[index] = w.fitter.Latest
}

// stretch is some requests in a row, rebuilt with all those that were open beside them.
type stretch struct {
	requests []*request
	from, to int // those that are its own
	model    *model.Model
	schedule *model.Schedule // nil if they share none
}

func (e *engine) rebuild(from, to int, w *window) *stretch {
	first, last := e.around(model.Span{Start: e.requests[from].Sent, End: e.requests[to-1].endsBy})
	first = min(max(first, from-e.tuning.Window), from)
	last = max(min(last, to+e.tuning.Window), to)
	s := &stretch{requests: e.requests[first:last], from: from - first, to: to - first}
	seen := make([]*model.Request, len(s.requests))
	for i, r := range s.requests {
		seen[i] = &r.Request
	}
	s.model, s.schedule = w.fitter.Fit(seen)
	return s
}

func (s *stretch) account(w *window) {
	if !s.model.Shared {
		for _, r := range s.requests[s.from:s.to] {
			r.account = w.engine.splitApart(r, s.model)
		}
		return
	}
	w.read(s.requests, s.schedule)
	for i := s.from; i < s.to; i++ {
		s.requests[i].account = w.accounts[i]
	}
}

// around bounds the requests that may have been open during a span.
func (e *engine) around(span model.Span) (from, to int) {
	from = sort.Search(len(e.requests), func(i int) bool { return e.requests[i].endsBy >= span.Start })
	to = sort.Search(len(e.requests), func(i int) bool { return e.requests[i].Sent > span.End })
	return from, max(from, to)
}

func (e *engine) openDuring(span model.Span) iter.Seq[*request] {
	return func(yield func(*request) bool) {
		from, to := e.around(span)
		for _, r := range e.requests[from:to] {
			if r.End >= span.Start && !yield(r) {
				return
			}
		}
	}
}

// lacksOthers reports whether some of the requests that were open at this one's start have no record here.
func (e *engine) lacksOthers(r *request) bool {
	lacking := r.inFlight
	for range e.openDuring(model.Span{Start: r.started() - e.tuning.IdleMs, End: r.Sent + e.tuning.IdleMs}) {
		lacking--
	}
	return lacking > 0
}

// tokenMs is the time of a request's tokens with nothing in the way but its batch, or 0 if that is not known.
func (r *request) tokenMs() float64 {
	if r.Later == 0 {
		return 0
	}
	return (r.parts[Decode] + r.parts[Sharing]) / float64(r.Later)
}

// slowdown is how many times as long its batch made a request's tokens take.
func (r *request) slowdown() float64 {
	if r.parts[Decode] == 0 {
		return 1
	}
	return 1 + r.parts[Sharing]/r.parts[Decode]
}
