package why

import (
	"slices"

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

func newLedger(w *window) ledger {
	l := ledger{
		window: w, stalledMs: make([]float64, len(w.requests)), queuedMs: make([]float64, len(w.requests)),
		perSlot: make([]float64, len(w.Steps)+1), perToken: make([]float64, len(w.Steps)+1),
	}
	for j := range w.Steps {
		step := &w.Steps[j]
		l.perSlot[j+1] = l.perSlot[j] + step.Ms()*heldShare(step, 1, 0)
		l.perToken[j+1] = l.perToken[j] + step.Ms()*heldShare(step, 0, 1)
	}
	return l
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
	for _, read := range step.Reads {
		if read.Request != victim {
			ms += share * read.Ms
		}
		// Among traffic that tokwire does not see, a stream that stalls by itself may as well have been preempted.
		if read.Request != victim && (step.Decoding > 1 || !l.Model.Bypassed) {
			l.note(l.stalledMs, read.Request, share*read.Ms)
		}
	}
	l.accounts[victim].parts[OthersPrefill] += ms
	return ms
}

// wait books some queueing during a step to the prompts that it read.
func (l *ledger) wait(victim int, step *model.Step, ms float64) {
	for _, read := range step.Reads {
		if read.Request != victim && waitsForPrompts(step) {
			l.note(l.queuedMs, read.Request, ms*read.Ms/step.WorkMs)
			l.accounts[read.Request].caused[Queue] += float32(ms * read.Ms / step.WorkMs)
		}
	}
}

// waitForHolders books a queue to the requests that held the slots or the memory meanwhile.
func (l *ledger) waitForHolders(victim int, waited model.Span) {
	if l.accounts[victim].parts[Queue] < l.tuning.LossMs/2 || l.Model.Bypassed {
		return
	}
	for i := range l.Courses {
		c := &l.Courses[i]
		if l.requests[i].Sent > waited.End {
			break
		}
		if c.Last > waited.Start && c.Began < waited.End && i != victim {
			from, to := l.Indexes(model.Span{Start: max(c.Began, waited.Start), End: min(c.Last, waited.End)})
			l.note(l.queuedMs, i, l.perSlot[to]-l.perSlot[from]+l.Tokens(i, waited.End)*(l.perToken[to]-l.perToken[from]))
		}
	}
}

// close gives a request its culprits: first those that stalled it, unless that cost it little beside its queue.
func (l *ledger) close(victim int) {
	a := &l.accounts[victim]
	var stallers, ahead []culprit
	for _, i := range l.touched {
		stalledMs, queuedMs, c := l.stalledMs[i], l.queuedMs[i], &l.Courses[i]
		l.stalledMs[i], l.queuedMs[i] = 0, 0
		l.accounts[i].caused[OthersPrefill] += float32(stalledMs)
		if stalledMs >= l.tuning.CulpritMs || stalledMs >= a.parts[OthersPrefill]/10 && a.parts[OthersPrefill] >= l.tuning.LossMs/2 {
			stallers = append(stallers, culprit{l.requests[i], float32(stalledMs), OthersPrefill})
		}
		if queuedMs >= l.tuning.CulpritMs {
			ahead = append(ahead, culprit{l.requests[i], float32(queuedMs), Queue})
		}
		if stalledMs >= l.tuning.CulpritMs && c.WorkMs >= l.longPromptMs {
			a.losses = append(a.losses, loss{model.Span{Start: c.Began, End: c.First}, l.requests[i], float32(stalledMs), OthersPrefill})
		}
	}
	l.touched = l.touched[:0]
	slices.SortFunc(stallers, costliestFirst)
	slices.SortFunc(ahead, costliestFirst)
	stallers, ahead = stallers[:min(len(stallers), mostCulprits/2)], ahead[:min(len(ahead), mostCulprits/2)]
	a.culprits = slices.Concat(stallers, ahead)
	if a.parts[OthersPrefill] < min(l.tuning.LossMs/2, a.parts[Queue]) {
		a.culprits = slices.Concat(ahead, stallers)
	}
}

// charge gives a request its share of the steps, and of the delay of those that were kept out while it ran.
// A step's fixed time is shared equally, and the rest by what each request adds to it.
func (w *window) charge(i int) {
	c, a, m := &w.Courses[i], &w.accounts[i], w.Model
	engineMs, queueMs, preemptedMs := c.WorkMs, 0.0, 0.0
	from, to := w.Indexes(a.running)
	for j := from; j < to; j++ {
		step := &w.Steps[j]
		if c.IsAbsent(step) || step.Running == 0 {
			continue
		}
		tokens := w.Tokens(i, step.End)
		baseMs := max(step.Ms()-step.WorkMs-step.IdleMs, 0)
		addedMs := m.RequestMs*float64(step.Decoding) + m.ContextMs*step.Context
		scale := min(baseMs/max(addedMs, baseMs, 1), 1)
		engineMs += (baseMs - scale*addedMs) / float64(step.Running)
		if step.Start >= c.First-w.tuning.JitterMs {
			engineMs += scale * (m.RequestMs + m.ContextMs*tokens)
		}
		queueMs += w.delays[j].queueMs * heldShare(step, 1, tokens)
		preemptedMs += w.delays[j].preemptedMs * tokens / max(step.Held, 1)
	}
	a.engineMs = float32(engineMs)
	a.caused[Queue] += float32(queueMs)
	if m.Preempts {
		a.caused[Preempted] = float32(preemptedMs)
	}
}
