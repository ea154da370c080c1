package web

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
)

// A facet is what a link filters and groups by: one of these fields, label.NAME or tag.NAME.
var fieldFacets = []string{"upstream", "model", "api"}

const (
	mostFacets = 20
	mostValues = 10_000 // of one facet
	// bySource is the grouping that tells engines apart, since a blend of two describes neither.
	bySource = "upstream,model"
)

// nameOf gives the name that --by and --where have for a facet. ok is false if it is no facet.
func nameOf(facet string) (name string, ok bool) {
	if kind, name, _ := strings.Cut(facet, "."); name != "" && (kind == "label" || kind == "tag") {
		return name, true
	}
	if facet == "upstream" {
		return history.OwnReplica, true // One upstream may be a whole fleet, and the page draws each engine apart.
	}
	return facet, slices.Contains(fieldFacets, facet)
}

// valuesOf gives the record's value of each facet that it has.
func valuesOf(r *accounting.Record) map[string]string {
	values := map[string]string{}
	for _, facet := range fieldFacets {
		name, _ := nameOf(facet)
		values[facet] = history.Value(r, name)
	}
	for name := range r.Labels {
		values["label."+name] = history.Value(r, name)
	}
	for name := range r.Tags {
		values["tag."+name] = history.Value(r, name)
	}
	return values
}

// facets counts the requests with each value of each facet.
type facets map[string]map[string]int

func (f facets) add(r *accounting.Record, requests int) {
	for facet, value := range valuesOf(r) {
		if f[facet] == nil && len(f) < mostFacets {
			f[facet] = map[string]int{}
		}
		if counts := f[facet]; counts != nil && (len(counts) < mostValues || counts[value] > 0) {
			counts[value] += requests
		}
	}
}

// names has the fields first.
func (f facets) names() []string {
	own := slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(facet string) bool { return slices.Contains(fieldFacets, facet) })
	return slices.Concat(fieldFacets, own)
}

// commonest lists up to n values of a facet, or none if all of these many requests have the same.
func (f facets) commonest(facet string, requests, n int) []string {
	counts := maps.Clone(f[facet])
	for _, count := range counts {
		requests -= count
	}
	if requests > 0 && len(counts) > 0 && len(counts) < mostValues {
		counts[history.None] += requests
	}
	if len(counts) < 2 {
		return nil
	}
	return analysis.CommonestFirst(counts)[:min(len(counts), n)]
}

// shared has the value of each facet that all of these many requests have in common.
func (f facets) shared(requests int) map[string]string {
	values := map[string]string{}
	for facet, counts := range f {
		for value, count := range counts {
			if count == requests {
				values[facet] = value
			}
		}
	}
	return values
}

// filter reads the period and the facets of a link, and keeps them within the page's own filter.
func (p *page) filter(choices url.Values) (history.Filter, error) {
	period, err := periodOf(choices.Get("from"), choices.Get("to"), p.input.Covered)
	return history.Filter{Period: period.Within(p.options.Filter.Period), Where: narrowed(p.options.Filter.Where, choices)}, err
}

// periodOf reads the from and to of a link. A time of day gets its date from what the records cover.
func periodOf(from, to string, covered history.Period) (period history.Period, err error) {
	now := time.Now()
	var bounds history.Bounds
	if bounds.Since, err = history.ParseMoment(from, now); err != nil {
		return period, fmt.Errorf("from: %w", err)
	}
	if bounds.Until, err = history.ParseMoment(to, now); err != nil {
		return period, fmt.Errorf("to: %w", err)
	}
	period = bounds.Period(covered)
	if period.Reversed() {
		return period, errors.New("the period must end after it begins")
	}
	return period, nil
}

func narrowed(where history.Where, choices url.Values) history.Where {
	narrow := history.Where{}
	maps.Copy(narrow, where)
	for facet := range choices {
		name, ok := nameOf(facet)
		if !ok {
			continue
		}
		value := choices.Get(facet)
		if allowed, limited := narrow[name]; limited && !slices.Contains(allowed, value) {
			narrow[name] = nil // which no record meets
		} else {
			narrow[name] = []string{value}
		}
	}
	return narrow
}

// grouping reads a link's by: facets, or whatever --by takes, with commas between them.
func grouping(by string) (analysis.By, error) {
	names := strings.Split(by, ",")
	for i, facet := range names {
		names[i], _ = nameOf(facet)
	}
	return analysis.ParseBy(names...)
}

// usualGrouping is the one that was asked for on the command line, or else the first that tells requests apart.
func (p *page) usualGrouping() string {
	switch {
	case len(p.options.By) > 0:
		return strings.Join(p.options.By, ",")
	case p.hasSeveralSources():
		return bySource
	case p.answer.Sweep != nil:
		return "tag." + p.answer.Sweep.Name
	}
	for _, facet := range p.facets.names() {
		if p.facets.commonest(facet, p.requestCount(), 1) != nil {
			return facet
		}
	}
	return bySource
}

func (p *page) requestCount() int {
	if p.summed != nil {
		return p.summed.requests
	}
	return p.answer.Requests
}

func (p *page) hasSeveralSources() bool {
	return len(p.facets["upstream"]) > 1 || len(p.facets["model"]) > 1
}

// groupings lists those that the page offers.
func (p *page) groupings() []string {
	offered := append([]string{bySource}, p.facets.names()...)
	if usual := p.usualGrouping(); !slices.Contains(offered, usual) {
		offered = append(offered, usual)
	}
	return offered
}

// facetOf is the reverse of nameOf, for the facets that the input has. It is empty for any other name.
func (p *page) facetOf(name string) string {
	for _, facet := range p.facets.names() {
		if own, _ := nameOf(facet); own == name {
			return facet
		}
	}
	return ""
}
