package follow

import (
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/test/recordtest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var traffic = flag.String("traffic", "../../test/e2e/browser/testdata/mixed.jsonl.gz", "the records to follow")

func load(t *testing.T) (records []*accounting.Record) {
	records, err := recordtest.Read(*traffic, nil)
	servetest.Check(t, err)
	for _, r := range records {
		r.Arrivals = nil
	}
	slices.SortFunc(records, func(a, b *accounting.Record) int { return history.End(a).Compare(history.End(b)) })
	return records
}

// totals adds costs up by name.
type totals map[string]float64

func (all totals) add(r why.Request) {
	all["engine"] += r.EngineMs
	all["caused"] += r.CausedMs.Total()
	all["all"] += r.PartsMs.Total()
	for part, ms := range r.PartsMs {
		all[why.Part(part).String()] += ms
	}
}

// openAt is what a proxy knows of the requests that have begun.
func openAt(records []*accounting.Record, now time.Time) (open []*accounting.Record) {
	for _, r := range records {
		if openMs := float64(now.Sub(r.Time).Milliseconds()); openMs > 0 {
			known := &accounting.Record{Time: r.Time, Upstream: r.Upstream, Model: r.Model, Stream: r.Stream, InFlight: r.InFlight, DurationMs: &openMs}
			if r.TTFTMs != nil && *r.TTFTMs < openMs {
				known.TTFTMs = r.TTFTMs
				known.DecodeMs = new(openMs - *r.TTFTMs)
			}
			open = append(open, known)
		}
	}
	return open
}

func TestFollowingAgreesWithTheAnalysisAfterwards(t *testing.T) {
	records := load(t)
	afterwards := why.New()
	for _, r := range records {
		afterwards.Add(r)
	}
	got, want := totals{}, totals{}
	for _, r := range afterwards.Requests() {
		want.add(r)
	}

	settled := 0
	f := New(func(_ *accounting.Record, r why.Request) {
		settled++
		got.add(r)
	}, func() {})
	rest := records
	end := history.End(records[len(records)-1]).Add(5 * time.Minute)
	for now := records[0].Time; now.Before(end); now = now.Add(5 * time.Second) {
		for ; len(rest) > 0 && history.End(rest[0]).Before(now); rest = rest[1:] {
			f.Ended(rest[0])
		}
		f.Step(openAt(rest, now), now, now)
	}
	if settled != len(records) {
		t.Errorf("%d of %d were settled", settled, len(records))
	}
	for name, ms := range want {
		t.Logf("%s: %.0f ms, and %.0f afterwards", name, got[name], ms)
		// A remainder that is next to nothing moves with every other part, so a thousandth of all time is always allowed.
		if math.Abs(got[name]-ms) > max(0.03*ms, want["all"]/1000) {
			t.Errorf("%s is off by %.1f%%", name, 100*(got[name]/ms-1))
		}
	}
}

func TestAFloodBesideARequestThatNeverEndsIsCountedOnceInBoundedMemory(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	got := totals{}
	f := New(func(_ *accounting.Record, r why.Request) { got.add(r) }, func() {})
	const perStep = mostWaiting + 500
	for step := range 2 {
		for i := range perStep {
			f.Ended(&accounting.Record{Time: start.Add(time.Duration(step*perStep+i) * time.Millisecond), Outcome: accounting.OK, DurationMs: new(1.0)})
		}
		now := start.Add(time.Duration((step+1)*perStep+1) * time.Millisecond)
		f.Step([]*accounting.Record{{Time: start, InFlight: 1}}, now, now)
		if len(f.window) > mostUnsettled+context {
			t.Errorf("it holds %d records", len(f.window))
		}
	}
	f.Step(nil, start.Add(time.Hour), start)
	if got["all"] != 2*perStep || got["pending"] > 0 {
		t.Errorf("got %v, want %d ms", got, 2*perStep)
	}
}

// How near a load is to the truth is judged in internal/test/plans.
func TestALoadFollowsTheArrivals(t *testing.T) {
	records := load(t)
	f := New(func(*accounting.Record, why.Request) {}, func() {})
	for _, r := range records {
		f.Ended(r)
	}
	now, upstream := history.End(records[len(records)-1]), records[0].Upstream
	if loads := f.Loads(nil, now); len(loads) > 0 {
		t.Errorf("got %v before there is a model", loads)
	}
	f.Step(nil, now, now)
	usual := f.Loads(nil, now)[upstream]

	var queue []*accounting.Record
	for _, r := range records {
		queue = append(queue, &accounting.Record{Time: r.Time.Add(time.Microsecond), Upstream: r.Upstream, RequestModel: r.RequestModel})
	}
	if doubled := f.Loads(queue, now)[upstream]; usual == 0 || math.Abs(doubled/usual-2) > 0.01 {
		t.Errorf("the load is %v, and %v with as many more that still wait", usual, doubled)
	}
	if idle, isKnown := f.Loads(nil, now.Add(time.Hour))[upstream]; idle != 0 || !isKnown {
		t.Errorf("an hour later it is %v (known: %v)", idle, isKnown)
	}
	for _, r := range queue {
		r.RequestModel = "another"
	}
	if loads := f.Loads(queue, now); len(loads) > 0 {
		t.Errorf("got %v, though half of the requests are for a model that has not been timed", loads)
	}
}

func TestALimitIsKeptUntilItIsOutgrown(t *testing.T) {
	analysis := why.New()
	for _, r := range load(t) {
		analysis.Add(r)
	}
	for e, m := range analysis.Models() {
		key := engineKey{e.Name(), e.Model}
		for batch, want := range map[int]int{m.MostBatch: 1000, m.MostBatch / 2: 0} {
			f := Follower{capacities: map[engineKey]capacity{key: {batch: batch, cacheTokens: 1000}}}
			f.keepModels(analysis)
			if got := f.capacities[key].cacheTokens; got != want {
				t.Errorf("it ran %d after %d, and has a cache of %d, want %d", m.MostBatch, batch, got, want)
			}
		}
	}
}
