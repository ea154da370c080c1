// Package web shows an input in a browser: as the live page, under "tokwire view", and as a saved report.
//
// The three are one document, which asks four questions: for the view of a narrowing (view.go), for the list of its
// requests (list.go), for the sheet of one request or conversation (sheet.go), and for what a change would do (plan.go).
// The answers come from the command line's own analysis, in the words of package present. The scripts in assets only draw
// them, and assets/types.js describes their shapes. A server answers as it is asked (handler.go), and a saved page holds
// some answers ready (save.go).
package web

import (
	"context"
	"encoding/json"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	keptViews   = 32 // for other browsers, and for Back
	keptAdvices = 1000
)

// page is an input, with what every answer needs to know of the whole of it. It takes one question at a time.
type page struct {
	input    *history.Input
	options  analysis.Options // every narrowing lies within their filter
	causes   *analysis.Causes
	answer   *present.Answer      // the command line's
	problems []present.ProblemSum // of the whole

	facets    facets
	troubles  map[string]bool
	occupancy analysis.Occupancy
	starts    []int64 // by place, in microseconds

	views  *lru.Cache[string, json.RawMessage] // by their query
	advice *lru.Cache[adviceKey, plan.Advice]  // saves each view from fitting the engines again
	once   time.Duration                       // spent on plans, trials and digests, which a later edition need not repeat

	// Only the live page has these.
	id      string // tells it from the other editions
	archive *history.Archive
	window  map[int]*accounting.Record // by number
	flights []*accounting.Record
	now     time.Time
	none    string  // says that its period has no request
	summed  *summed // nil unless the input has only the latest requests of the period
}

func newPage(input *history.Input, options analysis.Options) *page {
	return &page{
		input: input, options: options, facets: facets{}, troubles: map[string]bool{},
		views: newCache[string, json.RawMessage](keptViews), advice: newCache[adviceKey, plan.Advice](keptAdvices),
	}
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // fails only for a size below 1
	return cache
}

// analyse reads the input once, for a page that has no answer yet.
func (p *page) analyse() error {
	p.causes = analysis.NewCauses(p.options.Filter.Period)
	for _, r := range p.flights {
		p.causes.AddOpen(r, history.End(r))
	}
	report, err := analysis.Analyse(p.input, p.options, p.causes, p.survey)
	if err != nil {
		return err
	}
	p.answer = &present.Answer{Report: report}
	p.problems = present.ProblemSums(report.Why)
	return nil
}

// survey must take every entry, in order, before the first question.
func (p *page) survey(e history.Entry) error {
	p.occupancy.Add(e.Record)
	p.starts = append(p.starts, e.Time.UnixMicro())
	if !p.options.Filter.Chooses(e) {
		return nil
	}
	p.facets.add(e.Record, 1)
	for _, name := range present.Troubles(e.Record, p.options.SLO) {
		if len(p.troubles) < analysis.MaxNames {
			p.troubles[name] = true
		}
	}
	return nil
}

// scan visits the entries that were open during the period, until nobody waits for the answer.
func (p *page) scan(ctx context.Context, during history.Period, each func(history.Entry)) error {
	return p.input.Scan(during, func(e history.Entry) error {
		if openDuring(e, during) {
			each(e)
		}
		return ctx.Err()
	})
}

func openDuring(e history.Entry, period history.Period) bool {
	return period.Holds(e.Time) || (e.Time.Before(period.Since) && history.End(e.Record).After(period.Since))
}

// instant is the period in which a request with this time began.
func instant(t time.Time) history.Period {
	if t.IsZero() {
		return history.Period{}
	}
	return history.Period{Since: t, Until: t.Add(time.Microsecond)}
}

func (p *page) isLive() bool { return p.archive != nil }

// showsPresent reports whether the latest requests matter most.
func (p *page) showsPresent() bool { return p.isLive() && p.options.Filter.Period.Holds(p.now) }

// latestOnly is empty if the input has all the requests of the period.
func (p *page) latestOnly() string {
	if p.summed == nil {
		return ""
	}
	return present.LatestOnly(p.input.Records, p.summed.requests)
}

// request gives an entry its number, which is unique, unlike an id, which a client may repeat.
func (p *page) request(e history.Entry) present.Request {
	if p.isLive() {
		return present.Request{Record: e.Record, N: numberOf(e.Record)}
	}
	return present.Request{Record: e.Record, N: e.Place + 1}
}

// requests gives entries their numbers, and what the causes say of them: in words too, if they are to be told.
func (p *page) requests(entries []history.Entry, told bool) []present.Request {
	requests := make([]present.Request, len(entries))
	for i, e := range entries {
		requests[i] = p.request(e)
		if withArrivals := p.window[requests[i].N]; withArrivals != nil {
			requests[i].Record = withArrivals
		}
		if told {
			requests[i].Why, _ = p.causes.At(e.Place)
		} else {
			requests[i].Why.PartsMs, _ = p.causes.PartsAt(e.Place)
		}
	}
	return requests
}

// stamp writes the times of this input.
func (p *page) stamp() present.Stamp { return present.StampFor(p.input.Covered) }
