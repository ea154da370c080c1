package model

import (
	"math"
	"slices"
)

// regress finds the costs, none of them negative, with the least absolute error relative to each sample's time.
// Unlike least squares, that is not moved by the samples in which something else happened.
func regress(samples []sample) (costs [terms]float64) {
	const (
		reweighings = 8
		sweeps      = 300
		settled     = 1e-4 // the share by which no cost changes any more
		noiseShare  = 0.05
	)
	// A large prompt that seems to have taken no time would pull hardest of all, unless the fit starts near the others.
	var tokenMs []float64
	for _, x := range samples {
		if tokens := x.amounts[termPromptTokens]; tokens > 0 {
			tokenMs = append(tokenMs, x.ms/tokens)
		}
	}
	costs[termPromptTokens] = Quantile(tokenMs, 0.5)
	for round := range reweighings {
		var products [terms][terms]float64
		var targets [terms]float64
		for i := range samples {
			x := &samples[i]
			predictedMs := predict(&costs, x)
			noiseMs := x.noiseMs + (noiseShare+x.doubt)*max(x.ms, predictedMs)
			weight := 1 / (noiseMs * noiseMs)
			if round > 0 {
				weight /= max(math.Abs(x.ms-predictedMs)/noiseMs, noiseShare)
			}
			for j, amount := range x.amounts {
				if amount == 0 {
					continue
				}
				targets[j] += weight * amount * x.ms
				for k := range j + 1 {
					products[j][k] += weight * amount * x.amounts[k]
				}
			}
		}
		for j := range terms {
			for k := range j {
				products[k][j] = products[j][k]
			}
		}
		// Each cost in turn takes its best value. Where the samples cannot tell two terms apart, the earlier gets the time.
		for range sweeps {
			before := costs
			for j := range terms {
				if products[j][j] == 0 {
					continue
				}
				rest := targets[j]
				for k, cost := range costs {
					rest -= products[j][k] * cost
				}
				costs[j] = max(costs[j]+rest/products[j][j], 0)
			}
			if slices.EqualFunc(before[:], costs[:], func(a, b float64) bool { return math.Abs(a-b) <= settled*b }) {
				break
			}
		}
	}
	return costs
}

func predict(costs *[terms]float64, x *sample) (ms float64) {
	for j, cost := range costs {
		ms += cost * x.amounts[j]
	}
	return ms
}
