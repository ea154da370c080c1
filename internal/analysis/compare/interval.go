package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// spread is the uncertainty of an estimate.
type spread struct {
	variance float64
	freedom  float64 // the degrees of freedom with which the variance is known
}

// plus is the spread of the difference of two independent estimates, with Welch's degrees of freedom.
func (s spread) plus(other spread) spread {
	sum := s.variance + other.variance
	if sum == 0 {
		return spread{0, s.freedom + other.freedom}
	}
	share := s.variance / sum
	return spread{sum, 1 / (share*share/s.freedom + (1-share)*(1-share)/other.freedom)}
}

// halfWidth is half of the 95% interval, by Student's t.
func (s spread) halfWidth() float64 {
	t := distuv.StudentsT{Sigma: 1, Nu: s.freedom}.Quantile(0.975)
	return t * math.Sqrt(s.variance)
}

// spreadOfMean needs two values or more.
func spreadOfMean(values []float64) spread {
	n := float64(len(values))
	return spread{stat.Variance(values, nil) / n, n - 1}
}

// spreadOfWhole is the spread of a run's figure, from how far its sections lie from it. The method is called sectioning.
func spreadOfWhole(whole estimate, sections []estimate, on scale) spread {
	var squares, weights float64
	for _, section := range sections {
		distance := on.of(section.value) - on.of(whole.value)
		squares += section.weight * distance * distance
		weights += section.weight
	}
	freedom := float64(len(sections) - 1)
	return spread{squares / weights / freedom, freedom}
}

// scale is that on which differences are taken. On the logarithmic one a difference is a ratio, and twice as slow
// is as far as twice as fast. Values with a zero among them need the linear one.
type scale struct{ linear bool }

func scaleFor(estimates ...[]estimate) scale {
	isZero := func(e estimate) bool { return e.value <= 0 }
	return scale{linear: slices.ContainsFunc(slices.Concat(estimates...), isZero)}
}

func (s scale) of(value float64) float64 {
	if s.linear {
		return value
	}
	return math.Log(value)
}

func (s scale) ofAll(estimates []estimate) []float64 {
	points := make([]float64, len(estimates))
	for i, e := range estimates {
		points[i] = s.of(e.value)
	}
	return points
}

func (s scale) value(point float64) float64 {
	if s.linear {
		return point
	}
	return math.Exp(point)
}

// difference is two points on a scale, and the spread of the distance between them.
type difference struct {
	on       scale
	from, to float64
	spread   spread
}

// change is the share by which the figure would have changed, if the distance were longer by offset.
func (d difference) change(offset float64) float64 {
	distance := d.to - d.from + offset
	if d.on.linear {
		return max(distance/d.from, -1)
	}
	return math.Expm1(min(distance, 50)) // JSON has no infinity
}

// differenceOfRuns needs two runs or more on one of the sides.
func differenceOfRuns(baseline, this []estimate, paired bool) difference {
	on := scaleFor(baseline, this)
	from := on.ofAll(baseline)
	to := on.ofAll(this)
	d := difference{on: on, from: stat.Mean(from, nil), to: stat.Mean(to, nil)}
	switch {
	case paired:
		distances := make([]float64, len(from))
		for i := range from {
			distances[i] = to[i] - from[i]
		}
		d.spread = spreadOfMean(distances)
	case len(from) == 1:
		d.spread = spreadAgainstOne(to)
	case len(to) == 1:
		d.spread = spreadAgainstOne(from)
	default:
		d.spread = spreadOfMean(from).plus(spreadOfMean(to))
	}
	return d
}

// spreadAgainstOne takes the single run of the other side to be as noisy as each of these.
func spreadAgainstOne(runs []float64) spread {
	s := spreadOfMean(runs)
	s.variance *= float64(1 + len(runs))
	return s
}

// differenceOfSections needs two sections or more on each side.
func differenceOfSections(baseline, this estimate, ofBaseline, ofThis []estimate) difference {
	on := scaleFor([]estimate{baseline, this}, ofBaseline, ofThis)
	s := spreadOfWhole(baseline, ofBaseline, on).plus(spreadOfWhole(this, ofThis, on))
	return difference{on: on, from: on.of(baseline.value), to: on.of(this.value), spread: s}
}

// growthToTell is by what factor the units must grow to tell the change from another in four tries of five, if it is
// as it seems. Two changes that are closer than half the margin are taken to be that far apart.
func (d difference) growthToTell(other float64) float64 {
	const deviations = 1.96 + 0.84 // for the interval, and for those four in five
	deviation := math.Sqrt(d.spread.variance)
	room := math.Abs(d.to - d.from - math.Log1p(other))
	if d.on.linear {
		deviation /= d.from
		room = math.Abs(d.change(0) - other)
	}
	ratio := deviations * deviation / max(room, Margin/2)
	return ratio * ratio
}
