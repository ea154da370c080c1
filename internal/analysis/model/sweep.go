package model

import (
	"cmp"
	"math"
	"slices"
)

// sweeper walks the steps backwards. In that direction all is known in time: a request's end says how many steps it
// decoded in, and its first token says that its prompt lies just before.
type sweeper struct {
	*Schedule
	// These three are in order of time, and taken from the end.
	beats  []beat
	events []event
	marks  []float64 // at which a request begins or ceases to wait, so that steps are not joined across them

	streams  int32     // that are decoding
	context  Growth    // of those
	decoders []decoder // that were not streamed
	readers  []reader  // the latest to be sent first, since an engine serves the earliest first
}

// event is a time at which the sweep meets a request.
type event struct {
	at      float64
	request int32
	kind    eventKind
}

type eventKind uint8

const (
	lastToken eventKind = iota
	firstToken
	suspended
	resumed // after an absence, for which its context is computed again
)

type decoder struct {
	request  int
	steps    float64 // still to be counted
	earliest float64 // that it can have begun a step of its answer
}

// reader is a prompt that is being laid over the steps.
type reader struct {
	request  int
	owedMs   float64 // of its predicted time
	marginMs float64 // by which the prediction may be off
	extraMs  float64 // that it may take beyond it, if no other prompt wants the time
	begun    bool    // it has had its last step
	resumed  bool
}

func (s *Schedule) sweep() {
	w := sweeper{Schedule: s, beats: s.room.beats}
	w.listEvents()
	s.Steps = slices.Grow(s.room.steps[:0], len(w.beats)+4*len(s.Requests))
	for now := math.Inf(1); len(w.beats)+len(w.events)+len(w.decoders)+len(w.readers) > 0; {
		floor := math.Inf(-1)
		if len(w.beats) > 0 {
			floor = w.beats[len(w.beats)-1].End
		}
		if int(w.streams)+len(w.decoders)+len(w.readers) == 0 {
			now = min(now, max(floor, w.nextEvent()))
		}
		s.Steps = append(s.Steps, Step{Span: Span{now, now}, Count: 1})
		step := &s.Steps[len(s.Steps)-1]
		if now-floor <= s.tuning.JitterMs {
			w.takeBeat(step)
		} else {
			w.makeUp(step, floor)
		}
		now = step.Start
		if step.Ms() <= 0 || (!step.Seen() && step.Decoding == 0 && len(step.Reads) == 0) {
			s.Steps = s.Steps[:len(s.Steps)-1]
		}
	}
	slices.Reverse(s.Steps)
	s.middles = slices.Grow(s.room.middles[:0], len(s.Steps))
	for i := range s.Steps {
		s.middles = append(s.middles, s.Steps[i].Middle())
	}
	s.room.steps, s.room.middles = s.Steps, s.middles
}

func (w *sweeper) listEvents() {
	w.events = slices.Grow(w.room.events[:0], 2*len(w.Requests))
	w.marks = make([]float64, 0, len(w.Requests))
	for i, r := range w.Requests {
		c, request := &w.Courses[i], int32(i)
		if r.Sight == Timed {
			w.events = append(w.events, event{r.First, request, firstToken})
		}
		if r.Sight >= Whole {
			w.events = append(w.events, event{c.Last, request, lastToken})
		}
		for _, absence := range c.Absences {
			if absence.End <= c.Last {
				w.events = append(w.events, event{absence.Start, request, suspended}, event{absence.End, request, resumed})
			}
		}
		w.marks = append(w.marks, r.Reached+w.Model.FrontMs+w.tuning.JitterMs)
		if r.GivenUp || r.Sight < Whole {
			w.marks = append(w.marks, r.End)
		}
	}
	slices.SortFunc(w.events, func(a, b event) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Or(cmp.Compare(a.request, b.request), cmp.Compare(b.kind, a.kind))
	})
	slices.Sort(w.marks)
	w.room.events = w.events
}

// takeBeat takes the last step that a stream saw, and those before it that were just the same.
func (w *sweeper) takeBeat(step *Step) {
	b := &w.beats[len(w.beats)-1]
	step.End = b.End
	step.Start = b.takeLast(1)
	step.withinMs, step.usualMs, step.promptOnly = b.withinMs, b.usualMs, b.promptOnly
	w.takeSeen(step)
	if b.count > 0 && step.WorkMs == 0 && (step.spareMs() < w.clearMs(step) || step.usualMs == 0) {
		step.Start = b.takeLast(w.repeat(step, b.Start))
	}
	if b.count == 0 {
		w.beats = w.beats[:len(w.beats)-1]
	}
}

// repeat makes a step that only decodes stand for as many before it as nothing happened in. It returns how many those are.
func (w *sweeper) repeat(step *Step, floor float64) int32 {
	for len(w.marks) > 0 && w.marks[len(w.marks)-1] >= step.End {
		w.marks = w.marks[:len(w.marks)-1]
	}
	if len(w.readers) > 0 {
		return 0
	}
	floor = max(floor, w.nextEvent()-step.Ms()/4)
	if len(w.marks) > 0 {
		floor = max(floor, w.marks[len(w.marks)-1])
	}
	const rounding = 1e-6
	more := min((step.Start-floor)/step.Ms()+rounding, mostTokens)
	for _, d := range w.decoders {
		more = min(more, d.steps, (step.Start-d.earliest)/step.Ms())
	}
	if more < 1 {
		return 0
	}
	more = math.Floor(more)
	for i := range w.decoders {
		w.decoders[i].steps -= more
	}
	step.Count += int32(more)
	step.BaseMs *= more + 1
	step.Context = max(step.Context-more/2*float64(step.Decoding), 0)
	return int32(more)
}

func (w *sweeper) nextEvent() float64 {
	if len(w.events) == 0 {
		return math.Inf(-1)
	}
	return w.events[len(w.events)-1].at
}

// enter takes in the requests whose events lie after a time, which belong to the step, and counts its batch.
func (w *sweeper) enter(step *Step, after float64) {
	for len(w.events) > 0 && w.nextEvent() >= after {
		w.meet(w.events[len(w.events)-1])
		w.events = w.events[:len(w.events)-1]
	}
	if w.streams == 0 {
		w.context = Growth{} // of rounding errors
	}
	step.Decoding, step.Context = w.streams, max(w.context.At(after), 0)
	kept := w.decoders[:0]
	for _, d := range w.decoders {
		// Its steps have all been counted, or there is no time left for more.
		if d.steps < 1 || step.Start < d.earliest {
			c := &w.Courses[d.request]
			c.First = min(step.End, c.Last)
			c.Began = c.First
			w.addReader(d.request, false)
			continue
		}
		if !step.promptOnly {
			d.steps--
		}
		step.Decoding++
		step.Context += float64(w.Requests[d.request].Prompt) + d.steps
		kept = append(kept, d)
	}
	w.decoders = kept
	if !step.promptOnly {
		step.BaseMs = w.Model.StepMs(int(step.Decoding), step.Context)
	}
}

func (w *sweeper) meet(e event) {
	i := int(e.request)
	r := w.Requests[i]
	switch {
	case r.Sight == Whole:
		steps := math.Round(float64(r.Later) / max(w.Model.TokensPerStep, 1))
		w.decoders = append(w.decoders, decoder{i, steps, r.Reached + w.Model.FixedMs + w.costMs(i)*(1-w.Model.PromptError)})
	case e.kind == lastToken || e.kind == suspended:
		w.streams++
		w.context.add(w.Growth(i), 1)
	default:
		w.streams--
		w.context.add(w.Growth(i), -1)
		if e.kind == firstToken || w.Model.Preempts {
			w.addReader(i, e.kind == resumed)
		}
	}
}

func (w *sweeper) addReader(request int, resumed bool) {
	r := w.Requests[request]
	costMs := w.costMs(request)
	added := reader{request: request, owedMs: costMs, marginMs: w.Model.PromptError * costMs, resumed: resumed}
	added.extraMs = w.tuning.Stretch * w.Model.PromptError * (costMs + w.tuning.PauseMs/2)
	switch {
	case r.Prompt == 0 || r.MayHaveMissed || w.Model.MostBatch == 0: // the last is a first guess
		added.extraMs = math.Inf(1)
	case w.Model.Bypassed: // the rest may be a prompt that tokwire did not see
		added.extraMs = w.tuning.CountError * costMs
	case w.Model.HidesHits: // it may have missed
		added.extraMs += w.Model.PromptMs(0, int(r.Cached))
	case r.ReadMs > 0:
		added.extraMs = max(added.extraMs, float64(r.ReadMs)-costMs)
	}
	i, _ := slices.BinarySearchFunc(w.readers, request, func(r reader, request int) int { return cmp.Compare(request, r.request) })
	w.readers = slices.Insert(w.readers, i, added)
}

// takeSeen shares a step's spare time among the prompts: first as predicted, and then what is left.
func (w *sweeper) takeSeen(step *Step) {
	w.enter(step, step.Middle())
	if len(w.readers) == 0 {
		return
	}
	w.readers = slices.DeleteFunc(w.readers, func(r reader) bool {
		cameLater := w.Requests[r.request].Reached > step.Start+w.tuning.JitterMs
		return r.begun && cameLater && w.drop(r)
	})
	spareMs := max(step.spareMs(), 0)
	isClear := spareMs >= w.clearMs(step)
	// A record smooths over a step that was only a little longer, so such a prompt is placed unseen.
	hiddenMs := 2 * float64(step.withinMs)
	for i := range w.readers {
		r := &w.readers[i]
		switch {
		case r.begun && r.owedMs <= r.marginMs:
		case r.owedMs-(spareMs-step.WorkMs) <= hiddenMs && (!r.begun || isClear || !w.isFine(step)):
			// It must be done by the time that the sweep comes to its arrival.
			share := min(max(w.tuning.ReadShare, r.owedMs/max(step.End-w.Requests[r.request].Reached, 1)), 1)
			w.give(step, r, min(w.dueMs(r), max(spareMs, share*step.Ms())-step.WorkMs))
		case isClear || !r.begun:
			w.give(step, r, min(w.dueMs(r), spareMs-step.WorkMs))
		}
	}
	if leftMs := spareMs - step.WorkMs; leftMs >= w.clearMs(step) && step.usualMs > 0 && len(w.readers) > 0 {
		// The model is most likely to be wrong about the largest.
		r := &w.readers[0]
		for i := range w.readers {
			if w.readers[i].extraMs > r.extraMs {
				r = &w.readers[i]
			}
		}
		w.give(step, r, min(leftMs, r.owedMs+r.extraMs))
	}
	w.keepReaders(step)
}

// keepReaders drops the prompts that cannot have had any of the steps before this one.
func (w *sweeper) keepReaders(step *Step) {
	first := -1 // to be sent, of the prompts that end in this step
	for _, r := range w.readers {
		if !r.begun && !r.resumed {
			first = r.request
		}
	}
	errorMs := w.tuning.Stretch * w.Model.PromptError * step.WorkMs
	kept := w.readers[:0]
	for _, r := range w.readers {
		served := slices.ContainsFunc(step.Reads, func(read Read) bool { return read.Request == r.request })
		// A full step gives whatever its last prompt leaves to the next in line, however little.
		if r.begun && !served && first >= 0 && first < r.request && w.isFull(step) {
			served = w.Courses[r.request].Began <= step.End
		}
		crowdedOut := step.WorkMs >= w.clearMs(step) && r.owedMs > r.marginMs
		goesOn := !r.begun || served || crowdedOut
		cameAfter := first >= 0 && r.request > first && w.isFine(step)
		w.begin(step, &r, served)
		switch {
		case cameAfter && r.owedMs <= errorMs:
			// It had its turn only once the first was done, so what it lacks is the model's error.
		case cameAfter && w.mustHaveWaited(r.request, first):
			w.drop(r)
		case goesOn:
			kept = append(kept, r)
		default:
			w.drop(r)
		}
	}
	w.readers = kept
}

// mustHaveWaited reports whether none of a prompt can have been read before an earlier one was done. An engine with
// fixed slots reads them side by side, and requests that were sent together may have reached it in the other order.
func (w *sweeper) mustHaveWaited(request, earlier int) bool {
	before := w.Requests[earlier]
	return w.inOrder && before.Sight == Timed && w.Requests[request].Sent-before.Sent > w.tuning.IdleMs
}

func (w *sweeper) give(step *Step, r *reader, ms float64) {
	if ms <= 0 {
		return
	}
	w.addRead(step, r.request, ms)
	r.extraMs -= max(ms-r.owedMs, 0)
	r.owedMs = max(r.owedMs-ms, 0)
}

// begin makes a step the first of a request, as far as the sweep has come.
func (w *sweeper) begin(step *Step, r *reader, served bool) {
	c := &w.Courses[r.request]
	if !r.resumed && (served || !r.begun) {
		c.Began = min(max(step.Start, w.Requests[r.request].Reached), c.First)
	}
	r.begun = true
}

// drop notes what the steps did not show of a prompt. It is always true.
func (w *sweeper) drop(r reader) bool {
	if r.owedMs > r.marginMs && !w.Requests[r.request].mayBeCached {
		w.Courses[r.request].owedMs = r.owedMs
	}
	return true
}

// makeUp fills in the step that the model expects to end at a time when no stream ran. It reaches no further back than
// the floor, or than any other time at which a step is known to have ended.
func (w *sweeper) makeUp(step *Step, floor float64) {
	end := step.End
	w.readers = slices.DeleteFunc(w.readers, func(r reader) bool {
		return r.begun && (r.owedMs <= r.marginMs || w.Requests[r.request].Reached >= end) && w.drop(r)
	})
	w.enter(step, end-w.tuning.JitterMs)
	floor = max(floor, w.nextEvent())
	slackMs := step.BaseMs / 2
	if len(w.readers) == 0 {
		if step.Decoding == 0 {
			return
		}
		step.Start = end - max(step.BaseMs, 1.0/mostStepsInMs)
		// A stream with no record of its steps needs none made up one by one.
		if step.Start-floor < slackMs || len(w.decoders) == 0 {
			step.Start = floor
			step.BaseMs = step.Ms()
			return
		}
		more := w.repeat(step, floor+slackMs)
		step.Start -= step.Ms() * float64(more)
		return
	}

	r := &w.readers[0]
	floor = min(max(floor, w.Requests[r.request].Reached), end)
	readMs := min(r.owedMs, w.fullStepMs(r.request))
	if step.Decoding == 0 && readMs == r.owedMs {
		slackMs += r.extraMs + w.Model.FrontMs
	}
	step.Start = end - step.BaseMs - readMs
	if step.Start-floor < slackMs {
		step.Start = floor
	}
	// The floor may have cut the step short.
	step.BaseMs = min(step.BaseMs, step.Ms()*step.BaseMs/max(step.BaseMs+readMs, 1))
	w.give(step, r, step.spareMs())
	w.begin(step, r, true)
	if r.owedMs <= r.marginMs+w.tuning.JitterMs || step.Ms() == 0 {
		w.readers = w.readers[1:]
	}
}

// fullStepMs is about the most time that one step can give to a prompt.
func (w *sweeper) fullStepMs(request int) float64 {
	r := w.Requests[request]
	if w.Model.StepTokens == 0 || r.Prompt == r.Cached {
		return math.Inf(1)
	}
	return w.costMs(request) * float64(w.Model.StepTokens) / float64(r.Prompt-r.Cached)
}
