package fleet

import (
	"cmp"
	"math"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// caches pools the replicas of one model, since one that is never hit shows nothing of its cache.
type caches map[cacheKey]*cache

type cacheKey struct{ engine, api, model string }

type cache struct {
	reports           bool
	smallest, divisor int // of its counts above 0
}

func keyOf(r *accounting.Record) cacheKey { return cacheKey{r.Engine, r.API, r.Model} }

func (cs caches) add(r *accounting.Record) {
	c := cs[keyOf(r)]
	if c == nil {
		c = &cache{smallest: math.MaxInt}
		cs[keyOf(r)] = c
	}
	if r.CachedTokens == nil {
		return
	}
	c.reports = true
	if count := *r.CachedTokens; count > 0 {
		c.smallest = min(c.smallest, count)
		c.divisor = engines.CommonStep(c.divisor, count)
	}
}

// missed reports whether a healthy cache that had seen a prompt of so many tokens would have hit more.
func (cs caches) missed(r *accounting.Record, parentTokens int) bool {
	c := cs[keyOf(r)]
	// Some servers leave out a count of 0, but the count also comes only with the final usage.
	isCounted := r.CachedTokens != nil || (c.reports && r.Outcome == accounting.OK && !r.HasNote(note.CountsContradict))
	if !isCounted || r.PromptTokens == nil {
		return false
	}
	kind := engines.CacheOf(engines.Named(r.Engine), "", sseparse.API(r.API), r.Model).Given(c.smallest, c.divisor)
	expected := min(parentTokens, *r.PromptTokens, cmp.Or(kind.Most, math.MaxInt))
	step := kind.LargestStep
	if c.divisor > 0 && !kind.Uneven {
		step = min(step, c.divisor)
	}
	step = max(step, kind.Step)
	if kind.GivesUpStep {
		step *= 2
	}
	lost := expected - *cmp.Or(r.CachedTokens, new(0))
	return expected >= max(kind.Least, kind.Gap[1])+engines.TemplateTokens && lost >= step+engines.TemplateTokens
}
