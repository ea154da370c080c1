package sweep

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// history holds the requests of all the steps. The lighter loads show how fast the engine is when nothing is in the way,
// which the records of a heavy load alone may not.
type history struct {
	analysis *why.Analysis
	requests []request // one for each record that the analysis was given
}

func (h *history) add(r *accounting.Record, kept request) {
	h.analysis.Add(r)
	h.requests = append(h.requests, kept)
}

// request is what the search for a cause needs of a record. It is zero for one that is left out.
type request struct {
	step     *Step
	run      int      // of that step, from 0
	exceeded []string // bounds of the SLO

	ttftMs, maxGapMs float64
	gaps             int // between its tokens
}

func newRequest(r *accounting.Record, step *Step) request {
	if r.Outcome != accounting.OK || !report.Timed(r) {
		return request{}
	}
	kept := request{step: step, run: len(step.runs), exceeded: step.slo.Exceeded(r), gaps: r.ITLCount}
	if r.TTFTMs != nil {
		kept.ttftMs = *r.TTFTMs
	}
	if r.MaxGapMs != nil {
		kept.maxGapMs = *r.MaxGapMs
	}
	return kept
}

// bearingOn keeps the parts of a request's time that can make it miss a bound. For TPOT they are per token.
func (r request) bearingOn(bound string, all why.Parts) why.Parts {
	switch bound {
	case "ttft_ms":
		return within(r.ttftMs, all, why.Queue, why.Prefill, why.LostCache)
	case "max_gap_ms":
		return within(r.maxGapMs, all, why.OthersPrefill, why.Preempted, why.Pause)
	case "tpot_ms":
		parts := within(all.Total()-r.ttftMs, all, why.Decode, why.Sharing, why.OthersPrefill, why.Preempted, why.Pause)
		for part := range parts {
			parts[part] /= float64(max(r.gaps, 1))
		}
		return parts
	}
	return all
}

// within keeps some parts, and calls unexplained what they leave of a time.
func within(totalMs float64, all why.Parts, kept ...why.Part) why.Parts {
	var parts why.Parts
	for _, part := range kept {
		parts[part] = all[part]
	}
	parts[why.Unexplained] = max(totalMs-parts.Total(), 0)
	return parts
}

// meanParts is over the step's requests that are chosen, and is zero if there are none.
func (s *Step) meanParts(bound string, chosen func(request) bool) why.Parts {
	var sum why.Parts
	count := 0
	for i, explained := range s.history.analysis.Requests() {
		r := s.history.requests[i]
		if r.step != s || r.run >= len(s.runs) || !chosen(r) {
			continue
		}
		count++
		for part, ms := range r.bearingOn(bound, explained.PartsMs) {
			sum[part] += ms
		}
	}
	for part := range sum {
		sum[part] /= float64(max(count, 1))
	}
	return sum
}

// cause is the part of the time that grew most in the requests that missed a bound.
type cause struct {
	part         why.Part
	ms, beforeMs float64
	evidence     string // of the costliest incident with this cause, if there was one
}

// findCause sets the requests that missed a bound beside all those of an earlier step. Without one, it finds the largest part.
func (s *Step) findCause(bound string, earlier *Step) cause {
	now := s.meanParts(bound, func(r request) bool { return slices.Contains(r.exceeded, bound) })
	var before why.Parts
	if earlier != nil {
		before = earlier.meanParts(bound, func(request) bool { return true })
	}
	found := cause{part: why.Unexplained}
	for part := range now {
		if now[part]-before[part] > found.ms-found.beforeMs {
			found = cause{part: why.Part(part), ms: now[part], beforeMs: before[part]}
		}
	}
	for _, incident := range s.point.Why.Incidents {
		if incident.Cause == found.part {
			found.evidence = "Evidence: " + incident.Text
			break
		}
	}
	return found
}
