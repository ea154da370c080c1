package analysis

import (
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/tokwire/tokwire/internal/history"
)

const (
	// ExactSamples is how many values are kept as they are. Beyond it, percentiles come from a sketch.
	ExactSamples = 4096
	// SketchError is the sketch's greatest relative error.
	SketchError = 0.001
	// DigestError is that of a percentile that comes from digests. Counts and sums are exact.
	DigestError = 0.01
	// leastSample is a nanosecond. Smaller values count as zero, which bounds the size of the sketch.
	leastSample = 1e-6
)

// samples collects one figure in bounded memory. Its values are exact, or in a sketch, or packed for a digest.
type samples struct {
	Count         int     `json:",omitempty"`
	Sum, Min, Max float64 `json:",omitempty"`
	HasFractions  bool    `json:",omitempty"`
	Packed        []byte  `json:",omitempty"`

	exact  []Sample
	sketch *ddsketch.DDSketch
}

// newSketch keeps values to within SketchError, or DigestError.
func newSketch(forDigest bool) *ddsketch.DDSketch {
	// The mappings fail only for an error outside 0 to 1.
	var bins mapping.IndexMapping
	if forDigest {
		const ratio = (1 + DigestError) / (1 - DigestError)
		bins, _ = mapping.NewLogarithmicMappingWithGamma(ratio, -math.Log(leastSample)/math.Log(ratio))
	} else {
		bins, _ = mapping.NewCubicallyInterpolatedMapping(SketchError)
	}
	return ddsketch.NewDDSketchFromStoreProvider(bins, store.DenseStoreConstructor)
}

// addKnown adds a value that a record may lack.
func addKnown[T int | float64](s *samples, value *T) {
	if value != nil {
		s.add(float64(*value), 1)
	}
}

func (s *samples) add(value float64, count int) {
	valid := value >= 0 && value <= history.MaxFigure // false for NaN too
	if valid && count > 0 {
		s.count(&samples{Count: count, Sum: value * float64(count), Min: value, Max: value, HasFractions: value != math.Trunc(value)})
		s.keep(Sample{value, count})
	}
}

// count adds all of other but its values.
func (s *samples) count(other *samples) {
	if s.Count == 0 || other.Min < s.Min {
		s.Min = other.Min
	}
	s.Max = max(s.Max, other.Max)
	s.Count += other.Count
	s.Sum += other.Sum
	s.HasFractions = s.HasFractions || other.HasFractions
}

func (s *samples) keep(sample Sample) {
	if s.sketch == nil {
		s.exact = append(s.exact, sample)
		if len(s.exact) > ExactSamples {
			s.moveTo(newSketch(false))
		}
		return
	}
	if sample.Value < leastSample {
		sample.Value = 0
	}
	_ = s.sketch.AddWithCount(sample.Value, float64(sample.Count)) // add has checked the range
}

func (s *samples) moveTo(sketch *ddsketch.DDSketch) {
	values := s.values()
	s.exact = nil
	s.sketch = sketch
	for _, sample := range values {
		s.keep(sample)
	}
}

func (s *samples) values() []Sample {
	values := slices.Clone(s.exact)
	if s.sketch != nil {
		s.sketch.ForEach(func(value, count float64) (stop bool) {
			values = append(values, Sample{min(max(value, s.Min), s.Max), int(count)})
			return false
		})
	}
	return values
}

// pack leaves samples that can be stored and merged, and nothing else.
func (s *samples) pack() {
	s.moveTo(newSketch(true))
	s.sketch.Encode(&s.Packed, true)
	s.sketch = nil
}

// merge takes either only packed samples, or none.
func (s *samples) merge(other *samples) {
	if other.Count == 0 {
		return
	}
	s.count(other)
	for _, sample := range other.values() {
		s.keep(sample)
	}
	if other.Packed == nil {
		return
	}
	if s.sketch == nil {
		s.sketch = newSketch(true)
	}
	_ = s.sketch.DecodeAndMergeWith(other.Packed) // A stored digest has passed its checksum.
}

// distribution is nil without samples.
func (s *samples) distribution() *Distribution {
	if s.Count == 0 {
		return nil
	}
	values := s.values()
	relativeError := 0.0
	if s.sketch != nil {
		relativeError = tidy(s.sketch.RelativeAccuracy())
	}
	for i, sample := range values {
		// Only one whole number is within the sketch's error of a small value, and a digest's error is far beyond rounding.
		if !s.HasFractions && (sample.Value < 0.5/SketchError || relativeError == DigestError) {
			values[i].Value = math.Round(sample.Value)
		}
	}
	d := newDistribution(values, s.Sum, s.Max)
	d.Error = relativeError
	return d
}
