package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// PageIncidents is how many the page shows.
const PageIncidents = 50

// Overview is a report as the page shows it.
type Overview struct {
	Tiles      []Tile         `json:"tiles"`
	Alerts     []Alert        `json:"alerts,omitempty"`
	Problems   []PageIncident `json:"problems,omitempty"` // each leads to its costliest incident
	Incidents  []PageIncident `json:"incidents,omitempty"`
	NoIncident string         `json:"no_incident,omitempty"`
	Limits     []string       `json:"limits,omitempty"`
	Parts      []Piece        `json:"parts,omitempty"`
	Edges      []float64      `json:"edges,omitempty"` // of the intervals of the charts
	Charts     []Panel        `json:"charts"`
	Histograms []Panel        `json:"histograms"`
	Scatters   []Panel        `json:"scatters"`
	Tables     []Section      `json:"tables,omitempty"` // those that are not drawn elsewhere
}

// NewOverview takes its warnings and tables from the answer, and the rest from r, which has the series of the same
// requests. sources has them by upstream and model, and may be nil if they have only one of each. told has the causes of r.
func NewOverview(a *Answer, r, sources *analysis.Report, told *Causes, stamp Stamp) Overview {
	engines := []analysis.Group{{Summary: r.Summary}}
	if sources != nil {
		engines = sources.Groups
	}
	d := a.Document()
	problems := told.problems(stamp, PageIncidents, `"tokwire why" has them in JSON.`)
	o := Overview{
		Tiles: tiles(&r.Summary, engines), Alerts: failureAlerts(&r.Summary), Limits: problems.Notes,
		Parts:      partPieces(r.Why.PartsMs, func(ms float64) string { return percent(analysis.Ratio(ms, r.Why.PartsMs.Total())) }),
		Histograms: histograms(&r.Summary), Scatters: scatters(), NoIncident: problems.Text,
	}
	o.Edges, o.Charts = charts(r)
	for _, warning := range d.Warnings {
		o.Alerts = append(o.Alerts, Alert{Statement: warning})
	}
	for _, g := range engines {
		o.Alerts = append(o.Alerts, disagreementAlerts(&g.Summary)...)
	}

	for _, incident := range told.Incidents[:min(len(told.Incidents), PageIncidents)] {
		o.Incidents = append(o.Incidents, pageIncident(incident, stamp))
	}
	for _, p := range told.Problems[:len(problems.Items)] {
		shown := pageIncident(Incident{p.Worst, p.Text, p.Remedy}, stamp)
		shown.When = stamp.lasting(p.Start, p.End, p.Worst.Ongoing)
		shown.Cost = plural(p.Requests, "request") + " lost " + longDuration(p.LostMs)
		if p.Trial != nil {
			shown.Trial, shown.TrialLink = p.Trial.Text, trialChoices(p)
		}
		o.Problems = append(o.Problems, shown)
	}
	o.Tables = slices.DeleteFunc(d.Sections, func(s Section) bool { return s.ID == "parts" || s.ID == "incidents" || s.ID == "groups" })
	return o
}

// Alert is a statement that may lead to its requests.
type Alert struct {
	Statement
	Link Choices `json:"link,omitempty"`
}

// failureAlerts leaves a few failures to the tiles, since those are usual.
func failureAlerts(s *analysis.Summary) []Alert {
	if s.Failures() == 0 || s.Failures()*20 < s.Requests {
		return nil
	}
	headline := outOf(s.Failures(), s.Requests) + " did not end ok."
	if s.Failures() == s.Requests {
		headline = "No request ended ok."
	}
	return []Alert{{Statement{headline, "They ended as: " + failures(s) + "."}, Choices{"show": troubleNotOK, "view": "requests"}}}
}

// disagreementAlerts takes the summary of one engine.
func disagreementAlerts(s *analysis.Summary) []Alert {
	var counts []string
	var example string
	for _, a := range s.Audit {
		if a.Disagrees > 0 {
			counts = append(counts, whole(a.Disagrees)+" of "+plural(a.Agrees+a.Disagrees, fmt.Sprintf("checked %q request", a.FinishReason)))
		}
		if a.Disagrees > 0 && a.Example != nil {
			example = cmp.Or(example, explain.Disagreement((*accounting.Record)(a.Example)))
		}
	}
	if counts == nil {
		return nil
	}
	upstream := few(s.Upstreams, 1)
	engine := sentences("The engine", upstream)
	if kind := slices.Concat(s.Engines, s.Models); len(kind) > 0 {
		engine += " (" + few(kind, 3) + ")"
	}
	headline := engine + " disagrees with the wire on " + strings.Join(counts, " and ") + "."
	link := Choices{"show": troubleDisagrees, "search": sentences(upstream, few(s.Models, 1)), "view": "requests"}
	return []Alert{{Statement{headline, example}, link}}
}

// PageIncident is an incident that can be drawn and selected.
type PageIncident struct {
	Span
	Cause    string   `json:"cause"`
	Name     string   `json:"name"`
	When     string   `json:"when"`
	Upstream string   `json:"upstream,omitempty"`
	Text     string   `json:"text"`
	Remedy   string   `json:"remedy,omitempty"`
	Cost     string   `json:"cost"`
	Culprits []string `json:"culprits,omitempty"`
	Victims  []string `json:"victims,omitempty"`
	Link     Choices  `json:"link"`

	Trial     string  `json:"trial,omitempty"`
	TrialLink Choices `json:"trial_link,omitempty"` // asks the same of the page's what-if
}

func pageIncident(i Incident, stamp Stamp) PageIncident {
	return PageIncident{
		Span: Span{epochMs(i.Start), epochMs(i.End)}, Cause: i.Cause.String(), Name: causeName(i.Cause, i.Limit),
		When: stamp.lasting(i.Start, i.End, i.Ongoing), Upstream: history.Clip(cmp.Or(i.Replica, i.Upstream)), Text: i.Text, Remedy: i.Remedy,
		Cost: plural(i.Requests, "request") + " lost " + longDuration(i.LostMs), Culprits: named(i.Culprits), Victims: named(i.Victims),
		Link: around(i.Start, i.End, cmp.Or(i.Replica, i.Upstream)),
	}
}

// named keeps the ids that get a link.
func named(ids []string) []string { return ids[:min(len(ids), 3)] }

// partPieces labels the parts that are large enough to be seen.
func partPieces(parts why.Parts, label func(ms float64) string) (pieces []Piece) {
	for part, ms := range parts {
		if ms <= 0 {
			continue
		}
		piece := Piece{Colour: why.Part(part).String(), Size: *analysis.Ratio(ms, parts.Total())}
		if piece.Size >= 0.005 {
			piece.Label = wordsOf(why.Part(part)).name + " " + label(ms)
		}
		pieces = append(pieces, piece)
	}
	return pieces
}

// GroupsTable is the report's table of groups. facetOf gives the name by which a link filters, or "" if none can.
func GroupsTable(r *analysis.Report, facetOf func(name string) string) *Section {
	t := new(groups(r))
	t.Title = ""
	if slices.ContainsFunc(r.By, func(name string) bool { return facetOf(name) == "" }) {
		return t
	}
	for i, g := range shownGroups(r) {
		if r.GroupsOverflowed && i == len(r.Groups)-1 {
			break
		}
		values := g.Values
		if values == nil {
			values = []string{g.Name}
		}
		t.Rows[i].Link = Choices{"by": ""}
		for k, name := range r.By {
			t.Rows[i].Link[facetOf(name)] = values[k]
		}
	}
	return t
}

// CostsTable is the table of "tokwire why --by". It is nil if no engine's steps show.
func CostsTable(r *analysis.Report) *Section {
	if len(r.Why.Groups) == 0 || r.Why.Groups[0].EngineMs == 0 {
		return nil
	}
	t := new(costs(r))
	t.Title = "Who uses the engine, and who delays others"
	return t
}

// FacetWords names what a link filters or groups by, such as label.team.
func FacetWords(facets string) string {
	if facets == "api" {
		return "API"
	}
	return strings.NewReplacer(",", " and ", "label.", "label ", "tag.", "tag ").Replace(facets)
}
