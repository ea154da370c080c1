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
	Edition string        `json:"edition,omitempty"`
	Subject string        `json:"subject,omitempty"`
	Period  *present.Span `json:"period,omitempty"`
	Problem string        `json:"problem,omitempty"` // why it has no figures
	Figures *figures      `json:"figures,omitempty"`
	Clock   *clock        `json:"clock,omitempty"`
	List    *list         `json:"list,omitempty"` // before any search
	Dots    []present.Dot `json:"dots,omitempty"`
	Dotted  string        `json:"dotted,omitempty"` // says so, if only some requests have a dot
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
	whole   bool                   // the filter is the page's own
	by      string                 // its builder also has the series
	names   map[string]analysis.By // of each grouping
	groups  map[string]*analysis.Builder
	groupAt map[int]string // of the chosen requests, by place
	facets  facets
	list    *lister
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
		whole: filter.Period == own.Period && maps.EqualFunc(filter.Where, own.Where, slices.Equal),
		names: map[string]analysis.By{}, groups: map[string]*analysis.Builder{}, groupAt: map[int]string{},
		facets: facets{}, list: p.newLister(filter, nil), threads: analysis.Threads{},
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
		v.names[name] = by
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
	v.list.add(e)
	if !v.filter.Chooses(e) {
		return
	}
	v.facets.add(e.Record, 1)
	v.groupAt[e.Place] = unique.Make(v.names[v.by].Group(e.Record)).Value()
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

// reports has one for each grouping. Only that of the chosen one has the series and the causes.
func (v *viewer) reports() map[string]*analysis.Report {
	p := v.page
	for _, r := range p.flights {
		if v.filter.Where.Holds(r) {
			v.groups[v.by].AddActivity(r) // or else the charts would fall away towards the present
		}
	}
	reports := map[string]*analysis.Report{v.by: v.groups[v.by].Report(p.causes)}
	for by, builder := range v.groups {
		if by != v.by {
			reports[by] = builder.Report(nil)
		}
	}
	if !v.names[v.by].HasTime() {
		chosen := p.causes.Of(func(place int) bool { return v.groupAt[place] != "" })
		reports[v.by].Why.Groups = chosen.Groups(func(place int) string { return v.groupAt[place] })
	}
	return reports
}

// view makes every view, whether it is live, served or saved. It leaves out the list, the clock's bars and the dots,
// which a saved page takes from the requests that it holds.
func (v *viewer) view() *view {
	p := v.page
	reports := v.reports()
	shown := &view{Edition: p.id, Subject: present.Subject(&p.answer.Summary), Period: present.SpanOf(v.filter.Period), Clock: v.clock(reports[v.by])}
	if p.summed != nil {
		reports, shown.Problem = p.summed.reports(v)
		if reports == nil {
			return shown
		}
		v.facets = p.summed.facets(v.filter.Where)
		v.threads = nil // Digests have no conversations.
	}
	report := reports[v.by]
	if report.Requests == 0 && report.StillOpen.IsZero() {
		if !v.whole {
			shown.Problem = "No request matches."
		} else if len(p.flights) == 0 {
			shown.Problem = p.none
		}
		return shown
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
	present.AddTrials(told.Problems, p.adviser(v.filter.Period))
	f := &figures{
		Overview: present.NewOverview(answer, report, reports[bySource], told, p.stamp()),
		By:       v.by, Groups: map[string]*present.Section{}, Costs: present.CostsTable(report), Slowest: map[string][]present.Strip{},
		Conversations: present.ThreadsTable(v.threads.Costliest(conversationsShown), len(v.threads)),
	}
	if p.summed != nil {
		f.SetProblems(p.problems, v.filter.Where, v.facets["upstream"])
		f.Limits = append(f.Limits, p.latestOnly())
	}
	for by, r := range reports {
		f.Groups[by] = present.GroupsTable(r, p.facetOf)
	}
	for measure, top := range v.slowest {
		for _, r := range p.requests(top.Entries(), false) {
			f.Slowest[measure] = append(f.Slowest[measure], r.Strip(measure == "gap", p.stamp()))
		}
	}
	v.offer(f, report.Requests)
	shown.Figures = f
	shown.Subject = present.Subject(&answer.Summary)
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
	if err := p.scan(ctx, v.filter.Period, v.add); err != nil {
		return nil, err
	}
	shown := v.view()
	shown.List = v.list.list(p.stamp(), p.latestOnly())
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
	return p.request(e).Dot(p.occupancy.WhileDecoding(e.Record))
}
