package present

import (
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
)

// Panel is a chart: over time if it has traces, a histogram if it has counts, a plan's if it has pairs or curves, and else a scatter.
type Panel struct {
	Title     string `json:"title"`
	Remark    string `json:"remark"`
	Unit      string `json:"unit"`                // ms, count or share
	Otherwise string `json:"otherwise,omitempty"` // why there is nothing to draw

	Traces []Trace `json:"traces,omitempty"`

	Edges  []float64          `json:"edges,omitempty"`
	Counts []int              `json:"counts,omitempty"`
	Log    bool               `json:"log,omitempty"`
	Marks  map[string]float64 `json:"marks,omitempty"`

	Pairs  []planPair  `json:"pairs,omitempty"`
	Curves []planCurve `json:"curves,omitempty"`

	Across       string `json:"across,omitempty"`       // the other unit
	Proportional bool   `json:"proportional,omitempty"` // both axes need one kind of scale
	Diagonal     bool   `json:"diagonal,omitempty"`     // the two figures should be equal
}

// Trace has a value, or nil, for each interval.
type Trace struct {
	Name   string     `json:"name,omitempty"`
	Colour string     `json:"colour"`
	Form   string     `json:"form"` // area, dots or bars
	Values []*float64 `json:"values"`
}

// charts draws the report's series.
func charts(r *analysis.Report) (edges []float64, panels []Panel) {
	widestMs := 0.0
	for i, p := range r.Series {
		if i == 0 {
			edges = append(edges, epochMs(p.Since))
		}
		edges = append(edges, epochMs(p.Until))
		widestMs = max(widestMs, float64(p.Length().Milliseconds()))
	}
	trace := func(name, colour, form string, value func(analysis.Point) *float64) Trace {
		t := Trace{Name: name, Colour: colour, Form: form}
		for _, p := range r.Series {
			t.Values = append(t.Values, value(p))
		}
		return t
	}
	add := func(title, remark, unit, without string, traces ...Trace) {
		p := Panel{Title: title, Remark: remark, Unit: unit}
		known := func(v *float64) bool { return v != nil && (*v > 0 || traces[0].Form != "bars") }
		switch {
		case r.RequestsWithoutTime > 0:
			p.Otherwise = "This needs a start time in every record."
		case len(r.Series) < 3:
			p.Otherwise = "Too short a time to draw."
		case !slices.ContainsFunc(traces[0].Values, known):
			p.Otherwise = without
		default:
			p.Traces = traces
		}
		panels = append(panels, p)
	}
	add("TTFT", "mean, and the longest in grey"+inexactWords(&r.Summary, analysis.TTFT), "ms", "No request has a TTFT.",
		trace("longest", "other", "dots", func(p analysis.Point) *float64 { return p.MaxTTFTMs }),
		trace("mean", "blue", "dots", func(p analysis.Point) *float64 { return p.MeanTTFTMs }))
	add("ITL", "mean of all streams"+inexactWords(&r.Summary, analysis.ITL), "ms", "No request has an ITL.",
		trace("", "blue", "dots", func(p analysis.Point) *float64 { return p.MeanITLMs }))
	add("Cache hits", "share of prompt tokens", "share", "No cached tokens are reported.",
		trace("", "green", "dots", func(p analysis.Point) *float64 { return p.CacheHitRate }))
	add("Throughput", "output tokens a second", "count", "No response had a token count.",
		trace("", "blue", "area", func(p analysis.Point) *float64 { return p.OutputTokensPerSecond }))
	add("Concurrency", "open requests", "count", "No request has a duration.",
		trace("", "green", "area", func(p analysis.Point) *float64 { return p.MeanConcurrency }))
	add("Failures", "requests that did not end ok, in each "+duration(&widestMs), "count", "None.",
		trace("", "red", "bars", func(p analysis.Point) *float64 { return new(float64(p.Failures)) }))
	return edges, panels
}

func inexactWords(s *analysis.Summary, f analysis.Figure) string {
	limit := headlineValue(s, f, analysis.Max).Limit
	return map[analysis.Limit]string{analysis.AtLeast: ", with lower bounds", analysis.AtMost: ", with upper bounds", analysis.Roughly: ", with estimates"}[limit]
}

func histograms(s *analysis.Summary) []Panel {
	pace := histogram(s, analysis.TPOT, "Time per output token", "request")
	if s.ITLMs != nil {
		pace = histogram(s, analysis.ITL, "Inter-token latency", "token")
	}
	return []Panel{
		histogram(s, analysis.TTFT, "Time to first token", "request"), pace,
		histogram(s, analysis.DecodeTPS, "Decode tok/s", "request"), histogram(s, analysis.Duration, "Duration", "request"),
	}
}

func histogram(s *analysis.Summary, f analysis.Figure, title, sample string) Panel {
	p := Panel{Title: title, Remark: "no samples", Unit: "ms"}
	if !f.IsTime() {
		p.Unit = "count"
	}
	d := s.Of(f)
	switch {
	case d != nil && d.Max > 0:
	case f == analysis.Duration:
		p.Otherwise = "No request ended ok."
	case s.Abandoned != nil:
		p.Otherwise = "No stream got that far."
	default:
		p.Otherwise = "Only streamed responses have this."
	}
	if p.Otherwise != "" {
		return p
	}

	p.Edges, p.Counts, p.Log = d.Bins()
	p.Remark = plural(d.Count, sample)
	// The bars leave out abandoned waits, so their percentiles would contradict the tiles.
	if f == analysis.TTFT && s.TTFTAtLeastMs != nil {
		p.Remark += ", without " + whole(s.Abandoned.Requests) + " abandoned"
	} else {
		p.Remark += inexactWords(s, f)
		p.Marks = map[string]float64{"p50": d.P50, "p99": d.P99}
	}
	if p.Log {
		p.Remark += ", log scale"
	}
	return p
}

// scatters has a panel for each place of a [Dot].
func scatters() []Panel {
	return []Panel{
		{Title: "Decode tok/s against concurrency", Remark: "requests open on its engine while it decoded", Unit: "count", Across: "count"},
		{Title: "TTFT against uncached prompt tokens", Remark: "prompt tokens less any cached ones", Unit: "ms", Across: "count", Proportional: true},
		{Title: "Claimed against wire decode time", Remark: "a point below the line claims too little time", Unit: "ms", Across: "ms", Diagonal: true},
	}
}

// Dot is a request in the scatters.
type Dot struct {
	N        int            `json:"n"`
	Upstream string         `json:"upstream"`
	Ending   string         `json:"ending"`
	Places   [3]*[2]float64 `json:"places"`
}

// Dot takes the mean number of requests that were open while this one decoded.
func (r Request) Dot(concurrency *float64) Dot {
	d := Dot{N: r.N, Upstream: history.Clip(history.Replica(r.Record)), Ending: "other"}
	if r.Outcome != accounting.OK {
		d.Ending = "failed"
		concurrency = nil
	} else if slices.Contains([]string{"stop", "length", "tool_calls", "content_filter"}, r.FinishReason) {
		d.Ending = r.FinishReason
	}
	place := func(x, y *float64) *[2]float64 {
		if x == nil || y == nil || !analysis.Timed(r.Record) {
			return nil
		}
		return &[2]float64{math.Round(*x*100) / 100, *y}
	}
	d.Places[0] = place(concurrency, r.DecodeTPS)
	if r.PromptTokens != nil {
		d.Places[1] = place(new(float64(*r.PromptTokens-analysis.OrZero(r.CachedTokens))), r.TTFTMs)
	}
	if r.Claimed != nil {
		d.Places[2] = place(r.ExpectedDecodeMs, r.Claimed.DecodeMs)
	}
	return d
}
