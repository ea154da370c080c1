package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const mostPlanned = 200_000 // records, which takes some seconds

var errTooMany = errors.New("there are too many requests to play: choose a shorter period")

// plan is "tokwire plan" on the narrowing.
func (p *page) plan(ctx context.Context, choices url.Values) (*present.Illustrated, error) {
	defer p.countOnce(time.Now())
	q, err := p.question(choices)
	if err != nil {
		return nil, err
	}
	filter, err := p.filter(choices)
	if err != nil {
		return nil, err
	}
	var chosen, others []*accounting.Record
	err = p.input.Scan(filter.Period, func(e history.Entry) error {
		switch {
		case len(chosen)+len(others) > mostPlanned:
			return errTooMany
		case filter.Chooses(e):
			chosen = append(chosen, plan.WithoutArrivals(e.Record))
		case filter.Period.Holds(e.Time):
			others = append(others, plan.WithoutArrivals(e.Record))
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	return present.NewPlan(plan.OfChosen(chosen, others, q), false).Page(p.summed != nil), nil
}

func (p *page) countOnce(start time.Time) { p.once += time.Since(start) }

// question reads choices that have the names of plan's flags.
func (p *page) question(choices url.Values) (q plan.Question, err error) {
	q.Load, _ = strconv.ParseFloat(cmp.Or(choices.Get("load"), "1"), 64) // Check refuses the 0 of an error.
	for name, count := range map[string]*int{
		"replicas": &q.Replicas, "slots": &q.Slots, "step-tokens": &q.StepTokens, "chunk-tokens": &q.ChunkTokens, "cache-tokens": &q.CacheTokens,
	} {
		text := choices.Get(name)
		*count, _ = strconv.Atoi(text)
		if text != "" && *count < 1 {
			return q, fmt.Errorf("--%s must be a whole number, from 1", name)
		}
	}
	if q.SLO, err = analysis.ParseSLO(cmp.Or(choices.Get("slo"), p.options.SLO.String())); err != nil {
		return q, fmt.Errorf("--slo: %w", err)
	}
	minGoodput, err := analysis.ParseMinGoodput(cmp.Or(choices.Get("min-goodput"), "99%"))
	if err != nil {
		return q, fmt.Errorf("--min-goodput: %w", err)
	}
	q.MinGoodput = minGoodput.Share()
	if by, err := grouping(choices.Get("by")); err == nil && choices.Has("by") && !by.HasTime() {
		q.By = by
	}
	return q, q.Check()
}

type adviceKey struct {
	period         history.Period // zero for the page's own, which moves with the clock on the live page
	replica, model string
	problem        engines.Problem
}

// adviser tries remedies on the records of a period, as "tokwire why" does.
func (p *page) adviser(period history.Period) func(why.Evidence) plan.Advice {
	trials := sync.OnceValue(func() *plan.Trials { return p.trials(period) })
	return func(evidence why.Evidence) plan.Advice {
		defer p.countOnce(time.Now())
		e := evidence.Engine
		key := adviceKey{replica: e.Name(), model: e.Model, problem: evidence.Advice}
		if period != p.options.Filter.Period {
			key.period = period
		}
		_, isPlayable := plan.RemedyFor(evidence.Advice, e.Profile.Schedule)
		advice, isKept := p.advice.Get(key)
		if isPlayable && !isKept {
			advice = trials().Advise(evidence)
			p.advice.Add(key, advice)
		}
		return advice
	}
}

// trials has no records if they cannot all be had, and then gives no advice.
func (p *page) trials(period history.Period) *plan.Trials {
	trials := &plan.Trials{}
	err := p.input.Scan(period, func(e history.Entry) error {
		if period.Holds(e.Time) && !trials.Add(e.Record) {
			return errTooMany
		}
		return nil
	})
	if err != nil {
		return &plan.Trials{}
	}
	return trials
}
