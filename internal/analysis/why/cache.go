package why

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
)

// cacheChange is what a record says of its prompt against earlier ones.
type cacheChange struct {
	followed   bool   // its conversation was followed
	hasHistory bool   // the turn before is known
	changed    string // the first part that differs
	miss       string
}

func cacheChangeOf(r *accounting.Record) cacheChange {
	return cacheChange{followed: r.Conversation != "", hasHistory: r.ReusableTokens != nil, changed: r.Changed, miss: r.CacheMiss}
}

const (
	// recentHits is how many requests with a good hit show what could be cached.
	recentHits = 16
	// leastFallen is how many requests in a row must miss before that is called a fall.
	leastFallen = 5
)

// findFallenHits prices the misses of requests that have no turn before to say what was reusable. It takes the tokens that
// were commonly cached until then, where hits were the rule and then stopped. New prompts that have nothing in common
// with the old lose no cache, so a request whose conversation was followed must also show a changed system prompt or tools.
func (e *engine) findFallenHits() {
	var hits []float32
	var fallen []*request
	recentMisses := 0
	for _, r := range e.requests {
		change := r.change()
		if !change.hasHistory {
			r.missedTokens = 0
		}
		switch {
		case r.promptTokens <= 0:
		case 2*r.cachedTokens >= r.promptTokens:
			hits = append(hits[max(len(hits)+1-recentHits, 0):], float32(r.cachedTokens))
			recentMisses = max(recentMisses+min(len(fallen), leastFallen)-1, 0)
			fallen = fallen[:0]
		case len(hits) < leastFallen || recentMisses >= leastFallen:
		default:
			fallen = append(fallen, r)
			priceFall(fallen, hits)
		}
	}
}

// priceFall takes the run of misses so far, and prices those that have not been.
func priceFall(fallen []*request, hits []float32) {
	if len(fallen) < leastFallen {
		return
	}
	if len(fallen) > leastFallen {
		fallen = fallen[len(fallen)-1:]
	}
	commonlyCached := int32(quantile(append([]float32(nil), hits...), 0.25))
	for _, r := range fallen {
		change := r.change()
		prefixChanged := change.changed == "system" || change.changed == "tools"
		if !change.hasHistory && (prefixChanged || !change.followed) && 2*r.cachedTokens < commonlyCached {
			r.missedTokens = max(min(commonlyCached, r.promptTokens)-r.cachedTokens, 0)
		}
	}
}

// mostlyMissed reports whether a prompt was long only because it missed the cache.
func (r *request) mostlyMissed() bool {
	return r.missedTokens > 0 && 2*int(r.missedTokens) > r.uncachedTokens()
}

// wasCutUncounted reports whether an engine that gives no count of its cache has cut a prompt. Its hidden hits make
// other prompts look cheap, but this one was read from its start.
func (r *request) wasCutUncounted() bool {
	return r.cachedTokens == 0 && r.change().miss == accounting.MissCut
}

// missReason is a record's cause of a miss, as a kind of incident and as a problem.
type missReason struct {
	cause   string
	kind    kind
	problem engines.Problem
}

var missReasons = [...]missReason{
	{accounting.MissChanged, missChanged, engines.ChangingPrompt},
	{accounting.MissMoved, missMoved, engines.MovedTurns},
	{accounting.MissNotRequested, missUnrequested, engines.Unrequested},
	{accounting.MissExpired, missExpired, engines.Expired},
	{accounting.MissCut, missCut, engines.Cut},
	{accounting.MissNotReused, missEvicted, engines.Evicted},
}

// missReason says why a request missed. Without a turn before, it can only have been seen to change.
func (r *request) missReason() missReason {
	i := slices.IndexFunc(missReasons[:], func(m missReason) bool { return m.cause == r.change().miss })
	return missReasons[max(i, 0)]
}

// remedy fits the advice on a lost cache to who runs that cache.
func (e *engine) remedy(problem engines.Problem) string {
	i := slices.IndexFunc(missReasons[:], func(m missReason) bool { return m.problem == problem })
	if i < 0 {
		return e.profile.Remedy(problem)
	}
	host, _, _ := strings.Cut(strings.ToLower(e.upstream), ":")
	cache := engines.CacheOf(e.profile, host, e.api, e.model)
	return cmp.Or(cache.Remedy(e.profile, problem), explain.MissRemedy(missReasons[i].cause, ""))
}
