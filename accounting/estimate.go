package accounting

import (
	"math"
	"slices"
	"time"
)

// tokenSize is the largest median output, in bytes, of events that are taken to hold one token each.
const tokenSize = 6

// estimate is rule 3: it shares tokens among several events when the count does not say how.
// Its arguments are those of addCount.
func (c *choice) estimate(pending []output, at time.Duration, tokens int, hasOutput, oneTokenPerEvent bool, room int) {
	c.beginEstimate()
	unplacedReasoning := min(c.figures.usage.Reasoning.V-c.placedReasoning, tokens)
	// Ollama calls its reasoning a summary, but it counts none, and has a token for each event.
	isRetold := c.summary.size > 0 && !oneTokenPerEvent && (unplacedReasoning > 0 || tokens < countEvents(pending))
	if isRetold {
		pending, tokens = c.placeSummarised(pending, tokens, max(unplacedReasoning, 0), room)
		if len(pending) < 2 {
			c.arrive(c.lastOutput, tokens, room)
			return
		}
	}
	// Reasoning that was counted but never streamed came with the first event.
	if unplacedReasoning > 0 && !c.reasoned {
		c.arrive(pending[0].at, unplacedReasoning, room)
		c.placedReasoning += unplacedReasoning
		tokens -= unplacedReasoning
	}
	events := countEvents(pending)
	oneTokenEach := oneTokenPerEvent || holdOneToken(pending)
	switch {
	case tokens == events:
		c.oneEach(pending, room)
	case tokens > events && oneTokenEach:
		c.fillGaps(pending, at, tokens-events, hasOutput, room)
	default:
		c.shareBySize(pending, tokens, room)
	}
}

func (c *choice) beginEstimate() {
	c.estimated = true
	c.firstEstimated = c.firstEstimated || c.first.tokens == 0
}

// fillGaps gives each event one token, and puts the surplus where steps are missing: a gap of three usual ones
// probably hid two tokens. The gap before the count is filled first, since the end token is there and a stall on
// the way must not take it. What is left over came with the first event.
func (c *choice) fillGaps(pending []output, at time.Duration, surplus int, hasOutput bool, room int) {
	usual := usualGap(pending)
	fill := func(gap time.Duration, seen int32) int {
		steps := int((gap + usual/2) / usual)
		missing := min(max(steps-int(seen), 0), surplus)
		surplus -= missing
		return missing
	}
	withCount := 0
	if !hasOutput {
		withCount = fill(at-pending[len(pending)-1].at, 0)
	}
	shares := make([]int, len(pending))
	for i := 1; i < len(pending); i++ {
		shares[i] = fill(pending[i].at-pending[i-1].at, pending[i].events)
	}
	shares[0] = surplus
	for i, o := range pending {
		c.arrive(o.at, int(o.events)+shares[i], room)
	}
	c.arrive(at, withCount, room)
}

// shareBySize gives each event tokens in proportion to its output. Every event gets at least one if there are
// enough, and otherwise the first does.
func (c *choice) shareBySize(pending []output, tokens, room int) {
	size := totalSize(pending)
	sizeSoFar := 0.0
	given := 0
	for i, o := range pending {
		sizeSoFar += float64(o.size)
		due := int(math.Round(float64(tokens) * sizeSoFar / size)) // to this event and those before it
		if tokens >= len(pending) {
			later := len(pending) - 1 - i
			due = min(max(due, given+1), tokens-later)
		} else {
			due = max(due, min(tokens, 1))
		}
		c.arrive(o.at, due-given, room)
		given = due
	}
}

// holdOneToken reports whether at least half of the events are as short as one token.
func holdOneToken(pending []output) bool {
	short := 0
	for _, o := range pending {
		if o.size/o.events <= tokenSize {
			short++
		}
	}
	return 2*short >= len(pending)
}

// usualGap is the median gap between events. Where they come in bursts the median is close to zero, so it is the mean.
func usualGap(pending []output) time.Duration {
	gaps := make([]time.Duration, len(pending)-1)
	for i := range gaps {
		gaps[i] = (pending[i+1].at - pending[i].at) / time.Duration(pending[i+1].events)
	}
	slices.Sort(gaps)
	median := gaps[(len(gaps)-1)/2]
	mean := (pending[len(pending)-1].at - pending[0].at) / time.Duration(countEvents(pending[1:]))
	if median < burst && median < mean/2 {
		return max(mean, 1)
	}
	return max(median, 1)
}
