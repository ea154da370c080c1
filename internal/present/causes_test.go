package present

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/history"
)

func explanationFormats(t *testing.T, r *analysis.Report, now time.Time) (text, markdown, json string) {
	t.Helper()
	var a, b, c strings.Builder
	if err := errors.Join(Why(r, NewCauses(r.Why), now).WriteText(&a), Why(r, NewCauses(r.Why), now).WriteMarkdown(&b), WriteJSON(&c, NewCauses(r.Why))); err != nil {
		t.Fatal(err)
	}
	return a.String(), b.String(), c.String()
}

func queueResult(start time.Time, problems int) *why.Result {
	stall := why.Incident{
		Start: start, End: start.Add(12 * time.Second), Upstream: "gpu1", Cause: why.OthersPrefill, Requests: 3, LostMs: 2300, Victims: []string{"req-7"},
		Evidence: why.Evidence{
			Engine: &why.Engine{Profile: engines.Generic}, Advice: engines.LongPrompts, WorstMs: 800,
			Culprits: 1, Costliest: why.Share{ID: "long", Who: []string{"team=batch", "user=etl"}, Uncached: 8000, WorkMs: 800},
		},
	}
	problem := why.Problem{Start: stall.Start, End: stall.End, Upstream: "gpu1", Cause: stall.Cause, Incidents: 1, Requests: 3, LostMs: 2300, Worst: stall}
	return &why.Result{
		Requests: 38, PartsMs: why.Parts{why.Queue: 3000, why.Decode: 1000},
		Problems: slices.Repeat([]why.Problem{problem}, problems), Incidents: slices.Repeat([]why.Incident{stall}, problems),
	}
}

func TestExplanation(t *testing.T) {
	start := time.Date(2026, 1, 2, 14, 5, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		change func(*analysis.Report)
		want   string
	}{
		"parts":       {func(*analysis.Report) {}, "38 requests Queue 3.00 s 75% waiting for the engine to start Decode 1.00 s 25%"},
		"today":       {func(*analysis.Report) {}, "UTC) 14:05:00 to 14:05:12 gpu1 others' prefill: 2.30 s lost long (team=batch, user=etl, 8,000 uncached tokens) stalled 3 streams for 800 ms."},
		"remedy":      {func(*analysis.Report) {}, "Remedy: Send long prompts to an engine of their own. Lost most: req-7"},
		"another day": {func(e *analysis.Report) { e.Covered.Until = start.Add(24 * time.Hour) }, "2026-01-02 14:05:00 to 14:05:12 gpu1"},
		"two days":    {func(e *analysis.Report) { e.Covered.Since = start.Add(-24 * time.Hour) }, "2026-01-02 14:05:00 to 14:05:12 gpu1"},
		"ongoing":     {func(e *analysis.Report) { e.Why.Problems[0].Worst.Ongoing = true }, "14:05:00 onwards gpu1"},
		"brief":       {func(e *analysis.Report) { e.Why.Problems[0].End = start }, "UTC) 14:05:00 gpu1"},
		"calm":        {func(e *analysis.Report) { e.Why = queueResult(start, 0) }, "Nothing stands out."},
		"many":        {func(e *analysis.Report) { e.Why = queueResult(start, 8) }, "3 smaller problems cost 6.90 s more"},
		"limits":      {func(e *analysis.Report) { e.Why.Unseen.Stepless = 30 }, "* 30 streams had no steps listed"},
		"often":       {func(e *analysis.Report) { e.Why.Problems[0].Incidents = 4 }, "It happened 4 times, to 3 requests in all. The costliest was at 14:05:00: long"},
		"a limit":     {func(e *analysis.Report) { e.Why.Problems[0].Cause, e.Why.Problems[0].Limit = why.Queue, model.Slots }, "queue for slots: 2.30 s lost"},
		"often, over days": {func(e *analysis.Report) {
			e.Why.Problems[0].Incidents, e.Why.Problems[0].End = 4, start.Add(72*time.Hour)
		}, "The costliest was at 2026-01-02 14:05:00: long"},
		"groups": {func(e *analysis.Report) {
			e.By, e.Why.Groups = analysis.By{"team"}, []why.Group{{Value: "batch", Requests: 2, Cost: why.Cost{EngineMs: 5000, CausedMs: why.Parts{why.Queue: 3000}}}}
		}, "batch 2 5.00 s 100% 0.0 ms 0.0 ms 3.00 s"},
	} {
		t.Run(name, func(t *testing.T) {
			e := &analysis.Report{Why: queueResult(start, 1)}
			e.Requests = 38
			e.Covered = history.Period{Since: start, Until: start.Add(time.Minute)}
			c.change(e)
			text, markdown, json := explanationFormats(t, e, start)
			wantWords(t, text, c.want)
			for line := range strings.Lines(text) {
				if len(line) > 81 {
					t.Errorf("too wide for a terminal: %s", line)
				}
			}
			all := len(e.Why.Incidents)
			if strings.Count(markdown, "- **") != min(all, 5) || int(gjson.Get(json, "incidents.#").Int()) != all {
				t.Errorf("of %d incidents:\n%s%s", all, markdown, json)
			}
		})
	}
}

func TestExplanationsSpellOutWhatClientsSent(t *testing.T) {
	const hostile = "\x1b[2J\u009b<b>[x](y)"
	result := queueResult(time.Now(), 1)
	p := &result.Problems[0]
	p.Upstream, p.Worst.Victims, p.Worst.Evidence.Costliest = hostile, []string{hostile}, why.Share{ID: hostile, Who: []string{hostile}}
	result.Unseen.Several = []string{hostile}
	result.Groups = []why.Group{{Value: hostile}}
	text, markdown, json := explanationFormats(t, &analysis.Report{Why: result}, time.Now())
	var a, b strings.Builder
	requests := WhyRequest(why.Request{ID: hostile, Upstream: hostile, HeldUp: 1, Victims: []string{hostile}, Culprits: []string{hostile}})
	if err := errors.Join(requests.WriteText(&a), requests.WriteMarkdown(&b)); err != nil {
		t.Fatal(err)
	}
	text += a.String()
	markdown += b.String()
	if strings.ContainsAny(text+markdown+json, "\x1b\u009b") || strings.Contains(markdown, "<b>") || strings.Contains(markdown, "[x]") {
		t.Errorf("%q\n%q\n%q", text, markdown, json)
	}
}

func TestReportOpensWithTheCostliestProblems(t *testing.T) {
	r := build(analysis.Options{}, request(0, 100, 20, 3))
	r.Why = queueResult(r.Start, 5)
	all := formats(t, r, analysis.Options{}, nil)
	for _, format := range []string{"text", "markdown"} {
		opening, _, _ := strings.Cut(all[format], "Totals")
		wantWords(t, opening, "Where the time went", "Send long prompts", "2 smaller problems cost 4.60 s more")
	}
	if gjson.Get(all["json"], "why.incidents.#").Int() != 5 {
		t.Error(all["json"])
	}
}

func TestSummedProblemsAreThoseOfTheChosenEngines(t *testing.T) {
	on := func(upstream string, lostMs float64) ProblemSum {
		return ProblemSum{Worst: PageIncident{Name: "queue", Upstream: upstream}, WorstMs: lostMs, Incidents: 1, LostMs: lostMs}
	}
	for want, engines := range map[string]map[string]int{"a,b,": nil, "b": {"b": 1}, "a,": {"a": 1, history.None: 1}} {
		var o Overview
		o.SetProblems([]ProblemSum{on("a", 2), on("b", 3), on("", 1), on("a", 2)}, nil, engines)
		var got []string
		for _, p := range o.Problems {
			got = append(got, p.Upstream)
		}
		if strings.Join(got, ",") != want {
			t.Errorf("on %v, the problems are on %q, want %q", engines, got, want)
		}
	}
}

func TestSummedProblemsHaveAnEnd(t *testing.T) {
	result := queueResult(time.Date(2026, 1, 2, 14, 5, 0, 0, time.UTC), 1)
	result.Problems[0].Worst.Ongoing = true
	if got, want := ProblemSums(result)[0].Worst.When, "2026-01-02 14:05:00 to 14:05:12"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCalmRequestDoesNotDenyItsCulprits(t *testing.T) {
	for want, culprits := range map[string][]string{"Nothing held it up. ": nil, "Nothing held it up for long. ": {"req-7"}} {
		r := why.Request{Cost: why.Cost{PartsMs: why.Parts{why.Prefill: 200, why.Decode: 1000, why.OthersPrefill: 60}}, Culprits: culprits}
		if got := NewAccount(r).Text; !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q first", got, want)
		}
	}
}
