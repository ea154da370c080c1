package plan

import (
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

// Engine is the model of an engine, with what only a play of its traffic can show.
type Engine struct {
	model.Model
	FrontTokenMs float64 `json:"front_token_ms,omitempty"` // for each prompt token, before any step: tokenising
	// PlansAhead is set if it plans each step during the one before, so that a newcomer waits for one more.
	PlansAhead bool `json:"plans_ahead,omitempty"`
}

// slowed returns the engine with its decoding and its prompts taking so many times as long.
func (e Engine) slowed(decoding, prompts float64) Engine {
	e.FixedMs *= decoding
	e.RequestMs *= decoding
	e.ContextMs *= decoding
	e.Bends = slices.Clone(e.Bends)
	for i := range e.Bends {
		e.Bends[i].Ms *= decoding
	}
	e.PromptTokenMs *= prompts
	e.AttentionMs *= prompts
	return e
}

// busiest returns the model's window of requests in a row that had the most tokens a second.
func busiest(t *traffic.Traffic) (records []*accounting.Record) {
	size := min(len(t.Requests), model.Tuned().Window)
	var best int
	var tokens, bestRate float64
	for i, r := range t.Requests {
		tokens += float64(r.Prompt - r.Kept + r.Output)
		if first := i + 1 - size; first >= 0 {
			gone := &t.Requests[first]
			if rate := tokens / (r.AtMs - gone.AtMs + 1); rate > bestRate {
				best, bestRate = first, rate
			}
			tokens -= float64(gone.Prompt - gone.Kept + gone.Output)
		}
	}
	// A window that began amid a queue would lack the requests that its first ones waited for.
	if len(t.Requests) > size {
		quietest := best
		for i := best; i >= max(best-size, 0); i-- {
			if t.Requests[i].Record.InFlight < t.Requests[quietest].Record.InFlight {
				quietest = i
			}
		}
		best = quietest
	}
	for _, r := range t.Requests[best : best+size] {
		records = append(records, r.Record)
	}
	return records
}

// tuner changes an engine until a play of the traffic is like its records.
type tuner struct {
	*workload
	best Engine
	loss float64
	seen strain
}

// What a change must take off the loss, as a share: a little for a cost, and more for a limit that the model did not see.
const slightly, clearly = 0.01, 0.1

// tune starts from the model's fit, which rests on single steps. Records with no times of steps leave more to this.
func tune(w *workload, m *model.Model) *tuner {
	t := &tuner{workload: w, loss: math.Inf(1)}
	first := Engine{Model: *m}
	first.StepTokens = roundedStepTokens(m.StepTokens)
	first.Bends = smoothed(m.Bends)
	t.try(first, 0)
	t.tuneStart()
	t.tuneFront()
	for _, stride := range []float64{1, 0.5, 0.25} {
		t.tuneCache(stride)
		t.tuneCosts(stride)
		if stride == 1 && !w.showsSteps() {
			t.tuneStepTokens()
		}
	}
	t.splitEvenly()
	t.centreFront()
	return t
}

// smoothed gives each bend the median of itself and its neighbours, which keeps a real jump. A batch that the records
// passed through only briefly has the jitter of that moment for its bend, and a change may make it the usual batch.
func smoothed(bends []model.Bend) []model.Bend {
	smooth := slices.Clone(bends)
	for i := 1; i < len(bends)-1; i++ {
		smooth[i].Ms = model.Quantile([]float64{bends[i-1].Ms, bends[i].Ms, bends[i+1].Ms}, 0.5)
	}
	return smooth
}

// tuneStart undoes two things that jitter does to the model: its steps come out short, and waits pass for a full cache.
func (t *tuner) tuneStart() {
	const mostJitter = 1.15
	e := t.best
	for _, e.CacheTokens = range slices.Compact([]int{e.CacheTokens, 0}) {
		recorded, played := t.medians(e, tpotP50)
		t.try(e, slightly)
		if recorded > played {
			t.try(e.slowed(min(recorded/played, mostJitter), 1), slightly)
		}
	}
}

// medians gives a figure of all the records, and of their play on an engine.
func (t *tuner) medians(e Engine, figure int) (recorded, played float64) {
	p := t.play(scenario{Engine: e, load: 1, replicas: 1})
	all := make([]int, len(p.jobs))
	for i := range all {
		all[i] = i
	}
	return measure(all, p.recorded, nil, false)[figure], measure(all, p.played, nil, false)[figure]
}

func (t *tuner) tuneCosts(stride float64) {
	for _, change := range []float64{stride, -stride} {
		t.climb(func(e *Engine) { *e = e.slowed(1, 1+0.08*change) })
		t.climb(func(e *Engine) { *e = e.slowed(1+0.02*change, 1) })
	}
	t.tuneFront()
}

// tuneStepTokens gives each value its own costs, since a small step and a slow prompt are easily taken for each other.
func (t *tuner) tuneStepTokens() {
	first, share := t.best, clearly/2
	for first.StepTokens = 16384; first.StepTokens >= 256; first.StepTokens /= 2 {
		other := &tuner{workload: t.workload, loss: math.Inf(1)}
		other.try(first, 0)
		if other.seen.mostStepTokens < first.StepTokens {
			continue
		}
		other.tuneCosts(1)
		if t.try(other.best, share) {
			share = slightly
		} else if other.loss > t.loss*(1+clearly) && share == slightly {
			return
		}
	}
}

// roundedStepTokens gives a power of two if that is near, since the model counts a step's tokens by its time.
func roundedStepTokens(tokens int) int {
	if power := math.Exp2(math.Round(math.Log2(float64(tokens)))); tokens > 0 && math.Abs(float64(tokens)/power-1) < 0.15 {
		return int(power)
	}
	return tokens
}

// try keeps an engine that takes a share off the loss.
func (t *tuner) try(e Engine, share float64) bool {
	p := t.play(scenario{Engine: e, load: 1, replicas: 1})
	loss := p.loss()
	if loss > t.loss*(1-share) {
		return false
	}
	t.best, t.loss, t.seen = e, loss, p.strain
	return true
}

// climb repeats a change while it helps.
func (t *tuner) climb(change func(*Engine)) {
	for range 4 {
		e := t.best
		change(&e)
		if !t.try(e, slightly) {
			return
		}
	}
}

// showsSteps reports whether the records time single steps, from which the model knows better what one may read.
func (w *workload) showsSteps() bool {
	return slices.ContainsFunc(w.requests, func(r traffic.Request) bool { return r.Record.UsualGapMs != nil })
}

// tuneCache looks near the size that the model found. If it found none, evictions or waits may still show one.
func (t *tuner) tuneCache(stride float64) {
	e := t.best
	tokens, share, factors := e.CacheTokens, slightly, []float64{0.85, 0.93, 1.07, 1.15}
	if tokens == 0 {
		tokens, share, factors = t.seen.mostHeld, clearly, []float64{8, 4, 2, 1.4, 1, 0.9, 0.8, 0.7, 0.6}
	}
	for _, factor := range factors {
		e.CacheTokens = int(float64(tokens) * math.Pow(factor, stride))
		if e.Preempts && t.try(e, share) {
			share = 0
		}
	}
}

// tuneFront gives to the time before the steps what the TTFTs of a play lack, by the size of the prompt.
func (t *tuner) tuneFront() {
	for _, plansAhead := range []bool{t.best.PlansAhead, !t.best.PlansAhead} {
		e := t.best
		e.PlansAhead = plansAhead
		p := t.play(scenario{Engine: e, load: 1, replicas: 1})
		var prompts, lacking, quickest []float64
		for i := range p.jobs {
			if recorded, played := p.recorded(i).ttftMs, p.played(i).ttftMs; recorded > 0 && played > 0 {
				prompts = append(prompts, float64(p.jobs[i].prompt))
				if j := &p.jobs[i]; j.began-j.reached < 4*e.FixedMs { // A queue's error would hide so short a time.
					lacking = append(lacking, recorded-played)
				}
				quickest = append(quickest, recorded-e.PromptMs(p.jobs[i].cached, p.jobs[i].prompt))
			}
		}
		mostMs := max(traffic.Quantile(quickest, 0.01)-e.FixedMs, 0)
		usualPrompt, usualMs := traffic.Quantile(prompts, 0.5), traffic.Quantile(lacking, 0.5)
		frontMs := min(max(e.FrontMs+e.FrontTokenMs*usualPrompt+usualMs, 0), mostMs)
		for _, byTokens := range []float64{0, 0.3, 0.6} {
			e.FrontMs, e.FrontTokenMs = (1-byTokens)*frontMs, byTokens*frontMs/max(usualPrompt, 1)
			t.try(e, slightly)
		}
	}
}

// centreFront allows for the delays that strike now and then, as when the server is busy tokenising. The loss
// ignores those, so without this the median TTFT would be too short.
func (t *tuner) centreFront() {
	recordedMs, playedMs := t.medians(t.best, ttftP50)
	lackingMs := recordedMs - playedMs
	const shortSteps = 10 // A longer TTFT is mostly a queue.
	if e := t.best; recordedMs < shortSteps*e.FixedMs && math.Abs(lackingMs) < mostTTFTError*recordedMs {
		e.FrontMs = max(e.FrontMs+lackingMs, 0)
		t.try(e, math.Inf(-1))
	}
}

// loss is how far a play's requests are from their records. One that is far off counts no more than one that is quite off.
func (p *play) loss() (loss float64) {
	apart := func(a, b, weight float64) float64 {
		if a <= 0 || b <= 0 {
			return 0
		}
		return math.Log1p(weight * math.Abs(a-b) / min(a, b))
	}
	for i := range p.jobs {
		recorded, played := p.recorded(i), p.played(i)
		loss += apart(recorded.ttftMs, played.ttftMs, 3) + apart(recorded.tpotMs, played.tpotMs, 10)
		if !recorded.gaveUp && !played.gaveUp {
			loss += math.Abs(float64(recorded.cached-played.cached)) / float64(recorded.prompt)
		}
	}
	return loss
}
