package plans

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/plan"
)

// How far a prediction may be off, as a share of the truth.
const (
	mostMedianError = 0.1
	mostTailError   = 0.25
	mostLoadError   = 0.1
)

// Score sums up some predictions.
type Score struct {
	Cases, Declined int
	Close           int // cases with every time within its bound

	errors, widths [times][]float64
	held           [times]int
}

// Add judges a plan, and logs each time's truth, error and width of range. A "!" marks a range that misses the truth.
func (s *Score) Add(t *testing.T, name string, p *plan.Plan, truth Times) {
	t.Helper()
	s.Cases++
	if p.Declined != nil {
		s.Declined++
		t.Logf("%-44s declined: %s", name, p.Declined.Reason)
		return
	}
	ttft, tpot := p.Predicted.TTFTMs, p.Predicted.TPOTMs
	line, isClose := fmt.Sprintf("%-44s", name), true
	for i, e := range [times]plan.Estimate{ttft.P50, tpot.P50, ttft.P99, tpot.P99} {
		off, width, mark := e.Value/truth[i]-1, (e.High-e.Low)/e.Value, "!"
		if e.Low <= truth[i] && truth[i] <= e.High {
			s.held[i]++
			mark = " "
		}
		s.errors[i], s.widths[i] = append(s.errors[i], math.Abs(off)), append(s.widths[i], width)
		isClose = isClose && math.Abs(off) <= Times{mostMedianError, mostMedianError, mostTailError, mostTailError}[i]
		line += fmt.Sprintf(" | %7.1f %+4.0f%%%s %3.0f%%", truth[i], 100*off, mark, 100*width)
	}
	if isClose {
		s.Close++
	} else {
		line += " far"
	}
	t.Log(line)
}

// Error is the median for one of the times.
func (s *Score) Error(time int) float64 { return model.Quantile(s.errors[time], 0.5) }

// Width is the median, of the ranges as shares of their values.
func (s *Score) Width(time int) float64 { return model.Quantile(s.widths[time], 0.5) }

// Held is the share of the ranges that hold the truth.
func (s *Score) Held(time int) float64 { return float64(s.held[time]) / float64(s.Cases-s.Declined) }

func (s *Score) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d cases, %d declined, %d close", s.Cases, s.Declined, s.Close)
	for i, name := range [times]string{"TTFT p50", "TPOT p50", "TTFT p99", "TPOT p99"} {
		fmt.Fprintf(&text, "\n%s: median error %.1f%%, worst %.0f%%; %.0f%% of the ranges hold, with a median width of %.0f%%",
			name, 100*s.Error(i), 100*model.Quantile(s.errors[i], 1), 100*s.Held(i), 100*s.Width(i))
	}
	return text.String()
}

// Describe is one line on the model of a plan, for a log.
func Describe(p *plan.Plan) string {
	if p.Model == nil {
		return "no model"
	}
	e, off := p.Model, p.Fit.Error
	return fmt.Sprintf("steps of %.3g + %.2g + %.2g, prompts of %.2g + %.2g + %.2g, front %.3g + %.2g, ahead %v, early %v, limits %d %d %d, off by %.2f and %.2f",
		e.FixedMs, e.RequestMs, e.ContextMs, e.ReadingMs, e.PromptTokenMs, e.AttentionMs, e.FrontMs, e.FrontTokenMs, e.PlansAhead, e.AdmitsEarly,
		e.Slots, e.StepTokens, e.CacheTokens, *off.TTFTMs, *off.TPOTMs)
}

// judgeChanges gives a plan the change, and none of the engine's other settings.
func judgeChanges(t *testing.T, recordings []*Recording) *Score {
	s := &Score{}
	for _, r := range recordings {
		planner := plan.NewPlanner(r.Records)
		for i, c := range r.Changes {
			p := planner.Answer(plan.Question{Change: c.Change})
			if i == 0 {
				t.Logf("%s %v: %s", r.Name, r.Limits, Describe(p))
			}
			s.Add(t, fmt.Sprint(r.Name, " ", c.Change), p, c.Truth)
		}
	}
	t.Log(s)
	return s
}

// capacities counts the answers on the most load.
type capacities struct {
	Cases, Declined int
	Close           int
	TooHigh         int
	Held            int // ranges that hold the truth
}

// judgeSweeps asks for the most load, with or without the engine's own limits.
func judgeSweeps(t *testing.T, recordings []*Recording, givesLimits bool) (c capacities) {
	for _, r := range recordings {
		planner := plan.NewPlanner(r.Records)
		for _, sweep := range r.Sweeps {
			q := plan.Question{SLO: sweep.SLO, MinGoodput: sweep.MinGoodput}
			if givesLimits {
				q.Change = r.Limits
			}
			c.add(t, r.Name, planner.Answer(q), sweep)
		}
	}
	t.Logf("%+v", c)
	return c
}

func (c *capacities) add(t *testing.T, name string, p *plan.Plan, sweep Sweep) {
	c.Cases++
	if p.Declined != nil {
		c.Declined++
		t.Logf("%s declined: %s", name, p.Declined.Reason)
		return
	}
	off := p.MaxLoad/sweep.MaxLoad - 1
	switch {
	case math.Abs(off) <= mostLoadError:
		c.Close++
	case off > 0:
		c.TooHigh++
	}
	if p.MaxLoadRange[0] <= sweep.MaxLoad && sweep.MaxLoad <= p.MaxLoadRange[1] {
		c.Held++
	}
	t.Logf("%s, %v for %v: %.2f, and planned %.2f %.2f, off by %+.0f%%, at least %v",
		name, sweep.SLO, sweep.MinGoodput, sweep.MaxLoad, p.MaxLoad, p.MaxLoadRange, 100*off, p.MaxLoadAtLeast)
}

// floors are what the plans of some recordings must reach.
type floors struct {
	closeShare           float64
	ttftError, tpotError float64 // the most, in the median
}

// floorsOf takes the first word of a recording's name.
func floorsOf(kind string) floors {
	switch kind {
	case "vllm", "sweep":
		return floors{closeShare: 0.9, ttftError: 0.08, tpotError: 0.035}
	case "llama": // These were computed on a shared core, whose pace differed by a tenth between runs.
		return floors{ttftError: 0.2, tpotError: 0.12}
	}
	// On a virtual clock some changes lead far into overload, and a paced llama-server gets only five.
	return floors{closeShare: 0.75, ttftError: 0.08, tpotError: 0.035}
}

// Judge holds each kind of recording to its floors. The most load is asked with the engine's limits, and without.
func Judge(t *testing.T, recordings []*Recording) {
	byKind := map[string][]*Recording{}
	for _, r := range recordings {
		kind, _, _ := strings.Cut(r.Name, "-")
		byKind[kind] = append(byKind[kind], r)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		floorsOf(kind).judge(t, byKind[kind])
	}
}

func (f floors) judge(t *testing.T, recordings []*Recording) {
	const leastHeld, mostDeclined = 0.75, 0.2
	s := judgeChanges(t, recordings)
	if float64(s.Close) < f.closeShare*float64(s.Cases) || float64(s.Declined) > mostDeclined*float64(s.Cases) {
		t.Errorf("of %d predictions, %d are close and %d declined", s.Cases, s.Close, s.Declined)
	}
	if s.Error(TTFTP50) > f.ttftError || s.Error(TPOTP50) > f.tpotError {
		t.Errorf("the median error is over %v for TTFT, or over %v for TPOT", f.ttftError, f.tpotError)
	}
	if held := (s.Held(TTFTP50) + s.Held(TPOTP50) + s.Held(TTFTP99) + s.Held(TPOTP99)) / times; held < leastHeld {
		t.Errorf("only %.0f%% of the ranges hold the truth", 100*held)
	}
	for _, givesLimits := range []bool{true, false} {
		if c := judgeSweeps(t, recordings, givesLimits); float64(c.Close) < f.closeShare*float64(c.Cases) {
			t.Error("too few of the most loads are close")
		}
	}
}
