// Package accounting turns the timed events of one response into a Record.
//
// It attributes tokens to times by the growth of the server's counts, and holds the engine's own timings
// against the result. It reads no clock: time is an argument.
package accounting

import (
	"time"

	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// maxChoices bounds what a response can make a meter keep. Tokens of further choices are not timed.
const maxChoices = 4096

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
	// ClaimsComputeOnly is set if the engine's decode time leaves out what happens between its steps.
	ClaimsComputeOnly bool
	// ChoicesPerPrompt is the request's n. The default is 1.
	ChoicesPerPrompt int
	// MaxArrivals is how many arrivals are kept before neighbours are merged. The default is 131,072.
	MaxArrivals int
}

// Meter measures one response. The zero value is ready to use, and Options may be set at any time.
// It must not be copied once in use.
type Meter struct {
	Options Options

	choices  []choice
	only     [1]choice // where choices starts out, since most responses have one
	finished int       // how many of them have ended
	last     int       // the one that ended last
	total    figures   // what the server said of the whole request
	running  bool      // counts came before the end
	counted  int       // the sum of the choices' counts

	opening      sseparse.Maybe[time.Duration]
	firstContent sseparse.Maybe[time.Duration]
	whole        bool
	begun        bool
	done, failed bool

	fell, untimed, malformed, oversize bool
}

// figures are the last that the server gave.
type figures struct {
	usage sseparse.Usage
	claim sseparse.Claim
}

// Reset readies m for another response, and keeps some of its memory.
func (m *Meter) Reset() {
	m.only[0].reset(0)
	*m = Meter{only: m.only}
}

// Add takes the next event of a stream, which arrived this long after the request was sent.
func (m *Meter) Add(at time.Duration, e *sseparse.Event) {
	if e.Kind != sseparse.Data {
		m.malformed = m.malformed || e.Kind == sseparse.Malformed
		m.oversize = m.oversize || e.Kind == sseparse.Oversize
		return
	}
	m.done, m.failed = m.done || e.Done, m.failed || e.Error
	var owner *choice
	output, guess := false, false
	for i := range e.Choices {
		ec := &e.Choices[i]
		if owner = m.choice(ec.Index); owner == nil {
			m.untimed = true
			return
		}
		output, guess = ec.Size > 0, ec.Opening && m.Options.OpeningUsageIsGuess
		m.addChoice(at, owner, ec)
	}
	if !guess && (e.Usage != sseparse.Usage{} || e.Claim != sseparse.Claim{}) {
		m.addFigures(at, e, m.owner(owner, e), output)
	}
}

// AddWhole takes the one event of a response that was not streamed, which gives counts but no times.
func (m *Meter) AddWhole(e *sseparse.Event) {
	m.whole = true
	m.Add(0, e)
}

func (m *Meter) addChoice(at time.Duration, c *choice, ec *sseparse.Choice) {
	if ec.Opening && !m.opening.OK {
		m.opening = sseparse.Maybe[time.Duration]{V: at, OK: true}
		m.begun = m.begun || m.Options.OpeningMarksFirstToken
	}
	if ec.Size > 0 && !m.whole {
		m.begun = true
		c.addOutput(at, ec, m.room())
		if ec.Content && !m.firstContent.OK {
			m.firstContent = sseparse.Maybe[time.Duration]{V: at, OK: true}
		}
	}
	if ec.Finish != "" && c.finish == "" {
		c.finish, m.last = ec.Finish, c.index
		m.finished++
	}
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
	case named != nil && !e.UsageOnly:
		// On a finish event, a server that keeps no count by choice gives the sum.
		if m.Options.UsagePerChoice || m.running {
			return named
		}
	case m.Options.UsagePerChoice && m.finished > 0:
		return m.choice(m.last)
	}
	return nil
}

func (m *Meter) addFigures(at time.Duration, e *sseparse.Event, c *choice, output bool) {
	f := &m.total
	if c != nil {
		f = &c.figures
	}
	before, count := f.usage.Output, e.Usage.Output
	if count.OK && count.V < before.V {
		m.fell, count = true, sseparse.Maybe[int]{}
	}
	f.usage = sseparse.Usage{
		Prompt: e.Usage.Prompt.Or(f.usage.Prompt), Cached: e.Usage.Cached.Or(f.usage.Cached),
		Output: count.Or(before), Reasoning: e.Usage.Reasoning.Or(f.usage.Reasoning),
	}
	if e.Claim != (sseparse.Claim{}) {
		f.claim = e.Claim
	}
	if c == nil || !count.OK {
		return
	}
	m.running = m.running || c.finish == ""
	m.counted += count.V - before.V
	m.begun = m.begun || count.V > 0
	c.addCount(at, count.V-before.V, output, m.Options.OneTokenPerEvent, m.room())
}

// choice finds or adds a choice. It returns nil past the limit.
func (m *Meter) choice(index int) *choice {
	if index < len(m.choices) && index >= 0 && m.choices[index].index == index {
		return &m.choices[index]
	}
	for i := range m.choices {
		if m.choices[i].index == index {
			return &m.choices[i]
		}
	}
	n := len(m.choices)
	switch n {
	case maxChoices:
		return nil
	case 0:
		m.choices = m.only[:]
	default:
		m.choices = append(m.choices, choice{})
	}
	m.choices[n].reset(index)
	return &m.choices[n]
}

// room is how many arrivals each choice may keep.
func (m *Meter) room() int {
	limit := m.Options.MaxArrivals
	if limit <= 0 {
		limit = 131072
	}
	if len(m.choices) > 1 {
		limit /= len(m.choices)
	}
	return max(limit, 4)
}

// Progress reports whether there has been any sign of a token, and the server's running count.
func (m *Meter) Progress() (begun bool, tokens int) { return m.begun, m.counted }

// Finished reports whether the answer is complete: only usage and the protocol's ending can still follow.
func (m *Meter) Finished() bool {
	return m.done || m.seenFinished() && m.finished >= m.Options.ChoicesPerPrompt
}

// seenFinished is enough where the body has ended by itself, since some engines ignore n.
func (m *Meter) seenFinished() bool { return len(m.choices) > 0 && m.finished == len(m.choices) }

// Finish writes the outcome, counts, times, audit and their notes into r. Call it once.
//
// Set r.Outcome first if the response stopped for a reason that its events cannot show, such as Cancelled.
// The protocol's own ending, if it came, still decides.
func (m *Meter) Finish(r *Record) {
	r.Outcome = m.outcome(r.Outcome)
	r.Choices, r.FinishReason = len(m.choices), m.finishReason()
	m.writeCounts(r)
	if !m.whole {
		m.writeTimes(r)
	}
	m.audit(r)

	for _, n := range [...]struct {
		code    string
		applies bool
	}{
		{note.Partial, r.Outcome != OK && m.begun},
		{note.NoUsage, r.Outcome == OK && r.PromptTokens == nil && r.OutputTokens == nil},
		{note.CountFell, m.fell},
		{note.UntimedTokens, m.untimed},
		{note.ParseError, m.malformed},
		{note.EventTooLarge, m.oversize},
	} {
		if n.applies {
			r.AddNote(n.code)
		}
	}
}

func (m *Meter) outcome(stopped string) string {
	switch {
	case stopped == HTTPError || stopped == Unreachable:
		return stopped
	case m.failed:
		return StreamError
	case m.done, stopped == "" && m.seenFinished(), stopped == Cancelled && m.Finished():
		return OK
	case stopped != "":
		return stopped
	}
	return Truncated
}

// finishReason is that of the choice with the lowest index that has one.
func (m *Meter) finishReason() string {
	var first *choice
	for i := range m.choices {
		if c := &m.choices[i]; c.finish != "" && (first == nil || c.index < first.index) {
			first = c
		}
	}
	if first == nil {
		return ""
	}
	return first.finish
}
