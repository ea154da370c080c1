package why

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/prefill"
)

// promptCost says what a prompt is expected to cost an engine.
type promptCost struct {
	curve       *prefill.Curve
	samples     []prefill.Sample // those that the curve was fitted to
	aloneTTFTMs float64          // the median, of requests that found the engine idle
	isFlat      bool             // larger prompts are seen to take no longer
	isSound     bool             // the curve rests on prompts of many sizes, and fits them
	scatterMs   float64          // see scatter
	overheadMs  float64          // what a TTFT may hold beyond its prompt's work when nothing is wrong, such as the network's time
}

func (r *request) work() prefill.Work {
	return prefill.Between(int(r.cachedTokens), int(max(r.promptTokens, 0)))
}

func (c *promptCost) workMs(r *request) float64 { return c.curve.WorkMs(r.work()) }

// boundMs bounds a prompt's time by that of each other prompt, as if time grew with the square of the size.
func (c *promptCost) boundMs(r *request) float64 {
	ms, w := math.Inf(1), r.work()
	for _, s := range c.samples {
		ms = min(ms, s.Ms*max(1, w.Tokens/s.Tokens, w.Attended/s.Attended))
	}
	return ms
}

// covers reports whether the curve rests on a prompt of about this many tokens.
func (c *promptCost) covers(tokens float64) bool {
	return slices.ContainsFunc(c.samples, func(s prefill.Sample) bool { return s.Tokens > tokens/2 && s.Tokens < 2*tokens })
}

// recomputeMs is the most that a preempted request's return can cost.
func (c *promptCost) recomputeMs(r *request) float64 {
	return c.curve.WorkMs(prefill.Between(0, int(max(r.promptTokens, 0))+int(r.laterTokens)))
}

type workClass struct{ size, position int }

func classOf(w prefill.Work) workClass {
	return workClass{prefill.SizeClass(int(w.Tokens)), prefill.SizeClass(int(w.Attended/w.Tokens)) / 3}
}

func byTokenTime(a, b prefill.Sample) int {
	return cmp.Or(cmp.Compare(a.Ms/a.Tokens, b.Ms/b.Tokens), prefill.ByTime(a, b))
}

// learnCost fits a curve to one sample of each class of work. That is the median of what was measured, unless a TTFT
// was quicker still: a TTFT holds all of a prompt's time.
func (e *engine) learnCost() promptCost {
	byClass := map[workClass]prefill.Sample{}
	for class, samples := range e.measuredPrompts() {
		slices.SortFunc(samples, byTokenTime)
		byClass[class] = samples[(len(samples)-1)/2]
	}
	var overheads []*request
	for _, r := range e.requests {
		if r.sight < streamed || r.uncachedTokens() <= 0 || !e.metNoPrompt(r) {
			continue
		}
		sample := prefill.Sample{Work: r.work(), Ms: max(float64(r.ttftMs)-e.pace.stepMs(1), float64(r.ttftMs)/4, 0.01)}
		// Where hits are hidden, the quickest TTFTs are those of prompts that were hardly read.
		if best, ok := byClass[classOf(sample.Work)]; !ok || (byTokenTime(sample, best) < 0 && !e.profile.Schedule.HidesCacheHits) {
			byClass[classOf(sample.Work)] = sample
		}
		if e.wasAlone(r) {
			overheads = append(overheads, r)
		}
	}

	samples := slices.Collect(maps.Values(byClass))
	c := fitCost(samples)
	c.samples = samples
	c.aloneTTFTMs = e.aloneTTFTMs()
	c.overheadMs = c.curve.FixedMs + e.pace.stepMs(1)
	c.scatterMs = e.scatter(c)
	if len(overheads) >= 5 {
		c.overheadMs = max(c.overheadMs, c.overheadOf(overheads))
	}
	return c
}

func (e *engine) aloneTTFTMs() float64 {
	var ttfts []float32
	for _, r := range e.requests {
		if r.sight >= streamed && e.open.at(r.sent) <= 1 {
			ttfts = append(ttfts, r.ttftMs)
		}
	}
	if len(ttfts) == 0 {
		return 0
	}
	return quantile(ttfts, 0.5)
}

func (c *promptCost) overheadOf(requests []*request) float64 {
	overheads := make([]float64, len(requests))
	for i, r := range requests {
		overheads[i] = float64(r.ttftMs) - c.workMs(r)
	}
	return quantile(overheads, 0.75)
}

// fitCost falls back on a plain time for each token where the prompts are all of a size, or larger ones are no slower.
func fitCost(samples []prefill.Sample) promptCost {
	if len(samples) == 0 {
		return promptCost{curve: &prefill.Curve{}}
	}
	curve := prefill.Fit(samples)
	smallest, largest := samples[0], samples[len(samples)-1]
	varied := largest.Tokens >= 2*smallest.Tokens
	if varied && curve.TokenMs > 0 {
		isFlat := curve.WorkMs(largest.Work) < curve.FixedMs/4
		return promptCost{curve: curve, isFlat: isFlat, isSound: curve.Explains(samples)}
	}
	quickest := slices.MinFunc(samples, byTokenTime)
	return promptCost{curve: &prefill.Curve{TokenMs: quickest.Ms / quickest.Tokens}, isFlat: varied}
}

// measuredPrompts takes the engine's own prompt times, and the episodes that hold nothing but prompts of known size.
func (e *engine) measuredPrompts() map[workClass][]prefill.Sample {
	const mostInClass = 255
	byClass := map[workClass][]prefill.Sample{}
	add := func(s prefill.Sample) {
		if s.Tokens > 0 && s.Ms > 0 && len(byClass[classOf(s.Work)]) < mostInClass {
			byClass[classOf(s.Work)] = append(byClass[classOf(s.Work)], s)
		}
	}
	for _, r := range e.requests {
		add(prefill.Sample{Work: r.work(), Ms: float64(r.claimedPromptMs)})
	}
	if e.routed {
		return byClass // An episode then holds the prompts of several engines, and the stalls of one.
	}
	lastOwnerless := math.Inf(-1)
	for ep := range e.episodes() {
		sample := prefill.Sample{Ms: e.spareFor(ep)}
		for _, p := range ep.prompts {
			r := e.requests[p.request]
			sample.Add(r.work())
			mayHaveBegunEarlier := p.sent < lastOwnerless
			if r.promptTokens == unknown || mayHaveBegunEarlier {
				sample.Ms = 0
			}
		}
		add(sample)
		if e.timeline.workIn(ep.tail()) >= leastUnfinishedMs {
			lastOwnerless = ep.end
		}
	}
	return byClass
}

// scatter is how much longer than expected a prompt sometimes takes, as llama-server's shortest do.
func (e *engine) scatter(c promptCost) float64 {
	var oversMs []float64
	for ep := range e.episodes() {
		if len(ep.prompts) == 1 && e.beganWithItsPrompt(ep) {
			oversMs = append(oversMs, e.spareFor(ep)-c.workMs(e.requests[ep.prompts[0].request]))
		}
	}
	if len(oversMs) < 5 {
		return 0
	}
	return max(quantile(oversMs, 0.9), 0)
}

// beganWithItsPrompt reports whether streams were seen to stall as soon as the episode's first prompt was sent.
func (e *engine) beganWithItsPrompt(ep episode) bool {
	if len(ep.prompts) == 0 || !e.isWitnessed(ep) {
		return false
	}
	sent := ep.prompts[0].sent
	sending := e.sendingFor(span{ep.start, ep.prompts[0].done})
	return sending.overlaps(span{sent, sent})
}

// spareFor is the spare time of an episode that its prompts could have used.
func (e *engine) spareFor(ep episode) float64 {
	if len(ep.prompts) == 0 {
		return 0
	}
	from := math.Inf(1)
	for _, p := range ep.prompts {
		from = min(from, e.earliestStep(p.sent))
	}
	return max(e.timeline.workIn(span{max(from, ep.start), ep.prompts[len(ep.prompts)-1].done}), 0)
}

// metNoPrompt reports whether no other request was waiting for its first token when r was sent.
func (e *engine) metNoPrompt(r *request) bool {
	return e.open.at(r.sent)-e.decoding.at(r.sent) <= 1
}

// wasAlone reports whether no other request was open while r waited for its first token. A client that sends its next
// request as the last one ends does not make company.
func (e *engine) wasAlone(r *request) bool {
	waited := span{r.sent, r.end()}
	if r.hasFirstToken() {
		waited.end = r.firstToken()
	}
	return e.open.overlapping(waited.inner(min(e.toleranceMs/2, waited.ms()/4))) <= 1
}
