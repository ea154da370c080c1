package sweep

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// defaultMinGoodput is what a value needs without --min-goodput.
const defaultMinGoodput = "99%"

// Builder gathers a sweep.
type Builder struct {
	Steps []*Step // one for each value, in their order

	name      string
	slo       report.SLO
	least     report.MinGoodput
	leastText string
}

// NewBuilder takes the options of each value's report, and the text of --min-goodput, which may be empty.
func NewBuilder(spec *Spec, options report.Options, minGoodput string) (*Builder, error) {
	b := &Builder{name: spec.Name, slo: options.SLO, leastText: cmp.Or(minGoodput, defaultMinGoodput)}
	var err error
	if b.least, err = report.ParseMinGoodput(b.leastText); err != nil {
		return nil, err
	}
	shared := &history{analysis: why.New()}
	for _, value := range spec.Values {
		b.Steps = append(b.Steps, &Step{
			value:   report.SweepValue(value),
			slo:     options.SLO,
			builder: report.NewBuilder(options),
			history: shared,
			missed:  map[string]int{},
		})
	}
	return b, nil
}

// Sweep judges the values that have been run.
func (b *Builder) Sweep() *report.Sweep {
	result := &report.Sweep{Name: b.name, Points: []report.Point{}}
	if len(b.slo) > 0 {
		result.SLO = b.slo
		result.MinGoodput = b.leastText
	}
	var judged []*Step
	for _, step := range b.Steps {
		if step.point == nil {
			continue
		}
		step.point.Why = step.explain()
		step.point.Met = step.judge(b.least)
		result.Points = append(result.Points, *step.point)
		if step.point.Met != nil {
			judged = append(judged, step)
		}
	}

	v := newVerdict(result, judged)
	if v.lastMet != nil && v.missed != nil {
		result.Capacity = v.lastMet.value
	}
	v.write(b.Steps[len(result.Points):])
	return result
}

// verdict is where a sweep went from meeting its objectives to missing them.
type verdict struct {
	*report.Sweep
	judged []*Step
	// lastMet ends the first stretch of values that met them. Values before it may have missed, as when a light
	// load cannot reach a rate. It is nil if none met them.
	lastMet *Step
	missed  *Step // the next that was judged, or nil
}

func newVerdict(s *report.Sweep, judged []*Step) *verdict {
	v := &verdict{Sweep: s, judged: judged}
	firstMet := slices.IndexFunc(judged, (*Step).met)
	for _, step := range judged[max(firstMet, 0):] {
		if !step.met() {
			v.missed = step
			break
		}
		v.lastMet = step
	}
	return v
}

// met is for a step that has been judged.
func (s *Step) met() bool { return *s.point.Met }
