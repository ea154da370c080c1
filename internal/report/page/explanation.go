package page

import (
	"math"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// explanation is what package why says of a request, apart from the parts of its time, which its row has.
type explanation struct {
	Text     string   `json:"text,omitempty"`
	Culprits []string `json:"culprits,omitempty"`
}

// explainRows gives the rows their parts, and returns the rest of each explanation by the row's number.
// It goes by id and start, because the analysis may have been given records that the page was not.
func explainRows(analysis *why.Analysis, rows []*row) map[int]explanation {
	type identity struct {
		id, upstream string
		start        float64
	}
	waiting := map[identity][]*row{}
	for _, r := range rows {
		key := identity{r.ID, r.Upstream, r.Start}
		if r.DurationMs != nil {
			waiting[key] = append(waiting[key], r)
		}
	}
	explanations := map[int]explanation{}
	for _, explained := range analysis.Requests() {
		key := identity{report.Clip(explained.ID), report.Clip(explained.Upstream), epochMs(explained.Start)}
		if len(waiting[key]) == 0 {
			continue
		}
		r := waiting[key][0]
		waiting[key] = waiting[key][1:]
		r.PartsMs = make([]float64, 0, len(explained.PartsMs))
		for _, ms := range explained.PartsMs {
			r.PartsMs = append(r.PartsMs, math.Round(ms*10)/10)
		}
		explanations[r.N] = explanation{explained.Text, explained.Culprits[:min(len(explained.Culprits), maxCulprits)]}
	}
	return explanations
}

// maxCulprits is how many are named for one request or incident.
const maxCulprits = 5

// shownIncidents copies the result with only what the page shows, and says how many incidents it had.
func shownIncidents(result *why.Result) (shown *why.Result, all int) {
	const maxIncidents = 50
	shown = new(*result)
	shown.Incidents = []why.Incident{}
	for _, incident := range result.Incidents[:min(len(result.Incidents), maxIncidents)] {
		incident.Culprits = incident.Culprits[:min(len(incident.Culprits), maxCulprits)]
		shown.Incidents = append(shown.Incidents, incident)
	}
	return shown, len(result.Incidents)
}

// partNames names the places in a row's parts.
func partNames() (names []string) {
	for part := range len(why.Parts{}) {
		names = append(names, why.Part(part).String())
	}
	return names
}
