package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/prefill"
	"github.com/tokwire/tokwire/internal/explain"
)

// Miss sums the cache misses that have one cause and, if that is a change, one kind of part.
type Miss struct {
	Cause    string         `json:"cause"`
	Part     string         `json:"part,omitempty"`
	Requests int            `json:"requests"`
	Tokens   int            `json:"tokens"`
	Changed  map[string]int `json:"changed,omitempty"` // requests, by the part with its index

	// EstimatedLostMs is the TTFT that PricedRequests of them cost together. For the rest the evidence is too thin.
	EstimatedLostMs *float64 `json:"estimated_lost_ms,omitempty"`
	PricedRequests  int      `json:"priced_requests"`
}

type missKind struct{ cause, part string }

func kindOfMiss(r *accounting.Record) missKind {
	switch r.CacheMiss {
	case accounting.MissChanged:
		return missKind{r.CacheMiss, partKind(r.Changed)}
	case accounting.MissMoved, accounting.MissNotReused:
		return missKind{cause: r.CacheMiss}
	}
	return missKind{cause: Other}
}

// misses accumulates the Misses of a report.
type misses struct {
	sources bySource[sourceMisses]
	changed map[missKind]names
}

// sourceMisses holds the misses of one source, and the evidence of what they cost there.
type sourceMisses struct {
	prefills prefills
	sums     map[missClass]*missSums
}

// missClass keeps sizes apart, so that a miss far larger than any timed prompt can be left without a price.
type missClass struct {
	missKind
	size    int
	audited bool // the requests have an audited prompt time
}

type missSums struct {
	requests         int
	missed, uncached prefill.Work
	promptMs         float64 // the engine's own, in an audited class
}

// add takes every record, since any prompt shows how fast its source reads.
func (m *misses) add(r *accounting.Record) {
	if r.PromptTokens == nil {
		return
	}
	source := m.sources.at(r)
	source.prefills.add(r)
	if explain.MissedTokens(r) == 0 {
		return
	}
	kind := kindOfMiss(r)
	source.addMiss(kind, r)
	if kind.part == "" {
		return
	}
	if m.changed == nil {
		m.changed = map[missKind]names{}
	}
	parts := m.changed[kind]
	parts.add(r.Changed)
	m.changed[kind] = parts
}

func (s *sourceMisses) addMiss(kind missKind, r *accounting.Record) {
	cached := orZero(r.CachedTokens)
	promptMs := auditedPromptMs(r)
	class := missClass{kind, prefill.SizeClass(*r.PromptTokens - cached), promptMs != nil}
	if s.sums == nil {
		s.sums = map[missClass]*missSums{}
	}
	if s.sums[class] == nil {
		s.sums[class] = &missSums{}
	}
	sums := s.sums[class]
	sums.requests++
	sums.missed.Add(prefill.Between(cached, cached+explain.MissedTokens(r)))
	sums.uncached.Add(prefill.Between(cached, *r.PromptTokens))
	sums.promptMs += orZero(promptMs)
}

func (m *misses) result() []Miss {
	byKind := map[missKind]Miss{}
	for from, source := range m.sources {
		var curve *prefillCurve
		isOneSource := from.upstream != Other || from.model != Other
		if len(source.sums) > 0 && isOneSource {
			curve = source.prefills.curve()
		}
		for class, sums := range source.sums {
			miss := byKind[class.missKind]
			miss.add(sums, sums.lostMs(class, curve))
			byKind[class.missKind] = miss
		}
	}
	var result []Miss
	for kind, miss := range byKind {
		miss.Cause = kind.cause
		miss.Part = kind.part
		miss.Changed = maps.Clone(m.changed[kind])
		if miss.EstimatedLostMs != nil {
			miss.EstimatedLostMs = new(math.Round(*miss.EstimatedLostMs*10) / 10) // more digits would show the order of the sum
		}
		result = append(result, miss)
	}
	slices.SortFunc(result, func(a, b Miss) int {
		return cmp.Or(cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Part, b.Part))
	})
	return result
}

func (m *Miss) add(sums *missSums, lostMs *float64) {
	m.Requests += sums.requests
	m.Tokens += int(sums.missed.Tokens)
	if lostMs != nil {
		m.PricedRequests += sums.requests
		m.EstimatedLostMs = new(orZero(m.EstimatedLostMs) + *lostMs)
	}
}

// lostMs prefers the engine's own prompt time, which is what these very requests took, but for their queue.
// The curve, which may be nil, then says only how much of that went to the missed tokens.
func (s *missSums) lostMs(class missClass, curve *prefillCurve) *float64 {
	onCurve := curve != nil && class.size <= curve.largestSize
	switch {
	case class.audited && onCurve:
		allMs := float64(s.requests)*curve.FixedMs + curve.WorkMs(s.uncached)
		return new(s.promptMs * curve.WorkMs(s.missed) / allMs)
	case class.audited:
		return new(s.promptMs * s.missed.Tokens / s.uncached.Tokens)
	case onCurve:
		return new(curve.WorkMs(s.missed))
	}
	return nil
}
