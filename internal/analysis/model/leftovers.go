package model

import (
	"math"
	"slices"
	"sort"
)

// giveLeftovers finds owners for the spare time that the sweep left. What finds none is idle.
func (s *Schedule) giveLeftovers() {
	if !s.followLine() {
		s.eachLeftover(s.giveToFirstInLine)
		s.keepOrder()
	}
	s.eachLeftover(func(step *Step, ms float64, _ []int) {
		// On a busy host the model may be off by much, and a stream's own pace is then the better guide.
		if usualMs := max(step.BaseMs, float64(step.usualMs)); ms+step.BaseMs-usualMs >= max(s.tuning.IdleMs, usualMs) {
			step.IdleMs = ms
			s.idleMs = append(s.idleMs, ms)
			s.idle = append(s.idle, step.Span)
		}
	})
	slices.Sort(s.idleMs)
}

// hasStrayPrompts reports whether much of the steps' time has no prompt, although no waiting request could have used it.
// That says nothing of an engine whose pace is uneven anyway, as on a CPU that other programs compete for.
func (s *Schedule) hasStrayPrompts() bool {
	var workMs, strayMs float64
	var strays, quiet, uneven float64
	for i := range s.Steps {
		step := &s.Steps[i]
		workMs += step.WorkMs
		if s.isFine(step) && step.WorkMs+step.IdleMs == 0 {
			quiet += float64(step.Count)
			uneven += float64(step.Count) * oneIf(!s.isEven(step))
		}
		if step.IdleMs > 0 && step.WorkMs == 0 && (step.Waiting == 0 || s.Model.CacheTokens > 0) {
			strays++
			strayMs += min(step.IdleMs, s.tuning.PauseMs)
		}
	}
	return strays > float64(s.tuning.Evidence) && strayMs > s.tuning.StrayShare*workMs && uneven <= (1-s.tuning.Most)*quiet
}

// isEven reports whether a step took just what its decoding does.
func (s *Schedule) isEven(step *Step) bool { return math.Abs(step.spareMs()) <= s.clearMs(step)/2 }

// HasIdleTime reports whether any step that touches a span has some.
func (s *Schedule) HasIdleTime(span Span) bool {
	i := sort.Search(len(s.idle), func(i int) bool { return s.idle[i].End > span.Start })
	return i < len(s.idle) && s.idle[i].Start < span.End
}

// IsPause reports whether a step's idle time is a pause. A prompt that went around tokwire looks just the same, so
// there must be few like it.
func (s *Schedule) IsPause(step *Step) bool {
	shorter, _ := slices.BinarySearch(s.idleMs, step.IdleMs/3)
	areCommon := len(s.idleMs)-shorter > max(s.tuning.Evidence, len(s.Requests)/50)
	mayBeLine := s.followed && step.Waiting > 0 && step.IdleMs < s.tuning.LongMs
	return !mayBeLine && step.IdleMs >= max(s.tuning.PauseMs, s.tuning.PauseSteps*step.BaseMs) && !areCommon
}

// eachLeftover visits the steps that clearly have time left, each with the requests that were open, in their order.
func (s *Schedule) eachLeftover(visit func(step *Step, ms float64, open []int)) {
	var open []int
	next := 0
	for i := range s.Steps {
		step := &s.Steps[i]
		leftMs := step.spareMs() - step.WorkMs
		if step.usualMs == 0 || leftMs < s.clearMs(step) {
			continue
		}
		for ; next < len(s.Requests) && s.Requests[next].Sent <= step.Start+s.tuning.JitterMs; next++ {
			open = append(open, next)
		}
		open = slices.DeleteFunc(open, func(i int) bool { return s.Requests[i].End < step.Start || s.Requests[i].Sight == Refused })
		visit(step, leftMs, open)
	}
}

// giveToFirstInLine serves the requests that can have used a step's time, in their order. It stops at the first that
// was still waiting, since the engine would have taken none after it.
func (s *Schedule) giveToFirstInLine(step *Step, leftMs float64, open []int) {
	for _, i := range open {
		leftMs -= s.giveLeftover(step, i, leftMs)
		wasWaiting := s.Requests[i].Sight == Timed && step.Middle() < s.Courses[i].Began
		if wasWaiting || leftMs < s.clearMs(step) {
			return
		}
	}
}

// giveLeftover returns the time that a request took.
func (s *Schedule) giveLeftover(step *Step, request int, leftMs float64) (ms float64) {
	r, c := s.Requests[request], &s.Courses[request]
	switch {
	case r.Sight == Unbegun && c.WorkMs == 0 && !s.readThroughout(Span{step.End, r.End}):
		return 0 // Once begun, it would have been read until it left, or have had a token.
	case r.Sight < Whole:
		// Its prompt has no size, and is read in one go.
		if c.WorkMs > 0 && step.Start > c.First+s.tuning.JitterMs {
			return 0
		}
		ms = leftMs
		c.Began, c.First = min(c.Began, step.Start), min(step.End, r.End)
	case c.owedMs >= s.tuning.ClearMs && step.Middle() < r.Waited():
		// It was interrupted, or it was not streamed and took other steps than were counted.
		marginMs := s.tuning.Stretch*s.Model.PromptError*s.costMs(request) + s.tuning.JitterMs
		ms = leftMs
		if leftMs > c.owedMs+marginMs {
			ms = c.owedMs
		}
		c.owedMs -= ms
		if c.owedMs < marginMs {
			c.owedMs = 0
		}
		if r.Sight == Whole && ms >= (1-s.tuning.Most)*s.costMs(request) {
			c.Began = min(c.Began, max(step.Start, r.Reached))
		}
	default:
		return 0
	}
	s.addRead(step, request, ms)
	return ms
}

// readThroughout reports whether every step in a span had time for a prompt.
func (s *Schedule) readThroughout(span Span) bool {
	from, to := s.Indexes(span)
	for i := from; i < to; i++ {
		if step := &s.Steps[i]; step.spareMs() < s.clearMs(step) {
			return false
		}
	}
	return true
}

// keepOrder lets a request whose start does not show begin no later than the first that came after it.
func (s *Schedule) keepOrder() {
	laterBegan := math.Inf(1)
	for i, r := range slices.Backward(s.Requests) {
		c := &s.Courses[i]
		switch {
		case r.Sight == Opaque && laterBegan < c.Began:
			c.Began = max(laterBegan, r.Reached)
			if c.WorkMs == 0 {
				c.First = c.Began
			}
		case r.Sight >= Whole:
			laterBegan = min(laterBegan, c.Began)
		}
	}
}
