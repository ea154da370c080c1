package model

import (
	"cmp"
	"slices"
)

// This file turns the outcomes of the line (line.go) into reads and absences.

// claim is a prompt that had a part in a step.
type claim struct {
	request int
	owed
}

func (l *line) apply(path []outcome) {
	for i := range l.Courses {
		c := &l.Courses[i]
		c.WorkMs, c.Began = 0, c.First
	}
	var claims []claim
	var lastRead float64 // the end of the latest step that read the head of the line
	for j := range l.Steps {
		step, before, after := &l.Steps[j], &path[j], &path[j+1]
		claims = claims[:0]
		if !l.turns[j].blocked || step.spareMs() >= l.clearMs(step) {
			for _, request := range l.turns[j].out {
				claims = append(claims, claim{request, l.owedAgain(request, step)})
			}
		}
		for n := before.head; n < after.head || (n == after.head && after.reading); n++ {
			if l.hasLeft(n, step) {
				continue
			}
			request := l.places[n].request
			c := &l.Courses[request]
			switch {
			case n > before.head || before.read == 0:
				c.Began = min(max(step.Start, l.Requests[request].Reached), c.First)
			case !before.reading:
				c.Absences = append(c.Absences, Span{lastRead, step.Start})
			}
			lastRead = step.End
			rest := owed{0, step.Ms()}
			if n < after.head {
				rest, _ = l.owedAt(n, before)
				l.finish(request, step)
			}
			claims = append(claims, claim{request, rest})
		}
		l.share(step, claims)
	}
}

// finish gives a request that was not streamed its first token.
func (l *line) finish(request int, step *Step) {
	r, c := l.Requests[request], &l.Courses[request]
	if r.Sight == Timed {
		return
	}
	if r.Sight == Whole {
		c.missed = l.Passes(Span{step.Start, c.First}) - 1
	}
	c.First = min(step.Start+step.passMs(), r.End)
	c.Began = min(c.Began, c.First)
}

// share gives each prompt the least that it takes, and the rest to those that may take more.
func (l *line) share(step *Step, claims []claim) {
	var all owed
	for _, c := range claims {
		all = all.plus(c.owed)
	}
	// A record smooths over a step that was only a little longer.
	spareMs := max(step.spareMs(), min(all.leastMs, 2*float64(step.withinMs), step.Ms()))
	step.Reads, step.WorkMs, step.readTokens = nil, 0, 0
	for _, c := range claims {
		ms := c.leastMs * min(spareMs/max(all.leastMs, 1), 1+l.Model.PromptError)
		if all.mostMs > all.leastMs && spareMs > all.leastMs {
			ms = c.leastMs + (c.mostMs-c.leastMs)*min((spareMs-all.leastMs)/(all.mostMs-all.leastMs), 1)
		}
		if ms > 0 {
			l.addRead(step, c.request, ms)
		}
	}
}

// placeMissed finds when the answers that were not streamed were out of the batch. The latest is the first to go.
func (s *Schedule) placeMissed() {
	for i := range slices.Backward(s.Courses) {
		c := &s.Courses[i]
		if c.missed < 2 { // a count may be off by one
			continue
		}
		from, to := s.Indexes(Span{c.First, c.Last})
		out := s.tightestPasses(i, from, to)
		for j := from; j < to-1; j++ {
			if out[j-from] == 0 {
				continue
			}
			step, next := &s.Steps[j], &s.Steps[j+1]
			absence := Span{step.End - step.passMs()*float64(out[j-from]), step.End}
			if out[j+1-from] == 0 { // this one reads its context again
				absence.End = next.Start + next.passMs()
				if ms := next.spareMs() - next.WorkMs; ms > s.tuning.ClearMs {
					s.addRead(next, i, ms)
				}
			}
			if last := len(c.Absences) - 1; last >= 0 && c.Absences[last].End >= absence.Start-s.tuning.JitterMs {
				c.Absences[last].End = absence.End
			} else {
				c.Absences = append(c.Absences, absence)
			}
		}
	}
}

// tightestPasses spreads the passes that a request missed over the steps of its answer: first over those that would have
// needed most memory with it, and last over those in which later requests ran.
func (s *Schedule) tightestPasses(request, from, to int) []int {
	c := &s.Courses[request]
	type pressure struct{ step, later int }
	steps := make([]pressure, to-from)
	for j := range steps {
		steps[j].step = from + j
	}
	for i := request + 1; i < len(s.Courses) && s.Requests[i].Sent < c.Last; i++ {
		later := &s.Courses[i]
		for j := max(later.From, from); j < min(later.To, to) && s.Requests[i].Sight >= Whole; j++ {
			steps[j-from].later += int(oneIf(!later.IsAbsent(&s.Steps[j])))
		}
	}
	steps = steps[:max(len(steps)-1, 0)] // its last token shows that it ran in the last
	slices.SortFunc(steps, func(a, b pressure) int {
		return cmp.Or(cmp.Compare(a.later, b.later), cmp.Compare(s.Steps[b.step].Held, s.Steps[a.step].Held))
	})
	out, left := make([]int, to-from), c.missed
	for _, p := range steps {
		out[p.step-from] = min(left, int(s.Steps[p.step].Count))
		left -= out[p.step-from]
	}
	return out
}
