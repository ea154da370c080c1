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
	m, _ := (&Fitter{Expected: profile.Schedule}).Fit(requests)
	return m
}

// Fitter follows one engine from each window of its requests to the next.
type Fitter struct {
	Expected engines.Schedule
	// Latest is the engine's model so far, or nil. Starting from it saves most of the work.
	Latest *Model
	// GiveWay is called between the short stages of a fit, unless it is nil.
	GiveWay func()
	// SeeksHits lets the model estimate the cached tokens of an engine that reports none.
	SeeksHits bool

	room room
	// These are the window's requests with the hits that their records have, and with the likely ones. likely is nil
	// unless there is a choice.
	recorded, likely []*Request
}

// Fit takes requests in the order of their sending. It also returns their schedule, if they share one, which is valid until
// the next call.
func (f *Fitter) Fit(requests []*Request) (*Model, *Schedule) {
	m, rounds := firstGuess(requests), Tuned().Rounds
	shared, several := shareASchedule(requests, f.Expected)
	shared = shared && m.FixedMs > 0 // without the time of a token, no step can be rebuilt
	if shared && f.Latest != nil && f.Latest.Shared && f.Latest.suits(m) {
		guess := m
		m, rounds = new(*f.Latest), 1
		m.UsualStepMs, m.TokensPerStep = guess.UsualStepMs, guess.TokensPerStep
	}
	m.Shared, m.Several, m.Preempts = shared, several, !f.Expected.FixedSlots
	if !shared {
		m.fitApart(requests)
		f.Latest = m
		return m, nil
	}
	f.recorded, f.likely = requests, nil
	if f.SeeksHits && mayHideHits(requests) {
		f.likely, f.recorded = assumeHits(requests)
	}
	m.HidesHits = f.likely != nil && (m.HidesHits || m.MostBatch == 0) // the first guess is that it has a cache, as most do
	s := f.rebuild(m)
	for range rounds {
		better := f.refit(s)
		if s.agreesWith(better) {
			break
		}
		s = f.rebuild(better)
	}
	f.Latest = s.Model
	return s.Model, s
}

func (f *Fitter) requests(hidesHits bool) []*Request {
	if hidesHits {
		return f.likely
	}
	return f.recorded
}

// refit returns the model that suits the steps best.
func (f *Fitter) refit(s *Schedule) *Model {
	m, misfit := s.refitCosts()
	if f.likely != nil {
		other := *s
		other.Requests = f.requests(!m.HidesHits)
		if otherwise, otherMisfit := other.refitCosts(); otherMisfit < misfit {
			otherwise.HidesHits = !m.HidesHits
			m = otherwise
		}
	}
	s.fitLimits(m)
	m.PrefixTokens = s.meanPrefix()
	return m
}

// refitCosts also returns how far the model is from the samples, summed as shares.
func (s *Schedule) refitCosts() (m *Model, misfit float64) {
	m = new(*s.Model)
	samples := s.samples()
	misfit = m.fitCosts(samples)
	if !slices.ContainsFunc(samples, func(x sample) bool { return x.amounts[termPromptTokens] > 0 }) {
		m.PromptTokenMs = quickestTokenMs(s.Requests)
	}
	return m, misfit
}

// agreesWith reports whether another model would lay out about the same steps.
func (s *Schedule) agreesWith(other *Model) bool {
	m := s.Model
	var baseMs, baseOffMs, workMs, workOffMs float64
	for i := 0; i < len(s.Steps); i += 1 + len(s.Steps)/mostTrials {
		step := &s.Steps[i]
		ms := m.StepMs(int(step.Decoding), step.Context)
		baseMs += ms
		baseOffMs += math.Abs(other.StepMs(int(step.Decoding), step.Context) - ms)
	}
	for i, r := range s.Requests {
		workMs += s.costMs(i)
		workOffMs += math.Abs(other.PromptMs(int(r.Cached), int(r.Prompt)) - s.costMs(i))
	}
	near := func(a, b int) bool { return math.Abs(float64(a-b)) <= s.tuning.LeastError*float64(a) }
	sameCosts := baseOffMs <= s.tuning.LeastError*baseMs && workOffMs <= s.tuning.LeastError*workMs
	sameError := math.Abs(other.PromptError-m.PromptError) <= s.tuning.CountError*m.PromptError
	sameLimits := m.Slots == other.Slots && near(m.CacheTokens, other.CacheTokens) && m.Bypassed == other.Bypassed
	sameReading := near(m.StepTokens, other.StepTokens) && near(m.ChunkTokens, other.ChunkTokens) && m.HidesHits == other.HidesHits
	return m.MostBatch > 0 && sameCosts && sameError && sameLimits && sameReading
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

func (m *Model) fitCosts(samples []sample) (misfit float64) {
	if !slices.ContainsFunc(samples, func(x sample) bool { return x.amounts[termFront] == 0 }) {
		return 0
	}
	m.Bends = nil
	m.take(regress(samples))
	m.fitBends(samples)
	for i := range samples {
		for j := range samples[i].steps {
			step := &samples[i].steps[j]
			samples[i].ms -= float64(step.Count) * m.bendMs(int(step.Decoding))
		}
	}
	costs := regress(samples)
	m.take(costs)

	var errors, sureErrors []float64
	m.LeastBatch, m.MostBatch = math.MaxInt, 0
	for _, x := range samples {
		promptMs := costs[termPromptTokens]*x.amounts[termPromptTokens] + costs[termAttended]*x.amounts[termAttended]
		misfit += math.Abs(x.ms-predict(&costs, &x)) / max(x.ms, predict(&costs, &x), Tuned().IdleMs)
		if promptMs > Tuned().IdleMs {
			errors = append(errors, math.Abs(x.ms-predict(&costs, &x))/promptMs)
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
	return misfit
}

func (m *Model) take(costs [terms]float64) {
	m.FixedMs, m.RequestMs, m.ContextMs = costs[termSteps], costs[termRequests], costs[termContext]
	m.FrontMs = costs[termFront]
	m.takePromptCosts(costs)
}

func (m *Model) takePromptCosts(costs [terms]float64) {
	m.PromptTokenMs, m.AttentionMs = costs[termPromptTokens]+soonestDoubling*costs[termAttended], costs[termAttended]
}

// fitBends takes the median distance from the line, for each batch that enough steps had. It prefers the steps for which
// nobody waited: the others may all have read prompts, and a model that takes that time for the batch's confirms itself.
func (m *Model) fitBends(samples []sample) {
	all, unawaited := map[int][]float64{}, map[int][]float64{}
	least := Tuned().Evidence * Tuned().AbsentSteps
	for i := range samples {
		x := &samples[i]
		for j := 0; j < len(x.steps) && x.onlyDecodes() && x.doubt == 0; j++ {
			step := &x.steps[j]
			batch := int(step.Decoding)
			ms := step.passMs() - m.StepMs(batch, step.Context)
			for range min(int(step.Count), least) {
				all[batch] = append(all[batch], ms)
				if step.Waiting == 0 {
					unawaited[batch] = append(unawaited[batch], ms)
				}
			}
		}
	}
	for _, batch := range slices.Sorted(maps.Keys(all)) {
		distances := all[batch]
		if len(distances) < least {
			continue
		}
		if len(unawaited[batch]) >= Tuned().Evidence {
			distances = unawaited[batch]
		}
		m.Bends = append(m.Bends, Bend{batch, Quantile(distances, 0.5)})
	}
}
