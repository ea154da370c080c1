package model

import (
	"math"
	"slices"
	"sort"
)

// Schedule is what an engine did with some requests.
type Schedule struct {
	Model    *Model
	Requests []*Request
	Courses  []Course // one for each request
	Steps    []Step   // in order. The engine was idle between those that do not touch.

	middles    []float64 // of the steps, which are searched often
	spareReads []Read    // room for the first read of a step
	idle       []Span    // the steps that have idle time
	idleMs     []float64 // of those, sorted
	room       *room
	inOrder    bool // the engine finishes each prompt before it begins the next
	followed   bool // the waiting line was, and not only the sweep's prompts
	tuning     Tuning
}

// room is the memory that one schedule hands on to the next.
type room struct {
	courses []Course
	beats   []beat
	events  []event
	steps   []Step
	middles []float64
}

// Step is one pass of the model, or several in a row that only decode and between which nothing changes.
type Step struct {
	Span
	BaseMs  float64 // what its decoding alone would take
	WorkMs  float64 // the time of its Reads
	IdleMs  float64 // that nothing accounts for
	Reads   []Read
	Context float64 // the tokens that the decoding of a pass attends to
	Held    float64 // the tokens that its running requests keep in memory

	Count             int32 // of its passes
	Decoding, Running int32
	Waiting           int32 // requests that had come before it began, and had no part in it
	Limit             Limit // what kept them out

	readTokens float32 // of its Reads
	prefix     float32 // the longest of its running requests
	next       int32   // the first of the waiting requests
	withinMs   float32 // how well it was timed, or 0 if the model made it up
	usualMs    float32 // of the stream that timed it
	promptOnly bool    // the streams got no token from it
}

// Seen reports whether a stream timed the step. The model made up the others.
func (s *Step) Seen() bool { return s.withinMs > 0 }

func (s *Step) passMs() float64 { return s.Ms() / float64(s.Count) }

func (s *Step) spareMs() float64 { return s.Ms() - s.BaseMs }

// Read is the time that a step spent on a request's prompt.
type Read struct {
	Request int
	Ms      float64
}

// Course is a request's way through the steps.
type Course struct {
	// Began is the start of its first step, and First and Last are the times of its tokens. All are its end if it never ran.
	Began, First, Last float64
	Absences           []Span // in which it had begun, and was out of the batch
	WorkMs             float64
	Prefix             float64 // the tokens at the start of its prompt that others hold too

	From, To int // the indexes of its steps, from Began to Last

	missed int     // steps of an answer that was not streamed, for which it was out of the batch
	owedMs float64 // of its prompt's predicted time, which the steps did not show
}

// IsAbsent reports whether the request was out of the batch during a step.
func (c *Course) IsAbsent(step *Step) bool {
	for _, absence := range c.Absences {
		if absence.holds(step.Middle()) {
			return true
		}
	}
	return false
}

// rebuild lays out the steps of requests, which are in the order of their sending, as if they were one engine's.
func (f *Fitter) rebuild(m *Model) *Schedule {
	requests := f.requests(m.HidesHits)
	s := &Schedule{Model: m, Requests: requests, room: &f.room, tuning: Tuned()}
	s.inOrder = m.Preempts && !s.areOvertaken()
	s.room.courses = slices.Grow(s.room.courses[:0], len(requests))
	s.Courses = s.room.courses[:len(requests)]
	for i, r := range requests {
		s.Courses[i] = Course{Began: r.Waited(), First: r.Waited(), Last: r.End}
		if r.Sight == Timed {
			s.Courses[i].Last = r.Last
		}
	}
	for _, stage := range []func(){s.findPrefixes, s.readClock, s.sweep, s.giveLeftovers, s.countRequests, s.placeMissed, s.findLimits} {
		stage()
		if f.GiveWay != nil {
			f.GiveWay()
		}
	}
	return s
}

// Passes counts those of the steps whose middle lies in a span.
func (s *Schedule) Passes(span Span) (n int) {
	from, to := s.Indexes(span)
	for i := from; i < to; i++ {
		n += int(s.Steps[i].Count)
	}
	return n
}

// Touching bounds the steps that have any time in a span.
func (s *Schedule) Touching(span Span) (from, to int) {
	from, to = s.Indexes(span)
	if from > 0 && s.Steps[from-1].End > span.Start {
		from--
	}
	if to < len(s.Steps) && s.Steps[to].Start < span.End {
		to++
	}
	return from, to
}

// Indexes bounds the steps whose middle lies in a span.
func (s *Schedule) Indexes(span Span) (from, to int) {
	from = s.stepsBefore(span.Start)
	return from, max(from, s.stepsBefore(span.End))
}

// stepsBefore counts the steps up to the end that is nearest to a time.
func (s *Schedule) stepsBefore(t float64) int {
	return sort.Search(len(s.middles), func(i int) bool { return s.middles[i] > t })
}

// Growth is a number of tokens that grows with time.
type Growth struct{ atZero, perMs float64 }

// At is the number at a time.
func (g Growth) At(t float64) float64 { return g.atZero + g.perMs*t }

func (g *Growth) add(other Growth, sign float64) {
	g.atZero += sign * other.atZero
	g.perMs += sign * other.perMs
}

// Growth is the size of a request's prompt and of its answer so far, between its first token and its last.
func (s *Schedule) Growth(request int) Growth {
	r, c := s.Requests[request], &s.Courses[request]
	perMs := float64(r.Later) / max(c.Last-c.First, 1)
	return Growth{float64(r.Prompt) - perMs*c.First, perMs}
}

// Tokens is its size at any time.
func (s *Schedule) Tokens(request int, t float64) float64 {
	c := &s.Courses[request]
	return s.Growth(request).At(max(min(t, c.Last), c.First))
}

// costMs is the predicted time of a request's prompt.
func (s *Schedule) costMs(request int) float64 {
	r := s.Requests[request]
	return s.Model.PromptMs(int(r.Cached), int(r.Prompt))
}

// clearMs is the least time beyond its decoding that shows that a step did something else.
func (s *Schedule) clearMs(step *Step) float64 {
	return max(s.tuning.ClearMs*float64(step.Count), s.tuning.ClearShare*step.BaseMs)
}

func (s *Schedule) isFine(step *Step) bool {
	return step.Seen() && float64(step.withinMs) <= s.tuning.FineMs
}

// tokensOf counts what some more of a prompt's time reads. A token costs more the later it stands.
func (s *Schedule) tokensOf(request int, ms float64) float64 {
	m, costMs := s.Model, s.costMs(request)
	if costMs == 0 {
		return 0
	}
	earlierMs := min(s.Courses[request].WorkMs+ms/2, costMs)
	if !s.followed { // the sweep takes a prompt from its end
		earlierMs = costMs - earlierMs
	}
	firstMs := m.PromptTokenMs + m.AttentionMs*float64(s.Requests[request].Cached)
	return ms / math.Sqrt(firstMs*firstMs+2*m.AttentionMs*earlierMs)
}

func (s *Schedule) addRead(step *Step, request int, ms float64) {
	step.WorkMs += ms
	step.readTokens += float32(s.tokensOf(request, ms))
	s.Courses[request].WorkMs += ms
	if last := len(step.Reads) - 1; last >= 0 && step.Reads[last].Request == request {
		step.Reads[last].Ms += ms
		return
	}
	if step.Reads == nil {
		if len(s.spareReads) == 0 {
			s.spareReads = make([]Read, len(s.Requests))
		}
		step.Reads, s.spareReads = s.spareReads[:0:1], s.spareReads[1:]
	}
	step.Reads = append(step.Reads, Read{request, ms})
}
