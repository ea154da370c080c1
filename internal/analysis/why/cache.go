package why

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
)

const (
	// recentHits is how many requests with a good hit show what could be cached.
	recentHits = 16
	// leastFallen is how many requests in a row must miss before that is called a fall.
	leastFallen = 5
)

// findFallenHits counts the missed tokens of requests that have no turn before to say what was reusable. It takes those
// that were commonly cached until then, where hits were the rule and then stopped.
func (e *engine) findFallenHits() {
	var hits []float64
	var fallen []*request
	recentMisses := 0
	for _, r := range e.requests {
		// A later turn hits its own conversation, which says nothing of what new ones share.
		if r.context.Value().hasHistory {
			continue
		}
		r.mayHaveFallen = false
		r.missed = 0
		switch {
		case r.Prompt == 0 || r.GivenUp:
		case 2*r.Cached >= r.Prompt:
			hits = append(hits[max(len(hits)+1-recentHits, 0):], float64(r.Cached))
			recentMisses = max(recentMisses+min(len(fallen), leastFallen)-1, 0)
			fallen = fallen[:0]
		case len(hits) >= leastFallen && recentMisses < leastFallen:
			fallen = append(fallen, r)
			if len(fallen) == leastFallen {
				countFall(fallen, hits)
			} else if len(fallen) > leastFallen {
				countFall(fallen[len(fallen)-1:], hits)
			}
		}
	}
	for i := 0; i < len(fallen) && len(fallen) < leastFallen; i++ {
		fallen[i].mayHaveFallen = fallen[i].fellBy(hits) > 0
	}
}

func countFall(fallen []*request, hits []float64) {
	for _, r := range fallen {
		r.missed = max(r.missed, r.fellBy(hits))
	}
}

// fellBy asks that a request whose conversation was followed shows a changed prefix. New prompts lose no cache.
func (r *request) fellBy(hits []float64) (tokens int32) {
	c := r.context.Value()
	if prefixChanged := c.changed == "system" || c.changed == "tools"; c.followed && !prefixChanged {
		return 0
	}
	commonlyCached := int32(model.Quantile(slices.Clone(hits), 0.25))
	if 2*r.Cached >= commonlyCached {
		return 0
	}
	return max(min(commonlyCached, r.Prompt)-r.Cached, 0)
}

// missedMs is the price of a cache miss: its share of the prompt's time. A TTFT alone cannot give one, since it may
// hold a wait that the records do not show.
func (r *request) missedMs(m *model.Model, workMs float64) float64 {
	if r.missed <= 0 {
		return 0
	}
	allMs := m.PromptMs(int(r.Cached), int(r.Prompt))
	share := float64(r.missed) / float64(r.Prompt-r.Cached)
	if allMs > 0 {
		share = m.PromptMs(int(r.Cached), int(r.Cached+r.missed)) / allMs
	}
	if !r.MayHaveMissed { // else the model knows only its hits
		workMs = min(workMs, allMs*(1+model.Tuned().Stretch*m.PromptError))
	}
	return share * cmp.Or(workMs, float64(r.ReadMs), allMs)
}

// missReason says why a request missed. Without a turn before, it can only have been seen to change.
func (r *request) missReason() (miss string, advice engines.Problem) {
	miss = cmp.Or(r.context.Value().miss, accounting.MissChanged)
	switch miss {
	case accounting.MissMoved:
		return miss, engines.MovedTurns
	case accounting.MissNotRequested:
		return miss, engines.Unrequested
	case accounting.MissExpired:
		return miss, engines.Expired
	case accounting.MissCut:
		return miss, engines.Cut
	case accounting.MissNotReused:
		return miss, engines.Evicted
	}
	return accounting.MissChanged, engines.ChangingPrompt
}

// describeMisses takes the requests that lost time to one reason.
func (ev *Evidence) describeMisses(victims []culprit) {
	var cached, possible, prompt float64
	changes := map[string]int{}
	for _, v := range victims {
		cached += float64(v.Cached)
		possible += float64(v.Cached + v.missed)
		prompt += float64(v.Prompt)
		changed := v.context.Value().changed
		changes[changed]++
		if changes[changed] > ev.ChangedIn {
			ev.Changed, ev.ChangedIn = changed, changes[changed]
		}
	}
	ev.Miss, _ = victims[0].missReason()
	ev.HitRate, ev.PossibleHitRate = cached/prompt, possible/prompt
}
