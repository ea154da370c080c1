package accounting

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/sseparse"
)

// settleCounts makes the choices' counts and arrivals fit the server's final usage, where they have more tokens.
func (m *Meter) settleCounts() {
	for i := range m.choices {
		if c := &m.choices[i]; c.finalCount > 0 {
			m.lowerCount(c, c.finalCount)
		}
	}
	final := m.total.usage.Output
	switch {
	case m.counts.shared(final):
		m.splitSharedCount()
	case final.V == 0 || final.V >= m.counts.sum:
	case m.isCountOfOneChoice(final.V):
		// A gateway has passed on the usage that llama.cpp sends for each choice.
	default:
		m.lowerAllCounts(final.V)
	}
}

func (m *Meter) isCountOfOneChoice(count int) bool {
	for i := range m.choices {
		if m.choices[i].figures.usage.Output.V == count {
			return true
		}
	}
	return false
}

// lowerAllCounts shares total among the choices, in proportion to their counts.
func (m *Meter) lowerAllCounts(total int) {
	shares := shares{total: total, weight: m.counts.sum}
	for i := range m.choices {
		c := &m.choices[i]
		m.lowerCount(c, shares.next(c.figures.usage.Output.V))
	}
}

// lowerCount shares count among a choice's arrivals, in proportion to their tokens.
func (m *Meter) lowerCount(c *choice, count int) {
	shares := shares{total: count, weight: c.figures.usage.Output.V}
	for i := range c.arrivals {
		c.arrivals[i].tokens = shares.next(c.arrivals[i].tokens)
	}
	m.recount(c)
}

// shares divides a total by weights that add up to weight. It rounds up, so that the first share is never empty.
type shares struct {
	total, weight      int
	weightSoFar, given int
}

func (s *shares) next(weight int) int {
	if weight == 0 {
		return 0
	}
	s.weightSoFar += weight
	exact := int64(s.total) * int64(s.weightSoFar)
	due := int((exact + int64(s.weight) - 1) / int64(s.weight))
	share := due - s.given
	s.given = due
	return share
}

// splitSharedCount gives each arrival what the shared count grew by since the arrival before it, of any choice.
func (m *Meter) splitSharedCount() {
	var all []*arrival
	for i := range m.choices {
		c := &m.choices[i]
		count := 0
		for j := range c.arrivals {
			count += c.arrivals[j].tokens
			c.arrivals[j].tokens = count
			all = append(all, &c.arrivals[j])
		}
	}
	slices.SortFunc(all, func(a, b *arrival) int { return cmp.Compare(a.tokens, b.tokens) })
	before := 0
	for _, a := range all {
		count := a.tokens
		a.tokens = count - before
		before = count
	}
	for i := range m.choices {
		m.recount(&m.choices[i])
	}
}

// recount brings a choice's count into line with its corrected arrivals.
func (m *Meter) recount(c *choice) {
	m.contradiction = true
	c.arrivals = slices.DeleteFunc(c.arrivals, func(a arrival) bool { return a.tokens == 0 })
	count := 0
	for _, a := range c.arrivals {
		count += a.tokens
	}
	m.counts.sum += count - c.figures.usage.Output.V
	c.figures.usage.Output.V = count
	if len(c.arrivals) > 0 && c.arrivals[0].tokens < c.first.tokens {
		c.first.tokens = c.arrivals[0].tokens
		c.firstEstimated = true
	}
}

// writeCounts writes the server's counts for the whole request. The choices' own stand in where it gave none.
func (m *Meter) writeCounts(r *Record) {
	sum := m.sumOfChoices()
	total := &m.total.usage
	if sum.Output.V > total.Output.V {
		total.Output = sum.Output
		total.Reasoning = sum.Reasoning.Or(total.Reasoning)
	}
	u := sseparse.Usage{
		Prompt:    total.Prompt.Or(sum.Prompt),
		Cached:    total.Cached.Or(sum.Cached),
		Output:    total.Output.Or(sum.Output),
		Reasoning: total.Reasoning.Or(sum.Reasoning),
	}
	isPlaceholder := u.Cached.V == 0 && m.Options.ZeroCacheIsUnknown
	if m.Options.NoCacheReport || isPlaceholder {
		u.Cached = sseparse.Maybe[int]{}
	}
	m.dropImpossible(&u)
	r.PromptTokens = pointer(u.Prompt)
	r.CachedTokens = pointer(u.Cached)
	r.OutputTokens = pointer(u.Output)
	r.ReasoningTokens = pointer(u.Reasoning)
}

// dropImpossible leaves out each count that cannot be true beside the others.
func (m *Meter) dropImpossible(u *sseparse.Usage) {
	dropIf := func(impossible bool, count *sseparse.Maybe[int]) {
		if impossible && count.OK {
			*count = sseparse.Maybe[int]{}
			m.contradiction = true
		}
	}
	// An echoed prompt is output with no tokens, but it is one event for each choice.
	dropIf(u.Output.V == 0 && m.outputs > len(m.choices), &u.Output)
	dropIf(u.Prompt.OK && u.Cached.V > u.Prompt.V, &u.Cached)
	dropIf(u.Output.OK && u.Reasoning.V > u.Output.V, &u.Reasoning)
}

// sumOfChoices adds up the choices' counts. A prompt counts once, however many choices it has.
func (m *Meter) sumOfChoices() (sum sseparse.Usage) {
	seenPrompts := map[int]bool{}
	for i := range m.choices {
		u := &m.choices[i].figures.usage
		sum.Output = plus(sum.Output, u.Output)
		sum.Reasoning = plus(sum.Reasoning, u.Reasoning)
		if len(m.choices) > 1 && u.Prompt.OK {
			prompt := m.choices[i].index / max(m.Options.ChoicesPerPrompt, 1)
			if seenPrompts[prompt] {
				continue
			}
			seenPrompts[prompt] = true
		}
		sum.Prompt = plus(sum.Prompt, u.Prompt)
		sum.Cached = plus(sum.Cached, u.Cached)
	}
	return sum
}
