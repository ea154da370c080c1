package upstream

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tokwire/tokwire/internal/wire/sock"
)

// Conn is a connection to an engine.
type Conn struct {
	net.Conn            // the socket, or TLS on it
	socket   *sock.Conn // where the timestamps come from
	// layers has what lies under each TLS on the socket. An https outer proxy makes a second.
	layers []*recordReader

	dialTime  time.Duration
	idleSince time.Time // zero until it has been used
	probe     [1]byte   // what inspect reads into
}

// Reused reports whether the connection has carried a request before.
func (c *Conn) Reused() bool { return !c.idleSince.IsZero() }

// DialTime is how long connecting took.
func (c *Conn) DialTime() time.Duration { return c.dialTime }

// Pump gives what the engine sends to sink, as sock.Conn's Pump does.
func (c *Conn) Pump(sink sock.Sink) error {
	if len(c.layers) == 0 {
		return c.socket.Pump(sink)
	}
	return c.socket.PumpThrough(c.Conn, sink)
}

// JoinLoop is sock.Conn's. A connection with TLS cannot join, since the library waits for the rest of a record.
func (c *Conn) JoinLoop() bool { return len(c.layers) == 0 && c.socket.JoinLoop() }

// Park is sock.Conn's.
func (c *Conn) Park(sink sock.LoopSink, deadline time.Time) { c.socket.Park(sink, deadline) }

// LeaveLoop is sock.Conn's.
func (c *Conn) LeaveLoop() { c.socket.LeaveLoop() }

// SetReadDeadline goes straight to the socket.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.socket.SetReadDeadline(t) }

// Wake ends a Pump that waits. It may be called from any goroutine.
func (c *Conn) Wake() { c.socket.Wake() }

// Abort closes the connection without TLS's goodbye, which could wait on an engine that does not read.
func (c *Conn) Abort() { _ = c.socket.Close() }

func (c *Conn) handshake(ctx context.Context, cfg *tls.Config) error {
	layer := &recordReader{Conn: c.Conn}
	secured := tls.Client(layer, cfg)
	c.layers = append(c.layers, layer)
	c.Conn = secured
	err := secured.HandshakeContext(ctx)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w (--upstream-ca adds a private CA)", err)
	}
	return err
}

// idleState is what an idle connection turns out to be.
type idleState uint8

const (
	clean    idleState = iota // open, and nothing waits in any buffer
	unusable                  // closed, or it cannot be shown to be clean
	stray                     // the engine has sent bytes that belong to no request
)

// inspect looks for bytes in the socket and in every layer of TLS, without waiting. The next client would take any
// such bytes for its response.
func (c *Conn) inspect() idleState {
	c.socket.ResetPace()
	n, err := c.readNow(c.probe[:])
	switch {
	case n > 0:
		return stray
	case !sock.IsTimeout(err):
		return unusable
	}
	for _, layer := range c.layers {
		if !layer.atBoundary() {
			return unusable
		}
	}
	return clean
}

// readNow reads through every layer of TLS, and times out at once if nothing has come.
func (c *Conn) readNow(p []byte) (int, error) {
	if len(c.layers) == 0 {
		return c.socket.ReadNow(p)
	}
	bottom := c.layers[0]
	bottom.readNow = c.socket.ReadNow
	defer func() { bottom.readNow = nil }()
	return c.Read(p)
}

// recordReader follows the records that TLS reads through it. TLS keeps half a record to itself,
// and this is the only way to know that it has one.
type recordReader struct {
	net.Conn
	readNow func([]byte) (int, error) // if set, it is used in place of the connection's Read

	header     [5]byte // a record's type, version and length
	headerRead int
	bodyLeft   int
}

func (r *recordReader) Read(p []byte) (n int, err error) {
	if r.readNow != nil {
		n, err = r.readNow(p)
	} else {
		n, err = r.Conn.Read(p)
	}
	r.follow(p[:n])
	return n, err
}

func (r *recordReader) follow(p []byte) {
	for len(p) > 0 {
		if r.bodyLeft > 0 {
			n := min(r.bodyLeft, len(p))
			r.bodyLeft -= n
			p = p[n:]
			continue
		}
		n := copy(r.header[r.headerRead:], p)
		r.headerRead += n
		p = p[n:]
		if r.headerRead == len(r.header) {
			r.headerRead = 0
			r.bodyLeft = int(binary.BigEndian.Uint16(r.header[3:]))
		}
	}
}

func (r *recordReader) atBoundary() bool { return r.headerRead == 0 && r.bodyLeft == 0 }
