package model

import (
	"math"
	"slices"
	"sort"
)

// giveLeftovers finds owners for the spare time that the sweep left. What finds none is idle.
func (s *Schedule) giveLeftovers() {
	s.eachLeftover(s.giveToFirstInLine)
	s.eachLeftover(func(step *Step, ms float64, _ []int) {
		// On a busy host the model may be off by much, and a stream's own pace is then the better guide.
		if usualMs := max(step.BaseMs, float64(step.usualMs)); ms+step.BaseMs-usualMs >= max(s.tuning.IdleMs, usualMs) {
			step.IdleMs = ms
			s.idleMs = append(s.idleMs, ms)
			s.idle = append(s.idle, step.Span)
		}
	})
	slices.Sort(s.idleMs)
	s.keepOrder()
}

// isBypassed reports whether much of the steps' time has no prompt, although no waiting request could have used it.
// That says nothing of an engine whose pace is uneven anyway, as on a CPU that other programs compete for.
func (s *Schedule) isBypassed() bool {
	var workMs, strayMs float64
	var strays, quiet, uneven float64
	for i := range s.Steps {
		step := &s.Steps[i]
		workMs += step.WorkMs
		if s.isFine(step) && step.WorkMs+step.IdleMs == 0 {
			quiet += float64(step.Count)
			uneven += float64(step.Count) * oneIf(math.Abs(step.spareMs()) > s.clearMs(step)/2)
		}
		if step.IdleMs > 0 && step.WorkMs == 0 && (step.Waiting == 0 || s.Model.CacheTokens > 0 || step.Limit == Slots) {
			strays++
			strayMs += min(step.IdleMs, s.tuning.PauseMs)
		}
	}
	return strays > float64(s.tuning.Evidence) && strayMs > s.tuning.StrayShare*workMs && uneven <= (1-s.tuning.Most)*quiet
}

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
	return step.IdleMs >= max(s.tuning.PauseMs, s.tuning.PauseSteps*step.BaseMs) && !areCommon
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
		c := &s.Courses[i]
		waits := step.Middle() < c.Began
		leftMs -= s.giveLeftover(step, i, leftMs, open)
		isCertain := s.Requests[i].Sight == Timed
		if leftMs < s.clearMs(step) || (waits && isCertain && step.Middle() < c.Began) {
			return
		}
	}
}

// giveLeftover returns the time that a request took.
func (s *Schedule) giveLeftover(step *Step, request int, leftMs float64, open []int) (ms float64) {
	r, c := s.Requests[request], &s.Courses[request]
	marginMs := s.tuning.Stretch*s.Model.PromptError*s.costMs(request) + s.tuning.JitterMs
	runsOut := s.Model.CacheTokens > 0 && !s.Model.Bypassed
	switch {
	case r.Sight == Unbegun && s.Model.Slots > 0 && int(step.Decoding) >= s.Model.Slots:
		return 0 // It had no slot.
	case r.Sight < Whole:
		// Its prompt has no size. It is read in one go, and before those that came later.
		hasHadAll := c.WorkMs > 0 && step.Start > c.First+s.tuning.JitterMs
		if hasHadAll || s.wasOvertaken(request, step, open) {
			return 0
		}
		ms = leftMs
		c.Began, c.First = min(c.Began, step.Start), min(step.End, r.End)
	case c.owedMs >= s.tuning.ClearMs && step.Middle() < r.Waited():
		// It was interrupted, or it was not streamed and took other steps than were counted.
		ms = leftMs
		if leftMs > c.owedMs+marginMs {
			ms = c.owedMs
		}
		c.owedMs -= ms
		if c.owedMs < marginMs {
			c.owedMs = 0
		}
		s.moveTo(request, step, ms)
	case runsOut && (step.Middle() < c.Began || c.IsAbsent(step)) && s.couldBeChunk(r, step, leftMs):
		// It was taken up and preempted again, which loses what had been read.
		ms = leftMs
		if step.End <= c.First {
			s.beginEarlier(request, step)
		}
	default:
		return 0
	}
	s.addRead(step, request, ms)
	return ms
}

// couldBeChunk reports whether some time suits a part of a request's context, and is too long for jitter.
func (s *Schedule) couldBeChunk(r *Request, step *Step, ms float64) bool {
	return ms <= s.Model.PromptMs(0, int(r.Prompt+r.Later)) && (ms >= s.tuning.IdleMs || step.WorkMs > 0)
}

// moveTo takes a step in which so much of a prompt has been found.
func (s *Schedule) moveTo(request int, step *Step, ms float64) {
	c := &s.Courses[request]
	isNear := s.Passes(Span{step.End, c.Began})+s.Passes(Span{c.First, step.Start}) < s.tuning.AbsentSteps
	wasPreempted := s.Model.CacheTokens > 0 && step.End < c.First
	switch {
	case s.Requests[request].Sight == Whole && isNear && step.End > c.First:
		c.First = step.End
	case isNear || (wasPreempted && s.couldBeChunk(s.Requests[request], step, ms)):
		s.beginEarlier(request, step)
	}
}

// beginEarlier adds a step to a request's prefill. It was out of the batch from then until the next that is known.
func (s *Schedule) beginEarlier(request int, step *Step) {
	c := &s.Courses[request]
	if i := slices.IndexFunc(c.Absences, func(out Span) bool { return out.holds(step.Middle()) }); i >= 0 {
		out := c.Absences[i]
		parts := slices.DeleteFunc([]Span{{out.Start, step.Start}, {step.End, out.End}}, func(part Span) bool { return part.Ms() <= 0 })
		c.Absences = slices.Replace(c.Absences, i, i+1, parts...)
		return
	}
	if step.Start >= c.Began {
		return
	}
	if out := (Span{step.End, c.Began}); s.Model.CacheTokens > 0 && s.Passes(out) >= s.tuning.AbsentSteps {
		c.Absences = append(c.Absences, out)
	}
	c.Began = max(step.Start, s.Requests[request].Reached)
}

// wasOvertaken reports whether a later request had begun before a step, so that this one's turn had come earlier.
func (s *Schedule) wasOvertaken(request int, step *Step, open []int) bool {
	return s.Courses[request].WorkMs == 0 && slices.ContainsFunc(open, func(i int) bool {
		return i > request && s.Requests[i].Sight >= Whole && s.Courses[i].Began < step.Start-s.tuning.JitterMs
	})
}

// keepOrder lets a request whose start does not show begin no later than the first that came after it.
func (s *Schedule) keepOrder() {
	laterBegan := math.Inf(1)
	for i, r := range slices.Backward(s.Requests) {
		c := &s.Courses[i]
		switch {
		case r.Sight == Opaque && c.WorkMs == 0 && laterBegan < r.End:
			c.Began = max(laterBegan, r.Reached)
			c.First = c.Began
		case r.Sight == Unbegun && c.WorkMs > 0:
			c.First = r.End
		case r.Sight == Whole && laterBegan < c.Began && laterBegan > r.Reached+s.tuning.LossMs:
			if from, to := s.Indexes(Span{laterBegan, c.Began}); from < to {
				s.beginEarlier(i, &s.Steps[from])
			}
		case r.Sight == Timed:
			laterBegan = min(laterBegan, c.Began)
		}
	}
}
