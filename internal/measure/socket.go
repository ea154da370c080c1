package measure

import (
	"bytes"
	"maps"
	"strconv"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure/conversation"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// MaxTurns is how many turns of one socket may be open at once.
const MaxTurns = 256

// Socket measures the Responses API on one WebSocket. Each response.create opens a turn, which has a Session of its
// own. A turn has no head, and is never changed or sent again. It is not safe for concurrent use.
//
// Turns with one stream_id form a lane. The server answers those in order, and names the lane in each event.
type Socket struct {
	upstream  *Upstream
	handshake Request
	lanes     map[string]*lane
	open      int
}

type lane struct {
	turns []*turn // the first is being answered
	last  endedTurn
}

type turn struct {
	Session
	setup   conversation.Prompt // what a successor inherits
	stalled time.Duration
}

// endedTurn is what later events of a lane may need of the turn before.
type endedTurn struct {
	responseID, model string
	setup             conversation.Prompt
	at                time.Time
}

// NewSocket takes the request that opened a socket, without a body. It keeps that request's Header.
func (u *Upstream) NewSocket(handshake Request) *Socket {
	handshake.API = sseparse.Responses
	handshake.Transport = accounting.WebSocket
	return &Socket{upstream: u, handshake: handshake, lanes: map[string]*lane{}}
}

// Idle reports whether no turn is open.
func (k *Socket) Idle() bool { return k.open == 0 }

// FromClient takes a message whose first byte was written to the engine at a time.
// It reports false if that would open more than MaxTurns.
func (k *Socket) FromClient(message []byte, at time.Time) bool {
	e := readEnvelope(message)
	if string(e.kind) != "response.create" {
		return true
	}
	if k.open == MaxTurns {
		return false
	}
	t := k.openTurn(k.lane(e.lane), message, at, e.warmUp)
	t.reading.Do() // the message is not ours to keep
	if t.reading != nil && t.reading.prompt != nil {
		t.setup = t.reading.prompt.Setup()
	}
	return true
}

// lane finds or adds a lane. A client may name a new one for every turn, so those with no turn are not kept for ever.
func (k *Socket) lane(name []byte) *lane {
	l := k.lanes[string(name)]
	if l != nil {
		return l
	}
	if len(k.lanes) >= 2*MaxTurns {
		maps.DeleteFunc(k.lanes, func(_ string, l *lane) bool { return len(l.turns) == 0 })
	}
	l = new(lane)
	k.lanes[string(name)] = l
	return l
}

func (k *Socket) openTurn(l *lane, body []byte, at time.Time, warmUp bool) *turn {
	req := k.handshake
	req.Began = at
	req.Body = body
	req.warmUp = warmUp
	t := new(turn)
	t.Open(k.upstream, &req)
	t.Sent(at)
	l.turns = append(l.turns, t)
	k.open++
	return t
}

// openSuccessor opens the turn that a server starts by itself, for input with which the client steered the one before.
func (k *Socket) openSuccessor(l *lane) {
	last := &l.last
	t := k.openTurn(l, []byte(`{"model":`+strconv.Quote(last.model)+`}`), last.at, false)
	t.setup = last.setup
	t.reading.Do()
	if t.reading != nil && t.reading.hashes {
		t.reading.prompt = k.upstream.core.conversations.Successor(last.setup, last.responseID)
	}
}

// FromEngine takes a message, with the time of its last byte.
func (k *Socket) FromEngine(message []byte, stamp Stamp) {
	e := readEnvelope(message)
	l := k.lanes[string(e.lane)]
	if l == nil {
		return
	}
	if len(l.turns) == 0 && string(e.kind) == "response.created" && k.open < MaxTurns {
		k.openSuccessor(l)
	}
	if len(l.turns) == 0 || !l.isForFirstTurn(&e) {
		return
	}
	t := l.turns[0]
	t.Received(stamp)
	if !t.headPassed {
		t.beginMessages(e.errorStatus())
	}
	t.takeMessage(message)
	if !e.endsTurn() {
		t.Written()
		return
	}
	t.complete = true
	l.last = endedTurn{responseID: t.record.ResponseID, model: t.modelName, setup: t.setup, at: stamp.At}
	l.turns[0] = nil
	l.turns = l.turns[1:]
	k.open--
	t.Close(stamp.At, Ending{Stalled: t.stalled})
}

// isForFirstTurn leaves out the socket's own events, such as rate limits, and those that trail the turn before.
func (l *lane) isForFirstTurn(e *envelope) bool {
	begun := l.turns[0].headPassed
	switch string(e.kind) {
	case "error":
		return true
	case "responsesapi.websocket_timing":
		return begun
	case "response.failed": // it may follow an error event, which has ended its turn
		return begun || l.last.responseID == "" || !bytes.Contains(e.response, []byte(strconv.Quote(l.last.responseID)))
	}
	action, isResponse := bytes.CutPrefix(e.kind, []byte("response."))
	// These answer the client's further input, and their errors are not the turn's.
	answersInput := bytes.HasPrefix(action, []byte("steer.")) || bytes.HasPrefix(action, []byte("inject."))
	return isResponse && !answersInput
}

// Stalled says that a slow client has held up reading from the engine for this long.
func (k *Socket) Stalled(d time.Duration) {
	for _, l := range k.lanes {
		for _, t := range l.turns {
			t.stalled += d
		}
	}
}

// Close ends the turns that are open.
func (k *Socket) Close(now time.Time, end Ending) {
	for _, l := range k.lanes {
		for _, t := range l.turns {
			end.Stalled = t.stalled
			t.Close(now, end)
		}
	}
	clear(k.lanes)
	k.open = 0
}

// GiveUp ends the open turns of a socket that goes on unread. How and when they really end is not known.
func (k *Socket) GiveUp(now time.Time, why string) {
	for _, l := range k.lanes {
		for _, t := range l.turns {
			t.outcomeUnknown = true
			t.endUnseen = true
		}
	}
	k.Close(now, Ending{Note: note.SocketUnread})
	k.upstream.Unmeasured(UnmeasuredUpgrade)
	k.upstream.Missed("a WebSocket of the Responses API is relayed unread, as " + why)
}

// beginMessages stands in for Head.
func (s *Session) beginMessages(status int) {
	s.status = status
	s.record.Status = status
	s.headPassed = true
	s.recogniseByHead()
	if s.record.HasNote(note.WarmUp) {
		s.meter.Options.OpeningMarksFirstToken = false
	}
	s.state = streaming
	s.decoder.Reset(s.request.API, sseparse.NDJSON, 0) // the transport has bounded each message
}

// takeMessage stands in for Data. It gives the decoder the message as one line.
func (s *Session) takeMessage(message []byte) {
	if bytes.IndexByte(message, '\n') >= 0 {
		message = bytes.ReplaceAll(message, []byte("\n"), nil)
	}
	core := s.upstream.core
	b := core.Scratch()
	b.Out = append(b.Out, message...)
	b.Out = append(b.Out, '\n')
	s.wire.lastData = s.wire.at
	_ = s.read(b, b.Out) // nothing was added, so nothing can be refused
	core.Recycle(b)
}
