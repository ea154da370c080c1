package accounting

import (
	"math"
	"time"

	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

func (m *Meter) writeTimes(r *Record) {
	m.placeUncounted(r)
	m.writeFirstOutput(r)
	earliest := m.earliestChoice()
	if earliest == nil {
		return
	}
	opening := m.markedOpening()
	if !earliest.firstIsExact(opening) || r.HasNote(note.Buffered) {
		r.AddNote(note.TTFTUpperBound)
	}
	if opening.OK {
		earliest.openAt(opening.V) // Rule 6 holds for the earliest choice only.
	}
	r.TTFTMs = new(ms(earliest.firstToken().V))
	if m.firstContent.OK {
		r.FirstContentMs = new(ms(m.firstContent.V))
	}
	m.writeArrivals(r)
	m.writeFinalGap(r)
}

// markedOpening is the time of the opening event, if the engine sends that with the first token.
func (m *Meter) markedOpening() sseparse.Maybe[time.Duration] {
	if !m.Options.OpeningMarksFirstToken {
		return sseparse.Maybe[time.Duration]{}
	}
	return m.opening
}

// writeFinalGap writes the silence after the last token. What follows a finished answer, such as usage, is not waited for.
func (m *Meter) writeFinalGap(r *Record) {
	var lastToken, lastFinish time.Duration
	for i := range m.choices {
		c := &m.choices[i]
		lastToken = max(lastToken, c.lastAt, c.lastOutput)
		lastFinish = max(lastFinish, c.finishedAt)
	}
	switch {
	case m.seenFinished() && r.Outcome == OK:
		r.FinalGapMs = new(ms(max(lastFinish-lastToken, 0)))
	case r.DurationMs != nil:
		r.FinalGapMs = new(round(max(*r.DurationMs-ms(lastToken), 0)))
	}
}

func (m *Meter) writeFirstOutput(r *Record) {
	for i := range m.choices {
		at := m.choices[i].firstOutput
		if at.OK && (r.FirstOutputMs == nil || ms(at.V) < *r.FirstOutputMs) {
			r.FirstOutputMs = new(ms(at.V))
		}
	}
}

// earliestChoice returns the choice whose first token came first, or nil if none has a token.
func (m *Meter) earliestChoice() (earliest *choice) {
	for i := range m.choices {
		c := &m.choices[i]
		at := c.firstToken()
		if !at.OK {
			continue
		}
		if earliest == nil || at.V < earliest.firstToken().V {
			earliest = c
		}
	}
	return earliest
}

// placeUncounted is rule 4: it deals with output that no count of its own choice ever covered.
func (m *Meter) placeUncounted(r *Record) {
	events := 0
	for i := range m.choices {
		events += countEvents(m.choices[i].pending)
	}
	unplaced := m.total.usage.Output.V - m.counts.sum
	exact := unplaced == events // a sum that leaves one token an event, and no other way to share it
	for i := range m.choices {
		c := &m.choices[i]
		switch {
		case len(c.pending) == 0:
		case exact:
			c.oneEach(c.pending, m.room())
			unplaced -= countEvents(c.pending)
		case m.Options.OneTokenPerEvent || holdOneToken(c.pending):
			c.beginEstimate()
			timed := c.pending
			if c.summary.size > 0 && !m.Options.OneTokenPerEvent {
				timed = c.afterSummary(timed)
			}
			c.oneEach(timed, m.room())
			unplaced -= countEvents(c.pending)
		default:
			r.AddNote(note.UncountedOutput)
		}
	}
	if unplaced > 0 && len(m.choices) > 1 {
		m.untimed = true
	}
}

func (m *Meter) writeArrivals(r *Record) {
	n := 0
	for i := range m.choices {
		n += len(m.choices[i].arrivals)
	}
	if n == 0 {
		return
	}
	r.Arrivals = make([]Arrival, 0, n)
	r.Attribution = Exact
	if m.contradiction || m.countFell || r.HasNote(note.Buffered) {
		r.Attribution = Estimated
	}
	var sum, maxGap, last time.Duration
	first := time.Duration(math.MaxInt64)
	for i := range m.choices {
		c := &m.choices[i]
		for _, a := range c.arrivals {
			r.Arrivals = append(r.Arrivals, Arrival{Ms: ms(a.at), Tokens: a.tokens, Choice: c.index})
			first, last = min(first, a.at), max(last, a.at)
		}
		samples, span := c.decoding()
		r.ITLCount += samples
		sum += span
		maxGap = max(maxGap, c.maxGap)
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
	r.DecodeMs = new(ms(last - first))
	r.MaxGapMs = new(ms(maxGap))
	r.FindStalls()
}
