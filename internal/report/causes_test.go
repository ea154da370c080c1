package report

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/analysis/why"
)

func explanationFormats(t *testing.T, e *Explanation) (text, markdown, json string) {
	t.Helper()
	var a, b, c strings.Builder
	if err := errors.Join(e.WriteText(&a), e.WriteMarkdown(&b), e.WriteJSON(&c)); err != nil {
		t.Fatal(err)
	}
	return a.String(), b.String(), c.String()
}

func queueResult(start time.Time, incidents int) *why.Result {
	queue := why.Incident{
		Start: start, End: start.Add(12 * time.Second), Upstream: "gpu1", Cause: why.OthersPrefill, LostMs: 2300,
		Text: strings.Repeat("It stalled 3 streams. ", 8), Remedy: "Chunk it.", Victims: []string{"req-7"},
	}
	return &why.Result{
		Requests: 38, PartsMs: why.Parts{why.Queue: 3000, why.Decode: 1000}, Incidents: slices.Repeat([]why.Incident{queue}, incidents),
	}
}

func TestExplanation(t *testing.T) {
	start := january(t, "2 14:05")
	for name, c := range map[string]struct {
		change func(*Explanation)
		want   string
	}{
		"parts":       {func(*Explanation) {}, "38 requests Queue 3.00 s 75% waiting for the engine to start Decode 1.00 s 25%"},
		"today":       {func(*Explanation) {}, "UTC) 14:05:00 to 14:05:12 gpu1 others' prefill: 2.30 s lost It stalled"},
		"remedy":      {func(*Explanation) {}, "Remedy: Chunk it. Lost most: req-7"},
		"another day": {func(e *Explanation) { e.Now = start.Add(day) }, "2026-01-02 14:05:00 to 14:05:12 gpu1"},
		"two days":    {func(e *Explanation) { e.Covered.Since = start.Add(-day) }, "2026-01-02 14:05:00 to 14:05:12 gpu1"},
		"ongoing":     {func(e *Explanation) { e.Result.Incidents[0].Ongoing = true }, "14:05:00 onwards gpu1"},
		"brief":       {func(e *Explanation) { e.Result.Incidents[0].End = start }, "UTC) 14:05:00 gpu1"},
		"calm":        {func(e *Explanation) { e.Result = queueResult(start, 0) }, "Nothing stands out."},
		"many":        {func(e *Explanation) { e.Result = queueResult(start, 23) }, "3 smaller incidents cost 6.90 s more"},
		"limits":      {func(e *Explanation) { e.Result.Limits = []string{"Old records."} }, "* Old records."},
	} {
		t.Run(name, func(t *testing.T) {
			e := &Explanation{Result: queueResult(start, 1), Covered: Period{start, start.Add(time.Minute)}, Now: start}
			c.change(e)
			text, markdown, json := explanationFormats(t, e)
			wantWords(t, text, c.want)
			for line := range strings.Lines(text) {
				if len(line) > 81 {
					t.Errorf("too wide for a terminal: %s", line)
				}
			}
			all := len(e.Result.Incidents)
			if strings.Count(markdown, "- **") != min(all, 20) || int(gjson.Get(json, "incidents.#").Int()) != all {
				t.Errorf("of %d incidents:\n%s%s", all, markdown, json)
			}
		})
	}
}

func TestExplanationsSpellOutWhatClientsSent(t *testing.T) {
	const hostile = "\x1b[2J\u009b<b>[x](y)"
	result := queueResult(time.Now(), 0)
	result.Incidents = []why.Incident{{Upstream: hostile, Text: hostile, Remedy: hostile, Victims: []string{hostile}}}
	result.Limits = []string{hostile}
	text, markdown, json := explanationFormats(t, &Explanation{Result: result})
	var a, b strings.Builder
	requests := ExplainedRequests{{ID: hostile, Upstream: hostile, Text: hostile, Culprits: []string{hostile}}}
	if err := errors.Join(requests.WriteText(&a), requests.WriteMarkdown(&b)); err != nil {
		t.Fatal(err)
	}
	text += a.String()
	markdown += b.String()
	if strings.ContainsAny(text+markdown+json, "\x1b\u009b") || strings.Contains(markdown, "<b>") || strings.Contains(markdown, "[x]") {
		t.Errorf("%q\n%q\n%q", text, markdown, json)
	}
}

func TestReportOpensWithTheCostliestIncidents(t *testing.T) {
	r := build(Options{}, request(0, 100, 20, 3))
	r.Why = queueResult(r.Start, 5)
	all := formats(t, r, Options{}, nil)
	for _, format := range []string{"text", "markdown"} {
		opening, _, _ := strings.Cut(all[format], "Totals")
		wantWords(t, opening, "Where the time went", "Chunk it.", "2 smaller incidents cost 4.60 s more")
	}
	if gjson.Get(all["json"], "why.incidents.#").Int() != 5 {
		t.Error(all["json"])
	}
}
