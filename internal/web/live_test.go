package web

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

// writerIn keeps its history in the folder, or else in memory.
func writerIn(t testing.TB, dir string) *history.Writer {
	w := history.NewWriter(history.WriterOptions{Dir: dir, Size: 1 << 30, Age: 1e6 * time.Hour, GiveWay: func() {}, Failed: func(err error) { t.Error(err) }})
	t.Cleanup(func() { _ = w.Close(context.Background()) })
	return w
}

func newLive(t testing.TB) *Live { return NewLive(writerIn(t, "").Archive()) }

// recent is a record that began so many milliseconds into the last minute.
func recent(ms int) *accounting.Record {
	r := record(ms)
	r.Time = time.Now().Add(time.Duration(ms)*time.Millisecond - time.Minute).Truncate(time.Microsecond)
	return r
}

func pass(l *Live, r *accounting.Record) {
	l.Started(r)
	l.Arrived(r, 1)
	l.Ended(r)
}

// owe sets how long it will take until the work for browsers is paid for.
func owe(l *Live, d time.Duration) {
	l.paidAt = time.Now().Add(d)
	for _, edition := range l.editions.Values() {
		edition.paidAt = l.paidAt
	}
}

func TestLiveWindowIsBounded(t *testing.T) {
	for name, c := range map[string]struct{ requests, arrivals, modelBytes, kept int }{
		"in requests": {windowRequests + 500, 2, 1, windowRequests},
		"in arrivals": {50, 131_072, 1, 10},
		"in names":    {50, 2, 8 << 20, 3},
	} {
		l := newLive(t)
		arrivals := make([]accounting.Arrival, c.arrivals)
		model := strings.Repeat("m", c.modelBytes)
		for i := range c.requests {
			r := recent(i)
			r.Arrivals, r.Model = arrivals, model
			pass(l, r)
		}
		if s := l.snapshot(); len(s.window) != c.kept || s.window[c.kept-1].ID != fmt.Sprint("r", c.requests-1) || len(s.flights) != 0 {
			t.Errorf("%s: kept %d, want the latest %d", name, len(s.window), c.kept)
		}
		latest := get(t, l, fmt.Sprint("ask=sheet&id=r", c.requests-1))
		owe(l, 0)
		if get(t, l, "ask=sheet&id=r0").Get("record").Exists() || !latest.Get("record").Exists() || len(latest.Raw) > 1e5 {
			t.Errorf("%s: with no history, only a request in the window has a sheet, and that is small", name)
		}
	}
}

func TestObservingAllocatesNothing(t *testing.T) {
	l := newLive(t)
	r := record(0)
	if n := testing.AllocsPerRun(1000, func() { pass(l, r) }); n > 0 {
		t.Errorf("%v allocations for a request", n)
	}
}

func TestLiveWorksOnlyWhenThatIsPaidFor(t *testing.T) {
	l := newLive(t)
	pass(l, recent(0))
	edition := get(t, l, "ask=view").Get("edition").String()
	changed := func() bool { return get(t, l, "ask=present&edition="+edition).Get("changed").Bool() }
	owe(l, 0)
	if changed() {
		t.Error("it changed with no request")
	}

	pass(l, recent(1))
	owe(l, mostOwed/2)
	if changed() || get(t, l, "ask=view&model=m").Get("figures.tiles.0.value").String() != "1" {
		t.Error("it made an edition before the last was paid for")
	}
	owe(l, time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := l.ask(ctx, url.Values{"ask": {"view"}, "model": {"another"}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with an hour owed, a new question gave %v", err)
	}
	owe(l, 0)
	if !changed() || get(t, l, "ask=view").Get("figures.tiles.0.value").String() != "2" {
		t.Error("it made no new edition")
	}
}

func TestOpenRequestsAreInTheCharts(t *testing.T) {
	l := newLive(t)
	ended, open := record(0), record(0)
	ended.Time = time.Now().Add(-time.Minute)
	open.Time = time.Now().Add(-30 * time.Second)
	pass(l, ended)
	l.Started(open)
	if got := get(t, l, "ask=view").Get(`figures.charts.#(title=="Concurrency").traces.0.values|@reverse|1`).Float(); got != 1 {
		t.Errorf("%v are open near the end", got)
	}
}

func TestAnOpenRequestIsOnItsBackendFromItsFirstToken(t *testing.T) {
	l := newLive(t)
	r := recent(0)
	l.Started(r)
	r.Backend = "10.0.0.7:8000"
	l.Arrived(r, 1)
	if got := l.Open(time.Now())[0].Backend; got != r.Backend {
		t.Errorf("its backend is %q", got)
	}
}

// The race detector is the judge here: the proxy writes to a record between its calls.
func TestLiveNeverReadsAnOpenRecord(t *testing.T) {
	l := newLive(t)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 300 {
				r := recent(i)
				r.Tags = map[string]string{"team": "a"}
				l.Started(r)
				r.Tags["user"] = "late"
				r.Model = "answered"
				l.Arrived(r, 2)
				r.ID = "late"
				l.Ended(r)
			}
		})
	}
	for range 5 {
		get(t, l, "ask=present")
		get(t, l, "ask=view")
		owe(l, 0)
	}
	group.Wait()
	if s := l.snapshot(); s.ended != 1200 || len(s.flights) != 0 {
		t.Errorf("%d ended and %d open", s.ended, len(s.flights))
	}
}

func BenchmarkObserve(b *testing.B) {
	l := newLive(b)
	r := record(0)
	b.ReportAllocs()
	for b.Loop() {
		pass(l, r)
	}
}

func TestOpenRequestsShowTheirTagsAndSizeAndCanBeSearched(t *testing.T) {
	l := newLive(t)
	for i, user := range []string{"ana", "batch"} {
		r := recent(i)
		r.Tags = map[string]string{"user": user}
		r.RequestBytes = 48_000
		l.Started(r)
	}
	for _, query := range []string{"search=BATCH", "tag.user=batch"} {
		flights := get(t, l, "ask=present&"+query).Get("flights").Array()
		if len(flights) != 1 || flights[0].Get("name").Str != "m · user=batch · r1" || !strings.HasPrefix(flights[0].Get("figures").Str, "48 kB") {
			t.Errorf("%s: %v", query, flights)
		}
	}
}
