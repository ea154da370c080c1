package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
)

// Rollup adds up digests. Its options' period must be the one that they were made for, or hold all their requests.
type Rollup struct {
	builder *Builder
	costs   map[string]*why.Group
	// Blurred are the names in the options by which some digest cannot tell requests apart. With any, the report is wrong.
	Blurred []string
}

// NewRollup takes options whose names are replica, model, api, labels or tags. Its series is no finer than the step.
func NewRollup(options Options, step time.Duration) *Rollup {
	r := &Rollup{builder: NewBuilder(options)}
	if options.Series {
		r.builder.series.step = widenedStep(max(step, time.Second), options.Covered, mostPoints)
	}
	return r
}

// Add takes a digest, and does not change it.
func (r *Rollup) Add(d *Digest) {
	b := r.builder
	for _, name := range d.Blurred {
		_, filters := b.options.Filter.Where[name]
		if (filters || slices.Contains(b.by, name)) && !slices.Contains(r.Blurred, name) {
			r.Blurred = append(r.Blurred, name)
		}
	}
	for i := range d.Cells {
		c := &d.Cells[i]
		key := c.Key()
		if !b.options.Filter.Where.Holds(key) {
			continue
		}
		if b.series != nil {
			b.series.addPacked(c.Series)
		}
		b.matchedTime = b.options.Covered
		b.inPeriod.merge(&c.During)
		if c.Requests() == 0 {
			continue
		}
		b.all.merge(&c.Began)
		if len(b.by) > 0 {
			b.groups.at(b.by.values(key)).merge(&c.Began)
		}
		g := entry(&r.costs, b.by.Group(key))
		g.Requests += c.Requests()
		sums := causeSums(&g.Cost)
		for i, ms := range c.Causes {
			*sums[i] += ms
		}
	}
}

// Report has the parts and the groups in its Why, and no incidents.
func (r *Rollup) Report() *Report {
	report := r.builder.Report(nil)
	report.UnknownNames = nil
	report.Why = &why.Result{Requests: report.Requests}
	for value, g := range r.costs {
		g.Value = value
		report.Why.Groups = append(report.Why.Groups, *g)
		for part, ms := range g.PartsMs {
			report.Why.PartsMs[part] += ms
		}
	}
	slices.SortFunc(report.Why.Groups, func(a, b why.Group) int {
		return cmp.Or(cmp.Compare(b.EngineMs, a.EngineMs), cmp.Compare(a.Value, b.Value))
	})
	return report
}
