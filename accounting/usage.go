package accounting

import (
	"time"

	"github.com/tokwire/tokwire/sseparse"
)

// leastTurns is how often the choices must have taken turns to raise the count, before that alone shows it to be shared.
const leastTurns = 4

// runningCounts follows the counts of all choices. Most servers keep one for each choice, but FastDeploy can keep
// one that they share. That one rises from each event to the next, whichever choice the event names.
type runningCounts struct {
	seen     bool // a choice got a count before it ended
	sum      int  // of the choices' latest counts
	highest  int
	leader   int  // the index of the choice that got the highest
	turns    int  // how often the leader has changed
	separate bool // a choice's count grew without passing the highest, so each has its own
}

func (rc *runningCounts) add(c *choice, count, growth int) {
	rc.seen = rc.seen || c.finish == ""
	rc.sum += growth
	switch {
	case growth == 0:
	case count <= rc.highest:
		rc.separate = true
	default:
		if rc.highest > 0 && c.index != rc.leader {
			rc.turns++
		}
		rc.highest = count
		rc.leader = c.index
	}
}

// repeatsShared reports whether a count for c is the one that the choices seem to share, as another choice left it.
func (rc *runningCounts) repeatsShared(c *choice, count int) bool {
	tookTurns := rc.seen && !rc.separate && rc.turns > 0
	return tookTurns && count == rc.highest && c.index != rc.leader
}

// atLeast returns how many tokens there surely are.
func (rc *runningCounts) atLeast() int {
	if rc.separate {
		return rc.sum
	}
	return rc.highest
}

// shared reports whether the choices shared one count. final is the count for the whole request.
func (rc *runningCounts) shared(final sseparse.Maybe[int]) bool {
	switch {
	case !rc.seen || rc.separate || rc.turns == 0:
		return false
	case final.OK:
		return rc.highest <= final.V && final.V < rc.sum
	}
	return rc.turns >= leastTurns
}

// owner returns the choice that an event's figures belong to, or nil for the whole request.
// named is the last choice that the event names.
func (m *Meter) owner(named *choice, e *sseparse.Event) *choice {
	switch {
	case m.whole || len(m.choices) == 0:
		return nil
	case len(m.choices) == 1:
		return &m.choices[0]
	case named != nil && named.finish == "":
		return named
	}
	// With no running count, most servers end on the sum. A count with too few tokens for all the output is not that.
	tooFewForSum := !m.counts.seen && e.Usage.Output.OK && e.Usage.Output.V < m.outputs
	perChoice := m.Options.UsagePerChoice || tooFewForSum
	switch {
	case named != nil && !e.UsageOnly:
		if perChoice || m.counts.seen {
			return named
		}
	case perChoice && m.finished > 0:
		return m.choice(m.lastFinished)
	}
	return nil
}

// addFigures takes an event's usage and claim for c, or for the whole request if c is nil.
func (m *Meter) addFigures(at time.Duration, e *sseparse.Event, c *choice, hasOutput bool) {
	f := &m.total
	if c != nil {
		f = &c.figures
	}
	before := f.usage.Output
	count := e.Usage.Output
	if count.OK && count.V < before.V {
		m.addFallenCount(c, count)
		count = sseparse.Maybe[int]{}
	}
	if c != nil && !hasOutput && m.counts.repeatsShared(c, count.V) {
		count = sseparse.Maybe[int]{}
	}
	f.usage = sseparse.Usage{
		Prompt:    e.Usage.Prompt.Or(f.usage.Prompt),
		Cached:    e.Usage.Cached.Or(f.usage.Cached),
		Output:    count.Or(f.usage.Output),
		Reasoning: e.Usage.Reasoning.Or(f.usage.Reasoning),
	}
	if e.Claim != (sseparse.Claim{}) {
		f.claim = e.Claim
	}
	if c == nil || !count.OK {
		return
	}
	growth := count.V - before.V
	m.counts.add(c, count.V, growth)
	m.begun = m.begun || count.V > 0
	c.finalCount = 0
	c.addCount(at, growth, hasOutput, m.Options.OneTokenPerEvent, m.room())
	c.pack()
}

// addFallenCount takes a count that is lower than the one before. The server's last word wins, unless it is 0.
func (m *Meter) addFallenCount(c *choice, count sseparse.Maybe[int]) {
	running := c != nil && c.finish == ""
	switch {
	case running || count.V == 0:
		m.countFell = true
	case c == nil:
		m.total.usage.Output = count
		m.contradiction = true
	default:
		c.finalCount = count.V
	}
}
