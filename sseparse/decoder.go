// Package sseparse turns the bytes of an inference server's response into events.
//
// It frames server-sent events, JSON lines, JSON arrays and AWS's binary frames wherever reads split them, and
// decodes each event with no tree and no allocation. It knows nothing of connections or of time.
package sseparse

import (
	"bytes"
	"math"
	"slices"
)

// Decoder decodes one response: Feed it each read, call Next until that returns false, and call End and Next
// once more when the body is over.
//
// The zero value reads the server-sent events of chat completions, with no limit on their size.
type Decoder struct {
	framer
	decodeObject decodeFunc // the API's; nil in a zero Decoder
	scanner      scanner    // a local one would move to the heap, since decodeObject is an indirect call
	started      bool       // an event has been returned
	lastWasLarge bool       // the caller's Event may still point into more than keptBytes

	// What later events of some APIs need of earlier ones.
	calledTool bool
	sawFinish  bool
	sawDelta   bool
	prompt     promptParts
	gemini     geminiCounts
	invoke     invokeState
	answer     answerState

	dialect    *dialect
	fromHeader *headerFigures

	// ChoicesPerPrompt is the request's n, if that is over 1. A batch repeats a prompt's counts for each of its
	// choices, and they then count once. Set it after Reset.
	ChoicesPerPrompt int
}

// NewDecoder returns a decoder for one response. The arguments are those of [Decoder.Reset].
func NewDecoder(api API, framing Framing, limit int) *Decoder {
	d := new(Decoder)
	d.Reset(api, framing, limit)
	return d
}

// Reset readies d for a new response. An event of more than limit bytes is not decoded; 0 means no limit.
func (d *Decoder) Reset(api API, framing Framing, limit int) {
	held := d.held
	*d = Decoder{}
	// A whole response is always copied. A stream seldom is, and should not keep a buffer for as long as it runs.
	if framing == Whole && cap(held) <= keptForNext {
		d.held = held[:0]
	}
	d.configure(api, framing, limit)
}

func (d *Decoder) configure(api API, framing Framing, limit int) {
	if limit <= 0 {
		limit = math.MaxInt
	}
	d.dialect = api.dialect()
	d.decodeObject = d.dialect.decode
	d.framing = framing
	d.limit = limit
}

// Feed gives d the next bytes of the body. The caller must leave p unchanged until Next returns false.
// If Next has not yet reached the end of what was fed before, p is added to that, at the cost of a copy.
func (d *Decoder) Feed(p []byte) {
	if d.decodeObject == nil {
		d.configure(Chat, SSE, 0)
	}
	if len(d.input) > 0 {
		d.input = append(d.input, p...)
		return
	}
	d.input = slices.Clip(p) // so that the append above never writes into the caller's buffer
}

// End says that nothing follows what was fed. Next then also returns an event that lacks its ending.
func (d *Decoder) End() { d.ended = true }

// Rest gives up the bytes that were fed and are not yet part of any event.
func (d *Decoder) Rest() []byte {
	rest := slices.Concat(d.held, d.input)
	d.held, d.input = nil, nil
	return rest
}

// Buffered returns how many bytes d holds of an event that is not complete yet.
// More than 16 KiB may lie in a buffer that an earlier, larger event has left.
func (d *Decoder) Buffered() int { return len(d.held) }

// Skip gives up on the event that d holds, and returns those bytes. The rest of the event then comes in
// Oversize pieces. Call it after Next has returned false.
func (d *Decoder) Skip() []byte {
	if len(d.held) == 0 {
		return nil
	}
	return d.abandon()
}

// Next fills e with the next event, and reports whether there was one. It reuses e's slices, unless they
// have grown large.
func (d *Decoder) Next(e *Event) bool {
	if d.lastWasLarge || e.hasLargeLists() {
		d.lastWasLarge = false
		e.release()
	}
	raw, kind, ok := d.next()
	if !ok {
		d.input = nil
		return false
	}
	e.reset(raw, kind)
	if kind == Data {
		d.decode(e)
	}
	d.started = true
	d.lastWasLarge = len(raw) > keptBytes
	return true
}

// decode finds the data in e.Raw and fills e from it.
func (d *Decoder) decode(e *Event) {
	data := eventData{text: e.Raw}
	if !d.started && bytes.HasPrefix(e.Raw, []byte(byteOrderMark)) {
		data.start = len(byteOrderMark)
	}
	switch {
	case d.oneLine:
		data.start = len(dataField)
	case d.framing == SSE:
		data = findData(e.Raw, data.start)
	case d.framing == JSONArray:
		data.start = findElement(e.Raw, data.start)
	case d.framing == AWSFrames:
		var sound bool
		data, sound = findPayload(e.Raw)
		if !sound {
			e.Kind = Malformed
			return
		}
	default:
		data.text, data.done = cutDone(e.Raw, data.start)
	}

	s := &d.scanner
	*s = scanner{b: data.text, i: data.start, tooLarge: data.tooLarge}
	d.decodeData(s, e)
	s.b = nil

	switch {
	case s.tooLarge:
		e.reset(e.Raw, Oversize)
	case data.isError:
		e.Kind = Data // even if the error is told in plain words, or in none
		e.Error = true
	case data.done && e.Kind != Malformed:
		e.Kind = Data
		e.Done = true
	}
}

// cutDone takes off the "data: [DONE]" that some gateways join on to JSON which is no server-sent event.
// The data starts at raw[from].
func cutDone(raw []byte, from int) (text []byte, found bool) {
	const space = " \t\r\n"
	text, found = bytes.CutSuffix(bytes.TrimRight(raw[from:], space), []byte(doneData))
	if !found {
		return raw, false
	}
	text, found = bytes.CutSuffix(bytes.TrimRight(text, space), []byte(dataField))
	if !found {
		return raw, false
	}
	return raw[:from+len(text)], true
}

func (d *Decoder) decodeData(s *scanner, e *Event) {
	first := s.peek()
	switch {
	case s.atEnd():
		e.Kind = Comment
		return
	case first != '[':
		d.decodeObject(d, s, e)
	case string(bytes.TrimSpace(s.b[s.i:])) == doneData:
		e.Done = true
		return
	case d.dialect.traits.StreamsArray:
		d.decodeGathered(s, e)
	default:
		d.decodeBatch(s, e)
	}
	if !s.atEnd() {
		e.reset(e.Raw, Malformed)
	} else if d.framing == Whole {
		e.Done = true
		d.fromHeader.fill(e)
	}
}

// decodeBatch reads the array with which native routes answer several prompts, and adds up its counts.
func (d *Decoder) decodeBatch(s *scanner, e *Event) {
	var sum Usage
	perPrompt := max(d.ChoicesPerPrompt, 1)
	for ok := s.enter('['); ok; ok = s.more(']') {
		before := len(e.Choices)
		d.decodeObject(d, s, e)
		for i := before; i < len(e.Choices); i++ {
			e.Choices[i].Index = i
		}
		if before%perPrompt != 0 { // the choices of one prompt stand together
			e.Usage.Prompt = Maybe[int]{}
			e.Usage.Cached = Maybe[int]{}
		}
		sum.add(&e.Usage)
		e.Members = e.Members[:0]
		e.Usage = Usage{}
	}
	e.Usage = sum
	e.Claim = Claim{}
}

// decodeGathered reads a streamed array that was taken whole. Its counts are cumulative, so the last ones hold.
func (d *Decoder) decodeGathered(s *scanner, e *Event) {
	for ok := s.enter('['); ok; ok = s.more(']') {
		earlier := e.Usage
		d.decodeObject(d, s, e)
		e.Usage.fill(&earlier)
		e.Members = e.Members[:0]
	}
}
