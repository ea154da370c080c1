package model

import (
	"cmp"
	"math"
	"slices"
)

// This file follows the waiting line of an engine that runs out of memory. There the sweep's premises fail: a prompt may
// be begun, dropped and read again, and an answer that was not streamed may have missed steps.
//
// Such an engine serves strictly in order. A step finishes the prompts at the head of the line that it has room for, and
// only a full step leaves one half read. So a step has few possible outcomes, and a beam search finds the sequence of them
// that suits the steps' times best.

type line struct {
	*Schedule
	places   []place
	turns    []turn    // one for each step
	budget   float64   // the tokens of a full step
	jitterMs float64   // of a step's time
	kept     []outcome // that were among the best after their step
	options  []outcome // for the step at hand
}

// place is a request in the line.
type place struct {
	request int
	seen    int // the step of its first token if it missed none, or in which it gave up
	due     int // the same, or that of a later request if that is earlier
}

// turn is what is known of a step before the search.
type turn struct {
	hasRoom bool  // a request had just left the batch
	out     []int // the streams that got no token since an earlier step
	blocked bool  // one of them stayed out, and so did all behind it
}

// outcome is a guess at the line after a step.
type outcome struct {
	surprise float64 // the negative logarithm of its likelihood, with that of all before it
	parent   int
	head     int     // the first place whose prompt is not done
	reading  bool    // the step read some of that
	read     float64 // its tokens so far
	redoMs   float64 // of those, what may have been lost
}

// owed bounds the time of some reading.
type owed struct{ leastMs, mostMs float64 }

func (o owed) plus(more owed) owed { return owed{o.leastMs + more.leastMs, o.mostMs + more.mostMs} }

// followLine replaces the sweep's reading of prompts. It is false if the engine has room, or if its steps do not show.
func (s *Schedule) followLine() bool {
	if s.Model.CacheTokens == 0 || !s.inOrder {
		return false
	}
	l := line{Schedule: s, kept: []outcome{{}}, budget: float64(s.Model.StepTokens)}
	var tight, fine float64 // the steps in which memory may have run short, and those of them that show
	var spares []float64
	for i := range s.Steps {
		step := &s.Steps[i]
		if step.Context >= float64(s.Model.CacheTokens)/2 {
			tight++
			fine += oneIf(s.isFine(step))
		}
		if step.WorkMs == 0 {
			spares = append(spares, step.spareMs()/float64(step.Count))
		} else if s.Model.StepTokens == 0 {
			l.budget = max(l.budget, s.tokensIn(step))
		}
	}
	if fine <= s.tuning.Most*tight {
		return false
	}
	l.jitterMs = max(-1.5*Quantile(spares, s.tuning.StrayShare), 0)
	l.listPlaces()
	l.listTurns()
	s.followed = true
	l.apply(l.search())
	return true
}

func (l *line) listPlaces() {
	for i, r := range l.Requests {
		if r.Sight == Refused {
			continue
		}
		l.places = append(l.places, place{request: i, seen: l.stepsBefore(l.Courses[i].First) - 1})
		// Requests that were sent together may have reached the engine in the other order.
		for n := len(l.places) - 1; n > 0 && r.Sight >= Whole && l.places[n-1].seen > l.places[n].seen; n-- {
			if before := l.Requests[l.places[n-1].request]; before.Sight != Timed && r.Sent-before.Sent > l.tuning.IdleMs {
				break
			}
			l.places[n-1], l.places[n] = l.places[n], l.places[n-1]
		}
	}
	due := len(l.Steps)
	for n := range slices.Backward(l.places) {
		p := &l.places[n]
		p.due = min(p.seen, due)
		if l.Requests[p.request].Sight >= Whole {
			due = p.due
		}
	}
}

func (l *line) listTurns() {
	l.turns = make([]turn, len(l.Steps)+1)
	for i := range l.Courses {
		c := &l.Courses[i]
		l.turns[l.stepsBefore(c.Last)].hasRoom = true
		for _, absence := range c.Absences {
			from, to := l.Indexes(absence)
			for j := from; j < to; j++ {
				l.turns[j].out = append(l.turns[j].out, i)
				l.turns[j].blocked = l.turns[j].blocked || j < to-1
			}
		}
	}
}

// search returns the outcome before the first step, and that of each.
func (l *line) search() []outcome {
	best := 0 // the index of the first outcome of the latest step
	for j := range l.Steps {
		l.options = l.options[:0]
		for parent := best; parent < len(l.kept); parent++ {
			l.expand(parent, j)
		}
		slices.SortFunc(l.options, func(a, b outcome) int { return cmp.Compare(a.surprise, b.surprise) })
		best = len(l.kept)
		for _, o := range l.options {
			if o.surprise > l.options[0].surprise+l.tuning.Hopeless || len(l.kept)-best == l.tuning.Beam {
				break
			}
			if !slices.ContainsFunc(l.kept[best:], o.isLike) {
				l.kept = append(l.kept, o)
			}
		}
	}
	path := make([]outcome, len(l.Steps)+1)
	for j := len(l.Steps); j > 0; j-- {
		path[j] = l.kept[best]
		best = path[j].parent
	}
	return path
}

func (o outcome) isLike(other outcome) bool {
	return o.head == other.head && o.reading == other.reading && (o.read > 0) == (other.read > 0)
}

// owedAt returns what is left of a prompt after an outcome, and the position at which that begins.
func (l *line) owedAt(n int, o *outcome) (_ owed, from int) {
	r := l.Requests[l.places[n].request]
	if r.Prompt == 0 {
		return owed{0, l.Model.PromptMs(0, int(l.budget))}, 0
	}
	from = int(r.Cached)
	var redoMs float64
	if n == o.head {
		from, redoMs = min(from+int(o.read), int(r.Prompt)), o.redoMs
	}
	ms := l.Model.PromptMs(from, int(r.Prompt))
	if l.Model.HidesHits && r.Cached > 0 { // Its hit is a guess, and a full cache may have dropped the turn before.
		lostMs := l.Model.PromptMs(int(r.likelyShared), int(r.Cached))
		return owed{ms * (1 - l.tuning.CountError), ms*(1+l.tuning.CountError) + lostMs + redoMs}, from
	}
	return owed{ms * oneIf(!r.mayBeCached), ms + redoMs}, from
}

// owedAgain is the context of a stream that was out. Any part of it may still be cached.
func (l *line) owedAgain(request int, step *Step) owed {
	return owed{0, l.Model.PromptMs(0, int(l.Tokens(request, step.Start)))}
}

func (l *line) hasLeft(n int, step *Step) bool {
	r := l.Requests[l.places[n].request]
	return r.Sight < Whole && r.End < step.Start
}

// trial is a step as far as it has been filled with finished prompts.
type trial struct {
	outcome
	done             owed
	spareMs, noiseMs float64
	room             float64 // for more tokens
}

// expand lists what a step may have done after an outcome of the one before.
func (l *line) expand(parent, j int) {
	before, step := &l.kept[parent], &l.Steps[j]
	t := trial{outcome: *before, spareMs: step.spareMs() / float64(step.Count), room: l.budget - float64(step.Decoding)}
	t.parent, t.reading = parent, false
	t.noiseMs = l.jitterMs + (l.tuning.JitterMs+float64(step.withinMs))/4 + oneIf(!step.Seen())*l.tuning.IdleMs
	for _, request := range l.turns[j].out {
		t.done = t.done.plus(l.owedAgain(request, step))
	}
	for ; t.head < len(l.places); t.outcome = (outcome{surprise: t.surprise, parent: parent, head: t.head + 1}) {
		if l.hasLeft(t.head, step) {
			continue
		}
		p := l.places[t.head]
		r := l.Requests[p.request]
		rest, from := l.owedAt(t.head, before)
		mayWait := j < p.due || (j == p.due && r.Sight != Timed)
		if mayWait {
			l.addWaiting(t, from)
			isOverfull := (t.done.leastMs-t.spareMs)/t.noiseMs > l.tuning.Hopeless/2
			if isOverfull || l.turns[j].blocked || r.Reached > step.Start+l.tuning.JitterMs {
				return
			}
		}
		if t.head == before.head && !before.reading && !l.mayTakeUp(r, j) {
			t.surprise += l.tuning.Unlikely
		}
		if mayWait {
			l.addHalfRead(t, step, rest, from)
		}
		switch {
		case r.Sight == Timed && mayWait:
			return
		case r.Sight == Whole && j != p.seen:
			t.surprise += l.tuning.Unlikely
		}
		t.done = t.done.plus(rest)
		t.room -= float64(int(r.Prompt) - from)
		t.noiseMs += l.tuning.CountError * l.Model.PromptError * l.costMs(p.request)
	}
	l.addWaiting(t, 0)
}

// mayTakeUp reports whether anything has changed that would let the line move in a step.
func (l *line) mayTakeUp(head *Request, j int) bool {
	if j == 0 || l.turns[j].hasRoom || len(l.turns[j].out) > 0 {
		return true
	}
	last := &l.Steps[j-1]
	isNew := head.Reached+l.Model.FrontMs+2*l.tuning.JitterMs >= last.End-last.passMs()
	return isNew || last.spareMs() >= l.clearMs(last)
}

// addWaiting lists the outcome in which the head of the line got nothing. What had been read of it may then be lost.
func (l *line) addWaiting(t trial, from int) {
	t.surprise += l.misfit(t.spareMs, t.done, t.noiseMs)
	if t.read > 0 {
		t.redoMs = l.Model.PromptMs(0, from)
	}
	l.options = append(l.options, t.outcome)
}

// addHalfRead lists the outcome in which the head of the line got the rest of the step.
func (l *line) addHalfRead(t trial, step *Step, rest owed, from int) {
	chunkMs := l.Model.PromptMs(from, from+int(t.room))
	if t.room < 1 || chunkMs <= 0 {
		return
	}
	fullMs, clearMs := t.done.leastMs+chunkMs, l.clearMs(step)
	noiseMs := t.noiseMs + l.tuning.LeastError*fullMs/2
	asFull := l.misfit(t.spareMs, owed{fullMs, fullMs}, noiseMs)
	asAny := l.misfit(t.spareMs, owed{t.done.leastMs + clearMs, 2*fullMs + clearMs}, noiseMs) + l.tuning.Unshown // the budget may be wrong, but a late delivery looks the same
	t.surprise += min(asFull, asAny)
	if beyond := (t.spareMs - t.done.mostMs - rest.mostMs) / t.noiseMs; beyond > 0 {
		t.surprise += min(beyond*beyond/2, l.tuning.Unshown)
	}
	t.reading = true
	t.read += max(t.room*min((t.spareMs-t.done.leastMs)/chunkMs, 2), 1)
	t.redoMs += min(t.done.mostMs-t.done.leastMs, chunkMs)
	l.options = append(l.options, t.outcome)
}

// misfit is the surprise at a time: that of an even spread between the bounds, with normal noise that has long tails.
// A time that is far too long may hold some reading that nothing else shows.
func (l *line) misfit(ms float64, expected owed, noiseMs float64) float64 {
	off := max(expected.leastMs-ms, ms-expected.mostMs, 0) / noiseMs
	surprise := math.Log(noiseMs+(expected.mostMs-expected.leastMs)/(math.Sqrt2*math.SqrtPi)) + off*min(off/2, 2)
	if ms > expected.mostMs {
		return min(surprise, l.tuning.Unshown)
	}
	return surprise
}
