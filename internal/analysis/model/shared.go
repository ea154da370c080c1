package model

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/tokwire/tokwire/internal/engines"
)

// This file decides whether requests share one schedule. Unless they do, none is blamed for another's time.

// mostTrials is enough to tell.
const mostTrials = 100

// stall is a single gap of a stream that was clearly longer than usual.
type stall struct {
	Span
	stream *Request
}

// stallsOf returns one for each time, since the streams of an engine all stall together.
func stallsOf(requests []*Request) (stalls []stall) {
	t := Tuned()
	byEnd := func(s stall, end float64) int { return cmp.Compare(s.End, end) }
	for _, r := range requests {
		for i := range r.runs {
			span, steps := r.spanOf(i)
			if steps > 1 || !r.ShowsSteps() || span.Ms() <= 2*float64(r.usualMs)+t.IdleMs {
				continue
			}
			at, _ := slices.BinarySearchFunc(stalls, span.End-t.JitterMs, byEnd)
			if at == len(stalls) || stalls[at].End > span.End+t.JitterMs {
				stalls = slices.Insert(stalls, at, stall{span, r})
			}
		}
		if len(stalls) >= mostTrials {
			break
		}
	}
	return stalls
}

// shareASchedule believes an engine that has named itself unless its streams stall apart. Any other must show it.
func shareASchedule(requests []*Request, expected engines.Schedule) (shared, several bool) {
	t := Tuned()
	var trials, together float64
	for _, s := range stallsOf(requests) {
		var others, stalled float64
		inStep := false
		for _, r := range requests {
			if r.Sent > s.Start {
				break
			}
			if r != s.stream && r.ShowsSteps() && r.First < s.Start && r.Last > s.End && float64(r.withinMs) < s.Ms()/4 {
				others++
				ranUntilThen := r.stepsBy(s.Start)-r.stepsBy(s.Start-2*float64(r.usualMs)) > 0.5
				inStep = inStep || (ranUntilThen && r.stepsBy(s.End)-r.stepsBy(s.Start) < 2)
				stalled += oneIf(r.stepsBy(s.End)-r.stepsBy(s.Start) < 1+s.Ms()/float64(4*r.usualMs))
			}
		}
		// A stream that stalls by itself may have been preempted, which says nothing of the others.
		if others > 0 && (inStep || expected.MayBeSeveral) {
			trials++
			together += stalled / others
		}
	}
	if trials > float64(t.Evidence*t.Evidence) {
		shared = together >= t.Most*trials
		return shared, !shared && together > trials*(1-t.Most)
	}
	return !expected.MayBeSeveral || StallAtFirstTokens(requests, requests) || waitForRoom(requests), false
}

// StallAtFirstTokens reports whether the stalls of some streams end at the first tokens of other requests, more often
// than chance would have it. On a busy upstream something happens near any moment, so one coincidence proves little.
func StallAtFirstTokens(streams, others []*Request) bool {
	const nearbyMs, unlikely = 1000, 0.03
	var firsts []float64
	for _, r := range others {
		if r.Sight == Timed {
			firsts = append(firsts, r.First)
		}
	}
	slices.Sort(firsts)
	within := func(t, ms float64) float64 {
		return float64(sort.SearchFloat64s(firsts, t+ms) - sort.SearchFloat64s(firsts, t-ms))
	}
	var trials, hits, chance float64
	for _, s := range stallsOf(streams) {
		trials++
		hits += min(within(s.End, Tuned().JitterMs), 1)
		chance += 1 - math.Exp(-within(s.End, nearbyMs)*Tuned().JitterMs/nearbyMs)
	}
	// This is Chernoff's bound. Among many trials a slight excess would pass it, so a good share must be hits as well.
	return hits-chance > (trials-chance)/5 && math.Exp(hits-chance-hits*math.Log(hits/chance)) < unlikely
}

// waitForRoom reports whether first tokens took much longer once more requests were open than ever decoded together.
func waitForRoom(requests []*Request) bool {
	t := Tuned()
	var firsts, lasts []float64
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return r.steps == 0 })
	for _, r := range requests {
		firsts, lasts = append(firsts, r.First), append(lasts, r.Last)
	}
	slices.Sort(firsts)
	slices.Sort(lasts)
	most := 0
	for i, first := range firsts {
		most = max(most, i+1-sort.SearchFloat64s(lasts, first+t.JitterMs))
	}
	var roomy, full []float64
	for i, r := range requests {
		if open := i - sort.SearchFloat64s(lasts, r.Sent); open >= most {
			full = append(full, r.First-r.Sent)
		} else {
			roomy = append(roomy, r.First-r.Sent)
		}
	}
	return len(full) > t.Evidence*t.Evidence && Quantile(full, 0.5) > t.Surge*Quantile(roomy, 0.5)+t.IdleMs
}
