package plan

import (
	"math"
	"slices"
	"sort"
)

// Records often cannot tell one cost from another, as when all prompts have one size. A rival is an engine that gives
// some of one cost's time to another, and still plays the records about as well.

// The kinds of work that a step's time is made of.
const (
	perStep = iota
	perRequest
	perContext
	perPromptToken
	perAttended
	perReading
	kindsOfWork
)

// work is an amount of each kind.
type work [kindsOfWork]float64

func (e *Engine) costs() [kindsOfWork]*float64 {
	return [...]*float64{&e.FixedMs, &e.RequestMs, &e.ContextMs, &e.PromptTokenMs, &e.AttentionMs, &e.ReadingMs}
}

// busyMs is the time of some work.
func (e *Engine) busyMs(amounts work) (ms float64) {
	for kind, cost := range e.costs() {
		ms += *cost * amounts[kind]
	}
	return ms
}

// traded moves a share of one cost to another, so that the work that was seen takes as long as before.
func (t *tuner) traded(from, to int, share float64) Engine {
	e := t.best
	costs := e.costs()
	if t.seen.work[to] > 0 {
		*costs[to] += share * *costs[from] * t.seen.work[from] / t.seen.work[to]
		*costs[from] *= 1 - share
	}
	return e
}

// mostTraded is about the largest share that can be traded before the play is clearly worse.
func (t *tuner) mostTraded(from, to int) float64 {
	shares := []float64{0.95, 0.48, 0.24, 0.12, 0.06, 0.03, 0}
	if *t.best.costs()[from] == 0 {
		return 0
	}
	return shares[sort.Search(len(shares)-1, func(i int) bool {
		loss, _ := t.lossOf(t.traded(from, to, shares[i]))
		return loss < t.loss*(1+clearly/2)
	})]
}

// rivals includes the best engine itself.
func (t *tuner) rivals() []Engine {
	rivals := []Engine{t.best}
	for _, pair := range [][2]int{
		{perStep, perRequest}, {perStep, perContext}, {perRequest, perContext},
		{perRequest, perPromptToken}, {perContext, perPromptToken}, {perPromptToken, perAttended},
	} {
		for range 2 {
			if share := t.mostTraded(pair[0], pair[1]); share > 0 {
				rivals = append(rivals, t.traded(pair[0], pair[1], share))
			}
			slices.Reverse(pair[:])
		}
	}
	return rivals
}

// extremes returns the rivals that would take the least and the most time for some work.
func (in *inquiry) extremes(amounts work) (quickest, slowest *Engine) {
	leastMs, mostMs := math.Inf(1), math.Inf(-1)
	for i := range in.rivals {
		ms := in.rivals[i].busyMs(amounts)
		if ms < leastMs {
			quickest, leastMs = &in.rivals[i], ms
		}
		if ms > mostMs {
			slowest, mostMs = &in.rivals[i], ms
		}
	}
	return quickest, slowest
}
