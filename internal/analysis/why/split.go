package why

import (
	"math"

	"github.com/tokwire/tokwire/internal/analysis/model"
)

// AtOnce is how many requests take well under a millisecond to add or to split.
const AtOnce = 256

// window reads the accounts of some requests from their steps.
type window struct {
	*model.Schedule
	engine       *engine
	tuning       *model.Tuning
	fitter       model.Fitter
	requests     []*request
	accounts     []account
	delays       []delay // one for each step
	rates        []rate  // the same
	longPromptMs float64
	ledger       ledger // of the request that is being split
}

// delay is the time that all requests together were kept out of a step.
type delay struct{ queueMs, preemptedMs float64 }

// read takes a schedule. The window keeps its memory from the one before.
func (w *window) read(requests []*request, schedule *model.Schedule) {
	w.Schedule, w.requests = schedule, requests
	w.accounts, w.delays = zeroed(w.accounts, len(requests)), zeroed(w.delays, len(w.Steps))
	costs := make([]float64, len(requests))
	for i := range costs {
		costs[i] = w.Courses[i].WorkMs
	}
	w.longPromptMs = min(max(w.tuning.LongPrompt*model.Quantile(costs, 0.5), w.tuning.LossMs), w.tuning.LongMs)
	w.ledger.open(w)
	for i := range requests {
		w.split(i)
		if giveWay := w.engine.giveWay; giveWay != nil && i%AtOnce == 0 {
			giveWay()
		}
	}
	w.findRates()
	for i := range requests {
		w.charge(i)
	}
}

// zeroed returns so many zero values, in the memory of the old ones if they fit.
func zeroed[T any](old []T, n int) []T { return append(old[:0], make([]T, n)...) }

func (w *window) split(i int) {
	r, c, a := w.requests[i], &w.Courses[i], &w.accounts[i]
	a.running = model.Span{Start: c.Began, End: c.Last}
	a.slots = int32(w.Model.Slots)
	a.workMs = float32(c.WorkMs)
	a.hiddenHit = w.Requests[i].Cached - r.Cached
	if r.Sight > model.Opaque || (r.Sight == model.Opaque && r.GivenUp) {
		first := w.splitStart(i)
		w.splitDecoding(i, model.Span{Start: first, End: max(c.Last, first)})
		w.splitTail(i)
		w.ledger.close(i)
	}
	w.engine.balance(r, a)
}

// splitStart takes the time up to the first token, and returns when that was.
func (w *window) splitStart(i int) (first float64) {
	r, c, a := w.requests[i], &w.Courses[i], &w.accounts[i]
	began := c.Began
	if r.ReadMs > 0 {
		began = r.First - float64(r.ReadMs)
	}
	queued := max(min(r.Reached+w.Model.FrontMs, began), r.Reached)
	waited, restMs := w.splitWait(i, model.Span{Start: queued, End: max(began, queued)})
	first = max(c.First, waited.End)
	if r.Sight == model.Opaque && waited.End < began {
		first = waited.End
	}

	reading := model.Span{Start: waited.End, End: first}
	prefillMs := queued - r.Sent + reading.Ms() - w.splitSteps(i, reading)
	// The model is never exact, least of all for an answer whose steps were counted.
	marginMs := w.tuning.IdleMs + w.tuning.CountError*reading.Ms()
	switch {
	case restMs <= marginMs:
		prefillMs += restMs
	case r.Sight == model.Whole && restMs <= w.tuning.CountError*r.durationMs:
		a.parts[Decode] += restMs
	default:
		w.engine.lose(a, Unexplained, waited, restMs)
		a.mayBeQueue = restMs >= w.tuning.LossMs
	}
	w.engine.splitPrefill(r, a, reading, prefillMs, w.Model)
	return first
}

// splitWait calls a wait a queue as far as the engine was short of something. It returns the wait, and the time left of it.
func (w *window) splitWait(i int, waited model.Span) (_ model.Span, restMs float64) {
	r, a := w.requests[i], &w.accounts[i]
	var queueMs, placedMs float64
	from, to := w.Touching(waited)
	for j := from; j < to; j++ {
		step := &w.Steps[j]
		// Any request must wait for the step that is running.
		isRunning := step.Start <= r.Reached+w.Model.FrontMs+w.tuning.JitterMs
		if step.Limit == model.NoLimit && !isRunning && r.Sight == model.Opaque {
			waited.End = step.Start // the engine had room, and nothing says that it did not take it
			break
		}
		ms := step.Overlap(waited)
		var idleMs float64
		if step.Limit == model.NoLimit || w.IsPause(step) {
			idleMs = w.loseIdle(i, step, ms)
		}
		placedMs += idleMs
		limit := step.Limit
		if limit == model.NoLimit && step.WorkMs > 0 {
			limit = model.StepTokens
		}
		if limit != model.NoLimit || (isRunning && step.Running > 0) {
			a.limits[limit] += float32(ms - idleMs)
			queueMs += ms - idleMs
			placedMs += ms - idleMs
			w.delays[j].queueMs += ms - idleMs
			w.ledger.wait(i, waited, step, ms-idleMs)
		}
	}
	restMs = waited.Ms() - placedMs
	if claimedMs := min(float64(r.queueMs), queueMs+restMs); claimedMs > queueMs {
		a.limits[model.Unknown] += float32(claimedMs - queueMs)
		restMs -= claimedMs - queueMs
		queueMs = claimedMs
	}
	w.engine.lose(a, Queue, waited, queueMs)
	w.ledger.waitForHolders(i, waited)
	return waited, restMs
}

// splitSteps books the time of a span in which a request was preempted or the engine idle, and returns it.
func (w *window) splitSteps(i int, span model.Span) (lostMs float64) {
	c, a := &w.Courses[i], &w.accounts[i]
	if len(c.Absences) == 0 && !w.HasIdleTime(span) {
		return 0
	}
	from, to := w.Touching(span)
	for j := from; j < to; j++ {
		step := &w.Steps[j]
		if c.IsAbsent(step) {
			w.delays[j].preemptedMs += step.Overlap(span)
		} else {
			lostMs += w.loseIdle(i, step, step.Overlap(span))
		}
	}
	cause := Unexplained
	if w.Model.Preempts {
		cause = Preempted
	}
	for _, absence := range c.Absences {
		ms := absence.Overlap(span)
		w.engine.lose(a, cause, absence, ms)
		lostMs += ms
	}
	return lostMs
}

// loseIdle takes so much of a step's time.
func (w *window) loseIdle(i int, step *model.Step, ms float64) (idleMs float64) {
	if step.IdleMs == 0 {
		return 0
	}
	cause := Unexplained
	if w.IsPause(step) && (step.Decoding > 1 || !w.engine.lacksOthers(w.requests[i])) {
		cause = Pause
	}
	idleMs = step.IdleMs * ms / step.Ms()
	w.engine.lose(&w.accounts[i], cause, model.Span{Start: step.Start, End: min(step.End, w.requests[i].End)}, idleMs)
	return idleMs
}

func (w *window) splitDecoding(i int, decoding model.Span) {
	r, c, a := w.requests[i], &w.Courses[i], &w.accounts[i]
	var steps, batches, batchMs, stalledMs float64
	lostMs := w.splitSteps(i, decoding)
	from, to := w.Touching(decoding)
	for j := from; j < to; j++ {
		step, share := &w.Steps[j], 1.0
		if c.IsAbsent(step) {
			continue
		}
		if j == from || j == to-1 {
			share = step.Overlap(decoding) / step.Ms()
		}
		steps += share * float64(step.Count)
		batches += share * float64(step.Count) * float64(step.Decoding)
		batchMs += share * step.BaseMs
		if len(step.Reads) > 0 {
			stalledMs += w.ledger.stall(i, step, share)
		}
	}
	a.batch = float32(batches / max(steps, 1))
	steadyMs := max(decoding.Ms()-lostMs-stalledMs, 0)
	if r.Sight >= model.Whole {
		steps = float64(r.Later) / max(w.Model.TokensPerStep, 1)
	}
	loneMs, known := w.Model.LoneStepMs(float64(r.Prompt) + float64(r.Later)/2)
	if known {
		a.loneMs = float32(loneMs / max(w.Model.TokensPerStep, 1))
	}
	if a.batch > 1 {
		// Steps that took much longer than their batch does, as on a busy host, would have been slow for a lone request too.
		sharedMs := min(steadyMs, (1+w.tuning.CountError)*batchMs)
		a.parts[Sharing] = max(sharedMs-steps*loneMs, 0)
	}
	a.parts[Decode] += steadyMs - a.parts[Sharing]
}

// splitTail takes the time after a stream's last token. If several fell silent in one step for good, the engine froze.
func (w *window) splitTail(i int) {
	r, a := w.requests[i], &w.accounts[i]
	tail := model.Span{Start: w.Courses[i].Last, End: r.End}
	if tail.Ms() <= 0 {
		return
	}
	restMs := tail.Ms()
	if r.GivenUp {
		from, to := w.Touching(tail)
		if from < to && !w.Courses[i].IsAbsent(&w.Steps[to-1]) {
			last := &w.Steps[to-1]
			restMs -= w.ledger.stall(i, last, last.Overlap(tail)/last.Ms())
		}
		restMs -= w.splitSteps(i, tail)
	}
	switch {
	case restMs < w.tuning.PauseMs:
		a.parts[Decode] += max(restMs, 0)
	case w.Passes(tail) == 0 && float64(r.lateMs) < w.tuning.PauseMs && w.fellSilentWithAnother(r):
		w.engine.lose(a, Pause, tail, restMs)
	default:
		w.engine.lose(a, Unexplained, tail, restMs)
	}
}

func (w *window) fellSilentWithAnother(r *request) bool {
	for other := range w.engine.openDuring(model.Span{Start: r.Last + w.tuning.PauseMs, End: r.End}) {
		if other != r && other.Sight == model.Timed && math.Abs(other.Last-r.Last) <= w.tuning.IdleMs {
			return true
		}
	}
	return false
}

// splitApart takes a request of an upstream that shows no schedule. Only its own times say anything.
func (e *engine) splitApart(r *request, m *model.Model) (a account) {
	reading := model.Span{Start: r.Sent, End: r.Waited()}
	switch r.Sight {
	case model.Timed:
		queueMs := min(float64(r.queueMs), r.First-r.Reached)
		e.lose(&a, Queue, reading, queueMs)
		expectedMs := max(e.tuning.Surge*(m.FrontMs+m.PromptMs(int(r.Cached), int(r.Prompt))), float64(r.ReadMs)) + e.tuning.IdleMs
		prefillMs := min(reading.Ms()-queueMs, r.Reached-r.Sent+expectedMs)
		e.lose(&a, Unexplained, reading, reading.Ms()-queueMs-prefillMs)
		e.splitPrefill(r, &a, reading, prefillMs, m)
		a.parts[Decode] = r.UndisturbedMs()
		if tailMs := r.End - r.Last; tailMs < e.tuning.PauseMs {
			a.parts[Decode] += tailMs
		}
		e.lose(&a, Unexplained, model.Span{Start: r.First, End: r.End}, r.End-r.First-a.parts[Decode])
	case model.Unbegun:
		e.lose(&a, Unexplained, reading, reading.Ms())
	}
	e.balance(r, &a)
	return a
}

// splitPrefill takes the loading of the model and the price of a cache miss out of a prefill.
func (e *engine) splitPrefill(r *request, a *account, reading model.Span, prefillMs float64, m *model.Model) {
	if loadMs := min(float64(r.LoadMs), prefillMs); loadMs >= e.tuning.LoadMs {
		e.lose(a, Loading, model.Span{Start: r.Sent, End: r.Reached}, loadMs)
		prefillMs -= loadMs
	}
	missedMs := min(r.missedMs(m, float64(a.workMs)), prefillMs)
	e.lose(a, LostCache, reading, missedMs)
	a.parts[Prefill] = prefillMs - missedMs
}

// lose books a loss, and joins it to the one before if that is of the same cause and near.
func (e *engine) lose(a *account, cause Part, span model.Span, ms float64) {
	if cause == Pause || cause == Unexplained {
		if span.End > e.settled {
			cause = Pending
		}
	}
	if ms <= 0 {
		return
	}
	a.parts[cause] += ms
	if last := len(a.losses) - 1; last >= 0 && cause == Unexplained && a.losses[last].cause == cause && span.Start-a.losses[last].End < e.tuning.ApartMs {
		a.losses[last].End = max(a.losses[last].End, span.End)
		a.losses[last].ms += float32(ms)
		return
	}
	if ms >= e.tuning.CulpritMs || cause == LostCache {
		a.losses = append(a.losses, loss{Span: span, cause: cause, ms: float32(ms)})
	}
}

// balance rounds the parts to microseconds, and makes them add up to the duration. What is missing is unexplained.
func (e *engine) balance(r *request, a *account) {
	scale := min(r.durationMs/max(a.parts.Total(), math.SmallestNonzeroFloat64), 1)
	largest := Unexplained
	for part, ms := range a.parts {
		a.parts[part] = roundMs(max(ms*scale, 0))
		if a.parts[part] > a.parts[largest] {
			largest = Part(part)
		}
	}
	const roundingMs = 0.05
	restMs := r.durationMs - a.parts.Total()
	switch {
	case restMs > roundingMs && r.End > e.settled:
		largest = Pending
	case restMs > roundingMs:
		largest = Unexplained
	}
	a.parts[largest] = max(roundMs(a.parts[largest]+restMs), 0)
}
