package relay

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tokwire/tokwire/internal/wire/http1"
	"github.com/tokwire/tokwire/internal/wire/sock"
)

const (
	inputSize = 4 << 10
	// lingerFor is how long a closing connection still reads. Closing on unread bytes sends a reset,
	// which can destroy the response on its way.
	lingerFor = 500 * time.Millisecond
)

// client is a client's connection.
type client struct {
	conn      net.Conn    // the outbox, or TLS on it
	out       sock.Outbox // the socket
	server    *Server
	router    Router
	loopback  bool
	transport string // for records
	inTunnel  bool   // its requests come through a tunnel of forward mode

	input   *[inputSize]byte // held only while pending is not empty, or a read waits
	pending []byte           // read, and not used yet
	began   time.Time        // when the current request's first byte was read

	mustReset bool      // only a reset can show that the response was cut
	toPark    *exchange // a stream that goes to a loop once fasthttp has let go of the connection

	// Other goroutines close the connection through these.
	mu        sync.Mutex
	state     clientState
	idleSince time.Time
	onCut     func()
}

type clientState uint8

const (
	idle      clientState = iota // waiting for a request's first byte
	dismissed                    // idle, and woken in order to close
	busy
	closing
)

func (s *Server) newClient(conn net.Conn, router Router, secure *tls.Config) *client {
	c := &client{server: s, router: router, loopback: IsLoopback(conn.RemoteAddr()), idleSince: time.Now()}
	c.out.Init(s.cfg.Sockets.Wrap(conn, false), s.cfg.MaxBacklog, s.backlogs, s.cfg.ClientTimeout)
	c.conn = &c.out
	if secure != nil {
		c.conn = tls.Server(&c.out, secure)
	}
	s.clients.add(c)
	return c
}

// awaitRequest waits for the first bytes of a request, until a deadline that may be zero.
// Meanwhile the connection is idle, and may be dismissed. Bytes that have come by then are still served.
func (c *client) awaitRequest(deadline time.Time) error {
	// Some clients send a needless line end after a body, and that must not start the time limit for a head.
	// Its two bytes can come apart.
	for range len("\r\n") + 1 {
		c.pending = bytes.TrimLeft(c.pending, "\r\n")
		if len(c.pending) > 0 {
			break
		}
		_ = c.out.SetReadDeadline(deadline)
		c.setIdle()
		if err := c.fill(); err != nil {
			return err
		}
	}
	c.setBusy(deadline)
	c.began = time.Now()
	return nil
}

// setBusy takes back a dismissal, and with that restores the deadline for reading.
func (c *client) setBusy(deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == dismissed {
		_ = c.out.SetReadDeadline(deadline)
	}
	c.state = busy
}

func (c *client) setIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == busy {
		c.idleSince = time.Now()
	}
	c.state = idle
}

// idleTime returns since when the connection has waited for a request, if it does.
func (c *client) idleTime() (since time.Time, isIdle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.idleSince, c.state == idle
}

// dismissIfIdle has the connection close itself, if it has been idle since before a time.
func (c *client) dismissIfIdle(before time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == idle && c.idleSince.Before(before) {
		c.state = dismissed
		c.out.Wake()
	}
}

// whenCut says how to end the open request when Shutdown stops waiting.
func (c *client) whenCut(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onCut = f
}

// cutOff closes the socket from another goroutine, and reports whether it was in use.
func (c *client) cutOff() (wasBusy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.onCut != nil {
		c.onCut()
		c.out.Reset() // an HTTP/1.0 client would take a close for the body's end
	}
	_ = c.out.Close()
	return c.state == busy
}

// fill reads into pending, if that is empty.
func (c *client) fill() error {
	if len(c.pending) > 0 {
		return nil
	}
	if c.input == nil {
		c.input = borrow[[inputSize]byte](&c.server.inputs)
	}
	n, err := c.conn.Read(c.input[:])
	c.pending = c.input[:n]
	if n > 0 {
		return nil
	}
	return err
}

// releaseInput gives the input buffer back, unless it holds the next request.
func (c *client) releaseInput() {
	if c.input != nil && len(c.pending) == 0 {
		c.server.inputs.Put(c.input)
		c.input = nil
		c.pending = nil
	}
}

// readBody reads more of a request's body into p. It reads nothing only at the body's end.
func (c *client) readBody(body *http1.Body, p []byte) (int, error) {
	for !body.Ended() {
		// A long run of the body goes straight into p.
		if direct := min(body.Expects(), int64(len(p))); len(c.pending) == 0 && direct >= inputSize {
			n, err := c.conn.Read(p[:direct])
			if n > 0 {
				_, _, err = body.Next(p[:n])
			}
			return n, err
		}
		if err := c.fill(); err != nil {
			return 0, err
		}
		given := c.pending[:min(len(c.pending), len(p))]
		data, rest, err := body.Next(given)
		c.pending = c.pending[len(given)-len(rest):]
		if len(data) > 0 || err != nil {
			return copy(p, data), err
		}
	}
	return 0, nil
}

// close ends the connection, on its own goroutine.
func (c *client) close() {
	c.mu.Lock()
	// The rest of a request may still come, or the next one from a client that pipelines.
	mayStillSend := c.state == busy
	c.state = closing
	c.mu.Unlock()
	c.out.LosePatience(lingerFor)
	switch {
	case c.mustReset:
		c.out.Reset()
	case mayStillSend && c.closeWrite() == nil:
		c.discardInput(time.Now().Add(lingerFor))
		_ = c.out.Close()
	default:
		_ = c.conn.Close()
	}
	c.pending = nil
	c.releaseInput()
	c.server.clients.remove(c)
}

// closeWrite tells the client that nothing more will be sent, in TLS and on the socket.
func (c *client) closeWrite() error {
	if secured, ok := c.conn.(*tls.Conn); ok {
		_ = secured.CloseWrite()
	}
	return c.out.CloseWrite()
}

// discardInput reads until the client closes, or until a time. It checks that itself,
// since a deadline does not end reading while bytes keep coming.
func (c *client) discardInput(until time.Time) {
	_ = c.out.SetReadDeadline(until)
	for time.Now().Before(until) {
		if _, err := io.CopyN(io.Discard, &c.out, 64<<10); err != nil {
			return
		}
	}
}
