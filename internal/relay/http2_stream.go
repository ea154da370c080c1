package relay

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/wire/http1"
)

// serveStream relays one stream of a connection. The stream is a client of its own, with its own backlog and
// time limits, so that one which is slow or reset holds up no other.
func (s *Server) serveStream(connection *client, w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		s.refuseGRPC(w, connection)
		return
	}
	if r.Method == http.MethodConnect {
		writeStreamReply(w, NewErrorReply(http.StatusMethodNotAllowed, "CONNECT is served only in HTTP/1.1"))
		return
	}
	near, far := net.Pipe()
	conn := &streamConn{Conn: near, far: far, remote: connection.out.RemoteAddr(), w: w, r: r, server: s}
	c := s.newClient(conn, connection.router, nil)
	c.transport = accounting.HTTP2
	c.began = time.Now()
	c.setBusy(time.Time{})
	fields := streamFields(r)

	defer context.AfterFunc(r.Context(), conn.end)()
	var uploading sync.WaitGroup
	uploading.Go(conn.upload)
	defer func() {
		conn.finish()
		uploading.Wait()
		c.pending = nil
		c.releaseInput()
		s.clients.remove(c)
	}()
	reply, _ := s.handle(c, requestLine{method: r.Method, target: r.RequestURI, http11: true}, fields)
	_ = c.out.Flush() // after a panic the backlog may still be writing, and w must not outlive this call
	switch {
	case reply != nil:
		writeStreamReply(w, reply)
	case !conn.answered || !conn.body.Ended():
		panic(http.ErrAbortHandler) // it resets the stream, so the client sees that the response was cut
	}
}

func writeStreamReply(w http.ResponseWriter, reply *ErrorReply) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body())
}

// streamFields returns a request's header fields as HTTP/1 has them. net/http has checked them, and lost their order.
func streamFields(r *http.Request) []byte {
	fields := http1.AppendField(nil, "host", r.Host)
	fields = appendHeader(fields, r.Header)
	if len(r.Trailer) > 0 {
		fields = http1.AppendField(fields, "trailer", strings.Join(slices.Sorted(maps.Keys(r.Trailer)), ", "))
	}
	if r.ContentLength < 0 {
		fields = http1.AppendLength(fields, http1.Chunked)
	} else if r.Header["Content-Length"] != nil {
		fields = http1.AppendLength(fields, r.ContentLength)
	}
	return fields
}

// appendHeader leaves out the length, which must be the one that net/http holds the body to.
func appendHeader(dst []byte, header http.Header) []byte {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if name == "Content-Length" {
			continue
		}
		for _, value := range header[name] {
			dst = http1.AppendField(dst, strings.ToLower(name), value)
		}
	}
	return dst
}

// streamConn is a stream as the relay sees it: a connection on which it reads a request's body, and writes a response,
// both in HTTP/1's framing. Reads come through a pipe, which has deadlines. Its far end closes if the client leaves.
type streamConn struct {
	net.Conn
	far    net.Conn
	remote net.Addr
	server *Server
	w      http.ResponseWriter
	r      *http.Request

	uploaded atomic.Bool
	broken   atomic.Bool

	mu     sync.Mutex
	served bool // the handler is returning, and w must be left alone

	// These are the writer's.
	headEnd  http1.HeadEnd
	head     []byte
	answered bool
	body     http1.Body
	patience *time.Timer
}

func (c *streamConn) RemoteAddr() net.Addr { return c.remote }

// Broken reports whether the stream is of no more use.
func (c *streamConn) Broken() bool { return c.broken.Load() }

// end makes the relay's reads fail, and with them the upload.
func (c *streamConn) end() {
	c.broken.Store(true)
	_ = c.far.Close()
	_ = c.r.Body.Close()
}

// finish is called before the handler returns.
func (c *streamConn) finish() {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.served = true
}

// giveUp resets the stream, which ends a write that waits.
func (c *streamConn) giveUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.served {
		_ = http.NewResponseController(c.w).SetWriteDeadline(time.Unix(1, 0))
	}
}

// upload copies the request's body into the pipe.
func (c *streamConn) upload() {
	var err error
	if c.r.ContentLength >= 0 {
		_, err = io.Copy(c.far, io.LimitReader(c.r.Body, c.r.ContentLength))
	} else if _, err = io.Copy(httputil.NewChunkedWriter(c.far), c.r.Body); err == nil {
		_, err = c.far.Write(http1.AppendLastChunk(nil, appendHeader(nil, c.r.Trailer)))
	}
	c.uploaded.Store(err == nil)
	if err != nil {
		c.end()
	}
}

// SetWriteDeadline does nothing. The relay waits in rounds, and a stream could not go on after the first.
func (*streamConn) SetWriteDeadline(time.Time) error { return nil }

// Write takes any part of the response, and returns once net/http has sent it.
func (c *streamConn) Write(p []byte) (n int, err error) {
	rest := p
	for len(rest) > 0 && err == nil {
		c.startPatience()
		if c.answered {
			rest, err = c.writeBody(rest)
		} else {
			rest, err = c.writeHead(rest)
		}
	}
	if err == nil && c.answered {
		err = http.NewResponseController(c.w).Flush()
	}
	if c.patience != nil {
		c.patience.Stop()
	}
	if err != nil {
		return 0, err
	}
	if c.answered && c.body.Ended() && !c.uploaded.Load() {
		c.end() // the client sees the response's end only when the stream does end, and may wait for that
	}
	return len(p), nil
}

// startPatience has the stream given up if its client takes nothing for too long.
func (c *streamConn) startPatience() {
	limit := c.server.cfg.ClientTimeout
	if c.patience != nil {
		c.patience.Reset(limit)
		return
	}
	c.patience = time.AfterFunc(limit, c.giveUp)
}

func (c *streamConn) writeHead(p []byte) (rest []byte, err error) {
	n, complete := c.headEnd.Scan(p)
	c.head = append(c.head, p[:n]...)
	if !complete {
		return nil, nil
	}
	var head http1.Response
	if err := head.Parse(c.head); err != nil {
		return nil, err
	}
	c.head = nil
	header := c.w.Header()
	clear(header)
	// Left out, these two would be made up.
	header["Date"] = nil
	header["Content-Type"] = nil
	for i := range head.Fields {
		if f := &head.Fields[i]; !head.HopByHop(f) || f.Is("content-length") {
			header.Add(string(f.Name), string(f.Value))
		}
	}
	if c.server.draining.Load() {
		header.Set("Connection", "close") // net/http makes a GOAWAY of it
	}
	c.w.WriteHeader(head.Status)
	c.answered = head.Status >= http.StatusOK
	c.body = http1.NewBody(head.BodyLength(c.r.Method))
	return p[n:], nil
}

func (c *streamConn) writeBody(p []byte) (rest []byte, err error) {
	// A client that takes this much has shown that it is still reading.
	const step = 32 << 10
	given := p[:min(len(p), step)]
	data, unused, err := c.body.Next(given)
	if err == nil && len(data) > 0 {
		_, err = c.w.Write(data)
	}
	if !c.body.Ended() {
		return p[len(given)-len(unused):], err
	}
	for line := range bytes.Lines(c.body.Trailers) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		c.w.Header().Add(http.TrailerPrefix+http.CanonicalHeaderKey(string(name)), string(bytes.TrimSpace(value)))
	}
	return nil, err
}
