package measure

import (
	"bytes"
	"cmp"
	"time"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure/force"
	"github.com/tokwire/tokwire/internal/note"
)

// Response is the head of a response that is not 1xx.
type Response struct {
	Status int
	Header Header
	// Length is the body's size, or negative if the head does not give it.
	Length int64
	// UntilClose is set if only the connection's closing ends the body, so that a cut looks like its end.
	UntilClose bool
}

// Plan tells a transport what to do with a response.
type Plan uint8

// The plans.
const (
	// Pass gives the client the same bytes, so Content-Length stays.
	Pass Plan = iota
	// Rewrite may give the client other bytes, so Content-Length must go.
	Rewrite
	// Inflate is Rewrite with the gzip taken off, so Content-Encoding must go too.
	Inflate
	// Continue drops the head: the client has one from an earlier attempt, and gets this body under it.
	Continue
	// Inspect holds the response back, since it may refuse what was added. Give its body to Refused.
	Inspect
	// Resend drops the response. Send Body again: it now asks for less.
	Resend
)

// bodyState says what becomes of a response's body.
type bodyState uint8

const (
	unread    bodyState = iota // it is only relayed, from the start or since measuring gave up
	sniffing                   // its first bytes will show its framing
	streaming                  // its events are decoded as they come
	buffered                   // it is decoded at the end
	wrapped                    // it does not fit the head that the client has, and becomes an error event
)

// response is the state of one attempt's response.
type response struct {
	state    bodyState
	rewrite  bool // what the client gets comes from undo
	inflater *inflater
	undo     force.Undo
	// holdUntil is when a finish event that waits in undo must go on, counted from sentAt.
	holdUntil time.Duration
	budget    budgetUse
	start     bodyStart

	events      eventsSeen
	dataEvents  int  // once there is one, it is too late for another attempt
	recognising bool // events are searched for signs of the engine
	usage       usageSeen
	bursts      bursts
	progress    progress

	detected       *engines.Profile // by the response's headers
	status         int
	untilClose     bool
	inspected      bool   // Refused has found the response to be the client's own
	knownWhole     bool   // Refused has seen the body, and it is one JSON value
	continued      bool   // the client has the head of an earlier attempt
	complete       bool   // the body ended in good order
	malformed      bool   // an event was not JSON
	outcomeUnknown bool   // the events cannot show how the response ended
	endUnseen      bool   // the response went on after we had stopped reading
	wrappedText    []byte // the start of a wrapped body
}

// mayStream reports whether the body is a stream, or could still prove to be one.
func (r *response) mayStream() bool { return r.state == streaming || r.state == sniffing }

// eventsToRecognise is how many of a response's first events are searched for signs of the engine.
const eventsToRecognise = 3

// Head takes the head of a response, and says what to do with it.
func (s *Session) Head(resp *Response) Plan {
	s.detected = engines.ByHeader(resp.Header) // KeepsConnection needs it even if the request is not measured
	if s.record == nil {
		return Pass
	}
	s.status = resp.Status
	if plan := s.planRefusal(resp); plan != Pass {
		return plan
	}
	s.untilClose = resp.UntilClose
	s.record.HeadersMs = milliseconds(s.wire.at)
	s.record.Backend = s.upstream.core.backendOf(resp.Header)
	s.recogniseByHead()
	plan := s.planBody(resp)
	if s.headPassed {
		return s.continueUnderHead()
	}
	s.record.Status = resp.Status
	s.headPassed = true
	return plan
}

func (s *Session) recogniseByHead() {
	fixed := s.upstream.fixed
	// Other APIs quote a tool's parameters as JSON, and those could pass for an engine's own members.
	s.recognising = fixed == nil && s.detected == nil && s.request.API.Traits().TakesStreamOptions
	s.describeRequest()
	s.undo.Moved = s.model.Moved
	s.setProfile(cmp.Or(fixed, s.detected, s.model.Profile))
}

func (s *Session) setProfile(p *engines.Profile) {
	s.model.Profile = p
	s.record.Engine = p.Name
	s.describeEngine()
	s.planWatching()
	s.undo.Configure(&s.model, &s.request, s.added, s.upstream.core.cfg.KeepUsage)
}

// planBody decides how the body is read, and whether the client may get other bytes.
func (s *Session) planBody(resp *Response) Plan {
	if resp.Status/100 != 2 || resp.Length == 0 {
		s.outcomeUnknown = true
		return Pass
	}
	s.startSniffing(resp.Header)
	switch codingOf(resp.Header) {
	case identityCoding:
	case gzipCoding:
		s.inflater = newInflater()
	case zstdCoding, otherCoding:
		s.giveUpOnEncoding()
		return Pass
	}

	// Whatever the label, the body may be a stream with our additions in it.
	s.rewrite = s.added != 0 && !s.knownWhole
	switch {
	case !s.rewrite:
		return Pass
	case s.inflater != nil:
		return Inflate
	}
	return Rewrite
}

func (s *Session) giveUpOnEncoding() {
	s.state = unread
	s.outcomeUnknown = true
	s.record.AddNote(note.UnreadableEncoding)
	s.upstream.Unmeasured(UnmeasuredEncoding)
}

// coding is a body's Content-Encoding.
type coding uint8

const (
	identityCoding coding = iota
	gzipCoding
	zstdCoding
	otherCoding
)

func codingOf(h Header) coding {
	value := h.Get("content-encoding")
	is := func(name string) bool { return bytes.EqualFold(value, []byte(name)) }
	switch {
	case len(value) == 0, is("identity"):
		return identityCoding
	case is("gzip"), is("x-gzip"):
		return gzipCoding
	case is("zstd"):
		return zstdCoding
	}
	return otherCoding
}
