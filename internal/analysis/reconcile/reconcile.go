// Package reconcile sets what the proxy measured during a run beside the growth of the engine's own /metrics.
package reconcile

import (
	"math"
	"slices"

	"github.com/tokwire/tokwire/internal/engines"
)

// Result holds a pair for each figure that the engine has.
type Result struct {
	Engine               string `json:"engine,omitempty"`
	Requests             *Pair  `json:"requests,omitempty"`
	PromptTokens         *Pair  `json:"prompt_tokens,omitempty"`
	UncachedPromptTokens *Pair  `json:"uncached_prompt_tokens,omitempty"`
	OutputTokens         *Pair  `json:"output_tokens,omitempty"`
	CacheHitRate         *Pair  `json:"cache_hit_rate,omitempty"`
	MeanTTFTMs           *Pair  `json:"mean_ttft_ms,omitempty"`
	MeanITLMs            *Pair  `json:"mean_itl_ms,omitempty"` // where the engine times steps, their total over the output tokens less one a request

	Caveats []Caveat `json:"-"`
}

// Caveat is a reason why figures differ or are missing.
type Caveat struct {
	Kind
	Details []any // the numbers and names that its kind has
}

// Kind is a kind of caveat.
type Kind int

// The kinds, with their details.
const (
	NotRead Kind = iota // when, and the error
	UnknownEngine
	Restarted
	OpenAtStart    // requests
	OpenAtEnd      // requests
	Untimed        // requests
	ITLPerStep     // the mean step, in ms
	Remark         // that of the engine's profile
	CountsRounded  // by how much
	EndedEarly     // requests
	SeveralChoices // requests
	Uncounted      // requests
	OtherTraffic
	HitsHidden    // the flag that shows them
	HitsRounded   // by how many tokens
	HitsRecounted // the engine's rate, in percent
	Kinds         // how many there are
)

// Pair is one figure from both sides. Nil is not known.
type Pair struct {
	Tokwire    *float64 `json:"tokwire,omitempty"`
	Engine     *float64 `json:"engine,omitempty"`
	Difference *float64 `json:"difference,omitempty"` // Tokwire less Engine
}

func pair(ours, theirs *float64) *Pair {
	round := func(v float64) *float64 { return new(math.Round(v*1e6) / 1e6) }
	switch {
	case theirs == nil:
		return nil
	case ours == nil:
		return &Pair{Engine: round(*theirs)}
	}
	return &Pair{round(*ours), round(*theirs), round(*round(*ours) - *round(*theirs))}
}

// engineHasMore reports whether the engine counted more than we did, by more than it may have rounded.
func (p *Pair) engineHasMore(rounding float64) bool {
	return p != nil && p.Difference != nil && -*p.Difference > rounding
}

func (r *Result) note(kind Kind, details ...any) {
	r.Caveats = append(r.Caveats, Caveat{kind, details})
}

// Unread is the result when the engine's metrics could not be had.
func Unread(when string, err error) *Result {
	r := &Result{}
	r.note(NotRead, when, err)
	return r
}

// Compare sets the tally beside what the engine counted between two snapshots.
func Compare(ours *Tally, before, after *Snapshot) *Result {
	r := &Result{}
	engine := engines.ByMetrics(after.hasPrefix)
	if engine == nil {
		r.note(UnknownEngine)
		return r
	}
	g := growth{engine.Counters, before, after}
	r.Engine = engine.Name
	if after.restartedSince(before) {
		r.note(Restarted)
		return r
	}
	r.Requests = pair(new(float64(ours.ok)), g.of(g.Requests, ""))
	r.PromptTokens = pair(ours.prompt.known(), g.of(g.Prompt, ""))
	r.OutputTokens = pair(ours.output.known(), g.of(g.Output, ""))
	uncached := sum{total: ours.prompt.total - ours.cached.total, n: ours.cached.n}
	r.UncachedPromptTokens = pair(uncached.known(), g.of(g.Uncached, ""))
	r.CacheHitRate = pair(over(ours.cached.known(), ours.prompt.known()), g.cacheHitRate())
	r.MeanTTFTMs = pair(over(&ours.ttftMs.total, &ours.ttftMs.n), g.meanMs(g.TTFT))
	r.MeanITLMs = pair(over(&ours.decodeMs, &ours.gaps), g.itlMs(ours))
	r.explain(ours, &g)
	return r
}

func (r *Result) explain(ours *Tally, g *growth) {
	if n := g.busyIn(g.before); n > 0 {
		r.note(OpenAtStart, n)
	}
	if n := g.busyIn(g.after); n > 0 {
		r.note(OpenAtEnd, n)
	}
	r.explainCounts(ours, g.rounding(g.Output, g.Uncached))
	if r.CacheHitRate != nil {
		r.explainHitRate(g)
	}
	if ours.untimed > 0 && r.MeanTTFTMs != nil {
		r.note(Untimed, ours.untimed)
	}
	if step := g.meanMs(g.ITL); g.ITLPerStep && step != nil && r.MeanITLMs != nil && *step > *r.MeanITLMs.Engine*1.01 {
		r.note(ITLPerStep, *step)
	}
	if g.Remark != "" {
		r.note(Remark, g.Remark)
	}
}

func (r *Result) explainCounts(ours *Tally, rounding float64) {
	if rounding > 0 {
		r.note(CountsRounded, rounding)
	}
	counts := []*Pair{r.Requests, r.PromptTokens, r.UncachedPromptTokens, r.OutputTokens}
	if !slices.ContainsFunc(counts, func(p *Pair) bool { return p.engineHasMore(rounding) }) {
		return
	}
	for _, cause := range []struct {
		requests int
		kind     Kind
	}{
		{ours.endedEarly, EndedEarly},
		{ours.multiChoice, SeveralChoices},
		{ours.uncounted, Uncounted},
	} {
		if cause.requests > 0 {
			r.note(cause.kind, cause.requests)
		}
	}
	extraRequests := ours.multiChoice == 0 && r.Requests.engineHasMore(float64(ours.endedEarly))
	unexplained := ours.endedEarly+ours.multiChoice+ours.uncounted == 0
	if extraRequests || unexplained {
		r.note(OtherTraffic)
	}
}

func (r *Result) explainHitRate(g *growth) {
	rate := r.CacheHitRate
	if rate.Tokwire == nil && *rate.Engine > 0 && g.CacheFlag != "" {
		r.note(HitsHidden, g.CacheFlag)
	}
	if rounding := g.rounding(g.Cached); rounding > 0 {
		r.note(HitsRounded, rounding)
	}
	if g.hitRateIsRecounted() {
		r.CacheHitRate = nil
		r.note(HitsRecounted, *rate.Engine*100)
	}
}

// over divides. It is nil if either side is unknown, or if nothing was counted.
func over(part, whole *float64) *float64 {
	if part == nil || whole == nil || *whole < 1 {
		return nil
	}
	return new(*part / *whole)
}

func inMs(seconds *float64) *float64 {
	if seconds == nil {
		return nil
	}
	return new(*seconds * 1000)
}
