package why

import (
	"math"
	"slices"
)

// This file decides whether an upstream's requests share one schedule. Unless they do, none is blamed for another's time.

// promptsInterfere tries each kind of evidence that prompts stall the streams.
func (e *engine) promptsInterfere() bool {
	return e.stallsEndAtFirstTokens() || e.stallsAreBracketed() || e.streamsShareChunks() ||
		e.firstTokensComeInStalls() || e.stallsBeginAtSendings()
}

func (e *engine) stallsEndAtFirstTokens() bool {
	var c coincidences
	tryStallEnds(&c, e.requests, e.decoding.starts)
	return e.believes(c)
}

// firstTokensComeInStalls serves where prompts are read in chunks, one after another, so that a stall goes on past them.
func (e *engine) firstTokensComeInStalls() bool {
	var spans []span
	for _, s := range e.timeline {
		if s.witnesses > 0 {
			spans = append(spans, s.span)
		}
	}
	stalled := unionOf(spans)
	large := e.largePromptTokens()
	var c coincidences
	for _, p := range e.prompts {
		// The last chunk may be too small to show, so this looks just before it.
		before := p.done - e.toleranceMs - 1.5*e.stepAt(p.done)
		if e.requests[p.request].uncachedTokens() >= large && e.decoding.at(before) > 0 {
			nearby := span{before - nearbyMs, before + nearbyMs}
			c.add(stalled.latest(before) == before, stalled.msIn(nearby)/nearby.ms())
		}
	}
	return e.believes(c)
}

// largePromptTokens is where the largest third of the prompts begins. Small ones make no stall, and would thin the evidence.
func (e *engine) largePromptTokens() int {
	sizes := make([]float32, len(e.requests))
	for i, r := range e.requests {
		sizes[i] = float32(r.uncachedTokens())
	}
	return int(quantile(sizes, 2.0/3))
}

// stallsBeginAtSendings serves where the long prompts show no first token.
func (e *engine) stallsBeginAtSendings() bool {
	var c coincidences
	for ep := range e.episodes() {
		if len(ep.prompts) == 0 && e.timeline.workIn(ep.span) >= leastUnfinishedMs {
			sending := e.sendingFor(ep.span)
			c.try(e.open.starts, sending.middle(), sending.ms()/2)
		}
	}
	return e.believes(c)
}

// stallsAreBracketed serves small files. A long stall of every stream that begins as a request is sent, and ends at its
// first token, is two coincidences in one.
func (e *engine) stallsAreBracketed() bool {
	long, bracketed := 0, 0
	for ep := range e.episodes() {
		first, _ := e.timeline.at(ep.start)
		if first == nil || first.witnesses == 0 || e.timeline.workIn(ep.span) < leastPromptMs {
			continue
		}
		long++
		allStalled := int(first.witnesses) >= e.decoding.at(first.middle())
		if allStalled && e.beganWithItsPrompt(ep) && ep.tail().ms() <= endToleranceMs(ep.span) {
			bracketed++
		}
	}
	return 2*bracketed > long
}

// streamsShareChunks looks for a run of like slow steps that several streams saw alike. Chance does not make those.
func (e *engine) streamsShareChunks() bool {
	return e.chunkMs > 0 && slices.ContainsFunc(e.timeline, func(s slowSteps) bool {
		return s.steps >= 4 && s.witnesses >= 2 && e.isFull(&s)
	})
}

// firstTokensComeTogether looks at requests that waited side by side, though they were sent far apart.
// It serves where no stream ran that could have stalled.
func (e *engine) firstTokensComeTogether() bool {
	var c coincidences
	for i := 1; i < len(e.prompts); i++ {
		before, p := &e.prompts[i-1], &e.prompts[i]
		togetherMs := before.done - max(before.sent, p.sent)
		if togetherMs >= clearWaitMs && math.Abs(p.sent-before.sent) >= apartMs {
			nearby := e.decoding.starts.countIn(span{p.done - togetherMs, p.done + togetherMs})
			c.add(p.done-before.done <= e.toleranceMs/2, min(float64(nearby)*e.toleranceMs/(4*togetherMs), 1))
		}
	}
	return e.believes(c)
}

// believes takes less proof from a small file, if the engine has named itself and so is expected to have one schedule.
func (e *engine) believes(c coincidences) bool {
	if !e.profile.Schedule.MayBeSeveral && c.trials <= 3 {
		return c.beyondChance(0.2)
	}
	return c.beyondChance(0.01)
}
