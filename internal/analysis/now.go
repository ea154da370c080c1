package analysis

import (
	"maps"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

const (
	// Lately is how far back the present reaches.
	Lately = time.Minute
	// A silence or a wait stands out if it is this long, and twice what those that ended lately had.
	leastWaitMs   = 5000
	leastFailures = 3
)

// Condition is what is wrong with one upstream now. A count of 0 says that there is no such trouble.
type Condition struct {
	Upstream string

	Failed, Ended int // lately; or, if InARow, the latest that ended
	InARow        bool
	Outcomes      map[string]int
	LastFailure   time.Time

	Silent    int     // streams that had tokens, and have stopped
	SilentMs  float64 // the least of their silences
	Waiting   int     // requests with no sign of a token
	WaitingMs float64 // the longest of their waits
}

// Conditions takes the latest records in the order of their ends, and the open requests as if they ended now.
// It lists the upstreams with which something is wrong.
func Conditions(ended, open []*accounting.Record, now time.Time) (conditions []Condition) {
	all := map[string]*watched{}
	for _, r := range ended {
		entry(&all, r.Upstream).addEnded(r, now)
	}
	for _, r := range open {
		entry(&all, r.Upstream).addOpen(r)
	}
	for _, upstream := range slices.Sorted(maps.Keys(all)) {
		p := all[upstream]
		c := p.Condition
		c.Upstream = upstream
		switch inARow := sumOf(p.inARow); {
		case inARow >= leastFailures || p.inARow[accounting.Unreachable] > 0:
			c.Failed, c.Ended, c.InARow, c.Outcomes = inARow, inARow, true, p.inARow
		case sumOf(p.failed) >= max(leastFailures, p.ended/20):
			c.Failed, c.Ended, c.Outcomes = sumOf(p.failed), p.ended, p.failed
		}
		if c.Failed+c.Silent+c.Waiting > 0 {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// watched gathers a Condition.
type watched struct {
	Condition
	ended          int
	failed, inARow names
	// What is usual, from the requests that ended ok.
	ttfts, durations, gaps samples
}

// engineFailed leaves out a 4xx, which is the client's doing unless it says that the engine is full.
func engineFailed(r *accounting.Record) bool {
	const tooMany, serverError = 429, 500
	if r.Outcome == accounting.HTTPError {
		return r.Status >= serverError || r.Status == tooMany
	}
	return r.Outcome != accounting.OK && r.Outcome != accounting.Cancelled
}

func (p *watched) addEnded(r *accounting.Record, now time.Time) {
	isRecent := now.Sub(history.End(r)) < Lately
	if isRecent {
		p.ended++
	}
	switch {
	case r.Outcome == accounting.OK:
		p.inARow = nil
		addKnown(&p.ttfts, r.TTFTMs)
		addKnown(&p.durations, r.DurationMs)
		addKnown(&p.gaps, r.MaxGapMs)
	case engineFailed(r):
		p.LastFailure = history.End(r)
		p.inARow.add(r.Outcome)
		if isRecent {
			p.failed.add(r.Outcome)
		}
	}
}

func (p *watched) addOpen(r *accounting.Record) {
	standsOut := func(ms float64, usual *samples) bool {
		return ms >= max(leastWaitMs, 2*usual.Sum/float64(max(usual.Count, 1)))
	}
	openMs := history.OpenMs(r)
	switch {
	case r.TTFTMs != nil:
		silentMs := openMs - *r.TTFTMs - OrZero(r.DecodeMs)
		if standsOut(silentMs, &p.gaps) {
			if p.Silent == 0 || silentMs < p.SilentMs {
				p.SilentMs = silentMs
			}
			p.Silent++
		}
	// An answer that is not streamed shows nothing until it is whole, so only one far longer than any other is late.
	case r.Stream && standsOut(openMs, &p.ttfts), !r.Stream && p.durations.Count > 0 && openMs >= max(leastWaitMs, 2*p.durations.Max):
		p.Waiting++
		p.WaitingMs = max(p.WaitingMs, openMs)
	}
}

func sumOf(counts names) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
