// Package compare says whether a run is better or worse than its baseline, and how sure that is.
//
// The requests of one run share a machine, a queue and a cache, so an interval never comes from the spread of single
// requests. With five or more rounds that alternated, it comes from the ratio within each round, by Student's paired t.
// With other repeats it comes from the figure of each run, by Welch's t, and a single run against several is taken to be
// as noisy as they are. With one run on each side it comes from up to ten sections of each, which leaves out the noise
// between runs. Intervals are worked out on logarithms, unless a value is zero. Nothing is random.
package compare

import "github.com/tokwire/tokwire/internal/analysis"

// Verdict is what an interval shows of a figure.
type Verdict string

// The verdicts.
const (
	Better       Verdict = "better"
	Worse        Verdict = "worse"
	Same         Verdict = "same" // within the margin
	Inconclusive Verdict = "inconclusive"
)

// Margin is the change that is too small to matter.
const Margin = 0.02

// The units whose spread gives the intervals.
const (
	ByRun     = "run"
	ByRequest = "request" // in sections, since neighbours are not independent
)

// Result is a comparison. Its JSON form is a public format: members may be added, never changed.
type Result struct {
	Set // all the requests

	Groups         []Set    `json:"groups,omitempty"` // those that both sides have
	OnlyInBaseline []string `json:"only_in_baseline,omitempty"`
	OnlyInThisRun  []string `json:"only_in_this_run,omitempty"`

	Gates       []GateResult          `json:"-"`
	Differences []analysis.Difference `json:"-"` // between the sides' work
	// UnlikeRuns is how the runs of one side differ, if they are no repeats of one test, as those of a sweep are not.
	UnlikeRuns  []analysis.Difference `json:"-"`
	RunsOverlap bool                  `json:"-"` // a run began before another of its side had ended, so they count as one
	// WholeRounds is how many rounds ended before a signal cut one short. It is nil if none was.
	WholeRounds *int `json:"-"`
}

// Set is the comparison of all the requests, or of one group of them.
type Set struct {
	Group        string   `json:"group,omitempty"`
	Unit         string   `json:"unit"` // run or request: what the intervals come from
	BaselineRuns int      `json:"baseline_runs"`
	Runs         int      `json:"runs"`
	Paired       bool     `json:"paired,omitempty"` // the runs alternated, and each is compared with its neighbour
	Figures      []Figure `json:"figures"`          // those that both sides have
	// Failures is there if a share of the requests failed that is shown to differ from the baseline's.
	Failures *Failures `json:"failures,omitempty"`

	From, To *analysis.Summary `json:"-"` // the baseline's, and this side's
}

// Failures compares the shares of requests that did not end ok.
type Failures struct {
	Baseline float64 `json:"baseline"`
	Value    float64 `json:"value"`
	Verdict  Verdict `json:"verdict"` // better or worse
}

// Figure is the comparison of one figure. Changes are shares of the baseline, so 0.05 is 5% more.
type Figure struct {
	Name     string   `json:"name"`             // as in a gate
	Baseline float64  `json:"baseline"`         // with repeats, the geometric mean of the runs' figures
	Value    float64  `json:"value"`            // the same for this side
	Change   *float64 `json:"change,omitempty"` // 0.05 is 5% more; nil from a baseline of zero
	// Low and High are the ends of the change's 95% interval. An end that is not known is nil.
	Low     *float64 `json:"low,omitempty"`
	High    *float64 `json:"high,omitempty"` // see Low
	Verdict Verdict  `json:"verdict"`        // better, worse, same or inconclusive

	// An inconclusive figure has a reason. It may have about how many runs or requests each side needs in all,
	// for a verdict in four tries of five, if that is within reach.
	Reason        string `json:"reason,omitempty"`
	NeedsRuns     int    `json:"needs_runs,omitempty"`     // see Reason
	NeedsRequests int    `json:"needs_requests,omitempty"` // see Reason

	// Shown is set for the figures in the table and the opening. Among them all, more would stand out by chance.
	Shown bool `json:"shown,omitempty"`

	Spec Spec `json:"-"`

	difference difference
	// Each side has so many runs or requests behind the interval. Both are 0 if there is none.
	runs, requests float64
}

// Figure is nil if a side lacks it.
func (s *Set) Figure(spec Spec) *Figure {
	for i := range s.Figures {
		if s.Figures[i].Spec == spec {
			return &s.Figures[i]
		}
	}
	return nil
}
