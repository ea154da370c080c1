package model

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// beat is some even steps that a stream saw.
type beat struct {
	Span
	count      int32
	before     int32 // the steps of earlier beats that are known to have given tokens
	withinMs   float32
	usualMs    float32
	promptOnly bool
}

func (b *beat) tokenSteps() int32 {
	if b.promptOnly || b.usualMs == 0 {
		return 0
	}
	return b.count
}

// takeLast removes so many steps from its end, and returns where they began.
func (b *beat) takeLast(steps int32) float64 {
	b.End = b.Start + b.Ms()*float64(b.count-steps)/float64(b.count)
	b.count -= steps
	return b.End
}

// clock merges the streams' steps into the engine's.
type clock struct {
	*Schedule
	active   []*Request // the streams that have begun, the finest first
	missable int        // the steps that a stream's gap may seem to span without its having been out
	beats    []beat
	lastEnd  float64 // of the steps so far, or where the streams began again
}

// readClock lists the steps that streams saw, and notes when each stream was out of the batch.
func (s *Schedule) readClock() {
	c := clock{Schedule: s, beats: slices.Grow(s.room.beats[:0], 4*len(s.Requests)), lastEnd: math.Inf(-1)}
	c.missable = c.tuning.AbsentSteps
	if s.Model.CacheTokens > 0 {
		c.missable = 1
	}
	coming := slices.DeleteFunc(slices.Clone(s.Requests), func(r *Request) bool { return r.Sight != Timed })
	slices.SortStableFunc(coming, func(a, b *Request) int { return cmp.Compare(a.First, b.First) })

	for now := math.Inf(-1); !math.IsInf(now, 1); {
		for len(coming) > 0 && coming[0].First <= now {
			c.join(coming[0])
			coming = coming[1:]
		}
		// Every first token ends a step, so the witness is followed no further.
		next := math.Inf(1)
		if len(coming) > 0 {
			next = coming[0].First
		}
		now = c.advance(now, next)
	}
	for i := range s.Requests {
		c.findAbsences(i)
	}
	s.room.beats = c.beats
}

func (c *clock) join(r *Request) {
	if len(c.active) == cap(c.active) {
		c.active = slices.DeleteFunc(c.active, func(other *Request) bool { return other.Last <= r.First })
		c.active = slices.Grow(c.active, len(c.active)/4+1)
	}
	place := sort.Search(len(c.active), func(i int) bool { return c.active[i].withinMs > r.withinMs })
	c.active = slices.Insert(c.active, place, r)
}

// advance follows the finest stream that is in the batch to the end of its run, or to a limit. It returns that time.
func (c *clock) advance(now, limit float64) float64 {
	resumes := limit
	for i := 0; i < len(c.active); {
		r := c.active[i]
		at := r.runAt(now)
		if at == len(r.runs) {
			c.active = slices.Delete(c.active, i, i+1)
			continue
		}
		run, steps := r.spanOf(at)
		if steps > 1 || !c.othersWentOn(r, run) {
			until := min(run.End, limit)
			c.addSteps(r, until)
			return until
		}
		resumes = min(resumes, run.End)
		i++
	}
	c.lastEnd = resumes
	return resumes
}

// othersWentOn reports whether the engine is seen to have taken steps during a stream's gap.
func (c *clock) othersWentOn(r *Request, gap Span) bool {
	if gap.Ms() < (float64(c.missable)+0.5)*float64(r.usualMs) || !r.ShowsSteps() {
		return false
	}
	alike := 0
	for _, other := range c.active {
		at := other.runAt(gap.Middle())
		if other == r || !other.ShowsSteps() || other.Last < gap.Start {
			continue
		}
		withinMs := float64(other.withinMs)
		if at < len(other.runs) {
			run, steps := other.spanOf(at)
			if steps == 1 && math.Abs(run.Start-gap.Start)+math.Abs(run.End-gap.End) <= 2*c.tuning.JitterMs {
				alike++
				if alike == c.tuning.Evidence {
					return false
				}
				continue
			}
		}
		if other.stepsBy(gap.End-withinMs)-other.stepsBy(gap.Start+withinMs) >= float64(c.missable)+0.5 {
			return true
		}
	}
	return false
}

func (c *clock) addSteps(witness *Request, until float64) {
	b := beat{Span: Span{c.lastEnd, until}, withinMs: max(witness.withinMs, 1), usualMs: witness.usualMs}
	b.count = int32(math.Round(witness.stepsBy(b.End)) - math.Round(witness.stepsBy(b.Start)))
	if b.count < 1 {
		if b.Ms() <= max(c.tuning.IdleMs, float64(witness.usualMs)) || !witness.ShowsSteps() {
			return // it is the last step's end, as another stream saw it
		}
		// Some engines read prompts in steps of their own.
		b.count = 1
		b.promptOnly = true
	}
	if len(c.beats) > 0 {
		last := &c.beats[len(c.beats)-1]
		b.before = last.before + last.tokenSteps()
	}
	c.beats = append(c.beats, b)
	c.lastEnd = until
}

// findAbsences looks for the gaps of a stream in which the clock went on.
func (c *clock) findAbsences(request int) {
	r, course := c.Requests[request], &c.Courses[request]
	if !r.ShowsSteps() {
		return
	}
	least := c.missable
	// Tokens that were only delivered late catch up.
	if c.stepsIn(Span{r.First, r.Last}) >= int(r.steps)+least {
		for i := range r.runs {
			if span, steps := r.spanOf(i); steps == 1 && c.stepsIn(span) > least {
				course.Absences = append(course.Absences, span)
			}
		}
	}
	if tail := (Span{r.Last, r.End}); c.Model.Preempts && !r.Open && tail.Ms() > c.tuning.JitterMs && c.stepsIn(tail) > least {
		course.Absences = append(course.Absences, tail) // it was given up while it was out
	}
}

// stepsIn counts the steps that gave tokens.
func (c *clock) stepsIn(span Span) int { return c.stepsBy(span.End) - c.stepsBy(span.Start) }

func (c *clock) stepsBy(t float64) int {
	i := sort.Search(len(c.beats), func(i int) bool { return c.beats[i].Start >= t })
	if i == 0 {
		return 0
	}
	b := &c.beats[i-1]
	return int(b.before) + int(float64(b.tokenSteps())*min((t-b.Start)/b.Ms(), 1)+0.5)
}
