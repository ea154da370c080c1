package relay

import (
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/upstream"
	"github.com/tokwire/tokwire/internal/wire/buffers"
	"github.com/tokwire/tokwire/internal/wire/http1"
	"github.com/tokwire/tokwire/internal/wire/sock"
)

const (
	// inlineRequest is the largest request that is written before the response is awaited. A larger one could
	// fill the socket while the engine, which has answered already, reads no more.
	inlineRequest = 20 << 10
	// maxReplayed is how much of a streamed body is kept on a reused connection, in case that proves to be closed.
	// It is more than a socket takes before the first error comes back.
	maxReplayed = 8 << 20
)

// send starts the clock and the request. A failure to write shows when the response is read,
// unless the engine has sent one first.
func (x *exchange) send(engine *upstream.Conn) {
	var room [8][]byte
	pieces := x.session.Body(room[:0], x.body.held.Data)
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	length := x.requestLength(size)
	core := x.server.cfg.Core
	scratch := core.Scratch()
	defer core.Recycle(scratch)
	scratch.Framed = x.appendRequestHead(scratch.Framed, length)

	if !x.body.whole || length == http1.Chunked || len(scratch.Framed)+size > inlineRequest {
		// The sender keeps its list, and without a copy every request's would lie on the heap.
		x.startSender(engine, scratch.Framed, slices.Clone(pieces), length == http1.Chunked)
		return
	}
	for _, piece := range pieces {
		scratch.Framed = append(scratch.Framed, piece...)
	}
	x.startClock()
	_, _ = engine.Write(scratch.Framed)
	x.startSilence()
	if reading := x.session.Reading(); reading.Quick() {
		reading.Do() // it takes microseconds at this size, while the engine is at work
	} else {
		go reading.Do()
	}
}

func (x *exchange) startClock() {
	x.sentAt = time.Now()
	x.session.Sent(x.sentAt)
}

// requestLength returns the framing of the body towards the engine, when this much of it is held.
func (x *exchange) requestLength(held int) int64 {
	length := x.req.Length
	if !x.body.whole || length == http1.UntilClose {
		return length
	}
	// Trailers need chunks, and a signature may cover the header that announces them.
	needsChunks := len(x.body.framing.Trailers) > 0 || x.signature.Present
	if length == http1.Chunked && needsChunks {
		return length
	}
	return int64(held)
}

// startSender sends the request from a goroutine of its own, while this one reads the response.
func (x *exchange) startSender(engine *upstream.Conn, head []byte, pieces [][]byte, chunked bool) {
	s := newSender(engine, head, pieces, chunked)
	s.yielder = x.server.cfg.Sockets.NewYielder()
	x.sender = s
	x.startClock()
	x.startSilence()
	if x.body.whole {
		// This one does not touch the exchange, so it can outlive it.
		trailers := x.body.framing.Trailers
		reading := x.session.Reading()
		go func() {
			s.run(func() error { return s.writeWhole(trailers) })
			s.yielder.Step()
			reading.Do()
		}()
		return
	}
	go s.run(func() error { return x.streamBody(s) })
}

// streamBody sends what is held of the body, and then the rest as it comes. Until it returns, it alone uses x.body
// and reads from the client.
func (x *exchange) streamBody(s *sender) error {
	if err := s.writeStart(false); err != nil {
		return err
	}
	if !s.engine.Reused() {
		x.body.release(x.server.bodies)
	}
	buf := make([]byte, 64<<10)
	for !x.body.framing.Ended() {
		n, err := x.readMoreBody(s, buf)
		if err != nil {
			return err
		}
		x.keepForReplay(buf[:n])
		ended := x.body.framing.Ended()
		if ended {
			x.bodyEnded()
		}
		if err := s.writeData(buf[:n], ended); err != nil {
			return err
		}
	}
	return s.writeEnd(x.body.framing.Trailers)
}

// readMoreBody waits for the client. If the client is at fault, it interrupts the exchange.
func (x *exchange) readMoreBody(s *sender, buf []byte) (int, error) {
	s.waitForClient()
	for {
		// The timer is set before the flag is checked, so that stopSender cannot fall between the two.
		x.startClientTimer()
		if s.stopped.Load() {
			return 0, errStopped
		}
		n, err := x.client.readBody(&x.body.framing, buf)
		silenceIsExcused := s.stopped.Load() || x.responding.Load()
		switch {
		case err == nil:
			return n, nil
		case sock.IsTimeout(err) && silenceIsExcused:
			// In a conversation, the client may be silent for as long as the engine goes on.
		default:
			x.interrupt(x.uploadEnding(err))
			return 0, err
		}
	}
}

// couldSendAgain reports whether the body is held, or there is room to keep its start as it is streamed.
func (x *exchange) couldSendAgain() bool {
	if x.body.whole {
		return true
	}
	kept := int64(maxReplayed)
	if x.req.Length >= 0 {
		kept = min(kept, x.req.Length)
	}
	return x.server.bodies.HasRoom(2 * int(kept)) // it is copied as it grows
}

// keepForReplay adds data to what is held, for as long as the request could be sent again from the start.
func (x *exchange) keepForReplay(data []byte) {
	b := &x.body
	if b.spent {
		return
	}
	for cap(b.held.Data)-len(b.held.Data) < len(data) {
		if !b.grow(x.server.bodies, maxReplayed) {
			b.release(x.server.bodies)
			return
		}
	}
	b.held.Data = append(b.held.Data, data...)
}

// stopSender ends the sender, if it is still at work. It reports whether the engine got the whole request.
func (x *exchange) stopSender() bool {
	s := x.sender
	if s == nil {
		return true
	}
	x.sender = nil
	if s.ended() {
		return s.err == nil
	}
	s.stop()
	if x.body.whole {
		<-s.done
		return false
	}
	x.client.out.Wake()
	<-s.done
	if x.bodyRead.Load() {
		// That waking may have ended the watch in place of a read.
		x.client.out.Unwatch()
		x.bodyEnded()
	}
	return false
}

// finishUpload lets an upload go on that the engine has answered before its end, as the engine may still read it.
// It reports whether the client's connection is past the end of the request.
func (x *exchange) finishUpload() bool {
	s := x.sender
	if s == nil {
		return true
	}
	server := x.server
	if x.body.whole {
		// The client has sent all of it, and need not wait.
		held := x.body.held
		x.body.held = buffers.Buffer{}
		server.uploads.Add(1)
		go func() {
			defer server.uploads.Add(-1)
			s.wait(server.alive, server.cfg.ClientTimeout, func() bool { return false })
			s.stop()
			<-s.done
			server.bodies.Release(&held)
		}()
		return true
	}
	if x.length == http1.UntilClose && x.client.out.Flush() == nil {
		_ = x.client.closeWrite() // only that ends such a response
	}
	s.wait(server.alive, server.cfg.ClientTimeout, x.clientBrokeOff)
	sent := x.stopSender()
	s.engine.Abort()
	return sent
}

// clientBrokeOff reports whether the client has reset its connection in mid-upload. While the engine is not
// reading we do not read either, so nothing else would show it.
func (x *exchange) clientBrokeOff() bool { return !x.bodyRead.Load() && x.client.out.Broken() }
