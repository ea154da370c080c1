package model

import (
	"cmp"
	"math"
	"slices"
)

// clock merges the streams' steps into the engine's.
type clock struct {
	*Schedule
	active  []int // the streams that are decoding
	seen    []Step
	lastEnd float64 // of the steps so far, or where the streams began again
}

// readClock returns the steps that streams saw, and notes when each stream was out of the batch.
func (s *Schedule) readClock() []Step {
	c := clock{Schedule: s, lastEnd: math.Inf(-1)}
	var coming []int
	for i, r := range s.Requests {
		if r.Sight == Timed {
			coming = append(coming, i)
		}
	}
	slices.SortStableFunc(coming, func(a, b int) int { return cmp.Compare(s.Requests[a].First, s.Requests[b].First) })
	c.seen = make([]Step, 0, s.likelySteps(coming))

	for now := math.Inf(-1); !math.IsInf(now, 1); {
		for len(coming) > 0 && s.Requests[coming[0]].First <= now {
			c.active = append(c.active, coming[0])
			coming = coming[1:]
		}
		// Every first token ends a step, so the witness is followed no further.
		next := math.Inf(1)
		if len(coming) > 0 {
			next = s.Requests[coming[0]].First
		}
		now = c.advance(now, next)
	}
	for i := range s.Requests {
		c.findAbsences(i)
	}
	return c.seen
}

// likelySteps guesses how many steps some streams, in the order of their first tokens, saw between them. Growing the
// list step by step would be a third of all that an analysis allocates.
func (s *Schedule) likelySteps(streams []int) int {
	const margin = 1.1
	steps, covered := 0.0, math.Inf(-1)
	for _, i := range streams {
		if r := s.Requests[i]; r.Last > max(covered, r.First) {
			steps += float64(r.steps) * (r.Last - max(covered, r.First)) / (r.Last - r.First)
			covered = r.Last
		}
	}
	return int(margin*steps) + len(streams)
}

// advance follows the finest stream that is in the batch to the end of its run, or to a limit. It returns that time.
func (c *clock) advance(now, limit float64) float64 {
	c.active = slices.DeleteFunc(c.active, func(i int) bool { return c.Requests[i].runAt(now) == len(c.Requests[i].runs) })
	var witness *Request
	var run Span
	resumes := limit
	for _, i := range c.active {
		r := c.Requests[i]
		if witness != nil && r.withinMs >= witness.withinMs {
			continue
		}
		span, steps := r.spanOf(r.runAt(now))
		if steps == 1 && c.othersWentOn(r, span) {
			resumes = min(resumes, span.End)
			continue
		}
		witness, run = r, span
	}
	if witness == nil {
		c.lastEnd = resumes
		return resumes
	}
	until := min(run.End, limit)
	c.addSteps(witness, until)
	return until
}

// othersWentOn reports whether the engine is seen to have taken steps during a stream's gap.
func (c *clock) othersWentOn(r *Request, gap Span) bool {
	if gap.Ms() < float64(c.tuning.AbsentSteps)*float64(r.usualMs) || !r.ShowsSteps() {
		return false
	}
	return slices.ContainsFunc(c.active, func(i int) bool {
		other := c.Requests[i]
		withinMs := float64(other.withinMs)
		return other.ShowsSteps() && other.stepsBy(gap.End-withinMs)-other.stepsBy(gap.Start+withinMs) >= float64(c.tuning.AbsentSteps)
	})
}

func (c *clock) addSteps(witness *Request, until float64) {
	whole := Span{c.lastEnd, until}
	step := Step{withinMs: max(witness.withinMs, 1), usualMs: witness.usualMs}
	count := math.Round(witness.stepsBy(whole.End)) - math.Round(witness.stepsBy(whole.Start))
	if count < 1 {
		if whole.Ms() <= max(c.tuning.IdleMs, float64(witness.usualMs)) || !witness.ShowsSteps() {
			return // it is the last step's end, as another stream saw it
		}
		// Some engines read prompts in steps of their own.
		count = 1
		step.promptOnly = true
	}
	for n := 1.0; n <= count; n++ {
		step.Span = Span{c.lastEnd, whole.Start + whole.Ms()*n/count}
		c.seen = append(c.seen, step)
		c.lastEnd = step.End
	}
}

// findAbsences looks for the gaps of a stream in which the clock went on.
func (c *clock) findAbsences(request int) {
	r, course := c.Requests[request], &c.Courses[request]
	if !r.ShowsSteps() {
		return
	}
	least := c.tuning.AbsentSteps
	// Tokens that were only delivered late catch up.
	keptUp := c.stepsIn(Span{r.First, r.Last}) < int(r.steps)+least
	for i := range r.runs {
		if span, steps := r.spanOf(i); steps == 1 && !keptUp && c.stepsIn(span) > least {
			course.Absences = append(course.Absences, span)
		}
	}
	if tail := (Span{r.Last, r.End}); c.Model.Preempts && !r.Open && c.stepsIn(tail) > least {
		course.Absences = append(course.Absences, tail) // it was given up while it was out
	}
}

// stepsIn counts the steps that gave tokens.
func (c *clock) stepsIn(span Span) (n int) {
	for _, step := range c.seen[stepsBefore(c.seen, span.Start):stepsBefore(c.seen, span.End)] {
		if !step.promptOnly && step.usualMs > 0 {
			n++
		}
	}
	return n
}
