package analysis

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// served is one model on one upstream. Each either reports its cached tokens or does not.
type served struct{ upstream, model string }

// cache sums the prompt tokens of one served model, and the cached and the reusable ones among them.
type cache struct {
	prompt, reusable, missedTokens int
	cached                         total
	missed                         bool
}

// caches holds the first MaxNames served models apart, and the rest together.
type caches map[served]*cache

func (c *caches) at(from served) *cache {
	if *c == nil {
		*c = caches{}
	}
	if (*c)[from] == nil && len(*c) >= MaxNames {
		from = served{Other, Other}
	}
	if (*c)[from] == nil {
		(*c)[from] = &cache{}
	}
	return (*c)[from]
}

func (c *caches) add(r *accounting.Record) {
	if r.PromptTokens == nil {
		return
	}
	sums := c.at(served{history.Clip(r.Upstream), history.Clip(r.Model)})
	sums.prompt += *r.PromptTokens
	sums.cached.add(r.CachedTokens)
	reusable, _ := explain.ReusableTokens(r)
	sums.reusable += reusable
	sums.missedTokens += explain.MissedTokens(r)
	sums.missed = sums.missed || (r.CacheMiss != "" && r.CacheMiss != accounting.MissCut)
}

// reported says whether the model reports its cache. A miss shows that too, even if every count was a zero left out.
// Only a cut is seen without a count.
func (c *cache) reported() bool { return c != nil && (c.cached.known || c.missed) }

// hitRate takes a missing count as a miss only where hits are reported: some servers leave out a zero.
func (c caches) hitRate(all caches) *float64 {
	var prompt, cached int
	for from, sums := range c {
		if sums.reported() || all[from].reported() {
			prompt += sums.prompt
			cached += sums.cached.sum
		}
	}
	return Ratio(cached, prompt)
}

// reuse sums the reusable and the missed tokens, over the models on which any miss would show.
func (c caches) reuse() (reusable, missed int) {
	for _, sums := range c {
		if sums.reported() {
			reusable += sums.reusable
			missed += sums.missedTokens
		}
	}
	return reusable, missed
}
