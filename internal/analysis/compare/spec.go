package compare

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
)

// Rate is a count over time.
type Rate string

// The rates.
const (
	Goodput           Rate = "goodput"
	OutputThroughput  Rate = "output_tokens_per_second"
	RequestThroughput Rate = "requests_per_second"
)

// Spec says what is compared: a rate, or else a statistic of a figure.
type Spec struct {
	Rate      Rate
	Figure    analysis.Figure
	Statistic analysis.Statistic
}

func rates() []Rate { return []Rate{Goodput, OutputThroughput, RequestThroughput} }

func statistics() []analysis.Statistic {
	return []analysis.Statistic{analysis.P50, analysis.P90, analysis.P99, analysis.Mean}
}

// figures has those that a reader would ask for first, and then all the others that are no count.
func figures() []analysis.Figure {
	all := []analysis.Figure{analysis.TTFT, analysis.TPOT, analysis.Duration, analysis.ITL, analysis.MaxGap, analysis.ArrivalGap, analysis.FinalGap}
	for f := range analysis.Figures {
		if !f.IsCount() && !slices.Contains(all, f) {
			all = append(all, f)
		}
	}
	return all
}

// specs lists all that is compared, with the rates after TTFT and TPOT.
func specs() (all []Spec) {
	for _, f := range figures() {
		for _, statistic := range statistics() {
			all = append(all, Spec{Figure: f, Statistic: statistic})
		}
		if f == analysis.TPOT {
			for _, rate := range rates() {
				all = append(all, Spec{Rate: rate})
			}
		}
	}
	return all
}

// Name is the name in JSON and in a gate.
func (s Spec) Name() string {
	if s.IsRate() {
		return string(s.Rate)
	}
	return s.Figure.String() + "." + s.Statistic.String()
}

// IsRate reports whether it is a count over time.
func (s Spec) IsRate() bool { return s.Rate != "" }

func (s Spec) higherIsBetter() bool { return s.IsRate() || !s.Figure.IsTime() }

// estimate is a figure of some requests.
type estimate struct {
	value float64
	// weight is the number of samples behind the value, or for a rate its time. It is 0 if the figure is not known.
	weight  float64
	atLeast bool // abandoned waits make the value a lower bound
}

// IsIn reports whether the summary has it.
func (s Spec) IsIn(summary *analysis.Summary) bool { return s.of(summary).weight > 0 }

func (s Spec) of(summary *analysis.Summary) estimate {
	if s.IsRate() {
		rate := s.Rate.Of(summary)
		if rate == nil {
			return estimate{}
		}
		return estimate{value: *rate, weight: analysis.OrZero(summary.ElapsedMs)}
	}
	v := summary.Value(s.Figure, s.Statistic)
	if v.Number == nil {
		return estimate{}
	}
	samples := 0
	if d := summary.Of(s.Figure); d != nil {
		samples = d.Count
	}
	if v.Limit == analysis.AtLeast {
		samples += summary.Abandoned.Count()
	}
	// The mean ITL needs no arrivals, and so has no samples.
	return estimate{*v.Number, float64(cmp.Or(samples, summary.Requests)), v.Limit == analysis.AtLeast}
}

// Of is nil if the summary lacks the rate.
func (r Rate) Of(s *analysis.Summary) *float64 {
	switch {
	case r == OutputThroughput:
		return s.OutputTokensPerSecond
	case r == RequestThroughput:
		return s.RequestsPerSecond
	case s.Goodput != nil:
		return s.Goodput.PerSecond
	}
	return nil
}

// alwaysShown is true of the rates, the medians, and the p99 of times. A high p99 of a rate is no problem.
func (s Spec) alwaysShown() bool {
	isTailOfTime := s.Statistic == analysis.P99 && !s.higherIsBetter()
	return s.IsRate() || s.Statistic == analysis.P50 || isTailOfTime
}

// leastInUnit is how many samples a run or a section needs to have the figure at all: one beyond the percentile.
func (s Spec) leastInUnit() int {
	switch s.Statistic {
	case analysis.P90:
		return 10
	case analysis.P99:
		return 100
	}
	return 1
}

// leastInSide is how many samples a side needs for a verdict: five beyond the percentile.
func (s Spec) leastInSide() int {
	if s.leastInUnit() == 1 {
		return 1
	}
	return 5 * s.leastInUnit()
}
