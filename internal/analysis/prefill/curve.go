// Package prefill learns what reading a prompt costs an engine, from the times of prompts that it has read.
package prefill

import (
	"cmp"
	"math"
	"slices"
)

// Work measures the reading of some of a prompt's tokens. A token costs more the later it stands,
// since it attends to all those before it.
type Work struct {
	Tokens   float64
	Attended float64 // the sum of the tokens' positions
}

// Between is the work of reading the tokens from one position up to another.
func Between(from, to int) Work {
	tokens := float64(to - from)
	return Work{Tokens: tokens, Attended: tokens * float64(from+to) / 2}
}

// Add adds more work to w.
func (w *Work) Add(more Work) {
	w.Tokens += more.Tokens
	w.Attended += more.Attended
}

// SizeClass has three classes for each doubling, from 16 tokens to a million.
func SizeClass(tokens int) int {
	bounded := min(max(tokens, 16), 1<<20)
	return int(3 * math.Log2(float64(bounded)))
}

// Sample is some work, and the time that it took.
type Sample struct {
	Work
	Ms float64
}

// ByTime orders samples from the quickest.
func ByTime(a, b Sample) int {
	return cmp.Or(cmp.Compare(a.Ms, b.Ms), cmp.Compare(a.Tokens, b.Tokens), cmp.Compare(a.Attended, b.Attended))
}

// What Explains asks of a curve.
const (
	leastSamples  = 5
	leastSpread   = 3   // the most tokens over the fewest
	greatestOffBy = 0.3 // how far off the curve a sample may be, as a share of the curve's time
	leastOnCurve  = 0.7 // the share of the samples that must be that near
	leastRise     = 6   // the curve's rise over the median distance from it
)

// Curve gives the time of a prefill: FixedMs, and TokenMs × (1 + growth × position) for each token.
type Curve struct {
	FixedMs, TokenMs float64
	growth           float64
}

// WorkMs is the time of the work, without the fixed time.
func (c *Curve) WorkMs(w Work) float64 { return c.TokenMs * c.weigh(w) }

func (c *Curve) weigh(w Work) float64 { return w.Tokens + c.growth*w.Attended }

// offBy is the distance of a sample from the curve, as a share of the curve's time.
func (c *Curve) offBy(s Sample) float64 { return math.Abs(s.Ms/(c.FixedMs+c.WorkMs(s.Work)) - 1) }

// Fit returns the curve that suits the samples best, however badly. It sorts them by their tokens.
// Its time grows with the square of their number, so give it one for each class of size.
func Fit(samples []Sample) *Curve {
	slices.SortFunc(samples, func(a, b Sample) int { return cmp.Or(cmp.Compare(a.Tokens, b.Tokens), ByTime(a, b)) })
	// A token costs twice as much as the first at a position between a few hundred, on a CPU, and never.
	best := fitWithGrowth(samples, 0)
	for position := 128_000.0; position > 200; position /= 2 {
		if bent := fitWithGrowth(samples, 1/position); bent.misfit(samples) < best.misfit(samples) {
			best = bent
		}
	}
	return best
}

// fitWithGrowth takes the median of the slopes between all pairs of samples (Theil and Sen), which a few queued requests
// do not move. Pairs that lie far apart weigh more, since noise tilts their slopes less.
func fitWithGrowth(samples []Sample, growth float64) *Curve {
	c := &Curve{growth: growth}
	var slopes []weighted
	for i, a := range samples {
		for _, b := range samples[:i] {
			if distance := c.weigh(a.Work) - c.weigh(b.Work); distance != 0 {
				slopes = append(slopes, weighted{(a.Ms - b.Ms) / distance, math.Abs(distance)})
			}
		}
	}
	c.TokenMs = weightedMedian(slopes)

	// The quickest prefills show the fixed time best.
	var rests []weighted
	for _, s := range samples {
		rests = append(rests, weighted{s.Ms - c.WorkMs(s.Work), 1 / s.Ms})
	}
	c.FixedMs = max(weightedMedian(rests), 0)
	return c
}

// misfit counts a sample that is far off as no worse than one that is just off.
func (c *Curve) misfit(samples []Sample) float64 {
	if c.TokenMs <= 0 {
		return math.Inf(1)
	}
	sum := 0.0
	for _, s := range samples {
		sum += min(c.offBy(s), greatestOffBy)
	}
	return sum
}

// Explains is false if the samples are too few, too alike or too scattered to show what a token costs.
// It takes them as Fit left them.
func (c *Curve) Explains(samples []Sample) bool {
	if len(samples) < leastSamples || samples[len(samples)-1].Tokens < leastSpread*samples[0].Tokens {
		return false
	}
	var distancesMs []weighted
	var onCurve []Sample
	for _, s := range samples {
		distancesMs = append(distancesMs, weighted{math.Abs(s.Ms - c.FixedMs - c.WorkMs(s.Work)), 1})
		if c.offBy(s) <= greatestOffBy {
			onCurve = append(onCurve, s)
		}
	}
	if float64(len(onCurve)) < max(leastOnCurve*float64(len(samples)), leastSamples) {
		return false
	}
	riseMs := c.WorkMs(onCurve[len(onCurve)-1].Work) - c.WorkMs(onCurve[0].Work)
	return riseMs > leastRise*weightedMedian(distancesMs)
}

type weighted struct{ value, weight float64 }

// weightedMedian sorts the values. It is 0 without any.
func weightedMedian(values []weighted) float64 {
	slices.SortFunc(values, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	half := 0.0
	for _, v := range values {
		half += v.weight / 2
	}
	for _, v := range values {
		half -= v.weight
		if half <= 0 {
			return v.value
		}
	}
	return 0
}
