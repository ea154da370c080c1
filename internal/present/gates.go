package present

import (
	"fmt"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
)

// Gate is what a rule of --fail-if found.
type Gate struct {
	compare.GateResult
	Text string `json:"text"` // the evidence
}

// GatesThat says in words which gates have this outcome. It is empty if none has.
func (c *Comparison) GatesThat(outcome compare.Outcome) string {
	var found []string
	for _, gate := range c.Gates {
		if gate.Outcome == outcome {
			found = append(found, gate.statement().String())
		}
	}
	return sentences(found...)
}

func (g Gate) statement() Statement {
	if g.Rule == compare.FailuresRule {
		return Statement{"The gates fail, because requests newly failed.", g.Text}
	}
	ending := map[compare.Outcome]string{
		compare.Passed:    "passed.",
		compare.Undecided: "is inconclusive, so it does not fail.",
		compare.Failed:    "failed.",
		compare.Unknown:   "cannot be checked.",
	}
	return Statement{"The gate " + g.Rule + " " + ending[g.Outcome], g.Text}
}

// gateEvidence may start in lower case.
func gateEvidence(g compare.GateResult) string {
	if g.Set == nil {
		return specName(g.Spec) + " is within the limit in every group."
	}
	text := ""
	if g.Set.Group != "" {
		text = "In the group " + g.Set.Group + ", "
	}
	if g.Outcome == compare.Unknown {
		return text + lacking(g.Spec, g.Set.From, g.Set.To)
	}
	if g.Rule == compare.FailuresRule {
		f := g.Set.Failures
		return text + percent(&f.Value) + " of the requests failed, against " + percent(&f.Baseline) + " in the baseline."
	}
	f := g.Set.Figure(g.Spec)
	text += specName(g.Spec) + " changed"
	if f.Change != nil {
		text += " by " + signedPercent(*f.Change)
	}
	if interval := interval(f); interval != "" {
		text += " (95% interval: " + interval + ")."
	} else {
		text += ", and has no interval: " + f.Reason + "."
	}
	if needs := needs(g.NeedsRuns, g.NeedsRequests); needs != "" {
		text += " About " + needs + " on each side would decide it."
	}
	return text
}

func lacking(spec compare.Spec, baseline, this *analysis.Summary) string {
	allFailed := func(s *analysis.Summary) bool { return s.Requests > 0 && s.Failures() == s.Requests }
	side, failed := "neither side has", allFailed(baseline) && allFailed(this)
	switch {
	case spec.IsIn(baseline):
		side, failed = "this run has no", allFailed(this)
	case spec.IsIn(this):
		side, failed = "the baseline has no", allFailed(baseline)
	}
	if failed {
		return fmt.Sprintf("%s %s, since every request failed.", side, specName(spec))
	}
	needed := "streamed answers"
	switch f := spec.Figure; {
	case spec.IsRate():
		needed = "records with start times and token counts"
	case f == analysis.ITL || f == analysis.ArrivalGap:
		needed = "streamed answers, recorded with --arrivals"
	case f == analysis.Duration:
		needed = "requests that ended ok"
	case f == analysis.TPOT || f == analysis.DecodeTPS:
		needed = "streamed answers of several tokens that ended ok"
	}
	return fmt.Sprintf("%s %s. It needs %s.", side, specName(spec), needed)
}
