package plan

import (
	"cmp"
	"math"
	"sort"
)

const (
	leastLoad = 1.0 / 16 // for each replica
	mostLoad  = 64
	// MostReplicas bounds a plan.
	MostReplicas = 256
	// LeastStepTokens keeps the steps of a play, and so its time, within bounds.
	LeastStepTokens = 32
	// precision is the share to which a load is found.
	precision = 0.02
)

// passes reports whether enough of a play's requests meet the SLO, with a queue that does not only grow.
// A client that left counts only if it had been kept waiting for too long by then.
func (p *planner) passes(played *play) bool {
	var good, judged float64
	limits := limitsOf(p.SLO)
	for _, i := range p.chosen {
		o := played.played(i)
		if o.gaveUp && o.ttftMs == 0 && p.workload.requests[i].Record.Stream {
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
	return good+1e-9 >= p.MinGoodput*judged && !played.isOverloaded()
}

// maxLoad returns the play with the highest load that passes, or nil. atLeast says that the next was out of reach.
func (p *planner) maxLoad(s scenario, guess, stride float64) (best *play, atLeast bool) {
	s.keepsTimes = true
	passed, failed := 0.0, math.Inf(1)
	for s.load = guess; failed > passed*(1+precision) && failed > leastLoad*float64(s.replicas); {
		played := p.workload.play(s)
		passes := p.passes(played)
		if reach := p.checkReach(played); passes && s.load < mostLoad*float64(s.replicas) && (reach == nil || reach.Reason == SmallerBatch) {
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

func (p *planner) capacity() *Capacity {
	s := p.asked()
	c := &Capacity{MinGoodput: p.MinGoodput}
	perReplica := 1.0
	if best, atLeast := p.maxLoad(s, float64(s.replicas), 2); best != nil {
		c.MaxLoad, c.MaxLoadAtLeast, c.MaxLoadAssumes = round(best.load), atLeast, p.assumed(best)
		perReplica = best.load / float64(s.replicas)
		c.MaxLoadRange = [2]float64{round(p.loadBound(best, slower) / (1 + precision)), round(p.loadBound(best, quicker) * (1 + precision))}
	}
	guess := int(math.Ceil(s.load / perReplica))
	c.ReplicasNeeded = p.replicasNeeded(s, guess)
	c.ReplicasNeededByConversation = c.ReplicasNeeded
	if p.workload.hasTurns() {
		s.byConversation = true
		c.ReplicasNeededByConversation = p.replicasNeeded(s, guess)
	}
	return c
}

// loadBound is an end of the range of the most load. The low one assumes no more room than the engine was seen to have.
func (p *planner) loadBound(best *play, way float64) float64 {
	s := p.leaning(best, way)
	if way == slower {
		s.Slots = cmp.Or(s.Slots, p.seen.mostRunning)
		if p.engine.Preempts && s.CacheTokens == 0 {
			s.CacheTokens = p.seen.mostHeld
		}
	}
	bound, _ := p.maxLoad(s, best.load*math.Exp(-3*way*p.doubt(best)), 1+2*precision)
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
func (p *planner) replicasNeeded(s scenario, guess int) int {
	s.keepsTimes = true
	willDo := func(replicas int) bool {
		s.replicas = replicas
		played := p.workload.play(s)
		reach := p.checkReach(played)
		return p.passes(played) && (reach == nil || reach.Reason == SmallerBatch)
	}
	tooFew, enough := 0, min(guess, MostReplicas)
	for !willDo(enough) {
		if enough == MostReplicas || float64(enough) > s.load/leastLoad {
			return 0
		}
		tooFew, enough = enough, min(2*enough, MostReplicas)
	}
	return tooFew + 1 + sort.Search(enough-tooFew-1, func(i int) bool { return willDo(tooFew + 1 + i) })
}

// loadCurve ends at the first load that is too much, or before the first that is out of reach.
func (p *planner) loadCurve() (points []LoadPoint) {
	s := p.asked()
	s.keepsTimes = true
	for _, times := range []float64{0.5, 0.75, 1, 1.25, 1.5, 2, 3} {
		s.load = times * p.Load
		played := p.workload.play(s)
		if p.checkReach(played) != nil {
			continue
		}
		points = append(points, LoadPoint{round(s.load), played.isOverloaded(), p.measure(p.chosen, played.played).numbers()})
		if played.isOverloaded() {
			break
		}
	}
	return points
}

// cacheCurve has sizes around that of the cache, or from what the running requests need if that is not known.
func (p *planner) cacheCurve(central *play) (points []CachePoint) {
	if !p.showsCache || !p.engine.Preempts || !p.workload.hasTurns() {
		return nil
	}
	s := central.scenario
	least := s.CacheTokens
	if least == 0 {
		least = 1 << int(math.Log2(float64(max(central.mostHeld, 1))))
	}
	for _, times := range []int{1, 2, 4, 8} {
		s.CacheTokens = times * least
		if rate := p.measure(p.chosen, p.workload.play(s).played)[hitRate]; !math.IsNaN(rate) {
			points = append(points, CachePoint{s.CacheTokens, round(rate)})
		}
	}
	return points
}
