package relay

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/internal/upstream"
	"github.com/tokwire/tokwire/internal/wire/sock"
	"github.com/tokwire/tokwire/internal/wire/websocket"
)

const (
	// quietAfter is the silence after which a connection that is not read counts as idle, once we are stopping.
	quietAfter = 5 * time.Second
	// idleCheckEvery is how often an upgraded connection is looked at, once we are stopping.
	idleCheckEvery = 5 * time.Millisecond
)

// upgraded is a connection after a 101. It copies both ways, and passes each side's close on.
type upgraded struct {
	exchange *exchange
	near     *Stream
	engine   *upstream.Conn
	socket   *socketReader

	opened   time.Time
	lastByte atomic.Int64  // a time.Duration since opened
	stalled  time.Duration // the client's, as far as the socket has heard
	writeErr error
}

func (x *exchange) relayUpgraded(engine *upstream.Conn) {
	c := x.client
	c.out.Unwatch()
	interrupted := func() bool { return x.interruption() != running }
	if s := x.sender; s != nil {
		// The request's last bytes must go before the tunnel's first.
		s.wait(x.server.alive, x.server.cfg.ClientTimeout, interrupted)
		if !s.ended() {
			return
		}
	}
	if interrupted() {
		return
	}
	u := &upgraded{exchange: x, near: c.takeStream(), engine: engine, socket: x.newSocketReader(), opened: time.Now()}
	c.out.SetBuffering(x.opensSocket)
	u.run()
}

func (u *upgraded) run() {
	server := u.exchange.server
	defer context.AfterFunc(server.alive, u.engine.Abort)()
	defer u.socket.wait()

	ended := make(chan struct{})
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer close(ended)
	helpers.Add(1)
	stopWatching := context.AfterFunc(server.serving, func() {
		defer helpers.Done()
		u.closeWhenIdle(ended)
	})
	defer func() {
		if stopWatching() {
			helpers.Done()
		}
	}()

	var up sync.WaitGroup
	up.Go(u.passUp)
	u.passDown()
	up.Wait()
}

// passUp copies from the client to the engine.
func (u *upgraded) passUp() {
	buf := make([]byte, inputSize)
	for {
		n, err := u.near.Read(buf)
		if n > 0 && !u.send(buf[:n]) {
			return
		}
		if err != nil {
			u.clientEnded(err)
			return
		}
		// A connection that waits holds its buffer, so it has a big one only while a big message lasts.
		const largest = 64 << 10
		if n == len(buf) && n < largest {
			buf = make([]byte, 4*n)
		} else if n < inputSize && len(buf) > inputSize {
			buf = make([]byte, inputSize)
		}
	}
}

// send reports whether the engine takes more.
func (u *upgraded) send(p []byte) bool {
	now := time.Now()
	u.lastByte.Store(int64(now.Sub(u.opened)))
	if !u.socket.fromClient(p, now) {
		return false
	}
	// After a failure, passDown still has what the engine sent last to read, and then meets the failure too.
	_, err := u.engine.Write(p)
	return err == nil
}

func (u *upgraded) clientEnded(err error) {
	if u.socket.isShut() {
		return
	}
	u.endTurns(accounting.Cancelled)
	if !errors.Is(err, io.EOF) || closeWrite(u.engine.Conn) != nil {
		u.abort()
	}
}

// passDown copies from the engine to the client.
func (u *upgraded) passDown() {
	x := u.exchange
	if len(x.partial) > 0 {
		u.Received(x.partial, sock.Stamp{At: u.opened})
	}
	var err error
	for u.writeErr == nil && (err == nil || sock.IsTimeout(err)) {
		// The deadline is cleared before the reasons are checked, so that a waking cannot fall between the two.
		_ = u.engine.SetReadDeadline(time.Time{})
		if u.socket.isShut() {
			u.sayGoodbye()
			return
		}
		err = u.engine.Pump(u)
	}
	if u.writeErr != nil {
		u.endTurns(accounting.Cancelled)
		u.abort()
		return
	}
	u.endTurns(accounting.Truncated)
	delivered := x.client.out.Flush() == nil
	x.client.out.SetBuffering(false)
	if !delivered || !errors.Is(err, io.EOF) || u.near.CloseWrite() != nil {
		u.abort()
	}
}

// Received takes one read from the engine. The client gets it before it is read.
func (u *upgraded) Received(p []byte, at sock.Stamp) (more bool) {
	u.lastByte.Store(int64(at.At.Sub(u.opened)))
	// Its place is taken first, since the client's answer to it must be read after it.
	read := piece{data: p, stamp: measure.Stamp{At: at.At, Lag: at.Lag, Kernel: at.Kernel}}
	readHere := u.socket.fromEngine(read)
	_, u.writeErr = u.near.Write(p)
	if readHere {
		u.socket.readClaimed(read)
	}
	if stalled := u.exchange.client.out.Stalled(); stalled > u.stalled {
		u.socket.add(piece{stalled: stalled - u.stalled})
		u.stalled = stalled
	}
	return u.writeErr == nil
}

// endTurns ends the open turns with an outcome, unless it is we who have cut them off.
func (u *upgraded) endTurns(outcome string) {
	end := measure.Ending{Outcome: outcome}
	if u.exchange.server.alive.Err() != nil {
		end = measure.Ending{Outcome: accounting.Truncated, Note: note.Shutdown}
	}
	u.socket.add(piece{end: &end, stamp: measure.Stamp{At: time.Now()}})
}

func (u *upgraded) abort() {
	u.engine.Abort()
	_ = u.exchange.client.out.Close()
}

// closeWhenIdle ends the connection at its first idle moment, so that it holds up no stop.
func (u *upgraded) closeWhenIdle(ended <-chan struct{}) {
	quiet := func() time.Duration { return time.Since(u.opened) - time.Duration(u.lastByte.Load()) }
	pause := time.Duration(0)
	if u.socket.isIdle() {
		pause = idleGrace - quiet() // its next turn may be on the way
	}
	for ; ; pause = idleCheckEvery {
		select {
		case <-ended:
			return
		case <-time.After(pause):
		}
		if u.socket.shutIfIdle(quiet() >= quietAfter) {
			u.engine.Wake()
			u.exchange.client.out.Wake()
			return
		}
	}
}

// sayGoodbye tells a client that its socket has not failed, so that it opens another.
func (u *upgraded) sayGoodbye() {
	u.engine.Abort()
	if u.socket.isIdle() {
		_, _ = io.WriteString(u.near, websocket.GoingAway)
	}
}
