// Package reconcile sets what the proxy measured during a run beside the growth of the engine's own /metrics.
package reconcile

import (
	"fmt"
	"math"
	"slices"

	"github.com/tokwire/tokwire/internal/engines"
)

// Result holds a pair for each figure that the engine has.
type Result struct {
	Engine               string   `json:"engine,omitempty"`
	Requests             *Pair    `json:"requests,omitempty"`
	PromptTokens         *Pair    `json:"prompt_tokens,omitempty"`
	UncachedPromptTokens *Pair    `json:"uncached_prompt_tokens,omitempty"`
	OutputTokens         *Pair    `json:"output_tokens,omitempty"`
	CacheHitRate         *Pair    `json:"cache_hit_rate,omitempty"`
	MeanTTFTMs           *Pair    `json:"mean_ttft_ms,omitempty"`
	MeanITLMs            *Pair    `json:"mean_itl_ms,omitempty"`
	Notes                []string `json:"notes,omitempty"` // why figures differ or are missing
}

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

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Unread is the result when the engine's metrics could not be had.
func Unread(when string, err error) *Result {
	r := &Result{}
	r.note("The metrics could not be read %s the run: %v.", when, err)
	return r
}

// Compare sets the tally beside what the engine counted between two snapshots.
func Compare(ours *Tally, before, after *Snapshot) *Result {
	r := &Result{}
	engine := engines.ByMetrics(after.hasPrefix)
	if engine == nil {
		r.note("The metrics are not those of vLLM, SGLang, FastDeploy, llama.cpp, Strata or NVIDIA NIM.")
		return r
	}
	g := growth{engine.Counters, before, after}
	r.Engine = engine.Name
	if after.restartedSince(before) {
		r.note("The engine restarted during the run, or several engines share its address, so its counters cannot be compared.")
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
		r.note("Requests already open in the engine when the run started: %.0f.", n)
	}
	if n := g.busyIn(g.after); n > 0 {
		r.note("Requests still open in the engine when the run ended: %.0f.", n)
	}
	r.explainCounts(ours, g.rounding(g.Output, g.Uncached))
	if r.CacheHitRate != nil {
		r.explainHitRate(g)
	}
	if ours.untimed > 0 && r.MeanTTFTMs != nil {
		r.note("Requests in the engine's means that tokwire could not time, as when they are not streamed: %d.", ours.untimed)
	}
	if step := g.meanMs(g.ITL); g.ITLPerStep && step != nil && r.MeanITLMs != nil && *step > *r.MeanITLMs.Engine*1.01 {
		r.note("The engine's own ITL is per step, with a mean of %.2f ms. It is shown here per token.", *step)
	}
	if g.Remark != "" {
		r.note("%s", g.Remark)
	}
}

func (r *Result) explainCounts(ours *Tally, rounding float64) {
	if rounding > 0 {
		r.note("The engine prints six digits, so its counts may be off by %.0f.", rounding)
	}
	counts := []*Pair{r.Requests, r.PromptTokens, r.UncachedPromptTokens, r.OutputTokens}
	if !slices.ContainsFunc(counts, func(p *Pair) bool { return p.engineHasMore(rounding) }) {
		return
	}
	for _, cause := range []struct {
		requests int
		words    string
	}{
		{ours.endedEarly, "Requests that ended early, whose tokens the engine may count in full"},
		{ours.multiChoice, "Requests with several choices, each of which an engine may count as a request with its own prompt"},
		{ours.uncounted, "Requests whose responses had no token counts"},
	} {
		if cause.requests > 0 {
			r.note("%s: %d.", cause.words, cause.requests)
		}
	}
	extraRequests := ours.multiChoice == 0 && r.Requests.engineHasMore(float64(ours.endedEarly))
	unexplained := ours.endedEarly+ours.multiChoice+ours.uncounted == 0
	if extraRequests || unexplained {
		r.note("The engine counted more than tokwire saw: other traffic probably went around the proxy, and is in the engine's means too.")
	}
}

func (r *Result) explainHitRate(g *growth) {
	rate := r.CacheHitRate
	if rate.Tokwire == nil && *rate.Engine > 0 && g.CacheFlag != "" {
		r.note("The engine tells clients of cache hits only when it is started with %s.", g.CacheFlag)
	}
	if rounding := g.rounding(g.Cached); rounding > 0 {
		r.note("The engine's hit rate rests on a count of cached tokens that may be off by %.0f.", rounding)
	}
	if g.hitRateIsRecounted() {
		r.CacheHitRate = nil
		r.note("The engine's hit rate of %.1f%% is not compared, because it looked up more tokens than the prompts had. "+
			"It counts a request again in every step that the request waits for blocks.", *rate.Engine*100)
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
