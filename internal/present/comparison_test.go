package present

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"

	"github.com/tokwire/tokwire/accounting"
)

// exps gives values whose logarithms are round, so that an interval can be worked out from a table of Student's t.
func exps(logs ...float64) []float64 {
	for i := range logs {
		logs[i] = 10 * math.Exp(logs[i])
	}
	return logs
}

func TestIntervalsFollowStudentsT(t *testing.T) {
	for name, c := range map[string]struct {
		baseline, this *load
		distance, half float64
	}{
		// Each side has a variance of 0.01, so there are 4 degrees of freedom.
		"Welch":       {steady(0, 1, exps(-.1, 0, .1)...), steady(9, 1, exps(.4, .5, .6)...), .5, 2.776445 * math.Sqrt(.02/3)},
		"against one": {steady(0, 1, exps(-.1, 0, .1)...), steady(9, 1, exps(.5)...), .5, 4.302653 * math.Sqrt(.01*4/3)},
		// The distances are 0.08 to 0.12, with a variance of 0.00025.
		"paired": {steady(0, 1, exps(0, 1, 2, 3, 4)...), steady(1, 1, exps(.08, 1.09, 2.1, 3.11, 4.12)...), .1, 2.776445 * math.Sqrt(.00025/5)},
	} {
		f := figureOf(compared(t, c.baseline, c.this), "tpot.p50")
		for got, want := range map[*float64]float64{f.Change: c.distance, f.Low: c.distance - c.half, f.High: c.distance + c.half} {
			if math.Abs(*got-math.Expm1(want)) > 1e-5 {
				t.Errorf("%s: got %v, want %v", name, *got, math.Expm1(want))
			}
		}
	}
}

func TestVerdictsAndGates(t *testing.T) {
	old := func() *load { return steady(0, 30, 10) }
	unstreamed := func(r *accounting.Record) { r.DecodeTPS = nil }
	failed := func(r *accounting.Record) { r.Outcome = accounting.HTTPError }
	hang := func(ms float64) func(*accounting.Record) { return func(r *accounting.Record) { r.FinalGapMs = &ms } }
	timeless := func(r *accounting.Record) { r.Time = time.Time{} }
	together := func(r *accounting.Record) { r.Time = time.Unix(1_800_000_000, 0) }
	for _, c := range []struct {
		baseline, this *load
		rule, finding  string
		outcome        compare.Outcome
		words          string
	}{
		{old(), steady(1, 30, 20), "tpot.p50>5%", "worse", compare.Failed, "Worse: TPOT p50 +100.0%"},
		{old(), steady(1, 30, 20), "tpot.p50>100%", "worse", compare.Passed, "run-to-run noise is not covered"},
		{old(), steady(1, 30, 5), "tpot_ms.mean>5%", "better", compare.Passed, "Better: TPOT p50 -50.0%"},
		{old(), steady(1, 30, 10.1), "tpot.p50>5%", "same", compare.Passed, "The same within 2%: TTFT p50, TPOT p50"},
		{old(), steady(1, 30, 20), "output_tokens_per_second>30%", "worse", compare.Failed, "Output throughput changed by -33.3%"},
		{old(), steady(1, 30, 20), "output_tokens_per_second>35%", "worse", compare.Passed, "passed"},
		{old(), steady(1, 30, 5), "decode_tps.p50>5%", "better", compare.Passed, "decode rate p50 +100.0%"},
		{old().with(1, hang(1)), old().with(1, hang(900)), "final_gap.p50>5%", "worse", compare.Failed, "Worse: final gap p50"},
		{old(), steady(1, 30, 20), "tpot.p99>5%", "inconclusive: needs 500 requests", compare.Undecided, "is inconclusive, so it does not fail"},
		{steady(0, 500, 10), steady(1, 500, 20), "tpot.p99>5%", "worse", compare.Failed, "failed"},
		{steady(0, 5, 10), steady(1, 5, 20), "tpot.p50>5%", "inconclusive: needs 30 requests", compare.Undecided, "Nothing is shown"},
		{steady(0, 5, 9, 10, 11), steady(9, 5, 10, 11, 12), "tpot.p50>5%", "inconclusive: needs 18 runs", compare.Undecided, "About 67 runs on each side would decide it"},
		{old().with(1, timeless), steady(1, 30, 20).with(1, timeless), "tpot.p50>5%", "worse", compare.Failed, "failed"},
		{old().with(1, together), old(), "requests_per_second>5%", "inconclusive: needs 300 requests", compare.Undecided, "too short"},
		{old(), old().with(1, failed), "requests_per_second>5%", "worse", compare.Failed, "-100.0%"},
		{old().with(1, failed), old(), "requests_per_second>5%", "inconclusive: the baseline is zero", compare.Undecided, "no interval"},
		{old(), old().with(1, abandon), "ttft.p50>5%", "worse", compare.Failed, "+4,900.0% or more"},
		{old().with(1, abandon), old(), "ttft.p50>5%", "better", compare.Passed, "-98.0% or less"},
		{old().with(1, abandon), old().with(1, abandon), "ttft.p50>5%", "inconclusive: only a lower bound", compare.Undecided, "no interval"},
		{old(), old().with(1, unstreamed), "tpot.p50>5%", "", compare.Unknown, "This run has no TPOT p50. It needs streamed answers"},
		{old(), old().with(1, failed), "tpot.p50>5%", "", compare.Unknown, "This run has no TPOT p50, since every request failed"},
		{old(), old(), "itl.p50>5%", "", compare.Unknown, "Neither side has ITL p50. It needs streamed answers, recorded with --arrivals"},
		{&load{}, old(), "duration.p50>5%", "", compare.Unknown, "The baseline has no duration p50"},
	} {
		result := compared(t, c.baseline, c.this, c.rule)
		name, _, _ := strings.Cut(result.Gates[0].Rule, ">")
		found := ""
		if f := figureOf(result, name); f != nil {
			found = finding(f)
		}
		opening := allWords(result.Opening)
		if found != c.finding || result.Gates[0].Outcome != c.outcome || !strings.Contains(opening, c.words) {
			t.Errorf("%s: got %q and %s, want %q, %s and %q in:\n%s", c.rule, found, result.Gates[0].Outcome, c.finding, c.outcome, c.words, opening)
		}
		if _, err := json.Marshal(result); err != nil {
			t.Errorf("%s: %v", c.rule, err)
		}
	}
}

func TestNewFailuresAreTheHeadlineAndTripAGate(t *testing.T) {
	failing := func(nth int) *load {
		return steady(0, 100, 10).with(nth, func(r *accounting.Record) { r.Outcome = accounting.HTTPError })
	}
	for _, c := range []struct {
		baseline, this *load
		opening        string
		fails          bool
	}{
		{steady(0, 100, 10), failing(25), "Worse: failures from 0% to 4% of the requests", true},
		{failing(25), failing(5), "Worse: failures from 4% to 20% of the requests", true},
		{failing(25), failing(20), "Nothing", false},
		{failing(25), steady(0, 100, 10), "Better: failures from 4% to 0% of the requests", false},
	} {
		result := compared(t, c.baseline, c.this, "tpot.p50>5%")
		if opening := allWords(result.Opening); !strings.HasPrefix(opening, c.opening) || (result.GatesThat(compare.Failed) != "") != c.fails {
			t.Errorf("got %q, want %q, and a failed gate: %v", opening, c.opening, c.fails)
		}
	}
}

func TestNoVerdictAsksForMoreThanAnybodyWouldSend(t *testing.T) {
	for want, sides := range map[string][2]*load{
		"no change seen, but noise could hide one": {steady(0, 5, 5, 10, 20), steady(9, 5, 20, 10, 5)},
		"inconclusive: too noisy":                  {steady(0, 5, 0.1, 10, 1000), steady(9, 5, 0.278, 27.8, 2780)},
	} {
		result := compared(t, sides[0], sides[1], "tpot.p50>5%")
		f := figureOf(result, "tpot.p50")
		if finding(f) != want || f.NeedsRuns+f.NeedsRequests > 0 || strings.Contains(result.Gates[0].Text, "would decide") {
			t.Errorf("got %q, %+v and %q, want %q", finding(f), f, result.Gates[0].Text, want)
		}
	}
}

func TestWarningsOfDifferentWork(t *testing.T) {
	uncached := func() *load { return steady(0, 10, 10).with(1, func(r *accounting.Record) { r.CachedTokens = new(0) }) }
	for want, change := range map[string]func(*accounting.Record){
		"the mean prompt had 150 tokens, against 100": func(r *accounting.Record) { r.PromptTokens = new(150) },
		"the mean answer had 5 tokens, against 11":    func(r *accounting.Record) { r.OutputTokens = new(5) },
		"40% of the prompt tokens were cached":        func(r *accounting.Record) { r.CachedTokens = new(40) },
		"mostly cached: 95%":                          func(r *accounting.Record) { r.CachedTokens = new(95) },
		"100% of the requests failed, against 0%":     func(r *accounting.Record) { r.Outcome = accounting.Timeout },
		"10.0 requests were open, against 1.0":        func(r *accounting.Record) { r.Time = time.Unix(1_800_000_000, 0) },
	} {
		if got := allWords(compared(t, uncached(), uncached().with(1, change)).Warnings); !strings.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
	if got := compared(t, uncached(), uncached()).Warnings; got != nil {
		t.Errorf("the same work gave %v", got)
	}
}

// The runs of a sweep differ so much that a slowdown shows only in the groups.
func TestSweepsAreNoRepeats(t *testing.T) {
	swept := func(firstHour int, slowdown float64) *analysis.Report {
		var all load
		for i, size := range []int{100, 400} {
			for _, r := range steady(firstHour+i, 30, slowdown*float64(size)).records {
				r.PromptTokens = &size
				r.Tags["size"] = strconv.Itoa(size)
				all.records = append(all.records, r)
			}
		}
		return all.report("size")
	}
	c := compareReports(swept(0, 1), swept(5, 1.2), gatesOf(t, "tpot.p50>10%", "tpot.p50>30%"), time.Time{})
	got := allWords(slices.Concat(c.Opening, c.Warnings))
	if !strings.HasPrefix(got, "Groups in which a figure got worse: 100, 400. In the group 100: TPOT p50 +20.0%") {
		t.Errorf("the groups do not come first in %q", got)
	}
	for _, want := range []string{
		"Over all the requests, nothing", "run-to-run noise is not covered", ">10% failed", ">30% passed", "the mean prompt had from 100 to 400 tokens",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
}

func TestARoundThatWasCutShortIsInNoVerdict(t *testing.T) {
	for _, c := range []struct {
		wholeRounds int
		verdict     compare.Verdict
		warning     string
	}{
		{5, compare.Worse, "rest on the 5 whole rounds"},
		{1, compare.Inconclusive, "include a round that was cut short"},
	} {
		rounds := func(firstHour int, tpotMs, lastMs float64) *load {
			return steady(firstHour, 3, append(slices.Repeat([]float64{tpotMs}, c.wholeRounds), lastMs)...)
		}
		baseline := rounds(0, 10, 100)
		result := compareReports(baseline.report(), rounds(1, 11, 11).report(), nil, baseline.records[3*c.wholeRounds].Time)
		verdict := figureOf(result, "tpot.p50").Verdict
		warnings := allWords(result.Warnings)
		if verdict != c.verdict || !strings.Contains(warnings, c.warning) {
			t.Errorf("after %d rounds: got %s and %q", c.wholeRounds, verdict, warnings)
		}
	}
}

// A run whose first half is slow has two levels, and not 200 independent requests.
func TestARunThatDriftsIsNoPreciseOne(t *testing.T) {
	drifting := func(firstMs, thenMs float64) *load {
		l := steady(0, 100, firstMs)
		for range 100 {
			l.send(100, thenMs)
		}
		return l
	}
	if f := figureOf(compared(t, drifting(12, 8), drifting(13, 9)), "tpot.mean"); f.Verdict != compare.Inconclusive {
		t.Errorf("got %s, from %s", f.Verdict, interval(f))
	}
}

func TestTheOrderOfRecordsDoesNotShow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	baseline, this := generated{baselineRuns: 1, runs: 1, requests: 600}.generate(random)
	want := compared(t, baseline, this)
	random.Shuffle(len(this.records), reflect.Swapper(this.records))
	if got := compared(t, baseline, this); !reflect.DeepEqual(got.Figures, want.Figures) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
