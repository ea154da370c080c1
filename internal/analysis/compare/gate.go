package compare

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Gate is a rule such as tpot.p50>5%. It fails if the figure is shown to be worse by more than its limit.
type Gate struct {
	spec    Spec
	percent float64
}

// Outcome is what a gate found.
type Outcome string

// The outcomes of a gate.
const (
	Passed    Outcome = "passed"
	Undecided Outcome = "inconclusive" // it does not fail
	Failed    Outcome = "failed"
	Unknown   Outcome = "unknown" // a side lacks the figure, which is an error
)

// FailuresRule is the rule that every gate implies: requests must not newly fail, since they are then in few of the times.
const FailuresRule = "failures"

// GateResult is what a gate found in all the requests and in each group.
type GateResult struct {
	Rule    string  `json:"rule"`    // as given to --fail-if, or failures
	Outcome Outcome `json:"outcome"` // passed, inconclusive, failed or unknown

	Spec Spec `json:"-"`
	// Set decided the outcome. It is nil if the gate passed in every group, though not over all the requests.
	Set *Set `json:"-"`
	// An inconclusive gate may say how many runs or requests on each side would decide it.
	NeedsRuns, NeedsRequests int `json:"-"`
}

// ParseGate reads a rule. A distribution may also have its name in a report's JSON, such as ttft_ms.
func ParseGate(rule string) (Gate, error) {
	name, limit, found := strings.Cut(strings.ToLower(rule), ">")
	if strings.Contains(rule, "<") {
		return Gate{}, fmt.Errorf("%q: use >, which means worse by more than, even for a throughput: 'output_tokens_per_second>5%%'", rule)
	}
	if strings.HasPrefix(limit, "=") {
		return Gate{}, fmt.Errorf("%q: use > without =, which means worse by more than", rule)
	}
	if !found {
		return Gate{}, fmt.Errorf("%q has no limit: write it as 'tpot.p50>5%%', with the quotes, or the shell takes > for a redirection", rule)
	}
	name = strings.Replace(strings.TrimSpace(name), "_ms.", ".", 1)
	all := specs()
	i := slices.IndexFunc(all, func(s Spec) bool { return s.Name() == name })
	if i < 0 {
		return Gate{}, errUnknownFigure(name)
	}
	digits, isPercent := strings.CutSuffix(strings.TrimSpace(limit), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	inRange := percent >= 0 && !math.IsInf(percent, 1) // false for NaN too
	if err != nil || !isPercent || !inRange {
		return Gate{}, fmt.Errorf("%q needs a percentage of 0 or more, as in '%s>5%%': --slo takes bounds in milliseconds", rule, name)
	}
	if all[i].higherIsBetter() && percent >= 100 {
		return Gate{}, fmt.Errorf("%q could never fail, since a rate cannot fall by more than 100%%", rule)
	}
	return Gate{spec: all[i], percent: math.Abs(percent)}, nil
}

func errUnknownFigure(name string) error {
	return fmt.Errorf("there is no figure %q: use one of %s, followed by one of .%s, or else one of %s",
		name, joined(figures(), ", "), joined(statistics(), ", ."), joined(rates(), ", "))
}

func joined[T any](values []T, separator string) string {
	var names []string
	for _, v := range values {
		names = append(names, fmt.Sprint(v))
	}
	return strings.Join(names, separator)
}

func (g Gate) String() string {
	return g.spec.Name() + ">" + strconv.FormatFloat(g.percent, 'f', -1, 64) + "%"
}

// NeedsSLO reports whether the gate's figure exists only with an SLO.
func (g Gate) NeedsSLO() bool { return g.spec.Rate == Goodput }

// check gives the worst outcome among all the requests and the groups.
func (g Gate) check(r *Result) GateResult {
	result := GateResult{Rule: g.String(), Outcome: Unknown, Spec: g.spec, Set: &r.Set}
	if r.Figure(g.spec) == nil {
		return result
	}
	result.Outcome = g.judge(r.Figure(g.spec))
	if result.Outcome == Undecided && r.UnlikeRuns != nil && g.passesInEveryGroup(r) {
		return GateResult{Rule: result.Rule, Outcome: Passed, Spec: g.spec}
	}
	severity := map[Outcome]int{Passed: 0, Undecided: 1, Unknown: 2, Failed: 3}
	for i, group := range r.Groups {
		outcome := Passed
		if f := group.Figure(g.spec); f != nil {
			outcome = g.judge(f)
		} else if g.spec.IsIn(group.From) {
			outcome = Unknown // The group has lost the figure.
		}
		if severity[outcome] > severity[result.Outcome] {
			result.Outcome = outcome
			result.Set = &r.Groups[i]
		}
	}
	if result.Outcome == Undecided {
		result.NeedsRuns, result.NeedsRequests = g.needs(result.Set.Figure(g.spec))
	}
	return result
}

func (g Gate) needs(f *Figure) (runs, requests int) {
	if f.Low != nil && f.High != nil {
		return f.needsToTell(g.limitAsChange())
	}
	return f.NeedsRuns, f.NeedsRequests
}

func (g Gate) passesInEveryGroup(r *Result) bool {
	for _, group := range r.Groups {
		if f := group.Figure(g.spec); f == nil || g.judge(f) != Passed {
			return false
		}
	}
	return len(r.Groups) > 0 && r.OnlyInBaseline == nil && r.OnlyInThisRun == nil
}

func (g Gate) judge(f *Figure) Outcome {
	// These are the least and the most by which the figure may have got worse.
	least := f.Low
	most := f.High
	if g.spec.higherIsBetter() {
		least = negated(f.High)
		most = negated(f.Low)
	}
	limit := *tidy(g.percent / 100)
	switch {
	case least != nil && *least > limit:
		return Failed
	case most != nil && *most <= limit:
		return Passed
	}
	return Undecided
}

func (g Gate) limitAsChange() float64 {
	if g.spec.higherIsBetter() {
		return -g.percent / 100
	}
	return g.percent / 100
}

func negated(v *float64) *float64 {
	if v == nil {
		return nil
	}
	return new(-*v)
}
