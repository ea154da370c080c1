package analysis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/history"
)

// run is the part of one run that is in a tally.
type run struct {
	key     history.Run
	covered history.Period
	figures *tally // only with Options.KeepRuns
}

// runs tells the runs in a tally apart.
type runs map[history.Run]*run

func (m runs) inOrder() []*run {
	return slices.SortedFunc(maps.Values(m), func(a, b *run) int {
		return cmp.Or(a.covered.Since.Compare(b.covered.Since), cmp.Compare(a.key.Source, b.key.Source), cmp.Compare(a.key.Tag, b.key.Tag))
	})
}

// pauses lists the times between the runs. Runs may overlap, as the files of two replicas do.
func (m runs) pauses() []history.Period {
	var pauses []history.Period
	var end time.Time
	for _, one := range m.inOrder() {
		if !end.IsZero() && one.covered.Since.After(end) {
			pauses = append(pauses, history.Period{Since: end, Until: one.covered.Since})
		}
		if one.covered.Until.After(end) {
			end = one.covered.Until
		}
	}
	return pauses
}

// msWithout is the length of the period, less the pauses in it.
func msWithout(p history.Period, pauses []history.Period) float64 {
	length := p.Length()
	for _, pause := range pauses {
		length -= max(pause.Within(p).Length(), 0)
	}
	return float64(length) / float64(time.Millisecond)
}

// addTo counts a request in a tally, and in its run.
func (b *Builder) addTo(t *tally, e history.Entry) {
	slo := b.options.SLO
	t.add(e.Record, slo)
	key := bounded(t.runs, e.Run, history.MaxRuns, history.Run{Source: -1})
	one := at(&t.runs, key)
	one.key = key
	one.covered.Extend(e.Record)
	if !b.options.KeepRuns {
		return
	}
	if one.figures == nil {
		one.figures = &tally{}
	}
	one.figures.add(e.Record, slo)
	t.timeline.add(e.Record, slo)
}

// EachRun has a summary for each run, in the order of their starts. It needs Options.KeepRuns.
func (s *Summary) EachRun() []*Summary {
	var summaries []*Summary
	for _, one := range s.tally.runs.inOrder() {
		summaries = append(summaries, new(one.figures.summary(s.whole)))
	}
	return summaries
}
