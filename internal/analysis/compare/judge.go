package compare

import (
	"math"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
)

const (
	// mostSections keeps sections long, so that what one request does to the next stays within one.
	mostSections = 10
	// leastInSection is the fewest requests that make a section.
	leastInSection = 3
	// Nobody would make more runs or requests than these for a verdict, unless they already make a tenth as many.
	mostRuns, mostRequests = 100, 10_000
)

// The reasons for which a figure is inconclusive.
const (
	ReasonNoise      = "too noisy"
	reasonFew        = "too few requests"
	reasonTogether   = "the run is too short"
	reasonLowerBound = "only a lower bound"
	reasonZero       = "the baseline is zero"
)

func compareSet(baseline, this *side, gates []Gate) Set {
	set := Set{
		Unit: ByRequest, BaselineRuns: len(baseline.runs), Runs: len(this.runs),
		Paired: alternate(baseline.runs, this.runs), Figures: []Figure{}, Failures: compareFailures(baseline, this),
		From: baseline.Summary, To: this.Summary,
	}
	if set.BaselineRuns > 1 || set.Runs > 1 {
		set.Unit = ByRun
	}
	for _, spec := range specs() {
		if spec.IsIn(baseline.Summary) && spec.IsIn(this.Summary) {
			set.Figures = append(set.Figures, set.compareFigure(spec, baseline, this))
		}
	}
	set.chooseShown(gates)
	return set
}

func (s *Set) compareFigure(spec Spec, baseline, this *side) Figure {
	from := spec.of(baseline.Summary)
	to := spec.of(this.Summary)
	f := Figure{Name: spec.Name(), Baseline: from.value, Value: to.value, Verdict: Inconclusive, Spec: spec}
	if from.value > 0 {
		f.Change = tidy(to.value/from.value - 1)
	}
	tooFew := !spec.IsRate() && min(from.weight, to.weight) < float64(spec.leastInSide())
	switch {
	case from.value == 0 && to.value == 0 && !tooFew:
		f.Change = new(0.0)
		f.setInterval(0, 0)
	case from.value == 0 && !tooFew:
		f.Reason = reasonZero
	case s.Unit == ByRun:
		f.judgeRuns(baseline, this, s.Paired, tooFew)
	default:
		f.judgeSections(baseline, this, tooFew)
	}
	f.allowForLowerBounds(from.atLeast, to.atLeast)
	return f
}

func (f *Figure) judgeRuns(baseline, this *side, paired, tooFew bool) {
	from := f.Spec.ofRuns(baseline)
	to := f.Spec.ofRuns(this)
	isPositive := func(e estimate) bool { return e.value > 0 }
	enoughRuns := slices.ContainsFunc(from, isPositive) && len(to) > 0 && len(from)+len(to) > 2
	if tooFew || !enoughRuns {
		f.Reason = reasonFew
		samples := max(f.Spec.leastInSide(), f.Spec.leastInUnit()*max(len(baseline.runs), len(this.runs)))
		f.NeedsRequests = max(f.Spec.requestsFor(samples, baseline), f.Spec.requestsFor(samples, this))
		return
	}
	allKnown := len(from) == len(baseline.runs) && len(to) == len(this.runs)
	// The harmonic mean is how many runs on each side would be as precise as these.
	f.runs = 2 / (1/float64(len(from)) + 1/float64(len(to)))
	f.judge(differenceOfRuns(from, to, paired && allKnown))
}

func (f *Figure) judgeSections(baseline, this *side, tooFew bool) {
	requests := min(baseline.Requests, this.Requests)
	if tooFew || requests < 2*leastInSection {
		f.Reason = reasonFew
		samples := f.Spec.leastInSide()
		f.NeedsRequests = max(f.Spec.requestsFor(samples, baseline), f.Spec.requestsFor(samples, this), mostSections*leastInSection)
		return
	}
	from := f.Spec.ofSections(baseline)
	to := f.Spec.ofSections(this)
	if len(from) < 2 || len(to) < 2 {
		f.Reason = reasonTogether
		f.NeedsRequests = roundUp(float64(requests * mostSections))
		return
	}
	f.requests = float64(requests)
	f.judge(differenceOfSections(f.Spec.of(baseline.Summary), f.Spec.of(this.Summary), from, to))
}

func (f *Figure) judge(d difference) {
	f.Baseline = *tidy(d.on.value(d.from))
	f.Value = *tidy(d.on.value(d.to))
	f.Change = tidy(d.change(0))
	half := d.spread.halfWidth()
	f.setInterval(d.change(-half), d.change(half))
	f.difference = d
	if f.Verdict != Inconclusive {
		return
	}
	// A large change must be told from none, and a small one from the margin.
	other := 0.0
	if math.Abs(*f.Change) <= Margin {
		other = math.Copysign(Margin, *f.Change)
	}
	f.NeedsRuns, f.NeedsRequests = f.needsToTell(other)
}

// needsToTell is about how many runs, or else requests, would tell the change from another.
// Both are 0 if that is out of reach.
func (f *Figure) needsToTell(other float64) (runs, requests int) {
	growth := f.difference.growthToTell(other)
	withinReach := func(needed, made, most float64) int {
		if needed > max(most, 10*made) {
			return 0
		}
		return roundUp(needed)
	}
	if f.runs > 0 {
		const forStudentsT = 2
		return withinReach(max(f.runs*growth+forStudentsT, math.Floor(f.runs)+1), f.runs, mostRuns), 0
	}
	return 0, withinReach(f.requests*max(growth, 2), f.requests, mostRequests)
}

// setInterval gives the verdict too. A change that is sure, but seems to be within the margin, is not called better or worse.
func (f *Figure) setInterval(low, high float64) {
	f.Low = tidy(low)
	f.High = tidy(high)
	rose := *f.Low > 0 && *f.Change > Margin
	fell := *f.High < 0 && *f.Change < -Margin
	switch {
	case *f.Low >= -Margin && *f.High <= Margin:
		f.Verdict = Same
	case !rose && !fell:
		f.Reason = ReasonNoise
	case rose == f.Spec.higherIsBetter():
		f.Verdict = Better
	default:
		f.Verdict = Worse
	}
}

// allowForLowerBounds opens the interval at the end that a longer wait would move. Only times have lower bounds.
func (f *Figure) allowForLowerBounds(ofBaseline, ofThis bool) {
	if ofBaseline {
		f.Low = nil
	}
	if ofThis {
		f.High = nil
	}
	stands := map[Verdict]bool{Worse: !ofBaseline, Better: !ofThis}
	bounded := ofBaseline || ofThis
	if bounded && !stands[f.Verdict] {
		*f = Figure{
			Name: f.Name, Baseline: f.Baseline, Value: f.Value, Change: f.Change, Low: f.Low, High: f.High,
			Verdict: Inconclusive, Reason: reasonLowerBound, Spec: f.Spec,
		}
	}
}

// ofRuns gives the figure of each run that is large enough to have it.
func (s Spec) ofRuns(side *side) []estimate {
	var known []estimate
	for _, run := range side.runs {
		e := s.of(run)
		hasIt := e.weight >= float64(s.leastInUnit()) || s.IsRate()
		if e.weight > 0 && hasIt {
			known = append(known, e)
		}
	}
	return known
}

func (s Spec) ofSections(side *side) []estimate {
	n := min(mostSections, side.Requests/leastInSection)
	if !s.IsRate() {
		n = min(n, int(s.of(side.Summary).weight)/s.leastInUnit())
	}
	var known []estimate
	for _, section := range side.sections(n, s.IsRate()) {
		if e := s.of(section); e.weight > 0 {
			known = append(known, e)
		}
	}
	return known
}

// requestsFor is how many requests like the side's give so many samples. A request has many of ITL, and one of TTFT.
func (s Spec) requestsFor(samples int, side *side) int {
	if s.IsRate() {
		return samples
	}
	return roundUp(float64(samples) * float64(side.Requests) / s.of(side.Summary).weight)
}

// chooseShown adds to the usual figures those that a gate names, and a p90 where the p99 has too few requests.
func (s *Set) chooseShown(gates []Gate) {
	for i := range s.Figures {
		f := &s.Figures[i]
		usual := f.Spec.alwaysShown() && !s.repeatsTTFT(f) && !f.isSlightFinalGap()
		gated := slices.ContainsFunc(gates, func(g Gate) bool { return g.spec == f.Spec })
		f.Shown = usual || s.standsInForTail(f) || gated
	}
}

// repeatsTTFT is true of the first content, unless the model reasons first.
func (s *Set) repeatsTTFT(f *Figure) bool {
	ttft := s.Figure(Spec{Figure: analysis.TTFT, Statistic: f.Spec.Statistic})
	return f.Spec.Figure == analysis.FirstContent && ttft != nil && ttft.Baseline == f.Baseline && ttft.Value == f.Value
}

// isSlightFinalGap is true of the fraction of a millisecond that usually follows the last token, whose changes nobody feels.
func (f *Figure) isSlightFinalGap() bool {
	return f.Spec.Figure == analysis.FinalGap && max(f.Baseline, f.Value) < explain.NoticeableMs
}

func (s *Set) standsInForTail(f *Figure) bool {
	isMain := f.Spec.Statistic == analysis.P90 && (f.Spec.Figure == analysis.TTFT || f.Spec.Figure == analysis.TPOT)
	return isMain && f.Reason != reasonFew && s.Figure(Spec{Figure: f.Spec.Figure, Statistic: analysis.P99}).Reason == reasonFew
}

// roundUp keeps two digits, since the number is a guess.
func roundUp(n float64) int {
	const most = 1e9
	n = min(math.Ceil(n-1e-9), most)
	step := math.Pow(10, max(math.Floor(math.Log10(n))-1, 0))
	return int(math.Ceil(n/step) * step)
}

// tidy drops the digits that only floating point put there, and the sign of a zero.
func tidy(v float64) *float64 {
	rounded := math.Round(v*1e6) / 1e6
	if rounded == 0 {
		return new(0.0)
	}
	return &rounded
}
