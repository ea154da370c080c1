package analysis

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
)

// cache sums the prompt tokens of one model on one upstream, and the cached and the reusable ones among them.
type cache struct {
	Prompt, Cached, Reusable, Missed int
	// IsReported says that the model reports its cache. A miss shows that too, even if every count was a zero left out.
	IsReported bool
}

func (c *cache) merge(other cache) {
	c.Prompt += other.Prompt
	c.Cached += other.Cached
	c.Reusable += other.Reusable
	c.Missed += other.Missed
	c.IsReported = c.IsReported || other.IsReported
}

// caches tells upstreams and models apart, since each either reports its cached tokens or does not.
type caches map[string]*cache

func (c *caches) add(r *accounting.Record) {
	if r.PromptTokens == nil {
		return
	}
	reusable, _ := explain.ReusableTokens(r)
	showsMiss := r.CacheMiss != "" && r.CacheMiss != accounting.MissCut // only a cut is seen without a count
	entry(c, r.Upstream+" "+r.Model).merge(cache{
		Prompt: *r.PromptTokens, Cached: OrZero(r.CachedTokens), Reusable: reusable, Missed: explain.MissedTokens(r),
		IsReported: r.CachedTokens != nil || showsMiss,
	})
}

// reported sums the models that report their cache, here or in all. Only there is a missing count a miss, and not unknown.
func (c caches) reported(all caches) (sum cache) {
	for name, one := range c {
		if one.IsReported || (all[name] != nil && all[name].IsReported) {
			sum.merge(*one)
		}
	}
	return sum
}

func (c caches) hitRate(all caches) *float64 {
	sum := c.reported(all)
	return Ratio(sum.Cached, sum.Prompt)
}
