package traffic

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
)

// Repeat is a request as it was sent again.
type Repeat struct {
	Record *accounting.Record // nil if it was never sent
	LateMs float64
}

// Replay compares requests that were sent again with their originals.
type Replay struct {
	Load    float64 `json:"load"`     // how many times as fast the arrivals came
	Sent    int     `json:"sent"`     // requests
	Unsent  int     `json:"unsent"`   // because the replay was stopped
	LeftOut int     `json:"left_out"` // records that were refused, made no text, or have no counts
	Pairs   int     `json:"pairs"`    // requests that ended ok both times; the figures are of those

	LateP50Ms float64 `json:"late_p50_ms"` // how long after its time a request was sent
	LateP99Ms float64 `json:"late_p99_ms"`
	LateMaxMs float64 `json:"late_max_ms"`

	PromptTokens Pair  `json:"prompt_tokens"` // in all
	OutputTokens Pair  `json:"output_tokens"`
	CacheHitRate *Pair `json:"cache_hit_rate,omitempty"` // absent unless both sides count cached tokens

	TTFTMs     *Paired `json:"ttft_ms,omitempty"`
	TPOTMs     *Paired `json:"tpot_ms,omitempty"`
	DurationMs *Paired `json:"duration_ms,omitempty"`
}

// Pair is a figure of the originals and of their repeats.
type Pair struct {
	Original float64 `json:"original"`
	Replayed float64 `json:"replayed"`
}

// Paired compares a time over the requests that have it on both sides.
type Paired struct {
	P50 Pair `json:"p50"`
	P99 Pair `json:"p99"`
	// MedianRatio is that of each request's time to its original's.
	MedianRatio float64 `json:"median_ratio"`
}

// Compare takes one repeat for each request.
func (t *Traffic) Compare(repeats []Repeat, load float64) *Replay {
	c := &Replay{Load: load, LeftOut: t.LeftOut}
	var late []float64
	var pairs [][2]*accounting.Record
	var cached Pair
	showsCache := false
	for i, repeat := range repeats {
		original, again := t.Requests[i].Record, repeat.Record
		if again == nil {
			c.Unsent++
			continue
		}
		late = append(late, repeat.LateMs)
		if original.Outcome != accounting.OK || again.Outcome != accounting.OK {
			continue
		}
		pairs = append(pairs, [2]*accounting.Record{original, again})
		c.PromptTokens.add(original.PromptTokens, again.PromptTokens)
		c.OutputTokens.add(original.OutputTokens, again.OutputTokens)
		cached.add(original.CachedTokens, again.CachedTokens)
		showsCache = showsCache || again.CachedTokens != nil
	}
	c.Sent, c.Pairs = len(late), len(pairs)
	c.LateP50Ms, c.LateP99Ms, c.LateMaxMs = Quantile(late, 0.5), Quantile(late, 0.99), Quantile(late, 1)
	if showsCache && t.ShowsCache && c.PromptTokens.Replayed > 0 {
		c.CacheHitRate = &Pair{cached.Original / c.PromptTokens.Original, cached.Replayed / c.PromptTokens.Replayed}
	}
	c.TTFTMs = paired(pairs, func(r *accounting.Record) *float64 { return r.TTFTMs })
	c.TPOTMs = paired(pairs, analysis.TPOTMs)
	c.DurationMs = paired(pairs, func(r *accounting.Record) *float64 { return r.DurationMs })
	return c
}

func (p *Pair) add(original, replayed *int) {
	p.Original += float64(analysis.OrZero(original))
	p.Replayed += float64(analysis.OrZero(replayed))
}

func paired(pairs [][2]*accounting.Record, timeOf func(*accounting.Record) *float64) *Paired {
	var originals, repeats, ratios []float64
	for _, pair := range pairs {
		if original, again := analysis.OrZero(timeOf(pair[0])), analysis.OrZero(timeOf(pair[1])); original > 0 && again > 0 {
			originals = append(originals, original)
			repeats = append(repeats, again)
			ratios = append(ratios, again/original)
		}
	}
	if len(ratios) == 0 {
		return nil
	}
	at := func(q float64) Pair { return Pair{Quantile(originals, q), Quantile(repeats, q)} }
	return &Paired{P50: at(0.5), P99: at(0.99), MedianRatio: Quantile(ratios, 0.5)}
}

// Quantile sorts the values, and interpolates between the two nearest. It is 0 without any.
func Quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	place := q * float64(len(values)-1)
	below := int(place)
	above := min(below+1, len(values)-1)
	return values[below] + (place-float64(below))*(values[above]-values[below])
}
