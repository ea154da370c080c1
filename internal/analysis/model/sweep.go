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
	events   []event // in order of time, and taken from the end
	decoders []decoder
	readers  []reader // the latest to be sent first, since an engine serves the earliest first
}

// event is a time at which the sweep meets a request.
type event struct {
	at      float64
	request int
	kind    eventKind
}

type eventKind uint8

const (
	lastToken eventKind = iota
	firstToken
	resumed // after an absence, for which its context is computed again
)

type decoder struct {
	request int
	steps   float64 // still to be counted, if it was not streamed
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

func (s *Schedule) sweep(seen []Step) {
	w := sweeper{Schedule: s}
	w.listEvents()
	s.Steps = make([]Step, 0, len(seen)+len(s.Requests))
	for now := math.Inf(1); len(seen)+len(w.events)+len(w.decoders)+len(w.readers) > 0; {
		floor := math.Inf(-1)
		if len(seen) > 0 {
			floor = seen[len(seen)-1].End
		}
		if len(w.decoders)+len(w.readers) == 0 {
			now = min(now, max(floor, w.nextEvent()))
		}
		var step Step
		if now-floor <= s.tuning.JitterMs {
			step, seen = seen[len(seen)-1], seen[:len(seen)-1]
			w.takeSeen(&step)
		} else {
			step = w.makeUp(now, floor)
		}
		if step.Ms() > 0 && (step.Seen() || step.Decoding > 0 || len(step.Reads) > 0) {
			s.Steps = append(s.Steps, step)
		}
		now = step.Start
	}
	slices.Reverse(s.Steps)
}

func (w *sweeper) listEvents() {
	for i, r := range w.Requests {
		c := &w.Courses[i]
		if r.Sight >= Whole {
			w.events = append(w.events, event{c.Last, i, lastToken})
		}
		if r.Sight == Timed {
			w.events = append(w.events, event{r.First, i, firstToken})
		}
		for _, absence := range c.Absences {
			if absence.End <= c.Last && w.Model.Preempts {
				w.events = append(w.events, event{absence.End, i, resumed})
			}
		}
	}
	slices.SortStableFunc(w.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
}

func (w *sweeper) nextEvent() float64 {
	if len(w.events) == 0 {
		return math.Inf(-1)
	}
	return w.events[len(w.events)-1].at
}

// enter takes in the requests whose events lie after a time, which belong to the step, and counts its batch.
func (w *sweeper) enter(step *Step, after float64) {
	for w.nextEvent() >= after && len(w.events) > 0 {
		e := w.events[len(w.events)-1]
		w.events = w.events[:len(w.events)-1]
		if e.kind == lastToken {
			steps := float64(w.Requests[e.request].Later) / max(w.Model.TokensPerStep, 1)
			w.decoders = append(w.decoders, decoder{e.request, math.Round(steps)})
		} else {
			w.addReader(e.request, e.kind == resumed)
		}
	}
	kept := w.decoders[:0]
	for _, d := range w.decoders {
		if w.decodes(&d, step, after) {
			kept = append(kept, d)
		}
	}
	w.decoders = kept
	if !step.promptOnly {
		step.BaseMs = w.Model.StepMs(int(step.Decoding), step.Context)
	}
}

// decodes adds a request to the step's batch. It is false once the sweep has come to the request's first token.
func (w *sweeper) decodes(d *decoder, step *Step, after float64) bool {
	r, c := w.Requests[d.request], &w.Courses[d.request]
	switch {
	case r.Sight == Timed && r.First >= after:
		return false
	case r.Sight == Timed:
		if !slices.ContainsFunc(c.Absences, func(s Span) bool { return s.Start < after && after <= s.End }) {
			step.Decoding++
			step.Context += w.Tokens(d.request, after)
		}
		return true
	case d.steps < 1 || step.Start-w.Model.FixedMs < r.Reached+w.costMs(d.request)*(1-w.Model.PromptError):
		// Its steps have all been counted, or there is no time left for more.
		c.First = min(step.End, r.End)
		c.Began = c.First
		w.addReader(d.request, false)
		return false
	}
	if !step.promptOnly {
		d.steps--
	}
	step.Decoding++
	step.Context += float64(r.Prompt) + d.steps
	return true
}

func (w *sweeper) addReader(request int, resumed bool) {
	r := w.Requests[request]
	costMs := w.costMs(request)
	added := reader{request: request, owedMs: costMs, marginMs: w.Model.PromptError * costMs, resumed: resumed}
	added.extraMs = w.tuning.Stretch * w.Model.PromptError * (costMs + w.tuning.PauseMs/2)
	switch {
	case resumed: // some of its context may still be cached
		added.owedMs = 0
		added.extraMs += w.Model.PromptMs(0, int(r.Prompt+r.Later))
	case r.Prompt == 0 || r.MayHaveMissed || w.Model.MostBatch == 0: // the last is a first guess
		added.extraMs = math.Inf(1)
	case w.Model.Bypassed: // the rest may be a prompt that tokwire did not see
		added.extraMs = w.tuning.CountError * costMs
	case w.Model.CacheTokens > 0: // the rest may be the start of a prompt that was then preempted
		added.extraMs = added.marginMs
	case r.ReadMs > 0:
		added.extraMs = max(added.extraMs, float64(r.ReadMs)-costMs)
	}
	i, _ := slices.BinarySearchFunc(w.readers, request, func(r reader, request int) int { return cmp.Compare(request, r.request) })
	w.readers = slices.Insert(w.readers, i, added)
}

// takeSeen shares a step's spare time among the prompts: first as predicted, and then what is left.
func (w *sweeper) takeSeen(step *Step) {
	w.enter(step, step.middle())
	w.readers = slices.DeleteFunc(w.readers, func(r reader) bool {
		return r.begun && w.Requests[r.request].Reached > step.Start+w.tuning.JitterMs && w.drop(r)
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
			w.give(step, r, min(r.owedMs, max(spareMs, share*step.Ms())-step.WorkMs))
		case isClear || !r.begun:
			w.give(step, r, min(r.owedMs, spareMs-step.WorkMs))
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
		w.begin(step, &r, served)
		switch {
		case first >= 0 && r.request > first && r.owedMs <= errorMs && w.isFine(step):
			// It had its turn only once the first was done, so what it lacks is the model's error.
		case goesOn:
			kept = append(kept, r)
		default:
			w.drop(r)
		}
	}
	w.readers = kept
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

// makeUp returns the step that the model expects to end at a time when no stream ran. It reaches no further back than
// the floor, or than any other time at which a step is known to have ended.
func (w *sweeper) makeUp(end, floor float64) Step {
	step := Step{Span: Span{end, end}}
	w.readers = slices.DeleteFunc(w.readers, func(r reader) bool {
		return r.begun && (r.owedMs <= r.marginMs || w.Requests[r.request].Reached >= end) && w.drop(r)
	})
	w.enter(&step, end-w.tuning.JitterMs)
	floor = max(floor, w.nextEvent())
	slackMs := step.BaseMs / 2
	if len(w.readers) == 0 {
		if step.Decoding == 0 && len(w.decoders) == 0 {
			return step
		}
		step.Start = end - max(step.BaseMs, 1.0/mostStepsInMs)
		// A stream with no record of its steps needs none made up one by one.
		counts := slices.ContainsFunc(w.decoders, func(d decoder) bool { return w.Requests[d.request].Sight == Whole })
		if step.Start-floor < slackMs || !counts {
			step.Start = floor
			step.BaseMs = step.Ms()
		}
		return step
	}

	r := &w.readers[0]
	floor = min(max(floor, w.Requests[r.request].Reached), end)
	if step.Decoding == 0 {
		slackMs += r.extraMs + w.Model.FrontMs
	}
	step.Start = end - step.BaseMs - r.owedMs
	if step.Start-floor < slackMs {
		step.Start = floor
	}
	// The floor may have cut the step short.
	step.BaseMs = min(step.BaseMs, step.Ms()*step.BaseMs/max(step.BaseMs+r.owedMs, 1))
	w.give(&step, r, step.spareMs())
	w.begin(&step, r, true)
	if r.owedMs <= r.marginMs+w.tuning.JitterMs || step.Ms() == 0 {
		w.readers = w.readers[1:]
	}
	return step
}
