package why

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// span is a stretch of time on the analysis's clock.
type span struct{ start, end float64 }

func (s span) ms() float64     { return s.end - s.start }
func (s span) middle() float64 { return (s.start + s.end) / 2 }

func (s span) overlaps(other span) bool { return s.start <= other.end && other.start <= s.end }

// inner leaves out a margin at each end.
func (s span) inner(marginMs float64) span { return span{s.start + marginMs, s.end - marginMs} }

// instants are times in order.
type instants []float64

// upTo counts those that are not after t.
func (in instants) upTo(t float64) int {
	return sort.Search(len(in), func(i int) bool { return in[i] > t })
}

func (in instants) countIn(s span) int { return max(in.upTo(s.end)-in.upTo(s.start), 0) }

// latest returns the last that is not after t, or -Inf.
func (in instants) latest(t float64) float64 {
	if n := in.upTo(t); n > 0 {
		return in[n-1]
	}
	return math.Inf(-1)
}

func (in instants) hasNear(t, toleranceMs float64) bool {
	return in.latest(t+toleranceMs) >= t-toleranceMs
}

// counter says how many of some spans are open at a time.
type counter struct{ starts, ends instants }

func newCounter(room int) counter { return counter{make(instants, 0, room), make(instants, 0, room)} }

func (c *counter) add(s span) {
	c.starts = append(c.starts, s.start)
	c.ends = append(c.ends, s.end)
}

// sort must follow the last add.
func (c *counter) sort() {
	slices.Sort(c.starts)
	slices.Sort(c.ends)
}

func (c *counter) at(t float64) int { return c.starts.upTo(t) - c.ends.upTo(t) }

// overlapping counts the spans that are open at some time in s.
func (c *counter) overlapping(s span) int { return c.starts.upTo(s.end) - c.ends.upTo(s.start) }

// most is the highest count in s. It looks a moment after each start, when a span that ended with it has been counted.
func (c *counter) most(s span, momentMs float64) int {
	most := c.at(s.start)
	for _, t := range c.starts[c.starts.upTo(s.start):c.starts.upTo(max(s.end, s.start))] {
		most = max(most, c.at(t+momentMs))
	}
	return most
}

// union is the time that some spans cover.
type union struct {
	spans    []span
	beforeMs []float64 // the time covered before each span
}

// unionOf reuses the memory of its argument.
func unionOf(spans []span) union {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		last := len(merged) - 1
		switch {
		case s.end <= s.start:
		case last >= 0 && s.start <= merged[last].end:
			merged[last].end = max(merged[last].end, s.end)
		default:
			merged = append(merged, s)
		}
	}
	u := union{spans: slices.Clone(merged), beforeMs: make([]float64, len(merged))}
	for i := 1; i < len(merged); i++ {
		u.beforeMs[i] = u.beforeMs[i-1] + merged[i-1].ms()
	}
	return u
}

// lastBegun returns the index of the last span that does not start after t, or -1.
func (u union) lastBegun(t float64) int {
	return sort.Search(len(u.spans), func(i int) bool { return u.spans[i].start > t }) - 1
}

// latest returns the last covered time that is not after t, or -Inf.
func (u union) latest(t float64) float64 {
	if i := u.lastBegun(t); i >= 0 {
		return min(u.spans[i].end, t)
	}
	return math.Inf(-1)
}

func (u union) msUpTo(t float64) float64 {
	i := u.lastBegun(t)
	if i < 0 {
		return 0
	}
	return u.beforeMs[i] + min(u.spans[i].end, t) - u.spans[i].start
}

func (u union) msIn(s span) float64 { return max(u.msUpTo(s.end)-u.msUpTo(s.start), 0) }

// quantile sorts the values, of which there must be some.
func quantile[T float32 | float64](values []T, q float64) float64 {
	slices.Sort(values)
	return float64(values[int(q*float64(len(values)-1))])
}

func clamp(v, least, most float64) float64 { return max(min(v, most), least) }
