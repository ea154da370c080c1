package web

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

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
	Table    *present.Listing `json:"table,omitempty"`
	Troubles []string         `json:"troubles,omitempty"` // that the reader can choose from
	Words    string           `json:"words,omitempty"`
	More     bool             `json:"more,omitempty"`
}

func (p *page) emptyList() *list {
	return &list{Table: present.RequestsListing(p.labelled()), Troubles: slices.Sorted(maps.Keys(p.troubles))}
}

func (p *page) labelled() bool { return len(p.facets) > len(fieldFacets) }

// list has the earliest first, or on the live page the latest.
func (p *page) list(ctx context.Context, choices url.Values) (*list, error) {
	filter, err := p.filter(choices)
	if err != nil || p.input.Records == 0 {
		return &list{}, err
	}
	listed, _ := strconv.Atoi(choices.Get("listed")) // anything else asks for the first few
	top := analysis.Top{Limit: min(max(listed, firstListed), mostListed)}
	trouble := choices.Get("show")
	words := strings.Fields(strings.ToLower(choices.Get("search")))
	beganEarlier := 0
	err = p.scan(ctx, filter.Period, func(e history.Entry) {
		if !filter.Matches(e) || !p.has(e, trouble, words) {
			return
		}
		if !filter.Chooses(e) {
			beganEarlier++
		}
		if p.numbers == nil {
			top.Offer(e, -analysis.EpochMs(e.Record))
		} else {
			top.Offer(e, float64(e.Place))
		}
	})

	l := p.emptyList()
	for _, e := range top.Entries() {
		l.Table.Lines = append(l.Table.Lines, p.line(e))
	}
	l.Words = present.Shown(len(l.Table.Lines), top.Offered, beganEarlier)
	l.Words += present.Only(" The page covers the latest %s.", p.input.Records, p.input.Records+p.forgotten)
	l.More = top.Limit < min(top.Offered, mostListed)
	return l, err
}

func (p *page) has(e history.Entry, trouble string, words []string) bool {
	if trouble != "" && !slices.Contains(present.Troubles(e.Record, p.options.SLO), trouble) {
		return false
	}
	if len(words) == 0 {
		return true
	}
	text := present.Searchable(e.Record, p.options.SLO)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (p *page) line(e history.Entry) present.Line {
	return present.Request{Record: e.Record, N: p.number(e)}.Line(p.labelled(), p.stamp())
}
