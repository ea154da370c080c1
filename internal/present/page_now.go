package present

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// Now is the page's first line: what is wrong at this moment. It is empty if nothing is.
func Now(conditions []analysis.Condition, now time.Time) (alerts []Alert) {
	const mostUpstreams = 4
	for _, c := range conditions[:min(len(conditions), mostUpstreams)] {
		upstream := cmp.Or(c.Upstream, "the engine")
		flights := Choices{"view": "flights", "upstream": c.Upstream}
		if c.Failed > 0 {
			headline := outOf(c.Failed, c.Ended) + " to " + upstream + " failed in the last minute."
			if c.InARow {
				headline = "The latest " + plural(c.Failed, "request") + " to " + upstream + " failed."
			}
			detail := "They ended as: " + counted(c.Outcomes) + ". The last was " + longDuration(float64(now.Sub(c.LastFailure).Milliseconds())) + " ago."
			alerts = append(alerts, Alert{Statement{headline, detail}, Choices{"show": troubleNotOK, "view": "requests", "upstream": c.Upstream}})
		}
		if c.Silent > 0 {
			headline := "No token has come from " + upstream + " for " + longDuration(c.SilentMs) + ", in " + plural(c.Silent, "open stream") + "."
			alerts = append(alerts, Alert{Statement{Headline: headline}, flights})
		}
		if c.Waiting > 0 {
			headline := "Waiting for " + upstream + ": " + plural(c.Waiting, "request") + ", for up to " + longDuration(c.WaitingMs) + " with no token yet."
			alerts = append(alerts, Alert{Statement{Headline: headline}, flights})
		}
	}
	if more := len(conditions) - mostUpstreams; more > 0 {
		alerts = append(alerts, Alert{Statement: Statement{Headline: "Something is also wrong with " + plural(more, "other upstream") + "."}})
	}
	return alerts
}

// Kept says where the history ends, and leads to all of it.
type Kept struct {
	Words string `json:"words"`
	Links []Link `json:"links"`
}

// NewKept takes the start of the earliest request that the page can show.
func NewKept(since time.Time, onDisk bool) *Kept {
	k := &Kept{Words: "The history goes back to " + dated.of(since) + " UTC."}
	if !onDisk {
		k.Words += " It is only in memory."
	}
	for _, age := range [][2]string{{"Last hour", ""}, {"Last day", "1d"}, {"Last week", "7d"}} {
		k.Links = append(k.Links, Link{age[0], Choices{"from": age[1], "to": ""}})
	}
	k.Links = append(k.Links, Link{"All of it", Choices{"from": since.UTC().Format(time.RFC3339), "to": ""}})
	return k
}

// NoneDuring explains a period of the live page that has no request.
func NoneDuring(period history.Period, keptSince time.Time) string {
	if !period.Until.IsZero() && period.Until.Before(keptSince) {
		return "That period is no longer in the history."
	}
	return "No request was open " + Period(period) + "."
}

// Summing explains why a long period has no figures yet.
func Summing(done, pieces int) string {
	return "That period is still being summed up: " + whole(done) + " of " + plural(pieces, "piece") + " so far. A shorter one opens at once."
}

// TooLongFor explains why a long period has no figures for some names.
func TooLongFor(names []string, requests, most int) string {
	return "That period has " + plural(requests, "request") + ", and the page tells them apart by " + few(names, 3) + " only up to " + whole(most) +
		`. Choose a shorter period, or run "tokwire report" with --since, --until, and --where or --by.`
}

// LatestOnly says what the views of single requests hold in a long period.
func LatestOnly(held, all int) string {
	return Only("Single requests are shown only for the latest %s. Choose a shorter period for others, or search for a whole id.", held, all)
}

// Lately tells of the costliest incident that ended in the last minute, if there is one. The result rests on other records
// than the page's problems, and so prices it a little differently. Where a problem shows that incident, its figures hold.
func Lately(result *why.Result, problems []ProblemSum, now time.Time) []Alert {
	costliest := slices.IndexFunc(result.Incidents, func(in why.Incident) bool { return now.Sub(in.End) < analysis.Lately })
	if costliest < 0 {
		return nil
	}
	shown := pageIncident(newIncident(result.Incidents[costliest]), time.TimeOnly)
	isSame := func(p ProblemSum) bool {
		return p.Worst.isLike(shown) && p.Worst.From <= shown.To && shown.From <= p.Worst.To
	}
	if i := slices.IndexFunc(problems, isSame); i >= 0 {
		shown = problems[i].Worst
	}
	headline := shown.Cost + " on " + cmp.Or(shown.Upstream, "the engine") + " in the last minute (" + shown.Name + ")."
	link := maps.Clone(shown.Link)
	link["view"] = "why"
	return []Alert{{Statement{headline, shown.Text}, link}}
}

// isLike reports whether two incidents have one cause, limit and engine.
func (i PageIncident) isLike(other PageIncident) bool {
	return i.Name == other.Name && i.Upstream == other.Upstream
}

// ProblemSum is the incidents of one cause, limit and upstream, in a form that can be stored and added up.
type ProblemSum struct {
	Worst     PageIncident
	WorstMs   float64
	Incidents int
	LostMs    float64
}

// ProblemSums has the problems of a result, the costliest first.
func ProblemSums(result *why.Result) (problems []ProblemSum) {
	for _, p := range result.Problems {
		p.Worst.Ongoing = false // The end of one piece is not that of the records.
		problems = append(problems, ProblemSum{pageIncident(newIncident(p.Worst), dated), p.Worst.LostMs, p.Incidents, p.LostMs})
	}
	return problems
}

// joinProblems has the costliest first.
func joinProblems(all []ProblemSum) (joined []ProblemSum) {
	for _, p := range all {
		i := slices.IndexFunc(joined, func(other ProblemSum) bool { return other.Worst.isLike(p.Worst) })
		if i < 0 {
			joined = append(joined, p)
			continue
		}
		joined[i].Incidents += p.Incidents
		joined[i].LostMs += p.LostMs
		if p.WorstMs > joined[i].WorstMs {
			joined[i].Worst, joined[i].WorstMs = p.Worst, p.WorstMs
		}
	}
	slices.SortStableFunc(joined, func(a, b ProblemSum) int { return cmp.Compare(b.LostMs, a.LostMs) })
	return joined
}

// SetProblems shows each problem by its worst incident. engines counts the requests that the conditions leave, and is nil
// if they are not told apart by engine.
func (o *Overview) SetProblems(all []ProblemSum, where history.Where, engines map[string]int) {
	for _, p := range joinProblems(all) {
		if engines != nil && engines[cmp.Or(p.Worst.Upstream, history.None)] == 0 {
			continue
		}
		shown := p.Worst
		if p.Incidents > 1 {
			shown.Text = "This is the worst of " + plural(p.Incidents, "incident") + ", which cost " + longDuration(p.LostMs) + " in all. " + shown.Text
		}
		o.Problems = append(o.Problems, shown)
		o.Incidents = append(o.Incidents, p.Worst)
		o.NoIncident = ""
	}
	if len(where) > len(where[history.OwnReplica]) && len(o.Incidents) > 0 {
		o.Limits = append(o.Limits, "In so long a period, the incidents are those of all requests, whatever the filter.")
	}
}
