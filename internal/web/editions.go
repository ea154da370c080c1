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

	// Work is paid for with a longer time. An edition is made again only when it has been paid for, so keeping it current
	// takes a twentieth of a core however many watch. Questions that never let up get half of one.
	payFactor      = 20
	questionFactor = 2
	mostOwed       = 20 * time.Second // before a question waits
)

// dated is an edition of the live page, for one period.
type dated struct {
	*edition
	period         [2]string // as the link has it
	ended, flights int
	ends           time.Time // zero if the period reaches the present
	madeAt, paidAt time.Time
}

// outdatedBy may be called beside an answer in the making.
func (d *dated) outdatedBy(ended, flights int, now time.Time) bool {
	isUnfinished := d.summed != nil && len(d.summed.digests) < d.summed.wanted
	isPast := !d.ends.IsZero() && d.ends.Add(history.Margin).Before(d.madeAt)
	changed := !isPast && (ended != d.ended || flights > 0 || d.flights > 0)
	hasSlid := now.Sub(d.madeAt) > time.Minute && !isPast // an age, such as that of the usual period, moves with the clock
	return isUnfinished || ((changed || hasSlid) && !now.Before(d.paidAt))
}

func periodOf(query url.Values) [2]string {
	period := [2]string{query.Get("from"), query.Get("to")}
	if period == [2]string{} {
		period[0] = usualPeriod
	}
	return period
}

// editionWith is nil if none of those that are kept fits.
func (l *Live) editionWith(fits func(*dated) bool) *dated {
	editions := *l.editions.Load()
	if i := slices.IndexFunc(editions, fits); i >= 0 {
		return editions[i]
	}
	return nil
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
	period := periodOf(query)
	s := l.snapshot()
	d := l.editionWith(func(d *dated) bool { return d.period == period })
	isNew := d == nil || d.outdatedBy(s.ended, len(s.flights), s.now)
	var once time.Duration
	if isNew {
		fresh, summing, err := l.newEdition(ctx, s, period)
		if err != nil {
			return nil, err
		}
		if d != nil && s.now.Sub(d.advice.since) < adviceLasts {
			fresh.advice = d.advice
		}
		d, once = fresh, summing
	}
	query.Del("from") // The edition has the period, as it was when that was made.
	query.Del("to")
	answer, err := d.ask(ctx, query)
	if isNew {
		d.paidAt = s.now.Add(payFactor * (time.Since(s.now) - once - d.playing))
		others := slices.DeleteFunc(slices.Clone(*l.editions.Load()), func(old *dated) bool { return old.period == period })
		l.editions.Store(new(append([]*dated{d}, others[:min(len(others), keptEditions-1)]...)))
	}
	return answer, err
}

func (l *Live) newEdition(ctx context.Context, s *snapshot, ends [2]string) (d *dated, once time.Duration, err error) {
	bounds, err := parseBounds(ends[0], ends[1])
	if err != nil {
		return nil, 0, err
	}
	kept := history.Period{Since: l.keptSince(s), Until: s.now}
	period, err := resolve(bounds, kept)
	if err != nil {
		return nil, 0, err
	}
	pieces, err := l.archive.Pieces()
	if err != nil {
		return nil, 0, err
	}
	records, isWhole, err := l.archive.Around(period, mostHeld, mostBeside)
	if err != nil {
		return nil, 0, err
	}
	p := l.pageOf(s, records, period, isWhole)
	if !kept.Since.IsZero() {
		p.none = present.NoneDuring(period, kept.Since)
	}
	if !isWhole {
		if p.summed, once, err = l.sum(ctx, pieces, period); err != nil {
			return nil, once, err
		}
	}
	if err := p.analyse(); err != nil {
		return nil, once, err
	}
	if p.summed != nil {
		p.facets = p.summed.facets(nil)
	}
	e := &edition{page: p, id: strconv.FormatInt(s.now.UnixNano(), 36)} // a count would repeat after a restart
	return &dated{edition: e, period: ends, ended: s.ended, flights: len(s.flights), ends: period.Until, madeAt: s.now}, once, nil
}

// pageOf adds what is in the window, since that has the arrivals, and may not have reached the history yet.
func (l *Live) pageOf(s *snapshot, stored []*accounting.Record, period history.Period, isWhole bool) *page {
	byNumber := map[int]*accounting.Record{}
	near := period
	for _, r := range stored {
		byNumber[numberOf(r)] = r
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
		case isWhole && byNumber[numberOf(r)] == nil:
			plain := *r
			plain.Arrivals = nil
			records = append(records, &plain)
		}
	}

	input := history.NewInput([]history.Source{history.Of(records...)}, history.Options{})
	p := newPage(input, analysis.Options{Filter: history.Filter{Period: period}})
	p.window = window
	p.archive = l.archive
	p.now = s.now
	for _, f := range s.flights {
		if period.Overlaps(history.Period{Since: f.Time, Until: s.now}) {
			p.flights = append(p.flights, f.Record)
		}
	}
	return p
}

// askSheet looks in the editions first, so that a request is told as the page around it tells it.
func (l *Live) askSheet(ctx context.Context, query url.Values) (json.RawMessage, error) {
	id := cmp.Or(query.Get("conversation"), query.Get("id"))
	n, _ := strconv.Atoi(query.Get("request")) // no request has the number 0
	for _, d := range *l.editions.Load() {
		if query.Has("conversation") || d.summed != nil {
			continue // It may hold only some of the turns, or of the culprits.
		}
		sheet, err := d.sheet(ctx, query)
		if err == nil && sheet != nil && d.options.Filter.Period.Holds(sheet.Record.Time) && !d.outdatedBy(-1, 0, time.Now()) {
			return json.Marshal(sheet)
		}
	}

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
	if sheet == nil {
		sheet = &present.Sheet{Title: "Not found", Missing: "That is not in the history."}
	}
	answer, _ := json.Marshal(sheet) // It holds only what came from a record.
	return answer, err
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
	p := l.pageOf(s, append(records, found...), period, true) // The input counts a copy once.
	if err := p.analyse(); err != nil {
		return nil, err
	}
	return p.sheet(ctx, query)
}
