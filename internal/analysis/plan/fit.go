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
	ReadingMs    float64 `json:"reading_ms,omitempty"`     // for a step that reads any prompt, and so takes other kernels
	// PlansAhead is set if it plans each step during the one before, so that a newcomer waits for one more.
	PlansAhead bool `json:"plans_ahead,omitempty"`
	// AdmitsEarly is set if it begins a prompt with room for only the first part, as older vLLM does, and may have to start over.
	AdmitsEarly bool `json:"admits_early,omitempty"`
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
	e.ReadingMs *= prompts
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

// tuner changes an engine until plays of the traffic are like its records.
type tuner struct {
	*workload
	best Engine
	loss float64
	seen strain
	// mayPlanAhead is false if timed steps show that newcomers waited for far less than a further step.
	mayPlanAhead bool
}

// What a change must take off the loss, as a share: a little for a cost, and more for a limit that the model did not see.
const slightly, clearly = 0.01, 0.1

// roughPromptError is that of a model whose prompts may not cost by the token.
const roughPromptError = 0.15

// mostFrontTokenMs is that of a slow tokeniser.
const mostFrontTokenMs = 0.005

// tune starts from the model's fit, which rests on single steps. Records with no times of steps leave more to this.
func tune(w *workload, m *model.Model) *tuner {
	t := &tuner{workload: w, mayPlanAhead: !w.showsSteps() || m.FrontMs > m.StepMs(1, 0)/2}
	first := Engine{Model: *m}
	first.StepTokens = roundedStepTokens(m.StepTokens)
	first.Bends = smoothed(m.Bends)
	t.take(first)
	if w.showsSteps() && m.PromptError > roughPromptError {
		t.reshapePrompts()
	}
	if w.showsSteps() && m.StepTokens == 0 {
		t.limitSteps()
	}
	if !w.showsSteps() && m.Slots == 0 {
		limited := t.best
		limited.Slots = w.mostDecoding()
		t.tuneCosts(1)
		t.try(t.withOwnCosts(limited).best, clearly/2)
	}
	t.tuneFront()
	if m.Preempts {
		t.tuneAdmission()
	}
	if !w.showsSteps() {
		t.tuneCosts(1)
		t.tuneStepTokens()
		for _, stride := range []float64{0.5, 0.25} {
			t.tuneFront()
			t.tuneCosts(stride)
		}
	}
	t.tuneFront()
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

func (t *tuner) tuneCosts(stride float64) {
	for _, change := range []float64{stride, -stride} {
		t.climb(func(e *Engine) { *e = e.slowed(1, 1+0.08*change) })
		t.climb(func(e *Engine) { *e = e.slowed(1+0.02*change, 1) })
	}
}

// reshapePrompts looks for a cost of reading at all, as a CPU has. Timed steps are far better evidence than plays, in
// which chance has a part, so the new costs must be clearly better.
func (t *tuner) reshapePrompts() {
	other := *t
	for _, stride := range []float64{1, 1, 0.5, 0.25} {
		for _, kind := range []int{perReading, perAttended} {
			other.climb(func(e *Engine) { *e = other.traded(perPromptToken, kind, 0.2*stride) })
			other.climb(func(e *Engine) { *e = other.traded(kind, perPromptToken, 0.2*stride) })
		}
		other.tuneCosts(stride)
	}
	t.try(other.best, clearly)
}

// leastRoom is about the smallest cache that still keeps what the records hit.
func (t *tuner) leastRoom() int {
	const mostLost = 0.005 // of the hit rate
	hits := func(tokens int) float64 {
		s := scenario{Engine: t.best, load: 1, replicas: 1}
		s.CacheTokens = tokens
		return t.measure(t.all(), t.play(s).played, nil)[hitRate]
	}
	tokens, all := t.seen.mostHeld, hits(0)
	for t.best.CacheTokens == 0 && t.best.Preempts && hits(tokens*5/4+1) < all-mostLost {
		tokens = tokens*5/4 + 1
	}
	return tokens
}

// withOwnCosts tunes an engine that has another limit, since a limit and a slow prompt are easily taken for each other.
func (t *tuner) withOwnCosts(e Engine) *tuner {
	other := t.from(e)
	other.tuneCosts(1)
	return other
}

// mostDecoding is the most streams that were between their first token and their end together.
func (w *workload) mostDecoding() (most int) {
	var firsts, ends []float64
	for i := range w.requests {
		if o := w.recorded(i); o.tpotMs > 0 {
			firsts, ends = append(firsts, o.sent+o.ttftMs), append(ends, o.end)
		}
	}
	slices.Sort(firsts)
	slices.Sort(ends)
	for i, at := range firsts {
		gone, _ := slices.BinarySearch(ends, at)
		most = max(most, i+1-gone)
	}
	return most
}

func (t *tuner) tuneStepTokens() {
	first, share := t.best, clearly/2
	for first.StepTokens = 16384; first.StepTokens >= 256; first.StepTokens /= 2 {
		if t.play(scenario{Engine: first, load: 1, replicas: 1}).mostStepTokens < first.StepTokens {
			continue
		}
		other := t.withOwnCosts(first)
		if t.try(other.best, share) {
			share = slightly
		} else if other.loss > t.loss*(1+clearly) && share == slightly {
			return
		}
	}
}

// limitSteps finds a limit that was met too rarely for the model to be sure. Without it, a play has longer gaps than the records.
func (t *tuner) limitSteps() {
	s := scenario{Engine: t.best, load: 1, replicas: 1, timesGaps: true}
	if t.play(s).gapFactor() <= mostGapFactor {
		return
	}
	for s.StepTokens = powerOfTwoBelow(t.seen.mostStepTokens); s.StepTokens >= 256; s.StepTokens /= 2 {
		if t.play(s).fitsGaps() {
			t.try(s.Engine, -slightly)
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

func (t *tuner) playsOn(e Engine) []*play {
	return t.plays(scenario{Engine: e, load: 1, replicas: 1}, forSearches)
}

func (t *tuner) lossOf(e Engine) (loss float64, seen strain) {
	plays := t.playsOn(e)
	for _, p := range plays {
		loss += p.loss()
	}
	return loss, plays[0].strain
}

func (t *tuner) take(e Engine) {
	t.best = e
	t.loss, t.seen = t.lossOf(e)
}

// from returns another tuner, which starts from an engine.
func (t *tuner) from(e Engine) *tuner {
	other := *t
	other.take(e)
	return &other
}

// try keeps an engine that takes a share off the loss.
func (t *tuner) try(e Engine, share float64) bool {
	loss, seen := t.lossOf(e)
	if loss > t.loss*(1-share) {
		return false
	}
	t.best, t.loss, t.seen = e, loss, seen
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

// tuneAdmission finds the cache under both rules. Unless the records clearly show one, it goes by the age of the
// engine: vLLM stopped admitting early soon after it began to plan ahead.
func (t *tuner) tuneAdmission() {
	likely, unlikely := t.best, t.best
	likely.AdmitsEarly, unlikely.AdmitsEarly = !t.best.PlansAhead, t.best.PlansAhead
	t.take(likely)
	t.tuneCache()
	if t.best.CacheTokens > 0 {
		other := t.from(unlikely)
		other.tuneCache()
		t.try(other.best, clearly)
	}
}

// tuneCache looks near the size that the model found. If it found none, evictions or waits may still show one.
func (t *tuner) tuneCache() {
	if tokens := t.best.CacheTokens; tokens > 0 {
		t.tryCaches(tokens, slightly, 0, 0.7, 0.8, 0.9, 1, 1.1) // Waits that jitter made up may pass for a full cache.
	} else {
		t.tryCaches(t.seen.mostHeld, clearly, 8, 4, 2, 1.4, 1, 0.9, 0.8, 0.7, 0.6)
	}
	if t.best.CacheTokens == 0 {
		return
	}
	// One request that just fits changes all that follows, so the loss is too rugged to be climbed in small strides.
	t.tryCaches(t.best.CacheTokens, 0, 0.94, 0.97, 1.03, 1.06)
	t.tryCaches(t.best.CacheTokens, 0, 0.98, 0.985, 0.99, 0.995, 1.005, 1.01, 1.015, 1.02)
}

func (t *tuner) tryCaches(tokens int, share float64, factors ...float64) {
	e := t.best
	for _, factor := range factors {
		e.CacheTokens = int(float64(tokens) * factor)
		if t.try(e, share) {
			share = 0
		}
	}
}

// tuneFront finds the time before the steps, with and without a step that is planned ahead.
func (t *tuner) tuneFront() {
	other := t.best
	other.PlansAhead = !other.PlansAhead
	t.take(t.withFront(t.best))
	if t.mayPlanAhead {
		t.try(t.withFront(other), slightly)
	}
}

// withFront gives to the time before the steps what the TTFTs of plays lack, by the size of the prompt.
func (t *tuner) withFront(e Engine) Engine {
	var prompts, quickest []float64
	for i, r := range t.requests {
		if o := t.recorded(i); o.ttftMs > 0 && !o.gaveUp {
			prompts = append(prompts, float64(r.Prompt))
			quickest = append(quickest, o.ttftMs-e.PromptMs(o.cached, o.prompt))
		}
	}
	usualPrompt, quickestMs := traffic.Quantile(prompts, 0.5), traffic.Quantile(quickest, 0.01)
	// A queue's error would hide so short a time, whether the queue is in the records or in the play.
	wentStraight := func(o outcome) bool {
		return o.ttftMs > 0 && o.ttftMs-e.PromptMs(o.cached, o.prompt) < quickestMs+e.ReadingMs+3*e.UsualStepMs
	}
	var sizes, lacking [2][]float64 // of the shorter prompts, and of the longer
	for _, p := range t.playsOn(e) {
		for i, j := range p.jobs {
			if recorded, played := p.recorded(i), p.played(i); wentStraight(recorded) && wentStraight(played) {
				half := 0
				if float64(j.prompt) > usualPrompt {
					half = 1
				}
				sizes[half] = append(sizes[half], float64(j.prompt))
				lacking[half] = append(lacking[half], recorded.ttftMs-played.ttftMs+e.FrontMs+e.FrontTokenMs*float64(j.prompt))
			}
		}
	}
	short, long := traffic.Quantile(sizes[0], 0.5), traffic.Quantile(sizes[1], 0.5)
	mostMs := max(quickestMs-e.FixedMs, 0)
	shortMs := min(max(traffic.Quantile(lacking[0], 0.5), 0), mostMs)
	e.FrontTokenMs = 0
	if long > 1.5*short && short > 0 {
		e.FrontTokenMs = min(max(traffic.Quantile(lacking[1], 0.5)-shortMs, 0)/(long-short), shortMs/short, mostFrontTokenMs)
	}
	e.FrontMs = shortMs - e.FrontTokenMs*short
	return e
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
