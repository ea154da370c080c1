package present

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

func explanationFormats(t *testing.T, r *analysis.Report, now time.Time) (text, markdown, json string) {
	t.Helper()
	var a, b, c strings.Builder
	if err := errors.Join(Why(r, now).WriteText(&a), Why(r, now).WriteMarkdown(&b), WriteJSON(&c, r.Why)); err != nil {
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
	start := time.Date(2026, 1, 2, 14, 5, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		change func(*analysis.Report)
		want   string
	}{
		"parts":       {func(*analysis.Report) {}, "38 requests Queue 3.00 s 75% waiting for the engine to start Decode 1.00 s 25%"},
		"today":       {func(*analysis.Report) {}, "UTC) 14:05:00 to 14:05:12 gpu1 others' prefill: 2.30 s lost It stalled"},
		"remedy":      {func(*analysis.Report) {}, "Remedy: Chunk it. Lost most: req-7"},
		"another day": {func(e *analysis.Report) { e.Covered.Until = start.Add(24 * time.Hour) }, "2026-01-02 14:05:00 to 14:05:12 gpu1"},
		"two days":    {func(e *analysis.Report) { e.Covered.Since = start.Add(-24 * time.Hour) }, "2026-01-02 14:05:00 to 14:05:12 gpu1"},
		"ongoing":     {func(e *analysis.Report) { e.Why.Incidents[0].Ongoing = true }, "14:05:00 onwards gpu1"},
		"brief":       {func(e *analysis.Report) { e.Why.Incidents[0].End = start }, "UTC) 14:05:00 gpu1"},
		"calm":        {func(e *analysis.Report) { e.Why = queueResult(start, 0) }, "Nothing stands out."},
		"many":        {func(e *analysis.Report) { e.Why = queueResult(start, 23) }, "3 smaller incidents cost 6.90 s more"},
		"limits":      {func(e *analysis.Report) { e.Why.Limits = []string{"Old records."} }, "* Old records."},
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
	text, markdown, json := explanationFormats(t, &analysis.Report{Why: result}, time.Now())
	var a, b strings.Builder
	requests := WhyRequest(why.Request{ID: hostile, Upstream: hostile, Text: hostile, Culprits: []string{hostile}})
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
	r := build(analysis.Options{}, request(0, 100, 20, 3))
	r.Why = queueResult(r.Start, 5)
	all := formats(t, r, analysis.Options{}, nil)
	for _, format := range []string{"text", "markdown"} {
		opening, _, _ := strings.Cut(all[format], "Totals")
		wantWords(t, opening, "Where the time went", "Chunk it.", "2 smaller incidents cost 4.60 s more")
	}
	if gjson.Get(all["json"], "why.incidents.#").Int() != 5 {
		t.Error(all["json"])
	}
}
