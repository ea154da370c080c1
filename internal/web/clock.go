package web

import (
	"context"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	// Without a chosen period, the clock shows one that has about this many requests, so that they can be told apart.
	clockRequests     = 300
	liveClockRequests = 100
	mostBars          = 1000
)

// clock is the requests of a period, each as a bar.
type clock struct {
	*present.Span
	Remark string        `json:"remark,omitempty"`
	Bars   []present.Bar `json:"bars,omitempty"`

	period    history.Period
	upstreams map[string]int // those of the view's requests
}

// clock chooses the period.
func (v *viewer) clock(report *analysis.Report) *clock {
	live := v.page.showsPresent()
	most := clockRequests
	if live {
		most = liveClockRequests
	}
	c := &clock{period: report.Covered, upstreams: v.facets["upstream"]}
	asked := v.filter.Period
	wasChosen := asked != v.page.options.Filter.Period || (v.page.isLive() && report.Requests <= mostBars && asked.Length() <= history.Margin)
	switch {
	case !asked.Since.IsZero() && !asked.Until.IsZero() && wasChosen:
		c.period = asked
	case report.Requests <= most:
	case !live && len(report.Why.Incidents) > 0:
		c.period = present.Surroundings(report.Why.Incidents[0].Start, report.Why.Incidents[0].End)
		c.Remark = "That is around the costliest incident."
	default:
		c.period.Since = v.latest.Entries()[most-1].Time
		c.Remark = "These are the latest requests."
	}
	c.Span = present.SpanOf(c.period)
	return c
}

// fillClock also draws the requests that the filter leaves out, only paler, since they share the engine.
func (p *page) fillClock(ctx context.Context, c *clock, filter history.Filter) error {
	if c.period.IsZero() {
		return nil
	}
	earliest := analysis.Top{Limit: mostBars}
	err := p.scan(ctx, c.period, func(e history.Entry) {
		if c.upstreams[history.Value(e.Record, history.OwnReplica)] > 0 || filter.Matches(e) {
			earliest.Offer(e, -analysis.EpochMs(e.Record))
		}
	})
	entries := earliest.Entries()
	for i, r := range p.requests(entries, false) {
		bar := r.Bar()
		bar.Pale = !filter.Matches(entries[i])
		c.Bars = append(c.Bars, bar)
	}
	c.Remark += present.Only(" Only the first %s are drawn.", mostBars, earliest.Offered)
	return err
}
