package model

import (
	"math"
	"sort"
)

// Schedule is what an engine did with some requests.
type Schedule struct {
	Model    *Model
	Requests []*Request
	Courses  []Course // one for each request
	Steps    []Step   // in order. The engine was idle between those that do not touch.

	idleMs []float64 // of the steps that have any, sorted
	tuning Tuning
}

// Step is one pass of the model.
type Step struct {
	Span
	BaseMs  float64 // what its decoding alone would take
	WorkMs  float64 // the time of its Reads
	IdleMs  float64 // that nothing accounts for
	Reads   []Read
	Context float64 // the tokens that its decoding attends to
	Held    float64 // the tokens that its running requests keep in memory

	Decoding, Running int32
	Waiting           int32 // requests that had come before it began, and had no part in it
	Limit             Limit // what kept them out

	guessed      int32   // of the running requests, those that never showed that they had begun
	nextWaitedMs float64 // how long the first of those had waited
	nextTokens   float64 // that it needs room for
	withinMs     float32 // how well it was timed, or 0 if the model made it up
	usualMs      float32 // of the stream that timed it
	promptOnly   bool    // the streams got no token from it
}

// Seen reports whether a stream timed the step. The model made up the others.
func (s *Step) Seen() bool { return s.withinMs > 0 }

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

	owedMs float64 // of its prompt's predicted time, which the steps did not show
}

// IsAbsent reports whether the request was out of the batch during a step.
func (c *Course) IsAbsent(step *Step) bool {
	for _, absence := range c.Absences {
		if absence.holds(step.middle()) {
			return true
		}
	}
	return false
}

// Rebuild lays out the steps of requests, which are in the order of their sending, as if they were one engine's.
func (m *Model) Rebuild(requests []*Request) *Schedule {
	s := &Schedule{Model: m, Requests: requests, Courses: make([]Course, len(requests)), tuning: Tuned()}
	for i, r := range requests {
		s.Courses[i] = Course{Began: r.Waited(), First: r.Waited(), Last: r.End}
		if r.Sight == Timed {
			s.Courses[i].Last = r.Last
		}
	}
	s.sweep(s.readClock())
	s.giveLeftovers()
	s.countRequests()
	s.findLimits()
	return s
}

// During returns the steps whose middle lies in a span.
func (s *Schedule) During(span Span) []Step {
	from, to := s.Indexes(span)
	return s.Steps[from:to]
}

// Touching bounds the steps that have any time in a span.
func (s *Schedule) Touching(span Span) (from, to int) {
	from = sort.Search(len(s.Steps), func(i int) bool { return s.Steps[i].End > span.Start })
	to = sort.Search(len(s.Steps), func(i int) bool { return s.Steps[i].Start >= span.End })
	return from, max(from, to)
}

// Indexes bounds the steps of During.
func (s *Schedule) Indexes(span Span) (from, to int) {
	from = stepsBefore(s.Steps, span.Start)
	return from, max(from, stepsBefore(s.Steps, span.End))
}

// stepsBefore counts the steps up to the end that is nearest to a time.
func stepsBefore(steps []Step, t float64) int {
	return sort.Search(len(steps), func(i int) bool { return steps[i].middle() > t })
}

// Tokens is the size of a request's prompt and of its answer so far.
func (s *Schedule) Tokens(request int, t float64) float64 {
	r, c := s.Requests[request], &s.Courses[request]
	if t <= c.First || c.Last <= c.First {
		return float64(r.Prompt)
	}
	return float64(r.Prompt) + float64(r.Later)*math.Min((t-c.First)/(c.Last-c.First), 1)
}

// costMs is the predicted time of a request's prompt.
func (s *Schedule) costMs(request int) float64 {
	r := s.Requests[request]
	return s.Model.PromptMs(int(r.Cached), int(r.Prompt))
}

// clearMs is the least time beyond its decoding that shows that a step did something else.
func (s *Schedule) clearMs(step *Step) float64 {
	return max(s.tuning.ClearMs, s.tuning.ClearShare*step.BaseMs)
}

func (s *Schedule) isFine(step *Step) bool {
	return step.Seen() && float64(step.withinMs) <= s.tuning.FineMs
}

func (s *Schedule) addRead(step *Step, request int, ms float64) {
	step.WorkMs += ms
	s.Courses[request].WorkMs += ms
	if last := len(step.Reads) - 1; last >= 0 && step.Reads[last].Request == request {
		step.Reads[last].Ms += ms
		return
	}
	step.Reads = append(step.Reads, Read{request, ms})
}
