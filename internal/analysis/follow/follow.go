// Package follow finds the causes of a running proxy's requests as they end, in bounded memory.
//
// Each step analyses the latest records together with the open requests, and hands on the cost of every request that no
// open one can still change. Records that have been handed on stay for a while, since they show how fast the engine is.
package follow

import (
	"slices"
	"sync"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

const (
	// context is how many records stay that no unsettled request needs.
	context = 2000
	// Beyond mostUnsettled, the oldest requests are taken as they stand, since one open request must not hold up all others.
	mostUnsettled = 4000
	// So are those that ended longer ago than longestWait.
	longestWait = 10 * time.Minute
	// mostWaiting bounds the records that wait for a step. The time of any more is unexplained.
	mostWaiting = 10_000

	// A model of fewer than youngBelow requests is rough, and a count is never taken back. So while more requests keep
	// coming, each waits for up to youngWait.
	youngBelow = 300
	youngWait  = time.Minute
	quietAfter = 5 * time.Second
)

// Follower takes records from any goroutine, and steps on one.
type Follower struct {
	settle  func(*accounting.Record, why.Request)
	giveWay func()

	mu      sync.Mutex
	waiting []*accounting.Record

	window       []entry // in the order of their ends
	capacities   map[engineKey]capacity
	overflowedAt time.Time // the last step that had no room for all the records
}

type entry struct {
	record    *accounting.Record
	isSettled bool
}

// New takes a function that gets each request once. It must be safe for concurrent use, and quick. A step calls giveWay
// between its short stages.
func New(settle func(*accounting.Record, why.Request), giveWay func()) *Follower {
	return &Follower{settle: settle, giveWay: giveWay}
}

// Ended never waits for a step. It keeps a copy without the arrivals, as the history does.
func (f *Follower) Ended(r *accounting.Record) {
	if r.DurationMs == nil || !history.HasTime(r) {
		return
	}
	f.mu.Lock()
	hasRoom := len(f.waiting) < mostWaiting
	if hasRoom {
		plain := *r
		plain.Arrivals = nil
		f.waiting = append(f.waiting, &plain)
	}
	f.mu.Unlock()
	if !hasRoom {
		var unseen why.Request
		unseen.PartsMs[why.Unexplained] = *r.DurationMs
		f.settle(r, unseen)
	}
}

// Step takes the requests that were open at now, which must be before the call. It returns the causes since a moment, or
// nil if there was nothing to do.
func (f *Follower) Step(open []*accounting.Record, now, since time.Time) *why.Result {
	f.mu.Lock()
	for _, r := range f.waiting {
		f.window = append(f.window, entry{record: r})
	}
	if len(f.waiting) == mostWaiting {
		f.overflowedAt = now
	}
	f.waiting = nil
	f.mu.Unlock()
	first := slices.IndexFunc(f.window, func(e entry) bool { return !e.isSettled })
	if first < 0 {
		return nil
	}

	analysis := why.New()
	analysis.GiveWay = f.giveWay
	ended := map[identity]bool{}
	for i, e := range f.window {
		if i%why.AtOnce == 0 {
			f.giveWay()
		}
		analysis.Add(e.record)
		ended[identityOf(e.record)] = true
	}
	for _, r := range open {
		if !ended[identityOf(r)] {
			analysis.AddOpen(r, now)
		}
	}
	// A request that ended after now may have had company that is in neither list.
	endedBy := now
	if latest := history.End(f.window[len(f.window)-1].record); len(f.window) < youngBelow && now.Sub(latest) < quietAfter {
		endedBy = now.Add(-youngWait)
	}
	overdue := len(f.window) - mostUnsettled
	for place := first; place < len(f.window); place++ {
		e := &f.window[place]
		if e.isSettled {
			continue
		}
		request, _ := analysis.At(place)
		end := history.End(e.record)
		if place < overdue || now.Sub(end) > longestWait || (request.Settled && end.Before(endedBy)) {
			request.PartsMs[why.Unexplained] += request.PartsMs[why.Pending]
			request.PartsMs[why.Pending] = 0
			e.isSettled = true
			f.settle(e.record, request)
		}
	}
	f.keepModels(analysis)
	f.forget(open)
	return analysis.Result(why.Period{Since: since})
}

type identity struct {
	start    time.Time
	upstream string
	inFlight int
}

func identityOf(r *accounting.Record) identity { return identity{r.Time, r.Upstream, r.InFlight} }

// forget keeps the records that ran beside an open or unsettled request, as far as there is room.
func (f *Follower) forget(open []*accounting.Record) {
	var needed history.Period
	for _, r := range open {
		needed.Extend(r)
	}
	for _, e := range f.window {
		if !e.isSettled {
			needed.Extend(e.record)
		}
	}
	n := 0
	for ; n < len(f.window)-context; n++ {
		isNeeded := !needed.IsZero() && history.End(f.window[n].record).After(needed.Since)
		if isNeeded && n >= len(f.window)-mostUnsettled-context {
			break
		}
	}
	f.window = slices.Clone(f.window[n:])
}
