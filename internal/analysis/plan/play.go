package plan

import (
	"container/heap"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/engines"
)

// workload is traffic that is ready to be played.
type workload struct {
	requests  []traffic.Request
	pieces    []piece
	last      []int   // each request's last piece
	followers [][]int // the turns that wait for each request
	opener    []int   // the first turn of each one's conversation
	homes     []int   // the replica that each had in the records, or nil if there was one
	// queuedMs is when each had reached the engine's queue, or 0 if its record does not say.
	queuedMs []float64

	hasTurns, showsCache bool
	blockTokens          int
	// clients is the size of a pool in which each client sends as soon as it has its answer, or 0.
	clients int
	// pooledMs has, for each request of such a client, the time from the end that freed it. For others it is negative.
	pooledMs []float64
}

func newWorkload(t *traffic.Traffic) *workload {
	n := len(t.Requests)
	w := &workload{requests: t.Requests, followers: make([][]int, n), opener: make([]int, n), showsCache: t.ShowsCache}
	w.blockTokens = max(t.BlockTokens, 1)
	if !t.ShowsCache { // The model then took every prompt as read in full.
		w.requests = slices.Clone(t.Requests)
		for i := range w.requests {
			w.requests[i].From, w.requests[i].Kept = traffic.None, 0
		}
	}
	w.pieces, w.last = cutIntoPieces(w.requests)
	for i, r := range t.Requests {
		w.opener[i] = i
		w.queuedMs = append(w.queuedMs, queuedMs(r.Record))
		if r.After != traffic.None {
			w.followers[r.After] = append(w.followers[r.After], i)
			w.opener[i] = w.opener[r.After]
			w.hasTurns = true
		}
	}
	if !w.hasTurns {
		w.findPool()
	}
	return w
}

// queuedMs takes no headers that came with the first token, as through a buffer.
func queuedMs(r *accounting.Record) float64 {
	if !r.Stream || analysis.OrZero(r.HeadersMs) > analysis.OrZero(r.TTFTMs)-model.Tuned().JitterMs || !engines.Of(r.Engine).Schedule.HeadersWhenQueued {
		return 0
	}
	return analysis.OrZero(r.HeadersMs)
}

// all gives the place of every request.
func (w *workload) all() []int {
	places := make([]int, len(w.requests))
	for i := range places {
		places[i] = i
	}
	return places
}

// findPool recognises a load test with a fixed concurrency. Its arrivals are the engine's doing, and would not stay.
func (w *workload) findPool() {
	const promptly = 0.04 // of a request's duration
	var ends []float64
	for _, r := range w.requests {
		ends = append(ends, r.EndMs())
	}
	slices.Sort(ends)
	clients, gone := 1, 0
	for i, r := range w.requests {
		for gone < i && ends[gone] <= r.AtMs+1 {
			gone++
		}
		clients = max(clients, i+1-gone)
	}
	pooledMs := slices.Repeat([]float64{-1}, len(ends))
	pooled := 0
	for i := clients; i < len(ends); i++ {
		r := &w.requests[i]
		if ms := r.AtMs - ends[i-clients]; ms < promptly*(r.EndMs()-r.AtMs) {
			pooledMs[i] = max(ms, 0)
			pooled++
		}
	}
	if pooled >= leastRequests/2 && 2*pooled > len(ends)-clients {
		w.clients, w.pooledMs = clients, pooledMs
	}
}

// scenario is all that a play depends on, apart from the traffic.
type scenario struct {
	Engine
	load       float64
	replicas   int
	routing    routing
	timesGaps  bool
	keepsTimes bool // even those of a pool of clients
}

type routing uint8

const (
	roundRobin routing = iota
	byConversation
	asRecorded
)

type event struct {
	at   float64
	job  *job
	kind eventKind
}

type eventKind uint8

const (
	sends eventKind = iota
	reaches
	leaves
)

// agenda is a heap of events.
type agenda []event

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at < a[j].at }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)        { *a = append(*a, e.(event)) }

func (a *agenda) Pop() any {
	*a = (*a)[:len(*a)-1]
	return nil
}

// play is one run of a workload, on a virtual clock.
type play struct {
	*workload
	scenario
	strain
	jobs     []job
	fleet    []*replica
	agenda   agenda
	isPooled bool
	next     int       // the first request that is neither on the agenda nor a later turn
	routed   int       // requests or conversations so far
	ends     []float64 // in order
}

func (w *workload) play(s scenario) *play {
	p := &play{workload: w, scenario: s, jobs: make([]job, len(w.requests))}
	p.isPooled = w.clients > 0 && s.load == 1 && !s.keepsTimes
	for i, r := range w.requests {
		p.jobs[i] = job{index: i, last: w.last[i], prompt: r.Prompt, output: r.Output}
	}
	empty := cache{pieces: w.pieces, entries: make([]*entry, len(w.pieces)), evicts: s.CacheTokens > 0, blockTokens: w.blockTokens}
	for range s.replicas {
		p.fleet = append(p.fleet, &replica{scenario: &p.scenario, seen: &p.strain, cache: empty})
	}
	for {
		first := p.fleet[0]
		for _, r := range p.fleet[1:] {
			if r.due() < first.due() {
				first = r
			}
		}
		now := first.due()
		p.listArrivals(now)
		switch {
		case len(p.agenda) > 0 && p.agenda[0].at <= now:
			e := p.agenda[0]
			heap.Pop(&p.agenda)
			p.handle(e)
		case math.IsInf(now, 1):
			return p
		default:
			first.endSteps(now, func(j *job) { p.finish(j, now) })
			first.beginSteps(now)
		}
	}
}

// plays repeats a short play with steps that are a trifle longer or shorter. Its requests then meet the steps at other
// moments, as they would in another run, and what is chance in one play evens out.
func (w *workload) plays(s scenario, enoughRequests int) (all []*play) {
	const trifle, most = 0.0007, 9
	e := s.Engine
	for i := range min(max(enoughRequests/len(w.requests), 1), most) {
		s.Engine = e.slowed(1+trifle*float64((i+1)/2*(1-i%2*2)), 1)
		all = append(all, w.play(s))
	}
	return all
}

// The requests that are enough for chance to even out. A search makes many plays, and an answer only a few.
const forSearches, forAnswers = 2000, 30_000

// listArrivals puts on the agenda the first turns that come before anything else happens.
func (p *play) listArrivals(until float64) {
	for ; p.next < len(p.jobs); p.next++ {
		r := &p.requests[p.next]
		if r.After != traffic.None {
			continue
		}
		at := r.AtMs / p.load
		if p.isPooled && p.next >= p.clients {
			if p.next-p.clients >= len(p.ends) {
				return
			}
			freed := p.ends[p.next-p.clients]
			at = max(at, freed)
			if ms := p.pooledMs[p.next]; ms >= 0 {
				at = freed + ms
			}
		}
		if at > until || (len(p.agenda) > 0 && at > p.agenda[0].at) {
			return
		}
		heap.Push(&p.agenda, event{at, &p.jobs[p.next], sends})
	}
}

func (p *play) handle(e event) {
	j := e.job
	switch {
	case j.state == ended:
	case e.kind == sends:
		j.sent = e.at
		j.replica = p.route(j)
		frontMs := max(p.FrontMs+p.FrontTokenMs*float64(j.prompt), p.queuedMs[j.index])
		heap.Push(&p.agenda, event{e.at + frontMs, j, reaches})
		if ms := p.requests[j.index].LikelyPatienceMs; ms > 0 {
			heap.Push(&p.agenda, event{e.at + ms, j, leaves})
		}
	case e.kind == reaches:
		j.state, j.reached = waiting, e.at
		j.replica.queue = append(j.replica.queue, j)
		j.replica.interrupt(e.at)
	default:
		// It ends with the step that is under way, which may not be the first of those that are taken together.
		j.replica.interrupt(e.at)
		isDecoding := j.state == decoding
		j.replica.remove(j)
		if isDecoding {
			j.made += j.replica.steps - 1
		}
		j.gaveUp = true
		p.finish(j, e.at)
	}
}

func (p *play) route(j *job) *replica {
	if p.routing == asRecorded && p.homes != nil {
		return p.fleet[p.homes[j.index]]
	}
	if opener := p.opener[j.index]; p.routing == byConversation && opener != j.index {
		return p.jobs[opener].replica
	}
	p.routed++
	return p.fleet[(p.routed-1)%len(p.fleet)]
}

func (p *play) finish(j *job, now float64) {
	j.end = now
	if p.isPooled {
		p.ends = append(p.ends, now)
	}
	for _, i := range p.followers[j.index] {
		heap.Push(&p.agenda, event{now + p.requests[i].IdleMs, &p.jobs[i], sends})
	}
}

// isOverloaded reports whether the queue only grew: the last requests waited for a good share of the time so far.
func (p *play) isOverloaded() bool {
	const lastShare, longShare = 0.1, 0.1
	var waits []float64
	for _, j := range p.jobs[int((1-lastShare)*float64(len(p.jobs))):] {
		if !j.gaveUp && p.opener[j.index] == j.index {
			waits = append(waits, (j.began-j.reached)/max(j.sent, 1))
		}
	}
	return traffic.Quantile(waits, 0.5) > longShare
}
