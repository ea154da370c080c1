// Package analysis turns records into numbers, and never into words. A [Builder] sums up the requests that a filter
// chooses, and its [Report] is what every command and the page show. The questions that need more than one report are
// in the packages below this one.
//
// The figures take no more memory as records are added. Percentiles interpolate between ranks, and past 4,096 values they
// come from a sketch. Every table whose keys come from records is bounded.
package analysis

import (
	"maps"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/hops"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// Options say which requests a report is about, and what it holds beyond their totals.
type Options struct {
	Filter history.Filter
	By     By
	SLO    SLO
	// Series asks for the figures over time.
	Series bool
	// KeepRuns keeps the figures of each run and of its sections, which a comparison needs.
	KeepRuns bool
	// Covered is the time that a series or intervals share among them. Cover sets it.
	Covered history.Period
}

// Cover surveys the input, if the options need to know beforehand what time it covers.
func (o *Options) Cover(in *history.Input) error {
	if !o.Series && !o.By.HasTime() {
		return nil
	}
	covered, err := in.Survey()
	if !covered.IsZero() {
		o.Covered = in.AfterWarmUp().Within(o.Filter.Period)
	}
	return err
}

// Report is the summary of a set of records. Its JSON form is a public format: members may be added, never changed.
type Report struct {
	Summary
	Conversations *Conversations `json:"conversations,omitempty"` // if some conversation had a second turn

	By     By      `json:"by,omitempty"` // with commas between several names, and the length of the intervals that was used
	Groups []Group `json:"groups,omitempty"`

	SkippedLines   int `json:"skipped_lines,omitempty"`    // lines that were not records
	WarmUpRequests int `json:"warm_up_requests,omitempty"` // records that were left out as warm-up

	Period                history.Period `json:"period,omitzero"`                   // in which the requests began, if one was asked for
	OutsidePeriodRequests int            `json:"outside_period_requests,omitempty"` // records that it left out
	Where                 history.Where  `json:"where,omitempty"`                   // the values that each name had to have
	OtherRequests         int            `json:"other_requests,omitempty"`          // records that lacked them

	Why *why.Result `json:"-"` // JSON has it with its words

	Repeated     *hops.Repeated `json:"repeated,omitempty"`      // requests that are in the input more than once
	MostlyCached bool           `json:"mostly_cached,omitempty"` // a benchmark, in which most prompt tokens were hits

	MissingSources []history.Missing `json:"missing_sources,omitempty"` // those that were down or too slow, whose records the figures lack

	Series []Point `json:"-"` // with Options.Series
	// StillOpen is the time covered by the requests that began before the period, and were open at its start.
	StillOpen history.Period `json:"-"`
	// UnknownNames are those in By and Where for which no request has a value.
	UnknownNames []string `json:"-"`
	// GroupsOverflowed says that the last group holds all those that there was no room for.
	GroupsOverflowed bool `json:"-"`
	// AskedInterval is the name in Options.By, if the intervals had to be longer.
	AskedInterval string `json:"-"`
}

// Analyse reads the input once and reports on it. It also gives every entry to causes and to each, which may be nil.
func Analyse(in *history.Input, options Options, causes *Causes, each func(history.Entry) error) (*Report, error) {
	if err := options.Cover(in); err != nil {
		return nil, err
	}
	b := NewBuilder(options)
	severalSources := len(in.Names()) > 1
	var repeats hops.Repeats
	err := in.Scan(history.Period{}, func(e history.Entry) error {
		b.Add(e)
		if causes != nil {
			causes.Add(e)
		}
		if severalSources && options.Filter.Chooses(e) {
			repeats.Add(e)
		}
		if each == nil {
			return nil
		}
		return each(e)
	})
	if err != nil {
		return nil, err
	}
	b.options.Covered = in.AfterWarmUp()
	r := b.Report(causes)
	r.Repeated = repeats.Result(in.Copies)
	r.OutsidePeriodRequests += in.Unread
	r.MissingSources = in.Missing
	for _, skips := range in.Skips {
		r.SkippedLines += skips.Total()
	}
	return r, nil
}

// Builder takes entries in any order, those that its filter does not choose included.
type Builder struct {
	options Options
	by      By // the options', unless the intervals had to be longer

	all           tally
	conversations conversations
	groups        grouping
	intervals     grid
	series        *series // nil unless it was asked for

	matched                 places
	matchedTime             history.Period // that they cover
	inPeriod                activity
	warmUp, outside, others int
	stillOpen               history.Period
	unknownNames            []string
	askedInterval           string
	benchmark               bool // some record has the tag of a run
}

// NewBuilder returns a builder that has seen no record.
func NewBuilder(options Options) *Builder {
	b := &Builder{options: options, by: slices.Clone(options.By), groups: grouping{limit: MaxNames}}
	b.unknownNames = slices.AppendSeq(options.By.Names(), maps.Keys(options.Filter.Where))
	if b.by.HasTime() {
		b.startIntervals()
	}
	if options.Series {
		b.series = newSeries(options.Covered)
	}
	return b
}

// Add counts an entry, and does not change it.
func (b *Builder) Add(e history.Entry) {
	b.unknownNames = slices.DeleteFunc(b.unknownNames, func(name string) bool {
		return history.Label(e.Record, name) != "" || history.Value(e.Record, name) != history.None
	})
	filter := b.options.Filter
	if !filter.Where.Holds(e.Record) {
		b.others++
		return
	}
	b.AddActivity(e.Record)
	if !e.WarmUp {
		b.matched.add(e.Place)
		b.addToPeriod(e.Record)
	}
	switch {
	case !filter.Period.Holds(e.Time):
		b.outside++
		if e.Time.Before(filter.Period.Since) && history.End(e.Record).After(filter.Period.Since) {
			b.stillOpen.Extend(e.Record)
		}
	case e.WarmUp:
		b.warmUp++
	default:
		b.addChosen(e)
	}
}

// AddActivity counts a request only in the rates of intervals and of the series. That suits one that is still open.
func (b *Builder) AddActivity(r *accounting.Record) {
	if b.by.HasTime() {
		b.spread(r)
	}
	if b.series != nil {
		b.series.addActivity(r)
	}
}

func (b *Builder) addChosen(e history.Entry) {
	b.benchmark = b.benchmark || e.Tags[history.RunTag] != ""
	b.addTo(&b.all, e)
	b.conversations.add(e)
	if len(b.by) > 0 {
		b.addTo(&b.groups.at(b.by.values(e.Record)).tally, e)
	}
	if b.series != nil {
		b.series.addStart(e.Record)
	}
}

// Report sums up what has been added. The builder must take no more after that. Without causes the report has no Why,
// and no price of a miss.
func (b *Builder) Report(causes *Causes) *Report {
	pauses := b.all.runs.pauses()
	r := &Report{
		Summary:       b.all.summary(b),
		Conversations: b.conversations.result(b.all.Caches, causes),
		By:            b.by,
		Groups: b.groups.result(func(g *group) Summary {
			s := g.summary(b)
			if !g.interval.IsZero() {
				b.setRates(&s, &g.during, g.interval, pauses)
			}
			return s
		}),

		WarmUpRequests:        b.warmUp,
		Period:                b.options.Filter.Period,
		OutsidePeriodRequests: b.outside,
		Where:                 b.options.Filter.Where,
		OtherRequests:         b.others,

		StillOpen:        b.stillOpen,
		UnknownNames:     b.unknownNames,
		GroupsOverflowed: b.groups.overflowed,
		AskedInterval:    b.askedInterval,
	}
	// A comparison holds its rates against those of runs and sections, which are over the requests' own time.
	if !b.matchedTime.IsZero() && !b.options.KeepRuns {
		watched := b.matchedTime
		watched.Include(b.options.Covered) // A scan of the period does not show that records go on past its ends.
		b.setRates(&r.Summary, &b.inPeriod, watched.Within(r.Period), pauses)
	}
	isBenchmark := b.benchmark || b.options.KeepRuns
	r.MostlyCached = isBenchmark && OrZero(r.CacheHitRate) > 0.5
	if b.series != nil {
		r.Series = b.series.points(&b.all)
	}
	if causes != nil {
		r.Why = causes.Of(b.matched.has).Result(why.Period(r.Period))
	}
	return r
}
