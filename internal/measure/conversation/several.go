package conversation

import (
	"math"
	"slices"
)

// odds says how much better the counts fit several caches behind one address than one cache that evicts.
//
// A cache that last saw a conversation some turns ago hits just what that turn left. An eviction ends anywhere, and
// meets such a place only by chance. So each miss that keeps some of a conversation is evidence, one way or the other.
type odds float64

const (
	enoughOdds          odds = 5
	leastOdds, mostOdds odds = 1.0 / 16, 1000
	// A count that no older turn left, and a healthy hit, are each so much less likely with several caches.
	oddsOfOtherCount, oddsOfHit odds = 0.2, 0.8
	// With several caches, a miss was last seen two turns ago this often, and each turn further back so much less often.
	// With one cache, at most half of all evictions keep some of a conversation.
	shareOfLastButOne, shareOfEachOlder, shareOfPartial = 0.4, 0.6, 0.5

	// A hit may end so many tokens before an older prompt did, at the template's opening of the reply,
	// or so many after an older answer, at the tokens that close it.
	openingTokens, closingTokens = 8, 2
)

func (o *odds) multiply(by odds) { *o = min(max(*o*by, leastOdds), mostOdds) }

// weaken takes a healthy hit. It is how the belief ends once the routing has been mended.
func (o *odds) weaken() {
	if *o > 1 {
		o.multiply(oddsOfHit)
	}
}

// wentToAnotherCache weighs a miss that changed nothing, and reports whether the address has shown several caches.
func (v *verdict) wentToAnotherCache() bool {
	v.cache.several.multiply(v.oddsOfCount())
	return v.cache.several >= enoughOdds
}

// oddsOfCount returns 1 for a count that says nothing.
func (v *verdict) oddsOfCount() odds {
	count := v.next.cached
	isShared := func(h hit) bool { return h.opens && max(h.count-count, count-h.count) <= openingTokens }
	if count == 0 || v.next.summed || (count <= v.next.opening.tokens && v.cache.hasHit(isShared)) {
		return 1
	}
	reach := v.healthy.rounding + openingTokens
	leftBy := func(end int) bool { return end-reach <= count && count <= end+closingTokens }
	result := odds(1) // if the count is below all older turns, it may be of a shared prefix
	for _, older := range slices.Backward(v.parent.conversation.turns) {
		prompt := older.whole.tokens
		if older.number >= v.parent.number || prompt == 0 || count < prompt-reach {
			continue
		}
		answerEnd := prompt + older.output
		switch {
		case leftBy(prompt) || leftBy(answerEnd):
			likelihood := shareOfLastButOne * math.Pow(shareOfEachOlder, float64(v.parent.number-older.number-1))
			width := reach + min(reach, older.output)
			chance := shareOfPartial * float64(width) / float64(max(v.reusable-v.next.opening.tokens, width))
			return max(odds(likelihood/chance), 1)
		case count < answerEnd: // the template may have written that answer differently
			return 1
		}
		result = oddsOfOtherCount
	}
	return result
}
