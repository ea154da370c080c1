package present

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// request is an ok stream of n tokens at a steady pace.
func request(startMs int, ttftMs, paceMs float64, n int) *accounting.Record {
	decodeMs := paceMs * float64(n-1)
	r := &accounting.Record{
		V: 1, Time: time.UnixMilli(1_800_000_000_000 + int64(startMs)).UTC(), Upstream: "u", Model: "m", Stream: true,
		Status: 200, Outcome: accounting.OK, FinishReason: "length", InFlight: 1, PromptTokens: new(100), OutputTokens: &n,
		TTFTMs: &ttftMs, FirstContentMs: new(ttftMs), DecodeMs: &decodeMs, DurationMs: new(ttftMs + decodeMs),
		ITLCount: n - 1, DecodeTPS: new(1000 / paceMs), MaxGapMs: &paceMs, Attribution: accounting.Exact,
	}
	for i := range n {
		r.Arrivals = append(r.Arrivals, accounting.Arrival{Ms: ttftMs + paceMs*float64(i), Tokens: 1})
	}
	return r
}

// with is a request of 11 tokens, from 100 to 300 ms, after a change.
func with(change func(*accounting.Record)) *accounting.Record {
	r := request(0, 100, 20, 11)
	change(r)
	return r
}

func audited(finishReason string, claimedMs, wireMs float64) *accounting.Record {
	return with(func(r *accounting.Record) {
		r.FinishReason = finishReason
		r.Verdict = accounting.Agrees
		r.ExpectedDecodeMs = &wireMs
		r.Claimed = &accounting.Claimed{DecodeMs: &claimedMs, DecodeTokens: new(11)}
		if claimedMs != wireMs {
			r.Verdict, r.Findings = accounting.Disagrees, []string{note.DecodeTime}
		}
	})
}

func cached(model string, tokens *int) *accounting.Record {
	return with(func(r *accounting.Record) { r.Model, r.CachedTokens = model, tokens })
}

func withoutTime() *accounting.Record {
	return with(func(r *accounting.Record) { r.Time = time.Time{} })
}

func notStreamed() *accounting.Record {
	return &accounting.Record{Time: time.Now(), Outcome: accounting.OK, DurationMs: new(300.0), OutputTokens: new(11)}
}

func by(names string) analysis.By {
	parsed, _ := analysis.ParseBy(names)
	return parsed
}

func entry(place int, r *accounting.Record) history.Entry {
	return history.Entry{Record: r, Place: place, Run: history.Run{Tag: r.Tags[history.RunTag]}}
}

// build leaves out where the time went, and takes equal records for separate requests.
func build(options analysis.Options, records ...*accounting.Record) *Answer {
	var covered history.Period
	for _, r := range records {
		covered.Extend(r)
	}
	options.Covered = covered.Within(options.Filter.Period)
	options.KeepRuns = true
	b := analysis.NewBuilder(options)
	causes := analysis.NewCauses(history.Period{})
	for place, r := range records {
		b.Add(entry(place, r))
		causes.Add(entry(place, r))
	}
	a := &Answer{Report: b.Report(causes)}
	a.Why = nil
	a.MostlyCached = false
	return a
}

func against(baseline, this *Answer) *Answer {
	this.Baseline = baseline.Report
	this.Comparison = NewComparison(compare.Reports(baseline.Report, this.Report, nil, time.Time{}), baseline.Report, this.Report)
	return this
}

func formats(t *testing.T, a *Answer, options analysis.Options, records []*accounting.Record) map[string]string {
	t.Helper()
	var text, markdown, json, rows strings.Builder
	err := errors.Join(a.Document().WriteText(&text), a.Document().WriteMarkdown(&markdown), WriteJSON(&json, a))
	c := NewCSV(&rows, options)
	for place, r := range records {
		err = errors.Join(err, c.Add(entry(place, r)))
	}
	if err = errors.Join(err, c.Flush()); err != nil {
		t.Fatal(err)
	}
	return map[string]string{"text": text.String(), "markdown": markdown.String(), "json": json.String(), "csv": rows.String()}
}

func wantWords(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

// wantJSON takes path=value pairs, where no value means that the member is absent.
func wantJSON(t *testing.T, json gjson.Result, wants string) {
	t.Helper()
	for want := range strings.FieldsSeq(wants) {
		path, value, _ := strings.Cut(want, "=")
		if got := json.Get(path); got.String() != value || got.Exists() != (value != "") {
			t.Errorf("%s is %s, want %q", path, got.Raw, value)
		}
	}
}
