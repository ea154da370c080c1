package model

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
)

// Fit returns the model of the one engine that the records are from. Its memory grows with their steps, so give it
// some thousands of requests at a time.
func Fit(records []*accounting.Record) *Model {
	var requests []*Request
	profile := engines.Generic
	for _, record := range records {
		if record.DurationMs != nil && !record.Time.IsZero() {
			requests = append(requests, new(NewRequest(record, records[0].Time)))
			profile = cmp.Or(engines.Named(record.Engine), profile)
		}
	}
	slices.SortStableFunc(requests, func(a, b *Request) int { return cmp.Compare(a.Sent, b.Sent) })
	return FitRequests(requests, profile.Schedule, nil)
}

// FitRequests is Fit for requests, in the order of their sending. Starting from the engine's model of an earlier time
// saves most of the work. earlier may be nil.
func FitRequests(requests []*Request, expected engines.Schedule, earlier *Model) *Model {
	m, rounds := firstGuess(requests), Tuned().Rounds
	shared, several := shareASchedule(requests, expected)
	shared = shared && m.FixedMs > 0 // without the time of a token, no step can be rebuilt
	if shared && earlier != nil && earlier.Shared && earlier.suits(m) {
		guess := m
		m, rounds = new(*earlier), 1
		m.UsualStepMs, m.TokensPerStep = guess.UsualStepMs, guess.TokensPerStep
	}
	m.Shared, m.Several, m.Preempts = shared, several, !expected.FixedSlots
	if !shared {
		m.fitApart(requests)
		return m
	}
	for range rounds {
		s := m.Rebuild(requests)
		m = new(*m)
		samples := s.samples()
		m.fitCosts(samples)
		if !slices.ContainsFunc(samples, func(x sample) bool { return !x.onlyDecodes() }) {
			m.PromptTokenMs = quickestTokenMs(requests)
		}
		s.fitLimits(m)
		m.Bypassed = s.isBypassed()
	}
	if m.Bypassed { // the requests that tokwire saw are not all that filled it
		m.Slots, m.CacheTokens = 0, 0
	}
	return m
}

// suits reports whether the engine still goes at about the pace that it did.
func (m *Model) suits(guess *Model) bool {
	return math.Abs(guess.UsualStepMs/m.UsualStepMs-1) < Tuned().CountError && !m.Bypassed
}

// firstGuess is an engine whose steps all take the usual time. It knows nothing of prompts.
func firstGuess(requests []*Request) *Model {
	var paces []float64
	var tokens, steps float64
	for _, r := range requests {
		if r.steps > 0 {
			paces = append(paces, cmp.Or(float64(r.usualMs), (r.Last-r.First)/float64(r.steps)))
			tokens += float64(r.Later)
			steps += float64(r.steps)
		}
	}
	usualMs := Quantile(paces, 0.5)
	return &Model{UsualStepMs: usualMs, FixedMs: usualMs, TokensPerStep: math.Round(100*max(tokens/max(steps, 1), 1)) / 100}
}

// quickestTokenMs is the most that a prompt's token can cost. It stands in where no prompt's time shows by itself.
func quickestTokenMs(requests []*Request) float64 {
	var times []float64
	for _, r := range requests {
		if r.Sight == Timed && r.hasKnownPrompt() && r.Prompt > r.Cached {
			times = append(times, (r.First-r.Reached)/float64(r.Prompt-r.Cached))
		}
	}
	return Quantile(times, 0)
}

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

func (x *sample) addStep(step *Step, weight float64) {
	if !step.promptOnly {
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

// samples cuts the schedule wherever no prompt is half read.
func (s *Schedule) samples() (samples []sample) {
	finished := make([][]*Request, len(s.Steps)) // the prompts that each step finished
	busyUntil := math.Inf(-1)
	for i, r := range s.Requests {
		if j := stepsBefore(s.Steps, s.Courses[i].First) - 1; r.Sight >= Whole && j >= 0 {
			finished[j] = append(finished[j], r)
		}
		nextComesLater := i+1 == len(s.Requests) || s.Requests[i+1].Sent >= r.First
		if r.Sight == Timed && r.hasKnownPrompt() && busyUntil <= r.Reached && nextComesLater {
			samples = append(samples, loneSample(r))
		}
		busyUntil = max(busyUntil, r.End)
	}
	isBusy := func(i int) bool {
		step := &s.Steps[i]
		spareMs := step.spareMs()
		if s.Model.MostBatch == 0 { // the first guess knows no batch, but a stream knows its own pace
			spareMs = step.Ms() - float64(step.usualMs)
		}
		return len(finished[i]) > 0 || step.WorkMs > 0 || spareMs >= s.clearMs(step)
	}
	for from, to := 0, 1; from < len(s.Steps); from, to = to, to+1 {
		busy, prompts := isBusy(from), len(finished[from])
		for ; to < len(s.Steps) && s.Steps[to].Start == s.Steps[to-1].End && isBusy(to) == busy; to++ {
			// Among many prompts, the one that a cut leaves half read matters little.
			if prompts >= s.tuning.ManyPrompts || (!busy && s.Steps[to].Decoding != s.Steps[from].Decoding) {
				break
			}
			prompts += len(finished[to])
		}
		if x, ok := s.sampleOf(from, to, finished); ok && x.onlyDecodes() != busy && !slices.ContainsFunc(x.steps, func(step Step) bool { return !s.isFine(&step) }) {
			x.noiseMs = 2 * float64(s.Steps[from].withinMs)
			samples = append(samples, x)
		}
	}
	// A stream that does not show single steps still says how long all of them took.
	for _, r := range s.Requests {
		if from, to := s.Indexes(Span{r.First, r.Last}); r.steps > 0 && float64(r.withinMs) > s.tuning.FineMs && to > from {
			x, _ := s.sampleOf(from, to, finished)
			for term := range termPromptTokens {
				x.amounts[term] *= float64(r.steps) / float64(to-from)
			}
			x.ms, x.noiseMs, x.doubt, x.steps = r.Last-r.First, s.tuning.FineMs, 0, nil
			samples = append(samples, x)
		}
	}
	return samples
}

// sampleOf is not ok if a prompt's size is in doubt.
func (s *Schedule) sampleOf(from, to int, finished [][]*Request) (x sample, ok bool) {
	x = sample{ms: s.Steps[to-1].End - s.Steps[from].Start, steps: s.Steps[from:to]}
	ok = true
	for i := from; i < to; i++ {
		x.addStep(&s.Steps[i], 1)
		for _, r := range finished[i] {
			x.addPrompt(r)
			ok = ok && r.hasKnownPrompt()
			// A prompt that had to wait may have been begun earlier, and one that was counted may lie elsewhere.
			if r.Sight == Whole || (s.Model.Preempts && r.Reached < s.Steps[max(from-s.tuning.AbsentSteps, 0)].Start) {
				x.doubt = s.tuning.MostError
			}
		}
	}
	return x, ok
}

func (m *Model) fitCosts(samples []sample) {
	if !slices.ContainsFunc(samples, func(x sample) bool { return x.amounts[termFront] == 0 }) {
		return
	}
	m.Bends = nil
	m.take(regress(samples))
	m.fitBends(samples)
	for i := range samples {
		for _, step := range samples[i].steps {
			samples[i].ms -= m.bendMs(int(step.Decoding))
		}
	}
	costs := regress(samples)
	m.take(costs)

	var errors, sureErrors []float64
	m.LeastBatch, m.MostBatch = math.MaxInt, 0
	for _, x := range samples {
		promptMs := costs[termPromptTokens]*x.amounts[termPromptTokens] + costs[termAttended]*x.amounts[termAttended]
		if promptMs > Tuned().IdleMs {
			errors = append(errors, math.Abs(x.ms-predict(costs, &x))/promptMs)
			if x.doubt == 0 {
				sureErrors = append(sureErrors, errors[len(errors)-1])
			}
		}
		if x.amounts[termFront] == 0 && x.amounts[termSteps] > 0 {
			batch := max(int(math.Round(x.amounts[termRequests]/x.amounts[termSteps])), 1)
			m.LeastBatch, m.MostBatch = min(m.LeastBatch, batch), max(m.MostBatch, batch)
		}
	}
	m.LeastBatch = min(m.LeastBatch, m.MostBatch)
	m.PromptError = Tuned().MostError
	if len(sureErrors) >= Tuned().Evidence {
		errors = sureErrors
	}
	if len(errors) >= Tuned().Evidence {
		m.PromptError = min(max(Quantile(errors, Tuned().Most), Tuned().LeastError), Tuned().MostError)
	}
}

func (m *Model) take(costs [terms]float64) {
	m.FixedMs, m.RequestMs, m.ContextMs = costs[termSteps], costs[termRequests], costs[termContext]
	m.FrontMs = costs[termFront]
	m.takePromptCosts(costs)
}

func (m *Model) takePromptCosts(costs [terms]float64) {
	m.PromptTokenMs, m.AttentionMs = costs[termPromptTokens]+soonestDoubling*costs[termAttended], costs[termAttended]
}

// fitBends takes the median distance from the line, for each batch that enough steps had.
func (m *Model) fitBends(samples []sample) {
	byBatch := map[int][]float64{}
	for _, x := range samples {
		for _, step := range x.steps {
			batch := int(step.Decoding)
			if x.onlyDecodes() {
				byBatch[batch] = append(byBatch[batch], step.Ms()-m.StepMs(batch, step.Context))
			}
		}
	}
	for _, batch := range slices.Sorted(maps.Keys(byBatch)) {
		if len(byBatch[batch]) >= Tuned().Evidence*Tuned().AbsentSteps {
			m.Bends = append(m.Bends, Bend{batch, Quantile(byBatch[batch], 0.5)})
		}
	}
}
