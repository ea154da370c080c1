package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

const (
	// interrupted is the failure of a value whose only run a signal cut short.
	interrupted = "interrupted"
	// maxAnalysed bounds the memory of a step. The search for causes is the only part that keeps something for each request.
	maxAnalysed = 200_000
)

// Step gathers the records of one value, from one run of the command or from several.
type Step struct {
	value report.SweepValue
	slo   report.SLO

	builder  *report.Builder
	history  *history
	analysed int // how many of the records are in the history
	missed   map[string]int
	warmUp   int
	current  report.Period // of the run that is under way, less its warm-up

	// These hold as of the last run that counts.
	point *report.Point // nil until a run has ended
	runs  []report.Period
}

// Add takes a record, and does not keep it.
func (s *Step) Add(r *accounting.Record) {
	s.builder.Add(r)
	s.current.Extend(r)
	kept := newRequest(r, s)
	s.analyse(r, kept)
	for _, bound := range kept.exceeded {
		s.missed[bound]++
	}
}

// AddWarmUp takes a record that is in no figure. It may still be what others waited for.
func (s *Step) AddWarmUp(r *accounting.Record) {
	s.warmUp++
	s.analyse(r, request{})
}

func (s *Step) analyse(r *accounting.Record, kept request) {
	if s.analysed < maxAnalysed {
		s.analysed++
		s.history.add(r, kept)
	}
}

// EndRun follows the last record of a run. failure says what went wrong with the command, or is empty.
func (s *Step) EndRun(failure string) {
	if s.point != nil {
		failure = cmp.Or(s.point.Failure, failure)
	}
	s.point = &report.Point{Value: s.value, Missed: maps.Clone(s.missed), Failure: failure, Report: s.builder.Report()}
	s.point.WarmUpRequests = s.warmUp
	if !s.current.IsZero() {
		s.runs = append(s.runs, s.current)
	}
	s.current = report.Period{}
}

// Interrupt ends a run that a signal cut short. The requests that this cancelled say nothing of the engine,
// so the run is shown only if the value has no whole one, and is never judged.
func (s *Step) Interrupt() {
	if s.point == nil {
		s.EndRun(interrupted)
	}
}

// explain says where the time of the step's runs went. It is nil if they had no request.
func (s *Step) explain() *why.Result {
	if len(s.runs) == 0 {
		return nil
	}
	all := &why.Result{Incidents: []why.Incident{}}
	for _, run := range s.runs {
		one := s.history.analysis.Result(why.Period(run))
		all.Requests += one.Requests
		for part, ms := range one.PartsMs {
			all.PartsMs[part] += ms
		}
		all.Incidents = append(all.Incidents, one.Incidents...)
		all.Limits = append(all.Limits, one.Limits...)
	}
	slices.SortStableFunc(all.Incidents, func(a, b why.Incident) int { return cmp.Compare(b.LostMs, a.LostMs) })
	if s.analysed == maxAnalysed {
		all.Limits = append(all.Limits, fmt.Sprintf("To bound memory, the search for causes stopped at %d records.", maxAnalysed))
	}
	slices.Sort(all.Limits)
	all.Limits = slices.Compact(all.Limits)
	return all
}

// judge is nil if it cannot be told whether the value met the objectives.
func (s *Step) judge(least report.MinGoodput) *bool {
	p := s.point
	if p.Goodput == nil || p.Failure == interrupted {
		return nil
	}
	if least.Check(&p.Summary) == nil {
		if p.Failure != "" {
			return nil // The command may have sent only part of its load.
		}
		return new(true)
	}
	if least.Check(atBest(p.Summary)) == nil {
		return nil
	}
	return new(false)
}

// atBest counts as good the requests that lack a figure to be judged by.
func atBest(s report.Summary) *report.Summary {
	goodput := *s.Goodput
	goodput.Requests += goodput.Unknown
	if goodput.Unknown > 0 && s.ElapsedMs != nil {
		goodput.PerSecond = new(float64(goodput.Requests) * 1000 / *s.ElapsedMs)
	}
	s.Goodput = &goodput
	return &s
}
