package model

import "slices"

// Limit is what an engine was short of while requests waited.
type Limit uint8

// The limits.
const (
	NoLimit Limit = iota // nothing shows that the engine could not have taken another request
	Unknown              // it ran as many as it ever did, which may have filled its slots or its memory
	Slots
	Memory
	StepTokens // its steps were taken up by other prompts
	Limits     // the number of them
)

func (l Limit) String() string {
	return [Limits]string{"", "unknown", "slots", "memory", "step_tokens"}[l]
}

// MarshalText implements encoding.TextMarshaler.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// countRequests gives each step the requests that ran in it, and those that waited.
func (s *Schedule) countRequests() {
	for i, r := range slices.Backward(s.Requests) {
		c := &s.Courses[i]
		if r.Sight == Refused {
			continue
		}
		c.From, c.To = s.Indexes(Span{c.Began, max(c.Last, c.First)})
		for j := c.From - 1; j >= 0 && s.middles[j] > r.Reached; j-- {
			s.countWaiting(i, &s.Steps[j])
		}
		growth := s.Growth(i)
		for j := c.From; j < c.To; j++ {
			step := &s.Steps[j]
			if c.IsAbsent(step) {
				s.countWaiting(i, step)
				continue
			}
			step.Running++
			step.Held -= min(c.Prefix, float64(step.prefix)) // another request holds that already
			step.prefix = max(step.prefix, float32(c.Prefix))
			if step.End > c.First {
				step.Held += growth.At(step.End)
			} else {
				step.Held += float64(r.Prompt)
			}
		}
	}
}

func (s *Schedule) countWaiting(request int, step *Step) {
	if r := s.Requests[request]; r.Sight != Opaque && step.Start > r.Reached+s.Model.FrontMs+s.tuning.JitterMs {
		step.Waiting++
		step.next = int32(request)
	}
}

// needed is the memory that a step would have taken with the first of the requests that waited.
func (s *Schedule) needed(step *Step) float64 {
	return step.Held + s.Tokens(int(step.next), step.End) - min(s.Courses[step.next].Prefix, float64(step.prefix))
}

// isReading reports whether a step and the next both read prompts, as they do while prompts queue for the steps' tokens.
func (s *Schedule) isReading(i int) bool {
	return s.Steps[i].WorkMs > 0 && i+1 < len(s.Steps) && s.Steps[i+1].WorkMs > 0
}

func (s *Schedule) findLimits() {
	m := s.Model
	most := s.mostRunning()
	for i := range s.Steps {
		step := &s.Steps[i]
		switch {
		case step.Decoding == 0 && step.WorkMs > 0:
			step.Limit = StepTokens // another slot would have waited for the prompt too
		case m.Slots > 0 && int(step.Running) >= m.Slots:
			step.Limit = Slots
		case m.CacheTokens > 0 && !s.isFine(step) && s.isLongQueue(step) && step.Held >= s.tuning.FullStep*float64(m.CacheTokens):
			step.Limit = Memory
		case !s.isFine(step) && step.Waiting > 0 && most > s.tuning.ManyPrompts && float64(step.Running) >= s.tuning.FullStep*float64(most):
			// Nothing shows that its steps were full, and it was about as full as it ever got.
			step.Limit = Unknown
			if m.Slots > 0 {
				step.Limit = Slots
			}
		case s.isReading(i) || s.isFull(step):
			step.Limit = StepTokens
		case step.Waiting == 0:
		case m.CacheTokens > 0 && !m.Bypassed && (s.isFine(step) || s.needed(step) >= s.tuning.FullCache*float64(m.CacheTokens)):
			step.Limit = Memory
		case int(step.Running) >= most || m.Bypassed:
			step.Limit = Unknown
		}
	}
}

// isLongQueue serves where single steps do not show. There, a few requests seem to wait whenever the model is a little off.
func (s *Schedule) isLongQueue(step *Step) bool {
	return float64(step.Waiting) >= s.tuning.CountError*float64(step.Running)
}

// mostRunning goes by the requests that decoded, since a prompt's start is a guess. It leaves out the few steps in which
// those that were not streamed may have been miscounted.
func (s *Schedule) mostRunning() int {
	var ran, held []int // the steps, by the number that ran in them: all, and those for which others waited
	for i := range s.Steps {
		step := &s.Steps[i]
		running := int(step.Decoding)
		for running >= len(ran) {
			ran, held = append(ran, 0), append(held, 0)
		}
		ran[running] += int(step.Count)
		held[running] += int(step.Count * min(step.Waiting, 1))
	}
	most := len(ran) - 1
	for top := most; top > 1 && top > len(ran)-1-s.tuning.Evidence; top-- {
		if float64(ran[top]) > s.tuning.StrayShare*float64(slices.Max(held[max(top-s.tuning.Evidence, 0):top])) {
			break
		}
		most = top - 1
	}
	return most
}

// mostHeld is the most tokens that so many requests, or fewer, kept in memory.
func (s *Schedule) mostHeld(running int) (tokens float64) {
	for i := range s.Steps {
		// A prompt that is being read holds only a part of its tokens, so its step does not show that all of them fit.
		if step := &s.Steps[i]; step.WorkMs == 0 && int(step.Running) <= running {
			tokens = max(tokens, step.Held)
		}
	}
	return tokens
}

// waits counts the passes that read no prompt although requests waited.
type waits struct {
	atMost     float64   // that ran the most requests
	withMemory float64   // of those, that had room for the next one's tokens
	below      []float64 // the memory that each of the others would have needed
	released   float64   // of those, that were about full, or whose wait ended as another request did
	roomy      float64   // of those, that had both a slot and memory to spare
	keptOut    map[int32]bool
	// An engine may meet both limits. The rarer one shows in the waits during which the other was far from met.
	onlySlots, onlyMemory float64
	tight                 float64 // all passes with a cache that was about full, whether any request waited or not
}

func (s *Schedule) countWaits(most int, mostHeld float64) waits {
	w := waits{keptOut: map[int32]bool{}}
	endsAtRelease := false
	for i := len(s.Steps) - 2; i >= 0; i-- {
		step := &s.Steps[i]
		passes := float64(step.Count)
		w.tight += passes * oneIf(step.Held >= s.tuning.FullCache*mostHeld)
		first := s.Requests[step.next]
		waitedMs := step.End - step.passMs() - first.Reached
		if step.Waiting == 0 || waitedMs < s.tuning.IdleMs || step.Running == 0 || s.isReading(i) {
			continue
		}
		if s.isFine(step) && step.WorkMs == 0 && !s.isEven(step) { // it may have read a prompt after all
			continue
		}
		if next := &s.Steps[i+1]; next.WorkMs > 0 || next.Waiting == 0 {
			endsAtRelease = next.Waiting == 0 && next.WorkMs == 0 || next.Decoding < max(step.Running, s.Steps[max(i-1, 0)].Running)
		}
		needed := s.needed(step)
		isFull := needed >= s.tuning.FullCache*mostHeld
		switch {
		case int(step.Running) >= most:
			w.atMost += passes
			w.withMemory += passes * oneIf(needed <= mostHeld)
			w.onlySlots += passes * oneIf(!isFull)
		case s.isFine(step) || (step.Seen() && s.isLongQueue(step)):
			for range step.Count {
				w.below = append(w.below, needed)
			}
			if !isFull && s.isFine(step) && s.isEven(step) && first.Prompt > 0 && waitedMs >= s.tuning.LossMs {
				w.roomy += passes
				w.keptOut[step.next] = true
			}
			w.onlyMemory += passes * oneIf(needed > mostHeld && float64(step.Running) <= s.tuning.Most*float64(most))
			w.released += passes * oneIf(isFull || (endsAtRelease && s.isFine(step)))
		}
	}
	return w
}

// fitLimits finds what the engine was short of. It was out of slots or of memory if waits ended as other requests did.
func (s *Schedule) fitLimits(m *Model) {
	most := s.mostRunning()
	mostHeld := s.mostHeld(most)
	w := s.countWaits(most, mostHeld)
	least, below := float64(s.tuning.Evidence*s.tuning.AbsentSteps), float64(len(w.below))

	// Requests that wait while the engine seems to have room are behind others that tokwire does not see. Those that it
	// saw are then not all that filled the engine.
	m.Bypassed = s.hasStrayPrompts() || (len(w.keptOut) >= s.tuning.Evidence && w.roomy > (1-s.tuning.Most)*(w.atMost+below))
	m.Slots, m.CacheTokens = 0, 0
	forSlots := !m.Preempts || w.onlySlots >= least || (w.withMemory >= least && w.atMost > below)
	if !m.Bypassed && w.atMost >= least && forSlots {
		m.Slots = most
	}
	// The cache held what ran, and was too small for the next request as well. In a long busy time a few steps always look so.
	areEnough := below >= max(least, s.tuning.ShortShare*w.tight) && (below >= w.atMost/2 || w.onlyMemory >= least)
	if !m.Bypassed && m.Preempts && areEnough && w.released > s.tuning.Most*below {
		m.CacheTokens = int(min(Quantile(w.below, 0.5), mostHeld))
	}

	if s.Model.MostBatch > 0 { // the first guess knows no prompt's tokens
		m.StepTokens, m.ChunkTokens = s.fitStepTokens(), s.fitChunkTokens()
		if float64(m.StepTokens)*s.tuning.Most < float64(m.ChunkTokens) { // those steps were not full
			m.StepTokens = 0
		}
	}
}

// fitStepTokens takes the steps after which a prompt was left half read. They were full, if no step read much more.
func (s *Schedule) fitStepTokens() int {
	var all, full []float64
	for i := range s.Steps {
		step := &s.Steps[i]
		if step.WorkMs == 0 || !s.isFine(step) {
			continue
		}
		tokens := s.tokensIn(step)
		all = append(all, tokens*(1-s.tuning.JitterMs/step.WorkMs)) // jitter is much of a short read
		if s.leavesHalfRead(step) {
			full = append(full, tokens)
		}
	}
	tokens := Quantile(full, 0.5)
	if len(full) < s.tuning.Evidence || tokens < s.tuning.Most*Quantile(all, 0.98) {
		return 0
	}
	return int(tokens)
}

func (s *Schedule) tokensIn(step *Step) float64 {
	return float64(step.Decoding) + float64(step.readTokens)
}

func (s *Schedule) leavesHalfRead(step *Step) bool {
	return slices.ContainsFunc(step.Reads, func(read Read) bool {
		return s.Requests[read.Request].Sight == Timed && step.End < s.Courses[read.Request].First-s.tuning.JitterMs
	})
}

func (s *Schedule) isFull(step *Step) bool {
	return s.Model.StepTokens > 0 && s.tokensIn(step) >= s.tuning.FullStep*float64(s.Model.StepTokens)
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Quantile sorts the values. It is 0 without any.
func Quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)-1)+0.5)]
}
