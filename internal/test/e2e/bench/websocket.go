//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/klauspost/compress/flate"
	"github.com/tidwall/gjson"

	frames "github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/internal/wire/websocket"
)

// The events are as long as OpenAI's. As over HTTP, a token's text is its send time.
const (
	createdEvent = `{"type":"response.created","sequence_number":0,"response":{"id":%q,"model":"tiny","status":"in_progress"},"received":"%d"}`
	deltaEvent   = `{"type":"response.output_text.delta","sequence_number":%d,"item_id":"msg_0123456789abcdef0123456789abcdef0123456789abcdef01",` +
		`"output_index":0,"content_index":0,"delta":"%d","logprobs":[]}`
	deflateHeader = "Sec-WebSocket-Extensions: permessage-deflate\r\n"
)

// socketEnd is either end of a WebSocket. Neither checks the handshake's key, and no proxy does.
type socketEnd struct {
	r      *bufio.Reader
	reader websocket.Reader

	deflater *flate.Writer // nil unless this end compresses
	deflated bytes.Buffer
}

func newSocketEnd(r *bufio.Reader) *socketEnd {
	const limit = 1 << 20
	return &socketEnd{r: r, reader: websocket.Reader{Inflaters: new(websocket.Inflaters), Limit: limit, Hold: func(int) bool { return true }}}
}

func (e *socketEnd) read() ([]byte, error) {
	for {
		if _, err := e.r.Peek(1); err != nil {
			return nil, err
		}
		p, _ := e.r.Peek(e.r.Buffered())
		kind, message, rest, err := e.reader.Next(p)
		_, _ = e.r.Discard(len(p) - len(rest))
		if kind != websocket.None || err != nil {
			return message, err
		}
	}
}

// appendFrame appends a server's message.
func (e *socketEnd) appendFrame(dst []byte, message string) []byte {
	if e.deflater == nil {
		return append(dst, frames.SocketFrame(frames.Final|frames.TextFrame, message, false)...)
	}
	e.deflated.Reset()
	_, _ = io.WriteString(e.deflater, message) // a buffer takes all
	_ = e.deflater.Flush()
	payload := bytes.TrimSuffix(e.deflated.Bytes(), []byte("\x00\x00\xff\xff"))
	return append(dst, frames.SocketFrame(frames.Final|frames.Deflated|frames.TextFrame, string(payload), false)...)
}

// serveSocket answers each turn by the script in its message.
func (e *engine) serveSocket(conn net.Conn, stamped *stampedConn, r *bufio.Reader, deflate bool) {
	end := newSocketEnd(r)
	head := "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
	if deflate {
		head += deflateHeader
		end.deflater, _ = flate.NewWriter(&end.deflated, flate.BestCompression) // only this level searches short messages, as zlib does
	}
	s := stream{conn: conn, buf: []byte(head + "\r\n")}
	for s.flush(); s.err == nil; {
		message, err := end.read()
		if err != nil {
			return
		}
		s = stream{
			script: parseScript([]byte(gjson.GetBytes(message, "script").Str)), conn: conn, finishing: &e.finishing,
			socket: end, id: gjson.GetBytes(message, "id").Str,
		}
		s.buf = end.appendFrame(s.buf, fmt.Sprintf(createdEvent, s.id, stamped.received))
		s.flush()
		if s.pace > 0 {
			e.pacer.play(&s)
			continue
		}
		for more := true; more; {
			more = s.step()
		}
	}
}

// appendSocketStep is appendStep on a WebSocket, once the token has been counted.
func (s *stream) appendSocketStep(more bool) {
	s.buf = s.socket.appendFrame(s.buf, fmt.Sprintf(deltaEvent, s.count, now()))
	if !more {
		s.buf = s.socket.appendFrame(s.buf, frames.Completed(s.id, promptTokens, s.count))
	}
}

func (c *client) openSocket() error {
	head := "GET " + frames.ResponsesPath + " HTTP/1.1\r\nHost: " + c.subject.upstream + "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
	if c.subject.transport == overDeflate {
		head += deflateHeader
	}
	if _, err := io.WriteString(c.conn, head+"\r\n"); err != nil {
		return err
	}
	resp, err := http.ReadResponse(c.r, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		return errors.New("the handshake got " + resp.Status)
	}
	c.webSocket = newSocketEnd(c.r)
	return nil
}

// streamOverSocket is stream for one turn.
func (c *client) streamOverSocket(req request, each func(token)) error {
	create := frames.With(frames.Create(fmt.Sprint(c.subject.prompts.Add(1))), fmt.Sprintf(`"id":%q,"script":%q`, req.id, req.script))
	frame := frames.SocketFrame(frames.Final|frames.TextFrame, create, true)
	c.subject.answered.Add(1)
	c.asked = now()
	_, err := io.WriteString(c.conn, frame)
	for err == nil {
		var event []byte
		event, err = c.webSocket.read()
		if sent, ok := instantAfter(event, `"delta":"`); ok {
			each(token{sent, c.socket.received})
		} else if received, ok := instantAfter(event, `"received":"`); ok {
			c.delivered = received
		} else if bytes.Contains(event, []byte("response.completed")) {
			return nil
		}
	}
	return err
}
