package why

import (
	"math"
	"slices"
	"sort"
)

const (
	// A lone stall is at least this long, and this many of its stream's usual gaps.
	leastLoneMs   = 50
	leastLoneGaps = 4
	// slowPace is how many times slower than its batch a stream must be, throughout, for that to need a cause.
	slowPace = 2
)

// findWitnesses picks the streams whose stalls, and whose calm, can be taken for the engine's. One that ran beside long
// prompts throughout has a slow usual gap, and seems calm. It is held against its neighbours, as an engine's speed may drift.
func (e *engine) findWitnesses() {
	const neighbours = 5
	var streams []*request
	var slowness []float64
	for _, r := range e.requests {
		r.isWitness = r.sight >= streamed && r.decodeMs > 0
		if r.sight == detailed {
			streams = append(streams, r)
			slowness = append(slowness, max(float64(r.usualGapMs)/e.pace.stepMs(float64(r.batch)), 1))
		}
	}
	for i, r := range streams {
		nearby := slowness[max(i-neighbours, 0):min(i+neighbours+1, len(streams))]
		slowForItsTime := slowness[i] >= slowPace*slices.Min(nearby)
		// Its neighbours may all have run beside prompts too. A machine's drift is the likelier cause on a CPU.
		slowBesidePrompts := slowness[i] >= slowPace && !e.profile.Schedule.FixedSlots && e.hadPromptsBeside(r)
		r.isWitness = r.isWitness && !slowForItsTime && !slowBesidePrompts
	}
}

// hadPromptsBeside reports whether some request was waiting for its first token through most of a stream.
func (e *engine) hadPromptsBeside(r *request) bool {
	const samples = 8
	beside := 0
	for i := range samples {
		t := r.decodingSample(i, samples)
		if e.open.at(t) > e.decoding.at(t)+e.opaque.at(t) {
			beside++
		}
	}
	return 4*beside >= 3*samples
}

// placeLongestGaps serves older records, which give a stream's longest gap but not its time. It takes the time from
// a request that came during the stream, and whose TTFT is as long as that gap.
func (e *engine) placeLongestGaps() {
	for i, r := range e.requests {
		if r.sight != streamed {
			continue
		}
		r.stalls = nil
		stepMs := e.pace.stepMs(float64(r.batch))
		gapMs := float64(r.stallMs)
		if gapMs < max(2*leastLoneMs, leastLoneGaps*stepMs) {
			continue
		}
		if newcomer := e.newcomerLike(e.requests[i+1:], r, stepMs); newcomer != nil {
			endMs := float32(newcomer.firstToken() - r.sent)
			r.stalls = appendStretch(nil, endMs-r.stallMs, endMs, float32(gapMs-stepMs), 1)
		}
	}
}

func (e *engine) newcomerLike(later []*request, r *request, stepMs float64) (best *request) {
	gapMs := float64(r.stallMs)
	// A newcomer's TTFT also holds its upload, its tokenising and the rest of the step in progress.
	slackMs := 2*stepMs + gapMs/20 + 5*e.toleranceMs
	first := sort.Search(len(later), func(i int) bool { return later[i].sent >= r.firstToken()-slackMs })
	for _, other := range later[first:min(first+mostScanned, len(later))] {
		if other.sent > r.lastToken() {
			break
		}
		overMs := float64(other.ttftMs) - gapMs
		within := other.firstToken()-gapMs >= r.firstToken()-e.toleranceMs && other.firstToken() <= r.lastToken()+e.toleranceMs
		if other.sight >= streamed && within && overMs >= -e.toleranceMs && overMs < slackMs {
			best = other
			slackMs = math.Abs(overMs)
		}
	}
	return best
}

// findLoneStalls marks the silences in which another stream finished, since decoding went on then. A first token shows
// no such thing: SGLang reads all waiting prompts before it decodes again.
func (e *engine) findLoneStalls() {
	finishes := make(instants, 0, len(e.requests))
	for _, r := range e.requests {
		if r.sight >= streamed && r.decodeMs > 0 {
			finishes = append(finishes, r.lastToken())
		}
	}
	slices.Sort(finishes)

	for _, r := range e.requests {
		usualMs := float64(r.usualGapMs)
		marginMs := max(e.toleranceMs, 0.7*min(usualMs, e.pace.stepMs(float64(r.batch))))
		for i, s := range r.stalls {
			r.stalls[i].kind = shared
			silence := r.spanOf(s)
			long := s.gaps == 1 && silence.ms() >= max(leastLoneMs, leastLoneGaps*usualMs)
			if long && finishes.countIn(silence.inner(marginMs)) > 0 {
				r.stalls[i].kind = lone
			}
		}
	}
}

// findPreemptions picks the lone stalls that ended as a preemption does, and adds their recomputing to the prompts.
func (e *engine) findPreemptions() {
	var resumed []prompt
	likePrefill := 0
	for i, r := range e.requests {
		for _, s := range r.stalls {
			silence := r.spanOf(s)
			switch {
			case s.kind != lone || r.sight != detailed:
			case e.isPrefillElsewhere(silence):
				likePrefill++
			case e.hasResumed(r, silence):
				resumed = append(resumed, prompt{request: int32(i), kind: recomputed, sent: silence.start, done: silence.end})
			}
		}
	}
	e.routed = likePrefill >= 3 && likePrefill > len(resumed)/2
	if e.routed {
		return
	}
	for _, p := range resumed {
		r := e.requests[p.request]
		for i, s := range r.stalls {
			if r.spanOf(s).end == p.done {
				r.stalls[i].kind = preempted
			}
		}
	}
	e.prompts = e.prompts.with(resumed)
}

// isPrefillElsewhere reports whether a silence is just the prefill of a prompt that was sent as it began. As other
// streams went on meanwhile, those must be another engine's.
func (e *engine) isPrefillElsewhere(silence span) bool {
	sending := e.sendingFor(silence)
	return slices.ContainsFunc(e.prompts.doneIn(span{silence.end - e.toleranceMs, silence.end + e.toleranceMs}), func(p prompt) bool {
		return sending.overlaps(span{p.sent, p.sent}) && e.cost.workMs(e.requests[p.request]) >= silence.ms()/mostStretch
	})
}

// hasResumed looks for a request that ended during the silence, and so freed memory. The resuming must then follow
// within the time of computing everything again, or be seen to stall the other streams.
func (e *engine) hasResumed(r *request, silence span) bool {
	freed := e.open.ends.latest(silence.end - e.toleranceMs)
	if freed <= silence.start {
		return false
	}
	step, slow := e.timeline.at(silence.end - e.toleranceMs)
	return (slow && step.witnesses > 0) || silence.end-freed <= 2*e.cost.recomputeMs(r)+4*e.stepAt(freed)
}
