package why

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// mostScanned bounds the neighbours that are looked at for one request, so that the time stays linear at any concurrency.
const mostScanned = 256

type promptKind uint8

const (
	seen        promptKind = iota // its first token shows when it was done
	recomputed                    // the prompt and output of a preempted request
	unseen                        // it has no first token, and a stall of the others began when it was sent
	interrupted                   // it was preempted before it had been read to its end
	resumed                       // the last reading of one that was interrupted, which may have found some of it cached
)

// prompt is one reading of a prompt by the engine.
type prompt struct {
	sent, done float64
	began      float64 // the start of the first step that it was in
	work       span    // its place on the timeline's work clock; empty if no slow step shows it

	placedBefore, quietBefore float64 // the sums of work.ms() and quietMs before it

	quietMs float32 // what it is expected to have cost, if no slow step shows it
	request int32
	kind    promptKind
}

// isReturn reports whether the request had already had its first token.
func (e *engine) isReturn(p *prompt) bool { return p.sent > e.requests[p.request].reached() }

func (p *prompt) costMs() float64 { return p.work.ms() + float64(p.quietMs) }

// prompts are in the order in which the engine read them: by step, and within a step by their sending.
type prompts []prompt

func (e *engine) listPrompts() prompts {
	// The room to spare is for the prompts that are found later.
	list := make(prompts, 0, len(e.requests)+len(e.requests)/50)
	for i, r := range e.requests {
		if r.hasFirstToken() {
			list = append(list, prompt{request: int32(i), sent: r.reached(), done: r.firstToken()})
		}
	}
	return list.with(nil)
}

func (ps prompts) with(more []prompt) prompts {
	ps = append(ps, more...)
	slices.SortFunc(ps, func(a, b prompt) int { return cmp.Or(cmp.Compare(a.done, b.done), cmp.Compare(a.request, b.request)) })
	return ps
}

// doneBy counts the prompts that were done by t.
func (ps prompts) doneBy(t float64) int {
	return sort.Search(len(ps), func(i int) bool { return ps[i].done > t })
}

func (ps prompts) doneIn(s span) prompts {
	return ps[ps.doneBy(s.start):ps.doneBy(max(s.start, s.end))]
}

// bySteps yields the prompts that one step finished together.
func (ps prompts) bySteps(toleranceMs float64) iter.Seq[prompts] {
	return func(yield func(prompts) bool) {
		for rest := ps; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].done-rest[n-1].done <= toleranceMs/2 {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// placedBy is the time that prompts took of the work clock, up to a reading of it.
func (ps prompts) placedBy(work float64) float64 {
	if len(ps) == 0 {
		return 0
	}
	p := &ps[ps.firstEndingAfter(work)]
	return p.placedBefore + clamp(work-p.work.start, 0, p.work.ms())
}

func (ps prompts) firstEndingAfter(work float64) int {
	return sort.Search(len(ps)-1, func(i int) bool { return ps[i].work.end > work })
}

// placedIn is the time that prompts took of the slow steps in s.
func (e *engine) placedIn(s span) float64 {
	return max(e.prompts.placedBy(e.timeline.workAt(s.end))-e.prompts.placedBy(e.timeline.workAt(s.start)), 0)
}

// quietIn is the expected cost of the prompts that were done in s, and that no slow step shows.
func (e *engine) quietIn(s span) float64 {
	done := e.prompts.doneIn(span{s.start + e.toleranceMs, s.end + e.toleranceMs})
	if len(done) == 0 {
		return 0
	}
	last := &done[len(done)-1]
	return last.quietBefore + float64(last.quietMs) - done[0].quietBefore
}

// promptsIn yields the prompts that took time in s, and how much.
func (e *engine) promptsIn(s span) iter.Seq2[*prompt, float64] {
	return func(yield func(*prompt, float64) bool) {
		if len(e.prompts) == 0 {
			return
		}
		from, to := e.timeline.workAt(s.start), e.timeline.workAt(s.end)
		first := e.prompts.firstEndingAfter(from)
		for i := first; i < min(first+mostScanned, len(e.prompts)) && e.prompts[i].work.start < to; i++ {
			p := &e.prompts[i]
			ms := min(p.work.end, to) - max(p.work.start, from)
			if ms > 0 && !yield(p, ms) {
				return
			}
		}
	}
}

// episode is a series of slow steps with no calm between them, and the prompts that were done in it.
type episode struct {
	span
	prompts prompts
}

func (e *engine) episodes() iter.Seq[episode] {
	return func(yield func(episode) bool) {
		for rest := e.timeline; len(rest) > 0; {
			n := 1
			for n < len(rest) && e.follows(&rest[n-1], &rest[n]) {
				n++
			}
			s := span{rest[0].start, rest[n-1].end}
			if !yield(episode{s, e.prompts.doneIn(span{s.start + e.toleranceMs, s.end + e.toleranceMs})}) {
				return
			}
			rest = rest[n:]
		}
	}
}

// isWitnessed reports whether a stream saw the episode begin.
func (e *engine) isWitnessed(ep episode) bool {
	first, ok := e.timeline.at(ep.start)
	return ok && first.witnesses > 0
}

// follows also bridges a step or two amid chunks, which jitter can make look calm.
func (e *engine) follows(before, after *slowSteps) bool {
	calmMs := after.start - before.end
	if calmMs <= 2*e.toleranceMs {
		// A prompt runs over into the next step only from a step that is full, and no step is much longer than that.
		hadRoom := before.stepMs() < 0.7*after.stepMs() && after.witnesses > 0
		return !hadRoom || !e.decoding.starts.hasNear(before.end, e.toleranceMs)
	}
	chunkMs := min(before.stepMs(), after.stepMs())
	areChunks := before.steps > 1 || after.steps > 1
	return areChunks && calmMs <= min(chunkMs, 3*e.stepAt(before.end))
}
