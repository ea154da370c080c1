package conversation

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
)

const (
	templateTokens = engines.TemplateTokens
	// keptHits is how many hits are remembered, so that an engine which restarts with other flags is learnt anew.
	keptHits = 64
	// So many different counts, with a common divisor of at least leastBlock, seldom have that by chance.
	leastSamples, leastBlock = 3, 16
	// maxCaches bounds the caches that are remembered. Clients choose the models' names.
	maxCaches = 4096
)

type caches map[cacheKey]*cache

// cacheKey has the API too, since an engine may report its cache on one API only.
type cacheKey struct {
	upstream   engine
	api, model string
}

// cache is what an upstream has been seen to do with one model's prompts.
type cache struct {
	reports  bool  // it has given a count
	smallest int   // of its counts above 0
	hits     []hit // the oldest first

	several       odds    // that there are several caches behind the address
	cutAt         int     // about the length at which it last cut a prompt, or 0
	tokensPerByte float32 // of the latest conversation that has shown it
	loads         loads
}

// hit is a count above 0.
type hit struct {
	count int
	opens bool // it was a first turn's, so it is of a prefix that conversations share

	// The rest is known only of a turn that changed nothing.
	follows bool
	rise    int           // above the parent's count, if that was a hit too
	offered int           // the parent's prompt and answer, or 0 if that is not known
	idle    time.Duration // that it outlived without being asked to, if it was of the conversation's own messages
	unasked bool          // it was of those messages, though they had no marker
}

func (cs caches) of(r *accounting.Record) *cache {
	key := cacheKey{engineOf(r), r.API, r.Model}
	c := cs[key]
	if c == nil {
		if len(cs) == maxCaches {
			clear(cs) // those in use are learnt again
		}
		c = &cache{smallest: math.MaxInt, several: 1}
		cs[key] = c
	}
	c.reports = c.reports || r.CachedTokens != nil
	return c
}

func (c *cache) addOpening(first *turn) { c.add(hit{count: first.hit(), opens: true}) }

// addFollowing takes the count of a turn that changed nothing.
func (c *cache) addFollowing(parent, next *turn) {
	h := hit{count: next.cached}
	// A count above all that the parent left is another request's doing, or a sum over passes.
	h.follows = next.cached <= parent.whole.tokens+parent.output+templateTokens
	if !h.follows {
		c.add(h)
		return
	}
	if parent.hit() > 0 {
		h.rise = next.cached - parent.hit()
	}
	if parent.output > 0 && !parent.summed {
		h.offered = parent.whole.tokens + parent.output
	}
	if next.cached > next.opening.tokens {
		h.unasked = !parent.prompt.asks.marksMessages
		if parent.prompt.asks.lifetime == 0 {
			h.idle = next.began.Sub(parent.began)
		}
	}
	c.add(h)
}

func (c *cache) add(h hit) {
	// A system prompt that is hit again and again teaches nothing new, and must not push out what does.
	if h.count <= 0 || slices.Contains(c.hits, h) {
		return
	}
	c.smallest = min(c.smallest, h.count)
	if len(c.hits) == keptHits {
		c.hits = slices.Delete(c.hits, 0, 1)
	}
	c.hits = append(c.hits, h)
}

func (c *cache) hasHit(match func(hit) bool) bool { return slices.ContainsFunc(c.hits, match) }

// healthy is what a healthy cache does with prefixes of about one length.
type healthy struct {
	engines.Cache
	// rounding is the most that it loses at a prefix's end, but for the template's part.
	rounding int
}

// healthy narrows what is known of the cache's kind by what the cache has done with prefixes of about this length.
func (c *cache) healthy(kind *engines.Cache, length int) healthy {
	block, isBlock := divisorOf(c.hits)
	if !isBlock {
		block = 0
	}
	h := healthy{Cache: kind.Given(c.smallest, block)}
	if h.StepGrows && c.takesSmallSteps() {
		h.StepGrows = false
		h.Gap = [2]int{}
	}
	var room [keptHits]hit
	hits := room[:0]
	for _, one := range c.hits {
		if !h.StepGrows || (2*one.count >= length && one.count <= length+templateTokens) {
			hits = append(hits, one)
		}
		h.OnRequest = h.OnRequest && !one.unasked
		if one.follows && h.Gap[0] < one.count && 2*one.count < h.Gap[0]+h.Gap[1] {
			h.Gap = [2]int{}
		}
	}
	if h.StepGrows {
		h.LargestStep = min(h.LargestStep, length/2)
	}
	step := max(stepOf(hits, &h.Cache), h.Step)
	h.rounding = step - 1
	if h.GivesUpStep && !keepsLastStep(hits, step) {
		h.rounding += step
	}
	if h.Uneven {
		// Its counts are rounded on top of its steps.
		h.rounding += h.Step
		h.Least += h.Step
	}
	return h
}

// takesSmallSteps reports whether its counts rise by less than those of any cache whose step grows.
func (c *cache) takesSmallSteps() bool {
	small := 0
	for _, h := range c.hits {
		if templateTokens < h.rise && h.rise < engines.LeastGrowingStep {
			small++
		}
	}
	return small >= leastSamples
}

// slack is the most that a healthy turn loses.
func (h *healthy) slack() int { return h.rounding + templateTokens }

// stepOf returns the most that a cache's step can be.
func stepOf(hits []hit, kind *engines.Cache) int {
	if kind.Uneven {
		return unevenStep(hits, kind.LargestStep)
	}
	divisor, isBlock := divisorOf(hits)
	if isBlock {
		return divisor
	}
	return min(cmp.Or(divisor, kind.LargestStep), kind.LargestStep)
}

// divisorOf returns the greatest common divisor of the counts, and whether that is too large to be chance.
func divisorOf(hits []hit) (divisor int, isBlock bool) {
	var room [leastSamples]int
	different := room[:0]
	for _, h := range hits {
		divisor = engines.CommonStep(divisor, h.count)
		if len(different) < leastSamples && !slices.Contains(different, h.count) {
			different = append(different, h.count)
		}
	}
	return divisor, len(different) == leastSamples && divisor >= leastBlock
}

// unevenStep goes by the rises of the count from turn to turn, each of which is some whole steps.
func unevenStep(hits []hit, largest int) int {
	var room [keptHits]int
	rises := room[:0]
	divisor := 0
	for _, h := range hits {
		if h.rise > templateTokens {
			rises = append(rises, h.rise)
			divisor = engines.CommonStep(divisor, h.rise)
		}
	}
	switch {
	case len(rises) < 2:
		return largest
	case divisor > largest:
		return divisor
	}
	// The very shortest is passed over, since a sum over passes that nobody announced can rise by any amount.
	slices.Sort(rises)
	return min(rises[1+len(rises)/16], largest)
}

// keepsLastStep reports whether hits often come within one step of all that the parent left. A few would not show
// that, since a retry hits what it left itself.
func keepsLastStep(hits []hit, step int) bool {
	var following, near int
	for _, h := range hits {
		if !h.follows {
			continue
		}
		following++
		if h.count <= h.offered && h.offered-h.count < step {
			near++
		}
	}
	return near >= 2 && 4*near >= following
}
