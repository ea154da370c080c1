package model

import (
	"iter"
	"math"
	"slices"
	"sort"
)

// This file finds where an engine was restarted with other settings, since one model does not suit both sides of that.
// Records do not mark a restart. It shows as a silence, on whose two sides the engine has other limits or another pace.

// spell is the steps between two silences.
type spell struct {
	end float64
	reach
	timed float64 // its requests, or 0 if none of its steps shows by itself
	pace  float64 // the logarithm of its steps' time over the model's
}

// Restarts returns their times, in order.
func (s *Schedule) Restarts() (times []float64) {
	spells := s.spells()
	times = slices.Concat(s.changesOfLimits(spells), s.changesOfPace(spells))
	slices.Sort(times)
	return times
}

// spells is empty if the engine was never silent.
func (s *Schedule) spells() (all []spell) {
	for from, to := 0, 1; from < len(s.Steps); from, to = to, to+1 {
		for to < len(s.Steps) && s.Steps[to].Start-s.Steps[to-1].End < s.tuning.RestartMs {
			to++
		}
		if to-from == len(s.Steps) {
			return nil
		}
		part := *s
		part.Steps, part.middles = s.Steps[from:to], s.middles[from:to]
		one := spell{end: s.Steps[to-1].End, reach: part.reach()}
		if pace, shows := part.pace(); shows {
			one.pace = pace
			one.timed = float64(s.sentBy(one.end) - s.sentBy(s.Steps[from].Start-s.tuning.RestartMs))
		}
		all = append(all, one)
	}
	return all
}

func (s *Schedule) sentBy(t float64) int {
	return sort.Search(len(s.Requests), func(i int) bool { return s.Requests[i].Sent > t })
}

// pace gives each size of batch the same weight. The model suits the sizes that only one side of a restart ran, and
// those may have had most of the steps.
func (s *Schedule) pace() (pace float64, shows bool) {
	var byBatch [][]float64
	for i := range s.Steps {
		step := &s.Steps[i]
		if !s.isFine(step) || step.BaseMs == 0 {
			continue
		}
		for int(step.Decoding) >= len(byBatch) {
			byBatch = append(byBatch, nil)
		}
		for range min(int(step.Count), s.tuning.Evidence) {
			byBatch[step.Decoding] = append(byBatch[step.Decoding], step.Ms()/step.BaseMs)
		}
	}
	var sum, sizes float64
	for _, ratios := range byBatch {
		if len(ratios) >= s.tuning.Evidence {
			sum += math.Log(Quantile(ratios, 1-s.tuning.Most)) // the slower steps may have read prompts
			sizes++
		}
	}
	return sum / max(sizes, 1), sizes > 0
}

// changesOfPace compares the requests just before each silence with those just after it. One change shows at all the
// silences near it, and most at its own.
func (s *Schedule) changesOfPace(spells []spell) (times []float64) {
	spells = slices.DeleteFunc(slices.Clone(spells), func(one spell) bool { return one.timed == 0 })
	var largest, timedSince float64 // the latest change, and the requests after it
	for i := 1; i < len(spells); i++ {
		timedSince += spells[i-1].timed
		before, showsBefore := s.nearestPace(slices.Backward(spells[:i]))
		after, showsAfter := s.nearestPace(slices.All(spells[i:]))
		change := math.Abs(after - before)
		if !showsBefore || !showsAfter || change < s.tuning.OtherPace {
			continue
		}
		if timedSince < s.tuning.FewRequests { // it is the same change
			if change <= largest {
				continue
			}
			times = times[:len(times)-1]
		}
		times = append(times, spells[i-1].end)
		largest, timedSince = change, 0
	}
	return times
}

// nearestPace is the mean of as many spells as it takes to have some requests.
func (s *Schedule) nearestPace(spells iter.Seq2[int, spell]) (pace float64, shows bool) {
	var timed, sum float64
	for _, one := range spells {
		timed += one.timed
		sum += one.timed * one.pace
		if timed >= s.tuning.FewRequests {
			return sum / timed, true
		}
	}
	return 0, false
}

// reach is how much an engine ran at once, and the limits that it met. Those are 0 if it met none.
type reach struct {
	running, slots float64
	held, cache    float64 // tokens
}

func (s *Schedule) reach() reach {
	m := *s.Model
	s.fitLimits(&m)
	running := s.mostRunning()
	return reach{running: float64(running), slots: float64(m.Slots), held: s.mostHeld(running), cache: float64(m.CacheTokens)}
}

func (r reach) with(other reach) reach {
	return reach{max(r.running, other.running), max(r.slots, other.slots), max(r.held, other.held), max(r.cache, other.cache)}
}

// exceeds reports whether it is beyond another's limits by more than a share.
func (r reach) exceeds(other reach, share float64) bool {
	overSlots := other.slots > 0 && r.running > (1+share)*other.slots
	overCache := other.cache > 0 && r.held > (1+share)*other.held
	return overSlots || overCache
}

// changesOfLimits cuts where one side ran more than the other could.
func (s *Schedule) changesOfLimits(spells []spell) (times []float64) {
	var before reach
	for i, next := range spells {
		if next.exceeds(before, s.tuning.Outgrown) || before.exceeds(next.reach, s.tuning.Outgrown) {
			times = append(times, spells[i-1].end)
			before = reach{}
		}
		before = before.with(next.reach)
	}
	return times
}
