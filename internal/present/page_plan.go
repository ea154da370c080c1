package present

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/history"
)

type planPair struct {
	plan.Estimate
	Name     string  `json:"name"`
	Recorded float64 `json:"recorded"`
}

type planCurve struct {
	Name   string       `json:"name"`
	Colour string       `json:"colour"`
	Points [][2]float64 `json:"points"`
}

// Page draws what the text has as tables of load and cache. latestOnly says that the period has more requests than were played.
func (p *Plan) Page(latestOnly bool) *Illustrated {
	page := &Illustrated{Document: p.Document()}
	if latestOnly {
		page.Subject = "the latest " + page.Subject
	}
	page.Sections = slices.DeleteFunc(page.Sections, func(s Section) bool { return s.ID == "loads" || s.ID == "caches" || s.Rows == nil })
	page.Charts = slices.DeleteFunc([]Panel{
		p.pairs("TTFT", "ms", planTTFTP50, "p50", "p90", "p99"),
		p.pairs("TPOT", "ms", planTPOTP50, "p50", "p90", "p99"),
		p.pairs("Throughput", "count", planThroughput, "output tokens a second"),
		p.againstLoad("TTFT", planTTFTP50, planTTFTP99),
		p.againstLoad("TPOT", planTPOTP50, planTPOTP99),
		p.againstCache(),
	}, func(c Panel) bool { return len(c.Pairs)+len(c.Curves) == 0 })
	return page
}

// pairs names the figures from the first on.
func (p *Plan) pairs(title, unit string, first int, names ...string) Panel {
	c := Panel{Title: title, Unit: unit}
	for i, name := range names {
		recorded, predicted := planValue(p.Recorded, first+i), planValue(p.Predicted, first+i)
		if recorded != nil && predicted != nil {
			c.Pairs = append(c.Pairs, planPair{*predicted, name, *recorded})
		}
	}
	return c
}

func (p *Plan) againstLoad(time string, median, tail int) Panel {
	c := Panel{Title: time + " against load", Remark: "with the other changes", Unit: "ms", Across: "times"}
	curves := []planCurve{{Name: "p50", Colour: "blue"}, {Name: "p99", Colour: "violet"}, {Name: "recorded, p50 to p99", Colour: "other"}}
	for i, place := range []int{median, tail} {
		for _, point := range p.Loads {
			if ms := planValue(point.Figures, place); ms != nil {
				curves[i].Points = append(curves[i].Points, [2]float64{point.Load, *ms})
			}
		}
		if ms := planValue(p.Recorded, place); ms != nil {
			curves[2].Points = append(curves[2].Points, [2]float64{1, *ms})
		}
	}
	if len(curves[0].Points) > 0 && len(curves[2].Points) > 0 {
		c.Curves = curves
	}
	return c
}

func (p *Plan) againstCache() Panel {
	c := Panel{Title: "Cache hits against the cache's size", Remark: "in tokens, for each replica", Unit: "share", Across: "count"}
	hits := planCurve{Name: "hit rate", Colour: "green"}
	for _, point := range p.Caches {
		hits.Points = append(hits.Points, [2]float64{float64(point.CacheTokens), point.CacheHitRate})
	}
	if len(hits.Points) > 0 {
		c.Curves = []planCurve{hits}
	}
	return c
}

// trialChoices is nil for a trial that is no change of the engine.
func trialChoices(p Problem) Choices {
	if p.Trial.Lever == plan.SteadyPrompts {
		return nil
	}
	c := p.Trial.Change
	choices := Choices{"view": "plan", "upstream": history.Clip(cmp.Or(p.Worst.Replica, p.Worst.Upstream)), "load": "1"}
	for name, count := range map[string]int{
		"replicas": c.Replicas, "slots": c.Slots, "step-tokens": c.StepTokens, "chunk-tokens": c.ChunkTokens, "cache-tokens": c.CacheTokens,
	} {
		choices[name] = "" // It clears what was asked before.
		if count > 0 {
			choices[name] = strconv.Itoa(count)
		}
	}
	return choices
}
