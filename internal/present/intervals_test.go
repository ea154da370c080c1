package present

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
)

// rates gives, for each group, its seconds on the clock, requests, answers a second, tokens a second and concurrency.
func rates(r *Answer) string {
	var rows []string
	for _, g := range r.Groups {
		name := strings.NewReplacer("2027-01-15T08:00:", "", "Z", "").Replace(g.Name)
		rows = append(rows, fmt.Sprintf("%s: %d %g %g %g", name, g.Requests, analysis.OrZero(g.RequestsPerSecond), analysis.OrZero(g.OutputTokensPerSecond), analysis.OrZero(g.MeanConcurrency)))
	}
	return strings.Join(rows, "; ")
}

func TestIntervalsCountWhatHappenedInThem(t *testing.T) {
	type records = []*accounting.Record
	long := request(0, 100, 100, 25) // a token every 100 ms, up to 2.5 s
	even := request(0, 500, 100, 21) // from 0.5 s to 2.5 s
	even.Arrivals = nil
	even.OutputTokens = new(40)
	for _, c := range []struct {
		by      string
		records records
		want    string
	}{
		{"time:1s", records{long}, "00: 1 0 10 1; 01: 0 0 10 1; 02: 0 2 10 1"},
		{"time:1s", records{even}, "00: 1 0 10 1; 01: 0 0 20 1; 02: 0 2 20 1"},
		{"time:1s", records{request(2500, 100, 100, 5), request(0, 100, 100, 5)}, "00: 1 1 5 0.5; 01: 0 0 0 0; 02: 1 1 5 0.5"},
		{"model,time:2s", records{long}, "m, 00: 1 0 10 1; m, 02: 0 2 10 1"},
		{"time:1.5s", records{long, withoutTime()}, "00.000: 1 0 10 1; 01.500: 0 1 10 1; none: 1 0 0 0"},
	} {
		if got := rates(build(analysis.Options{By: by(c.by)}, c.records...)); got != c.want {
			t.Errorf("by %s:\n got %s\nwant %s", c.by, got, c.want)
		}
	}
}

func TestIntervalsOfAPeriodCountRequestsThatBeganBeforeIt(t *testing.T) {
	early := request(0, 100, 100, 50)
	period := history.Period{Since: early.Time.Add(time.Second), Until: early.Time.Add(3 * time.Second)}
	r := build(analysis.Options{By: by("time:1s"), Filter: history.Filter{Period: period}}, early, request(2000, 100, 100, 50))
	if got, want := rates(r), "01: 0 0 10 1; 02: 1 0 20 2"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestIntervalsAddUpToTheTotals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var records []*accounting.Record
	for i := range 300 {
		r := request(100*random.IntN(600), 900*random.Float64(), 50*random.Float64(), 1+random.IntN(80))
		if i%2 == 0 {
			r.Arrivals = nil
		}
		if i%5 == 0 {
			r.TTFTMs = nil
		}
		records = append(records, r)
	}
	r := build(analysis.Options{By: by("time:700ms")}, records...)
	var answers, tokens float64
	for _, g := range r.Groups {
		answers += *g.RequestsPerSecond * *g.ElapsedMs / 1000
		tokens += *g.TotalTokensPerSecond * *g.ElapsedMs / 1000
	}
	if want := float64(*r.PromptTokens + *r.OutputTokens); math.Abs(answers-300) > 0.01 || math.Abs(tokens-want) > 0.01 {
		t.Errorf("%v answers and %v tokens, want 300 and %v", answers, tokens, want)
	}
}

func TestTooManyIntervals(t *testing.T) {
	first := request(0, 100, 20, 3)
	last := request(86_000_000, 100, 20, 3)
	slo, _ := analysis.ParseSLO("ttft=1s")
	options := analysis.Options{By: analysis.By{"time:1m"}, SLO: slo}
	r := build(options, first, last)
	if r.By[0] != "time:10m" || len(r.Groups) != 144 {
		t.Errorf("%d groups by %s", len(r.Groups), r.By)
	}
	wantWords(t, formats(t, r, options, nil)["text"], "time:1m would give more than 200")
}

// A default record has no arrivals. Its 2 s of tokens at 10 a second have a stall of 8 s between them.
func TestIntervalsAndTheSeriesShowAStallAlike(t *testing.T) {
	r := request(0, 0, 100, 21)
	r.Arrivals = nil
	r.OutputTokens = new(21)
	r.ITLCount = 21
	r.DecodeMs, r.DurationMs, r.DecodeTPS = new(10_000.0), new(10_000.0), new(2.1)
	r.Stalls = []accounting.Stall{{StartMs: 1000, EndMs: 9000, Gaps: 1, LostMs: 7900}}
	a := build(analysis.Options{By: by("time:100ms"), Series: true}, r)
	for i, p := range a.Series {
		want := 0.125
		if i < 10 || i >= 90 {
			want = 10
		}
		if *p.OutputTokensPerSecond != want || *a.Groups[i].OutputTokensPerSecond != want || math.Abs(*p.MeanITLMs-1000/want) > 0.01 {
			t.Errorf("interval %d has %v tok/s in the series and %v in its group, want %v", i, *p.OutputTokensPerSecond, *a.Groups[i].OutputTokensPerSecond, want)
		}
	}
	if len(a.Series) != 100 {
		t.Errorf("%d points", len(a.Series))
	}
}
