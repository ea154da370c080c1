package web

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"unique"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	slowestShown       = 8
	conversationsShown = 8
	filtersOffered     = 200  // values of one facet
	dotsDrawn          = 2000 // the latest requests
)

// view is all that the page shows of one narrowing.
type view struct {
	Edition  string          `json:"edition,omitempty"`
	Subject  string          `json:"subject,omitempty"`
	Period   *present.Span   `json:"period,omitempty"`
	Problem  string          `json:"problem,omitempty"` // why it has no figures
	Figures  *figures        `json:"figures,omitempty"`
	Clock    *clock          `json:"clock,omitempty"`
	List     *list           `json:"list,omitempty"` // before any search
	Scatters []present.Panel `json:"scatters,omitempty"`
	Dots     []present.Dot   `json:"dots,omitempty"`
	Dotted   string          `json:"dotted,omitempty"` // says so, if only some requests have a dot
}

// figures cover every request of the narrowing.
type figures struct {
	present.Overview
	By            string                      `json:"by"`
	Groupings     [][2]string                 `json:"groupings"`       // each with its words
	Groups        map[string]*present.Section `json:"groups"`          // for those that were asked for
	Costs         *present.Section            `json:"costs,omitempty"` // for By
	Filters       [][3]string                 `json:"filters,omitempty"`
	Slowest       map[string][]present.Strip  `json:"slowest"`
	Conversations *present.Section            `json:"conversations,omitempty"`
}

// viewer gathers a view while the input is scanned. Many can share one scan.
type viewer struct {
	page    *page
	filter  history.Filter
	whole   bool   // the filter is the page's own
	by      string // its builder also has the series
	groups  map[string]*analysis.Builder
	groupAt map[int]string // of the chosen requests, by place
	facets  facets
	names   analysis.By // of by
	threads analysis.Threads
	slowest map[string]*analysis.Top
	latest  analysis.Top
}

// newViewer takes the choices of a link, and any groupings to hold ready beside the chosen one.
func (p *page) newViewer(choices url.Values, groupings ...string) (*viewer, error) {
	filter, err := p.filter(choices)
	if err != nil {
		return nil, err
	}
	own := p.options.Filter
	v := &viewer{
		page: p, filter: filter, by: cmp.Or(choices.Get("by"), p.usualGrouping()),
		whole:  filter.Period == own.Period && maps.EqualFunc(filter.Where, own.Where, slices.Equal),
		groups: map[string]*analysis.Builder{}, groupAt: map[int]string{}, facets: facets{}, threads: analysis.Threads{},
		slowest: map[string]*analysis.Top{"duration": {Limit: slowestShown}, "ttft": {Limit: slowestShown}, "gap": {Limit: slowestShown}},
		latest:  analysis.Top{Limit: dotsDrawn},
	}
	covered := p.input.AfterWarmUp()
	for _, r := range p.flights {
		covered.Extend(r)
	}
	if p.hasSeveralSources() {
		groupings = append(groupings, bySource)
	}
	for _, name := range append(groupings, v.by) {
		by, err := grouping(name)
		if err != nil {
			return nil, err
		}
		v.names = by // The chosen one comes last.
		v.groups[name] = analysis.NewBuilder(analysis.Options{
			Filter: filter, By: by, SLO: p.options.SLO, Series: name == v.by, Covered: covered.Within(filter.Period),
		})
	}
	return v, nil
}

func (v *viewer) add(e history.Entry) {
	if !openDuring(e, v.filter.Period) || !v.filter.Where.Holds(e.Record) {
		return
	}
	for _, builder := range v.groups {
		builder.Add(e)
	}
	if !v.filter.Chooses(e) {
		return
	}
	v.facets.add(e.Record)
	v.groupAt[e.Place] = unique.Make(v.names.Group(e.Record)).Value()
	v.threads.Add(e.Record)
	v.latest.Offer(e, analysis.EpochMs(e.Record))
	offer := func(measure string, ms *float64) {
		if ms != nil && analysis.Timed(e.Record) {
			v.slowest[measure].Offer(e, *ms)
		}
	}
	offer("duration", e.DurationMs)
	offer("ttft", cmp.Or(e.TTFTMs, explain.LeastTTFTMs(e.Record)))
	offer("gap", explain.LongestGapMs(e.Record))
}

// view makes every view, whether it is live, served or saved. It leaves out the list, the clock's bars and the dots,
// which a saved page takes from the requests that it holds.
func (v *viewer) view() *view {
	p := v.page
	for _, r := range p.flights {
		if v.filter.Where.Holds(r) {
			v.groups[v.by].AddActivity(r) // or else the charts would fall away towards the present
		}
	}
	reports := map[string]*analysis.Report{v.by: v.groups[v.by].Report(p.causes)}
	report := reports[v.by]
	shown := &view{Subject: p.answer.PageSubject(), Period: present.SpanOf(v.filter.Period), Clock: v.clock(report)}
	if report.Requests == 0 && report.StillOpen.IsZero() {
		if !v.whole {
			shown.Problem = "No request matches."
		} else if len(p.flights) == 0 {
			shown.Problem = p.none
		}
		return shown
	}

	f := &figures{By: v.by, Groups: map[string]*present.Section{}, Slowest: map[string][]present.Strip{}}
	for by, builder := range v.groups {
		if by != v.by {
			reports[by] = builder.Report(nil)
		}
		f.Groups[by] = present.GroupsTable(reports[by], p.facetOf)
	}
	if !v.names.HasTime() {
		chosen := p.causes.Of(func(place int) bool { return v.groupAt[place] != "" })
		report.Why.Groups = chosen.Groups(func(place int) string { return v.groupAt[place] })
		f.Costs = present.CostsTable(report)
	}
	// The scan skipped what the narrowing leaves out, so the report's notes on that would give wrong counts.
	report.Period = history.Period{}
	report.Where = nil
	report.Repeated = p.answer.Repeated
	report.MissingSources = p.answer.MissingSources
	answer := &present.Answer{Report: report}
	if v.whole && !p.isLive() {
		answer = p.answer
	}
	told := present.NewCauses(report.Why)
	if p.summed == nil {
		present.AddTrials(told.Problems, p.adviser(v.filter.Period))
	}
	f.Overview = present.NewOverview(answer, report, reports[bySource], told, p.stamp())
	f.Conversations = present.ThreadsTable(v.threads.Costliest(conversationsShown), len(v.threads))
	for measure, top := range v.slowest {
		f.Slowest[measure] = []present.Strip{}
		for _, r := range p.requests(top.Entries(), false) {
			f.Slowest[measure] = append(f.Slowest[measure], r.Strip(measure == "gap", p.stamp()))
		}
	}
	v.offer(f, report.Requests)
	shown.Figures = f
	shown.Subject = answer.PageSubject()
	return shown
}

// offer lists the groupings and the filters that the reader can go on to.
func (v *viewer) offer(f *figures, requests int) {
	groupings := v.page.groupings()
	if !slices.Contains(groupings, v.by) {
		groupings = append(groupings, v.by)
	}
	for _, by := range groupings {
		f.Groupings = append(f.Groupings, [2]string{by, present.FacetWords(by)})
	}
	for _, facet := range v.facets.names() {
		for _, value := range slices.Sorted(slices.Values(v.facets.commonest(facet, requests, filtersOffered))) {
			f.Filters = append(f.Filters, [3]string{facet, value, present.FacetWords(facet) + ": " + value})
		}
	}
}

// view answers a browser that has a server.
func (p *page) view(ctx context.Context, choices url.Values) (*view, error) {
	v, err := p.newViewer(choices)
	if err != nil {
		return nil, err
	}
	l := p.newLister(v.filter, nil)
	err = p.scan(ctx, v.filter.Period, func(e history.Entry) {
		v.add(e)
		l.add(e)
	})
	if err != nil {
		return nil, err
	}
	shown := v.view()
	shown.List = l.list()
	if p.summed != nil {
		if err := p.summed.overview(v, shown); err != nil || shown.Figures == nil {
			return shown, err
		}
	}
	shown.Scatters = present.Scatters()
	latest := v.latest.Entries()
	for _, e := range latest {
		shown.Dots = append(shown.Dots, p.dot(e))
	}
	shown.Dotted = present.Only("These are the latest %s.", len(latest), v.latest.Offered)
	if p.summed != nil {
		shown.Dotted = present.Only("These are the latest %s.", len(latest), p.summed.requests)
	}
	return shown, p.fillClock(ctx, shown.Clock, v.filter)
}

func (p *page) dot(e history.Entry) present.Dot {
	return present.Request{Record: e.Record, N: p.number(e)}.Dot(p.occupancy.WhileDecoding(e.Record))
}
