package accounting

import (
	"math"
	"slices"
	"time"

	"github.com/tokwire/tokwire/sseparse"
)

const (
	// burst is how close together tokens count as one arrival.
	burst = time.Millisecond
	// tokenSize is the largest median output, in bytes, of events that are taken to hold one token each.
	tokenSize = 6
	// keptEntries is the most that a reused meter keeps of each list.
	keptEntries = 1024
)

// choice attributes the tokens of one choice to times.
type choice struct {
	index   int
	finish  string
	figures figures

	pending  []output  // the output events since the last count
	latest   [1]output // where pending starts out: with a running count it holds no more
	arrivals []arrival
	// The times of the last arrival's first and last tokens, and of the arrival before. Reading the list is a cache miss.
	burstAt, lastAt, beforeAt time.Duration

	firstOutput sseparse.Maybe[time.Duration]
	first       arrival // the first token's event, before any merging
	maxGap      time.Duration

	uncounted int // how many of the first pending events came with a count of zero
	setAside  int // reasoning tokens that were never streamed, and have been placed
	reasoned  bool
	estimated bool
	merged    bool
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
	if cap(list) > keptEntries {
		return nil
	}
	return list[:0]
}

func (c *choice) addOutput(at time.Duration, ec *sseparse.Choice, room int) {
	if !c.firstOutput.OK {
		c.firstOutput = sseparse.Maybe[time.Duration]{V: at, OK: true}
	}
	c.reasoned = c.reasoned || ec.Reasoning
	if len(c.pending) >= room {
		c.merged, c.uncounted = true, 0
		c.pending = halve(c.pending, func(a, b output) output {
			return output{b.at, int32(min(int64(a.size)+int64(b.size), math.MaxInt32)), a.events + b.events}
		})
	}
	c.pending = append(c.pending, output{at, int32(min(ec.Size, math.MaxInt32)), 1})
}

// halve merges neighbours in pairs. The first stays as it is, since TTFT and the rate start from it.
func halve[T any](list []T, merge func(a, b T) T) []T {
	n := 1
	for i := 1; i < len(list); i += 2 {
		if list[n] = list[i]; i+1 < len(list) {
			list[n] = merge(list[i], list[i+1])
		}
		n++
	}
	return list[:n]
}

// addCount shares the d tokens by which the count grew. own says that the counted event has output itself.
func (c *choice) addCount(at time.Duration, d int, own, oneToken bool, room int) {
	if c.figures.usage.Output.V == 0 {
		// This output is an echoed prompt, or the zero is a placeholder. The next count tells which.
		c.uncounted = len(c.pending)
		return
	}
	pending := c.pending
	for ; c.uncounted > 0 && d < len(pending); c.uncounted-- {
		pending = pending[1:]
	}
	c.pending, c.uncounted = c.pending[:0], 0
	switch events := countEvents(pending); {
	case d == 0:
	case events == 0:
		c.arrive(at, d, room)
	case d == events:
		c.oneEach(pending, room)
	case d == events+1 && !own && c.finish != "length":
		c.oneEach(pending, room)
		c.arrive(at, 1, room)
	case pending[len(pending)-1].at-pending[0].at < burst:
		// One event, or one step that took several: any sharing gives the same arrival.
		c.arrive(pending[0].at, d, room)
	default:
		c.estimate(pending, at, d, own, oneToken, room)
	}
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

// estimate shares d tokens among several events when the count does not say how.
func (c *choice) estimate(pending []output, at time.Duration, d int, own, oneToken bool, room int) {
	c.estimated = true
	if hidden := min(c.figures.usage.Reasoning.V-c.setAside, d); hidden > 0 && !c.reasoned {
		c.arrive(pending[0].at, hidden, room)
		c.setAside += hidden
		d -= hidden
	}
	events := countEvents(pending)
	if d < events || !oneToken && !holdOneToken(pending) && d > events {
		c.shareBySize(pending, d, room)
		return
	}

	// Each event gets one token. The surplus goes where steps are missing, the end first: that is
	// where the end token is, and a stall on the way must not take it.
	surplus, usual := d-events, usualGap(pending)
	fill := func(gap time.Duration, seen int32) int {
		missing := min(max(int((gap+usual/2)/usual)-int(seen), 0), surplus)
		surplus -= missing
		return missing
	}
	end := 0
	if !own {
		end = fill(at-pending[len(pending)-1].at, 0)
	}
	shares := make([]int, len(pending))
	for i := 1; i < len(pending); i++ {
		shares[i] = fill(pending[i].at-pending[i-1].at, pending[i].events)
	}
	shares[0] = surplus
	for i, o := range pending {
		c.arrive(o.at, int(o.events)+shares[i], room)
	}
	c.arrive(at, end, room)
}

func (c *choice) shareBySize(pending []output, d, room int) {
	total := 0.0
	for _, o := range pending {
		total += float64(o.size)
	}
	size, given := 0.0, 0
	for i, o := range pending {
		size += float64(o.size)
		due := int(math.Round(float64(d) * size / total))
		if d >= len(pending) {
			due = min(max(due, given+1), d-(len(pending)-1-i))
		} else {
			due = max(due, min(d, 1))
		}
		c.arrive(o.at, due-given, room)
		given = due
	}
}

func holdOneToken(pending []output) bool {
	short := 0
	for _, o := range pending {
		if o.size/o.events <= tokenSize {
			short++
		}
	}
	return 2*short >= len(pending)
}

// usualGap is the median gap. Where events come in bursts that is next to nothing, and the mean serves.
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

func (c *choice) arrive(at time.Duration, tokens, room int) {
	if tokens <= 0 {
		return
	}
	if c.first.tokens == 0 || at == c.first.at {
		c.first = arrival{at, c.first.tokens + tokens}
	}
	if n := len(c.arrivals); n > 0 && at-c.burstAt < burst {
		c.lastAt = max(at, c.lastAt)
		c.arrivals[n-1] = arrival{c.lastAt, c.arrivals[n-1].tokens + tokens}
	} else {
		if n >= room {
			c.merged = true
			c.arrivals = halve(c.arrivals, func(a, b arrival) arrival { return arrival{b.at, a.tokens + b.tokens} })
		}
		c.arrivals, c.burstAt, c.lastAt, c.beforeAt = append(c.arrivals, arrival{at, tokens}), at, at, c.lastAt
	}
	// Kept as we go, because merging would overstate it.
	if len(c.arrivals) > 1 {
		c.maxGap = max(c.maxGap, c.lastAt-c.beforeAt)
	}
}

// openAt moves the first token to the opening event, if the first arrival shows that it was held back.
func (c *choice) openAt(opening time.Duration) {
	if len(c.arrivals) == 0 || c.arrivals[0].tokens < 2 || c.first.at-opening < burst {
		return
	}
	c.arrivals[0].tokens--
	c.maxGap = max(c.maxGap, c.arrivals[0].at-opening)
	c.first = arrival{opening, 1}
	c.arrivals = slices.Insert(c.arrivals, 0, c.first)
}

// firstToken returns the time of the first token's event.
func (c *choice) firstToken() sseparse.Maybe[time.Duration] {
	if c.first.tokens > 0 {
		return sseparse.Maybe[time.Duration]{V: c.first.at, OK: true}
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
