package present

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/note"
)

// served is n requests with a TTFT of 100 ms.
func served(n int) []*accounting.Record {
	return slices.Repeat([]*accounting.Record{request(0, 100, 20, 11)}, n)
}

// gaveUp is n streams whose clients left before the first token.
func gaveUp(n int, ms float64) []*accounting.Record {
	r := &accounting.Record{Time: served(1)[0].Time, Model: "queued", Stream: true, Outcome: accounting.Cancelled, DurationMs: &ms}
	return slices.Repeat([]*accounting.Record{r}, n)
}

func edited(records []*accounting.Record, change func(*accounting.Record)) []*accounting.Record {
	for _, r := range records {
		change(r)
	}
	return records
}

func buffered() []*accounting.Record {
	return edited(served(1), func(r *accounting.Record) {
		r.Notes = []string{note.Buffered, note.TTFTUpperBound}
		r.Attribution = accounting.Estimated
		r.Arrivals = []accounting.Arrival{{Ms: 100, Tokens: 13}, {Ms: 360, Tokens: 13}}
	})
}

func TestBadMoments(t *testing.T) {
	hang := func(r *accounting.Record) {
		r.Outcome = accounting.Cancelled
		r.FinishReason = ""
		r.DurationMs = new(3300.0)
	}
	for name, c := range map[string]struct {
		options analysis.Options
		records []*accounting.Record
		json    string // path=value, where no value means that the member is absent
		text    []string
		calm    bool // the report has no warning and no mark
	}{
		"ten clients give up": {
			records: slices.Concat(served(30), gaveUp(10, 4000)),
			json: "abandoned.requests=10 abandoned.outcomes.cancelled=10 abandoned.wait_ms.p50=4000 ttft_ms.count=30 ttft_ms.p99=100 " +
				"ttft_at_least_ms.mean=1075 ttft_at_least_ms.p50= ttft_at_least_ms.p90=4000 first_content_at_least_ms.max=4000",
			text: []string{
				"UTC ! 10 of 40 requests got no token and ended after waiting 4.00 s (10 cancelled).",
				"Abandoned waits 10 no token after 4.00 s", "TTFT (ms) ≥1,075 100.00 ≥4,000 ≥4,000 ≥4,000 30",
			},
		},
		"clients that leave at once change nothing": {
			records: slices.Concat(served(3), gaveUp(100, 2)),
			json:    "abandoned.requests=100 ttft_at_least_ms= first_content_at_least_ms=",
			text:    []string{"Abandoned waits 100 no token after 2.0 ms", "TTFT (ms) 100.00 100.00 100.00 100.00 100.00 3"},
			calm:    true,
		},
		"nor do they hide those that waited": {
			records: slices.Concat(served(30), gaveUp(10, 4000), gaveUp(4000, 60)),
			json:    "ttft_at_least_ms.p50= ttft_at_least_ms.max=4000",
			text:    []string{"TTFT (ms) ≥1,075 100.00 ≥4,000 ≥4,000"},
		},
		"nor do they stand for a TTFT": {records: gaveUp(3, 2), json: "ttft_at_least_ms=", calm: true},
		"a group with no TTFT": {
			options: analysis.Options{By: analysis.By{"model"}, SLO: analysis.SLO{"ttft_ms": 5000}},
			records: slices.Concat(served(1), gaveUp(1, 4000)),
			json:    "groups.0.ttft_at_least_ms= groups.1.ttft_ms= groups.1.ttft_at_least_ms.p50=4000 goodput.share=0.5",
			text:    []string{"queued 1 0 0.00 - ≥4,000 ≥4,000 - -"},
		},
		"not streamed": {
			records: slices.Concat(served(1), edited(gaveUp(2, 4000), func(r *accounting.Record) { r.Stream = false })),
			json:    "abandoned= ttft_at_least_ms= abandoned_unstreamed.requests=2",
			text:    []string{"! 2 of 3 requests got no answer and ended after waiting 4.00 s"},
		},
		"a hang, in a record with no final gap": {
			records: edited(served(1), hang),
			json:    "max_gap_ms.max=20 final_gap_ms.max=3000 final_stalls.requests=1",
			text:    []string{"! 1 of 1 request stalled after the last token, for 3.00 s (1 cancelled).", "Final gap (ms) 3,000"},
		},
		"a late finish misses the bound on gaps": {
			options: analysis.Options{SLO: analysis.SLO{"max_gap_ms": 100}},
			records: slices.Concat(served(1), edited(served(1), func(r *accounting.Record) { r.FinalGapMs = new(101.0) })),
			json:    "goodput.requests=1 goodput.unknown=0 final_stalls=",
			calm:    true,
		},
		"a buffer": {
			records: buffered(),
			json:    "arrival_gap_ms.count=1 arrival_gap_ms.p50=260 itl_ms.p50=20 notes.buffered=1",
			text:    []string{"! 1 of 1 request came through a buffer", "proxy_buffering off", "TTFT (ms) ≤100.00", "ITL (ms) ~20.00", "Arrival gap (ms) 260.00"},
		},
		"a buffer and an abandoned wait": {
			records: slices.Concat(buffered(), buffered(), gaveUp(1, 4000)),
			text:    []string{"TTFT (ms) ≥1,400 ≤100.00 ≥3,220", "Some TTFTs are upper bounds"},
		},
		"no arrivals": {
			records: edited(served(1), func(r *accounting.Record) { r.Arrivals = nil }),
			json:    "arrival_gap_ms=",
			text:    []string{"Arrival gap (ms) - - - - 20.00 -"},
			calm:    true,
		},
		"a request for the background is no answer": {
			options: analysis.Options{SLO: analysis.SLO{"duration_ms": 1000}},
			records: slices.Concat(served(1), edited(served(1), func(r *accounting.Record) { r.AddNote(note.Background) })),
			json:    "outcomes.ok=2 requests_per_second=3.333333 duration_ms.count=1 goodput.requests=1",
			text:    []string{"1 request that the server only queued"},
			calm:    true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := formats(t, build(c.options, c.records...), c.options, nil)
			wantJSON(t, gjson.Parse(out["json"]), c.json)
			wantWords(t, out["text"], c.text...)
			if strings.ContainsAny(out["text"], "!≥≤~") == c.calm || strings.Contains(out["markdown"], "\n> **") == c.calm {
				t.Errorf("calm should be %v:\n%s\n%s", c.calm, out["text"], out["markdown"])
			}
		})
	}
}

func TestAChangeIsMarkedByItsEnds(t *testing.T) {
	for want, runs := range map[string][2][]*accounting.Record{
		"TTFT p99 (ms) 100.00 ≥400.00 ≥+300.0%":        {served(1), gaveUp(1, 400)},
		"TTFT p99 (ms) ≥400.00 100.00 ≤-75.0%":         {gaveUp(1, 400), served(1)},
		"TTFT p99 (ms) ≥400.00 ≥800.00 - inconclusive": {gaveUp(1, 400), gaveUp(1, 800)},
		"ITL p99 (ms) 20.00 ~20.00 ~0":                 {served(1), buffered()},
		"Arrival gap p99 (ms) 20.00 260.00 +1,200.0%":  {served(1), buffered()},
		"Abandoned waits 1 0 -100.0%":                  {gaveUp(1, 400), served(1)},
		"In the baseline, 1 of 1 request came":         {buffered(), served(1)},
	} {
		r := against(build(analysis.Options{}, runs[0]...), build(analysis.Options{}, runs[1]...))
		wantWords(t, formats(t, r, analysis.Options{}, nil)["text"], want)
	}
}

func TestNewCSVColumnsComeLast(t *testing.T) {
	options := analysis.Options{By: analysis.By{"model"}, SLO: analysis.SLO{"ttft_ms": 500}}
	records := slices.Concat(gaveUp(1, 4000), edited(served(1), func(r *accounting.Record) { r.FinalGapMs = new(3000.0) }))
	rows := formats(t, build(options), options, records)["csv"]
	lines := strings.Split(rows, "\n")
	const first, count = 43, 17 // of the columns that were added; any later ones follow
	for i, want := range []string{
		"group,met_slo,final_gap_ms,abandoned_wait_ms,conversation,turn,idle_ms,reusable_tokens,changed,cache_miss,missed_tokens,tags,response_id,request_model,instance,backend,transport",
		"queued,false,,4000,,,,,,,,,,,,,",
		"m,true,3000,,,,,,,,,,,,,,",
	} {
		if got := strings.Join(strings.Split(lines[i], ",")[first:first+count], ","); got != want {
			t.Errorf("line %d has %q, want %q", i+1, got, want)
		}
	}
}
