//go:build unix

package plan_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/test/plans"
)

var fitted = flag.String("fit", "", "patterns, with commas between, of runs to fit; the others in a run's folder are of the same engine")

// TestOtherRuns plays each run's traffic on the model of another run. A run whose name begins with seqsN had N slots.
func TestOtherRuns(t *testing.T) {
	if *fitted == "" {
		t.Skip("needs -fit")
	}
	var score plans.Score
	for pattern := range strings.SplitSeq(*fitted, ",") {
		for _, path := range runs(pattern) {
			planner := plan.NewPlanner(read(t, path))
			t.Log(path, plans.Describe(planner.Answer(plan.Question{})))
			for _, other := range runs(filepath.Join(filepath.Dir(path), "*.jsonl*")) {
				if other == path {
					continue
				}
				theirs := read(t, other)
				q := plan.Question{Traffic: traffic.New(theirs)}
				if slotsOf(other) != slotsOf(path) {
					q.Slots = slotsOf(other)
				}
				score.Add(t, filepath.Base(other), planner.Answer(q), plans.TimesOf(theirs))
			}
		}
	}
	t.Log(&score)
	if score.Error(plans.TPOTP50) > 0.035 || score.Error(plans.TTFTP50) > 0.08 {
		t.Error("the median error is over 3.5% for TPOT, or over 8% for TTFT")
	}
	for _, time := range []int{plans.TTFTP50, plans.TPOTP50} {
		if !(score.Held(time) >= 0.85) || score.Width(time) >= 0.3 {
			t.Error("under 85% of the ranges hold the truth, or their median width is 30% or more")
		}
	}
}

func runs(pattern string) (paths []string) {
	for _, path := range must(filepath.Glob(pattern)) {
		if !strings.Contains(filepath.Base(path), "truth") {
			paths = append(paths, path)
		}
	}
	return paths
}

func slotsOf(path string) int {
	var slots int
	if _, err := fmt.Sscanf(filepath.Base(path), "seqs%d", &slots); err != nil {
		return 256 // vLLM's default
	}
	return slots
}
