package conversation

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// verdict holds what is needed to judge one later turn.
type verdict struct {
	cache        *cache
	healthy      healthy
	parent, next *turn
	change       change // without what has proved harmless
	reusable     int    // the tokens that next has of its parent's prompt, had it changed nothing
	counted      bool   // next.cached is known
	missed       bool   // and is less than a healthy cache would have given
}

// judge learns from a later turn, and writes into its record what changed and why the cache missed.
func (c *cache) judge(kind *engines.Cache, parent, next *turn, r *accounting.Record) {
	next.inherit(parent, kind)
	change := changeFrom(parent, next, kind.Settings)
	r.Changed = change.first()
	if parent.whole.tokens > 0 {
		r.ReusableTokens = new(parent.whole.tokens)
	}
	if parent.whole.tokens == 0 || next.whole.tokens == 0 {
		c.add(hit{count: next.hit()})
		return
	}

	home := parent.conversation
	v := verdict{cache: c, parent: parent, next: next, change: change.without(home.harmless)}
	v.reusable = min(next.repeated(parent).tokens, next.whole.tokens)
	if v.onlyAdds() && parent.upstream == next.upstream && !next.summed {
		c.addFollowing(parent, next)
	} else {
		c.add(hit{count: next.hit()})
	}
	v.healthy = c.healthy(kind, v.reusable)
	v.counted = v.isCounted(r)
	v.missed = v.counted && v.fellShort()

	r.CacheMiss = v.cause(r)
	if r.CacheMiss == accounting.MissChanged {
		r.Changed = v.change.likeliest()
	}
	if r.CacheMiss != accounting.MissCut {
		v.learnGrowth()
	}
	// Only the parent can have left this much: not an older turn, and not a prompt that differs before the messages.
	hitWhatParentAdded := parent.added > 0 && next.hit() > parent.whole.tokens-parent.added+closingTokens
	if hitWhatParentAdded && !next.mayHoldTwoPasses(parent) {
		c.several.weaken()
		home.harmless |= change.setup &^ theModel
	}
}

func (v *verdict) onlyAdds() bool { return v.change == change{} }

// isCounted allows for servers that leave out a count of 0, as vLLM, Gemini and Bedrock do.
func (v *verdict) isCounted(r *accounting.Record) bool {
	if r.CachedTokens != nil {
		return true
	}
	// Bedrock says nothing of a cache until it is asked to use one.
	reports := v.cache.reports || (v.healthy.OnRequest && engines.IsBedrock(sseparse.API(r.API)))
	// The count comes only with the final usage, and a false one is dropped.
	return reports && r.Outcome == accounting.OK && !r.HasNote(note.CountsContradict)
}

// fellShort reports whether a healthy cache would have hit more.
func (v *verdict) fellShort() bool {
	h, cached := &v.healthy, v.next.cached
	expected := v.reusable
	if h.Most > 0 {
		expected = min(expected, h.Most)
	}
	inGap := cached == 0 && h.Gap[0] < v.next.whole.tokens && expected < h.Gap[1]
	if expected < h.Least+templateTokens || inGap {
		return false
	}
	// Whatever its steps are, it has hit this much of the same prefix before, or twice as much of a shorter one.
	lostGround := expected == v.parent.whole.tokens && v.parent.hit()-cached > h.Step+templateTokens
	didBetter := func(other hit) bool {
		return 0 < other.offered && other.offered <= expected && other.count > 2*cached+h.Step+templateTokens
	}
	return expected-cached > h.slack() || lostGround || v.cache.hasHit(didBetter)
}

// cause returns why the cache missed, or "" if it did not or that cannot be told. Of several causes it gives the one
// whose remedy must come first.
func (v *verdict) cause(r *accounting.Record) string {
	before, now := &v.parent.prompt.asks, &v.next.prompt.asks
	needsMarker := v.healthy.OnRequest || before.onlyMarked || now.onlyMarked
	switch {
	case v.wasCut():
		return accounting.MissCut
	case v.wasUnloaded(r):
		return accounting.MissExpired
	case !v.missed, v.parentMayBeSummed():
		return ""
	case needsMarker && (!before.marks || !now.marks):
		return accounting.MissNotRequested
	case v.parent.upstream != v.next.upstream:
		return accounting.MissMoved
	case v.change.surelyOfSetup():
		return accounting.MissChanged
	case needsMarker && !before.marksMessages:
		return accounting.MissNotRequested
	case v.outlivedLifetime():
		return accounting.MissExpired
	case !v.onlyAdds():
		return accounting.MissChanged
	case needsMarker && !before.marksEnd && v.next.cached >= v.parent.hit():
		return accounting.MissNotRequested
	case v.wentToAnotherCache():
		return accounting.MissMoved
	}
	return accounting.MissNotReused
}

// parentMayBeSummed reports whether the parent's count is too large for a prompt that this turn only adds to. Either
// a provider ran a tool and did not say so, or it has shortened the history as it was asked to.
func (v *verdict) parentMayBeSummed() bool {
	shrank := v.next.whole.tokens < v.next.repeated(v.parent).tokens
	return v.healthy.Owner != engines.SelfHosted && v.onlyAdds() && shrank
}
