package hops

import (
	"cmp"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
)

const (
	// slackMs is how far an inner request may seem to reach beyond its outer one, once the clocks are aligned.
	slackMs = 50
	// driftMs is how far two clocks may move apart in the time that the files cover.
	driftMs = 1000
	// mostNeighbours bounds the work for an id that very many requests share.
	mostNeighbours = 32
)

// Join takes the records from in front of a gateway, which are the outer ones, and those from behind it, in any order.
type Join struct {
	outer, inner []*request
	// offsets holds what to add to the times of each inner file, to have them on the outer clock.
	offsets map[int]float64
}

// AddOuter takes a record from in front of the gateway. One of the warm-up is matched, but is in no figure.
func (j *Join) AddOuter(r *accounting.Record, warmUp bool) {
	q := newRequest(r)
	q.warmUp = warmUp
	j.outer = append(j.outer, q)
}

// AddInner takes a record from behind the gateway. The records of one file are on one clock.
func (j *Join) AddInner(r *accounting.Record, file int) {
	q := newRequest(r)
	q.clock = file
	j.inner = append(j.inner, q)
}

// bucket is the requests that have one id.
type bucket struct {
	kind         idKind
	id           string
	outer, inner []*request
}

// buckets lists the ids of one kind that both sides have, with the requests that pass the test.
func (j *Join) buckets(kind idKind, test func(*request) bool) []*bucket {
	byID := map[string]*bucket{}
	var all []*bucket
	for _, q := range j.outer {
		id := q.ids[kind]
		if id == "" || !test(q) {
			continue
		}
		if byID[id] == nil {
			byID[id] = &bucket{kind: kind, id: id}
			all = append(all, byID[id])
		}
		byID[id].outer = append(byID[id].outer, q)
	}
	for _, q := range j.inner {
		if b := byID[q.ids[kind]]; b != nil && test(q) {
			b.inner = append(b.inner, q)
		}
	}
	return slices.DeleteFunc(all, func(b *bucket) bool { return b.inner == nil })
}

func unmatched(q *request) bool       { return q.partner == nil }
func unmatchedAnswer(q *request) bool { return q.partner == nil && q.answered() }

// match pairs what the ids alone decide. Those pairs align the clocks, and then times decide the rest.
func (j *Join) match() {
	// Answers come first, so that the failed tries of a request do not hide the one that succeeded.
	j.matchSingles(unmatchedAnswer)
	j.matchSingles(unmatched)
	j.alignClocks()
	j.partChancePairs()
	for kind := range idKinds {
		for _, b := range j.buckets(kind, unmatched) {
			j.matchByTime(b)
		}
	}
}

func (j *Join) matchSingles(test func(*request) bool) {
	for kind := range idKinds {
		for _, b := range j.buckets(kind, test) {
			if len(b.outer) > 1 || len(b.inner) > 1 {
				continue
			}
			outer := b.outer[0]
			inner := b.inner[0]
			alike := isUnique(kind, b.id) || outer.agree(inner.sizes)
			if alike && mayAnswer(outer, inner) {
				pair(outer, inner, kind)
			}
		}
	}
}

// mayAnswer is false where the client got an answer and the inner request had none: the gateway then took it from elsewhere.
func mayAnswer(outer, inner *request) bool { return inner.answered() || !outer.answered() }

func pair(outer, inner *request, kind idKind) {
	outer.partner = inner
	inner.partner = outer
	outer.matchedBy = kind
}

// alignClocks goes by the requests' ends. A gateway may hold a request for long, but passes its end on at once.
func (j *Join) alignClocks() {
	distances := map[int][]float64{}
	measure := func(outer, inner *request) {
		if outer.known() && inner.known() {
			distances[inner.clock] = append(distances[inner.clock], outer.end-inner.end)
		}
	}
	for _, inner := range j.inner {
		if inner.partner != nil {
			measure(inner.partner, inner)
		}
	}
	if len(distances) == 0 {
		j.pairInOrder(measure)
	}
	j.offsets = map[int]float64{}
	for clock, ms := range distances {
		slices.Sort(ms)
		j.offsets[clock] = ms[len(ms)/2]
	}
}

// partChancePairs undoes the pairs that a short id made of requests that were never open together.
func (j *Join) partChancePairs() {
	for _, outer := range j.outer {
		inner := outer.partner
		if inner == nil || !isShort(outer.ids[outer.matchedBy]) {
			continue
		}
		if outer.known() && inner.known() && !outer.overlaps(j.aligned(inner), driftMs) {
			outer.partner = nil
			inner.partner = nil
		}
	}
}

// pairInOrder is for records in which no id is a single request's. If an id has equally many answers on both sides,
// most of them ended in the same order.
func (j *Join) pairInOrder(each func(outer, inner *request)) {
	for kind := range idKinds {
		for _, b := range j.buckets(kind, unmatchedAnswer) {
			if len(b.outer) != len(b.inner) {
				continue
			}
			byEnd := func(a, b *request) int { return cmp.Compare(a.end, b.end) }
			slices.SortStableFunc(b.outer, byEnd)
			slices.SortStableFunc(b.inner, byEnd)
			for i := range b.outer {
				each(b.outer[i], b.inner[i])
			}
		}
	}
}

// aligned is an inner request's period on the outer clock. With nothing to align it by, the clocks are taken as they are.
func (j *Join) aligned(inner *request) period {
	offset := j.offsets[inner.clock]
	return period{inner.start + offset, inner.end + offset}
}

// within reports whether the inner request was open only while the outer one was.
func (j *Join) within(outer, inner *request) bool {
	p := j.aligned(inner)
	return outer.known() && inner.known() && p.start >= outer.start-slackMs && p.end <= outer.end+slackMs
}

// choice is the nearest candidate for a request, and the distances of the nearest two.
type choice struct {
	best           *request
	nearest, other float64
}

func (c *choice) consider(candidate *request, distance float64) {
	switch {
	case c.best == nil:
		*c = choice{candidate, distance, math.Inf(1)}
	case distance < c.nearest:
		*c = choice{candidate, distance, c.nearest}
	default:
		c.other = min(c.other, distance)
	}
}

// clear reports whether the nearest is so much nearer than the next that the noise of a gateway cannot have swapped them.
func (c choice) clear() bool {
	const noiseMs = 1
	return c.best != nil && c.other > 2*c.nearest+noiseMs
}

// matchByTime pairs the requests that ended together, if each is clearly the other's nearest.
func (j *Join) matchByTime(b *bucket) {
	end := func(inner *request) float64 { return j.aligned(inner).end }
	slices.SortStableFunc(b.inner, func(a, b *request) int { return cmp.Compare(end(a), end(b)) })
	choices := map[*request]choice{}
	consider := func(q, candidate *request, distance float64) {
		c := choices[q]
		c.consider(candidate, distance)
		choices[q] = c
	}
	for _, outer := range b.outer {
		at, _ := slices.BinarySearchFunc(b.inner, outer.end, func(q *request, ms float64) int { return cmp.Compare(end(q), ms) })
		near := b.inner[max(at-mostNeighbours, 0):min(at+mostNeighbours, len(b.inner))]
		for _, inner := range j.candidates(outer, near) {
			distance := math.Abs(outer.end - end(inner))
			consider(outer, inner, distance)
			consider(inner, outer, distance)
		}
	}
	for _, outer := range b.outer {
		ours := choices[outer]
		theirs := choices[ours.best]
		if ours.clear() && theirs.clear() && theirs.best == outer {
			pair(outer, ours.best, b.kind)
		}
	}
}

// candidates prefers those with the outer request's token counts. It does not insist, since some gateways count anew.
func (j *Join) candidates(outer *request, near []*request) []*request {
	var possible, alike []*request
	for _, inner := range near {
		if !mayAnswer(outer, inner) || !j.within(outer, inner) {
			continue
		}
		possible = append(possible, inner)
		if outer.agree(inner.sizes) {
			alike = append(alike, inner)
		}
	}
	if alike != nil {
		return alike
	}
	return possible
}
