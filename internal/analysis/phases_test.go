package analysis

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

func TestPhases(t *testing.T) {
	stream := func(change func(*accounting.Record)) *accounting.Record {
		r := &accounting.Record{
			Stream: true, Outcome: accounting.OK, TTFTMs: new(100.0), FirstContentMs: new(100.0), DecodeMs: new(900.0), DurationMs: new(1000.0),
		}
		change(r)
		return r
	}
	for _, c := range []struct {
		name   string
		record *accounting.Record
		parts  why.Parts
		want   string
	}{
		{
			"its prefill ends with its first token", stream(func(r *accounting.Record) { r.ProxyMs = new(5.0) }), why.Parts{why.Prefill: 30, why.LostCache: 20},
			`[["waiting",5,55],["lost_cache",55,75],["prefill",75,105],["tokens",105,1005]]`,
		},
		{
			"reasoning and a stall", stream(func(r *accounting.Record) {
				r.FirstContentMs = new(300.0)
				r.Stalls = []accounting.Stall{{StartMs: 400, EndMs: 430}}
			}), why.Parts{},
			`[["waiting",0,100],["tokens",100,1000],["hidden",100,300],["stall",400,430]]`,
		},
		{
			"a final stall", stream(func(r *accounting.Record) { r.FinalGapMs, r.DurationMs = new(600.0), new(1700.0) }), why.Parts{},
			`[["waiting",0,100],["tokens",100,1000],["ending",1000,1700],["stall",1000,1600]]`,
		},
		{
			"a final gap that is no stall", stream(func(r *accounting.Record) { r.FinalGapMs, r.DurationMs = new(400.0), new(1400.0) }), why.Parts{},
			`[["waiting",0,100],["tokens",100,1000],["ending",1000,1400]]`,
		},
		{"not streamed", &accounting.Record{Outcome: accounting.OK, DurationMs: new(1000.0)}, why.Parts{}, `[["unstreamed",0,1000]]`},
		{
			"not streamed, and placed by its steps", &accounting.Record{Outcome: accounting.OK, DurationMs: new(1000.0)},
			why.Parts{why.Queue: 200, why.LostCache: 30, why.Prefill: 70, why.Decode: 600, why.Sharing: 100},
			`[["waiting",0,200],["lost_cache",200,230],["prefill",230,300],["unstreamed",300,1000]]`,
		},
		{"no answer", &accounting.Record{DurationMs: new(1000.0)}, why.Parts{why.Queue: 1000}, `[["waiting",0,1000]]`},
	} {
		if got, _ := json.Marshal(Phases(c.record, c.parts)); string(got) != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestLongCurveIsThinnedButKeepsItsTokensAndItsGap(t *testing.T) {
	r := &accounting.Record{DurationMs: new(510e3), FirstContentMs: new(20.0)}
	for i := range 50_000 {
		r.Arrivals = append(r.Arrivals, accounting.Arrival{Ms: float64(10*i + 10_000*(i/30_000)), Tokens: 2})
	}
	got := ReadArrivals(r, 400)
	curve := got.Curves[0]
	keepsGap := slices.Contains(curve, [2]float64{299_990, 60_000}) && slices.Contains(curve, [2]float64{310_000, 60_002})
	if len(curve) > 800 || curve[len(curve)-1][1] != 100_000 || !keepsGap || got.HiddenTokens != 4 || len(got.Bursts) != 1 {
		t.Errorf("%d points that end at %v, %d hidden tokens, %d bursts; the gap is kept: %v",
			len(curve), curve[len(curve)-1], got.HiddenTokens, len(got.Bursts), keepsGap)
	}
}

func TestOccupancyIsTheMeanWhileDecoding(t *testing.T) {
	open := func(upstream string, durationMs float64) *accounting.Record {
		return &accounting.Record{Time: time.Unix(1e9, 0), Upstream: upstream, TTFTMs: new(100.0), DurationMs: &durationMs}
	}
	long, short := open("a", 300), open("a", 200)
	var o Occupancy
	for _, r := range []*accounting.Record{long, short, open("b", 300)} {
		o.Add(r)
	}
	if a, b := *o.WhileDecoding(long), *o.WhileDecoding(short); a != 1.5 || b != 2 {
		t.Errorf("got %v and %v, want 1.5 and 2", a, b)
	}
}

func TestTopKeepsTheHighestAndOfEqualsTheFirst(t *testing.T) {
	top := Top{Limit: 3}
	for place, value := range []float64{1, 7, 3, 7, 2, 0, 9, 7, 8, 1} {
		top.Offer(history.Entry{Place: place}, value)
	}
	var places []int
	for _, e := range top.Entries() {
		places = append(places, e.Place)
	}
	if !slices.Equal(places, []int{6, 8, 1}) || top.Offered != 10 {
		t.Errorf("it kept %v of %d", places, top.Offered)
	}
}
