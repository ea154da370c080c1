package relay

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/wire/sock"
	"github.com/tokwire/tokwire/internal/wire/websocket"
)

// pieceOverhead is about the memory that a piece takes in the queue, beside its bytes.
const pieceOverhead = 128

// socketReader reads a WebSocket of the Responses API on the side.
//
// Both directions are read in the order in which they came, by one goroutine at a time. As a rule that is the one
// which has just passed a token on, so a token costs no copy and no waking. All else is copied to a queue, which
// a goroutine of its own works off, so that no frame waits while a prompt is inflated and hashed.
type socketReader struct {
	server *Server

	mu         sync.Mutex
	readable   bool // it is false for any other protocol, and once reading has been given up
	overrun    bool // a piece did not fit into the queue
	shut       bool // the connection is closing, and takes no more from the client
	reading    bool // a goroutine has the fields below
	idle       sync.Cond
	queue      []piece
	queued     int // bytes
	maxQueued  int
	queueSpace *measure.Allowance

	turns        *measure.Socket
	up, down     websocket.Reader
	messageBegan time.Time // of the client's that is under way
}

// piece is the bytes of one read, or news for the turns.
type piece struct {
	data       []byte
	fromClient bool
	stamp      measure.Stamp

	stalled time.Duration
	end     *measure.Ending
}

// newSocketReader returns a reader that is not readable, unless the exchange has opened a socket that can be read.
func (x *exchange) newSocketReader() *socketReader {
	s := &socketReader{server: x.server}
	s.idle.L = &s.mu
	if !x.opensSocket {
		return s
	}
	handshake := x.describeRequest()
	handshake.Header = x.req.Clone()
	s.turns = x.route.Upstream.Measure.NewSocket(handshake)
	deflate, known := websocket.ReadExtensions(x.extensions)
	if !known {
		s.turns.GiveUp(time.Now(), "it uses an extension other than permessage-deflate")
		return s
	}
	core := x.server.cfg.Core
	s.readable = true
	s.maxQueued = max(x.server.cfg.MaxBody, core.MaxEvent())
	s.queueSpace = core.NewAllowance()
	s.up = websocket.Reader{Limit: x.server.cfg.MaxBody, Hold: core.NewAllowance().Hold}
	s.down = websocket.Reader{Limit: core.MaxEvent(), Hold: core.NewAllowance().Hold}
	if deflate {
		s.up.Inflaters = &x.server.inflaters
		s.down.Inflaters = &x.server.inflaters
	}
	return s
}

// fromClient takes bytes that are about to be written to the engine. It reports false if they must not be.
func (s *socketReader) fromClient(p []byte, at time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.shut {
		s.enqueue(piece{data: p, fromClient: true, stamp: measure.Stamp{At: at}})
	}
	return !s.shut
}

// fromEngine takes bytes that are about to be written to the client. If it reports true, it has only kept their place,
// and the caller must call readClaimed.
func (s *socketReader) fromEngine(p piece) (claimed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readable && !s.reading && len(p.data) < sock.SteadyRead {
		s.reading = true
		return true
	}
	s.enqueue(p)
	return false
}

func (s *socketReader) add(p piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(p)
}

// enqueue is called with the lock held.
func (s *socketReader) enqueue(p piece) {
	if !s.readable || s.overrun {
		return
	}
	size := len(p.data) + pieceOverhead
	if s.queued < s.maxQueued && s.queueSpace.Hold(s.queued+size) {
		p.data = bytes.Clone(p.data)
		s.queue = append(s.queue, p)
		s.queued += size
	} else {
		s.overrun = true
	}
	if !s.reading {
		s.reading = true
		go s.readQueue()
	}
}

func (s *socketReader) readClaimed(p piece) {
	s.readOrGiveUp(&p)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) > 0 || s.overrun {
		go s.readQueue()
		return
	}
	s.reading = false
	s.idle.Broadcast()
}

func (s *socketReader) readQueue() {
	yielder := s.server.cfg.Sockets.NewYielder()
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		p := s.queue[0]
		s.queue[0] = piece{}
		s.queue = s.queue[1:]
		s.queued -= len(p.data) + pieceOverhead
		s.queueSpace.Hold(s.queued)
		s.mu.Unlock()
		s.readOrGiveUp(&p)
		yielder.Step()
		s.mu.Lock()
	}
	if s.overrun {
		s.mu.Unlock()
		s.giveUp("its messages came faster than they could be read within --max-body and --max-events")
		s.mu.Lock()
	}
	s.reading = false
	s.idle.Broadcast()
}

func (s *socketReader) readOrGiveUp(p *piece) {
	defer func() {
		if v := recover(); v != nil {
			LogPanic(&s.server.cfg.TrafficLog, v)
			s.giveUp("the measuring code failed")
		}
	}()
	err := s.read(p)
	switch {
	case errors.Is(err, websocket.ErrTooLarge) && p.fromClient:
		s.giveUp("a client's message was over --max-body or --max-events")
	case errors.Is(err, websocket.ErrTooLarge):
		s.giveUp("a server's message was over --max-event or --max-events")
	case err != nil:
		s.giveUp(err.Error())
	}
}

func (s *socketReader) read(p *piece) error {
	switch {
	case p.end != nil:
		s.turns.Close(p.stamp.At, *p.end)
	case p.stalled > 0:
		s.turns.Stalled(p.stalled)
	case p.fromClient:
		return s.readUp(p.data, p.stamp.At)
	default:
		return s.readDown(p.data, p.stamp)
	}
	return nil
}

func (s *socketReader) readUp(p []byte, at time.Time) error {
	defer s.up.Trim()
	for len(p) > 0 {
		if !s.up.InMessage() {
			s.messageBegan = at
		}
		kind, message, rest, err := s.up.Next(p)
		switch {
		case err != nil:
			return err
		case kind == websocket.Close:
			s.turns.Close(at, measure.Ending{Outcome: accounting.Cancelled})
		case kind != websocket.None && !s.turns.FromClient(message, s.messageBegan):
			return fmt.Errorf("it had more than %d turns open", measure.MaxTurns)
		}
		p = rest
	}
	return nil
}

func (s *socketReader) readDown(p []byte, stamp measure.Stamp) error {
	defer s.down.Trim()
	for len(p) > 0 {
		kind, message, rest, err := s.down.Next(p)
		switch {
		case err != nil:
			return err
		case kind == websocket.Close:
			s.turns.Close(stamp.At, measure.Ending{Outcome: accounting.Truncated})
		case kind != websocket.None:
			s.turns.FromEngine(message, stamp)
		}
		p = rest
	}
	return nil
}

// giveUp is called by the goroutine that is reading. From then on the bytes only pass.
func (s *socketReader) giveUp(why string) {
	s.mu.Lock()
	s.stopReading()
	s.mu.Unlock()
	s.turns.GiveUp(time.Now(), why)
}

// stopReading gives back all memory. The lock is held.
func (s *socketReader) stopReading() {
	s.readable = false
	s.overrun = false
	s.queue = nil
	s.queueSpace.Hold(0)
	s.up.Hold(0)
	s.down.Hold(0)
	s.up = websocket.Reader{Hold: s.up.Hold}
	s.down = websocket.Reader{Hold: s.down.Hold}
}

// wait returns when all has been read, and every turn has been closed. Nothing may be added meanwhile.
func (s *socketReader) wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.reading {
		s.idle.Wait()
	}
	if s.readable {
		s.stopReading()
		s.turns.Close(time.Now(), measure.Ending{Outcome: accounting.Truncated})
	}
}

// hasNothingOpen is called with the lock held.
func (s *socketReader) hasNothingOpen() bool {
	return s.readable && !s.reading && s.turns.Idle() && !s.up.InMessage() && !s.down.InMessage()
}

func (s *socketReader) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasNothingOpen()
}

// shutIfIdle reports whether it has. Of a connection that is not read, only its being quiet can tell.
func (s *socketReader) shutIfIdle(isQuiet bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shut = s.hasNothingOpen() || !s.readable && isQuiet
	return s.shut
}

func (s *socketReader) isShut() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shut
}
