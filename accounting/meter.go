package accounting

import (
	"time"

	"github.com/tokwire/tokwire/sseparse"
)

// These bound what a response can make a meter keep.
const (
	maxChoices         = 4096 // the tokens of further choices are not timed
	maxModel           = 256  // bytes of the model's name
	defaultMaxArrivals = 131072
	leastRoom          = 4 // arrivals for each choice, however low the limit
)

// Options say what is known of the engine and the request. The zero value assumes nothing.
type Options struct {
	// OpeningMarksFirstToken is set if the opening event is sent with the first token, seen or not.
	OpeningMarksFirstToken bool
	// OpeningUsageIsGuess is set if the prompt size in the opening event is an estimate.
	OpeningUsageIsGuess bool
	// OneTokenPerEvent is set if an output event never holds several tokens.
	OneTokenPerEvent bool
	// UsagePerChoice is set if each choice gets its own final usage, and nothing sums them.
	UsagePerChoice bool
	// NoCacheReport is set if the engine's count of cached tokens is a constant.
	NoCacheReport bool
	// ZeroCacheIsUnknown is set if the engine may report 0 cached tokens whatever was cached. Other counts are kept.
	ZeroCacheIsUnknown bool
	// ClaimsComputeOnly is set if the engine's decode time leaves out what happens between its steps.
	ClaimsComputeOnly bool
	// Distant is set if the engine is reached over the Internet, whose delays vary from one event to the next.
	Distant bool
	// ChoicesPerPrompt is the request's n. The default is 1.
	ChoicesPerPrompt int
	// SingleChoice is set if the request can have only one choice. The events' indexes are then ignored, since some
	// gateways number their events or content blocks there.
	SingleChoice bool
	// MaxArrivals is how many arrivals are kept before neighbours are merged. The default is 131,072.
	// The choices share it, and each gets at least 4. It may be lowered in mid-stream: a list that is
	// at the new limit or over it grows no further.
	MaxArrivals int
}

// Meter measures one response. The zero value is ready to use, and Options may be set at any time.
// It must not be copied once in use.
type Meter struct {
	Options Options

	choices []choice  // in the order of their first events
	only    [1]choice // where choices starts out, since most responses have one
	// places finds the choices whose place in the list is not their index.
	places map[int]int

	finished     int     // how many choices have ended
	lastFinished int     // the index of the one that ended last
	total        figures // what the server said of the whole request
	outputs      int     // how many events had output
	counts       runningCounts
	model        []byte // as the event that named it wrote it

	opening      sseparse.Maybe[time.Duration]
	firstContent sseparse.Maybe[time.Duration]

	whole     bool // the response was not streamed
	sawData   bool // an event could be decoded
	begun     bool // there has been a sign of a token
	done      bool // the protocol's ending came
	failed    bool // an event reported an error
	previewed bool // a record may have figures from Preview

	// Each of these becomes a note.
	countFell, contradiction, queued, untimed, malformed, oversize bool
}

// figures are the last that the server gave.
type figures struct {
	usage sseparse.Usage
	claim sseparse.Claim
}

// Reset readies m for another response, and keeps some of its memory.
func (m *Meter) Reset() {
	m.only[0].reset(0)
	*m = Meter{only: m.only, model: m.model[:0]}
}

// Add takes the next event of a stream, which arrived this long after the request was sent.
func (m *Meter) Add(at time.Duration, e *sseparse.Event) {
	if e.Kind != sseparse.Data {
		m.malformed = m.malformed || e.Kind == sseparse.Malformed
		m.oversize = m.oversize || e.Kind == sseparse.Oversize
		return
	}
	at = at.Round(time.Microsecond) // as records have it, so that packing loses nothing
	m.sawData = true
	m.done = m.done || e.Done
	m.failed = m.failed || e.Error
	m.queued = m.queued || e.Queued
	m.contradiction = m.contradiction || e.CountsContradict
	if len(m.model) == 0 || e.HandsOver {
		m.model = append(m.model[:0], e.Model[:min(len(e.Model), maxModel)]...)
	}

	// The event's figures go with the last choice that it names.
	var named *choice
	var hasOutput, isGuess bool
	for i := range e.Choices {
		ec := &e.Choices[i]
		named = m.choice(ec.Index)
		if named == nil {
			m.untimed = true
			return
		}
		hasOutput = ec.Size > 0
		isGuess = ec.Opening && m.Options.OpeningUsageIsGuess
		m.addChoice(at, named, ec)
		named.pack()
	}
	hasFigures := e.Usage != sseparse.Usage{} || e.Claim != sseparse.Claim{}
	if hasFigures && !isGuess {
		m.addFigures(at, e, m.owner(named, e), hasOutput)
	}
}

// AddWhole takes the one event of a response that was not streamed, which gives counts but no times.
func (m *Meter) AddWhole(e *sseparse.Event) {
	m.whole = true
	m.Add(0, e)
}

func (m *Meter) addChoice(at time.Duration, c *choice, ec *sseparse.Choice) {
	if ec.Opening && !m.opening.OK {
		m.opening = some(at)
		m.begun = m.begun || m.Options.OpeningMarksFirstToken
	}
	if ec.Size > 0 && !m.whole {
		m.begun = true
		m.outputs++
		m.reopen(c)
		c.addOutput(at, ec, m.room())
		if ec.Content && !m.firstContent.OK {
			m.firstContent = some(at)
		}
	}
	if ec.Finish != "" {
		m.finishChoice(at, c, ec.Finish)
	}
}

// reopen takes back a stop that output has followed. Some gateways put one on their first event, or on all.
func (m *Meter) reopen(c *choice) {
	if c.finish != sseparse.FinishStop {
		return
	}
	c.finish = ""
	c.stoppedEarly = true
	m.finished--
}

// finishChoice ends a choice. Of several reasons the most telling is kept: gateways repeat a plain stop beside their
// usage, and Azure's filter can object after the model has ended.
func (m *Meter) finishChoice(at time.Duration, c *choice, reason string) {
	switch {
	case c.finish == "":
		c.finish = reason
		c.finishedAt = at
		m.lastFinished = c.index
		m.finished++
	case reason == sseparse.FinishContentFilter:
		c.finish = reason
	case c.finish == sseparse.FinishStop && reason != sseparse.FinishOther:
		c.finish = reason
	}
}

// choice finds or adds a choice. It returns nil past the limit.
func (m *Meter) choice(index int) *choice {
	if m.Options.SingleChoice {
		index = 0
	}
	if 0 <= index && index < len(m.choices) && m.choices[index].index == index {
		return &m.choices[index]
	}
	if place, ok := m.places[index]; ok {
		return &m.choices[place]
	}
	place := len(m.choices)
	switch place {
	case maxChoices:
		return nil
	case 0:
		m.choices = m.only[:]
		m.choices[0].reset(index)
	default:
		m.choices = append(m.choices, choice{index: index})
	}
	if place != index {
		if m.places == nil {
			m.places = map[int]int{}
		}
		m.places[index] = place
	}
	return &m.choices[place]
}

// room is how many arrivals each choice may keep.
func (m *Meter) room() int {
	limit := m.Options.MaxArrivals
	if limit <= 0 {
		limit = defaultMaxArrivals
	}
	if len(m.choices) > 1 {
		limit /= len(m.choices)
	}
	return max(limit, leastRoom)
}

// Progress reports whether there has been any sign of a token, and the server's running count.
func (m *Meter) Progress() (begun bool, tokens int) { return m.begun, m.counts.atLeast() }

// Finished reports whether the answer is complete: only usage and the protocol's ending can still follow.
func (m *Meter) Finished() bool {
	allFinished := m.seenFinished() && m.finished >= m.Options.ChoicesPerPrompt
	return m.done || allFinished
}

// seenFinished reports whether every choice that has appeared has ended. Once the body is over that is enough,
// even with fewer choices than were asked for, since some engines ignore n.
func (m *Meter) seenFinished() bool { return len(m.choices) > 0 && m.finished == len(m.choices) }
