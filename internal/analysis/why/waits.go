package why

// clearWaitMs is a wait that is longer than the error in a prompt's start.
const clearWaitMs = 100

// wait is the time before the engine began on a request.
type wait struct {
	ms          float32
	prompt      int32   // its index among the engine's prompts, or unknown
	preemptedMs float32 // between the readings of its prompt, if that was interrupted
	freed       int32   // how many requests had ended by then, if the last of those made room for it
	released    bool    // it ended as another request did, or as the prompt before it was done
}

func (e *engine) waitOf(i int) span {
	r := e.requests[i]
	return span{r.reached(), r.reached() + float64(e.waits[i].ms)}
}

// findWaits says when each request was taken up, and at which times the engine was seen to keep newcomers waiting.
func (e *engine) findWaits() {
	e.waits = make([]wait, len(e.requests))
	for i, r := range e.requests {
		e.waits[i].prompt = unknown
		if r.sight == abandoned {
			e.waits[i].ms = float32(r.durationMs)
		}
	}

	var releases coincidences
	queueing := make([]span, 0, len(e.prompts))
	for i := range e.prompts {
		p := &e.prompts[i]
		r := e.requests[p.request]
		if e.isReturn(p) {
			// No newcomer is taken up while a preempted request waits.
			queueing = append(queueing, span{p.sent, p.done})
			continue
		}
		w := &e.waits[p.request]
		if w.prompt != unknown {
			e.noteInterruption(w, i)
			queueing = append(queueing, span{e.waitOf(int(p.request)).end, p.done})
			continue
		}
		e.correctStart(p, r)
		*w = wait{ms: float32(p.began - r.reached()), prompt: int32(i)}
		if w.ms >= clearWaitMs && !e.wasAlone(r) && r.lateMs < leastPauseMs {
			e.tryRelease(&releases, p, w)
		}
		busy := span{p.began, p.done}
		if w.released {
			busy.start = r.reached()
		}
		queueing = append(queueing, busy)
	}
	e.scheduled = e.interferes || e.believes(releases) || e.firstTokensComeTogether()
	e.slots = e.ceiling()
	if e.scheduled || e.slots > 0 {
		e.scheduled = true
		e.queueing = unionOf(append(queueing, e.timesAtCeiling()...))
	}
}

// noteInterruption takes a prompt that is read once more.
func (e *engine) noteInterruption(w *wait, again int) {
	w.preemptedMs += float32(max(e.prompts[again].began-e.prompts[w.prompt].done, 0))
	w.prompt = int32(again)
}

// correctStart prefers the engine's own prompt time. Without that, where no stream saw the steps, it takes off the time
// that no prompt's work accounts for: the engine may have been loading a model, or serving someone else.
func (e *engine) correctStart(p *prompt, r *request) {
	if r.claimedPromptMs != unknown && p.kind == seen {
		p.began = max(p.done-float64(r.claimedPromptMs), r.reached())
		return
	}
	reading := span{p.began, p.done}
	idleMs := e.timeline.workIn(reading) - e.placedIn(reading)
	first, slow := e.timeline.at(p.began + e.toleranceMs)
	if slow && first.witnesses == 0 && idleMs > clearWaitMs+e.cost.overheadMs {
		p.began += idleMs
	}
}

// tryRelease notes whether a prompt began as another request ended, or as the prompt before it was done.
func (e *engine) tryRelease(c *coincidences, p *prompt, w *wait) {
	r := e.requests[p.request]
	began := p.began
	toleranceMs := 1.5*e.stepAt(began) + e.toleranceMs
	first, slow := e.timeline.at(began + e.toleranceMs)
	switch {
	case r.claimedPromptMs != unknown || slow && first.witnesses > 0:
	case slow:
		// Steps that no stream saw are taken to begin at some event, so only the curve can put that to the test.
		expectedMs := e.cost.overheadMs
		for _, together := range e.prompts.doneIn(span{p.done - e.toleranceMs, p.done + e.toleranceMs}) {
			expectedMs += e.likelyMs(&together)
		}
		began = p.done - expectedMs
		toleranceMs += expectedMs / 3
	default:
		toleranceMs += (p.done - began) / 4
	}

	until := min(began+toleranceMs, p.done-e.toleranceMs)
	from := max(began-toleranceMs, r.reached()+e.toleranceMs)
	byEnd := e.open.ends.latest(until) >= from
	c.note(byEnd, e.open.ends, began, toleranceMs)
	w.released = byEnd || e.decoding.starts.latest(until) >= from
	if byEnd {
		w.freed = int32(e.open.ends.upTo(until))
	}
}

// timesAtCeiling gives the times at which all of an engine's slots were taken.
func (e *engine) timesAtCeiling() (full []span) {
	if e.slots == 0 {
		return nil
	}
	for _, t := range e.decoding.starts {
		settled := t + e.toleranceMs
		if e.decoding.at(settled) >= e.slots {
			nextEnd := e.decoding.ends[e.decoding.ends.upTo(settled)]
			full = append(full, span{t, nextEnd})
		}
	}
	return full
}

// ceiling is the number of slots, or 0 if none shows. That is the most that ever decode at once, if waits come at it.
func (e *engine) ceiling() int {
	always := span{e.open.starts[0], e.open.ends[len(e.open.ends)-1]}
	most := e.decoding.most(always, e.toleranceMs)
	released, releasedAtMost, givenUp, givenUpAtMost := 0, 0, 0, 0
	for i, w := range e.waits {
		waited := e.waitOf(i)
		switch {
		case w.released && e.scheduled && released < mostTrials:
			released++
			waited.start = max(waited.start, waited.end-2*nearbyMs)
			if e.decoding.most(waited, e.toleranceMs) == most {
				releasedAtMost++
			}
		case e.requests[i].sight == abandoned && w.ms >= longMs/2:
			givenUp++
			if e.flowedAt(most, waited.inner(waited.ms()/10)) {
				givenUpAtMost++
			}
		}
	}
	// Where all who wait give up, no release is ever seen.
	if 2*releasedAtMost > released || (2*givenUpAtMost > givenUp && (givenUpAtMost > 1 || !e.profile.Schedule.MayBeSeveral)) {
		return most
	}
	return 0
}

// flowedAt reports whether so many streams decoded throughout s, and were seldom stalled.
func (e *engine) flowedAt(streams int, s span) bool {
	steady := e.decoding.at(s.start) == streams && e.decoding.at(s.middle()) == streams && e.decoding.at(s.end) == streams
	return streams > 0 && steady && e.timeline.workIn(s) < s.ms()/2
}
