//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"
)

// request is ready to be written, so that sending it again costs nothing. Only one with a large body may be shared by clients.
type request struct {
	head, body []byte
	digits     []byte // of the prompt's number, if that lies in head
	id         string
	script     script
}

// blankNumber opens every prompt. Each short prompt gets a number of its own there, since real ones differ too.
const blankNumber = "#0000000000"

// chatBody is a request whose prompt has about this many bytes, with the escapes that real text has.
func chatBody(promptSize int, streamed bool) []byte {
	const line = `The report says: \"rain falls on green hills, while small ships drift past old stone towers\".\n`
	return fmt.Appendf(nil, `{"model":"tiny","messages":[{"role":"user","content":"%s %s"}],"stream":%t}`,
		blankNumber, strings.Repeat(line, 1+promptSize/len(line)), streamed)
}

func (s *subject) request(id string, sc script, body []byte) request {
	head := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\nX-Request-Id: %s\r\n%s: %s\r\n\r\n",
		chatPath, s.upstream, len(body), id, scriptHeader, sc)
	req := request{head: head, id: id, script: sc}
	if len(body) >= 4<<10 {
		req.body = body
		return req
	}
	req.head = append(req.head, body...)
	if i := bytes.Index(req.head, []byte(blankNumber)); i >= 0 {
		req.digits = req.head[i+1 : i+len(blankNumber)]
	}
	return req
}

// renumber makes a short prompt a new one.
func (r request) renumber(n int64) {
	for i := range slices.Backward(r.digits) {
		r.digits[i] = '0' + byte(n%10)
		n /= 10
	}
}

// client is one kept-alive connection to a subject.
type client struct {
	subject      *subject
	conn         net.Conn
	socket       *stampedConn
	r            *bufio.Reader
	lines        *bufio.Reader
	header       fasthttp.ResponseHeader
	webSocket    *socketEnd // one of these two is set on another transport than HTTP/1
	http2        *http2Client
	stopWatching func() bool // stops the context from closing the connection

	asked     instant // when the last request started being written
	delivered instant // when the engine received it
}

// dial returns a client that is closed when ctx ends, at the latest.
func (s *subject) dial(ctx context.Context) (*client, error) {
	conn, err := (&net.Dialer{Control: askForStamps}).DialContext(ctx, "tcp", s.addr)
	if err != nil {
		return nil, err
	}
	c := &client{subject: s, lines: bufio.NewReaderSize(nil, 1<<10)}
	c.stopWatching = context.AfterFunc(ctx, func() { conn.Close() })
	if c.socket, err = stamp(conn); err != nil {
		return nil, err
	}
	c.conn = c.socket
	c.r = bufio.NewReader(c.socket)
	switch {
	case s.transport == overHTTP2:
		return c, c.openHTTP2()
	case s.transport != overHTTP1:
		return c, c.openSocket()
	case s.tls == nil:
		return c, nil
	}
	if s.isTokwire() {
		connect := fmt.Appendf(nil, "CONNECT %[1]s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", s.upstream)
		if err := c.send(request{head: connect}); err != nil {
			return nil, err
		}
	}
	c.conn = tls.Client(c.socket, s.tls)
	c.r.Reset(c.conn)
	return c, nil
}

func (c *client) close() {
	c.stopWatching()
	c.conn.Close()
}

// send writes a request, and reads the head of its response.
func (c *client) send(req request) error {
	c.asked = now()
	if _, err := c.conn.Write(req.head); err != nil {
		return err
	}
	if req.body != nil {
		if _, err := c.conn.Write(req.body); err != nil {
			return err
		}
	}
	if err := c.header.Read(c.r); err != nil {
		return err
	}
	if c.header.StatusCode() != http.StatusOK {
		return fmt.Errorf("status %d", c.header.StatusCode())
	}
	return nil
}

// fetch sends a request, and calls use with the response's body.
func (c *client) fetch(req request, use func(io.Reader) error) error {
	req.renumber(c.subject.prompts.Add(1))
	if c.http2 != nil {
		return c.fetchOverHTTP2(req, use)
	}
	if err := c.send(req); err != nil {
		return err
	}
	c.subject.answered.Add(1)
	return readBody(c.r, c.header.ContentLength(), use)
}

func discard(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

// token has the times at which the engine sent it and the client received it.
type token struct{ sent, received instant }

// stream sends a request and passes each token on. It fails unless the stream is whole, with nothing added.
func (c *client) stream(req request, each func(token)) error {
	if c.webSocket != nil {
		return c.streamOverSocket(req, each)
	}
	return c.fetch(req, func(body io.Reader) error {
		c.lines.Reset(body)
		done := false
		for {
			line, err := c.lines.ReadSlice('\n')
			switch {
			case errors.Is(err, io.EOF) && done:
				return nil
			case err != nil:
				return fmt.Errorf("the stream did not finish: %w", err)
			case len(line) == 1: // the blank line after an event
			case bytes.HasPrefix(line, []byte(doneEvent)):
				done = true
			case bytes.Contains(line, []byte("_tokens")):
				return errors.New("the client got usage that it did not ask for")
			default:
				if sent, ok := instantAfter(line, beforeSent); ok {
					each(token{sent, c.socket.received})
				} else {
					c.delivered, _ = instantAfter(line, beforeReceived)
				}
			}
		}
	})
}

// instantAfter reads the time that the engine wrote after a marker.
func instantAfter(line []byte, marker string) (instant, bool) {
	_, rest, found := bytes.Cut(line, []byte(marker))
	if !found {
		return 0, false
	}
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	n, err := strconv.ParseInt(string(digits), 10, 64)
	return instant(n), err == nil
}
