package sweep

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// request is what the search for a cause needs of a record.
type request struct {
	exceeded         []analysis.Figure
	ttftMs, maxGapMs float64
	gaps             int // between its tokens
}

// shortfall names the objective that most requests missed. earlier is the last value that met them all, or nil.
func (l *level) shortfall(earlier *level, causes *analysis.Causes) *Shortfall {
	s := &Shortfall{Value: l.Value, Point: &l.Point}
	bounds := slices.DeleteFunc(analysis.Bounded(), func(f analysis.Figure) bool { return l.Missed[f.Bound()] == 0 })
	slices.SortFunc(bounds, func(a, b analysis.Figure) int {
		return cmp.Or(cmp.Compare(l.Missed[b.Bound()], l.Missed[a.Bound()]), cmp.Compare(a.Bound(), b.Bound()))
	})
	switch {
	case len(bounds) == 0 && l.Failures() == 0:
		s.Objective = ObjectiveGoodput
	case len(bounds) == 0 || l.Failures() > l.Missed[bounds[0].Bound()]:
		s.Objective = ObjectiveOK
	default:
		s.Objective = bounds[0].String()
		s.Bounds = bounds
		s.findCause(l, earlier, causes)
	}
	return s
}

// findCause sets the requests that missed the bound beside all those of the earlier value. Without one, it finds the largest part.
func (s *Shortfall) findCause(l, earlier *level, causes *analysis.Causes) {
	bound := s.Bounds[0]
	now := l.meanParts(causes, bound, func(r request) bool { return slices.Contains(r.exceeded, bound) })
	var before why.Parts
	if earlier != nil {
		before = earlier.meanParts(causes, bound, func(request) bool { return true })
	}
	grewMost := why.Unexplained
	for part := range now {
		if now[part]-before[part] > s.CostMs-s.BeforeMs {
			grewMost = why.Part(part)
			s.CostMs = now[part]
			s.BeforeMs = before[part]
		}
	}
	if grewMost != why.Unexplained {
		s.Cause = &grewMost
	}
}

// meanParts is over the requests that are chosen, and is zero if there are none.
func (l *level) meanParts(causes *analysis.Causes, bound analysis.Figure, chosen func(request) bool) why.Parts {
	var sum why.Parts
	count := 0
	for _, place := range slices.Sorted(maps.Keys(l.requests)) {
		r := l.requests[place]
		parts, isKnown := causes.PartsAt(place)
		if !isKnown || !chosen(r) {
			continue
		}
		count++
		for part, ms := range r.bearingOn(bound, parts) {
			sum[part] += ms
		}
	}
	for part := range sum {
		sum[part] /= float64(max(count, 1))
	}
	return sum
}

// bearingOn keeps the parts of a request's time that can make it miss a bound. For TPOT they are per token.
func (r request) bearingOn(bound analysis.Figure, all why.Parts) why.Parts {
	switch bound {
	case analysis.TTFT:
		return within(r.ttftMs, all, why.Queue, why.Prefill, why.LostCache)
	case analysis.MaxGap:
		return within(r.maxGapMs, all, why.OthersPrefill, why.Preempted, why.Pause)
	case analysis.TPOT:
		parts := within(all.Total()-r.ttftMs, all, why.Decode, why.Sharing, why.OthersPrefill, why.Preempted, why.Pause)
		for part := range parts {
			parts[part] /= float64(max(r.gaps, 1))
		}
		return parts
	default:
		return all
	}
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
