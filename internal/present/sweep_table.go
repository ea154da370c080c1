package present

import (
	"slices"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/sweep"

	"github.com/tokwire/tokwire/accounting"
)

// table has a row for each value.
func (s *Sweep) table() Section {
	t := Section{ID: "sweep", Title: "Sweep of " + s.Name, Head: []string{s.Name, "requests", "ok", "concurrency", "req/s", "output tok/s"}}
	figures := s.shownFigures()
	for _, f := range figures {
		t.Head = append(t.Head, capitalised(figureName(f))+" p50", capitalised(figureName(f))+" p99")
	}
	t.Head = append(t.Head, "cache hits")
	if len(s.SLO) > 0 {
		t.Head = append(t.Head, "met SLO", "")
		t.Prose = true
	}

	warmUp, partlyJudged := 0, 0
	for _, p := range s.Points {
		cells := []string{
			string(p.Value), whole(p.Requests), whole(p.Outcomes[accounting.OK]),
			number(p.MeanConcurrency), number(p.RequestsPerSecond), number(p.OutputTokensPerSecond),
		}
		for _, f := range figures {
			cells = append(cells, cell(&p.Summary, f, analysis.P50), cell(&p.Summary, f, analysis.P99))
		}
		cells = append(cells, percent(p.CacheHitRate))
		if len(s.SLO) > 0 {
			cells = append(cells, percent(goodShare(&p.Summary)), s.judgement(p))
		}
		t.row(cells...)
		warmUp += p.WarmUpRequests
		if p.Goodput != nil {
			partlyJudged += p.Goodput.PartlyJudged
		}
		if p.Failure != "" {
			t.note("%s: %s.", s.Setting(p.Value), p.Failure)
		}
	}

	t.note("Times are in ms, and concurrency is the mean that was measured.")
	if len(s.SLO) > 0 {
		t.note("A value passes with a goodput of %s or more, at %s.", s.MinGoodput, s.SLO)
	}
	t.notePartlyJudged(partlyJudged)
	if warmUp > 0 {
		t.note("Left out as warm-up: %s.", plural(warmUp, "request"))
	}
	t.noteIfRaised()
	return t
}

// shownFigures are TTFT and TPOT, or the duration if nothing was streamed, and any other figure that has an objective.
func (s *Sweep) shownFigures() []analysis.Figure {
	streamed := slices.ContainsFunc(s.Points, func(p sweep.Point) bool { return p.TTFTMs != nil || p.Abandoned != nil })
	usual := map[analysis.Figure]bool{analysis.TTFT: streamed, analysis.TPOT: streamed, analysis.Duration: !streamed}
	return slices.DeleteFunc(analysis.Bounded(), func(f analysis.Figure) bool { return !usual[f] && s.SLO.Limit(f) == 0 })
}

func (s *Sweep) judgement(p sweep.Point) string {
	switch {
	case p.Met == nil:
		return "not judged"
	case p.Value == s.Capacity:
		return "capacity"
	case *p.Met:
		return "passes"
	}
	return "fails"
}
