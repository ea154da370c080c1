package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
)

// Thread sums up the turns of one conversation after its first, which no cache could have served and no client waited for.
type Thread struct {
	ID, Model, Upstream string
	Labels, Tags        map[string]string

	LastTurn          int
	LargestPrompt     int
	MissedTokens      int
	Misses            []string // their causes, each once
	ModelMs, ClientMs float64

	promptTokens int
	cached       *int
}

// Add takes a turn.
func (t *Thread) Add(r *accounting.Record) {
	if t.ID == "" {
		*t = Thread{ID: r.Conversation, Model: r.Model, Upstream: r.Upstream, Labels: r.Labels, Tags: r.Tags}
	}
	t.LastTurn = max(t.LastTurn, r.Turn)
	if r.Turn < 2 {
		return
	}
	t.LargestPrompt = max(t.LargestPrompt, OrZero(r.PromptTokens))
	t.MissedTokens += explain.MissedTokens(r)
	if r.CacheMiss != "" && !slices.Contains(t.Misses, r.CacheMiss) && len(t.Misses) < MaxNames {
		t.Misses = append(t.Misses, r.CacheMiss)
	}
	t.ModelMs += OrZero(r.DurationMs)
	t.ClientMs += OrZero(r.IdleMs)
	t.promptTokens += OrZero(r.PromptTokens)
	addTotal(&t.cached, r.CachedTokens)
}

// CacheHitRate is nil if no turn told of the cache.
func (t *Thread) CacheHitRate() *float64 {
	if t.cached == nil && t.MissedTokens == 0 {
		return nil
	}
	return Ratio(OrZero(t.cached), t.promptTokens)
}

// Threads has the conversations that had a second turn, by id.
type Threads map[string]*Thread

// Add takes any record.
func (t Threads) Add(r *accounting.Record) {
	if r.Conversation != "" && r.Turn >= 2 {
		at(&t, r.Conversation).Add(r)
	}
}

// Costliest returns up to n, by their missed tokens and then by their turns.
func (t Threads) Costliest(n int) []*Thread {
	all := slices.SortedFunc(maps.Values(t), func(a, b *Thread) int {
		return cmp.Or(b.MissedTokens-a.MissedTokens, b.LastTurn-a.LastTurn, cmp.Compare(a.ID, b.ID))
	})
	return all[:min(len(all), n)]
}
