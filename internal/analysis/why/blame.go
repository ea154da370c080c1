package why

import (
	"slices"
	"sort"

	"github.com/tokwire/tokwire/internal/analysis/model"
)

// ledger adds up what each other request cost the one that is being split.
type ledger struct {
	*window
	stalledMs, queuedMs []float64 // by the index of the culprit
	touched             []int
	// perSlot and perToken are running sums, over the steps, of the wait that each running request or each of its tokens cost.
	perSlot, perToken []float64
}

func (l *ledger) open(w *window) {
	l.window = w
	l.stalledMs, l.queuedMs = zeroed(l.stalledMs, len(w.requests)), zeroed(l.queuedMs, len(w.requests))
	l.perSlot, l.perToken = zeroed(l.perSlot, len(w.Steps)+1), zeroed(l.perToken, len(w.Steps)+1)
	for j := range w.Steps {
		step := &w.Steps[j]
		l.perSlot[j+1] = l.perSlot[j] + step.Ms()*heldShare(step, 1, 0)
		l.perToken[j+1] = l.perToken[j] + step.Ms()*heldShare(step, 0, 1)
	}
}

// heldShare is the share of what a step was short of that so many slots and tokens of memory make up.
func heldShare(step *model.Step, slots, tokens float64) float64 {
	switch step.Limit {
	case model.Slots, model.Unknown:
		return slots / max(float64(step.Running), 1)
	case model.Memory:
		return tokens / max(step.Held, 1)
	}
	return 0
}

// waitsForPrompts reports whether a wait during a step is the fault of the prompts that it read.
func waitsForPrompts(step *model.Step) bool {
	return step.Limit == model.StepTokens || step.Limit == model.NoLimit
}

func (l *ledger) note(sums []float64, culprit int, ms float64) {
	if l.stalledMs[culprit] == 0 && l.queuedMs[culprit] == 0 && ms > 0 {
		l.touched = append(l.touched, culprit)
	}
	sums[culprit] += ms
}

// stall books a share of the time that a step gave to others' prompts, and returns it.
func (l *ledger) stall(victim int, step *model.Step, share float64) (ms float64) {
	c := &l.Courses[victim]
	for _, read := range step.Reads {
		if read.Request == victim {
			continue
		}
		ms += share * read.Ms
		if l.isLikely(read.Request) && l.surelyRead(read.Request, step, model.Span{Start: c.First, End: c.Last}) {
			l.note(l.stalledMs, read.Request, share*read.Ms)
		}
	}
	l.accounts[victim].parts[OthersPrefill] += ms
	return ms
}

// isLikely is false of a prompt that was given much more time than its size asks for. That may have been another's.
func (l *ledger) isLikely(culprit int) bool {
	r, c := l.Requests[culprit], &l.Courses[culprit]
	if r.Prompt == 0 || r.MayHaveMissed || len(c.Absences) > 0 || c.WorkMs >= l.tuning.LongMs {
		return true
	}
	return c.WorkMs <= l.tuning.Surge*l.Model.PromptMs(int(r.Cached), int(r.Prompt))+l.tuning.IdleMs
}

// isRough reports whether the model is far off for many prompts.
func (l *ledger) isRough() bool { return l.Model.PromptError >= l.tuning.CountError }

// surelyRead reports whether a prompt is known to have been read in a step that its victim spent in some phase.
// A rough model is sure only of the last half of a prompt, which lies just before its first token.
func (l *ledger) surelyRead(culprit int, step *model.Step, phase model.Span) bool {
	m := l.Model
	switch {
	case !m.Bypassed && !l.isRough():
		return true
	case l.Requests[culprit].Sight < model.Whole:
		return false
	case m.Bypassed && step.Decoding <= 1: // a stream that stalls by itself may as well have been preempted
		return false
	}
	c := &l.Courses[culprit]
	promptEnd := c.First - l.tuning.JitterMs
	return phase.Start <= promptEnd && promptEnd-c.WorkMs/2 <= phase.End
}

// wait books some queueing during a step to the prompts that it read.
func (l *ledger) wait(victim int, waited model.Span, step *model.Step, ms float64) {
	if !waitsForPrompts(step) || l.Model.Bypassed {
		return
	}
	for _, read := range step.Reads {
		if read.Request == victim || !l.isLikely(read.Request) {
			continue
		}
		causedMs := ms * read.Ms / step.WorkMs
		l.accounts[read.Request].caused[Queue] += float32(causedMs)
		if l.surelyRead(read.Request, step, waited) {
			l.note(l.queuedMs, read.Request, causedMs)
		}
	}
}

// waitForHolders books a queue to the requests that held the slots or the memory meanwhile.
func (l *ledger) waitForHolders(victim int, waited model.Span) {
	if l.accounts[victim].parts[Queue] < l.tuning.LossMs/2 || l.Model.Bypassed {
		return
	}
	first, last := l.Indexes(waited)
	oldest := sort.Search(len(l.requests), func(i int) bool { return l.requests[i].endsBy > waited.Start })
	for i := oldest; i < len(l.requests) && l.requests[i].Sent <= waited.End; i++ {
		c := &l.Courses[i]
		heldMs := func(from, to int) float64 {
			from, to = max(from, c.From, first), min(to, c.To, last)
			if from >= to || i == victim {
				return 0
			}
			return l.perSlot[to] - l.perSlot[from] + (l.Tokens(i, waited.End)-c.Prefix)*(l.perToken[to]-l.perToken[from])
		}
		ms := heldMs(c.From, c.To)
		for _, absence := range c.Absences { // it held nothing while it was out
			ms -= heldMs(l.Indexes(absence))
		}
		l.note(l.queuedMs, i, max(ms, 0))
	}
}

// close gives a request its culprits: first those that stalled it, unless that cost it little beside its queue.
func (l *ledger) close(victim int) {
	a := &l.accounts[victim]
	var room [2][mostCulprits / 2]culprit
	stallers, ahead := room[0][:0], room[1][:0]
	for _, i := range l.touched {
		stalledMs, queuedMs, c := l.stalledMs[i], l.queuedMs[i], &l.Courses[i]
		l.stalledMs[i], l.queuedMs[i] = 0, 0
		l.accounts[i].caused[OthersPrefill] += float32(stalledMs)
		if stalledMs >= l.tuning.CulpritMs || stalledMs >= a.parts[OthersPrefill]/10 && a.parts[OthersPrefill] >= l.tuning.LossMs/2 {
			stallers = keepCostliest(stallers, culprit{l.requests[i], float32(stalledMs), OthersPrefill})
		}
		if queuedMs >= l.tuning.CulpritMs {
			ahead = keepCostliest(ahead, culprit{l.requests[i], float32(queuedMs), Queue})
		}
		if stalledMs >= l.tuning.CulpritMs && c.WorkMs >= l.longPromptMs {
			a.losses = append(a.losses, loss{model.Span{Start: c.Began, End: c.First}, l.requests[i], float32(stalledMs), OthersPrefill})
		}
	}
	l.touched = l.touched[:0]
	if l.Model.CacheTokens > 0 && l.isRough() { // a rough model only guesses at preemptions
		ahead = nil
	}
	if a.parts[OthersPrefill] < min(l.tuning.LossMs/2, a.parts[Queue]) {
		stallers, ahead = ahead, stallers
	}
	a.culprits = slices.Concat(stallers, ahead)
}

// keepCostliest adds to a list that is in order, and never grows it beyond its capacity.
func keepCostliest(list []culprit, c culprit) []culprit {
	place := len(list)
	for place > 0 && costliestFirst(c, list[place-1]) < 0 {
		place--
	}
	if place < cap(list) {
		list = list[:min(len(list)+1, cap(list))]
		copy(list[place+1:], list[place:])
		list[place] = c
	}
	return list
}

// rate is what a step is charged to a request that ran in it.
type rate struct {
	fixedMs               float64 // of the engine's time
	decoding              float64 // the multiple of what the model says that its decoding adds to a pass
	queueMs, queueTokenMs float64 // of the others' queue: for its slot, and for each of its tokens
	preemptedTokenMs      float64
}

// findRates shares a step's fixed time equally, and the rest by what each request adds to it.
func (w *window) findRates() {
	w.rates = zeroed(w.rates, len(w.Steps))
	for j := range w.Steps {
		step, passes := &w.Steps[j], float64(w.Steps[j].Count)
		baseMs := max(step.Ms()-step.WorkMs-step.IdleMs, 0)
		addedMs := passes * (w.Model.RequestMs*float64(step.Decoding) + w.Model.ContextMs*step.Context)
		scale := baseMs / max(addedMs, baseMs, 1)
		w.rates[j] = rate{
			fixedMs:          (baseMs - scale*addedMs) / float64(max(step.Running, 1)),
			decoding:         scale * passes,
			queueMs:          w.delays[j].queueMs * heldShare(step, 1, 0),
			queueTokenMs:     w.delays[j].queueMs * heldShare(step, 0, 1),
			preemptedTokenMs: w.delays[j].preemptedMs / max(step.Held, 1),
		}
	}
}

// charge gives a request its share of the steps, and of the delay of those that were kept out while it ran.
func (w *window) charge(i int) {
	c, a, m := &w.Courses[i], &w.accounts[i], w.Model
	engineMs, queueMs, preemptedMs := c.WorkMs, 0.0, 0.0
	growth := w.Growth(i)
	for j := c.From; j < c.To; j++ {
		step, rate := &w.Steps[j], &w.rates[j]
		if c.IsAbsent(step) {
			continue
		}
		tokens := float64(w.requests[i].Prompt)
		if step.Start >= c.First-w.tuning.JitterMs {
			tokens = growth.At(step.Middle())
			engineMs += rate.decoding * (m.RequestMs + m.ContextMs*tokens)
		}
		engineMs += rate.fixedMs
		queueMs += rate.queueMs + rate.queueTokenMs*(tokens-c.Prefix)
		preemptedMs += rate.preemptedTokenMs * (tokens - c.Prefix)
	}
	a.engineMs = float32(engineMs)
	a.caused[Queue] += float32(queueMs)
	if m.Preempts {
		a.caused[Preempted] = float32(preemptedMs)
	}
}
