package exporter

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
)

// Cost is where the time of one request went, and what it cost the engine and other requests. Its maps go by the name of
// the part, and a part that is listed with 0 still makes its series.
type Cost struct {
	PartsMs  map[string]float64
	CausedMs map[string]float64 // what others lost to it
	EngineMs *float64           // nil if the engine's steps do not show
	QueueMs  *float64           // nil if its wait could not be split
}

// partLabel gives way to a user's label, as causeLabel does.
func partLabel(userLabels []string) string {
	if slices.Contains(userLabels, "part") {
		return "time_part"
	}
	return "part"
}

// Settled adds the cost of a request that has ended, once nothing can change that. It keeps neither argument.
func (m *Metrics) Settled(r *accounting.Record, cost Cost) {
	reached := failed
	if r.Outcome == accounting.OK || r.TTFTMs != nil {
		reached = answered
	}
	end := endTime(r)
	m.mu.Lock()
	set := m.table.set(m.table.upstream(r.Upstream, reached != failed, end), r, reached, end)
	m.mu.Unlock()

	o := observation{group: &set.group, families: &m.families, exemplar: exemplar{traceID: sampledTrace(r), time: end}}
	o.mu.Lock()
	defer o.mu.Unlock()
	add := func(id familyID, part string, ms *float64) {
		if known(ms) {
			o.at(id, extra{part}).value += max(*ms, 0) / 1000
		}
	}
	for part, ms := range cost.PartsMs {
		add(partTime, part, &ms)
	}
	for part, ms := range cost.CausedMs {
		add(causedDelay, part, &ms)
	}
	add(engineTime, "", cost.EngineMs)
	o.seconds(queueTime, "", cost.QueueMs)
}
