package model

import (
	"math"
	"slices"
)

// The terms of a sample's time.
const (
	termSteps = iota
	termRequests
	termContext
	termPromptTokens
	termAttended
	termFront
	terms
)

// soonestDoubling is the earliest position at which a token can cost twice as much as the first, as it does on a CPU.
// The term for attention includes the cost for each token that this implies, so that no fit can leave that out.
const soonestDoubling = 200

// sample is some work, and the time that it took.
type sample struct {
	amounts [terms]float64
	ms      float64
	noiseMs float64
	doubt   float64 // how far off it may be beyond that, as a share
	steps   []Step  // if it is made of whole steps
}

func (x *sample) addStep(step *Step) {
	if !step.promptOnly {
		weight := float64(step.Count)
		x.amounts[termSteps] += weight
		x.amounts[termRequests] += weight * float64(step.Decoding)
		x.amounts[termContext] += weight * step.Context
	}
}

func (x *sample) addPrompt(r *Request) {
	x.amounts[termPromptTokens] += float64(r.Prompt - r.Cached)
	x.amounts[termAttended] += attended(int(r.Cached), int(r.Prompt)) + soonestDoubling*float64(r.Prompt-r.Cached)
}

// onlyDecodes reports whether it holds no prompt.
func (x *sample) onlyDecodes() bool {
	return x.amounts[termPromptTokens] == 0 && x.amounts[termFront] == 0
}

// loneSample is the time to a request's first token, as if nothing had been in its way.
func loneSample(r *Request) sample {
	x := sample{ms: r.First - r.Reached, noiseMs: Tuned().JitterMs}
	x.amounts[termSteps], x.amounts[termFront] = 1, 1
	x.addPrompt(r)
	return x
}

func (r *Request) hasKnownPrompt() bool { return r.Prompt > 0 && !r.mayBeCached }

// sampler cuts a schedule into samples.
type sampler struct {
	*Schedule
	// lastDone has a prompt that each step finished, and doneBefore another for each prompt. They count from 1.
	lastDone, doneBefore []int32
	all                  []sample
}

// samples takes about Tuning.Samples of each kind, evenly over the time.
func (s *Schedule) samples() []sample {
	p := sampler{Schedule: s, lastDone: make([]int32, len(s.Steps)), doneBefore: make([]int32, len(s.Requests))}
	p.all = make([]sample, 0, 2*min(len(s.Requests), s.tuning.Samples))
	for i, r := range s.Requests {
		if j := s.stepsBefore(s.Courses[i].First) - 1; r.Sight >= Whole && j >= 0 {
			p.doneBefore[i], p.lastDone[j] = p.lastDone[j], int32(i+1)
		}
	}
	p.addLone()
	p.addFronts()
	p.addStretches()
	p.addCoarse()
	return p.all
}

// spaced keeps evenly spaced values, if there are more than most.
func spaced[T any](values []T, most int) []T {
	if len(values) <= most {
		return values
	}
	for i := range most {
		values[i] = values[i*len(values)/most]
	}
	return values[:most]
}

// addLone takes the prompts that found the engine idle.
func (p *sampler) addLone() {
	var lone []*Request
	busyUntil := math.Inf(-1)
	for i, r := range p.Requests {
		nextComesLater := i+1 == len(p.Requests) || p.Requests[i+1].Sent >= r.First
		if r.Sight == Timed && r.hasKnownPrompt() && busyUntil <= r.Reached && nextComesLater {
			lone = append(lone, r)
		}
		busyUntil = max(busyUntil, r.End)
	}
	for _, r := range spaced(lone, p.tuning.Samples) {
		p.all = append(p.all, loneSample(r))
	}
}

// addFronts takes the prompts that came while the engine only decoded, and were taken up at once. On average they waited
// for half a step, and the rest of the wait is the front.
func (p *sampler) addFronts() {
	for i := 0; i < len(p.Requests); i += 1 + len(p.Requests)/p.tuning.Samples {
		r, c := p.Requests[i], &p.Courses[i]
		from, to := p.Touching(Span{r.Reached, max(c.Began-p.tuning.JitterMs, r.Reached)})
		steps := p.Steps[from:to]
		if r.Sight != Timed || len(steps) == 0 || slices.ContainsFunc(steps, func(step Step) bool { return step.WorkMs > 0 && step.End <= c.Began || !p.isFine(&step) }) {
			continue
		}
		stepMs := steps[0].BaseMs / float64(steps[0].Count)
		if waitedMs := c.Began - r.Reached; waitedMs < 2*stepMs+p.tuning.IdleMs {
			x := sample{ms: waitedMs - stepMs/2, noiseMs: p.tuning.JitterMs + stepMs/2}
			x.amounts[termFront] = 1
			p.all = append(p.all, x)
		}
	}
}

// addStretches cuts the steps wherever no prompt is half read.
func (p *sampler) addStretches() {
	type stretch struct {
		from, to int32
		busy     bool
	}
	var quiet, reading []stretch
	for from, to := 0, 1; from < len(p.Steps); from, to = to, to+1 {
		busy, fine, prompts := p.isBusy(from), p.isFine(&p.Steps[from]), p.countDone(from)
		for ; to < len(p.Steps) && p.Steps[to].Start == p.Steps[to-1].End && p.isBusy(to) == busy; to++ {
			// Among many prompts, the one that a cut leaves half read matters little.
			if prompts >= p.tuning.ManyPrompts || (!busy && p.Steps[to].Decoding != p.Steps[from].Decoding) {
				break
			}
			prompts += p.countDone(to)
			fine = fine && p.isFine(&p.Steps[to])
		}
		switch {
		case fine && !busy:
			quiet = append(quiet, stretch{int32(from), int32(to), busy})
		case fine && prompts > 0:
			reading = append(reading, stretch{int32(from), int32(to), busy})
		}
	}
	for _, each := range slices.Concat(spaced(quiet, p.tuning.Samples), spaced(reading, p.tuning.Samples)) {
		if x, ok := p.sampleOf(int(each.from), int(each.to)); ok && x.onlyDecodes() != each.busy {
			x.noiseMs = 2 * float64(x.steps[0].withinMs)
			p.all = append(p.all, x)
		}
	}
}

func (p *sampler) countDone(step int) (n int) {
	for i := p.lastDone[step]; i > 0; i = p.doneBefore[i-1] {
		n++
	}
	return n
}

func (p *sampler) isBusy(i int) bool {
	step := &p.Steps[i]
	spareMs := step.spareMs()
	if p.Model.MostBatch == 0 { // the first guess knows no batch, but a stream knows its own pace
		if step.Waiting > 0 { // That pace is no quiet one if most steps read prompts.
			return true
		}
		spareMs = step.Ms() - float64(step.Count)*float64(step.usualMs)
	}
	return p.lastDone[i] > 0 || step.WorkMs > 0 || spareMs >= p.clearMs(step)
}

// addCoarse takes the streams that do not show single steps. They still say how long all of them took.
func (p *sampler) addCoarse() {
	coarse := slices.DeleteFunc(slices.Clone(p.Requests), func(r *Request) bool {
		return r.steps == 0 || float64(r.withinMs) <= p.tuning.FineMs
	})
	for _, r := range spaced(coarse, p.tuning.Samples) {
		if from, to := p.Indexes(Span{r.First, r.Last}); to > from {
			x, _ := p.sampleOf(from, to)
			scale := float64(r.steps) / max(x.amounts[termSteps], 1)
			for term := range termPromptTokens {
				x.amounts[term] *= scale
			}
			x.ms, x.noiseMs, x.doubt, x.steps = r.Last-r.First, p.tuning.FineMs, 0, nil
			p.all = append(p.all, x)
		}
	}
}

// sampleOf is not ok if a prompt's size is in doubt.
func (p *sampler) sampleOf(from, to int) (x sample, ok bool) {
	x = sample{ms: p.Steps[to-1].End - p.Steps[from].Start, steps: p.Steps[from:to]}
	ok = true
	for i := from; i < to; i++ {
		x.addStep(&p.Steps[i])
		for done := p.lastDone[i]; done > 0; done = p.doneBefore[done-1] {
			r := p.Requests[done-1]
			x.addPrompt(r)
			ok = ok && r.hasKnownPrompt()
			// A prompt that had to wait may have been begun earlier.
			if p.Model.Preempts && r.Reached < p.Steps[from].Start-float64(p.tuning.AbsentSteps)*p.Steps[from].BaseMs {
				x.doubt = p.tuning.MostError
			}
		}
	}
	return x, ok
}
