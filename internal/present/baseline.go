package present

import (
	"math"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
)

// baselineTable sets all the report's requests beside those of its baseline.
func (a *Answer) baselineTable() Section {
	t := newSideBySide("Against the baseline", &a.Comparison.Set)
	t.share("Reusable tokens missed", a.Baseline.Conversations.MissedShare(), a.Conversations.MissedShare())
	if a.Baseline.Requests > 0 {
		t.note("The baseline is %s.", Subject(&a.Baseline.Summary))
	}
	for _, warning := range summaryWarnings(&a.Baseline.Summary) {
		t.note("In the baseline, %s", warning.Headline)
	}
	if n := a.Baseline.SkippedLines; n > 0 {
		t.note("Skipped %s of it with no whole record.", plural(n, "line"))
	}
	t.note("%s", a.Comparison.Method)
	if t.saysNeeds {
		t.note("A number of runs or requests is about how many each side needs for a verdict.")
	}
	return t.Section
}

// groupBaselineTables has a table for each group that both sides have.
func (a *Answer) groupBaselineTables() []Section {
	var tables []Section
	for _, set := range a.Comparison.Groups {
		title := "Against the baseline: " + byInWords(a.By) + " " + set.Group
		tables = append(tables, newSideBySide(title, &set).Section)
	}
	return tables
}

// sideBySide is a table of two sides' figures.
type sideBySide struct {
	Section
	verdicts  *compare.Set
	saysNeeds bool
}

func newSideBySide(title string, verdicts *compare.Set) *sideBySide {
	from, to := verdicts.From, verdicts.To
	head := []string{"", "baseline", "this run", "change", "95% interval", "verdict"}
	t := &sideBySide{Section: Section{ID: "baseline", Title: title, Head: head, Prose: true}, verdicts: verdicts}
	t.amount("Requests", nil, tokens, asFloat(&from.Requests), asFloat(&to.Requests))
	t.share("Ok", analysis.Ratio(from.Outcomes[accounting.OK], from.Requests), analysis.Ratio(to.Outcomes[accounting.OK], to.Requests))
	if verdicts.Failures != nil {
		t.Rows[len(t.Rows)-1].Cells[len(head)-1] = string(verdicts.Failures.Verdict)
	}
	t.count("Abandoned waits", from.Abandoned, to.Abandoned)
	t.count("Abandoned, not streamed", from.AbandonedUnstreamed, to.AbandonedUnstreamed)
	t.count("Stalls after the last token", from.FinalStalls, to.FinalStalls)
	if from.Goodput != nil && to.Goodput != nil {
		t.share("Met the SLO", goodShare(from), goodShare(to))
		t.rate("Goodput (req/s)", compare.Goodput)
	}
	t.rate("Request throughput (req/s)", compare.RequestThroughput)
	t.rate("Output throughput (tok/s)", compare.OutputThroughput)
	t.amount("Mean concurrency", nil, number, from.MeanConcurrency, to.MeanConcurrency)
	t.share("Cache hit rate", from.CacheHitRate, to.CacheHitRate)
	for f := range analysis.Figures {
		t.distribution(f)
	}
	return t
}

func (t *sideBySide) distribution(f analysis.Figure) {
	for statistic := range analysis.Max {
		shown := statistic == analysis.P50 || (statistic == analysis.P99 && f.IsTime()) // a high p99 is a problem only for times
		judged := t.verdicts.Figure(compare.Spec{Figure: f, Statistic: statistic})
		if judged != nil {
			shown = judged.Shown
		}
		if shown {
			t.change(figureTitle(f, statistic.String()), judged, formatOf(f), t.verdicts.From.Value(f, statistic), t.verdicts.To.Value(f, statistic))
		}
	}
}

func (t *sideBySide) share(name string, from, to *float64) {
	if from != nil || to != nil {
		t.row(name, percent(from), percent(to), changeInPoints(from, to))
	}
}

func (t *sideBySide) count(name string, from, to *analysis.Waits) {
	if from != nil || to != nil {
		t.amount(name, nil, tokens, new(float64(from.Count())), new(float64(to.Count())))
	}
}

func (t *sideBySide) rate(name string, rate compare.Rate) {
	t.amount(name, t.verdicts.Figure(compare.Spec{Rate: rate}), number, rate.Of(t.verdicts.From), rate.Of(t.verdicts.To))
}

func (t *sideBySide) amount(name string, judged *compare.Figure, show format, from, to *float64) {
	t.change(name, judged, show, analysis.Value{Number: from}, analysis.Value{Number: to})
}

// change takes nil for a figure that has no verdict.
func (t *sideBySide) change(name string, judged *compare.Figure, show format, from, to analysis.Value) {
	switch {
	case judged != nil:
		from.Number = &judged.Baseline
		to.Number = &judged.Value
		t.row(name, marked(from, show), marked(to, show), markedChange(from, to), interval(judged), finding(judged))
		t.saysNeeds = t.saysNeeds || judged.NeedsRuns+judged.NeedsRequests > 0
	case from.Number != nil || to.Number != nil:
		t.row(name, marked(from, show), marked(to, show), markedChange(from, to))
	}
}

// markedChange says no more of a change than its two ends allow.
func markedChange(from, to analysis.Value) string {
	change := changeInPercent(from.Number, to.Number)
	bothAtLeast := from.Limit == analysis.AtLeast && to.Limit == analysis.AtLeast
	switch {
	case change == absent || bothAtLeast:
		return absent
	case to.Limit == analysis.AtLeast:
		return mark(analysis.AtLeast) + change
	case from.Limit == analysis.AtLeast:
		return mark(analysis.AtMost) + change
	case from.Limit != analysis.Exact || to.Limit != analysis.Exact:
		return mark(analysis.Roughly) + change
	}
	return change
}

// interval is empty if the change has none.
func interval(f *compare.Figure) string {
	switch {
	case f.Low != nil && f.High != nil:
		return signedPercent(*f.Low) + " to " + signedPercent(*f.High)
	case f.Low != nil:
		return signedPercent(*f.Low) + " or more"
	case f.High != nil:
		return signedPercent(*f.High) + " or less"
	}
	return ""
}

// finding is the verdict, with what an inconclusive figure lacks.
func finding(f *compare.Figure) string {
	needs := needs(f.NeedsRuns, f.NeedsRequests)
	unchanged := f.Reason == compare.ReasonNoise && math.Abs(*f.Change) <= compare.Margin
	switch {
	case f.Verdict != compare.Inconclusive:
		return string(f.Verdict)
	case unchanged && needs == "":
		return "no change seen, but noise could hide one"
	case unchanged:
		return "no change seen; to be sure takes " + needs
	case needs != "":
		return "inconclusive: needs " + needs
	}
	return "inconclusive: " + f.Reason
}

func needs(runs, requests int) string {
	switch {
	case runs > 0:
		return plural(runs, "run")
	case requests > 0:
		return plural(requests, "request")
	}
	return ""
}
