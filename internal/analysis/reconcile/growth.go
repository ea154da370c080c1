package reconcile

import (
	"math"
	"slices"

	"github.com/tokwire/tokwire/internal/engines"
)

// growth is what one engine counted between two snapshots.
type growth struct {
	*engines.Counters
	before, after *Snapshot
}

// of returns the growth of the first of these metrics that the engine has.
// One that was missing before counts from zero, since an engine may make a series only when it is first used.
func (g *growth) of(names []string, suffix string) *float64 {
	for _, name := range names {
		name = g.Prefix + name + suffix
		if value, ok := g.after.sums[name]; ok {
			return new(value - g.before.sums[name])
		}
	}
	return nil
}

func (g *growth) meanMs(histogram []string) *float64 {
	return inMs(over(g.of(histogram, "_sum"), g.of(histogram, "_count")))
}

// itlMs is the engine's mean ITL per token. If the engine has no such histogram, its decode time is divided by the
// number of gaps: one before every token but each choice's first.
func (g *growth) itlMs(ours *Tally) *float64 {
	if !g.ITLPerStep && g.DecodeSeconds == nil {
		return g.meanMs(g.ITL)
	}
	seconds := g.of(g.DecodeSeconds, "")
	firstTokens := &ours.firstTokens
	if g.ITLPerStep {
		seconds = g.of(g.ITL, "_sum")
		firstTokens = g.of(g.TTFT, "_count")
	}
	tokens := g.of(g.Output, "")
	if tokens == nil || firstTokens == nil {
		return nil
	}
	return inMs(over(seconds, new(*tokens-*firstTokens)))
}

// cacheHitRate prefers a count of cached tokens to the cache's own lookups, which need not be one for each request.
func (g *growth) cacheHitRate() *float64 {
	cached := g.of(g.Cached, "")
	if cached == nil {
		return over(g.of(g.Hits, ""), g.of(g.Lookups, ""))
	}
	if uncached := g.of(g.Uncached, ""); uncached != nil {
		return over(cached, new(*cached+*uncached))
	}
	return over(cached, g.of(g.Prompt, ""))
}

// hitRateIsRecounted reports whether cacheHitRate rests on lookups, and some prompts were looked up more than once.
func (g *growth) hitRateIsRecounted() bool {
	if !g.RecountsLookups || g.of(g.Cached, "") != nil {
		return false
	}
	lookups := g.of(g.Lookups, "")
	prompt := g.of(g.Prompt, "")
	return lookups != nil && prompt != nil && *lookups > *prompt
}

func (g *growth) busyIn(s *Snapshot) (requests float64) {
	for _, name := range g.Busy {
		requests += s.sums[g.Prefix+name]
	}
	return requests
}

// rounding is the most by which the growth of any of these counts can be off.
func (g *growth) rounding(counts ...[]string) float64 {
	if !g.SixDigits {
		return 0
	}
	largest := 0.0
	for _, name := range slices.Concat(counts...) {
		largest = max(largest, g.after.sums[g.Prefix+name])
	}
	if largest < 1e6 {
		return 0
	}
	return math.Pow(10, math.Floor(math.Log10(largest))-5)
}
