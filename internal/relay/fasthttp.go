package relay

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tokwire/tokwire/internal/wire/http1"
	"github.com/tokwire/tokwire/internal/wire/sock"
)

// This is the only file that knows fasthttp. That runs each connection's goroutine and keep-alive loop, parses and
// checks request heads, and writes our own error replies. It must not touch a relayed message: it would hold bodies
// whole, reorder headers and buffer responses. So it sees a connection that gives it only heads, is told that every
// body is empty, and has the empty response that it then writes thrown away.
//
// This rests on the order of its reads and writes, which it does not promise. TestFasthttpAssumptions pins that.

// headReader is fasthttp's server.
type headReader struct {
	server *Server
	http   *fasthttp.Server
}

func newHeadReader(s *Server) *headReader {
	r := &headReader{server: s}
	r.http = newFasthttp(s.cfg.MaxHead, r.handle, r.handleBadHead)
	return r
}

func newFasthttp(maxHead int, handle fasthttp.RequestHandler, handleBadHead func(*fasthttp.RequestCtx, error)) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:        handle,
		ErrorHandler:   handleBadHead,
		HeaderReceived: hideBody,
		Logger:         silentLogger{},
		Concurrency:    math.MaxInt32,
		ReadBufferSize: maxHead,
		// The read buffer is as big as the limit on heads, and this gives it back before the handler runs.
		ReduceMemoryUsage:             true,
		MaxIdleWorkerDuration:         time.Second,
		DisableHeaderNamesNormalizing: true,
		DisablePreParseMultipartForm:  true,
		NoDefaultServerHeader:         true,
		NoDefaultDate:                 true,
		NoDefaultContentType:          true,
		SecureErrorLogMessage:         true,
	}
}

// silentLogger drops fasthttp's log, which quotes requests.
type silentLogger struct{}

func (silentLogger) Printf(string, ...any) {}

// hideBody keeps fasthttp from reading a body, and from closing a connection by its own reading of Connection,
// which depends on the spelling. The raw head still tells the truth.
func hideBody(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if h.ContentLength() != 0 {
		h.SetContentLength(0)
	}
	h.ResetConnectionClose()
	h.DisableNormalizing()
	if len(h.Peek("Expect")) > 0 {
		h.Del("Expect")
	}
	return fasthttp.RequestConfig{}
}

// serve serves a listener until that is closed.
func (r *headReader) serve(ln *listener) { _ = r.http.Serve(headOnlyListener{ln}) }

// serveTunnel serves the requests inside a client's tunnel, and leaves the connection open.
func (r *headReader) serveTunnel(c *client) {
	c.inTunnel = true
	_ = r.http.ServeConn(&headOnlyConn{Conn: c.conn, client: c, inTunnel: true})
}

// serveAgain serves the requests that follow a stream which was parked.
func (r *headReader) serveAgain(c *client) {
	_ = r.http.ServeConn(&headOnlyConn{Conn: c.conn, client: c, served: true})
}

type headOnlyListener struct{ *listener }

func (ln headOnlyListener) Accept() (net.Conn, error) {
	c, err := ln.acceptClient()
	if err != nil {
		return nil, err
	}
	return &headOnlyConn{Conn: c.conn, client: c}, nil
}

// headOnlyConn is a client as fasthttp sees it.
type headOnlyConn struct {
	net.Conn // for its addresses
	client   *client
	inTunnel bool

	phase    headPhase
	headEnd  http1.HeadEnd
	served   bool // a request has come before
	timerSet bool // the time limit for this head is running
	timedOut bool
	muted    bool // fasthttp's next response is not for the client
}

type headPhase uint8

const (
	beforeHead headPhase = iota
	inHead
	afterHead
)

var errPastHead = errors.New("the request's head has ended")

// Read stops at the end of a head.
func (h *headOnlyConn) Read(p []byte) (int, error) {
	c := h.client
	h.muted = false
	switch h.phase {
	case beforeHead:
		if !h.awaitHead() {
			return 0, io.EOF
		}
		h.phase = inHead
	case inHead:
		if len(c.pending) == 0 && !h.timerSet {
			// Most heads come in one read, and never need the timer.
			_ = c.out.SetReadDeadline(h.startTimer())
		}
		if err := c.fill(); err != nil {
			h.timedOut = sock.IsTimeout(err)
			return 0, err
		}
	case afterHead:
		return 0, errPastHead
	}
	n, complete := h.headEnd.Scan(c.pending[:min(len(c.pending), len(p))])
	if complete {
		h.phase = afterHead
	}
	copy(p, c.pending[:n])
	c.pending = c.pending[n:]
	return n, nil
}

// awaitHead reports whether an HTTP/1 request has begun. A connection that is idle between requests has no time
// limit, so that no client races with our closing it.
func (h *headOnlyConn) awaitHead() bool {
	c := h.client
	var deadline time.Time
	if !h.served {
		deadline = h.startTimer()
	}
	if c.awaitRequest(deadline) != nil {
		return false
	}
	if isHTTP2Preface(c.pending) {
		c.server.serveHTTP2(c)
		return false
	}
	return true
}

func (h *headOnlyConn) startTimer() (deadline time.Time) {
	h.timerSet = true
	return time.Now().Add(h.client.server.cfg.HeadTimeout)
}

// Write passes on our own error replies, and drops the empty response after a relayed one.
func (h *headOnlyConn) Write(p []byte) (int, error) {
	if h.muted {
		return len(p), nil
	}
	return h.client.conn.Write(p)
}

// Close is fasthttp's last call. A stream that is to be parked has it called early, so that fasthttp frees its goroutine and its
// buffers, and the connection stays open.
func (h *headOnlyConn) Close() error {
	c := h.client
	x := c.toPark
	switch {
	case x != nil:
		c.toPark = nil
		x.park()
	case !h.inTunnel:
		c.close()
	}
	return nil
}

func (h *headOnlyConn) self() *headOnlyConn { return h }

// connOf finds our connection, which fasthttp may have wrapped in one of its own.
func connOf(ctx *fasthttp.RequestCtx) *headOnlyConn {
	conn, _ := ctx.Conn().(interface{ self() *headOnlyConn })
	return conn.self()
}

func (r *headReader) handle(ctx *fasthttp.RequestCtx) {
	h := connOf(ctx)
	h.phase = beforeHead
	h.served = true
	h.timerSet = false
	_ = h.client.out.SetReadDeadline(time.Time{})

	head := &ctx.Request.Header
	line := requestLine{method: methodOf(head), target: string(head.RequestURI()), http11: head.IsHTTP11()}
	reply, keepAlive := r.server.handle(h.client, line, head.RawHeaders())
	h.muted = reply == nil
	if reply != nil {
		writeReply(ctx, reply)
	}
	if !keepAlive {
		ctx.SetConnectionClose()
	}
}

// methodOf allocates nothing for the method of nearly every request.
func methodOf(head *fasthttp.RequestHeader) string {
	if head.IsPost() {
		return http.MethodPost
	}
	return string(head.Method())
}

func (r *headReader) handleBadHead(ctx *fasthttp.RequestCtx, err error) {
	cfg := &r.server.cfg
	_, tooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](err)
	reply := NewErrorReply(http.StatusBadRequest, "the request's head is malformed")
	switch {
	case tooLarge:
		reply = NewErrorReply(http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("the request's headers are over the limit of %d bytes", cfg.MaxHead))
	case connOf(ctx).timedOut:
		reply = NewErrorReply(http.StatusRequestTimeout, fmt.Sprintf("the request's headers did not come within %v", cfg.HeadTimeout))
	case errors.Is(err, fasthttp.ErrUnsupportedTransferEncoding):
		reply = NewErrorReply(http.StatusNotImplemented, http1.ErrCoding.Error())
	}
	writeReply(ctx, reply)
}

func writeReply(ctx *fasthttp.RequestCtx, reply *ErrorReply) {
	ctx.SetStatusCode(reply.Status)
	for name, values := range reply.Header() {
		ctx.Response.Header.Set(name, values[0])
	}
	ctx.SetBody(reply.Body())
}
