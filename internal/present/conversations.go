package present

import (
	"fmt"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
)

func conversations(r *analysis.Report) []Section {
	c := r.Conversations
	if c == nil {
		return nil
	}
	return []Section{conversationTotals(c), turns(c, r.Notes), misses(c)}
}

func conversationTotals(c *analysis.Conversations) Section {
	t := Section{ID: "conversations", Title: "Conversations", Prose: true}
	count := whole(c.Count)
	if c.Sampled {
		count = mark(analysis.Roughly) + count
		t.note("There were too many conversations to keep, so their number and median length come from a sample.")
	}
	t.row("With more than one turn", count, "median "+tokens(&c.Turns.P50)+" turns, longest "+tokens(&c.Turns.Max))
	if c.ModelMs != nil && c.ClientMs != nil {
		allMs := c.ModelMs.Sum() + c.ClientMs.Sum()
		t.timeRow("Time in the model (s)", c.ModelMs, allMs)
		t.timeRow("Time in the client (s)", c.ClientMs, allMs)
		t.note("Both times count from the second turn on. Time in the client runs from an answer to the next request, " +
			"and includes tools and the user.")
	}
	if c.ReusableTokens != nil {
		t.row("Reusable tokens", whole(*c.ReusableTokens), "were in the prompt of the turn before")
		t.row("Missed tokens", leastIf(c.UnjudgedTurns)+whole(*c.MissedTokens), leastIf(c.UnjudgedTurns)+percent(c.MissedShare())+" of those were read again")
	}
	if c.UnjudgedTurns > 0 {
		t.row("Unjudged turns", whole(c.UnjudgedTurns), "may have missed too, so ≥ marks the counts of misses")
	}
	return t
}

// leastIf marks a count of misses that leaves out some turns.
func leastIf(unjudged int) string {
	if unjudged > 0 {
		return mark(analysis.AtLeast)
	}
	return ""
}

func (s *Section) timeRow(name string, d *analysis.Distribution, allMs float64) {
	s.row(name, number(new(d.Sum()/1000)), percent(analysis.Ratio(d.Sum(), allMs))+", median "+explain.Duration(d.P50)+" a turn")
}

// turns takes the report's notes, which say whether a buffer delayed the TTFTs.
func turns(c *analysis.Conversations, notes map[string]int) Section {
	t := Section{ID: "turns", Title: "Conversations, turn by turn", Head: []string{
		"turn", "requests", "prompt tokens", "cache hits", "misses", "TTFT (ms)", "client (ms)",
	}}
	for _, turns := range c.ByTurn {
		name := whole(turns.From)
		if turns.To > turns.From {
			name += "-" + whole(turns.To)
		}
		misses := absent
		if turns.From > 1 && turns.CacheHitRate != nil {
			misses = leastIf(c.UnjudgedTurns) + whole(turns.Misses)
		}
		summary := &analysis.Summary{Notes: notes, TTFTAtLeastMs: turns.TTFTAtLeastMs}
		summary.TTFTMs = turns.TTFTMs
		t.row(name, whole(turns.Requests), tokens(analysis.P50.Of(turns.PromptTokens)), percent(turns.CacheHitRate), misses,
			cell(summary, analysis.TTFT, analysis.P50), number(analysis.P50.Of(turns.IdleMs)))
	}
	t.note("Prompt tokens and times are medians.")
	if firstTurns(c) > c.Count {
		t.note("Turn 1 includes the requests that no second turn followed.")
	}
	if slices.ContainsFunc(c.ByTurn, func(turns analysis.Turns) bool { return turns.TTFTAtLeastMs != nil && turns.TTFTAtLeastMs.P50 != nil }) {
		t.note("%s", atLeastNote)
	}
	return t
}

func firstTurns(c *analysis.Conversations) int {
	if c.ByTurn[0].From > 1 {
		return 0
	}
	return c.ByTurn[0].Requests
}

func misses(c *analysis.Conversations) Section {
	t := Section{ID: "misses", Title: "Cache misses"}
	if len(c.Misses) > 0 {
		t.Head = []string{"cause", "requests", "missed tokens", "TTFT lost (s)", "each (ms)"}
	}
	var requests, priced int
	for _, m := range c.Misses {
		name := m.Cause
		if m.Part != "" {
			name += ": " + m.Part
		}
		lost := analysis.Value{Number: seconds(m.EstimatedLostMs), Limit: analysis.Roughly}
		each := analysis.Value{Number: analysis.Ratio(analysis.OrZero(m.EstimatedLostMs), float64(m.PricedRequests)), Limit: analysis.Roughly}
		t.row(name, whole(m.Requests), whole(m.Tokens), marked(lost, number), marked(each, tokens))
		if happened := whatHappened(m); happened != "" {
			t.note("%s", sentences(happened, explain.MissRemedy(m.Cause, m.Part)))
		}
		requests += m.Requests
		priced += m.PricedRequests
	}
	if c.ReusableTokens == nil && c.UnjudgedTurns == 0 {
		explainUnseenMisses(&t, c)
	}
	explainOpenings(&t, c)
	if priced > 0 {
		t.note("~ marks an estimate, from how fast that upstream and model read these prompts. " +
			"It leaves out the delay to other requests.")
	}
	if priced < requests {
		t.note("The lost time is unknown for %s. An estimate needs a timed first token, and prompts of several sizes.",
			outOf(requests-priced, requests))
	}
	return t
}

// whatHappened is empty for a cause that is not known.
func whatHappened(m analysis.Miss) string {
	turns := plural(m.Requests, "turn")
	switch reason := explain.MissReason(m.Cause, m.Part); {
	case m.Part == "messages":
		return fmt.Sprintf("An earlier message changed in %s, most often %s.", turns, analysis.CommonestFirst(m.Changed)[0])
	case m.Part != "":
		return fmt.Sprintf("%q changed in %s.", m.Part, turns)
	case reason != "":
		return fmt.Sprintf("In %s, %s.", turns, reason)
	}
	return ""
}

// explainUnseenMisses says what is known even so: which part would have spoilt a cache.
func explainUnseenMisses(t *Section, c *analysis.Conversations) {
	t.note("Misses cannot be seen, because the responses did not say how many tokens were cached.")
	for _, part := range analysis.CommonestFirst(c.ChangedInLaterTurns) {
		t.note("%q changed in %s, which a prefix cache would miss. %s", part, plural(c.ChangedInLaterTurns[part], "turn"),
			explain.MissRemedy(accounting.MissChanged, part))
	}
}

// explainOpenings speaks only of a habit, since the first conversation of each application opens with something new.
func explainOpenings(t *Section, c *analysis.Conversations) {
	const leastOpenings = 5
	for _, part := range []string{"tools", "system"} {
		if n := c.ChangedInFirstTurns[part]; n >= leastOpenings && 2*n > firstTurns(c) {
			t.note("In %s of %s, %q was unlike that of any recent request, so new conversations share little or no prefix.",
				whole(n), plural(firstTurns(c), "first turn"), part)
		}
	}
}
