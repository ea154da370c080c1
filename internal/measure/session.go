package measure

import (
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure/conversation"
	"github.com/tokwire/tokwire/internal/measure/force"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// Session measures one request. A transport calls it in this order, and each step has its file:
//
//	Open                          request.go   the request is known
//	Body, Sent                    request.go   for each attempt that Drive, in attempts.go, has the transport make
//	Reading                       follow.go    once it has been sent, for the work that could wait until then
//	Head                          response.go  the response's head has come; it returns a Plan
//	Refused                       refusal.go   if the plan was Inspect
//	Data, Written, Tick, End      stream.go    the body comes, and ends
//	Close                         record.go    always, exactly once
//
// Received comes before each Head and Data, with the time of their bytes. A transport must also ask:
//
//	Pending                       after Data, whether to call it again
//	Deadline                      after Data, when to call Tick
//	MayResend                     before it lets go of the request's body
//	InsideGzip                    before End, whether a body that seems whole was cut
//
// A session that was not opened passes bytes through, so a transport can use one for every request. When measuring
// fails, the bytes still pass. A session can be used again after Close. It is not safe for concurrent use.
type Session struct {
	// These two are outside sessionState, since they keep their memory between requests.
	meter   accounting.Meter
	decoder sseparse.Decoder
	sessionState
}

// sessionState is zero between requests. What each event needs comes first, so that it shares cache lines.
type sessionState struct {
	record   *accounting.Record // nil unless the session is open
	upstream *Upstream
	response
	wire wireTimes

	began        time.Time // when the client's first byte came
	sentAt       time.Time // when this attempt started being written; all of a record's times count from it
	path         string
	modelName    string // the request's
	request      force.Request
	resumed      bool // the events were made for an earlier request
	ownID        bool // the client gave no id
	reading      *Reading
	agentSession conversation.Session

	model      engines.ModelState // this request's own copy; learn gives back what it has found
	trial      bool               // this request goes on unchanged, to show whether the server sends usage unasked
	firstLevel engines.Level      // of what the first attempt added
	level      engines.Level      // in force for this attempt
	added      engines.Options
	// headPassed is set once the client has a head. A later attempt's response can only continue under it.
	headPassed bool
}

// wireTimes is when the bytes of this attempt's response came, counted from sentAt.
type wireTimes struct {
	at            time.Duration // the current read
	lag           time.Duration // how long that waited to be read
	outputs       int           // the output events in it
	lastData      time.Duration
	maxLag        time.Duration
	gotFirstByte  bool
	fallbackClock bool
}

// Stamp says when bytes reached the machine.
type Stamp struct {
	At     time.Time
	Lag    time.Duration // how long they then waited to be read
	Kernel bool          // if false, At is when the read returned
}

// Received gives the time of the bytes that Head or Data gets next.
func (s *Session) Received(stamp Stamp) {
	w := &s.wire
	w.gotFirstByte = true
	// TLS makes several reads of one of the socket's, and those share a time.
	if at := stamp.At.Sub(s.sentAt); at > w.at {
		w.at = at
		w.lag = stamp.Lag
		w.outputs = 0
	}
	w.maxLag = max(w.maxLag, stamp.Lag)
	w.fallbackClock = w.fallbackClock || !stamp.Kernel
}

// Finished reports whether the whole answer has been seen, so that a client that leaves now has lost nothing.
func (s *Session) Finished() bool { return s.record != nil && s.meter.Finished() }

// Buffering reports whether the response is not a stream, so that it has figures only if it is read to its end.
func (s *Session) Buffering() bool { return s.state == buffered }

// Streams reports whether the request asks for a stream.
func (s *Session) Streams() bool { return s.request.Stream }

// KeepsConnection reports whether the engine leaves its connection open after a stream.
func (s *Session) KeepsConnection() bool {
	if s.detected != nil && s.detected.ClosesAfterStream {
		return false
	}
	return s.model.Profile == nil || !s.model.Profile.ClosesAfterStream
}

// recoverAsNote is deferred by measuring code, so that its failure is only a note.
func (s *Session) recoverAsNote() {
	if v := recover(); v != nil {
		s.panicked(v)
	}
}

func (s *Session) panicked(v any) {
	s.outcomeUnknown = true
	s.record.AddNote(note.MeasurePanic)
	s.upstream.core.reportPanic(v)
}
