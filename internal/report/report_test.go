package report

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/reconcile"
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

func build(options Options, records ...*accounting.Record) *Report {
	b := NewBuilder(options)
	for _, r := range records {
		b.Add(r)
	}
	return b.Report()
}

func formats(t *testing.T, r *Report, options Options, records []*accounting.Record) map[string]string {
	t.Helper()
	var text, markdown, json, rows strings.Builder
	err := errors.Join(r.WriteText(&text), r.WriteMarkdown(&markdown), r.WriteJSON(&json))
	c := NewCSV(&rows, options)
	for _, record := range records {
		err = errors.Join(err, c.Add(record))
	}
	if err = errors.Join(err, c.Flush()); err != nil {
		t.Fatal(err)
	}
	return map[string]string{"text": text.String(), "markdown": markdown.String(), "json": json.String(), "csv": rows.String()}
}

func TestFigures(t *testing.T) {
	type records = []*accounting.Record
	const nothingOverTime = "start= elapsed_ms= requests_per_second= output_tokens_per_second= total_tokens_per_second= mean_concurrency="
	for name, c := range map[string]struct {
		options Options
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
			options: Options{SLO: SLO{"ttft_ms": 100}},
			records: records{withoutTime()},
			json: "requests=1 requests_without_time=1 ttft_ms.p50=100 itl_ms.count=10 decode_tps.p50=50 output_tokens=11 " +
				"goodput.share=1 goodput.per_second= " + nothingOverTime,
			text: []string{"because of 1 record with no start time"},
		},
		"one record with no start time leaves only other groups their rates": {
			options: Options{By: "model"},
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
			options: Options{By: "finish_reason"},
			records: records{cached("m", new(80)), with(func(r *accounting.Record) { r.FinishReason = "stop" })},
			json:    "groups.0.name=length groups.0.cache_hit_rate=0.8 groups.1.cache_hit_rate=0",
		},
		"by label": {
			options: Options{By: "team"},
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
		"goodput": {
			options: Options{SLO: SLO{"ttft_ms": 100, "tpot_ms": 20}},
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

func wantWords(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestPercentilesOfManyValuesKeepTheirStatedError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s samples
	values := make([]float64, 100_001)
	for i := range values {
		values[i] = math.Exp(random.NormFloat64()*2 + 5)
		s.add(values[i], 1)
	}
	slices.Sort(values)
	d := s.distribution(fractional)
	for rank, got := range map[int]float64{50_000: d.P50, 90_000: d.P90, 99_000: d.P99} {
		if math.Abs(got/values[rank]-1) > d.Error {
			t.Errorf("rank %d is %v, want %v within %v", rank, got, values[rank], d.Error)
		}
	}
	if d.Error != sketchError || d.Max != tidy(values[100_000]) || s.exact != nil {
		t.Errorf("error %v, max %v, %d values kept", d.Error, d.Max, len(s.exact))
	}
}

func TestNamesAreBounded(t *testing.T) {
	b := NewBuilder(Options{By: "model"})
	for i := range 1000 {
		b.Add(cached(fmt.Sprint(i, strings.Repeat("x", 1000)), new(50)))
	}
	r := b.Report()
	last := r.Groups[len(r.Groups)-1]
	if len(r.Groups) != maxNames+1 || last.Name != Other || last.Requests != 800 || len(r.Groups[0].Name) > 210 || *r.CacheHitRate != 0.5 {
		t.Errorf("%d groups, the last %q with %d requests", len(r.Groups), last.Name, last.Requests)
	}
}

func TestSLO(t *testing.T) {
	for _, c := range []struct {
		spec   string
		record *accounting.Record
		want   judgement
	}{
		{"ttft=100ms", with(func(*accounting.Record) {}), met},
		{"ttft=100ms", with(func(r *accounting.Record) { r.ProxyMs = new(1.0) }), missed},
		{"ttft=1s", with(func(r *accounting.Record) { r.Outcome = accounting.Truncated }), missed},
		{"ttft=1s", with(func(r *accounting.Record) { r.AddNote(note.SlowClient) }), unknown},
		{"ttft=1s", notStreamed(), unknown},
		{"tpot=1s", notStreamed(), unknown},
		{"tpot=1s,duration=0.2s", notStreamed(), missed},
		{"e2el:0.3s", notStreamed(), met},
		{"tpot=1ms", with(func(r *accounting.Record) { r.DecodeTPS, r.OutputTokens = nil, new(1) }), met},
		{"max_gap=19ms", with(func(*accounting.Record) {}), missed},
		{"TTFT=1s, first_content=99ms", with(func(*accounting.Record) {}), missed},
	} {
		if slo, err := ParseSLO(c.spec); err != nil || slo.judge(c.record) != c.want {
			t.Errorf("%s on %s: %v, %v; want %v", c.spec, lineOf(c.record), slo.judge(c.record), err, c.want)
		}
	}
	for _, spec := range []string{"ttft", "ttft=500", "ttft=-1s", "speed=1s"} {
		if _, err := ParseSLO(spec); err == nil {
			t.Errorf("%s was accepted", spec)
		}
	}
}

func TestMinGoodput(t *testing.T) {
	s := &Summary{Requests: 100, Goodput: &Goodput{Requests: 57, PerSecond: new(20.0)}}
	for spec, want := range map[string]string{
		"57%": "pass", "0.57": "pass", "20/s": "pass", "57.1%": "fail", "1": "fail", "20.5/s": "fail",
		"57": "wrong", "101%": "wrong", "NaN": "wrong", "-1/s": "wrong", "": "wrong",
	} {
		got := "pass"
		if least, err := ParseMinGoodput(spec); err != nil {
			got = "wrong"
		} else if least.Check(s) != nil {
			got = "fail"
		}
		if got != want {
			t.Errorf("%q: %s, want %s", spec, got, want)
		}
	}
}

func FuzzParseSLO(f *testing.F) {
	f.Add("ttft=500ms,tpot:1.5s")
	f.Add("99.5%")
	f.Fuzz(func(t *testing.T, spec string) {
		if slo, err := ParseSLO(spec); err == nil && len(slo) > 5 {
			t.Errorf("%q gave %v", spec, slo)
		}
		least, err := ParseMinGoodput(spec)
		valid := least.share >= 0 && least.share <= 1 && least.perSecond >= 0
		if err == nil && !valid {
			t.Errorf("%q gave %+v", spec, least)
		}
	})
}

func TestComparisons(t *testing.T) {
	options := Options{By: "model"}
	r := build(options, request(0, 150, 10, 11), cached("new", new(90)))
	r.Baseline = build(options, request(0, 100, 20, 11), cached("old", new(40)))
	r.Reconciliation = &reconcile.Result{
		OutputTokens: &reconcile.Pair{Tokwire: new(22.0), Engine: new(44.0), Difference: new(-22.0)},
		CacheHitRate: &reconcile.Pair{Engine: new(0.838)},
	}
	out := formats(t, r, options, nil)
	wantWords(t, out["text"], "TTFT p50 (ms) 100.00 125.00 +25.0%", "Cache hit rate 40% 90% +50.0 pt",
		"Against the baseline: model m", "TTFT p50 (ms) 100.00 150.00 +50.0%", "Output tokens 22 44 -22 (-50.0%)", "Cache hit rate - 83.8% -")
	wantWords(t, out["markdown"], "| | baseline | this run | change | |:--|--:|--:|--:| | Requests | 2 | 2 | 0 |")
}

func TestNamesStayText(t *testing.T) {
	for _, c := range []struct{ model, text, markdown, cell string }{
		{"<script>alert(1)</script>", "<script>alert(1)</script>", "&lt;script>alert(1)&lt;/script>", "<script>alert(1)</script>"},
		{"=1+1", "=1+1", "=1+1", "'=1+1"},
		{" @SUM(A1)", "@SUM(A1)", `\@SUM(A1)`, "' @SUM(A1)"},
		{"\x1b[2J\a\u009b\u202e\r\n", `\x1b[2J\a\u009b\u202e\r\n`, `\\x1b\[2J`, `\x1b[2J\a\u009b\u202e\r\n`},
		{`a|![b](c),"d"`, `a|![b](c),"d"`, `a\|!\[b\](c)`, `a|![b](c),"d"`},
	} {
		options := Options{By: "model"}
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
	options := Options{SLO: SLO{"ttft_ms": 500}}
	records := []*accounting.Record{cached("m", new(0)), notStreamed()}
	records[1].Time = time.Time{}
	rows, err := csv.NewReader(strings.NewReader(formats(t, &Report{}, options, records)["csv"])).ReadAll()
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
