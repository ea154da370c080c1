package plan

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

// These were chosen on runs of an A40 and an H100, and on vLLM's scheduler.
const (
	leastDoubt = 0.01 // of a step's time, as a share
	// farDoubt is added for each factor of e between what is asked and what was seen.
	farDoubt = 0.022
	// promptDoubt says how much less sure a prompt's time is than a step's.
	promptDoubt = 1.5
	// A mean batch or a long prompt of more than this many times those that were seen is declined.
	mostReach = 4
	// Where the batch hardly varied, the reach is less: it grows this fast with the batch's relative variance.
	reachOfSpread = 30
	// Work for which one rival would take this many times as long as another is declined too.
	mostDispute = 1.6
)

// chanceOf is the share by which a figure differs between two runs of the same traffic.
func chanceOf(figure int) float64 {
	return vector{0.07, 0.08, 0.1, 0.01, 0.03, 0.08, 0.01, 0.02, 0.01}[figure]
}

func (s *strain) meanBatch() float64   { return max(s.batches/max(s.work[perRequest], 1), 1) }
func (s *strain) meanContext() float64 { return max(s.work[perContext]/max(s.work[perRequest], 1), 1) }

// reach is the factor by which a mean batch may differ from this one.
func (s *strain) reach() float64 {
	mean := s.meanBatch()
	spread := math.Sqrt(max(s.squares/max(s.work[perRequest], 1)-mean*mean, 0)) / mean
	return min(1.2+reachOfSpread*spread*spread, mostReach)
}

func (w *workload) longPrompt() float64 {
	var prompts []float64
	for _, r := range w.requests {
		prompts = append(prompts, float64(r.Prompt))
	}
	return traffic.Quantile(prompts, 0.95)
}

// checkReach declines a play that is too far from all that was timed.
func (in *inquiry) checkReach(asked *play) *Declined {
	batch, reach := asked.meanBatch(), in.unchanged.reach()
	quickest, slowest := in.extremes(asked.work)
	switch {
	case batch > reach*in.unchanged.meanBatch():
		return &Declined{Reason: LargerBatch, Seen: in.unchanged.meanBatch(), Asked: batch}
	case batch*reach*reach < in.unchanged.meanBatch() && reach < mostReach:
		return &Declined{Reason: SmallerBatch, Seen: in.unchanged.meanBatch(), Asked: batch}
	case asked.mostRead() < in.unchanged.mostStepTokens && in.engine.isSmallRead(asked.mostRead()):
		return &Declined{Reason: SmallReads, Asked: float64(asked.mostRead())}
	case in.Traffic != nil && in.workload.longPrompt() > mostReach*in.unchanged.longPrompt():
		return &Declined{Reason: LongerPrompts, Seen: in.unchanged.longPrompt(), Asked: in.workload.longPrompt()}
	case slowest.busyMs(asked.work) > mostDispute*quickest.busyMs(asked.work):
		return &Declined{Reason: TooUniform}
	}
	return nil
}

// mostRead is the limit on the tokens that a step reads of one prompt.
func (s *scenario) mostRead() int { return min(unlessZero(s.StepTokens), unlessZero(s.ChunkTokens)) }

// isSmallRead reports whether ReadingMs is over a third of the time of so many tokens. It stands for kernels that the
// records timed mostly at the start of a prompt. On llama-server they cost several times as much further in.
func (e *Engine) isSmallRead(tokens int) bool { return e.PromptMs(0, tokens) < 2*e.ReadingMs }

// likelyStepTokens stands in for a limit that was never met. Every engine has one, and few are below 2,048.
func (in *inquiry) likelyStepTokens() int {
	return max(2048, 1<<bits.Len(uint(in.unchanged.mostStepTokens)))
}

// assumed lists what a play used beyond all that was seen, where it had no limit.
func (in *inquiry) assumed(asked *play) Assumed {
	beyond := func(limit, used, seen int) int {
		if limit > 0 || used <= seen {
			return 0
		}
		return used
	}
	return Assumed{
		Slots:       beyond(asked.Slots, asked.mostRunning, in.unchanged.mostRunning),
		StepTokens:  beyond(cmp.Or(in.StepTokens, in.engine.StepTokens), asked.mostStepTokens, in.unchanged.mostStepTokens),
		CacheTokens: beyond(asked.CacheTokens, asked.mostHeld, max(in.leastRoom, in.unchanged.mostHeld)),
	}
}

// distance is from what was seen, in factors of e. Larger batches count twice, since quiet moments show the smaller ones.
func (in *inquiry) distance(asked *play) float64 {
	batches := math.Log(asked.meanBatch() / in.unchanged.meanBatch())
	return max(2*batches, -batches) + math.Abs(math.Log(asked.meanContext()/in.unchanged.meanContext()))
}

// doubt is the share by which the engine may be slower or quicker in a play than the model says.
func (in *inquiry) doubt(asked *play) float64 {
	return leastDoubt + farDoubt*in.distance(asked) + orZero(math.Abs(in.fitError[tpotP50]))/2
}

func orZero(v float64) float64 {
	if math.IsNaN(v) {
		return 0
	}
	return v
}

// The ways to lean.
const slower, quicker = 1, -1

// leaning returns the scenario of a play, on an engine that is as slow or as quick as it may be.
func (in *inquiry) leaning(played *play, way float64) scenario {
	s, share := played.scenario, way*in.doubt(played)
	rival, slowest := in.extremes(played.work)
	if way == slower {
		rival = slowest
	}
	for kind, cost := range s.costs() {
		*cost = *rival.costs()[kind]
	}
	promptShare := promptDoubt * share
	if in.engine.ReadingMs > 0 { // Its prompts lie on no line, so any other mix of them has another cost.
		promptShare += way * in.engine.PromptError / 2
	}
	s.Engine = s.slowed(math.Exp(share), math.Exp(promptShare))
	s.FrontMs *= math.Exp(way * min(in.distance(played), 1) / 2) // The server's own delay changes with its load.
	if in.CacheTokens == 0 {                                     // Its size is fitted too.
		s.CacheTokens = int(float64(s.CacheTokens) * math.Exp(-share))
	}
	return s
}

// outlook is what a scenario may come to.
type outlook struct {
	likely []*play // that differ only by chance
	bounds []*play // on a slower and a quicker engine, and with other limits on a step if that was guessed
}

func (in *inquiry) surround(central *play) outlook {
	w := in.workload
	o := outlook{likely: w.plays(central.scenario, forAnswers)}
	o.bounds = []*play{w.play(in.leaning(central, slower)), w.play(in.leaning(central, quicker))}
	if s := central.scenario; in.assumed(central).StepTokens == s.StepTokens {
		for _, s.StepTokens = range []int{s.StepTokens / 2, s.StepTokens * 4} {
			o.bounds = append(o.bounds, w.play(s))
		}
	}
	return o
}

func (in *inquiry) estimate(places []int, o outlook) *Figures[Estimate] {
	likely := in.workload.usual(places, o.likely, in.SLO)
	var bounds []vector
	for _, each := range slices.Concat(o.bounds, o.likely[1:]) {
		bounds = append(bounds, in.measure(places, each))
	}
	return layOut(likely, func(figure int) Estimate {
		value := likely[figure]
		var below, above float64
		for _, v := range bounds {
			off := orZero(v.from(likely)[figure])
			below, above = max(below, -off), max(above, off)
		}
		// Errors that have nothing to do with each other add up as squares.
		fitError := orZero(in.fitError[figure])
		margin := math.Hypot(chanceOf(figure), fitError)
		below, above = math.Hypot(below, margin), math.Hypot(above, margin)
		// A tail that is too short with nothing changed is no chance: every play lacks those slow moments.
		if isTail := figure < throughput && figure != ttftP50 && figure != tpotP50; isTail {
			above += max(1/(1+fitError)-1, 0)
		}
		if figure >= hitRate {
			return Estimate{round(value), round(max(value-below, 0)), round(min(value+above, 1))}
		}
		return Estimate{round(value), round(value * max(1-below, 0)), round(value * (1 + above))}
	})
}
