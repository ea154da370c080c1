package web

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	firstListed = 15
	mostListed  = 2000
)

// list is the requests that were open in a narrowing, and have the chosen trouble and words.
type list struct {
	Table    *present.Section `json:"table,omitempty"`
	Troubles []string         `json:"troubles,omitempty"` // that the reader can choose from
	Words    string           `json:"words,omitempty"`
	More     bool             `json:"more,omitempty"`
}

func (p *page) emptyList() *list {
	return &list{Table: present.RequestsTable(p.labelled()), Troubles: slices.Sorted(maps.Keys(p.troubles))}
}

func (p *page) labelled() bool { return len(p.facets) > len(fieldFacets) }

// lister gathers a list while the input is scanned: the earliest requests, or on the live page the latest.
type lister struct {
	page         *page
	filter       history.Filter
	trouble      string
	words        []string
	top          analysis.Top
	beganEarlier int
}

func (p *page) newLister(filter history.Filter, choices url.Values) *lister {
	listed, _ := strconv.Atoi(choices.Get("listed")) // anything else asks for the first few
	return &lister{
		page: p, filter: filter, trouble: choices.Get("show"), words: strings.Fields(strings.ToLower(choices.Get("search"))),
		top: analysis.Top{Limit: min(max(listed, firstListed), mostListed)},
	}
}

// add takes an entry that was open in the period.
func (l *lister) add(e history.Entry) {
	if !l.filter.Matches(e) || !l.wants(e) {
		return
	}
	if !l.filter.Chooses(e) {
		l.beganEarlier++
	}
	if l.page.showsPresent() || l.page.summed != nil {
		l.top.Offer(e, float64(e.Place))
	} else {
		l.top.Offer(e, -analysis.EpochMs(e.Record))
	}
}

func (l *lister) wants(e history.Entry) bool {
	slo := l.page.options.SLO
	if l.trouble != "" && !slices.Contains(present.Troubles(e.Record, slo), l.trouble) {
		return false
	}
	return hasWords(e.Record, slo, l.words)
}

func hasWords(r *accounting.Record, slo analysis.SLO, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := present.Searchable(r, slo)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (l *lister) list(stamp present.Stamp, remark string) *list {
	p := l.page
	if p.input.Records == 0 && p.none == "" {
		return &list{}
	}
	shown := p.emptyList()
	for _, e := range l.top.Entries() {
		shown.Table.Rows = append(shown.Table.Rows, p.request(e).Row(p.labelled(), stamp))
	}
	shown.Words = present.Shown(len(shown.Table.Rows), l.top.Offered, l.beganEarlier, remark)
	shown.More = l.top.Limit < min(l.top.Offered, mostListed)
	return shown
}

func (p *page) list(ctx context.Context, choices url.Values) (*list, error) {
	filter, err := p.filter(choices)
	if err != nil {
		return nil, err
	}
	l := p.newLister(filter, choices)
	err = p.scan(ctx, filter.Period, l.add)
	// Whoever has an id may not know its time.
	if err == nil && p.isLive() && l.top.Offered == 0 && len(l.words) == 1 {
		err = p.archive.ReadID(strings.TrimSpace(choices.Get("search")), func(r *accounting.Record) error {
			l.top.Offer(history.Entry{Record: r}, analysis.EpochMs(r))
			return nil
		})
		if l.top.Offered > 0 {
			return l.list(time.DateTime, "That id was found in the whole history."), err
		}
	}
	return l.list(p.stamp(), p.latestOnly()), err
}
