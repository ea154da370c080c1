package why

import "math"

const (
	// batchClasses has two classes for each doubling of the batch.
	batchClasses = 32
	// leastPaceTokens is the shortest answer that shows a pace.
	leastPaceTokens = 8
	// guessedStepMs stands in where no answer was long enough. It sets tolerances, and never a figure.
	guessedStepMs = 20
)

func batchClass(batch float64) int {
	return min(int(math.Round(2*math.Log2(max(batch, 1)))), batchClasses-1)
}

func batchOfClass(class int) float64 { return math.Exp2(float64(class) / 2) }

// pace says how fast an engine decodes when no prompt is in the way, for each size of batch.
type pace struct {
	steps, tokens  [batchClasses]float64 // in milliseconds; they differ where a step makes several tokens
	growsWithBatch bool                  // clearly
	known          bool

	aloneTokenMs   float64 // 0 if the records do not show it
	typicalTokenMs float64
	typicalBatch   float64
}

func (p *pace) stepMs(batch float64) float64  { return p.steps[batchClass(batch)] }
func (p *pace) tokenMs(batch float64) float64 { return p.tokens[batchClass(batch)] }

// steadyTokenMs is the time of a request's token, with its stalls left out. ok is false if it is too short to say.
func (r *request) steadyTokenMs() (ms float64, ok bool) {
	if r.laterTokens < leastPaceTokens || r.decodeMs <= 0 {
		return 0, false
	}
	gaps := r.laterTokens
	if r.sight == streamed {
		gaps-- // its longest gap is left out whole
	}
	return float64(r.decodeMs-r.stallMs) / float64(gaps), r.decodeMs > r.stallMs
}

func learnPace(requests []*request) pace {
	var steps, tokens [batchClasses][]float32
	var allTokens, batches []float32
	for _, r := range requests {
		tokenMs, ok := r.steadyTokenMs()
		if !ok {
			continue
		}
		stepMs := float32(tokenMs)
		if r.sight == detailed {
			stepMs = r.usualGapMs
		}
		class := batchClass(float64(r.batch))
		steps[class] = append(steps[class], stepMs)
		tokens[class] = append(tokens[class], float32(tokenMs))
		allTokens = append(allTokens, float32(tokenMs))
		batches = append(batches, r.batch)
	}

	p := pace{steps: paceByClass(&steps), tokens: paceByClass(&tokens), known: len(batches) > 0}
	if p.known {
		p.aloneTokenMs = aloneTokenMs(&tokens)
		p.growsWithBatch = growsWithBatch(&tokens)
		p.typicalTokenMs = quantile(allTokens, 0.5)
		p.typicalBatch = quantile(batches, 0.5)
	}
	return p
}

// paceByClass gives every class a value. A stream that ran beside long prompts throughout looks slow and steady, so each
// class takes its lower quartile. And a batch is no slower than a larger one, nor than a smaller one run several times.
func paceByClass(samples *[batchClasses][]float32) (paces [batchClasses]float64) {
	for class := range paces {
		paces[class] = math.Inf(1)
	}
	for seen, values := range samples {
		if len(values) == 0 {
			continue
		}
		ms := max(quantile(values, 0.25), 0.01)
		for class := range paces {
			paces[class] = min(paces[class], ms*batchOfClass(max(class-seen, 0)))
		}
	}
	for class := range paces {
		if math.IsInf(paces[class], 1) {
			paces[class] = guessedStepMs
		}
	}
	return paces
}

// growsWithBatch reports whether nearly all tokens of the largest batches took longer than those of the smallest.
func growsWithBatch(samples *[batchClasses][]float32) bool {
	var smallest, largest []float32
	for _, values := range samples {
		if len(smallest) == 0 {
			smallest = values
		}
		if len(values) >= leastInClass {
			largest = values
		}
	}
	return len(largest) > 0 && quantile(largest, 0.1) > 1.1*quantile(smallest, 0.9)
}

// aloneTokenMs is the pace of the requests that were alone. Without any, it follows the line through the smallest and
// the largest batch back to one, if those lie far enough apart.
func aloneTokenMs(samples *[batchClasses][]float32) float64 {
	var seen []int
	for class, values := range samples {
		if len(values) > 0 {
			seen = append(seen, class)
		}
	}
	smallest, largest := seen[0], seen[len(seen)-1]
	smallMs := quantile(samples[smallest], 0.5)
	if smallest == 0 {
		return smallMs
	}
	if largest-smallest < 2 {
		return 0
	}
	small, large := batchOfClass(smallest), batchOfClass(largest)
	slope := (quantile(samples[largest], 0.5) - smallMs) / (large - small)
	return clamp(smallMs-slope*(small-1), smallMs/small, smallMs)
}
