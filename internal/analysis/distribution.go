package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"gonum.org/v1/gonum/stat"

	"github.com/tokwire/tokwire/internal/history"
)

const (
	// ExactSamples is how many values are kept as they are. Beyond it, percentiles come from a sketch.
	ExactSamples = 4096
	// SketchError is the sketch's greatest relative error.
	SketchError = 0.001
	// leastSample is a nanosecond. Smaller values count as zero, which bounds the size of the sketch.
	leastSample = 1e-6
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

// describe keeps every value, and takes negative ones too. It is nil without values.
func describe(values []float64) *Distribution {
	if len(values) == 0 {
		return nil
	}
	d := &Distribution{Count: len(values), Mean: tidy(stat.Mean(values, nil)), Max: tidy(slices.Max(values))}
	for _, v := range values {
		d.sorted = append(d.sorted, Sample{v, 1})
	}
	d.setPercentiles()
	return d
}

// samples collects one figure in bounded memory.
type samples struct {
	count         int
	sum, min, max float64
	exact         []Sample
	sketch        *ddsketch.DDSketch
	error         float64 // of the exact values, if they came from digests
}

func (s *samples) add(value float64, count int) {
	valid := value >= 0 && value <= history.MaxFigure // false for NaN too
	if !valid || count <= 0 {
		return
	}
	if s.count == 0 || value < s.min {
		s.min = value
	}
	s.max = max(s.max, value)
	s.count += count
	s.sum += value * float64(count)
	if s.sketch != nil {
		s.addToSketch(Sample{value, count})
		return
	}
	s.exact = append(s.exact, Sample{value, count})
	if len(s.exact) > ExactSamples {
		bins, _ := mapping.NewCubicallyInterpolatedMapping(SketchError) // fails only for an error outside 0 to 1
		s.sketch = ddsketch.NewDDSketchFromStoreProvider(bins, store.DenseStoreConstructor)
		for _, sample := range s.exact {
			s.addToSketch(sample)
		}
		s.exact = nil
	}
}

func (s *samples) addToSketch(sample Sample) {
	if sample.Value < leastSample {
		sample.Value = 0
	}
	_ = s.sketch.AddWithCount(sample.Value, float64(sample.Count)) // add has checked the range
}

func (s *samples) merge(other *samples) {
	sum := s.sum + other.sum // a sketch's values are rounded
	for _, sample := range other.exact {
		s.add(sample.Value, sample.Count)
	}
	if other.sketch != nil {
		other.sketch.ForEach(func(value, count float64) (stop bool) {
			s.add(min(max(value, other.min), other.max), int(count))
			return false
		})
	}
	s.sum = sum
}

// addKnown adds a value that a record may lack.
func addKnown[T int | float64](s *samples, value *T) {
	if value != nil {
		s.add(float64(*value), 1)
	}
}

// valueKind says whether samples are whole numbers, to which the sketch's values can be rounded.
type valueKind int

const (
	fractional valueKind = iota
	integral
)

// distribution is nil without samples.
func (s *samples) distribution(kind valueKind) *Distribution {
	if s.count == 0 {
		return nil
	}
	d := &Distribution{Count: s.count, Mean: tidy(s.sum / float64(s.count)), Max: tidy(s.max), Error: s.error, sorted: slices.Clone(s.exact)}
	if kind == integral && s.error > 0 {
		for i := range d.sorted {
			d.sorted[i].Value = math.Round(d.sorted[i].Value)
		}
	}
	if s.sketch != nil {
		d.Error = SketchError
		s.sketch.ForEach(func(value, count float64) (stop bool) {
			if kind == integral && value < 0.5/SketchError { // here only one whole number is within the error
				value = math.Round(value)
			}
			d.sorted = append(d.sorted, Sample{min(max(value, s.min), s.max), int(count)})
			return false
		})
	}
	d.setPercentiles()
	return d
}

// setPercentiles sorts the samples, and takes the percentiles from them.
func (d *Distribution) setPercentiles() {
	slices.SortFunc(d.sorted, func(a, b Sample) int { return cmp.Compare(a.Value, b.Value) })
	d.P50 = tidy(d.quantile(0.5))
	d.P90 = tidy(d.quantile(0.9))
	d.P99 = tidy(d.quantile(0.99))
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
