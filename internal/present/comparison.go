package present

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
)

// mostNamed is how many figures or groups a sentence names.
const mostNamed = 4

// Comparison is the result of a comparison, with its words.
type Comparison struct {
	Opening  []Statement `json:"opening"`            // what got worse and better, and what the gates found
	Warnings []Statement `json:"warnings,omitempty"` // how the sides' work differed
	Method   string      `json:"method"`             // what the intervals rest on, and what they leave out
	*compare.Result
	Gates []Gate `json:"gates,omitempty"` // one for each --fail-if, and one named failures if requests newly fail
}

// NewComparison finds the words.
func NewComparison(r *compare.Result, baseline, this *analysis.Report) *Comparison {
	c := &Comparison{Result: r}
	c.Method = c.method()
	if r.RunsOverlap {
		c.Method += " Runs that overlap in time count as one."
	}
	c.Opening = c.opening()
	for _, result := range r.Gates {
		gate := Gate{result, capitalised(gateEvidence(result))}
		c.Gates = append(c.Gates, gate)
		c.Opening = append(c.Opening, gate.statement())
	}

	for _, d := range r.Differences {
		c.Warnings = append(c.Warnings, workAgainstBaseline(d))
	}
	if r.UnlikeRuns != nil {
		c.Warnings = append(c.Warnings, Statement{
			"The runs of one side did different work: " + workRange(r.UnlikeRuns[0]),
			"That counts as noise, and can hide a change. Compare like with like, as with --by and the name of a sweep.",
		})
	}
	c.Warnings = append(c.Warnings, inputWarnings(this)...)
	if r.WholeRounds != nil {
		c.Warnings = append(c.Warnings, cutShortWarning(*r.WholeRounds))
	}
	for _, w := range SourceWarnings(baseline) {
		c.Warnings = append(c.Warnings, Statement{"In the baseline: " + w.Headline, w.Detail})
	}
	return c
}

func cutShortWarning(wholeRounds int) Statement {
	const headline = "The comparison was stopped early."
	if wholeRounds < compare.LeastWholeRounds {
		return Statement{headline, "Its verdicts include a round that was cut short, so do not rely on them."}
	}
	return Statement{headline, "Its verdicts rest on the " + plural(wholeRounds, "whole round") + ", and the other figures on all the requests."}
}

// opening says what got worse and what got better, and then the rest.
func (c *Comparison) opening() []Statement {
	var opening []Statement
	for _, verdict := range []compare.Verdict{compare.Worse, compare.Better} {
		if changed := changed(&c.Set, verdict); changed != "" {
			opening = append(opening, Statement{Headline: capitalised(string(verdict)) + ": " + changed + "."})
		}
	}
	inGroups := c.changedGroups()
	switch {
	case opening != nil:
		opening[len(opening)-1].Detail = c.unchanged()
		opening = append(opening, inGroups...)
	case inGroups != nil:
		// To open with no change would hide the one that was found.
		opening = inGroups
		opening = append(opening, Statement{"Over all the requests, nothing is shown to be worse or better.", c.unchanged()})
	case len(c.Figures) == 0:
		opening = []Statement{{"The two sides have no figure in common.", c.unchanged()}}
	case len(shown(&c.Set, compare.Inconclusive)) == 0:
		opening = []Statement{{"Nothing got worse or better.", c.unchanged()}}
	default:
		opening = []Statement{{"Nothing is shown to be worse or better.", c.unchanged()}}
	}
	if c.OnlyInBaseline != nil {
		opening = append(opening, Statement{Headline: "Groups that only the baseline has: " + few(c.OnlyInBaseline, mostNamed) + "."})
	}
	if c.OnlyInThisRun != nil {
		opening = append(opening, Statement{Headline: "Groups that only this run has: " + few(c.OnlyInThisRun, mostNamed) + "."})
	}
	return opening
}

func (c *Comparison) unchanged() string {
	list := func(lead string, verdict compare.Verdict) string {
		var names []string
		for _, f := range shown(&c.Set, verdict) {
			names = append(names, specName(f.Spec))
		}
		if names == nil {
			return ""
		}
		return lead + few(names, mostNamed) + "."
	}
	noise := ""
	switch {
	case c.Unit == compare.ByRequest && len(c.Figures) > 0:
		noise = "With one run on each side, run-to-run noise is not covered."
	case slices.ContainsFunc(c.Groups, func(group compare.Set) bool { return group.Unit == compare.ByRequest }):
		noise = "In groups with one run on each side, run-to-run noise is not covered."
	}
	return sentences(list("The same within "+percent(new(compare.Margin))+": ", compare.Same), list("Inconclusive: ", compare.Inconclusive), noise)
}

func shown(s *compare.Set, verdict compare.Verdict) []compare.Figure {
	return slices.DeleteFunc(slices.Clone(s.Figures), func(f compare.Figure) bool { return !f.Shown || f.Verdict != verdict })
}

// changed lists what has this verdict, with failures first. It names each distribution once before it names any twice.
func changed(s *compare.Set, verdict compare.Verdict) string {
	var first, again []string
	if f := s.Failures; f != nil && f.Verdict == verdict {
		first = append(first, "failures from "+percent(&f.Baseline)+" to "+percent(&f.Value)+" of the requests")
	}
	named := map[compare.Spec]bool{}
	for _, f := range shown(s, verdict) {
		words := specName(f.Spec) + " " + signedPercent(*f.Change)
		distribution := compare.Spec{Rate: f.Spec.Rate, Figure: f.Spec.Figure}
		if named[distribution] {
			again = append(again, words)
		} else {
			first = append(first, words)
		}
		named[distribution] = true
	}
	return few(append(first, again...), mostNamed)
}

func (c *Comparison) changedGroups() []Statement {
	// A group that stands alone, and is all of both sides, would repeat what has been said.
	if len(c.Groups)+len(c.OnlyInBaseline)+len(c.OnlyInThisRun) == 1 {
		return nil
	}
	var statements []Statement
	for _, verdict := range []compare.Verdict{compare.Worse, compare.Better} {
		var names []string
		example := ""
		for _, group := range c.Groups {
			if changed := changed(&group, verdict); changed != "" {
				names = append(names, group.Group)
				example = cmp.Or(example, "In the group "+group.Group+": "+changed+".")
			}
		}
		if names != nil {
			statements = append(statements, Statement{fmt.Sprintf("Groups in which a figure got %s: %s.", verdict, few(names, mostNamed)), example})
		}
	}
	return statements
}

func (c *Comparison) method() string {
	if c.Unit == compare.ByRequest {
		return "The intervals come from how sections of each run differ, so run-to-run noise is not covered. " +
			"To cover it, use tokwire run --repeat, or give each side several files."
	}
	method := fmt.Sprintf("The intervals come from how the runs differ: %d of the baseline and %d of this side. ", c.BaselineRuns, c.Runs) +
		"A figure with an interval is the geometric mean of its runs."
	switch {
	case c.Paired:
		method += " The runs alternated, so each is compared with its neighbour."
	case min(c.BaselineRuns, c.Runs) == 1:
		method += " The single run is taken to be as noisy as the others."
	}
	return method
}
