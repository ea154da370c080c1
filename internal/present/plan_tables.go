package present

import (
	"fmt"
	"math"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis/plan"
)

// barWidth is that of the longest bar of a table, in characters.
const barWidth = 16

func textBar(share float64) string {
	filled := int(math.Ceil(min(max(share, 0), 1) * barWidth))
	return strings.Repeat("#", filled)
}

func (p *Plan) figuresTable() Section {
	s := Section{ID: "predicted", Title: "Predicted", Head: []string{"", "Recorded", "Predicted (range)"}}
	if p.ByConversation != nil {
		s.Head = []string{"", "Recorded", "Round-robin (range)", "By conversation"}
	}
	if p.KeepsRouting {
		s.Head[2] = "Routed as recorded (range)"
	}
	for _, f := range planFigures() {
		if planValue(p.Predicted, f.place) == nil {
			continue
		}
		row := []string{f.name, f.of(p.Recorded), f.estimated(p.Predicted)}
		if e := planValue(p.ByConversation, f.place); e != nil {
			row = append(row, f.show(e.Value))
		} else if p.ByConversation != nil {
			row = append(row, "-")
		}
		s.row(row...)
	}
	s.note("For this engine, model and hardware only. A range widens with the distance from the recorded traffic.")
	return s
}

func (p *Plan) groupsTable() Section {
	s := Section{ID: "groups", Title: "By group", Head: []string{"", "Recorded", "Predicted (range)"}}
	for _, g := range p.Groups {
		for _, place := range []int{planTTFTP50, planTTFTP99, planTPOTP50, planTPOTP99, planThroughput, planGoodput} {
			if planValue(g.Predicted, place) != nil {
				f := planFigures()[place]
				s.row(g.Name+": "+f.name, f.of(g.Recorded), f.estimated(g.Predicted))
			}
		}
	}
	return s
}

func (p *Plan) loadsTable() Section {
	s := Section{ID: "loads", Title: "Latency against load", Head: []string{"Load"}, Prose: true}
	places := []int{planTTFTP50, planTTFTP99, planTPOTP50, planTPOTP99}
	if len(p.SLO) > 0 {
		places = append(places, planGoodput)
	}
	for _, place := range places {
		s.Head = append(s.Head, planFigures()[place].name)
	}
	s.Head = append(s.Head, "TTFT p99, drawn")
	tailMs := func(point plan.LoadPoint) float64 {
		if point.TTFTMs == nil {
			return 0
		}
		return point.TTFTMs.P99
	}
	longestMs := 1.0
	for _, point := range p.Loads {
		longestMs = max(longestMs, tailMs(point))
	}
	for _, point := range p.Loads {
		row := []string{fmt.Sprintf("%gx", point.Load)}
		for _, place := range places {
			row = append(row, planFigures()[place].of(point.Figures))
		}
		s.row(append(row, textBar(tailMs(point)/longestMs))...)
		if point.Overloaded {
			s.note("At %g times the load the queue only grows.", point.Load)
		}
	}
	return s
}

func (p *Plan) cachesTable() Section {
	s := Section{ID: "caches", Title: "Cache hits against the cache's size", Head: []string{"Tokens", "Hit rate", ""}, Prose: true}
	for _, point := range p.Caches {
		s.row(whole(point.CacheTokens), shareOf(point.CacheHitRate), textBar(point.CacheHitRate))
	}
	return s
}

func (p *Plan) fitTable() Section {
	s := Section{ID: "fit", Title: "How well the model fits, with nothing changed", Head: []string{"", "Recorded", "Model", "Error"}}
	if p.Fit == nil {
		return s
	}
	for _, f := range planFigures() {
		recorded, played := planValue(p.Recorded, f.place), planValue(p.Fit.Played, f.place)
		change := changeInPercent
		if f.place >= planHitRate {
			change = changeInPoints
		}
		if recorded != nil && played != nil {
			s.row(f.name, f.show(*recorded), f.show(*played), change(recorded, played))
		}
	}
	limit := func(n int) string {
		if n == 0 {
			return "not seen"
		}
		return whole(n)
	}
	m := p.Model
	s.note("Slots: %s. Tokens a step: %s. Tokens in the cache: %s.", limit(m.Slots), limit(m.StepTokens), limit(m.CacheTokens))
	return s
}
