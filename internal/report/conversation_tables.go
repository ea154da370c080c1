package report

import (
	"fmt"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
)

func (r *Report) conversationTables() []Table {
	c := r.Conversations
	if c == nil {
		return nil
	}
	return []Table{c.overview(), c.turnsTable(r.markOf(atMost, r.ExactTTFT)), c.missesTable()}
}

func (c *Conversations) overview() Table {
	t := Table{ID: "conversations", Title: "Conversations", Prose: true}
	count := whole(c.Count)
	if c.Sampled {
		count = roughly + count
		t.note("There were too many conversations to keep, so their number and median length come from a sample.")
	}
	t.row("With more than one turn", count, "median "+tokens(&c.Turns.P50)+" turns, longest "+tokens(&c.Turns.Max))
	if c.ModelMs != nil && c.ClientMs != nil {
		allMs := c.ModelMs.sum() + c.ClientMs.sum()
		t.timeRow("Time in the model (s)", c.ModelMs, allMs)
		t.timeRow("Time in the client (s)", c.ClientMs, allMs)
		t.note("Both times count from the second turn on. Time in the client runs from an answer to the next request, " +
			"and includes tools and the user.")
	}
	if c.ReusableTokens != nil {
		t.row("Reusable tokens", whole(*c.ReusableTokens), "were in the prompt of the turn before")
		t.row("Missed tokens", whole(*c.MissedTokens), percent(c.missedShare())+" of those were read again")
	}
	return t
}

func (t *Table) timeRow(name string, d *Distribution, allMs float64) {
	t.row(name, number(new(d.sum()/1000)), percent(ratio(d.sum(), allMs))+", median "+explain.Duration(d.P50)+" a turn")
}

// missedShare is nil where misses cannot be seen.
func (c *Conversations) missedShare() *float64 {
	if c == nil {
		return nil
	}
	return ratio(orZero(c.MissedTokens), orZero(c.ReusableTokens))
}

func (c *Conversations) turnsTable(ttftMark string) Table {
	t := Table{ID: "turns", Title: "Conversations, turn by turn", Head: []string{
		"turn", "requests", "prompt tokens", "cache hits", "misses", "TTFT (ms)", "client (ms)",
	}}
	raised := false
	for _, turns := range c.ByTurn {
		name := whole(turns.From)
		if turns.To > turns.From {
			name += "-" + whole(turns.To)
		}
		misses := absent
		if turns.From > 1 && turns.CacheHitRate != nil {
			misses = whole(turns.Misses)
		}
		ttft := figure{Distribution: turns.TTFTMs, bounds: turns.TTFTAtLeastMs, mark: ttftMark}.at(statP50)
		raised = raised || ttft.mark == atLeast
		t.row(name, whole(turns.Requests), tokens(statP50.of(turns.PromptTokens)), percent(turns.CacheHitRate), misses,
			ttft.cell(number), number(statP50.of(turns.IdleMs)))
	}
	t.note("Prompt tokens and times are medians.")
	if c.firstTurns() > c.Count {
		t.note("Turn 1 includes the requests that no second turn followed.")
	}
	if raised {
		t.note("%s", atLeastNote)
	}
	return t
}

func (c *Conversations) firstTurns() int {
	if c.ByTurn[0].From > 1 {
		return 0
	}
	return c.ByTurn[0].Requests
}

func (c *Conversations) missesTable() Table {
	t := Table{ID: "misses", Title: "Cache misses"}
	if len(c.Misses) > 0 {
		t.Head = []string{"cause", "requests", "missed tokens", "TTFT lost (s)", "each (ms)"}
	}
	var requests, priced int
	for _, m := range c.Misses {
		name := m.Cause
		if m.Part != "" {
			name += ": " + m.Part
		}
		lost := marked{seconds(m.EstimatedLostMs), roughly}
		each := marked{ratio(orZero(m.EstimatedLostMs), float64(m.PricedRequests)), roughly}
		t.row(name, whole(m.Requests), whole(m.Tokens), lost.cell(number), each.cell(tokens))
		if advice := m.advice(); advice != "" {
			t.note("%s", advice)
		}
		requests += m.Requests
		priced += m.PricedRequests
	}
	if c.ReusableTokens == nil {
		c.explainUnseenMisses(&t)
	}
	c.explainOpenings(&t)
	if priced > 0 {
		t.note("~ marks an estimate, from how fast that upstream and model read these prompts. " +
			"It leaves out the delay to other requests.")
	}
	if priced < requests {
		t.note("The lost time is unknown for %s of %s. An estimate needs streamed prompts of many sizes that did not queue.",
			whole(requests-priced), plural(requests, "request"))
	}
	return t
}

// advice says what happened, and what to do about it.
func (m Miss) advice() string {
	turns := plural(m.Requests, "turn")
	switch {
	case m.Part == partMessages:
		return fmt.Sprintf("An earlier message changed in %s, most often %s. %s", turns, commonestFirst(m.Changed)[0], remedy(m.Part))
	case remedy(m.Part) != "":
		return fmt.Sprintf("%q changed in %s. %s", m.Part, turns, remedy(m.Part))
	case m.Cause == accounting.MissMoved:
		return turns + " went to another upstream than the turn before. Route each conversation to one upstream."
	case m.Cause == accounting.MissNotReused:
		return turns + " began as the turn before did, but the engine had evicted that or never kept it. " +
			explain.MissRemedy(m.Cause, "")
	}
	return ""
}

func remedy(part string) string {
	switch part {
	case partModel:
		return "Each model has its own cache, so keep a conversation on one."
	case partTools:
		return "Send the same tools in the same order every time."
	case partSystem:
		return "Keep the system prompt fixed, and put what varies, such as the time, in the last message."
	case partMessages:
		return "Only append to the history, and if it must be trimmed, do so seldom and in large steps."
	}
	return ""
}

// explainUnseenMisses says what is known even so: which part would have spoilt a cache.
func (c *Conversations) explainUnseenMisses(t *Table) {
	t.note("Misses cannot be seen, because the responses did not say how many tokens were cached.")
	for _, part := range commonestFirst(c.ChangedInLaterTurns) {
		t.note("%q changed in %s, which a prefix cache would miss. %s", part, plural(c.ChangedInLaterTurns[part], "turn"), remedy(part))
	}
}

// explainOpenings speaks only of a habit, since the first conversation of each application opens with something new.
func (c *Conversations) explainOpenings(t *Table) {
	const leastOpenings = 5
	for _, part := range []string{partTools, partSystem} {
		if n := c.ChangedInFirstTurns[part]; n >= leastOpenings && 2*n > c.firstTurns() {
			t.note("In %s of %s, %q was unlike that of any recent request, so new conversations share little or no prefix.",
				whole(n), plural(c.firstTurns(), "first turn"), part)
		}
	}
}
