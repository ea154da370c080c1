package hops

import (
	"cmp"
	"slices"
)

// Counts says how the requests of the two sides met. Its JSON form is a public format: members may be added, never changed.
type Counts struct {
	Matched   int            `json:"matched"`              // outer requests that were found behind the gateway
	MatchedBy map[string]int `json:"matched_by,omitempty"` // those, by the kind of id
	Unmatched int            `json:"unmatched"`            // outer requests that the gateway refused, answered itself or sent elsewhere
	// Ambiguous are those of the unmatched whose id is behind the gateway too, on a request that may or may not be theirs.
	Ambiguous      int `json:"ambiguous,omitempty"`
	Retries        int `json:"retries"`         // failed inner requests, after which the gateway tried again
	UnmatchedInner int `json:"unmatched_inner"` // inner requests that are no match and no retry, such as other clients'
	Buffered       int `json:"buffered"`        // matched requests whose tokens the gateway held back
}

// Result is what the gateway did to the requests.
type Result struct {
	Counts
	// The outer time less the inner one, for each matched request that has both.
	AddedTTFTMs, AddedDurationMs []float64
}

// Result matches the requests. Call it once, after the last record.
func (j *Join) Result() *Result {
	j.match()
	r := &Result{Counts: Counts{MatchedBy: map[string]int{}}}
	retries := j.retries()
	ambiguous := j.ambiguous(retries)
	for _, outer := range j.outer {
		switch {
		case outer.warmUp:
		case outer.partner != nil:
			r.addPair(outer, outer.partner)
		case ambiguous[outer]:
			r.Ambiguous++
			r.Unmatched++
		default:
			r.Unmatched++
		}
	}
	for _, inner := range j.inner {
		outer := retries[inner]
		if outer != nil && !outer.warmUp {
			r.Retries++
		}
		if outer == nil && inner.partner == nil {
			r.UnmatchedInner++
		}
	}
	return r
}

func (r *Result) addPair(outer, inner *request) {
	r.Matched++
	r.MatchedBy[outer.matchedBy.String()]++
	if outer.ttftMs != nil && inner.ttftMs != nil {
		r.AddedTTFTMs = append(r.AddedTTFTMs, *outer.ttftMs-*inner.ttftMs)
	}
	if outer.ok && outer.durationMs != nil && inner.durationMs != nil {
		r.AddedDurationMs = append(r.AddedDurationMs, *outer.durationMs-*inner.durationMs)
	}
	if heldBack(outer, inner) {
		r.Buffered++
	}
}

// heldBack reports whether tokens that left the engine one by one reached the client in bursts, or nearly all at once.
func heldBack(outer, inner *request) bool {
	const leastDecodeMs = 50 // less can be lost to the scheduling of a busy machine
	if outer.buffered && !inner.buffered {
		return true
	}
	streamed := outer.ok && outer.ttftMs != nil && inner.decodeMs >= leastDecodeMs
	return streamed && outer.decodeMs < inner.decodeMs/2
}

// retries gives, for each failed try, the outer request that the gateway went on to try again.
func (j *Join) retries() map[*request]*request {
	retries := map[*request]*request{}
	all := func(*request) bool { return true }
	for kind := range idKinds {
		for _, b := range j.buckets(kind, all) {
			matched := slices.DeleteFunc(b.outer, unmatched)
			slices.SortStableFunc(matched, func(a, b *request) int { return cmp.Compare(a.start, b.start) })
			for _, inner := range b.inner {
				if inner.partner == nil && !inner.ok && retries[inner] == nil {
					retries[inner] = j.openDuring(inner, matched)
				}
			}
		}
	}
	return retries
}

// openDuring returns an outer request that was open throughout the inner one, or nil. They are in order of their start.
func (j *Join) openDuring(inner *request, outers []*request) *request {
	latest := j.aligned(inner).start + slackMs
	n, _ := slices.BinarySearchFunc(outers, latest, func(q *request, ms float64) int { return cmp.Compare(q.start, ms) })
	for _, outer := range slices.Backward(outers[max(n-mostNeighbours, 0):n]) {
		if j.within(outer, inner) {
			return outer
		}
	}
	return nil
}

func (j *Join) ambiguous(retries map[*request]*request) map[*request]bool {
	ambiguous := map[*request]bool{}
	leftOver := func(q *request) bool { return q.partner == nil && retries[q] == nil }
	for kind := range idKinds {
		for _, b := range j.buckets(kind, leftOver) {
			for _, outer := range b.outer {
				ambiguous[outer] = true
			}
		}
	}
	return ambiguous
}
