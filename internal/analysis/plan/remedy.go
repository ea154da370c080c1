package plan

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/engines"
)

const (
	// enoughOfBest is the share of the best value's gain for which a smaller value is preferred.
	enoughOfBest = 0.85
	// leastGain is the share of the wait, or of all time, that a remedy must save to help.
	leastGain = 0.1
)

// Lever is something that an engine can be given more of.
type Lever uint8

// The levers.
const (
	MoreSlots Lever = iota
	MoreCache
	MoreReplicas
)

// LeverFor returns what the remedy of a problem asks for, if that can be played.
func LeverFor(problem engines.Problem) (lever Lever, isPlayable bool) {
	switch problem {
	case engines.FewSlots:
		return MoreSlots, true
	case engines.LittleMemory, engines.FewBlocks:
		return MoreCache, true
	case engines.NoRoom, engines.Torn, engines.Overloaded, engines.LargeBatch:
		return MoreReplicas, true
	}
	return 0, false
}

// Advice has nil for what the records cannot tell.
type Advice struct {
	Helpful *Trial
	Useless *Trial // the setting that was asked for, if a second replica helps and it does not
}

// Trial is a remedy as the model plays it. Its times are summed over all the engine's requests.
type Trial struct {
	Lever          Lever   `json:"-"`
	Change         Change  `json:"change"`
	WaitMs         float64 `json:"wait_ms"`       // for first tokens, without the change
	WaitSavedMs    float64 `json:"wait_saved_ms"` // of that
	SavedMs        float64 `json:"saved_ms"`      // from start to end, and so net of the cost
	TPOTAddedMs    float64 `json:"tpot_added_ms"` // to the median
	TPOTP99AddedMs float64 `json:"tpot_p99_added_ms"`
	Assumed        Assumed `json:"assumed,omitzero"`

	allMs float64
}

// Helps reports whether it saves a good share of the wait or of all time, without making requests longer in all.
func (t *Trial) Helps() bool {
	return t.SavedMs > leastGain*t.allMs || (t.WaitSavedMs > leastGain*t.WaitMs && t.SavedMs > -leastGain*t.WaitSavedMs)
}

// Adviser tries remedies on the model of one engine.
type Adviser struct{ planner }

// NewAdviser takes all the records of an engine. It is nil if they cannot be played.
func NewAdviser(records []*accounting.Record) *Adviser {
	own := traffic.New(records)
	a := &Adviser{planner{showsCache: own.ShowsCache}}
	a.Load, a.Replicas = 1, 1
	if checkRecords(records, own) != nil || a.fit(own, &Plan{}) != nil {
		return nil
	}
	return a
}

// Advise tries a lever, and a second replica if that is no help.
func (a *Adviser) Advise(lever Lever) Advice {
	asked := a.Try(lever)
	if asked == nil || asked.Helps() {
		return Advice{Helpful: asked}
	}
	if replica := a.Try(MoreReplicas); replica != nil && replica.Helps() {
		return Advice{Helpful: replica, Useless: asked}
	}
	return Advice{}
}

// Try returns the least value that gives most of what a lever can, or nil if the records cannot tell.
func (a *Adviser) Try(lever Lever) *Trial {
	unchanged := a.workload.play(a.asked())
	var trials []*Trial
	var best *Trial
	for _, change := range a.changes(lever) {
		changed := a.planner
		changed.Change = change
		played := changed.workload.play(changed.asked())
		if changed.checkReach(played) != nil {
			break
		}
		t := changed.compare(unchanged, played)
		t.Lever = lever
		trials = append(trials, t)
		if best == nil || t.WaitSavedMs > best.WaitSavedMs {
			best = t
		}
	}
	for _, t := range trials {
		if t.WaitSavedMs >= enoughOfBest*best.WaitSavedMs {
			return t
		}
	}
	return best
}

// changes are in order of size. A limit that was not seen has none.
func (a *Adviser) changes(lever Lever) (changes []Change) {
	if lever == MoreReplicas {
		return []Change{{Load: 1, Replicas: 2}}
	}
	const thousand = 1000
	for _, halves := range []int{3, 4, 6, 8} {
		switch {
		case lever == MoreSlots && a.engine.Slots > 0:
			changes = append(changes, Change{Load: 1, Replicas: 1, Slots: (a.engine.Slots*halves + 1) / 2})
		case lever == MoreCache && a.engine.CacheTokens > 0:
			changes = append(changes, Change{Load: 1, Replicas: 1, CacheTokens: (a.engine.CacheTokens*halves/2/thousand + 1) * thousand})
		}
	}
	return changes
}

func (p *planner) compare(unchanged, changed *play) *Trial {
	sums := func(played *play) (waitMs, allMs float64) {
		for _, j := range played.jobs {
			allMs += j.end - j.sent
			if j.first > 0 {
				waitMs += j.first - j.sent
			} else {
				waitMs += j.end - j.sent
			}
		}
		return waitMs, allMs
	}
	waitMs, allMs := sums(unchanged)
	newWaitMs, newAllMs := sums(changed)
	before, after := p.measure(p.chosen, unchanged.played), p.measure(p.chosen, changed.played)
	return &Trial{
		Change: p.Change, Assumed: p.assumed(changed), allMs: allMs,
		WaitMs: round(waitMs), WaitSavedMs: round(waitMs - newWaitMs), SavedMs: round(allMs - newAllMs),
		TPOTAddedMs: round(orZero(after[tpotP50] - before[tpotP50])), TPOTP99AddedMs: round(orZero(after[tpotP99] - before[tpotP99])),
	}
}
