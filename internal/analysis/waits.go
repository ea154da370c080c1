package analysis

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
)

// Waits describes the requests that ended in one kind of wait.
type Waits struct {
	Requests int            `json:"requests"`
	Outcomes map[string]int `json:"outcomes"` // the requests, by their outcome
	WaitMs   *Distribution  `json:"wait_ms"`  // how long each waited
}

// Count takes nil for none.
func (w *Waits) Count() int {
	if w == nil {
		return 0
	}
	return w.Requests
}

// waits accumulates a Waits.
type waits struct {
	Outcomes names `json:",omitempty"`
	Ms       samples
}

func (w *waits) add(r *accounting.Record, ms *float64) {
	if ms != nil {
		w.Outcomes.add(r.Outcome)
		w.Ms.add(*ms, 1)
	}
}

// result is nil without requests.
func (w *waits) result() *Waits {
	if w.Ms.Count == 0 {
		return nil
	}
	return &Waits{Requests: w.Ms.Count, Outcomes: w.Outcomes, WaitMs: w.Ms.distribution()}
}

// LowerBounds holds the least that a distribution's statistics would be, had no request been given up.
// A statistic that those requests would not raise is nil.
type LowerBounds struct {
	Mean *float64 `json:"mean,omitempty"`
	P50  *float64 `json:"p50,omitempty"`
	P90  *float64 `json:"p90,omitempty"`
	P99  *float64 `json:"p99,omitempty"`
	Max  *float64 `json:"max,omitempty"`
}

func (s Statistic) lowerBound(b *LowerBounds) *float64 {
	if b == nil {
		return nil
	}
	return [...]*float64{b.Mean, b.P50, b.P90, b.P99, b.Max}[s]
}

// lowerBounds takes each abandoned wait as a sample, though the true one would have been longer.
// It is nil if that raises nothing.
func lowerBounds(measured *Distribution, waits *samples) *LowerBounds {
	abandoned := waits.distribution()
	if abandoned == nil {
		return nil
	}
	measured = cmp.Or(measured, &Distribution{})
	b := LowerBounds{
		Mean: Mean.raised(measured, abandoned),
		P50:  P50.raised(measured, abandoned),
		P90:  P90.raised(measured, abandoned),
		P99:  P99.raised(measured, abandoned),
		Max:  Max.raised(measured, abandoned),
	}
	if b == (LowerBounds{}) {
		return nil
	}
	return &b
}

// raised takes the statistic again, with the waits that are longer than it. A shorter wait does not say on which side
// its request would have fallen, and a crowd of them would hide the long ones.
func (s Statistic) raised(measured, abandoned *Distribution) *float64 {
	before := *s.Of(measured)
	pooled := slices.Clone(measured.sorted)
	sum := measured.Sum()
	for _, wait := range abandoned.sorted {
		if wait.Value > before && wait.Value >= explain.NoticeableMs {
			pooled = append(pooled, wait)
			sum += wait.Value * float64(wait.Count)
		}
	}
	if len(pooled) == len(measured.sorted) {
		return nil
	}
	if after := s.Of(newDistribution(pooled, sum, max(measured.Max, abandoned.Max))); *after > before {
		return after
	}
	return nil
}
