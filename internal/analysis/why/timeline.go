package why

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// slowSteps is a run of like steps in which the engine had time for something other than decoding.
type slowSteps struct {
	span
	workBefore float64 // the sum of spareMs before it
	spareMs    float32 // its time beyond plain decoding
	steps      uint16
	witnesses  uint16 // the streams that saw just this run; 0 if no stream was there to see
}

func (s *slowSteps) stepMs() float64    { return s.ms() / float64(s.steps) }
func (s *slowSteps) workAfter() float64 { return s.workBefore + float64(s.spareMs) }

// timeline holds an engine's slow steps in order. Adding up their spare time gives a second clock, "work", which
// stands still while the engine only decodes. Prompts are placed on that.
type timeline []slowSteps

// index returns the first run that ends after t.
func (tl timeline) index(t float64) int {
	return sort.Search(len(tl), func(i int) bool { return tl[i].end > t })
}

func (tl timeline) at(t float64) (s *slowSteps, ok bool) {
	i := tl.index(t)
	if i == len(tl) || tl[i].start > t {
		return nil, false
	}
	return &tl[i], true
}

func (tl timeline) workAt(t float64) float64 {
	if len(tl) == 0 {
		return 0
	}
	s := &tl[min(tl.index(t), len(tl)-1)]
	return s.workBefore + float64(s.spareMs)*clamp((t-s.start)/s.ms(), 0, 1)
}

// workIn is the spare time between the step boundaries nearest to the ends of s.
func (tl timeline) workIn(s span) float64 { return tl.workAt(s.end) - tl.workAt(s.start) }

// timeAt is the inverse of workAt. Where the work clock stands still, it gives the end of that time.
func (tl timeline) timeAt(work float64) float64 {
	i := sort.Search(len(tl)-1, func(i int) bool { return tl[i].workAfter() > work })
	s := &tl[i]
	return s.start + s.ms()*clamp((work-s.workBefore)/float64(s.spareMs), 0, 1)
}

// stepAround returns the slow step that holds t, or an empty span at t.
func (tl timeline) stepAround(t float64) span {
	s, ok := tl.at(t)
	if !ok {
		return span{t, t}
	}
	start := s.start + math.Floor((t-s.start)/s.stepMs())*s.stepMs()
	return span{start, start + s.stepMs()}
}

// newTimeline joins what the streams saw with the times in which there was no stream to see a prompt being read.
func (e *engine) newTimeline() timeline {
	all := e.cutAtFirstTokens(e.witnessedSteps())
	e.chunkMs = e.usualChunkMs(all)
	all = append(all, e.unwitnessedSteps()...)
	slices.SortFunc(all, byStart)

	tl := all[:0]
	for _, s := range all {
		tl = tl.merge(s, e.toleranceMs)
	}
	for i := 1; i < len(tl); i++ {
		tl[i].workBefore = tl[i-1].workAfter()
	}
	return tl
}

// cutAtFirstTokens divides a silence that holds several steps, in which the engine read prompts and did not decode.
// It leaves the timeline out of order.
func (e *engine) cutAtFirstTokens(tl timeline) timeline {
	for i := range tl {
		if tl[i].steps > 1 {
			continue
		}
		for group := range e.prompts.doneIn(tl[i].inner(endToleranceMs(tl[i].span))).bySteps(e.toleranceMs) {
			before := tl[i]
			before.end = group[0].done
			before.spareMs *= float32(before.ms() / tl[i].ms())
			tl[i].start = before.end
			tl[i].spareMs -= before.spareMs
			tl = append(tl, before)
		}
	}
	return tl
}

// usualChunkMs is the length of the steps that come in runs, or 0 if there are none.
func (e *engine) usualChunkMs(tl timeline) float64 {
	var lengths []float64
	for _, s := range tl {
		if s.steps > 1 && s.stepMs() >= 2.5*e.stepAt(s.start) {
			lengths = append(lengths, s.stepMs())
		}
	}
	if len(lengths) == 0 {
		return 0
	}
	chunkMs := quantile(lengths, 0.75)
	// Two prompts of a size can make a run too. Then other steps are longer.
	longer := 0
	for _, s := range tl {
		if s.stepMs() > 1.5*chunkMs && e.decoding.starts.hasNear(s.end, e.toleranceMs) {
			longer++
		}
	}
	if longer > len(lengths)/2 {
		return 0
	}
	return chunkMs
}

func byStart(a, b slowSteps) int { return cmp.Compare(a.start, b.start) }

// witnessedSteps merges the streams' stalls. Every stream reports the same ones, so it merges as it goes, to save memory.
func (e *engine) witnessedSteps() (tl timeline) {
	var pending []slowSteps
	flush := func(until float64) {
		slices.SortFunc(pending, byStart)
		ripe := sort.Search(len(pending), func(i int) bool { return pending[i].start >= until })
		for _, s := range pending[:ripe] {
			tl = tl.merge(s, e.toleranceMs)
		}
		pending = slices.Delete(pending, 0, ripe)
	}

	limit := 1024
	for _, p := range e.prompts {
		r := e.requests[p.request]
		if !r.isWitness {
			continue
		}
		if len(pending) >= limit {
			flush(r.firstToken())
			limit = max(limit, 4*len(pending))
		}
		for _, s := range r.stalls {
			if spareMs := e.spareMs(r, s); s.kind == shared && spareMs > 0 {
				pending = append(pending, slowSteps{span: r.spanOf(s), spareMs: float32(spareMs), steps: uint16(s.gaps), witnesses: 1})
			}
		}
	}
	flush(math.Inf(1))
	return tl
}

// spareMs is a stall's lost time, or 0 if the batch had merely grown, or its tokens were only held back.
func (e *engine) spareMs(r *request, s stretch) float64 {
	stalled := r.spanOf(s)
	gaps := float64(s.gaps)
	usualMs := gaps * float64(r.usualGapMs)
	heldBack := s.lostMs() < (stalled.ms()-usualMs)/2 || float64(r.lateMs) > stalled.ms()/2 && stalled.ms() >= leastPauseMs
	if heldBack {
		return 0
	}
	if stalled.ms() > 8*usualMs {
		return s.lostMs()
	}
	stepMs := e.stepAt(stalled.middle())
	batchMs := max(gaps*stepMs, usualMs*stepMs/e.pace.stepMs(float64(r.batch)))
	if stalled.ms() < 1.5*batchMs {
		return 0
	}
	return min(s.lostMs(), stalled.ms()-batchMs)
}

// merge adds a run that starts no earlier than any before it. Of a run that overlaps the last, it adds only the rest.
func (tl timeline) merge(s slowSteps, toleranceMs float64) timeline {
	if len(tl) == 0 || s.start >= tl[len(tl)-1].end {
		return append(tl, s)
	}
	last := &tl[len(tl)-1]
	restMs := s.end - last.end
	if restMs <= toleranceMs || restMs < s.stepMs()/4 && s.start < last.end-toleranceMs {
		same := math.Abs(s.ms()-last.ms()) <= 2*toleranceMs+last.ms()/10
		if same && s.witnesses > 0 && last.witnesses < math.MaxUint16 {
			last.witnesses++
		}
		return tl
	}
	s.spareMs *= float32(restMs / s.ms())
	s.steps = uint16(max(math.Round(restMs/s.stepMs()), 1))
	s.start = last.end
	return append(tl, s)
}

// unwitnessedSteps gives the time before each first token in which no stream ran.
func (e *engine) unwitnessedSteps() (tl timeline) {
	witnessed := e.witnessedTime()
	// A prompt may have waited for a request's end. The end of one that decoded beside prompts says nothing of that.
	var ends instants
	for _, r := range e.requests {
		if r.hasFirstToken() && !r.isWitness && r.sight != detailed {
			ends = append(ends, r.lastToken())
		}
	}
	slices.Sort(ends)

	previous := math.Inf(-1)
	for group := range e.prompts.bySteps(e.toleranceMs) {
		done := group[0].done
		before := done - e.toleranceMs
		earliestSent := slices.MinFunc(group, func(a, b prompt) int { return cmp.Compare(a.sent, b.sent) }).sent
		unseen := span{max(earliestSent, previous, witnessed.latest(before), ends.latest(before)), done}
		previous = done
		if unseen.ms() > 1.5*e.toleranceMs {
			steps := 1.0
			if e.chunkMs > 0 {
				steps = clamp(math.Ceil(unseen.ms()/e.chunkMs-0.25), 1, math.MaxUint16)
			}
			spareMs := max(unseen.ms()-steps*e.pace.stepMs(1), unseen.ms()/4)
			tl = append(tl, slowSteps{span: unseen, spareMs: float32(spareMs), steps: uint16(steps)})
		}
	}
	return tl
}

// witnessedTime is the time in which a stream would have shown a slow step.
func (e *engine) witnessedTime() union {
	spans := make([]span, 0, len(e.requests))
	for _, r := range e.requests {
		if !r.isWitness {
			continue
		}
		from := r.firstToken()
		for _, s := range r.stalls {
			if s.kind != shared {
				spans = append(spans, span{from, r.spanOf(s).start})
				from = r.spanOf(s).end
			}
		}
		spans = append(spans, span{from, r.lastToken()})
	}
	return unionOf(spans)
}
