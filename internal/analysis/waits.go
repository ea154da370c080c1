package analysis

import (
	"cmp"
	"maps"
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
	outcomes names
	ms       samples
}

func (w *waits) add(r *accounting.Record, ms *float64) {
	if ms != nil {
		w.outcomes.add(r.Outcome)
		w.ms.add(*ms, 1)
	}
}

// result is nil without requests.
func (w *waits) result() *Waits {
	if w.ms.count == 0 {
		return nil
	}
	return &Waits{Requests: w.ms.count, Outcomes: maps.Clone(w.outcomes), WaitMs: w.ms.distribution(fractional)}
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
func lowerBounds(measured, abandoned *Distribution) *LowerBounds {
	if abandoned == nil {
		return nil
	}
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
	before := OrZero(s.Of(measured))
	longer := slices.DeleteFunc(slices.Clone(abandoned.sorted), func(wait Sample) bool {
		return wait.Value <= before || wait.Value < explain.NoticeableMs
	})
	if len(longer) == 0 {
		return nil
	}
	pooled := pool(measured, longer)
	pooled.Max = max(pooled.Max, abandoned.Max) // unlike the samples, it is exact
	if after := s.Of(pooled); *after > before {
		return after
	}
	return nil
}

// pool describes the samples of d, which may be nil, together with some more.
func pool(d *Distribution, more []Sample) *Distribution {
	d = cmp.Or(d, &Distribution{})
	pooled := &Distribution{Count: d.Count, Max: d.Max, sorted: slices.Concat(d.sorted, more)}
	sum := d.Sum()
	for _, sample := range more {
		pooled.Count += sample.Count
		sum += sample.Value * float64(sample.Count)
	}
	pooled.Mean = tidy(sum / float64(pooled.Count))
	pooled.setPercentiles()
	return pooled
}
