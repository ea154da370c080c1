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
)

func pass(l *Live, r *accounting.Record) {
	l.Started(r)
	l.Arrived(r, 1)
	l.Ended(r)
}

// owe sets how long it will take until the work for browsers is paid for.
func owe(l *Live, d time.Duration) {
	c := *l.current.Load()
	c.paidAt = time.Now().Add(d)
	l.current.Store(&c)
}

func TestLiveWindowIsBounded(t *testing.T) {
	for name, c := range map[string]struct{ requests, arrivals, modelBytes, kept int }{
		"in requests": {windowRequests + 500, 2, 1, windowRequests},
		"in arrivals": {50, 131_072, 1, 10},
		"in names":    {50, 2, 8 << 20, 3},
	} {
		l := NewLive()
		arrivals := make([]accounting.Arrival, c.arrivals)
		model := strings.Repeat("m", c.modelBytes)
		for i := range c.requests {
			r := record(i)
			r.Arrivals, r.Model = arrivals, model
			pass(l, r)
		}
		if s := l.snapshot(); len(s.window) != c.kept || s.window[c.kept-1].n != c.requests || len(s.flights) != 0 {
			t.Errorf("%s: kept %d, want the latest %d", name, len(s.window), c.kept)
		}
		latest := get(t, l, fmt.Sprint("ask=sheet&request=", c.requests))
		owe(l, 0)
		if get(t, l, "ask=sheet&request=1").Get("record").Exists() || !latest.Get("record").Exists() || len(latest.Raw) > 1e5 {
			t.Errorf("%s: only a request in the window has a sheet, and that is small", name)
		}
	}
}

func TestObservingAllocatesNothing(t *testing.T) {
	l := NewLive()
	r := record(0)
	if n := testing.AllocsPerRun(1000, func() { pass(l, r) }); n > 0 {
		t.Errorf("%v allocations for a request", n)
	}
}

func TestLiveWorksOnlyWhenThatIsPaidFor(t *testing.T) {
	l := NewLive()
	pass(l, record(0))
	edition := get(t, l, "ask=view").Get("edition").String()
	changed := func() bool { return get(t, l, "ask=present&edition="+edition).Get("changed").Bool() }
	owe(l, 0)
	if changed() {
		t.Error("it changed with no request")
	}

	pass(l, record(1))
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
	l := NewLive()
	ended, open := record(0), record(0)
	ended.Time = time.Now().Add(-time.Minute)
	open.Time = time.Now().Add(-30 * time.Second)
	pass(l, ended)
	l.Started(open)
	if got := get(t, l, "ask=view").Get(`figures.charts.#(title=="Concurrency").traces.0.values|@reverse|1`).Float(); got != 1 {
		t.Errorf("%v are open near the end", got)
	}
}

// The race detector is the judge here: the proxy writes to a record between its calls.
func TestLiveNeverReadsAnOpenRecord(t *testing.T) {
	l := NewLive()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 300 {
				r := record(i)
				l.Started(r)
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
	l := NewLive()
	r := record(0)
	b.ReportAllocs()
	for b.Loop() {
		pass(l, r)
	}
}
