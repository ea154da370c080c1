package web

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	// usualPeriod is what the live page opens on.
	usualPeriod = "1h"
	// A period of up to mostHeld requests is read whole, with up to mostBeside more around it. A longer one has its figures
	// from digests, and only its latest requests are read.
	mostHeld   = 10_000
	mostBeside = 3000
	// keptEditions bounds the periods that are held at once.
	keptEditions = 3
	// adviceLasts is how long editions share their trials, since a fit costs more than all else on the page.
	adviceLasts = time.Minute

	// Work is paid for with a longer time. An edition is made again only when it has been paid for, so keeping it current
	// takes a twentieth of a core however many watch. Questions that never let up get half of one.
	payFactor      = 20
	questionFactor = 2
	mostOwed       = 20 * time.Second // before a question waits
)

// edition is the live page of one period, as it was at one moment.
type edition struct {
	*page
	ended             int // requests, by then
	advisedAt, paidAt time.Time
}

// outdatedBy may be called beside an answer in the making.
func (e *edition) outdatedBy(ended, flights int, now time.Time) bool {
	until := e.options.Filter.Period.Until
	isPast := !until.IsZero() && until.Add(history.Margin).Before(e.now)
	changed := ended != e.ended || flights > 0 || len(e.flights) > 0
	hasSlid := now.Sub(e.now) > time.Minute // an age, such as that of the usual period, moves with the clock
	isDue := !isPast && (changed || hasSlid) && !now.Before(e.paidAt)
	return isDue || (e.summed != nil && e.summed.isUnfinished())
}

// ends are those of a period, as a link has them.
type ends struct{ from, to string }

func endsOf(query url.Values) ends {
	return cmp.Or(ends{query.Get("from"), query.Get("to")}, ends{from: usualPeriod})
}

// askEditions takes one question at a time.
func (l *Live) askEditions(ctx context.Context, query url.Values) (json.RawMessage, error) {
	select {
	case l.asking <- struct{}{}:
		defer func() { <-l.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case <-time.After(time.Until(l.paidAt.Add(-mostOwed))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	start := time.Now()
	defer func() {
		if l.paidAt.Before(start) {
			l.paidAt = start
		}
		l.paidAt = l.paidAt.Add(questionFactor * time.Since(start))
	}()

	if query.Get("ask") == "sheet" {
		return l.askSheet(ctx, query)
	}
	s := l.snapshot()
	period := endsOf(query)
	query.Del("from") // The edition has the period, as it was when that was made.
	query.Del("to")
	old, isKept := l.editions.Get(period)
	if isKept && !old.outdatedBy(s.ended, len(s.flights), s.now) {
		return old.ask(ctx, query)
	}
	e, err := l.newEdition(ctx, s, period)
	if err != nil {
		return nil, err
	}
	if isKept && s.now.Sub(old.advisedAt) < adviceLasts {
		e.advice = old.advice
		e.advisedAt = old.advisedAt
	}
	answer, err := e.ask(ctx, query)
	e.paidAt = s.now.Add(payFactor * (time.Since(s.now) - e.once))
	l.editions.Add(period, e)
	return answer, err
}

func (l *Live) newEdition(ctx context.Context, s *snapshot, chosen ends) (*edition, error) {
	keptSince := l.keptSince(s)
	period, err := periodOf(chosen.from, chosen.to, history.Period{Since: keptSince, Until: s.now})
	if err != nil {
		return nil, err
	}
	records, isWhole, err := l.archive.Around(period, mostHeld, mostBeside)
	if err != nil {
		return nil, err
	}
	p, err := l.pageOf(s, records, period, isWhole)
	if err != nil {
		return nil, err
	}
	if !keptSince.IsZero() {
		p.none = present.NoneDuring(period, keptSince)
	}
	if !isWhole {
		err = l.sum(ctx, p)
	}
	return &edition{page: p, ended: s.ended, advisedAt: s.now}, err
}

// pageOf adds what is in the window, since that has the arrivals, and may not have reached the history yet.
func (l *Live) pageOf(s *snapshot, stored []*accounting.Record, period history.Period, isWhole bool) (*page, error) {
	isStored := map[int]bool{}
	near := period
	for _, r := range stored {
		isStored[numberOf(r)] = true
		near = near.Reaching(r)
	}
	window := map[int]*accounting.Record{}
	for _, r := range s.window {
		window[numberOf(r)] = r
	}
	// Figures from the arrivals of only the latest requests would pass for those of all.
	allInWindow := isWhole && !slices.ContainsFunc(stored, func(r *accounting.Record) bool { return window[numberOf(r)] == nil })
	var records []*accounting.Record
	if !allInWindow {
		records = stored
	}
	for _, r := range s.window {
		switch {
		case !near.Overlaps(history.Period{Since: r.Time, Until: history.End(r)}):
		case allInWindow:
			records = append(records, r)
		case isWhole && !isStored[numberOf(r)]:
			plain := *r
			plain.Arrivals = nil
			records = append(records, &plain)
		}
	}

	input := history.NewInput([]history.Source{history.Of(records...)}, history.Options{})
	p := newPage(input, analysis.Options{Filter: history.Filter{Period: period}})
	p.id = strconv.FormatInt(s.now.UnixNano(), 36) // a count would repeat after a restart
	p.window = window
	p.archive = l.archive
	p.now = s.now
	for _, f := range s.flights {
		if period.Overlaps(history.Period{Since: f.Time, Until: s.now}) {
			p.flights = append(p.flights, f)
		}
	}
	return p, p.analyse()
}

// askSheet looks in the editions first, so that a request is told as the page around it tells it.
func (l *Live) askSheet(ctx context.Context, query url.Values) (json.RawMessage, error) {
	for _, e := range slices.Backward(l.editions.Values()) {
		if query.Has("conversation") || e.summed != nil {
			continue // It may hold only some of the turns, or of the culprits.
		}
		sheet, err := e.sheet(ctx, query)
		if err == nil && sheet != nil && e.options.Filter.Period.Holds(sheet.Record.Time) && !e.outdatedBy(-1, 0, time.Now()) {
			return json.Marshal(sheet)
		}
	}

	id := cmp.Or(query.Get("conversation"), query.Get("id"))
	n, _ := strconv.Atoi(query.Get("request")) // no request has the number 0
	s := l.snapshot()
	var found []*accounting.Record
	keep := func(r *accounting.Record) error {
		isWanted := numberOf(r) == n || (id != "" && (r.ID == id || r.ServerID == id || r.Conversation == id))
		if isWanted && len(found) < mostBeside {
			found = append(found, r)
		}
		return nil
	}
	pieces, err := l.archive.Pieces()
	if err == nil && id != "" {
		err = l.archive.ReadID(id, keep)
	} else if err == nil && n != 0 {
		err = l.archive.Read(pieces, instant(startOf(n)), keep)
	}
	if err != nil {
		return nil, err
	}
	for _, r := range s.window {
		_ = keep(r)
	}
	sheet, err := l.sheetAmong(ctx, s, found, query)
	return encoded(cmp.Or(sheet, &present.Sheet{Title: "Not found", Missing: "That is not in the history."}), err)
}

// sheetAmong analyses the surroundings of what was found. It is nil if that is nothing.
func (l *Live) sheetAmong(ctx context.Context, s *snapshot, found []*accounting.Record, query url.Values) (*present.Sheet, error) {
	if found == nil {
		return nil, nil
	}
	if !query.Has("conversation") {
		atMs, _ := strconv.ParseFloat(query.Get("at"), 64)
		found = []*accounting.Record{slices.MaxFunc(found, func(a, b *accounting.Record) int {
			return cmp.Compare(nearness(a, atMs), nearness(b, atMs))
		})}
	}
	var period history.Period
	for _, r := range found {
		period.Extend(r)
	}
	records, _, err := l.archive.Around(period, mostHeld, mostBeside)
	if err != nil {
		return nil, err
	}
	p, err := l.pageOf(s, append(records, found...), period, true) // The input counts a copy once.
	if err != nil {
		return nil, err
	}
	return p.sheet(ctx, query)
}
