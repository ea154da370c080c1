package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// Miss sums the cache misses that have one cause and, if that is a change, one kind of part.
type Miss struct {
	Cause    string         `json:"cause"`          // the records' cache_miss
	Part     string         `json:"part,omitempty"` // that changed: model, tools, system, settings or messages
	Requests int            `json:"requests"`
	Tokens   int            `json:"tokens"`            // that were read again
	Changed  map[string]int `json:"changed,omitempty"` // requests, by the part with its index

	// EstimatedLostMs is the TTFT that PricedRequests of them lost together, which is their part lost_cache in why.
	// For the rest the evidence is too thin. It leaves out the delay to other requests.
	EstimatedLostMs *float64 `json:"estimated_lost_ms,omitempty"`
	PricedRequests  int      `json:"priced_requests"` // those that have a price
}

type missKind struct{ cause, part string }

// misses accumulates the Misses of a report.
type misses map[missKind]*missSums

type missSums struct {
	places  []int
	tokens  int
	changed names
}

func (m *misses) add(e history.Entry) {
	tokens := explain.MissedTokens(e.Record)
	if tokens == 0 {
		return
	}
	kind := missKind{cause: history.Clip(e.CacheMiss)}
	if e.CacheMiss == accounting.MissChanged {
		kind.part = partKind(e.Changed)
	}
	kind = bounded(*m, kind, MaxNames, missKind{cause: Other})
	sums := at(m, kind)
	sums.places = append(sums.places, e.Place)
	sums.tokens += tokens
	if kind.part != "" {
		sums.changed.add(e.Changed)
	}
}

func (m misses) result(causes *Causes) []Miss {
	var result []Miss
	for kind, sums := range m {
		miss := Miss{Cause: kind.cause, Part: kind.part, Requests: len(sums.places), Tokens: sums.tokens, Changed: sums.changed}
		lostMs := 0.0
		for _, place := range sums.places {
			if ms := causes.lostCacheMs(place); ms > 0 {
				miss.PricedRequests++
				lostMs += ms
			}
		}
		if miss.PricedRequests > 0 {
			miss.EstimatedLostMs = new(math.Round(lostMs*10) / 10) // more digits would show the order of the sum
		}
		result = append(result, miss)
	}
	slices.SortFunc(result, func(a, b Miss) int {
		return cmp.Or(cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Part, b.Part))
	})
	return result
}
