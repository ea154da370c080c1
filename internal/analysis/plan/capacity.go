package plan

import (
	"cmp"
	"math"
	"sort"
)

const (
	leastLoad = 1.0 / 16 // for each replica
	mostLoad  = 64
	// mostReplicas bounds a plan.
	mostReplicas = 256
	// leastStepTokens keeps the steps of a play, and so its time, within bounds.
	leastStepTokens = 32
	// precision is the share to which a load is found.
	precision = 0.02
)

// tryLoad returns a play of the scenario, and whether most of its repeats pass.
func (in *inquiry) tryLoad(s scenario) (_ *play, passes bool) {
	plays, passed := in.workload.plays(s, forSearches), 0
	for _, p := range plays {
		if in.passes(p) {
			passed++
		}
	}
	return plays[0], 2*passed > len(plays)
}

// passes reports whether enough of a play's requests meet the SLO, with a queue that does not only grow.
// A client that left counts only if it had been kept waiting for too long by then.
func (in *inquiry) passes(played *play) bool {
	var good, judged float64
	limits := limitsOf(in.SLO)
	for _, i := range in.chosen {
		o := played.played(i)
		if o.gaveUp && o.ttftMs == 0 && in.workload.requests[i].Record.Stream {
			o.ttftMs = o.end - o.sent
		}
		switch {
		case !o.meets(limits):
			judged++
		case !o.gaveUp:
			judged++
			good++
		}
	}
	return good+1e-9 >= in.MinGoodput*judged && !played.isOverloaded()
}

// maxLoad returns the play with the highest load that passes, or nil. atLeast says that the next was out of reach.
func (in *inquiry) maxLoad(s scenario, guess, stride float64) (best *play, atLeast bool) {
	s.keepsTimes = true
	passed, failed := 0.0, math.Inf(1)
	for s.load = guess; failed > passed*(1+precision) && failed > leastLoad*float64(s.replicas); {
		played, passes := in.tryLoad(s)
		if reach := in.checkReach(played); passes && s.load < mostLoad*float64(s.replicas) && (reach == nil || reach.Reason == SmallerBatch) {
			best, passed = played, s.load
		} else {
			failed, atLeast = s.load, passes
		}
		switch {
		case passed == 0:
			s.load /= stride
		case math.IsInf(failed, 1):
			s.load *= stride
		default:
			s.load = math.Sqrt(passed * failed)
		}
		stride = min(stride*stride, 2)
	}
	return best, atLeast
}

func (in *inquiry) capacity() *Capacity {
	s := in.asked()
	c := &Capacity{MinGoodput: in.MinGoodput}
	perReplica := 1.0
	if best, atLeast := in.maxLoad(s, float64(s.replicas), 2); best != nil {
		c.MaxLoad, c.MaxLoadAtLeast, c.MaxLoadAssumes = round(best.load), atLeast, in.assumed(best)
		perReplica = best.load / float64(s.replicas)
		c.MaxLoadRange = [2]float64{round(in.loadBound(best, slower) / (1 + precision)), round(in.loadBound(best, quicker) * (1 + precision))}
	}
	s.routing = roundRobin
	guess := int(math.Ceil(s.load / perReplica))
	c.ReplicasNeeded = in.replicasNeeded(s, guess)
	c.ReplicasNeededByConversation = c.ReplicasNeeded
	if in.workload.hasTurns {
		s.routing = byConversation
		c.ReplicasNeededByConversation = in.replicasNeeded(s, guess)
	}
	return c
}

// loadBound is an end of the range of the most load. The low one assumes no more room than the engine was seen to have.
func (in *inquiry) loadBound(best *play, way float64) float64 {
	s := in.leaning(best, way)
	if way == slower {
		s.Slots = cmp.Or(s.Slots, in.unchanged.mostRunning)
		if in.engine.Preempts && s.CacheTokens == 0 {
			s.CacheTokens = max(in.leastRoom, in.unchanged.mostHeld)
		}
	}
	bound, _ := in.maxLoad(s, best.load*math.Exp(-3*way*in.doubt(best)), 1+2*precision)
	switch {
	case way == quicker && bound != nil:
		return max(bound.load, best.load)
	case way == quicker:
		return best.load
	case bound != nil:
		return min(bound.load, best.load)
	}
	return 0
}

// replicasNeeded is 0 if no number will do.
func (in *inquiry) replicasNeeded(s scenario, guess int) int {
	s.keepsTimes = true
	willDo := func(replicas int) bool {
		s.replicas = replicas
		played, passes := in.tryLoad(s)
		reach := in.checkReach(played)
		return passes && (reach == nil || reach.Reason == SmallerBatch)
	}
	tooFew, enough := 0, min(guess, mostReplicas)
	for !willDo(enough) {
		if enough == mostReplicas || float64(enough) > s.load/leastLoad {
			return 0
		}
		tooFew, enough = enough, min(2*enough, mostReplicas)
	}
	return tooFew + 1 + sort.Search(enough-tooFew-1, func(i int) bool { return willDo(tooFew + 1 + i) })
}

// loadCurve ends at the first load that is too much, or before the first that is out of reach.
func (in *inquiry) loadCurve() (points []LoadPoint) {
	s := in.asked()
	s.keepsTimes = true
	for _, times := range []float64{0.5, 0.75, 1, 1.25, 1.5, 2, 3} {
		s.load = times * in.Load
		played := in.workload.play(s)
		if in.checkReach(played) != nil {
			continue
		}
		points = append(points, LoadPoint{round(s.load), played.isOverloaded(), in.measure(in.chosen, played).numbers()})
		if played.isOverloaded() {
			break
		}
	}
	return points
}

// cacheCurve has sizes around that of the cache, or from what the running requests need if that is not known.
func (in *inquiry) cacheCurve(central *play) (points []CachePoint) {
	if !in.workload.showsCache || !in.engine.Preempts || !in.workload.hasTurns {
		return nil
	}
	s := central.scenario
	least := s.CacheTokens
	if least == 0 {
		least = 1 << int(math.Log2(float64(max(central.mostHeld, 1))))
	}
	for _, times := range []int{1, 2, 4, 8} {
		s.CacheTokens = times * least
		if rate := in.measure(in.chosen, in.workload.play(s))[hitRate]; !math.IsNaN(rate) {
			points = append(points, CachePoint{s.CacheTokens, round(rate)})
		}
	}
	return points
}
