package why

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

const (
	// leastToleranceMs is how far apart the tokens of one step may arrive in different streams.
	leastToleranceMs = 4
	// clearStallMs is a stall that is unlikely to be a busy machine's jitter.
	clearStallMs = 30
	// apartMs is more than the time between the sendings of requests that an idle engine takes up together.
	apartMs = 50
)

// engine is the schedule of one engine, as far as it shows on the wire.
type engine struct {
	upstream, model, fileName string
	profile                   *engines.Profile
	api                       sseparse.API
	requests                  []*request // by the time of their sending
	ended                     []*request // by the time of their end; see byEnd
	hasPeers                  bool       // another engine has the same model
	hasNamesake               bool       // another engine has the same upstream and model

	open     counter // from sending to end
	decoding counter // from first token to last
	opaque   counter // open, with no telling what they do
	pace     pace
	// toleranceMs is how near two times must be to belong to one step.
	toleranceMs float64

	timeline timeline
	chunkMs  float64 // the time of a step that is full of prompt, or 0 if prompts are not seen to be read in chunks
	cost     promptCost
	prompts  prompts
	waits    []wait // one for each request
	queueing union  // the times at which a newcomer would have had to wait
	pauses   union

	interferes bool // prompts are seen to stall the streams
	scheduled  bool // that, or waits are seen to end when other requests make room
	routed     bool // the streams seem to come from several engines
	slots      int  // the most that it decodes at once, if that is seen to be a limit
	strays     int  // long stalls of all streams that no known prompt explains
}

// newEngine works in steps, each of which relies on those before it.
func newEngine(sources []*source) *engine {
	largest := sources[0]
	e := &engine{upstream: largest.upstream, model: largest.model, profile: largest.profile, api: largest.api, fileName: largest.fileName}
	e.requests = slices.Clip(largest.requests)
	for _, s := range sources[1:] {
		e.requests = append(e.requests, s.requests...)
	}
	slices.SortStableFunc(e.requests, func(a, b *request) int { return cmp.Compare(a.sent, b.sent) })

	e.count()
	e.pace = learnPace(e.requests)
	e.toleranceMs = clamp(e.pace.stepMs(1)/4, leastToleranceMs, 3*leastToleranceMs)
	e.findWitnesses()
	e.placeLongestGaps()
	e.findLoneStalls()

	e.prompts = e.listPrompts()
	e.timeline = e.newTimeline()
	e.interferes = e.promptsInterfere()
	e.cost = e.learnCost()
	if e.interferes && !e.profile.Schedule.FixedSlots {
		e.findPreemptions()
	}
	if e.routed { // That has only now been found out.
		e.cost = e.learnCost()
	}
	if e.interferes && !e.routed {
		e.addUnseenPrompts()
	}
	if e.interferes && !e.routed && !e.profile.Schedule.FixedSlots {
		e.addInterruptedPrompts()
	}
	e.placePrompts()

	e.findPauses()
	e.findWaits()
	e.findFallenHits()
	return e
}

func (e *engine) count() {
	e.open = newCounter(len(e.requests))
	e.decoding = newCounter(len(e.requests))
	for _, r := range e.requests {
		e.open.add(span{r.sent, r.end()})
		if r.hasFirstToken() {
			e.decoding.add(span{r.firstToken(), r.lastToken()})
		} else if r.sight == opaque {
			e.opaque.add(span{r.sent, r.end()})
		}
	}
	e.open.sort()
	e.decoding.sort()
	e.opaque.sort()

	const samples = 6
	for _, r := range e.requests {
		sum := 0.0
		for i := range samples {
			sum += e.batchAt(r.decodingSample(i, samples))
		}
		r.batch = float32(sum / samples)
	}
}

// batchAt is the number of requests that may be decoding, and at least one.
func (e *engine) batchAt(t float64) float64 {
	return float64(max(e.decoding.at(t)+e.opaque.at(t), 1))
}

// stepAt is how long a step without a prompt takes at a time.
func (e *engine) stepAt(t float64) float64 { return e.pace.stepMs(e.batchAt(t)) }
