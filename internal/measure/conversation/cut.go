package conversation

import (
	"cmp"
	"math/bits"

	"github.com/tokwire/tokwire/internal/engines"
)

const (
	// leastContext is the shortest context that is looked for.
	leastContext = 1024
	// leastGrowthBytes is how much a conversation must have grown to show how many tokens its bytes make.
	leastGrowthBytes = 100
)

// learnGrowth takes a turn that was not cut.
func (v *verdict) learnGrowth() {
	t := v.next
	bytes := t.whole.bytes - t.opening.bytes
	tokens := t.whole.tokens - t.opening.tokens
	isWhole := v.onlyAdds() && t.firm == t.whole && !t.prompt.isPartial() && !t.summed
	if isWhole && bytes >= leastGrowthBytes && tokens > 0 && !v.parent.wasCut {
		t.tokensPerByte = float32(tokens) / float32(bytes)
		v.cache.tokensPerByte = t.tokensPerByte
	}
	t.wasCut = v.parent.wasCut && v.onlyAdds()
}

// wasCut reports whether the prompt grew by less than the history did. An engine that drops the oldest messages may
// still end with more tokens than before, so the growth is held against what the new bytes should have made. That is
// an estimate, which is trusted the further the more else points to a cut.
func (v *verdict) wasCut() bool {
	next := v.next
	before := next.repeated(v.parent)
	addedBytes := next.whole.bytes - before.bytes
	if !v.onlyAdds() || addedBytes <= 0 || next.prompt.isPartial() || !v.mayCut(before.tokens) {
		return false
	}
	expected := float32(addedBytes) * cmp.Or(next.tokensPerByte, v.cache.tokensPerByte)
	limit := v.cache.cutAt
	meetsLimit := before.tokens+int(expected) > limit && 4*next.whole.tokens <= 5*limit
	// Without a count, the best other sign is a length at which contexts commonly end.
	lostItsStart := v.missed || (!v.counted && passesPowerOfTwo(next.whole.tokens, before.tokens+int(expected)))
	shareOfExpected := [...]float32{0, 0.5, 0.9}[oneIf(lostItsStart)+oneIf(meetsLimit)]
	grown := next.whole.tokens - before.tokens
	goesOn := v.parent.wasCut && v.missed && meetsLimit
	if float32(grown) > shareOfExpected*expected && !goesOn {
		return false
	}
	if grown <= 0 || !meetsLimit {
		v.cache.cutAt = max(before.tokens, next.whole.tokens)
	}
	next.wasCut = true
	return true
}

func passesPowerOfTwo(from, to int) bool {
	return to > leastContext && bits.Len(uint(from-1)) < bits.Len(uint(to-1))
}

// mayCut reports whether anything could have cut a prompt that had so many tokens.
func (v *verdict) mayCut(before int) bool {
	next := v.next
	keptItsStart := v.counted && v.reusable-next.cached <= templateTokens
	cuts := v.healthy.Cuts || next.prompt.asks.allowsCut
	if !cuts || keptItsStart || next.summed || v.parent.upstream != next.upstream {
		return false
	}
	if v.healthy.Owner == engines.SelfHosted {
		return true
	}
	// Here the parent's count may be a sum over passes. A sum falls by half or more, and leaves the cache as it was.
	return 2*next.whole.tokens > before && 2*next.cached < next.whole.tokens && 2*before > leastContext
}
