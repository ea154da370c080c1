package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func (e *engine) explain(a *account, c clock) Request {
	stallers := a.culprits(OthersPrefill)
	ahead := a.culprits(Queue)
	releaser := e.releaser(a)
	ids := []string{}
	stalledMost := a.parts[OthersPrefill] >= min(clearWaitMs, a.parts[Queue])
	if stalledMost {
		ids = e.withIDs(ids, stallers)
	}
	ids = e.withIDs(ids, ahead)
	if releaser != nil {
		ids = withID(ids, releaser)
	}
	if !stalledMost {
		ids = e.withIDs(ids, stallers)
	}

	var text []string
	for _, part := range a.notableParts() {
		switch part {
		case Queue:
			text = append(text, e.waitWords(a, ahead, releaser))
		case OthersPrefill:
			text = append(text, e.stallWords(a, stallers))
		default:
			text = append(text, e.partWords(a, part))
		}
	}
	if a.lateMs >= leastPauseMs {
		text = append(text, fmt.Sprintf("tokwire itself read it up to %s late, which is not the engine's fault.", roughly(float64(a.lateMs))))
	}
	if len(text) == 0 {
		text = append(text, calmWords(a))
	}
	return Request{ID: a.name(), Start: c.time(a.started()), Upstream: e.upstream, PartsMs: a.parts, Culprits: ids, Text: strings.Join(text, " ")}
}

// culprits adds up the losses of a cause by request. One may come back, after a preemption.
func (a *account) culprits(cause Part) []culprit {
	var all []culprit
	for _, l := range a.losses {
		if l.prompt != nil && l.cause == cause {
			all = append(all, culprit{l.prompt, l.ms})
		}
	}
	slices.SortStableFunc(all, func(a, b culprit) int { return cmp.Compare(a.request, b.request) })
	summed := all[:0]
	for _, c := range all {
		if last := len(summed) - 1; last >= 0 && summed[last].request == c.request {
			summed[last].ms += c.ms
		} else {
			summed = append(summed, c)
		}
	}
	summed = slices.DeleteFunc(summed, func(c culprit) bool { return c.ms < max(leastCulpritMs, a.parts[cause]/50) })
	slices.SortFunc(summed, byCost)
	return summed
}

// releaser is the request whose end let a waiting one in, or nil.
func (e *engine) releaser(a *account) *request {
	w := e.waits[a.index]
	if w.freed == 0 || a.parts[Queue] < clearWaitMs {
		return nil
	}
	return e.byEnd()[w.freed-1]
}

// byEnd lists the requests in the order of open.ends.
func (e *engine) byEnd() []*request {
	if e.ended == nil {
		e.ended = slices.SortedStableFunc(slices.Values(e.requests), func(a, b *request) int { return cmp.Compare(a.end(), b.end()) })
	}
	return e.ended
}

// notableParts are those that are worth a sentence, the largest first.
func (a *account) notableParts() (parts []Part) {
	for part, ms := range a.parts {
		isOwnWork := Part(part) == Prefill || Part(part) == Decode
		if !isOwnWork && (ms >= leastLossMs || ms >= max(leastLoneMs, a.durationMs/10)) {
			parts = append(parts, Part(part))
		}
	}
	slices.SortStableFunc(parts, func(x, y Part) int { return cmp.Compare(a.parts[y], a.parts[x]) })
	return parts
}

func calmWords(a *account) string {
	if !a.hasFirstToken() {
		return "Its record does not show where its time went."
	}
	verdict := "Nothing held it up."
	if a.sight != detailed && a.decodeMs > 0 {
		verdict = "Its record shows nothing that held it up, but lists no slow stretches."
	}
	return fmt.Sprintf("%s Its prompt took %s, and its answer %s.", verdict,
		roughly(float64(a.ttftMs)), roughly(a.durationMs-float64(a.ttftMs)))
}

func (e *engine) waitWords(a *account, ahead []culprit, releaser *request) string {
	waited := "It waited " + roughly(a.parts[Queue])
	behindMs := 0.0
	for _, c := range ahead {
		behindMs += c.ms
	}
	switch {
	case a.claimedQueueMs != unknown:
		return waited + " in the queue, by the engine's own timings."
	case behindMs > a.parts[Queue]/2:
		return fmt.Sprintf("%s, mostly while the engine read %s.", waited, e.promptsInWords(ahead))
	case releaser != nil:
		waiting := e.waitOf(a.index)
		waiting.start = max(waiting.start, waiting.end-nearbyMs)
		waiting.end = max(waiting.start, waiting.end-e.toleranceMs)
		decoding := max(e.decoding.most(waiting, e.toleranceMs), 1)
		return fmt.Sprintf("%s while %s decoded, and began when %s ended.", waited, counted(decoding, "other"), nameOf(releaser))
	}
	return waited + " behind the requests that came before it."
}

func (e *engine) stallWords(a *account, stallers []culprit) string {
	stalled := "It stalled for " + roughly(a.parts[OthersPrefill])
	if len(stallers) == 0 {
		return stalled + " in all, a little for each of the prompts that the engine read meanwhile."
	}
	return fmt.Sprintf("%s while the engine read %s.", stalled, e.promptsInWords(stallers))
}

func (e *engine) partWords(a *account, part Part) string {
	took := roughly(a.parts[part])
	switch part {
	case LostCache:
		return fmt.Sprintf("Reading %s again that could have been cached took %s.", counted(int(a.missedTokens), "token"), took)
	case Sharing:
		return fmt.Sprintf("Decoding in a batch of about %.0f took %s longer than it would have alone.", max(a.batch, 2), took)
	case Preempted:
		return fmt.Sprintf("It was preempted: it was silent for %s while the others went on.", took)
	case Pause:
		return fmt.Sprintf("It lost %s while the engine or the network was paused.", took)
	}
	switch {
	case a.sight == opaque:
		return fmt.Sprintf("Its record shows no first token, so its %s cannot be split.", took)
	case e.open.overlapping(span{a.sent, a.end()}.inner(e.toleranceMs)) <= 1:
		return fmt.Sprintf("Nothing that tokwire saw accounts for %s. No other request was open meanwhile.", took)
	}
	return fmt.Sprintf("Nothing that tokwire saw accounts for %s.", took)
}
