package why

import (
	"math"

	"github.com/tokwire/tokwire/internal/analysis/prefill"
)

// account is where one request's time went.
type account struct {
	*request
	index  int // in its engine
	parts  Parts
	losses []loss
	// steadyMs is the time of its decoding with nothing in the way, which is the parts decode and sharing.
	steadyMs float64
}

// loss is some time that a request lost at a known moment.
type loss struct {
	span
	cause  Part
	ms     float64
	prompt *prompt // the culprit, if there is one
}

func (a *account) lose(cause Part, s span, ms float64) {
	if ms > 0 {
		a.parts[cause] += ms
		a.losses = append(a.losses, loss{span: s, cause: cause, ms: ms})
	}
}

// split fills in an account, whose memory it reuses.
func (e *engine) split(i int, a *account) {
	r := e.requests[i]
	*a = account{request: r, index: i, losses: a.losses[:0]}
	switch {
	case r.hasFirstToken():
		e.splitTTFT(a)
		e.splitDecoding(a)
		e.splitFinalGap(a)
	case r.sight == abandoned:
		e.splitAbandoned(a)
	}
	a.balance()
}

// balance rounds the parts to microseconds, and makes them add up to the duration. What is missing is unexplained.
func (a *account) balance() {
	largest := Unexplained
	for part, ms := range a.parts {
		a.parts[part] = roundMs(max(ms, 0))
		if a.parts[part] > a.parts[largest] {
			largest = Part(part)
		}
	}
	const roundingMs = 0.05
	restMs := a.durationMs - a.parts.Total()
	if restMs > roundingMs {
		largest = Unexplained
	}
	a.parts[largest] = roundMs(a.parts[largest] + restMs)
}

func roundMs(ms float64) float64 { return math.Round(ms*1000) / 1000 }

func (e *engine) splitTTFT(a *account) {
	p := &e.prompts[e.waits[a.index].prompt]
	waited := e.waitOf(a.index)
	reading := span{waited.end, a.firstToken()}
	e.splitWait(a, waited)
	a.lose(Pause, reading, e.pauses.msIn(reading))
	a.lose(Preempted, reading, float64(e.waits[a.index].preemptedMs))
	restMs := float64(a.ttftMs) - a.parts.Total()

	// The steps that read a prompt also read others, and decode. All that is its prefill, but their idle time is not.
	readingMs := reading.ms() - a.parts[Preempted]
	if a.claimedPromptMs == unknown {
		readingMs -= e.timeline.workIn(reading) - e.placedIn(reading)
	}
	prefillMs := restMs
	mayBeItsOwn := (a.promptTokens == unknown || a.wasCutUncounted()) && e.wasAlone(a.request)
	if restMs > 1.25*readingMs+2*e.cost.overheadMs+clearStallMs && !mayBeItsOwn {
		prefillMs = clamp(readingMs+e.cost.overheadMs, 0, restMs)
	}
	a.lose(Unexplained, span{a.sent, a.firstToken()}, restMs-prefillMs)

	missedMs := min(e.missedMs(a.request, p), prefillMs)
	a.lose(LostCache, reading, missedMs)
	a.parts[Prefill] = prefillMs - missedMs
}

// splitAbandoned takes a request that was given up before its first token, perhaps while its prompt was being read.
func (e *engine) splitAbandoned(a *account) {
	waited := e.waitOf(a.index)
	waited.end = min(waited.end, a.end())
	e.splitWait(a, waited)
	if i := e.waits[a.index].prompt; i != unknown {
		a.parts[Prefill] = min(e.prompts[i].done, a.end()) - waited.end
	}
	a.lose(Unexplained, span{a.sent, a.end()}, a.durationMs-a.parts.Total())
}

// missedMs is the price of a cache miss. A TTFT alone cannot give one, since it may hold a wait that the records do not show.
func (e *engine) missedMs(r *request, p *prompt) float64 {
	if r.missedTokens <= 0 || r.uncachedTokens() <= 0 {
		return 0
	}
	missed := prefill.Between(int(r.cachedTokens), int(r.cachedTokens+r.missedTokens))
	share := min(missed.Tokens/r.work().Tokens, 1)
	curve := e.cost.curve
	switch {
	case r.claimedPromptMs != unknown && e.cost.isSound:
		return float64(r.claimedPromptMs) * curve.WorkMs(missed) / (curve.FixedMs + e.cost.workMs(r))
	case r.claimedPromptMs != unknown:
		return float64(r.claimedPromptMs) * share
	case r.wasCutUncounted() && r.sight >= streamed && e.wasAlone(r):
		return float64(r.ttftMs) * share
	case e.cost.isSound:
		return curve.WorkMs(missed)
	case e.cost.isFlat || e.decoding.at(r.sent) == 0:
		return 0
	}
	return p.costMs() * share // as the other streams' stalls show it
}

// splitWait calls a wait a queue as far as the engine was seen to be full or reading other prompts.
func (e *engine) splitWait(a *account, waited span) {
	if a.claimedQueueMs != unknown {
		a.lose(Queue, waited, float64(a.claimedQueueMs))
		return
	}
	pausedMs := e.pauses.msIn(waited)
	a.lose(Pause, waited, pausedMs)
	if e.wasAlone(a.request) {
		return
	}

	restMs := waited.ms() - pausedMs
	queuedMs := e.queueing.msIn(waited)
	if e.waits[a.index].released {
		queuedMs -= pausedMs
	}
	// What is left is the wait for the step in progress, if it is that short.
	if e.scheduled && restMs-queuedMs <= 2*e.stepAt(waited.start) {
		queuedMs = restMs
	}
	a.lose(Queue, waited, min(queuedMs, restMs))
	e.blame(a, Queue, waited, a.parts[Queue])
}

// blame notes the prompts that took the time of a loss, with no more than ms between them.
func (e *engine) blame(a *account, cause Part, s span, ms float64) {
	placedMs := e.placedIn(s)
	if ms <= 0 || placedMs <= 0 {
		return
	}
	share := min(ms/placedMs, 1)
	for p, tookMs := range e.promptsIn(s) {
		// With no first token to end it, the work may be that of a request which tokwire did not see.
		doubtful := p.kind == interrupted && e.strays > 0
		if int(p.request) != a.index && !doubtful {
			a.losses = append(a.losses, loss{span: s, cause: cause, ms: share * tookMs, prompt: p})
		}
	}
}
