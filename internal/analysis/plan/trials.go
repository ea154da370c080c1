package plan

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// The bounds on trying remedies keep why quick and small. Beyond them, plan still answers.
const (
	mostTriedRecords = 20_000
	mostTriedEngines = 3
)

// Trials plays the remedies of problems, on the records of their period.
type Trials struct {
	records  []*accounting.Record
	tooMany  bool
	planners map[*why.Engine]*Planner
}

// Add reports whether there are still few enough records to try anything.
func (t *Trials) Add(r *accounting.Record) bool {
	t.tooMany = t.tooMany || len(t.records) == mostTriedRecords
	if t.tooMany {
		t.records = nil
		return false
	}
	t.records = append(t.records, WithoutArrivals(r))
	return true
}

// Advise takes the costliest problems first, since it fits only a few engines.
func (t *Trials) Advise(evidence why.Evidence) Advice {
	e := evidence.Engine
	remedy, isPlayable := RemedyFor(evidence.Advice, e.Profile.Schedule)
	// An engine that is known by its file has records that cannot be told from another's here.
	if !isPlayable || e.File != "" || (t.planners[e] == nil && len(t.planners) == mostTriedEngines) {
		return Advice{}
	}
	if t.planners == nil {
		t.planners = map[*why.Engine]*Planner{}
	}
	if t.planners[e] == nil {
		engineOf := engineNames(t.records)
		isElsewhere := func(r *accounting.Record) bool { return engineOf(r) != engineName{e.Name(), e.Model} }
		t.planners[e] = NewPlanner(slices.DeleteFunc(slices.Clone(t.records), isElsewhere))
	}
	return t.planners[e].Advise(remedy)
}

// WithoutArrivals returns a record to keep. Its steps stand in for the arrivals, which would take most of the memory.
func WithoutArrivals(r *accounting.Record) *accounting.Record {
	if len(r.Arrivals) == 0 {
		return r
	}
	kept := *r
	if len(kept.Steps) == 0 {
		kept.FindStalls()
	}
	kept.Arrivals = nil
	return &kept
}
