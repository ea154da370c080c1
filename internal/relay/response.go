package relay

import (
	"errors"
	"io"
	"time"

	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/wire/http1"
	"github.com/tokwire/tokwire/internal/wire/sock"
)

// mostCopied is the most that is copied so that it and its framing take one write.
const mostCopied = 256 << 10

// Received takes one read from the engine, and as a rule makes one write to the client.
// It returns false when relay has something to decide, a deadline to set anew, or a steady stream to park.
func (x *exchange) Received(p []byte, at sock.Stamp) (more bool) {
	hadHead := x.gotHead
	x.gotFirstByte = true
	x.parking.readMuch = len(p) >= sock.SteadyRead
	x.session.Received(measure.Stamp{At: at.At, Lag: at.Lag, Kernel: at.Kernel})
	x.take(p)
	if !at.More && x.gathered != nil {
		x.flush()
	}
	x.session.Written()
	if !x.bodyReleased {
		x.releaseSentBody()
	}

	gotHeadNow := x.gotHead && !hadHead
	if gotHeadNow && x.session.AwaitsFirstEvent() {
		x.parking.queuedAt = at.At.Add(queuedAfter)
		return false
	}
	startsSilenceTimer := gotHeadNow && x.server.cfg.SilenceTimeout > 0
	if startsSilenceTimer || !x.session.Deadline().Equal(x.tickAt) {
		return false
	}
	becameSteady := !at.More && x.isSteady()
	return x.end == running && x.interruption() == running && !becameSteady
}

// releaseSentBody lets go of the prompt as soon as it cannot be needed again, since a stream may run for minutes.
func (x *exchange) releaseSentBody() {
	accepted := x.gotHead && x.heldError == nil && x.end != refused && !x.session.MayResend()
	if accepted && x.isSent() && x.session.Reading().Done() {
		x.body.release(x.server.bodies)
		x.bodyReleased = true
	}
}

func (x *exchange) isSent() bool { return x.sender == nil || x.sender.ended() }

// take takes bytes of the response, which may be any part of it.
func (x *exchange) take(p []byte) {
	for !x.gotHead && x.end == running && len(p) > 0 {
		p = x.takeHead(p)
	}
	switch {
	case x.end == switched:
		x.partial = append([]byte(nil), p...)
	case x.end != running || !x.gotHead:
	case x.heldError != nil:
		x.takeHeldError(p)
	default:
		x.takeBody(p)
	}
}

func (x *exchange) takeBody(p []byte) {
	x.scratch()
	var err error
	for len(p) > 0 && !x.response.Ended() && err == nil {
		var data []byte
		data, p, err = x.response.Next(p)
		if measureErr := x.measureData(data); measureErr != nil {
			err = measureErr
		}
	}
	switch {
	case errors.Is(err, measure.ErrResend):
		x.end = refused
	case err != nil:
		x.fail(err)
	case x.response.Ended() && x.session.InsideGzip():
		x.fail(io.ErrUnexpectedEOF)
	case x.response.Ended():
		x.end = completed
		x.session.End(x.gathered, true)
		if len(p) > 0 {
			// The next client on this connection would take these bytes for its response.
			x.reusable = false
			x.route.Upstream.SentStrayBytes(time.Now())
		}
	}
}

// measureData has a piece of the body measured, which leaves the client's bytes in the scratch.
func (x *exchange) measureData(data []byte) error {
	err := x.session.Data(x.gathered, data)
	for err == nil && x.session.Pending() {
		x.flush()
		err = x.session.Data(x.scratch(), nil)
	}
	return err
}

func (x *exchange) fail(err error) {
	x.end = broken
	x.err = err
}

// scratch returns where the client's bytes gather until flush.
func (x *exchange) scratch() *measure.Scratch {
	if x.gathered == nil {
		x.gathered = x.server.cfg.Core.Scratch()
	}
	return x.gathered
}

// flush frames what has gathered of the body, and writes it to the client after any head.
func (x *exchange) flush() {
	b := x.gathered
	x.gathered = nil
	isChunked := x.length == http1.Chunked
	if len(b.Out) > mostCopied {
		x.writeUncopied(b, isChunked)
	}
	if isChunked {
		b.Framed = http1.AppendChunk(b.Framed, b.Out)
	} else {
		b.Framed = append(b.Framed, b.Out...)
	}
	if isChunked && x.end == completed {
		b.Framed = http1.AppendLastChunk(b.Framed, x.response.Trailers)
	}
	x.write(b.Framed)
	x.server.cfg.Core.Recycle(b)
	if x.gotHead && x.server.cfg.SilenceTimeout > 0 {
		x.startSilence() // waiting for the client was not the engine's silence
	}
}

// writeUncopied writes all that b has, and empties it.
func (x *exchange) writeUncopied(b *measure.Scratch, isChunked bool) {
	if isChunked {
		b.Framed = http1.AppendChunkSize(b.Framed, len(b.Out))
		b.Out = append(b.Out, "\r\n"...)
	}
	x.write(b.Framed)
	x.write(b.Out)
	b.Framed = b.Framed[:0]
	b.Out = b.Out[:0]
}

func (x *exchange) write(p []byte) {
	if len(p) > 0 && !x.undelivered {
		_, err := x.client.conn.Write(p)
		x.wrote(err)
	}
}

// wrote takes the result of a write to the client.
func (x *exchange) wrote(err error) {
	if err != nil {
		x.undelivered = true
		x.interrupt(clientLeft)
	}
}

// engineClosed takes the error that ended the engine's connection.
func (x *exchange) engineClosed(err error) {
	if x.heldError != nil {
		x.decideOnError(false, nil)
	}
	if x.gathered != nil {
		x.flush()
	}
	if x.end != running {
		return
	}
	if errors.Is(err, io.EOF) {
		x.response.Closed()
	}
	if !x.gotHead || !x.response.Ended() || x.session.InsideGzip() {
		x.fail(err)
		return
	}
	x.end = completed
	x.endBody(true)
}

// endBody passes on what was still held when the engine stopped sending. After a body that was cut,
// no last chunk follows, so the client sees the cut.
func (x *exchange) endBody(clean bool) {
	x.session.End(x.scratch(), clean)
	x.flush()
}
