package plan

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

// These were chosen on runs of an A40 and an H100, and on vLLM's scheduler.
const (
	leastDoubt = 0.01 // of a step's time, as a share
	// farDoubt is added for each factor of e between what is asked and what was seen.
	farDoubt = 0.035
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

func (w *workload) hasTurns() bool {
	for i, opener := range w.opener {
		if opener != i {
			return true
		}
	}
	return false
}

// checkReach declines a play that is too far from all that was timed.
func (p *planner) checkReach(asked *play) *Declined {
	batch := asked.meanBatch()
	quickest, slowest := p.extremes(asked.work)
	switch {
	case batch > p.seen.reach()*p.seen.meanBatch():
		return &Declined{Reason: LargerBatch, Seen: p.seen.meanBatch(), Asked: batch}
	case batch*p.seen.reach() < p.seen.meanBatch() && p.hasNoSmallBatches(batch):
		return &Declined{Reason: SmallerBatch, Seen: p.seen.meanBatch(), Asked: batch}
	case p.Traffic != nil && p.workload.longPrompt() > mostReach*p.seenPrompt:
		return &Declined{Reason: LongerPrompts, Seen: p.seenPrompt, Asked: p.workload.longPrompt()}
	case slowest.busyMs(asked.work) > mostDispute*quickest.busyMs(asked.work):
		return &Declined{Reason: TooUniform}
	}
	return nil
}

// hasNoSmallBatches discounts those at the start and end of an even load, which are too few to be fitted well.
func (p *planner) hasNoSmallBatches(batch float64) bool {
	return p.seen.reach() < mostReach || batch*mostReach < float64(p.engine.LeastBatch)
}

// likelyStepTokens stands in for a limit that was never met. Every engine has one, and few are below 2,048.
func (p *planner) likelyStepTokens() int {
	return max(2048, 1<<bits.Len(uint(p.seen.mostStepTokens)))
}

// assumed lists what a play used beyond all that was seen, where it had no limit.
func (p *planner) assumed(asked *play) Assumed {
	beyond := func(limit, used, seen int) int {
		if limit > 0 || used <= seen {
			return 0
		}
		return used
	}
	return Assumed{
		Slots:       beyond(asked.Slots, asked.mostRunning, p.seen.mostRunning),
		StepTokens:  beyond(cmp.Or(p.StepTokens, p.engine.StepTokens), asked.mostStepTokens, p.seen.mostStepTokens),
		CacheTokens: beyond(asked.CacheTokens, asked.mostHeld, p.seen.mostHeld),
	}
}

// distance is from what was seen, in factors of e. Larger batches count twice, since quiet moments show the smaller ones.
func (p *planner) distance(asked *play) float64 {
	batches := math.Log(asked.meanBatch() / p.seen.meanBatch())
	return max(2*batches, -batches) + math.Abs(math.Log(asked.meanContext()/p.seen.meanContext()))
}

// doubt is the share by which the engine may be slower or quicker in a play than the model says.
func (p *planner) doubt(asked *play) float64 {
	return leastDoubt + farDoubt*p.distance(asked) + orZero(math.Abs(p.fitError[tpotP50]))/2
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
func (p *planner) leaning(played *play, way float64) scenario {
	s, share := played.scenario, way*p.doubt(played)
	rival, slowest := p.extremes(played.work)
	if way == slower {
		rival = slowest
	}
	for kind, cost := range s.costs() {
		*cost = *rival.costs()[kind]
	}
	s.Engine = s.slowed(math.Exp(share), math.Exp(promptDoubt*share))
	s.FrontMs *= math.Exp(way * min(p.distance(played), 1)) // The server's own delay changes with its load.
	if p.CacheTokens == 0 {                                 // Its size is fitted too.
		s.CacheTokens = int(float64(s.CacheTokens) * math.Exp(-share))
	}
	return s
}

// surround returns a play, and the same on a slower and a quicker engine, and with other limits on a step if that was guessed.
func (p *planner) surround(central *play) []*play {
	plays := []*play{central, p.workload.play(p.leaning(central, slower)), p.workload.play(p.leaning(central, quicker))}
	if s := central.scenario; p.assumed(central).StepTokens == s.StepTokens {
		for _, s.StepTokens = range []int{s.StepTokens / 2, s.StepTokens * 4} {
			plays = append(plays, p.workload.play(s))
		}
	}
	return plays
}

// estimate takes the values from the first play, and the ranges from them all.
func (p *planner) estimate(places []int, plays []*play) *Figures[Estimate] {
	var all []vector
	for _, each := range plays {
		all = append(all, p.measure(places, each.played))
	}
	return layOut(all[0], func(figure int) Estimate {
		value := all[0][figure]
		low, high := value, value
		for _, v := range all {
			if !math.IsNaN(v[figure]) {
				low, high = min(low, v[figure]), max(high, v[figure])
			}
		}
		margin := math.Hypot(chanceOf(figure), orZero(p.fitError[figure]))
		if figure >= hitRate {
			return Estimate{round(value), round(max(low-margin, 0)), round(min(high+margin, 1))}
		}
		return Estimate{round(value), round(low / (1 + margin)), round(high * (1 + margin))}
	})
}
