package plan

import (
	"cmp"
	"math"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

// Figures are those of some requests. T is a number, or an [Estimate]. What the requests do not have is absent.
type Figures[T any] struct {
	TTFTMs                *Percentiles[T] `json:"ttft_ms,omitempty"` // of the streams
	TPOTMs                *Percentiles[T] `json:"tpot_ms,omitempty"`
	OutputTokensPerSecond *T              `json:"output_tokens_per_second,omitempty"`
	CacheHitRate          *T              `json:"cache_hit_rate,omitempty"`
	Goodput               *T              `json:"goodput,omitempty"` // the share of the requests that meet the SLO
}

// Percentiles are those of a time.
type Percentiles[T any] struct {
	P50 T `json:"p50"`
	P90 T `json:"p90"`
	P99 T `json:"p99"`
}

// The figures, as places in a vector.
const (
	ttftP50 = iota
	ttftP90
	ttftP99
	tpotP50
	tpotP90
	tpotP99
	throughput
	hitRate
	goodput
	figures
)

// vector has NaN for a figure that is not known.
type vector [figures]float64

// layOut gives each figure that the vector has.
func layOut[T any](v vector, at func(figure int) T) *Figures[T] {
	one := func(figure int) *T {
		if math.IsNaN(v[figure]) {
			return nil
		}
		return new(at(figure))
	}
	three := func(first int) *Percentiles[T] {
		if math.IsNaN(v[first]) {
			return nil
		}
		return &Percentiles[T]{at(first), at(first + 1), at(first + 2)}
	}
	return &Figures[T]{three(ttftP50), three(tpotP50), one(throughput), one(hitRate), one(goodput)}
}

func (v vector) numbers() *Figures[float64] {
	return layOut(v, func(figure int) float64 { return round(v[figure]) })
}

// from gives how far figures are from the recorded ones: a time or a rate as a share, and a share as the difference.
func (v vector) from(recorded vector) vector {
	for figure := range v {
		v[figure] -= recorded[figure]
		if figure < hitRate {
			v[figure] /= recorded[figure]
		}
	}
	return v
}

// usual gives the median of each figure over some plays.
func (w *workload) usual(places []int, plays []*play, slo analysis.SLO) (v vector) {
	var values [figures][]float64
	for _, p := range plays {
		for figure, value := range w.measure(places, p.played, slo) {
			values[figure] = append(values[figure], value)
		}
	}
	for figure := range v {
		v[figure] = traffic.Quantile(values[figure], 0.5)
	}
	return v
}

// errors are those of a play with nothing changed.
func (p *play) errors(places []int) vector {
	return p.measure(places, p.played, nil).from(p.measure(places, p.recorded, nil))
}

func round(v float64) float64 { return math.Round(v*1e4) / 1e4 }

// outcome is what a client saw, in a record or in a play. A time that it could not see is 0.
type outcome struct {
	sent, end              float64
	ttftMs, tpotMs         float64
	prompt, cached, output int
	gaveUp                 bool
}

func (w *workload) recorded(i int) outcome {
	r := &w.requests[i]
	return outcome{
		sent: r.AtMs, end: r.EndMs(), ttftMs: analysis.OrZero(r.Record.TTFTMs), tpotMs: analysis.OrZero(analysis.TPOTMs(r.Record)),
		prompt: r.Prompt, cached: analysis.OrZero(r.Record.CachedTokens), output: analysis.OrZero(r.Record.OutputTokens),
		gaveUp: r.Record.Outcome != accounting.OK && r.Record.Outcome != "",
	}
}

func (p *play) played(i int) outcome {
	j := &p.jobs[i]
	o := outcome{sent: j.sent, end: j.end, prompt: j.prompt, cached: j.cached, output: j.made, gaveUp: j.gaveUp}
	if p.requests[i].Record.Stream && j.first > 0 {
		o.ttftMs = j.first - j.sent
		if j.made > 1 {
			o.tpotMs = (j.end - j.first) / float64(j.made-1)
		}
	}
	return o
}

// limits are the bounds of an SLO, which are infinite where it has none.
type limits struct{ ttftMs, tpotMs, durationMs float64 }

func limitsOf(slo analysis.SLO) limits {
	of := func(f analysis.Figure) float64 { return cmp.Or(slo.Limit(f), math.Inf(1)) }
	return limits{of(analysis.TTFT), of(analysis.TPOT), of(analysis.Duration)}
}

func (o *outcome) meets(l limits) bool {
	return o.ttftMs <= l.ttftMs && o.tpotMs <= l.tpotMs && o.end-o.sent <= l.durationMs
}

// measure takes the figures of the requests in these places.
func (w *workload) measure(places []int, outcomeOf func(int) outcome, slo analysis.SLO) (v vector) {
	ttfts, tpots := make([]float64, 0, len(places)), make([]float64, 0, len(places))
	limits := limitsOf(slo)
	var prompt, cached, output, good float64
	start, end := math.Inf(1), 0.0
	for _, i := range places {
		o := outcomeOf(i)
		start, end = min(start, o.sent), max(end, o.end)
		output += float64(o.output)
		if o.ttftMs > 0 {
			ttfts = append(ttfts, o.ttftMs)
		}
		if o.tpotMs > 0 {
			tpots = append(tpots, o.tpotMs)
		}
		if o.gaveUp {
			continue
		}
		prompt += float64(o.prompt)
		cached += float64(o.cached)
		if o.meets(limits) {
			good++
		}
	}
	for figure := range v {
		v[figure] = math.NaN()
	}
	for first, times := range map[int][]float64{ttftP50: ttfts, tpotP50: tpots} {
		if len(times) > 0 {
			v[first], v[first+1], v[first+2] = traffic.Quantile(times, 0.5), traffic.Quantile(times, 0.9), traffic.Quantile(times, 0.99)
		}
	}
	if end > start {
		v[throughput] = 1000 * output / (end - start)
	}
	if w.showsCache {
		v[hitRate] = cached / prompt
	}
	if len(slo) > 0 {
		v[goodput] = good / float64(len(places))
	}
	return v
}
