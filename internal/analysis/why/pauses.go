package why

import (
	"cmp"
	"slices"
)

const (
	// A pause lasts at least this long, and this many steps.
	leastPauseMs    = 300
	leastPauseSteps = 10
	// strayMs is the least stall that counts as a sign of prompts that tokwire does not see.
	strayMs = 100
)

// findPauses looks for silences of all streams that no prompt explains. The prefill of a request that went around tokwire
// looks just the same, so a silence is called a pause only if there are few like it.
func (e *engine) findPauses() {
	var straysMs instants
	var candidates []span
	doubtful := e.requestsThatMayPrefill()
	for i := range e.timeline {
		s := &e.timeline[i]
		idleMs := float64(s.spareMs) - e.placedIn(s.span)
		if s.witnesses == 0 || idleMs < strayMs || idleMs < float64(s.spareMs)/2 {
			continue
		}
		if s.stepMs() >= 3*e.stepAt(s.start) {
			straysMs = append(straysMs, idleMs/float64(s.steps))
		}
		long := s.steps == 1 && idleMs >= max(leastPauseMs, leastPauseSteps*e.stepAt(s.start)/2)
		allSilent := 3*int(s.witnesses) >= 2*e.decoding.at(s.middle()) && (s.witnesses > 1 || !e.profile.Schedule.MayBeSeveral)
		if long && allSilent && doubtful.at(s.start+e.toleranceMs) == 0 {
			candidates = append(candidates, span{s.start, s.start + idleMs})
		}
	}
	slices.Sort(straysMs)
	e.strays = len(straysMs)

	candidates = slices.DeleteFunc(candidates, func(pause span) bool {
		alike := len(straysMs) - straysMs.upTo(pause.ms()/3)
		return e.routed || e.areCommon(alike)
	})
	e.pauses = unionOf(append(candidates, e.freezes()...))
}

// freezes are pauses that outlasted the streams: several fell silent in one step, and nothing came until they were given up.
func (e *engine) freezes() (found []span) {
	var silences []span
	for _, r := range e.requests {
		silence := span{r.lastToken(), r.end()}
		if r.sight >= streamed && silence.ms() >= longMs && r.lateMs < leastPauseMs {
			silences = append(silences, silence)
		}
	}
	slices.SortFunc(silences, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(silences); i++ {
		before, s := silences[i-1], silences[i]
		stepMs := 2*e.stepAt(before.start-e.toleranceMs) + e.toleranceMs
		if s.start-before.start > stepMs || e.decoding.at(s.start+stepMs) > 0 {
			continue
		}
		frozen := span{before.start, max(before.end, s.end)}
		if next := e.decoding.starts.upTo(s.start + stepMs); next < len(e.decoding.starts) {
			frozen.end = min(frozen.end, e.decoding.starts[next])
		}
		found = append(found, frozen)
	}
	return found
}

// areCommon reports whether so many stray stalls suggest other traffic.
func (e *engine) areCommon(strays int) bool { return strays > 3 && strays > len(e.requests)/50 }

// requestsThatMayPrefill holds those whose prompts may be long, and may have been read at any time.
func (e *engine) requestsThatMayPrefill() (c counter) {
	for _, r := range e.requests {
		if !r.hasFirstToken() && (r.promptTokens == unknown || e.cost.workMs(r) >= strayMs) {
			c.add(span{r.sent, r.end()})
		}
	}
	c.sort()
	return c
}
