package sweep

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
)

// Run is how one execution of the command went.
type Run struct {
	Value       string
	Failure     string // what went wrong with the command, if anything did
	Interrupted bool   // a signal cut it short
}

// Builder gathers a sweep from an input that has a source for each run.
type Builder struct {
	spec     *Spec
	options  analysis.Options
	levels   []*level // of the values that were run
	bySource []*level // nil for a run that does not count
}

// level gathers the records of one value, from one run of the command or from several.
type level struct {
	Point
	builder  *analysis.Builder
	requests map[int]request // the ok ones, by their places
}

// NewBuilder takes the runs in the order of the input's sources, and the options of each value's report.
func NewBuilder(spec *Spec, runs []Run, options analysis.Options) *Builder {
	b := &Builder{spec: spec, options: options}
	for _, run := range runs {
		i := slices.IndexFunc(b.levels, func(l *level) bool { return l.Value == Value(run.Value) })
		switch {
		case i >= 0 && run.Interrupted: // The requests that the signal cancelled say nothing of the engine.
			b.bySource = append(b.bySource, nil)
			continue
		case run.Interrupted:
			run.Failure = Interrupted
		}
		if i < 0 {
			i = len(b.levels)
			point := Point{Value: Value(run.Value), Missed: map[string]int{}}
			b.levels = append(b.levels, &level{point, analysis.NewBuilder(options), map[int]request{}})
		}
		b.levels[i].Failure = cmp.Or(b.levels[i].Failure, run.Failure)
		b.bySource = append(b.bySource, b.levels[i])
	}
	return b
}

// Add counts an entry, and does not keep it.
func (b *Builder) Add(e history.Entry) {
	l := b.bySource[e.Source]
	if l == nil {
		return
	}
	l.builder.Add(e)
	if !b.options.Filter.Chooses(e) || e.Outcome != accounting.OK || !analysis.Timed(e.Record) {
		return
	}
	kept := request{b.options.SLO.Exceeded(e.Record), analysis.OrZero(e.TTFTMs), analysis.OrZero(e.MaxGapMs), e.ITLCount}
	l.requests[e.Place] = kept
	for _, f := range kept.exceeded {
		l.Missed[f.Bound()]++
	}
}

// Result judges the values. The causes are those of all the runs, since the lighter loads show how fast the engine is
// when nothing is in the way.
func (b *Builder) Result(causes *analysis.Causes, least analysis.MinGoodput) *Result {
	r := &Result{Name: b.spec.Name, Points: []Point{}}
	if len(b.options.SLO) > 0 {
		r.SLO = b.options.SLO
		r.MinGoodput = least.String()
	}
	if len(b.levels) < len(b.spec.Values) {
		r.NotRun = Value(b.spec.Values[len(b.levels)])
	}
	var judged []*level
	var whole []*analysis.Summary
	for _, l := range b.levels {
		l.Report = l.builder.Report(causes)
		l.Met = l.judge(least)
		r.Points = append(r.Points, l.Point)
		if l.Met != nil {
			judged = append(judged, l)
		}
		if l.Failure == "" {
			whole = append(whole, &l.Summary)
		}
	}
	r.findCapacity(judged, causes)
	// A sweep's runs are short, so their sizes may differ much by chance.
	r.UnlikeWork = analysis.Ranges(whole,
		analysis.Tolerance{Work: analysis.CacheHits, Most: 0.1},
		analysis.Tolerance{Work: analysis.MeanPrompt, Most: 1.8},
		analysis.Tolerance{Work: analysis.MeanAnswer, Most: 1.8})
	return r
}

// judge is nil if it cannot be told whether the value met the objectives.
func (p *Point) judge(least analysis.MinGoodput) *bool {
	switch g := p.Goodput; {
	case g == nil || p.Failure == Interrupted:
		return nil
	case !least.ReachedBy(g.Requests+g.Unknown, &p.Summary):
		return new(false)
	case least.ReachedBy(g.Requests, &p.Summary) && p.Failure == "": // A command that failed may have sent only part of its load.
		return new(true)
	}
	return nil
}

func (r *Result) findCapacity(judged []*level, causes *analysis.Causes) {
	met := func(l *level) bool { return *l.Met }
	judged = judged[max(slices.IndexFunc(judged, met), 0):]
	var lastMet *level
	for len(judged) > 0 && met(judged[0]) {
		lastMet = judged[0]
		r.LastMet = &lastMet.Point
		judged = judged[1:]
	}
	if len(judged) == 0 {
		return
	}
	r.FailsNext = judged[0].shortfall(lastMet, causes)
	if lastMet != nil {
		r.Capacity = lastMet.Value
	}
	if i := slices.IndexFunc(judged, met); i >= 0 {
		r.MetAgain = judged[i].Value
	}
}
