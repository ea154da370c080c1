package present

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

// Answer is what report and run say: the report on the requests, and the result of each question that was asked of them.
// Its JSON form is a public format: members may be added, never changed.
type Answer struct {
	*analysis.Report
	Causes         *Causes           `json:"why,omitempty"`            // where the time went, and the incidents
	Reconciliation *Reconciliation   `json:"reconciliation,omitempty"` // with the engine's own metrics, in run
	Baseline       *analysis.Report  `json:"baseline,omitempty"`
	Comparison     *Comparison       `json:"comparison,omitempty"` // with the baseline
	Hops           *analysis.Gateway `json:"hops,omitempty"`       // with --behind
	Sweep          *Sweep            `json:"sweep,omitempty"`      // with one, the other figures are over all its values
	Replay         *traffic.Replay   `json:"replay,omitempty"`     // against the originals, in replay

	Now time.Time `json:"-"` // times of that day are shown without their date
}

// MarshalJSON gives the causes their words.
func (a Answer) MarshalJSON() ([]byte, error) {
	type plain Answer
	a.Causes = NewCauses(a.Why)
	return json.Marshal(plain(a))
}

// Document lays the answer out.
func (a *Answer) Document() *Document {
	d := &Document{Command: "report", Subject: Subject(&a.Summary), Warnings: a.warnings()}
	if a.Sweep != nil {
		// The cause that matters is that of the first value to fail, and figures over unlike loads would mean little.
		d.Opening = append(d.Opening, a.Sweep.statement())
		d.Evidence = append(d.Evidence, a.Sweep.table())
	} else {
		d.Sections = slices.Concat(a.causes(), []Section{totals(a.Report), distributions(&a.Summary)}, conversations(a.Report))
	}
	d.Sections = append(d.Sections, groups(a.Report))
	if a.Comparison != nil {
		d.Folded = true
		d.Opening = append(d.Opening, a.Comparison.Opening...)
		d.Evidence = append(d.Evidence, a.baselineTable())
		d.Sections = append(d.Sections, a.groupBaselineTables()...)
	}
	if a.Replay != nil {
		d.Opening = append(d.Opening, replayStatements(a.Replay)...)
		d.Evidence = append(d.Evidence, replayTable(a.Replay))
	}
	if a.Hops != nil {
		d.Opening = append(d.Opening, gatewayStatements(a.Hops)...)
		d.Evidence = append(d.Evidence, gatewayTable(a.Hops))
	}
	d.Sections = append(d.Sections, a.Reconciliation.table(), audit(&a.Summary), notes(&a.Summary))
	d.Sections = withContent(d.Sections...)
	return d
}

func (a *Answer) warnings() []Statement {
	warnings := summaryWarnings(&a.Summary)
	if a.Comparison != nil {
		return append(warnings, a.Comparison.Warnings...) // those about the input are among them
	}
	if a.Sweep != nil {
		warnings = append(warnings, a.Sweep.Warnings...)
	}
	return append(warnings, inputWarnings(a.Report)...)
}

func (a *Answer) causes() []Section {
	told := NewCauses(a.Why)
	if told == nil || told.Requests+len(told.Limits) == 0 {
		return nil
	}
	return []Section{told.parts(), told.problems(stampAt(a.Covered, a.Now), 3, `"tokwire why" lists them, from the records.`)}
}

// Subject says what was measured, and when it began. It gives the end too, if that is on another day.
func Subject(s *analysis.Summary) string {
	var parts []string
	for _, names := range [][]string{s.Models, s.Engines, s.Upstreams} {
		if len(names) > 0 && !slices.Contains(parts, few(names, 3)) { // an upstream may be named after its engine
			parts = append(parts, few(names, 3))
		}
	}
	if !s.Start.IsZero() {
		when := dated.of(s.Start) + " UTC"
		if !sameDay(s.Covered.Since, s.Covered.Until) {
			when += " to " + dated.of(s.Covered.Until) + " UTC"
		}
		parts = append(parts, when)
	}
	return strings.Join(parts, " · ")
}
