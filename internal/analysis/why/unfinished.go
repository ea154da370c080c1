package why

import "math"

// This file explains the episodes that no first token ends.

// leastUnfinishedMs is the least spare time that is worth a search for its prompt.
const leastUnfinishedMs = 60

// tail is the part of an episode after its last first token.
func (ep episode) tail() span {
	if len(ep.prompts) == 0 {
		return ep.span
	}
	return span{ep.prompts[len(ep.prompts)-1].done, ep.end}
}

// ownerlessTail returns an episode's tail, if that holds time which no prompt will be given.
func (e *engine) ownerlessTail(ep episode) (tail span, ok bool) {
	tail = ep.tail()
	finishesLate := len(e.withLateFinish(ep).prompts) > len(ep.prompts)
	return tail, !finishesLate && (e.timeline.workIn(tail) >= leastUnfinishedMs || e.isChunkAfterAnEnd(tail))
}

// isChunkAfterAnEnd reports whether s began as a request freed some memory, and is full of a prompt.
func (e *engine) isChunkAfterAnEnd(s span) bool {
	first, ok := e.timeline.at(s.start + e.toleranceMs)
	return ok && s.ms() > e.chunkMs/2 && e.isFull(first) && e.open.ends.hasNear(s.start, e.toleranceMs)
}

// addUnseenPrompts looks for the prompts of requests that show no first token, such as answers that were not streamed.
// One is taken to be read in an episode that began as it was sent.
func (e *engine) addUnseenPrompts() {
	var found []prompt
	for ep := range e.episodes() {
		tail, ok := e.ownerlessTail(ep)
		if !ok {
			continue
		}
		sending := e.sendingFor(tail)
		for i := e.open.starts.upTo(sending.start); i < e.open.starts.upTo(sending.end); i++ {
			r := e.requests[i]
			stillOpen := r.end() >= tail.end-e.toleranceMs || (r.sight == abandoned && r.end() > tail.start)
			// A request that failed, and has no counts, may never have been read.
			mayBeLong := r.sight == abandoned || (r.sight == opaque && r.promptTokens != unknown)
			if mayBeLong && stillOpen {
				found = append(found, prompt{request: int32(i), kind: unseen, sent: r.sent, done: tail.end})
			}
		}
	}
	e.prompts = e.prompts.with(found)
}

// sendingFor is when a prompt must have been sent, if slow steps began with it at once. It is tokenised first.
func (e *engine) sendingFor(slow span) span {
	stepMs := e.stepAt(slow.start)
	return span{slow.start - 2*stepMs - slow.ms()/20 - 2*e.toleranceMs, slow.start + stepMs}
}

// addInterruptedPrompts looks for prompts that were read in chunks until the memory ran out, and were taken up again later.
// Such a prompt is the first in line, and goes on only once another request has ended.
func (e *engine) addInterruptedPrompts() {
	var found []prompt
	for ep := range e.episodes() {
		tail, ok := e.ownerlessTail(ep)
		if !ok {
			tail, ok = e.overfullLastStep(ep)
		}
		if !ok {
			continue
		}
		p := e.firstInLine(tail)
		if p == nil || !e.couldHaveTaken(p, tail) {
			continue
		}
		found = append(found, prompt{request: p.request, kind: interrupted, sent: p.sent, done: tail.end})
		if p.kind == seen {
			p.kind = resumed
		}
	}
	e.prompts = e.prompts.with(found)
}

// overfullLastStep returns an episode's last step, if that was full and the episode's own prompts are too short to fill it.
func (e *engine) overfullLastStep(ep episode) (step span, ok bool) {
	last, _ := e.timeline.at(ep.end - e.toleranceMs)
	if last == nil || last.witnesses == 0 || !e.isFull(last) || len(e.withLateFinish(ep).prompts) > len(ep.prompts) {
		return span{}, false
	}
	sizedMs, _ := e.sizedMs(ep)
	overMs := e.timeline.workIn(ep.span) - sizedMs
	return span{last.end - last.stepMs(), last.end}, overMs >= max(leastUnfinishedMs, sizedMs/4)
}

func (e *engine) isFull(s *slowSteps) bool { return math.Abs(s.stepMs()-e.chunkMs) < e.chunkMs/5 }

// firstInLine is the oldest of the next few prompts that was waiting throughout s, or nil.
func (e *engine) firstInLine(s span) (first *prompt) {
	const looked = 16
	next := e.prompts.doneBy(s.end + e.toleranceMs)
	for i := next; i < min(next+looked, len(e.prompts)); i++ {
		p := &e.prompts[i]
		if p.sent <= e.sendingFor(s).end && (first == nil || p.request < first.request) {
			first = p
		}
	}
	return first
}

func (e *engine) couldHaveTaken(p *prompt, tail span) bool {
	last, _ := e.timeline.at(tail.end - e.toleranceMs)
	inChunks := last != nil && (last.steps > 1 || last.start > tail.start+e.toleranceMs || e.isFull(last))
	roomCameLater := e.open.ends.countIn(span{tail.end - e.toleranceMs, p.done - e.toleranceMs}) > 0
	longEnough := !e.isOfUnknownSize(p) && e.likelyMs(p) >= 0.7*e.timeline.workIn(tail)
	return inChunks && roomCameLater && longEnough
}
