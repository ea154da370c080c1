package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
)

// Sweep is the result of a sweep, with its words.
type Sweep struct {
	*sweep.Result
	Told     []Point     `json:"points"`             // in the order given, less those that a signal kept from running
	Headline string      `json:"headline"`           // one sentence with the capacity, or why there is none
	Text     string      `json:"text"`               // the headline, then what fails next and why
	Warnings []Statement `json:"warnings,omitempty"` // how the values' work differed in more than their load
}

// Point is the report on one value of a sweep, with its words.
type Point struct {
	sweep.Point
	Causes *Causes `json:"why,omitempty"`
}

// NewSweep finds the words.
func NewSweep(r *sweep.Result) *Sweep {
	s := &Sweep{Result: r, Told: make([]Point, len(r.Points))}
	for i, p := range r.Points {
		s.Told[i].Point = p
		if p.Report != nil {
			s.Told[i].Causes = NewCauses(p.Why)
		}
	}
	headline, advice := s.headline()
	s.Headline = headline
	s.Text = sentences(headline, s.shortfall(), advice, s.doubts(), s.stop())
	for _, d := range r.UnlikeWork {
		s.Warnings = append(s.Warnings, Statement{
			"The values did different work: " + workRange(d),
			"Unless that is what you sweep, their times do not show what the load does. Send each value new prompts of the same sizes.",
		})
	}
	return s
}

func (s *Sweep) statement() Statement {
	return Statement{s.Headline, strings.TrimSpace(strings.TrimPrefix(s.Text, s.Headline))}
}

func (s *Sweep) headline() (headline, advice string) {
	judged := slices.DeleteFunc(slices.Clone(s.Points), func(p sweep.Point) bool { return p.Met == nil })
	switch {
	case len(s.SLO) == 0:
		return s.highestThroughput(), "A capacity needs objectives: add --slo, such as --slo ttft=500ms,tpot=50ms."
	case len(judged) == 0:
		return "The capacity is not known, since no value could be judged.", ""
	case s.LastMet == nil:
		return "No value met the objectives.", ""
	}
	setting := s.Setting(s.LastMet.Value) + throughput(s.LastMet)
	switch {
	case s.FailsNext != nil:
		return "The capacity is " + setting + ".", ""
	case !*judged[0].Met:
		return "The capacity is not known, since no value missed the objectives after " + setting + ".",
			"Values must go from the lightest load to the heaviest."
	case len(judged) < len(s.Points):
		return "The capacity is at least " + setting + ".", ""
	}
	return "Every value met the objectives, so the capacity is at least " + setting + ".", "Try a heavier load to find it."
}

func (s *Sweep) highestThroughput() string {
	rate, _ := s.rate()
	measured := slices.DeleteFunc(slices.Clone(s.Points), func(p sweep.Point) bool { return rate(p) == nil })
	if len(measured) == 0 {
		return "No throughput was measured."
	}
	best := slices.MaxFunc(measured, func(a, b sweep.Point) int { return cmp.Compare(*rate(a), *rate(b)) })
	return "Throughput was highest at " + s.Setting(best.Value) + throughput(&best) + "."
}

// rate chooses the sweep's measure of throughput: output tokens, unless the responses have none, as with embeddings.
func (s *Sweep) rate() (of func(sweep.Point) *float64, name string) {
	if slices.ContainsFunc(s.Points, func(p sweep.Point) bool { return analysis.OrZero(p.OutputTokensPerSecond) > 0 }) {
		return func(p sweep.Point) *float64 { return p.OutputTokensPerSecond }, "Output throughput (tok/s)"
	}
	return func(p sweep.Point) *float64 { return p.RequestsPerSecond }, "Request throughput (req/s)"
}

// throughput is a clause to follow a point's setting.
func throughput(p *sweep.Point) string {
	switch {
	case p.RequestsPerSecond == nil:
		return ""
	case analysis.OrZero(p.OutputTokensPerSecond) > 0:
		return fmt.Sprintf(", with %s output tok/s and %s req/s", rounded(*p.OutputTokensPerSecond), rounded(*p.RequestsPerSecond))
	}
	return fmt.Sprintf(", with %s req/s", rounded(*p.RequestsPerSecond))
}

// shortfall names the objective that most requests missed, and its cause.
func (s *Sweep) shortfall() string {
	next := s.FailsNext
	if next == nil {
		return ""
	}
	p := next.Point
	at := "At " + s.Setting(p.Value) + ", "
	switch next.Objective {
	case sweep.ObjectiveGoodput:
		return at + "no request missed a bound, but goodput was below " + s.MinGoodput + "."
	case sweep.ObjectiveOK:
		return fmt.Sprintf("%s%s did not end ok: %s.", at, outOf(p.Failures(), p.Requests), failures(&p.Summary))
	}
	over := func(f analysis.Figure) string { return outOf(p.Missed[f.Bound()], p.Requests) }
	bound := next.Bounds[0]
	all := []string{fmt.Sprintf("%s%s fails: %s were over %s.", at, figureName(bound), over(bound), limitInWords(s.SLO.Limit(bound))), s.cause()}
	for _, other := range next.Bounds[1:] {
		all = append(all, fmt.Sprintf("Also, %s missed the bound on %s.", over(other), figureName(other)))
	}
	return sentences(all...)
}

func (s *Sweep) cause() string {
	next := s.FailsNext
	if next.Cause == nil {
		return "The records do not show why."
	}
	unit := "each of them"
	if next.Bounds[0] == analysis.TPOT {
		unit = "each of their tokens"
	}
	text := fmt.Sprintf("The cause is %s, which cost %s %s", wordsOf(*next.Cause).noun, unit, explain.Duration(next.CostMs))
	if s.LastMet != nil {
		text += fmt.Sprintf(", against %s at %s", explain.Duration(next.BeforeMs), s.Setting(s.LastMet.Value))
	}
	incidents := next.Point.Why.Incidents
	if i := slices.IndexFunc(incidents, func(in why.Incident) bool { return in.Cause == *next.Cause }); i >= 0 {
		return text + ". Evidence: " + evidence(incidents[i])
	}
	return text + "."
}

// doubts are what a reader must know before trusting the headline.
func (s *Sweep) doubts() string {
	var doubts, unjudged, failed []string
	if s.MetAgain != "" {
		doubts = append(doubts, "But "+s.Setting(s.MetAgain)+" met the objectives again, so the miss may be noise: try --repeat.")
	}
	for _, p := range s.Points {
		if p.Met == nil && p.Failure == "" && p.Goodput != nil {
			unjudged = append(unjudged, string(p.Value))
		}
		if p.Failure != "" && p.Failure != sweep.Interrupted {
			failed = append(failed, string(p.Value))
		}
	}
	if len(unjudged) > 0 {
		doubts = append(doubts, fmt.Sprintf(`At %s=%s, too many requests lack a figure that --slo bounds: most need "stream": true.`,
			s.Name, strings.Join(unjudged, ",")))
	}
	if len(failed) > 0 {
		doubts = append(doubts, fmt.Sprintf("A run failed at %s=%s.", s.Name, strings.Join(failed, ",")))
	}
	return sentences(doubts...)
}

// stop is empty for a sweep that reached every value.
func (s *Sweep) stop() string {
	if i := slices.IndexFunc(s.Points, func(p sweep.Point) bool { return p.Failure == sweep.Interrupted }); i >= 0 {
		return "The sweep was stopped at " + s.Setting(s.Points[i].Value) + "."
	}
	if s.NotRun != "" {
		return "The sweep was stopped before " + s.Setting(s.NotRun) + "."
	}
	return ""
}
