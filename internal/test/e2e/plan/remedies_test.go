//go:build unix

package plan_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// aimMs measures what a trial aims at. The records before the change say which prompts are short.
func aimMs(trial *plan.Trial, before, records []*accounting.Record) (ms float64) {
	isShort := map[string]bool{}
	for _, r := range traffic.New(before).Requests {
		isShort[fmt.Sprint(r.Record.Conversation, " ", r.Record.Turn)] = r.Prompt-analysis.OrZero(r.Record.CachedTokens) <= trial.ShortTokens
	}
	var gaps []float64
	for _, r := range records {
		switch {
		case trial.Aim == plan.Duration:
			ms += *r.DurationMs
		case trial.Aim == plan.Wait, trial.Aim == plan.ShortWait && isShort[fmt.Sprint(r.Conversation, " ", r.Turn)]:
			ms += waitMs(r)
		case trial.Aim == plan.Gap && r.MaxGapMs != nil:
			gaps = append(gaps, *r.MaxGapMs)
		}
	}
	return ms + traffic.Quantile(gaps, 0.99)
}

// TestVirtualRemedies applies every value that why gives. Each family of seeds has its own trouble.
func TestVirtualRemedies(t *testing.T) {
	longTest(t)
	v := newVirtual(t)
	given, near := map[string]int{}, map[string]int{}
	for _, seed := range seeds(12) {
		hasClock := seed%4 == 0
		before := v.records(question{Seed: seed, Clock: hasClock})
		causes, trials := why.New(), &plan.Trials{}
		for _, r := range before {
			causes.Add(r)
			trials.Add(r)
		}
		tried := map[string]bool{}
		for _, problem := range causes.Result(why.Period{}).Problems {
			trial := trials.Advise(problem.Worst.Evidence).Helpful
			if trial == nil {
				continue
			}
			lever := []string{"slots", "cache", "replica", "chunks", "steps", "steady prompts"}[trial.Lever]
			kind := fmt.Sprint(lever, " for ", trial.Aim)
			if tried[kind] {
				continue
			}
			tried[kind] = true
			after := v.records(question{Seed: seed, Change: trial.Change, Clock: hasClock && trial.Lever != plan.SteadyPrompts})
			gainMs := aimMs(trial, before, before) - aimMs(trial, before, after)
			off := trial.GainMs/gainMs - 1
			t.Logf("%d %s %v: gained %.0f of %.0f ms, and the prediction is off by %+.0f%%", seed, kind, trial.Change, gainMs, trial.AimMs, 100*off)
			given[kind]++
			if math.Abs(off) <= 0.25 {
				near[kind]++
			}
			if gainMs <= 0 {
				t.Errorf("%d: %s did not help", seed, kind)
			}
		}
	}
	for kind, count := range given {
		t.Logf("%s: %d of %d gains are within a quarter", kind, near[kind], count)
		if 2*near[kind] < count {
			t.Errorf("%s: most gains are off by over a quarter", kind)
		}
	}
}
