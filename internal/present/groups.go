package present

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"

	"github.com/tokwire/tokwire/accounting"
)

// shownConversations is about a screenful.
const shownConversations = 30

func groups(r *analysis.Report) Section {
	t := Section{ID: "groups", Title: "By " + byInWords(r.By), Head: []string{
		"", "requests", "ok", "req/s", "output tok/s", "TTFT p50", "TTFT p99", "TPOT p50", "TPOT p99", "decode tok/s",
		"prompt tokens", "prompt p50", "cache hits",
	}}
	if r.Goodput != nil {
		t.Head = append(t.Head, "met SLO", "goodput/s")
	}
	shown := shownGroups(r)
	for _, g := range shown {
		s := &g.Summary
		cells := []string{
			g.Name, whole(g.Requests), whole(g.Outcomes[accounting.OK]), number(g.RequestsPerSecond), number(g.OutputTokensPerSecond),
			cell(s, analysis.TTFT, analysis.P50), cell(s, analysis.TTFT, analysis.P99),
			cell(s, analysis.TPOT, analysis.P50), cell(s, analysis.TPOT, analysis.P99), cell(s, analysis.DecodeTPS, analysis.P50),
			tokens(asFloat(g.PromptTokens)), cell(s, analysis.PromptSize, analysis.P50), percent(g.CacheHitRate),
		}
		if r.Goodput != nil {
			cells = append(cells, percent(goodShare(s)), number(compare.Goodput.Of(s)))
		}
		t.row(cells...)
	}
	if r.By.HasTime() {
		t.note("Times are in ms, and decode tok/s is the median. A request belongs to the interval in which it began, " +
			"but req/s and output tok/s count the answers that ended and the tokens that came in each interval.")
	} else if len(t.Rows) > 0 {
		t.note("Times are in ms, and decode tok/s is the median. Each group's rates are over its own elapsed time.")
	}
	if r.AskedInterval != "" {
		t.note("The intervals are longer than you asked, since %s would give more than %d. --since and --until cut out a shorter period.",
			r.AskedInterval, analysis.MaxNames)
	}
	if len(shown) < len(r.Groups) {
		t.note("These are %d of %s, those with the most prompt tokens. JSON has the others.", len(shown), plural(len(r.Groups), "group"))
	}
	if r.GroupsOverflowed {
		t.note("Only the first %d groups are kept apart, and %q holds the rest. CSV gives the group of every request.", len(r.Groups)-1, analysis.Other)
	}
	t.noteIfRaised()
	return t
}

func byInWords(by analysis.By) string { return strings.Join(by, ", ") }

// shownGroups keeps to the largest conversations, since nobody looks a random id up in its order.
// The groups of one conversation stay together.
func shownGroups(r *analysis.Report) []analysis.Group {
	position := slices.Index(r.By, "conversation")
	if position < 0 {
		return r.Groups
	}
	conversation := func(g analysis.Group) string {
		if g.Values == nil {
			return g.Name
		}
		return g.Values[position]
	}
	promptTokens := map[string]int{}
	for _, g := range r.Groups {
		promptTokens[conversation(g)] += analysis.OrZero(g.PromptTokens)
	}
	groups := slices.Clone(r.Groups)
	slices.SortStableFunc(groups, func(a, b analysis.Group) int {
		idA, idB := conversation(a), conversation(b)
		return cmp.Or(cmp.Compare(promptTokens[idB], promptTokens[idA]), cmp.Compare(idA, idB))
	})
	return groups[:min(len(groups), shownConversations)]
}
