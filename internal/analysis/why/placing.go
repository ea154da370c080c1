package why

import (
	"cmp"
	"math"
	"slices"
)

// mostStretch is how many times their expected cost the prompts of an episode may take. The stall measures them better
// than the curve can, which is seldom fitted to the longest prompts. But a small prompt does not explain a long stall.
const mostStretch = 2.5

// placePrompts says which of the engine's spare time each prompt took, and when the engine began on it.
func (e *engine) placePrompts() {
	for i := range e.prompts {
		e.prompts[i].began = math.NaN()
	}
	for ep := range e.episodes() {
		e.placeInEpisode(e.withLateFinish(ep))
	}
	for group := range e.prompts.bySteps(e.toleranceMs) {
		e.placeQuietly(group)
	}

	var placedMs, quietMs, work float64
	for i := range e.prompts {
		p := &e.prompts[i]
		p.work.start = max(p.work.start, work)
		p.work.end = max(p.work.end, p.work.start)
		work = p.work.end
		p.placedBefore = placedMs
		p.quietBefore = quietMs
		placedMs += p.work.ms()
		quietMs += float64(p.quietMs)
	}
}

// withLateFinish adds a long prompt whose last chunk was too small to make a slow step.
func (e *engine) withLateFinish(ep episode) episode {
	first := e.prompts.doneBy(ep.start + e.toleranceMs)
	next := first + len(ep.prompts)
	if next == len(e.prompts) {
		return ep
	}
	p := &e.prompts[next]
	afterMs := p.done - ep.end
	_, inSlowStep := e.timeline.at(p.done - e.toleranceMs)
	soon := afterMs <= 2*e.stepAt(ep.end)+clearStallMs/2+ep.ms()/50
	long := e.likelyMs(p) > afterMs+clearStallMs
	if e.isOfUnknownSize(p) {
		long = ep.tail().ms() > e.toleranceMs // no other prompt ends the episode
	}
	if soon && long && !inSlowStep && p.sent < ep.end {
		ep.prompts = e.prompts[first : next+1]
	}
	return ep
}

// likelyMs is a prompt's expected time. One of unknown size is taken to be like those that were alone.
func (e *engine) likelyMs(p *prompt) float64 {
	r := e.requests[p.request]
	switch {
	case r.promptTokens == unknown:
		return max(e.cost.aloneTTFTMs-e.cost.overheadMs, 0)
	case e.isReturn(p):
		return e.cost.recomputeMs(r)
	}
	return e.cost.workMs(r)
}

// mostMs is the most that a prompt may be given, if its work is not known.
func (e *engine) mostMs(p *prompt) float64 {
	if e.isOfUnknownSize(p) {
		return p.done - p.sent
	}
	return 1.25 * e.likelyMs(p)
}

func (e *engine) isOfUnknownSize(p *prompt) bool {
	return e.requests[p.request].promptTokens == unknown
}

func (e *engine) isSized(p *prompt) bool {
	return (p.kind == seen || p.kind == unseen) && !e.isOfUnknownSize(p)
}

// placeInEpisode goes backwards from each first token, since that is the one time which is sure. Engines read prompts in
// the order of their coming, so each one's work ends where the next one's begins, within the step that finished it.
func (e *engine) placeInEpisode(ep episode) {
	stretch := e.stretchOf(ep)
	groups := slices.Collect(ep.prompts.bySteps(e.toleranceMs))
	sizedMs, _ := e.sizedMs(ep)
	unsizedMs := max(e.spareFor(ep)-sizedMs, 0)
	next := math.Inf(1)
	for g, group := range slices.Backward(groups) {
		done := min(group[0].done, ep.end)
		lastStep := e.timeline.stepAround(done - e.toleranceMs)
		next = clamp(next, e.timeline.workAt(lastStep.start), e.timeline.workAt(done))

		previousDone := ep.start
		if g > 0 {
			previousDone = groups[g-1][0].done
		}
		ordered := lastSentFirst(group)
		for i, p := range ordered {
			earliest := min(max(e.earliestStep(p.sent), ep.start), lastStep.start)
			workMs := stretch * e.likelyMs(p)
			if !e.isSized(p) {
				earliest = max(earliest, min(previousDone, lastStep.start))
			}
			// Of several whose work is not known, the first that was sent had the most time for it.
			if !e.isSized(p) && !slices.ContainsFunc(ordered[i+1:], e.isOfUnknownSize) {
				workMs = min(e.mostMs(p), unsizedMs)
			}
			p.work = span{clamp(next-workMs, e.timeline.workAt(earliest), next), next}
			p.began = clamp(e.firstStepOf(p, lastStep), p.sent, p.done)
			next = p.work.start
			if e.chunkMs > 0 && e.isSized(p) {
				// Its smaller chunks may have made no slow step.
				p.quietMs = float32(clamp(e.likelyMs(p)-p.work.ms(), 0, e.chunkMs))
			}
		}
	}
	e.keepOrderOfWork(ep.prompts)
}

// lastSentFirst returns the prompts of a step from the last that was sent to the first.
func lastSentFirst(group prompts) []*prompt {
	ordered := make([]*prompt, len(group))
	for i := range group {
		ordered[i] = &group[i]
	}
	slices.SortFunc(ordered, func(a, b *prompt) int { return cmp.Compare(b.request, a.request) })
	return ordered
}

// keepOrderOfWork sorts the prompts of each step by their work, since their first tokens come in any order.
// The times of those stay where they were, so that the list is in order on both clocks.
func (e *engine) keepOrderOfWork(ps prompts) {
	for group := range ps.bySteps(e.toleranceMs) {
		done := group[len(group)-1].done
		for i := range group {
			group[i].done = done
		}
		slices.SortFunc(group, func(a, b prompt) int { return cmp.Compare(a.request, b.request) })
	}
}

// sizedMs is the expected time of the episode's prompts whose work is known. all says that there are no others.
func (e *engine) sizedMs(ep episode) (ms float64, all bool) {
	all = true
	for i := range ep.prompts {
		if e.isSized(&ep.prompts[i]) {
			ms += e.likelyMs(&ep.prompts[i])
		} else {
			all = false
		}
	}
	return ms, all
}

// stretchOf is the factor by which the episode's prompts took longer than expected.
func (e *engine) stretchOf(ep episode) float64 {
	expectedMs, all := e.sizedMs(ep)
	if !all {
		return 1
	}
	spareMs := e.spareFor(ep)
	plausible := spareMs <= mostStretch*(expectedMs+e.cost.curve.FixedMs)+e.cost.scatterMs
	// llama-server can take some hundred milliseconds over a short prompt, when it first saves the slot's last one.
	// So can Ollama, which does not say how much was cached.
	if e.profile.Schedule.FixedSlots && ep.tail().ms() <= e.toleranceMs && e.isWitnessed(ep) {
		plausible = plausible || spareMs-expectedMs <= 0.7*longMs
	}
	if e.isBracketed(ep) {
		plausible = plausible || spareMs <= mostStretch*e.cost.boundMs(e.requests[ep.prompts[0].request])+e.cost.scatterMs
	}
	if expectedMs > 0 && plausible {
		return spareMs / expectedMs
	}
	return 1
}

// isBracketed reports whether an episode began as its one prompt was sent, and ended at that one's first token.
// Then the prompt is its cause, unless others of its size are seen to be far quicker.
func (e *engine) isBracketed(ep episode) bool {
	return len(ep.prompts) == 1 && e.beganWithItsPrompt(ep) && ep.tail().ms() <= e.toleranceMs
}

// earliestStep is the first time at which the engine could take up a request: a step that has begun takes no more.
func (e *engine) earliestStep(sent float64) float64 {
	s, ok := e.timeline.at(sent)
	if !ok || s.witnesses == 0 {
		return sent
	}
	// The step before a slow one may have been delivered early, or the slow one's start been delayed by tokenising.
	step := e.timeline.stepAround(sent)
	if sent-step.start <= e.toleranceMs+e.stepAt(sent) {
		return step.start
	}
	return step.end
}

// firstStepOf returns the start of the step in which a placed prompt's work begins. Work that reaches only a little way
// back into a step is more likely an error of the curve.
func (e *engine) firstStepOf(p *prompt, lastStep span) float64 {
	doubtMs := min(e.toleranceMs+p.work.ms()/25, p.work.ms()/2)
	began := e.timeline.timeAt(p.work.start + doubtMs)
	if s, ok := e.timeline.at(began); ok && s.witnesses == 0 && s.steps == 1 && p.sent-s.start > apartMs {
		return began // it was sent after this step began, so there were several that no stream saw
	}
	if began >= lastStep.start {
		return lastStep.start
	}
	return e.timeline.stepAround(began).start
}

// placeQuietly takes the prompts of one step, and gives those that no slow step shows their expected time.
func (e *engine) placeQuietly(group prompts) {
	togetherMs := 0.0
	for i := range group {
		if p := &group[i]; math.IsNaN(p.began) && p.kind == seen {
			p.quietMs = float32(min(e.likelyMs(p), p.done-p.sent))
			togetherMs += float64(p.quietMs)
		}
	}
	for i := range group {
		if p := &group[i]; math.IsNaN(p.began) {
			p.began = max(p.done-togetherMs-e.stepAt(p.done), p.sent)
			work := e.timeline.workAt(p.done)
			p.work = span{work, work}
		}
	}
}
