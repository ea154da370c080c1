package accounting

import (
	"math"
	"time"

	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

func (m *Meter) writeCounts(r *Record) {
	// The choices' own figures stand in where the server gave no sum.
	var sum sseparse.Usage
	var prompts map[int]bool
	for i := range m.choices {
		u := &m.choices[i].figures.usage
		sum.Output, sum.Reasoning = plus(sum.Output, u.Output), plus(sum.Reasoning, u.Reasoning)
		if len(m.choices) > 1 && u.Prompt.OK {
			prompt := m.choices[i].index / max(m.Options.ChoicesPerPrompt, 1)
			if prompts[prompt] {
				continue
			}
			if prompts == nil {
				prompts = map[int]bool{}
			}
			prompts[prompt] = true
		}
		sum.Prompt, sum.Cached = plus(sum.Prompt, u.Prompt), plus(sum.Cached, u.Cached)
	}
	total := &m.total.usage
	if sum.Output.V > total.Output.V {
		total.Output, total.Reasoning = sum.Output, sum.Reasoning.Or(total.Reasoning)
	}
	r.PromptTokens = pointer(total.Prompt.Or(sum.Prompt))
	r.OutputTokens = pointer(total.Output.Or(sum.Output))
	r.ReasoningTokens = pointer(total.Reasoning.Or(sum.Reasoning))
	if !m.Options.NoCacheReport {
		r.CachedTokens = pointer(total.Cached.Or(sum.Cached))
	}
}

func (m *Meter) writeTimes(r *Record) {
	m.placeUncounted(r)
	var earliest *choice
	for i := range m.choices {
		c := &m.choices[i]
		if at := c.firstToken(); at.OK && (earliest == nil || at.V < earliest.firstToken().V) {
			earliest = c
		}
	}
	if earliest == nil {
		return
	}
	vouched := m.Options.OpeningMarksFirstToken && m.opening.OK && earliest.first.tokens > 0
	if vouched {
		earliest.openAt(m.opening.V)
	}
	if !vouched && earliest.first.tokens != 1 {
		r.AddNote(note.TTFTUpperBound)
	}
	r.TTFTMs = new(ms(earliest.firstToken().V))
	if m.firstContent.OK {
		r.FirstContentMs = new(ms(m.firstContent.V))
	}
	m.writeArrivals(r)
}

// placeUncounted deals with output that no count of its own choice ever covered.
func (m *Meter) placeUncounted(r *Record) {
	events := 0
	for i := range m.choices {
		events += countEvents(m.choices[i].pending)
	}
	unplaced := m.total.usage.Output.V - m.counted
	exact := unplaced == events // a sum that leaves one token an event, and no other way to share it
	for i := range m.choices {
		c := &m.choices[i]
		switch {
		case len(c.pending) == 0:
		case exact || m.Options.OneTokenPerEvent || holdOneToken(c.pending):
			c.estimated = c.estimated || !exact
			c.oneEach(c.pending, m.room())
			unplaced -= countEvents(c.pending)
		default:
			r.AddNote(note.UncountedOutput)
		}
	}
	m.untimed = m.untimed || unplaced > 0 && len(m.choices) > 1
}

func (m *Meter) writeArrivals(r *Record) {
	n := 0
	for i := range m.choices {
		n += len(m.choices[i].arrivals)
	}
	if n == 0 {
		return
	}
	r.Arrivals, r.Attribution = make([]Arrival, 0, n), Exact
	var sum, maxGap, last time.Duration
	first := time.Duration(math.MaxInt64)
	for i := range m.choices {
		c := &m.choices[i]
		for _, a := range c.arrivals {
			r.Arrivals = append(r.Arrivals, Arrival{ms(a.at), a.tokens, c.index})
			first, last = min(first, a.at), max(last, a.at)
		}
		samples, span := c.decoding()
		r.ITLCount, sum, maxGap = r.ITLCount+samples, sum+span, max(maxGap, c.maxGap)
		if c.estimated {
			r.Attribution = Estimated
		}
		if c.merged {
			r.AddNote(note.ArrivalsMerged)
		}
	}
	if sum <= 0 {
		r.AddNote(note.SingleArrival)
		return
	}
	r.DecodeTPS = new(round(float64(r.ITLCount) / sum.Seconds()))
	r.DecodeMs, r.MaxGapMs = new(ms(last-first)), new(ms(maxGap))
}

// ms gives milliseconds to the microsecond, which is finer than any clock here is true.
func ms(d time.Duration) float64 { return float64((d+500)/time.Microsecond) / 1000 }

// round drops the digits that only floating point put there.
func round(v float64) float64 { return math.Round(v*1e6) / 1e6 }

func plus(a, b sseparse.Maybe[int]) sseparse.Maybe[int] {
	return sseparse.Maybe[int]{V: a.V + b.V, OK: a.OK || b.OK}
}

func pointer[T any](m sseparse.Maybe[T]) *T {
	if !m.OK {
		return nil
	}
	return new(m.V)
}
