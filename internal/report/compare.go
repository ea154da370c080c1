package report

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
)

// comparisons sets the report beside its baseline: in all, then for each group that both have.
func (r *Report) comparisons() []Table {
	if r.Baseline == nil {
		return nil
	}
	all := compare("Against the baseline", &r.Baseline.Summary, &r.Summary)
	all.note("The baseline is %s.", r.Baseline.Subject())
	if n := r.Baseline.SkippedLines; n > 0 {
		all.note("Skipped %s of it with no whole record.", plural(n, "line"))
	}
	tables := []Table{all}
	for _, g := range r.Groups {
		if i := slices.IndexFunc(r.Baseline.Groups, func(b Group) bool { return b.Name == g.Name }); i >= 0 {
			tables = append(tables, compare("Against the baseline: "+r.By+" "+g.Name, &r.Baseline.Groups[i].Summary, &g.Summary))
		}
	}
	return tables
}

func compare(title string, from, to *Summary) Table {
	t := Table{ID: "baseline", Title: title, Head: []string{"", "baseline", "this run", "change"}}
	amount := func(name string, show func(*float64) string, from, to *float64) {
		if from != nil || to != nil {
			t.row(name, show(from), show(to), change(from, to, false))
		}
	}
	share := func(name string, from, to *float64) {
		if from != nil || to != nil {
			t.row(name, percent(from), percent(to), change(from, to, true))
		}
	}
	amount("Requests", tokens, asFloat(&from.Requests), asFloat(&to.Requests))
	share("Ok", ratio(from.Outcomes[accounting.OK], from.Requests), ratio(to.Outcomes[accounting.OK], to.Requests))
	if from.Goodput != nil && to.Goodput != nil {
		share("Met the SLO", &from.Goodput.Share, &to.Goodput.Share)
		amount("Goodput (req/s)", number, from.Goodput.PerSecond, to.Goodput.PerSecond)
	}
	amount("Request throughput (req/s)", number, from.RequestsPerSecond, to.RequestsPerSecond)
	amount("Output throughput (tok/s)", number, from.OutputTokensPerSecond, to.OutputTokensPerSecond)
	amount("Mean concurrency", number, from.MeanConcurrency, to.MeanConcurrency)
	share("Cache hit rate", from.CacheHitRate, to.CacheHitRate)
	before := from.figures()
	for i, f := range to.figures() {
		amount(f.name+" p50"+f.unit, f.show, median(before[i].Distribution), median(f.Distribution))
		if f.unit == " (ms)" { // only a wait has a tail that hurts
			amount(f.name+" p99"+f.unit, f.show, p99(before[i].Distribution), p99(f.Distribution))
		}
	}
	return t
}
