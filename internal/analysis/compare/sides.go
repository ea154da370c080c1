package compare

import (
	"math"
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
)

const (
	// LeastWholeRounds is how many rounds give an interval without the one that was cut short.
	LeastWholeRounds = 2
	// leastPairs is the number of rounds from which pairing pays. With fewer, it costs too many degrees of freedom.
	leastPairs = 5
	// leastFailedDistance is the least change in the share of failures that counts.
	leastFailedDistance = 0.01
	// mostRatioOfRepeats is how far the loads of a side's runs may differ. It is wide, since a short run is a small sample.
	mostRatioOfRepeats = 1.8
)

// Reports compares a report with its baseline: all their requests, and each group that both have.
// Both need Options.KeepRuns. cutShortAt is when the round of runs began that a signal ended, or zero.
func Reports(baseline, this *analysis.Report, gates []Gate, cutShortAt time.Time) *Result {
	from := newSide(&baseline.Summary, cutShortAt)
	to := newSide(&this.Summary, cutShortAt)
	r := &Result{
		Set:         compareSet(from, to, gates),
		Differences: differences(from, to),
		UnlikeRuns:  slices.Concat(unlike(to.runs), unlike(from.runs)),
		RunsOverlap: from.overlaps || to.overlaps,
	}
	if !cutShortAt.IsZero() {
		r.WholeRounds = &to.wholeRuns
	}
	r.compareGroups(baseline.Groups, this.Groups, gates, cutShortAt)
	for _, gate := range gates {
		r.Gates = append(r.Gates, gate.check(r))
	}
	if failing := r.newlyFailing(); failing != nil && len(gates) > 0 {
		r.Gates = append(r.Gates, GateResult{Rule: FailuresRule, Outcome: Failed, Set: failing})
	}
	return r
}

func (r *Result) compareGroups(ofBaseline, ofThis []analysis.Group, gates []Gate, cutShortAt time.Time) {
	find := func(groups []analysis.Group, name string) int {
		return slices.IndexFunc(groups, func(g analysis.Group) bool { return g.Name == name && g.Requests > 0 })
	}
	for _, g := range ofThis {
		switch i := find(ofBaseline, g.Name); {
		case g.Requests == 0:
		case i < 0:
			r.OnlyInThisRun = append(r.OnlyInThisRun, g.Name)
		default:
			set := compareSet(newSide(&ofBaseline[i].Summary, cutShortAt), newSide(&g.Summary, cutShortAt), gates)
			set.Group = g.Name
			r.Groups = append(r.Groups, set)
		}
	}
	for _, g := range ofBaseline {
		if g.Requests > 0 && find(ofThis, g.Name) < 0 {
			r.OnlyInBaseline = append(r.OnlyInBaseline, g.Name)
		}
	}
}

// newlyFailing returns the first set in which more requests fail, or nil.
func (r *Result) newlyFailing() *Set {
	for _, set := range slices.Concat([]Set{r.Set}, r.Groups) {
		if set.Failures != nil && set.Failures.Verdict == Worse {
			return &set
		}
	}
	return nil
}

// compareFailures is nil unless the shares differ by more than chance would make them, or only one side has failures.
func compareFailures(baseline, this *side) *Failures {
	failedFrom, ofFrom := baseline.failures()
	failedTo, ofTo := this.failures()
	if ofFrom == 0 || ofTo == 0 {
		return nil
	}
	f := &Failures{Baseline: *tidy(failedFrom / ofFrom), Value: *tidy(failedTo / ofTo), Verdict: Worse}
	pooled := (failedFrom + failedTo) / (ofFrom + ofTo)
	chance := 1.96 * math.Sqrt(pooled*(1-pooled)*(1/ofFrom+1/ofTo))
	distance := math.Abs(f.Value - f.Baseline)
	if distance < leastFailedDistance || (distance < chance && min(failedFrom, failedTo) > 0) {
		return nil
	}
	if f.Value < f.Baseline {
		f.Verdict = Better
	}
	return f
}

// side is the baseline or what is compared with it: all of its requests, or one group of them.
type side struct {
	*analysis.Summary
	runs      []*analysis.Summary
	wholeRuns int
	overlaps  bool
	cuts      map[cut][]*analysis.Summary // most figures ask for the same sections
}

type cut struct {
	n       int
	forRate bool
}

// newSide leaves out the runs that a signal cut short, if enough remain.
func newSide(summary *analysis.Summary, cutShortAt time.Time) *side {
	s := &side{Summary: summary, runs: summary.EachRun(), cuts: map[cut][]*analysis.Summary{}}
	// Such runs are no repeats, but the rotated files of one run or those of its replicas, whose rates add up.
	s.overlaps = overlap(s.runs)
	if s.overlaps {
		s.runs = []*analysis.Summary{summary}
	}
	whole := slices.DeleteFunc(slices.Clone(s.runs), func(run *analysis.Summary) bool { return !run.Covered.Since.Before(cutShortAt) })
	s.wholeRuns = len(whole)
	if s.wholeRuns >= LeastWholeRounds {
		s.runs = whole
	}
	return s
}

// failures counts only the runs that are compared, since a signal cancels the requests of the one that it cuts short.
func (s *side) failures() (failed, requests float64) {
	for _, run := range s.runs {
		failed += float64(run.Failures())
		requests += float64(run.Requests)
	}
	return failed, requests
}

func (s *side) sections(n int, forRate bool) []*analysis.Summary {
	key := cut{n, forRate}
	if s.cuts[key] == nil {
		s.cuts[key] = s.Sections(n, forRate)
	}
	return s.cuts[key]
}

func differences(baseline, this *side) []analysis.Difference {
	return analysis.Differences(baseline.Summary, this.Summary,
		analysis.Tolerance{Work: analysis.FailedShare, Most: leastFailedDistance},
		analysis.Tolerance{Work: analysis.MeanPrompt, Most: 1.1},
		analysis.Tolerance{Work: analysis.MeanAnswer, Most: 1.1},
		analysis.Tolerance{Work: analysis.CacheHits, Most: 0.1},
		analysis.Tolerance{Work: analysis.Concurrency, Most: 1.5})
}

func unlike(runs []*analysis.Summary) []analysis.Difference {
	return analysis.Ranges(runs,
		analysis.Tolerance{Work: analysis.Concurrency, Most: mostRatioOfRepeats},
		analysis.Tolerance{Work: analysis.MeanPrompt, Most: mostRatioOfRepeats},
		analysis.Tolerance{Work: analysis.MeanAnswer, Most: mostRatioOfRepeats})
}

// alternate reports whether the runs came in rounds, with one of each side in every round.
func alternate(a, b []*analysis.Summary) bool {
	if len(a) != len(b) || len(a) < leastPairs {
		return false
	}
	for i := 1; i < len(a); i++ {
		for _, before := range []time.Time{a[i-1].Covered.Until, b[i-1].Covered.Until} {
			endedFirst := before.Before(a[i].Covered.Since) && before.Before(b[i].Covered.Since)
			if before.IsZero() || !endedFirst {
				return false
			}
		}
	}
	return true
}

// overlap reports whether a run began before another had ended.
func overlap(runs []*analysis.Summary) bool {
	for i := 1; i < len(runs); i++ {
		if runs[i].Covered.Since.Before(runs[i-1].Covered.Until) {
			return true
		}
	}
	return false
}
