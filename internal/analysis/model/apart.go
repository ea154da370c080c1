package model

import (
	"maps"
	"math"
	"slices"
)

// fitApart learns what a prompt costs where no schedule shows. Any TTFT may then hold a wait, so it takes the quickest
// of each size, and learns nothing unless those lie on a curve.
func (m *Model) fitApart(requests []*Request) {
	quickest := map[int]sample{}
	for _, r := range requests {
		if r.Sight != Timed || !r.hasKnownPrompt() || r.Prompt == r.Cached {
			continue
		}
		x := loneSample(r)
		x.amounts[termSteps] = 0
		class := int(3 * math.Log2(x.amounts[termPromptTokens]))
		if best, ok := quickest[class]; !ok || x.ms/x.amounts[termPromptTokens] < best.ms/best.amounts[termPromptTokens] {
			quickest[class] = x
		}
	}
	var samples []sample
	for _, class := range slices.Sorted(maps.Keys(quickest)) {
		samples = append(samples, quickest[class])
	}
	m.PromptError = Tuned().MostError
	if costs := regress(samples); explains(costs, samples) {
		m.takePromptCosts(costs)
		m.PromptError = Tuned().LeastError
	}

	var rests []float64
	for _, r := range requests {
		if r.Sight == Timed {
			rests = append(rests, r.First-r.Reached-m.PromptMs(int(r.Cached), int(r.Prompt)))
		}
	}
	m.FrontMs = max(Quantile(rests, 1-Tuned().Most), 0)
}

// explains is false if the samples are too few or too scattered, or if larger prompts take hardly longer.
func explains(costs [terms]float64, samples []sample) bool {
	t := Tuned()
	var errors []float64
	leastMs, mostMs := math.Inf(1), 0.0
	for _, x := range samples {
		ms := predict(&costs, &x)
		errors = append(errors, math.Abs(x.ms/ms-1))
		leastMs, mostMs = min(leastMs, ms), max(mostMs, ms)
	}
	return len(samples) > t.Evidence+1 && Quantile(errors, t.Most) < t.MostError/2 && mostMs > 2*leastMs
}
