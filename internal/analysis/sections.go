package analysis

import (
	"maps"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

// maxSlots bounds the memory of a timeline.
const maxSlots = 64

// timeline tallies the requests of one run by when they ended, so that the run can be cut into sections afterwards.
// A slot starts a microsecond long, and is doubled whenever too many are in use. So the order of records does not show.
type timeline struct {
	slots     map[int64]*tally
	doublings int
	untimed   int64
}

func (l *timeline) add(r *accounting.Record, slo SLO) {
	end := history.End(r).UnixMicro()
	if !history.HasTime(r) {
		l.untimed++
		end = l.untimed // records are written as their requests end
	}
	at(&l.slots, end>>l.doublings).add(r, slo)
	for len(l.slots) > maxSlots {
		shorter := l.slots
		l.slots = map[int64]*tally{}
		l.doublings++
		for _, key := range slices.Sorted(maps.Keys(shorter)) {
			if sibling := l.slots[key>>1]; sibling != nil {
				sibling.merge(shorter[key])
			} else {
				l.slots[key>>1] = shorter[key]
			}
		}
	}
}

// cut joins neighbouring slots into at most n sections. position says where in the run a slot lies, from 0 to 1.
func (l *timeline) cut(n int, position func(slot *tally) float64) []*tally {
	var sections []*tally
	last := -1
	for _, key := range slices.Sorted(maps.Keys(l.slots)) {
		slot := l.slots[key]
		index := max(min(int(position(slot)*float64(n)), n-1), 0)
		if index > last {
			sections = append(sections, &tally{})
			last = index
		}
		sections[len(sections)-1].merge(slot)
	}
	return sections
}

// Sections cuts the summary of one run into about n parts, in order of time. For a rate they are of equal time, and
// otherwise of equally many requests. It needs Options.KeepRuns.
func (s *Summary) Sections(n int, forRate bool) []*Summary {
	cut := s.tally.sectionsByCount
	if forRate {
		cut = s.tally.sectionsByTime
	}
	var sections []*Summary
	for _, section := range cut(n) {
		sections = append(sections, new(section.summary(s.whole)))
	}
	return sections
}

// sectionsByCount cuts a run into parts with about equally many requests.
func (t *tally) sectionsByCount(n int) []*tally {
	before := 0
	return t.timeline.cut(n, func(slot *tally) float64 {
		middle := float64(before) + float64(slot.Requests)/2
		before += slot.Requests
		return middle / float64(t.Requests)
	})
}

// sectionsByTime cuts a run into parts of about equal time, for its rates. None is shorter than a request, since requests
// that ran together end together. Each lasts from the last end of the one before to its own.
func (t *tally) sectionsByTime(n int) []*tally {
	elapsedMs := t.elapsedMs()
	meanOpenMs := t.OpenMs / float64(t.Requests)
	if meanOpenMs > 0 {
		n = int(min(float64(n), elapsedMs/meanOpenMs))
	}
	start := t.Covered.Since
	sections := t.timeline.cut(n, func(slot *tally) float64 {
		middleMs := msBetween(start, slot.Covered.Until) - meanOpenMs/2
		return middleMs / elapsedMs
	})
	for _, section := range sections {
		section.Covered.Since = start
		start = section.Covered.Until
	}
	return sections
}
