package relay

import (
	"bytes"
	"time"

	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/wire/sock"
)

// For most of its life a stream is parked in a shared loop, and has no goroutine. That is so while it is
//
//   - steady: each read is a few small events, which the loop passes on to a client that keeps up; or
//   - queued: its head has come, and its first event is long in coming. The loop only waits for that.
//
// For whatever could wait or take long, the loop gives the stream back on a goroutine of its own.
// That goes on in relay, as if it had never left.

// queuedAfter is the wait for a first event from which a stream counts as queued. Giving it back takes some
// microseconds, which only a long wait can hide.
const queuedAfter = 50 * time.Millisecond

// parkState is what parking needs to know of an attempt.
type parkState struct {
	queuedAt time.Time // zero if the first event came with the head
	readMuch bool      // the last read was too large for a loop
	noLoop   bool      // no loop can take this connection

	// What a loop has left for the stream's own goroutine.
	untaken    *savedRead
	unreported bool // the session has yet to hear that the last read was written
	panicked   bool
}

type savedRead struct {
	data []byte
	at   sock.Stamp
}

func (x *exchange) isSteady() bool { return x.bodyReleased && x.session.Steady() && x.isCalm() }

func (x *exchange) isQueued(now time.Time) bool {
	waitedLong := !x.parking.queuedAt.IsZero() && !now.Before(x.parking.queuedAt)
	return waitedLong && x.session.AwaitsFirstEvent() && x.isSent() && x.isCalm()
}

// isCalm reports whether nothing needs the stream's own goroutine, apart from its events.
func (x *exchange) isCalm() bool {
	if x.end != running || x.parking.readMuch || x.parking.noLoop {
		return false
	}
	return x.client.out.KeepsUp() && x.interruption() == running
}

// joinLoop sets noLoop if no loop can take the stream.
func (x *exchange) joinLoop() {
	// A tunnel ends when its goroutine returns.
	x.parking.noLoop = x.client.inTunnel || !x.engine.JoinLoop()
}

// keepRequest copies the request's head, which may lie in fasthttp's memory, unless no other attempt can need it.
func (x *exchange) keepRequest() {
	if x.bodyReleased {
		x.req = Request{}
	} else {
		x.req.Head = x.req.Clone()
	}
}

// park leaves the stream to its loop. The caller may not touch the exchange or the client again.
func (x *exchange) park() {
	x.client.out.Hold()
	x.engine.Park((*parkedStream)(x), x.deadline(time.Now()))
}

// parkedStream is an exchange as a loop sees it.
type parkedStream exchange

// Received is the exchange's Received for a steady stream, but leaves a slow client and the observers to Returned.
func (s *parkedStream) Received(p []byte, at sock.Stamp) (more bool) {
	x := (*exchange)(s)
	defer x.catchPanic()
	if !x.session.Steady() {
		x.parking.untaken = &savedRead{bytes.Clone(p), at}
		return false
	}
	x.parking.readMuch = len(p) >= sock.SteadyRead
	x.session.Received(measure.Stamp{At: at.At, Lag: at.Lag, Kernel: at.Kernel})
	x.takeBody(p)
	if !at.More {
		x.flush()
	}
	if !x.isSteady() || x.session.ReportDue() {
		x.parking.unreported = true
		return false
	}
	x.session.Written()
	return true
}

// Returned goes on with the request, and then with its connection.
func (s *parkedStream) Returned(readErr error) {
	x := (*exchange)(s)
	c := x.client
	parked, keepAlive := x.resume(readErr)
	switch {
	case parked:
	case x.parking.panicked:
		x.abandon()
		c.mustReset = true
		c.close()
	case keepAlive:
		c.server.exchanges.Put(x)
		c.server.heads.serveAgain(c)
	default:
		c.server.exchanges.Put(x)
		c.close()
	}
}

// resume relays until the stream has been parked again or has ended.
func (x *exchange) resume(readErr error) (parked, keepAlive bool) {
	if x.parking.panicked {
		return false, false
	}
	defer x.catchPanic()
	x.finishLastRead()
	if readErr != nil {
		x.engineClosed(readErr)
	}
	toPark := x.route.Upstream.Measure.Resume((*attempts)(x))
	if toPark {
		x.keepRequest()
		x.park()
		return true, false
	}
	_, keepAlive = x.conclude() // the client has had a head, so there is no reply of ours
	return false, keepAlive
}

// finishLastRead does what the loop has left undone.
func (x *exchange) finishLastRead() {
	x.wrote(x.client.out.Release())
	if read := x.parking.untaken; read != nil {
		x.parking.untaken = nil
		x.Received(read.data, read.at)
	}
	if x.gathered != nil {
		x.flush()
	}
	if x.parking.unreported {
		x.parking.unreported = false
		x.startSilence() // waiting for the client was not the engine's silence
		x.session.Written()
	}
}

// catchPanic is deferred, so that one stream's fault ends no other.
func (x *exchange) catchPanic() {
	if v := recover(); v != nil {
		LogPanic(&x.server.cfg.TrafficLog, v)
		x.parking.panicked = true
	}
}
