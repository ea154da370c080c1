package analysis

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Distribution describes the samples of one figure. Count, Mean and Max are always exact.
type Distribution struct {
	Count int     `json:"count"` // the number of samples
	Mean  float64 `json:"mean"`
	P50   float64 `json:"p50"`
	P90   float64 `json:"p90"`
	P99   float64 `json:"p99"`
	Max   float64 `json:"max"`
	// Error is the greatest relative error of the percentiles, if they have one.
	Error float64 `json:"percentile_error,omitempty"`

	sorted []Sample
}

// Sample is a value and how often it occurred.
type Sample struct {
	Value float64
	Count int
}

// Samples returns the values in rising order, each within Error of the truth.
func (d *Distribution) Samples() []Sample { return d.sorted }

// Sum adds the samples up.
func (d *Distribution) Sum() float64 { return d.Mean * float64(d.Count) }

// newDistribution sorts the values. It is told their sum and their maximum, since a sketch's values are rounded.
func newDistribution(values []Sample, sum, most float64) *Distribution {
	slices.SortFunc(values, func(a, b Sample) int { return cmp.Compare(a.Value, b.Value) })
	d := &Distribution{Max: tidy(most), sorted: values}
	for _, sample := range values {
		d.Count += sample.Count
	}
	d.Mean = tidy(sum / float64(d.Count))
	d.P50 = tidy(d.quantile(0.5))
	d.P90 = tidy(d.quantile(0.9))
	d.P99 = tidy(d.quantile(0.99))
	return d
}

// describe keeps every value, and takes negative ones too. It is nil without values.
func describe(values []float64) *Distribution {
	if len(values) == 0 {
		return nil
	}
	var all []Sample
	for _, v := range values {
		all = append(all, Sample{v, 1})
	}
	return newDistribution(all, floats.Sum(values), slices.Max(values))
}

// quantile interpolates between the two nearest ranks, as numpy and so vllm bench serve do.
func (d *Distribution) quantile(q float64) float64 {
	rank, fraction := math.Modf(q * float64(d.Count-1))
	below := d.at(int(rank))
	return below + fraction*(d.at(int(rank)+1)-below)
}

// at returns the value with this rank, counted from 0.
func (d *Distribution) at(rank int) float64 {
	for _, sample := range d.sorted {
		rank -= sample.Count
		if rank < 0 {
			return sample.Value
		}
	}
	return d.sorted[len(d.sorted)-1].Value
}

// Statistic is one of the numbers that sum up a distribution.
type Statistic int

// The statistics, in the order in which they are shown.
const (
	Mean Statistic = iota
	P50
	P90
	P99
	Max
)

func (s Statistic) String() string { return [...]string{"mean", "p50", "p90", "p99", "max"}[s] }

// Of is nil without a distribution.
func (s Statistic) Of(d *Distribution) *float64 {
	if d == nil {
		return nil
	}
	return [...]*float64{&d.Mean, &d.P50, &d.P90, &d.P99, &d.Max}[s]
}

// tidy drops the digits that only floating point put there, so that the order of records does not show.
func tidy(v float64) float64 { return math.Round(v*1e6) / 1e6 }

// Ratio is nil where it is undefined.
func Ratio[T int | float64](part, whole T) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(tidy(float64(part) / float64(whole)))
}
