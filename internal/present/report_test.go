package present

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/reconcile"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

func TestFigures(t *testing.T) {
	type records = []*accounting.Record
	const nothingOverTime = "start= elapsed_ms= requests_per_second= output_tokens_per_second= total_tokens_per_second= mean_concurrency="
	for name, c := range map[string]struct {
		options analysis.Options
		records records
		json    string // path=value, where no value means that the member is absent
		text    []string
	}{
		"two requests, out of order": {
			records: records{request(1500, 300, 10, 21), request(0, 100, 40, 11)},
			json: "requests=2 outcomes.ok=2 elapsed_ms=2000 requests_per_second=1 output_tokens=32 output_tokens_per_second=16 " +
				"prompt_tokens=200 total_tokens_per_second=116 mean_concurrency=0.5 peak_in_flight=1 " +
				"ttft_ms.mean=200 ttft_ms.p50=200 ttft_ms.p90=280 ttft_ms.p99=298 ttft_ms.max=300 ttft_ms.percentile_error= " +
				"itl_ms.count=30 itl_ms.mean=20 itl_ms.p50=10 itl_ms.p90=40 mean_itl_ms=20 tpot_ms.mean=25 decode_tps.mean=62.5 " +
				"max_gap_ms.max=40 duration_ms.p50=500 output_tokens_per_request.max=21 cache_hit_rate= cached_tokens= goodput= audit=",
		},
		"a burst is a sample for each token": {
			records: records{with(func(r *accounting.Record) { r.Arrivals[10] = accounting.Arrival{Ms: 340, Tokens: 30} })},
			json:    "itl_ms.count=39 itl_ms.p50=2 itl_ms.max=20",
		},
		"a failure keeps its TTFT and ITL, but has no duration, rate or size": {
			records: records{with(func(r *accounting.Record) { r.Outcome = accounting.Cancelled })},
			json:    "ttft_ms.p50=100 itl_ms.count=10 output_tokens=11 requests_per_second=0 duration_ms= decode_tps= tpot_ms= output_tokens_per_request=",
		},
		"a slow client has counts but no timings": {
			records: records{with(func(r *accounting.Record) { r.AddNote(note.SlowClient) })},
			json:    "output_tokens_per_request.p50=11 notes.slow_client=1 ttft_ms= itl_ms= mean_itl_ms= duration_ms= decode_tps=",
			text:    []string{"slow_client, 1 request. The client read so slowly"},
		},
		"nothing known": {
			records: records{{Time: time.Now(), Outcome: accounting.HTTPError, Status: 429}},
			json:    "requests=1 error_statuses.429=1 prompt_tokens= output_tokens= output_tokens_per_second= elapsed_ms= exact_ttft=",
			text:    []string{"1 http_error (429)", "Output tokens -"},
		},
		"a record with no start time has no rates": {
			options: analysis.Options{SLO: analysis.SLO{"ttft_ms": 100}},
			records: records{withoutTime()},
			json: "requests=1 requests_without_time=1 ttft_ms.p50=100 itl_ms.count=10 decode_tps.p50=50 output_tokens=11 " +
				"goodput.share=1 goodput.per_second= " + nothingOverTime,
			text: []string{"because of 1 record with no start time"},
		},
		"one record with no start time leaves only other groups their rates": {
			options: analysis.Options{By: analysis.By{"model"}},
			records: records{cached("a", nil), withoutTime()},
			json:    "requests=2 ttft_ms.count=2 groups.0.elapsed_ms=300 groups.1.elapsed_ms= " + nothingOverTime,
		},
		"no arrivals": {
			records: records{with(func(r *accounting.Record) { r.Arrivals = nil })},
			json:    "itl_ms= mean_itl_ms=20 itl_coverage.share=0",
			text:    []string{"ITL (ms) 20.00 - -", "ITL percentiles need arrivals"},
		},
		"some arrivals": {
			records: records{with(func(r *accounting.Record) { r.Arrivals = nil }), request(0, 100, 20, 11)},
			text:    []string{"covers only the 1 of 2 requests that have arrivals"},
		},
		"not streamed": {records: records{notStreamed()}, json: "duration_ms.p50=300 ttft_ms=", text: []string{"No token was timed"}},
		"exactness": {
			records: records{request(0, 1, 1, 2), with(func(r *accounting.Record) {
				r.Attribution, r.Notes = accounting.Estimated, []string{note.TTFTUpperBound}
			})},
			json: "exact_ttft.share=0.5 exact_decode.share=0.5",
		},
		"a missing cache count is a miss only where hits are reported": {
			records: records{cached("a", nil), cached("a", new(0)), cached("a", new(80)), cached("silent", nil)},
			json:    "cache_hit_rate=0.266667 cache_coverage.requests=2 cache_coverage.of=4",
			text:    []string{"26.7% 2 of 4 requests reported the cache"},
		},
		"a group of misses has a hit rate": {
			options: analysis.Options{By: analysis.By{"finish_reason"}},
			records: records{cached("m", new(80)), with(func(r *accounting.Record) { r.FinishReason = "stop" })},
			json:    "groups.0.name=length groups.0.cache_hit_rate=0.8 groups.1.cache_hit_rate=0",
		},
		"by label": {
			options: analysis.Options{By: analysis.By{"team"}},
			records: records{with(func(r *accounting.Record) { r.Labels = map[string]string{"team": "a"} }), request(0, 50, 20, 2)},
			json:    "by=team groups.0.name=a groups.0.ttft_ms.p50=100 groups.1.name=none groups.1.ttft_ms.p50=50",
		},
		"the audit does not let healthy requests hide a fault": {
			records: records{audited("length", 200, 200), audited("length", 200, 200), audited("stop", 20, 200)},
			json:    "audit.0.agrees=2 audit.0.decode_time_ratio=1 audit.1.finish_reason=stop audit.1.disagrees=1 audit.1.decode_time_ratio=0.1",
			text:    []string{"1 decode_time", "claimed 20.0 ms to decode 11 tokens"},
		},
		"nothing to audit": {
			records: records{with(func(r *accounting.Record) { r.Verdict = accounting.Unchecked })},
			json:    "audit.0.unchecked=1 audit.0.decode_time_ratio=",
			text:    []string{"none that could be checked"},
		},
		"an answer that is not streamed is judged on the bounds that it can have": {
			options: analysis.Options{SLO: analysis.SLO{"ttft_ms": 100, "tpot_ms": 20}},
			records: records{request(0, 100, 20, 11), request(0, 101, 20, 11), notStreamed(), notStreamed()},
			json:    "goodput.requests=3 goodput.partly_judged=2 goodput.unknown=0 goodput.share=0.75",
			text:    []string{"any bound that needs no stream: 2 requests not streamed"},
		},
		"but no stream at all is no success": {
			options: analysis.Options{SLO: analysis.SLO{"ttft_ms": 100}},
			records: records{notStreamed()},
			json:    "goodput.requests=0 goodput.unknown=1",
			text:    []string{"Goodput (req/s) - no request could be judged"},
		},
		"where": {
			options: analysis.Options{Filter: history.Filter{Where: history.Where{"model": {"a", "b"}, "status": {"200"}}}},
			records: records{cached("a", nil), cached("b", nil), cached("c", nil), with(func(r *accounting.Record) { r.Model, r.Status = "a", 429 })},
			json:    "requests=2 other_requests=2 where.status.0=200",
			text:    []string{"the requests with model=a, model=b, status=200, which leaves out 2"},
		},
		"goodput": {
			options: analysis.Options{SLO: analysis.SLO{"ttft_ms": 100, "tpot_ms": 20}},
			records: records{request(0, 100, 20, 11), request(0, 101, 20, 11), request(0, 20, 30, 11), request(700, 100, 20, 11)},
			json:    "goodput.requests=2 goodput.share=0.5 goodput.per_second=2 goodput.slo.ttft_ms=100",
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := formats(t, build(c.options, c.records...), c.options, c.records)
			wantJSON(t, gjson.Parse(out["json"]), c.json)
			wantWords(t, out["text"], c.text...)
		})
	}
}

func TestNamesAreBounded(t *testing.T) {
	var records []*accounting.Record
	for i := range 1000 {
		records = append(records, cached(fmt.Sprint(i, strings.Repeat("x", 1000)), new(50)))
	}
	r := build(analysis.Options{By: by("model")}, records...)
	last := r.Groups[len(r.Groups)-1]
	if len(r.Groups) != analysis.MaxNames+1 || last.Name != analysis.Other || last.Requests != 800 || len(r.Groups[0].Name) > 210 || *r.CacheHitRate != 0.5 {
		t.Errorf("%d groups, the last %q with %d requests", len(r.Groups), last.Name, last.Requests)
	}
}

func TestComparisons(t *testing.T) {
	options := analysis.Options{By: analysis.By{"model"}}
	r := against(build(options, request(0, 100, 20, 11), cached("old", new(40))), build(options, request(0, 150, 10, 11), cached("new", new(90))))
	r.Reconciliation = NewReconciliation(&reconcile.Result{
		OutputTokens: &reconcile.Pair{Tokwire: new(22.0), Engine: new(44.0), Difference: new(-22.0)},
		CacheHitRate: &reconcile.Pair{Engine: new(0.838)},
		Caveats:      []reconcile.Caveat{{Kind: reconcile.OpenAtStart, Details: []any{3.0}}},
	})
	out := formats(t, r, options, nil)
	wantWords(t, out["text"], "TTFT p50 (ms) 100.00 125.00 +25.0%", "Cache hit rate 40% 90% +50.0 pt",
		"Against the baseline: model m", "TTFT p50 (ms) 100.00 150.00 +50.0%", "Output tokens 22 44 -22 (-50.0%)", "Cache hit rate - 83.8% -",
		"when the run started: 3.")
	wantWords(t, out["markdown"], "| | baseline | this run | change | 95% interval | verdict | |:--|--:|--:|--:|--:|:--| | Requests | 2 | 2 | 0 |")
}

func TestNamesStayText(t *testing.T) {
	for _, c := range []struct{ model, text, markdown, cell string }{
		{"<script>alert(1)</script>", "<script>alert(1)</script>", "&lt;script>alert(1)&lt;/script>", "<script>alert(1)</script>"},
		{"=1+1", "=1+1", "=1+1", "'=1+1"},
		{" @SUM(A1)", "@SUM(A1)", `\@SUM(A1)`, "' @SUM(A1)"},
		{"\x1b[2J\a\u009b\u202e\r\n", `\x1b[2J\a\u009b\u202e\r\n`, `\\x1b\[2J`, `\x1b[2J\a\u009b\u202e\r\n`},
		{`a|![b](c),"d"`, `a|![b](c),"d"`, `a\|!\[b\](c)`, `a|![b](c),"d"`},
	} {
		options := analysis.Options{By: analysis.By{"model"}}
		records := []*accounting.Record{cached(c.model, nil)}
		out := formats(t, build(options, records...), options, records)
		wantWords(t, out["text"], c.text)
		wantWords(t, out["markdown"], c.markdown)
		rows, err := csv.NewReader(strings.NewReader(out["csv"])).ReadAll()
		if err != nil || rows[1][slices.Index(rows[0], "model")] != c.cell || gjson.Get(out["json"], "models.0").String() != c.model {
			t.Errorf("%q: %v, %v and %s", c.model, rows, err, out["json"])
		}
		for format, text := range out {
			if strings.ContainsAny(text, "\x1b\a\r\u009b\u202e") {
				t.Errorf("%s has a control character: %q", format, text)
			}
		}
	}
}

func TestCSVHasARowForEachRequest(t *testing.T) {
	options := analysis.Options{SLO: analysis.SLO{"ttft_ms": 500}}
	records := []*accounting.Record{cached("m", new(0)), notStreamed()}
	records[1].Time = time.Time{}
	rows, err := csv.NewReader(strings.NewReader(formats(t, build(options), options, records)["csv"])).ReadAll()
	if err != nil || len(rows) != 3 {
		t.Fatal(rows, err)
	}
	for name, want := range map[string][2]string{
		"time":          {"2027-01-15T08:00:00Z", ""},
		"cached_tokens": {"0", ""}, "ttft_ms": {"100", ""}, "tpot_ms": {"20", ""}, "duration_ms": {"300", "300"}, "met_slo": {"true", ""},
	} {
		if i := slices.Index(rows[0], name); [2]string{rows[1][i], rows[2][i]} != want {
			t.Errorf("%s is %q and %q, want %q", name, rows[1][i], rows[2][i], want)
		}
	}
}

func TestCacheTileTellsNoHitFromNoReport(t *testing.T) {
	for want, rate := range map[string]*float64{"not reported": nil, "none reported a hit": new(0.0)} {
		var s analysis.Summary
		s.CacheHitRate = rate
		if got := fmt.Sprint(tiles(&s, nil)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}
