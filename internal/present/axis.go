package present

import (
	"math"
	"slices"
)

// axis places values between two coordinates. Its ticks are round numbers, and the first and the last are its ends.
type axis struct {
	ticks       []float64
	logarithmic bool
	from, to    float64
}

// linearAxis starts at zero, and leaves room beyond the highest value for a label.
func linearAxis(highest, from, to float64) axis {
	if highest <= 0 {
		highest = 1
	}
	highest *= 1.08
	step := roundUp(highest / 6)
	a := axis{from: from, to: to}
	for i := range int(math.Ceil(highest/step)) + 1 {
		a.ticks = append(a.ticks, float64(i)*step)
	}
	return a
}

// timeAxis is logarithmic for values that lie far apart, as when a queue takes TTFT from milliseconds to seconds.
func timeAxis(values []float64, from, to float64) axis {
	lowest, highest := slices.Min(values), slices.Max(values)
	if lowest <= 0 || highest < 30*lowest {
		return linearAxis(highest, from, to)
	}
	a := axis{logarithmic: true, from: from, to: to}
	for power := math.Floor(math.Log10(lowest)); power < math.Log10(1.3*highest)+1; power++ {
		a.ticks = append(a.ticks, math.Pow(10, power))
	}
	return a
}

// roundUp gives 1, 2 or 5 times a power of ten.
func roundUp(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= v {
			return factor * power
		}
	}
	return 10 * power
}

func (a axis) at(v float64) float64 {
	first, last := a.ticks[0], a.ticks[len(a.ticks)-1]
	share := (v - first) / (last - first)
	if a.logarithmic {
		share = math.Log(v/first) / math.Log(last/first)
	}
	return a.from + share*(a.to-a.from)
}
