package accounting

import (
	"math"
	"slices"
	"time"

	"github.com/tokwire/tokwire/sseparse"
)

// burst is how close together tokens count as one arrival.
const burst = time.Millisecond

// choice attributes the tokens of one choice to times.
// The numbered rules are those of the package's comment.
type choice struct {
	index   int
	finish  string
	figures figures

	pending  []output  // the output events since the last count
	latest   [1]output // where the first choice's pending starts out: with a running count it needs no more
	arrivals []arrival
	// Between events, each list lacks what lies packed between its first entry and its second.
	packedPending, packedArrivals packed

	// These are kept here because reading the end of arrivals would miss the cache.
	burstAt  time.Duration // when the last arrival's first token came
	lastAt   time.Duration // when its last token came
	beforeAt time.Duration // the time of the arrival before it

	firstOutput sseparse.Maybe[time.Duration]
	lastOutput  time.Duration
	finishedAt  time.Duration
	first       arrival // the first token's event, before any merging
	maxGap      time.Duration

	summary summary // among the pending events

	underZero       int  // how many of the first pending events came with a count of zero
	placedReasoning int  // reasoning tokens that were never streamed, and have been placed
	finalCount      int  // the final count, if that was lower than the running one
	stoppedEarly    bool // output followed a stop
	reasoned        bool // some output was reasoning
	estimated       bool // some tokens were placed by rule 3 or 4
	firstEstimated  bool // the first token was one of those
	merged          bool // a list ran out of room
}

type arrival struct {
	at     time.Duration
	tokens int
}

// output is an event that waits for a count. Past the limit it stands for several neighbours.
type output struct {
	at           time.Duration
	size, events int32
}

func (c *choice) reset(index int) {
	*c = choice{index: index, pending: emptied(c.pending), arrivals: emptied(c.arrivals)}
	if cap(c.pending) <= 1 {
		c.pending = c.latest[:0]
	}
}

func emptied[T any](list []T) []T {
	if cap(list) > packFrom {
		return nil
	}
	return list[:0]
}

func (c *choice) pack() {
	c.pending = pack(c.pending, &c.packedPending)
	c.arrivals = pack(c.arrivals, &c.packedArrivals)
}

func (c *choice) unpack() {
	c.pending = unpack(c.pending, &c.packedPending)
	c.arrivals = unpack(c.arrivals, &c.packedArrivals)
}

func (c *choice) addOutput(at time.Duration, ec *sseparse.Choice, room int) {
	if !c.firstOutput.OK {
		c.firstOutput = some(at)
	}
	c.lastOutput = at
	c.reasoned = c.reasoned || ec.Reasoning
	if ec.Summary {
		c.summary = summary{size: c.summary.size + ec.Size, endsAt: at}
	}
	if len(c.pending)+c.packedPending.count >= room {
		c.merged = true
		c.underZero = 0
		c.pending = halve(unpack(c.pending, &c.packedPending), mergeOutputs)
	}
	c.pending = append(c.pending, output{at: at, size: int32(min(ec.Size, math.MaxInt32)), events: 1})
}

func mergeOutputs(a, b output) output {
	size := min(int64(a.size)+int64(b.size), math.MaxInt32)
	return output{at: b.at, size: int32(size), events: a.events + b.events}
}

func mergeArrivals(a, b arrival) arrival { return arrival{at: b.at, tokens: a.tokens + b.tokens} }

// halve merges neighbours in pairs. The first stays as it is, since TTFT and the rate start from it.
func halve[T any](list []T, merge func(a, b T) T) []T {
	n := 1
	for i := 1; i < len(list); i += 2 {
		if i+1 < len(list) {
			list[n] = merge(list[i], list[i+1])
		} else {
			list[n] = list[i]
		}
		n++
	}
	return list[:n]
}

// addCount shares out the tokens by which the count grew. hasOutput says that the event with the count has output itself.
func (c *choice) addCount(at time.Duration, tokens int, hasOutput, oneTokenPerEvent bool, room int) {
	if c.figures.usage.Output.V == 0 {
		// This output is an echoed prompt, or the zero is a placeholder. The next count tells which.
		c.underZero = len(c.pending) + c.packedPending.count
		return
	}
	pending := unpack(c.pending, &c.packedPending)
	if c.underZero > 0 {
		// Events that came with a count of zero were an echoed prompt, as far as there are too few tokens for them.
		echoed := min(c.underZero, max(len(pending)-tokens, 0))
		pending = pending[echoed:]
	}
	c.pending = c.pending[:0]
	c.underZero = 0

	events := countEvents(pending)
	if tokens > events && c.finish != "" && !hasOutput {
		at = c.endOfAnswer(pending, at)
	}
	switch {
	case tokens == 0:
		// Rule 1: nothing arrives.
	case events == 0:
		// Rule 1: hidden tokens arrive with their count.
		c.arrive(at, tokens, room)
	case tokens == events:
		// Rule 2: each event gets one.
		c.oneEach(pending, room)
	case tokens == events+1 && !hasOutput && c.finish != sseparse.FinishLength:
		// Rule 2: each event gets one, and the end token arrives with the count.
		c.oneEach(pending, room)
		c.arrive(at, 1, room)
	case pending[len(pending)-1].at-pending[0].at < burst:
		// Rule 2: there is one event, or one burst of them, so any sharing gives the same arrival.
		c.arrive(pending[0].at, tokens, room)
	default:
		// Rule 3.
		c.estimate(pending, at, tokens, hasOutput, oneTokenPerEvent, room)
	}
	c.summary = summary{}
}

// endOfAnswer is rule 7: it returns when tokens came that only a count after the finish shows.
// Such a count can be late for other reasons, as when Azure's filter is still reading the answer.
func (c *choice) endOfAnswer(pending []output, countAt time.Duration) time.Duration {
	if countAt-c.finishedAt < burst {
		return countAt
	}
	finishHasOwnTime := c.finishedAt-c.lastOutput >= burst
	if finishHasOwnTime || len(pending) < 2 {
		return max(c.finishedAt, c.lastOutput)
	}
	nextStep := c.lastOutput + usualGap(pending)
	if countAt-nextStep < burst {
		return countAt
	}
	c.estimated = true
	return nextStep
}

func countEvents(pending []output) (n int) {
	for _, o := range pending {
		n += int(o.events)
	}
	return n
}

func (c *choice) oneEach(pending []output, room int) {
	for _, o := range pending {
		c.arrive(o.at, int(o.events), room)
	}
}

// arrive adds tokens that came at one time. By rule 5 they join the last arrival if they are part of its burst.
func (c *choice) arrive(at time.Duration, tokens, room int) {
	if tokens <= 0 {
		return
	}
	if c.first.tokens == 0 || at == c.first.at {
		c.first = arrival{at: at, tokens: c.first.tokens + tokens}
	}
	n := len(c.arrivals)
	if n > 0 && at-c.burstAt < burst {
		c.lastAt = max(at, c.lastAt)
		c.arrivals[n-1] = arrival{at: c.lastAt, tokens: c.arrivals[n-1].tokens + tokens}
	} else {
		if n+c.packedArrivals.count >= room {
			c.merged = true
			c.arrivals = halve(unpack(c.arrivals, &c.packedArrivals), mergeArrivals)
		}
		c.arrivals = append(c.arrivals, arrival{at: at, tokens: tokens})
		c.beforeAt = c.lastAt
		c.burstAt, c.lastAt = at, at
	}
	// The longest gap is found now, since merged arrivals would overstate it.
	if len(c.arrivals) > 1 {
		c.maxGap = max(c.maxGap, c.lastAt-c.beforeAt)
	}
}

// openAt is rule 6: it moves the first step to the opening event, if the first arrival shows that it was held back.
func (c *choice) openAt(opening time.Duration) {
	if !c.firstStepWasHeld(opening) {
		return
	}
	step := c.firstStep(opening)
	c.estimated = c.estimated || step > 1
	c.arrivals[0].tokens -= step
	c.maxGap = max(c.maxGap, c.arrivals[0].at-opening)
	c.first = arrival{at: opening, tokens: step}
	c.arrivals = slices.Insert(c.arrivals, 0, c.first)
}

func (c *choice) firstStepWasHeld(opening time.Duration) bool {
	return len(c.arrivals) > 0 && c.arrivals[0].tokens >= 2 && c.first.at-opening >= burst
}

// firstStep returns how many of the first arrival's tokens were made by the opening event. That is one, unless every
// later arrival brings several and their pace cannot account for the others.
func (c *choice) firstStep(opening time.Duration) int {
	samples, span := c.decoding()
	if span <= 0 {
		return 1
	}
	first := c.arrivals[0]
	madeLater := int(math.Round(float64(samples) * float64(first.at-opening) / float64(span)))
	step := min(first.tokens-madeLater, first.tokens-1)
	for _, a := range c.arrivals[1:] {
		step = min(step, a.tokens)
	}
	return max(step, 1)
}

// firstIsExact reports whether the first token cannot have been ready before its time. If the engine's opening event
// marks that token, opening is its time. An estimate proves nothing: it may have put hidden tokens elsewhere.
func (c *choice) firstIsExact(opening sseparse.Maybe[time.Duration]) bool {
	if opening.OK && c.first.tokens > 0 {
		return !c.firstEstimated || c.firstStepWasHeld(opening.V) || c.first.at-opening.V < burst
	}
	return c.first.tokens == 1 && !c.firstEstimated
}

// firstToken returns the time of the first token's event.
func (c *choice) firstToken() sseparse.Maybe[time.Duration] {
	if c.first.tokens > 0 {
		return some(c.first.at)
	}
	return c.firstOutput
}

// decoding returns the number of ITL samples and their sum.
func (c *choice) decoding() (samples int, sum time.Duration) {
	if len(c.arrivals) < 2 {
		return 0, 0
	}
	for _, a := range c.arrivals[1:] {
		samples += a.tokens
	}
	return samples, c.arrivals[len(c.arrivals)-1].at - c.arrivals[0].at
}
