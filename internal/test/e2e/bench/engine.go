//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

const (
	chatPath     = "/v1/chat/completions"
	scriptHeader = "X-Script"
)

// engine answers as vLLM does, and as cheaply as it can.
type engine struct {
	listener  net.Listener
	pacer     *pacer
	finishing atomic.Bool // ends the streams that have no token limit
}

func startEngine(secure *tls.Config) (e *engine, err error) {
	e = &engine{}
	if e.pacer, err = startPacer(); err != nil {
		return nil, err
	}
	e.listener, err = e.listen(secure)
	return e, err
}

func (e *engine) close() {
	e.listener.Close()
	e.pacer.timer.Close()
}

func (e *engine) listen(secure *tls.Config) (net.Listener, error) {
	config := net.ListenConfig{Control: askForStamps}
	config.SetMultipathTCP(false)
	ln, err := config.Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go e.serve(conn, secure)
		}
	}()
	return ln, nil
}

// serve reports no errors: the client sees every one of them.
func (e *engine) serve(conn net.Conn, secure *tls.Config) {
	defer conn.Close()
	socket, err := stamp(conn)
	if err != nil {
		return
	}
	conn = socket
	if secure != nil {
		conn = tls.Server(socket, secure)
	}
	var (
		r      = bufio.NewReader(conn)
		header fasthttp.RequestHeader
		s      stream
	)
	for s.err == nil && !header.ConnectionClose() {
		if err := header.Read(r); err != nil {
			return
		}
		if header.ConnectionUpgrade() {
			e.serveSocket(conn, socket, r, header.Peek("Sec-WebSocket-Extensions") != nil)
			return
		}
		s = stream{
			script: parseScript(header.Peek(scriptHeader)), conn: conn, received: socket.received,
			finishing: &e.finishing, buf: s.buf[:0],
		}
		if s.err = readBody(r, header.ContentLength(), s.readOptions); s.err == nil {
			e.answer(string(header.RequestURI()), &s)
		}
	}
}

func (e *engine) answer(path string, s *stream) {
	switch {
	case path == "/v1/models":
		s.reply("200 OK", `{"object":"list","data":[{"id":"tiny","object":"model","owned_by":"vllm","max_model_len":32768}]}`)
	case path == "/version":
		s.reply("200 OK", `{"version":"0.10.2"}`)
	case path != chatPath:
		s.reply("404 Not Found", `{"detail":"Not Found"}`)
	case !s.streamed:
		s.reply("200 OK", wholeAnswer)
	case s.eventSize > 0:
		s.buf = append(s.buf, streamHead...)
		s.sendHugeEvents()
	case s.pace > 0:
		s.buf = append(s.buf, streamHead...)
		s.flush() // vLLM's headers do not wait for the first token
		e.pacer.play(s)
	default:
		s.buf = append(s.buf, streamHead...)
		for more := true; more && s.err == nil; {
			more = s.appendStep()
			if len(s.buf) > 16<<10 {
				s.flush()
			}
		}
	}
	s.flush()
}
