package analysis

import (
	"slices"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// Conversations describes the conversations that have more than one turn, and what the cache did for them.
type Conversations struct {
	Count int           `json:"count"` // those that reached a second turn
	Turns *Distribution `json:"turns"` // the highest turn of each
	// Sampled says that there were too many to keep, so Count and Turns are estimates. The longest is still exact.
	Sampled bool `json:"sampled,omitempty"`

	ModelMs  *Distribution `json:"model_ms,omitempty"`  // how long each turn after the first was open
	ClientMs *Distribution `json:"client_ms,omitempty"` // the idle time before each of those turns

	// ByTurn has the first five turns apart. Later ranges start at 6, 11, 21, 51, 101, 201 and 501.
	ByTurn []Turns `json:"by_turn"`

	ReusableTokens *int   `json:"reusable_tokens,omitempty"` // that could have been cached, on the models that report their cache
	MissedTokens   *int   `json:"missed_tokens,omitempty"`   // those of them that were read again in a miss
	UnjudgedTurns  int    `json:"unjudged_turns,omitempty"`  // those that may have begun behind another proxy, which are in neither figure
	Misses         []Miss `json:"misses,omitempty"`          // with the most tokens first

	ChangedInFirstTurns map[string]int `json:"changed_in_first_turns,omitempty"` // requests by the kind of part that changed, with a miss or without
	ChangedInLaterTurns map[string]int `json:"changed_in_later_turns,omitempty"` // the same for later turns
}

// Turns describes the requests in one range of turns.
type Turns struct {
	From          int           `json:"from"`
	To            int           `json:"to"`
	Requests      int           `json:"requests"`
	PromptTokens  *Distribution `json:"prompt_tokens_per_request,omitempty"`
	CacheHitRate  *float64      `json:"cache_hit_rate,omitempty"`
	Misses        int           `json:"misses,omitempty"`
	TTFTMs        *Distribution `json:"ttft_ms,omitempty"`
	TTFTAtLeastMs *LowerBounds  `json:"ttft_at_least_ms,omitempty"`
	IdleMs        *Distribution `json:"idle_ms,omitempty"`
}

// rangeStarts has the first turn of each range. The ranges widen, so that the table stays short for any length.
var rangeStarts = [...]int{1, 2, 3, 4, 5, 6, 11, 21, 51, 101, 201, 501}

// conversations accumulates a Conversations.
type conversations struct {
	lengths                    lengths
	ranges                     [len(rangeStarts)]turns
	modelMs, clientMs          samples
	changedFirst, changedLater names
	misses                     misses
	unjudged                   int
	blind                      blindTurns
}

func (c *conversations) add(e history.Entry) {
	r := e.Record
	c.misses.add(e)
	if r.HasNote(note.Continued) {
		c.unjudged++
	}
	if r.Turn < 1 {
		return
	}
	i, startsRange := slices.BinarySearch(rangeStarts[:], r.Turn)
	if !startsRange {
		i--
	}
	c.ranges[i].add(r)
	if r.Turn == 1 {
		c.changedFirst.add(partKind(r.Changed))
		c.blind.add(e)
		return
	}
	c.changedLater.add(partKind(r.Changed))
	c.lengths.add(r.Conversation, r.Turn)
	if r.IdleMs != nil && r.DurationMs != nil {
		c.modelMs.add(history.OpenMs(r), 1)
		c.clientMs.add(*r.IdleMs, 1)
	}
}

// result is nil unless some conversation had a second turn.
func (c *conversations) result(all caches, causes *Causes) *Conversations {
	if c.lengths.longest == 0 {
		return nil
	}
	result := &Conversations{
		Count:               c.lengths.count(),
		Turns:               c.lengths.distribution(),
		Sampled:             c.lengths.halvings > 0,
		ModelMs:             c.modelMs.distribution(),
		ClientMs:            c.clientMs.distribution(),
		Misses:              c.misses.result(causes),
		UnjudgedTurns:       c.unjudged + c.blind.unjudged(),
		ChangedInFirstTurns: c.changedFirst,
		ChangedInLaterTurns: c.changedLater,
	}
	for i := range c.ranges {
		if c.ranges[i].requests > 0 {
			result.ByTurn = append(result.ByTurn, c.ranges[i].result(rangeStarts[i], all))
		}
	}
	if sum := all.reported(nil); sum.Reusable > 0 {
		result.ReusableTokens = &sum.Reusable
		result.MissedTokens = &sum.Missed
	}
	return result
}

// partKind takes the index off a record's Changed. It is empty if nothing changed.
func partKind(changed string) string {
	kind, _, _ := strings.Cut(changed, "[")
	return history.Clip(kind)
}

// MissedShare is the share of the reusable tokens that were read again. It is nil where misses cannot be seen.
func (c *Conversations) MissedShare() *float64 {
	if c == nil {
		return nil
	}
	return Ratio(OrZero(c.MissedTokens), OrZero(c.ReusableTokens))
}

// turns accumulates a Turns.
type turns struct {
	requests, misses, highest      int
	prompts, ttft, abandoned, idle samples
	caches                         caches
}

func (t *turns) add(r *accounting.Record) {
	t.requests++
	t.highest = max(t.highest, r.Turn)
	if r.CacheMiss != "" {
		t.misses++
	}
	t.caches.add(r)
	addKnown(&t.prompts, r.PromptTokens)
	addKnown(&t.idle, r.IdleMs)
	if Timed(r) {
		addKnown(&t.ttft, r.TTFTMs)
		addKnown(&t.abandoned, explain.AbandonedWaitMs(r))
	}
}

func (t *turns) result(from int, all caches) Turns {
	ttft := t.ttft.distribution()
	return Turns{
		From:          from,
		To:            t.highest,
		Requests:      t.requests,
		PromptTokens:  t.prompts.distribution(),
		CacheHitRate:  t.caches.hitRate(all),
		Misses:        t.misses,
		TTFTMs:        ttft,
		TTFTAtLeastMs: lowerBounds(ttft, &t.abandoned),
		IdleMs:        t.idle.distribution(),
	}
}
