//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

const (
	chatPath     = "/v1/chat/completions"
	downloadPath = "/download"
	scriptHeader = "X-Script"
)

// engine answers as vLLM does, and as cheaply as it can. It has a plain and a TLS address.
type engine struct {
	plain, secure net.Listener
	certificate   *x509.Certificate
	caFile        string
	pacer         *pacer
	finishing     atomic.Bool  // ends the streams that have no token limit
	flooded       atomic.Int64 // bytes that floods have written
}

func startEngine(dir string) (e *engine, err error) {
	// This server is wanted only for its certificate, which is valid for 127.0.0.1.
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	e = &engine{certificate: certified.Certificate(), caFile: filepath.Join(dir, "engine.pem")}
	if err := os.WriteFile(e.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: e.certificate.Raw}), 0o600); err != nil {
		return nil, err
	}
	if e.pacer, err = startPacer(); err != nil {
		return nil, err
	}
	if e.plain, err = e.listen(nil); err != nil {
		return nil, err
	}
	e.secure, err = e.listen(&tls.Config{Certificates: certified.TLS.Certificates})
	return e, err
}

func (e *engine) close() {
	e.plain.Close()
	e.secure.Close()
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
	case path == downloadPath:
		s.buf = fmt.Appendf(s.buf, "HTTP/1.1 200 OK\r\ncontent-type: application/octet-stream\r\ncontent-length: %d\r\n\r\n", s.filler<<20)
		s.fill("", "")
	case path != chatPath:
		s.reply("404 Not Found", `{"detail":"Not Found"}`)
	case s.filler > 0:
		s.buf = append(s.buf, streamHead+"6\r\ndata: \r\n"...)
		s.fill("100000\r\n", "\r\n")
		s.buf = append(s.buf, lastChunk...)
	case !s.streamed:
		s.reply("200 OK", wholeAnswer)
	case s.eventSize > 0:
		s.buf = append(s.buf, streamHead...)
		s.sendHugeEvents()
	case s.flood:
		s.buf = append(s.buf, streamHead...)
		s.sendFlood(&e.flooded)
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
