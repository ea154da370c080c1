package proxy

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

// TestOnTheWire compares the bytes on both sides. A line feed stands for CRLF, and an empty "forwarded" or
// "delivered" for what was sent.
func TestOnTheWire(t *testing.T) {
	const get, empty = "GET /x HTTP/1.1\nHost: HOST\n\n", "HTTP/1.1 200 OK\nContent-Length: 0\n\n"
	const chunked = "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\nab\n0\n\n"
	for _, c := range []struct{ name, request, forwarded, response, delivered string }{
		{name: "order, case and repeats",
			request:  "PATCH /a/../b//%2f%41?x=%zz;y&&z HTTP/1.1\nHost: HOST\nx-b: 1\ncontent-length: 2\nX-A: \nx-b: 2\nCookie: a=b;c\nCookie: d\nAccept-Encoding: br\nX-Forwarded-For: a\n\nhi",
			response: "HTTP/1.1 299 Odd Words\nset-cookie: b\ncontent-length: 2\nX-Empty: \nset-cookie: a\nLocation: http://elsewhere/\n\nho"},
		{name: "hop-by-hop headers",
			request:   "GET /x HTTP/1.1\nHost: HOST\nConnection: keep-alive, X-Hop\nx-hop: 1\nKeep-Alive: 5\nProxy-Connection: x\nProxy-Authorization: x\nTE: gzip\nUpgrade: x\n\n",
			forwarded: get, delivered: empty,
			response: "HTTP/1.1 200 OK\nConnection: X-Hop\nX-Hop: 1\nKeep-Alive: timeout=5\nProxy-Authenticate: x\nContent-Length: 0\n\n"},
		{name: "trailers",
			request:   "PUT /x HTTP/1.1\nHost: HOST\nTE: gzip, trailers\nTrailer: A\nTransfer-Encoding: chunked\n\n2;x=y\nhi\n0\nA: 1\nContent-Length: 9\n\n",
			forwarded: "PUT /x HTTP/1.1\nHost: HOST\nTE: trailers\nConnection: TE\nTrailer: A\nTransfer-Encoding: chunked\n\n2\nhi\n0\nA: 1\n\n",
			response:  "HTTP/1.1 200 OK\nTrailer: B\ntransfer-encoding: chunked\n\n2\nab\n0\nB: 2\nUnannounced: 3\n\n"},
		{name: "HEAD", request: "HEAD /x HTTP/1.1\nHost: HOST\n\n", response: "HTTP/1.1 200 OK\nContent-Length: 99\n\n"},
		{name: "204", request: get, response: "HTTP/1.1 204 No Content\n\n"},
		{name: "304", request: get, response: "HTTP/1.1 304 Not Modified\nContent-Length: 99\n\n"},
		{name: "early hints", request: get, response: "HTTP/1.1 103 Early Hints\nLink: </a>\n\n" + empty},
		{name: "no reason phrase", request: get, response: "HTTP/1.1 200\nContent-Length: 0\n\n", delivered: "HTTP/1.1 200 \nContent-Length: 0\n\n"},
		{name: "OPTIONS *", request: "OPTIONS * HTTP/1.1\nHost: HOST\n\n", response: empty},
		{name: "absolute form", request: "GET http://HOST/x HTTP/1.1\nHost: HOST\n\n", forwarded: get, response: empty},
		{name: "a blank line first", request: "\n" + get, forwarded: get, response: empty},
		{name: "an empty POST", request: "POST /x HTTP/1.1\nHost: HOST\nContent-Length: 0\n\n", response: empty},
		{name: "a multipart form", request: "POST /x HTTP/1.1\nHost: HOST\nContent-Type: multipart/form-data; boundary=b\nContent-Length: 3\n\nodd", response: empty},
		{name: "the client closes", request: "GET /x HTTP/1.1\nHost: HOST\nConnection: close\n\n", forwarded: get,
			response: empty, delivered: "HTTP/1.1 200 OK\nContent-Length: 0\nConnection: close\n\n"},
		{name: "the engine closes", request: get, response: "HTTP/1.1 200 OK\nConnection: close\nContent-Length: 0\n\n", delivered: empty},
		{name: "an HTTP/1.0 client", request: "GET /x HTTP/1.0\n\n", forwarded: get,
			response: "HTTP/1.1 103 Early Hints\n\n" + chunked, delivered: "HTTP/1.1 200 OK\nX-Accel-Buffering: no\nConnection: close\n\nab"},
		{name: "an HTTP/1.0 client, and the engine's own word on buffering", request: "GET /x HTTP/1.0\n\n", forwarded: get,
			response:  "HTTP/1.1 200 OK\nX-Accel-Buffering: yes\nTransfer-Encoding: chunked\n\n2\nab\n0\n\n",
			delivered: "HTTP/1.1 200 OK\nX-Accel-Buffering: yes\nConnection: close\n\nab"},
		{name: "an HTTP/1.0 client that keeps alive", request: "GET /x HTTP/1.0\nConnection: Keep-Alive\n\n", forwarded: get,
			response: empty, delivered: "HTTP/1.1 200 OK\nContent-Length: 0\nConnection: keep-alive\n\n"},
		{name: "an HTTP/1.0 engine", request: get, response: "HTTP/1.0 200 OK\n\nab", delivered: chunked},
		{name: "an h2c offer",
			request:   "POST /v1/embeddings HTTP/1.1\nHost: HOST\nConnection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: AA\naccept-encoding: gzip, br\nTransfer-Encoding: chunked\n\n1\n{\n1\n}\n0\n\n",
			forwarded: "POST /v1/embeddings HTTP/1.1\nHost: HOST\naccept-encoding: identity\nContent-Length: 2\n\n{}", response: empty},
		{name: "an h2c offer on any route", request: "GET /x HTTP/1.1\nHost: HOST\nConnection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: AA\n\n", forwarded: get, response: empty},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, m mode) {
				r := start(t, m, Config{Engine: "generic"}, nil)
				r.stopEngine()
				spell := func(s, otherwise string) string {
					if s == "" {
						s = otherwise
					}
					return strings.NewReplacer("HOST", r.engine, "\n", "\r\n").Replace(s)
				}
				expect := func(what string, from io.Reader, want string) {
					got := make([]byte, len(want))
					n, _ := io.ReadFull(from, got)
					same(t, what, string(got[:n]), want)
				}
				ln := must(net.Listen("tcp", r.engine))
				defer ln.Close()
				w := r.open(c.request)
				engine := must(ln.Accept())
				if m == forwarding {
					engine = tls.Server(engine, r.engineTLS)
				}
				_ = engine.SetDeadline(time.Now().Add(patience))
				expect("forwarded", engine, spell(c.forwarded, c.request))
				_, _ = io.WriteString(engine, spell(c.response, ""))
				_ = engine.Close()
				expect("delivered", w.Reader, spell(c.delivered, c.response))
				// Nothing follows: the connection has ended, or has the next response and nothing before it.
				_ = ln.Close()
				_, _ = io.WriteString(w.Conn, spell(get, ""))
				next := w.answer()
				if strings.Contains(c.delivered, "close") {
					same(t, "after the close", next.StatusCode, 0)
				} else {
					same(t, "the next status", next.StatusCode, 502)
				}
			})
		})
	}
}

func TestBadRequests(t *testing.T) {
	const post = "POST " + chat + " HTTP/1.1\nHost: HOST\n"
	eachModeAtOnce(t, func(t *testing.T, m mode) {
		r := start(t, m, Config{}, func(e *call) { t.Errorf("the engine got %s", e.RequestURI) })
		for request, status := range map[string]int{
			post + "Content-Length: 5\nTransfer-Encoding: chunked\n\n0\n\n": 400,
			post + "Transfer-Encoding: chunked\nContent-Length: 5\n\n0\n\n": 400,
			post + "Content-Length: 1\nContent-Length: 2\n\n{}":             400,
			post + "Content-Length: +2\n\n{}":                               400,
			post + "Transfer-Encoding : chunked\n\n0\n\n":                   400,
			post + "X: a\n b\n\n":                                           400,
			post + "Host: other\n\n":                                        400,
			post + "Transfer-Encoding: chunked\n\nzz\n":                     400,
			post + "Transfer-Encoding: chunked\n\n1\nab\n":                  400,
			post + "Transfer-Encoding: gzip, chunked\n\n0\n\n":              501,
			post + "Transfer-Encoding: identity\n\n":                        501,
			post + "X: " + strings.Repeat("x", 33<<10) + "\n\n":             431,
			"GET /x HTTP/1.1\n\n":                                           400,
			"GET ftp://HOST/x HTTP/1.1\nHost: HOST\n\n":                     400,
			"SECRET\n\n":                            400,
			"CONNECT HOST HTTP/1.1\nHost: HOST\n\n": 405,
		} {
			if err := r.open(request).refusedWith(status); err != nil {
				t.Errorf("%.120q: %v", request, err)
			}
		}
		same(t, "a request is logged", strings.Contains(r.log.String(), "SECRET"), false)
	})
}

// refusedWith returns an error unless the proxy gives an answer of its own with this status, and closes.
func (w *wire) refusedWith(status int) error {
	got := w.answer()
	_, after := w.ReadByte()
	if got.StatusCode != status || !got.Close || after == nil || !strings.Contains(got.text, `"tokwire: `) {
		return fmt.Errorf("%d %s (%s), want %d and a close", got.StatusCode, got.text, fmt.Sprint(got.err, ", then ", after), status)
	}
	return nil
}

func TestHeadThatNeverEnds(t *testing.T) {
	const timeout = time.Second
	eachModeAtOnce(t, func(t *testing.T, m mode) {
		r := start(t, m, Config{Limits: Limits{HeaderTimeout: timeout}}, func(e *call) { t.Errorf("the engine got %s", e.RequestURI) })
		retryTimes(t, func() error {
			// A client that has sent nothing in that time gets no answer.
			began := time.Now()
			w, err := r.tryOpen("POST " + chat + " HTTP/1.1\nHost: HOST\nX: never ends")
			untilSent := time.Since(began)
			if err == nil {
				err = w.refusedWith(http.StatusRequestTimeout)
			}
			return IfLate(err, untilSent, timeout)
		})
	})
}

func TestMalformedChunkInAnUpload(t *testing.T) {
	r := start(t, reverse, Config{}, func(e *call) { e.closed() })
	same(t, "status", r.open("PUT /x HTTP/1.1\nHost: HOST\nTransfer-Encoding: chunked\n\n1\na\nzz\n").answer().StatusCode, 400)
}

func TestBadResponses(t *testing.T) {
	for _, response := range []string{
		"", "SECRET\r\n\r\n", "HTTP/1.1 99 X\r\n\r\n", "HTTP/1.1 200 OK\r\nSECRET\r\n\r\n", "HTTP/1.1 200 OK\r\nX: a",
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n", "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 1<<20),
	} {
		r := start(t, reverse, Config{}, func(e *call) { e.text(); e.raw(response); e.hangUp() })
		if got := r.post(chat, plain); got.StatusCode != http.StatusBadGateway || strings.Contains(got.text+r.log.String(), "SECRET") {
			t.Errorf("%.60q: %d %s", response, got.StatusCode, got.text)
		}
		r.expect("outcome=unreachable")
	}
}

func TestCutBodies(t *testing.T) {
	for _, c := range []struct{ version, response string }{
		{"1.1", "Content-Length: 9\r\n\r\nab"},
		{"1.1", "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"},
		{"1.1", "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\nnonsense\r\n"},
		{"1.0", "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"},
	} {
		eachMode(t, func(t *testing.T, m mode) {
			r := start(t, m, Config{}, func(e *call) { e.raw("HTTP/1.1 200 OK\r\n" + c.response); e.hangUp() })
			same(t, c.response+" looks whole", r.open("GET /x HTTP/"+c.version+"\nHost: HOST\n\n").answer().err == nil, false)
		})
	}
}

// remoteListener makes its clients seem to be on another machine.
type remoteListener struct{ net.Listener }

type remoteConn struct{ net.Conn }

func (ln remoteListener) Accept() (net.Conn, error) {
	conn, err := ln.Listener.Accept()
	return remoteConn{conn}, err
}

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 7), Port: 1} }

func TestHost(t *testing.T) {
	const signed = "Authorization: AWS4-HMAC-SHA256 Credential=k, SignedHeaders=host;x-amz-date, Signature=0\n"
	ln := listen()
	engine := ln.Addr().String()
	defer serveEngine(ln, func(e *call) { e.reply(200, e.Host) })()
	for _, c := range []struct {
		remoteClient bool
		outerProxy   string // the engine stands in for it, so that the upstream's name is never resolved
		header, want string
	}{
		{want: "theirs"},
		{remoteClient: true, want: engine},
		{outerProxy: engine, want: "engine.invalid"},
		{remoteClient: true, header: signed, want: "theirs"},
		{remoteClient: true, header: "Content-MD5: x\n", want: engine},
	} {
		cfg := Config{Engine: "generic"}
		upstream := engine
		if c.outerProxy != "" {
			cfg.OuterProxy = &url.URL{Scheme: "http", Host: c.outerProxy}
			upstream = "engine.invalid"
		}
		r := newRig(t, cfg)
		front := listen()
		r.addr = front.Addr().String()
		if c.remoteClient {
			front = remoteListener{front}
		}
		same(t, "error", r.proxy.Serve(front, upstream), nil)
		same(t, fmt.Sprint(c), r.open("GET /x HTTP/1.1\nHost: theirs\n"+c.header+"\n").answer().text, c.want)
	}
}

func TestPipelining(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		allSent := make(chan struct{})
		r := start(t, m, Config{}, func(e *call) { <-allSent; e.reply(200, e.text()) })
		w := r.open(posting("one") + posting("two"))
		_, _ = io.WriteString(w.Conn, strings.NewReplacer("HOST", r.engine, "\n", "\r\n").Replace(posting("three")))
		close(allSent)
		for _, want := range []string{"one", "two", "three"} {
			same(t, "body", w.answer().text, want)
			r.expect("outcome=ok +body_not_json")
		}
	})
}

func TestExpectContinue(t *testing.T) {
	body := With(plain, `"x":"`+strings.Repeat("x", 2<<20)+`"`)
	for _, interim := range []string{"", "HTTP/1.1 100 Continue\r\n\r\n"} {
		eachMode(t, func(t *testing.T, m mode) {
			r := start(t, m, Config{}, func(e *call) {
				same(t, "Expect", e.Header.Get("Expect"), "")
				e.raw(interim)
				e.stream(T("a"), Fin, U(7, 1), Done)
			})
			w := r.open(fmt.Sprintf("POST %s HTTP/1.1\nHost: HOST\nexpect: 100-Continue\nContent-Length: %d\n\n", chat, len(body)))
			same(t, "interim", w.answer().StatusCode, 100)
			_, _ = io.WriteString(w.Conn, body)
			same(t, "status", w.answer().StatusCode, 200)
			r.expect("status=200 output_tokens=1")
		})
	}
}

func TestWebSocket(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		r := start(t, m, Config{}, func(e *call) {
			same(t, "offer", e.Header.Get("Connection")+e.Header.Get("Upgrade"), "Upgradewebsocket")
			e.raw("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Accept: k\r\n\r\nfirst")
			_, _ = io.Copy(e.Conn, e.reader)
			e.raw("bye")
			e.hangUp()
		})
		w := r.open("GET /v1/realtime HTTP/1.1\nHost: HOST\nConnection: keep-alive, Upgrade\nUpgrade: websocket\n\nearly")
		resp := must(http.ReadResponse(w.Reader, nil)) //nolint:bodyclose // it has none
		same(t, "head", fmt.Sprint(resp.StatusCode, resp.Header), "101 map[Connection:[Upgrade] Sec-Websocket-Accept:[k] Upgrade:[WebSocket]]")
		w.skip("firstearly")
		_, _ = io.WriteString(w.Conn, "ping")
		w.skip("ping")
		_ = w.Conn.(interface{ CloseWrite() error }).CloseWrite()
		same(t, "after a half-close", string(must(io.ReadAll(w.Reader))), "bye")
		same(t, "unmeasured, records", [2]int{r.count("upgrade"), len(r.records)}, [2]int{1, 0})
	})
}

func TestFullDuplex(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		r := start(t, m, Config{}, func(e *call) {
			e.raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
			for lines := bufio.NewScanner(e.Body); lines.Scan(); {
				e.send(Raw("<" + lines.Text() + ">"))
			}
			e.end()
		})
		w := r.open("POST /talk HTTP/1.1\nHost: HOST\nTransfer-Encoding: chunked\n\n")
		for _, word := range []string{"a", "b"} {
			fmt.Fprintf(w.Conn, "2\r\n%s\n\r\n", word)
			w.skip("<" + word + ">")
		}
		_, _ = io.WriteString(w.Conn, "0\r\n\r\n")
		w.skip("0\r\n\r\n")
		same(t, "unmeasured", r.count("route"), 1)
	})
}

// An engine may refuse an upload before it has read it, and read no more.
func TestEarlyResponse(t *testing.T) {
	for _, path := range []string{chat, "/upload"} {
		eachMode(t, func(t *testing.T, m mode) {
			r := start(t, m, Config{}, func(e *call) {
				e.raw("HTTP/1.1 413 Too Big\r\nContent-Length: 2\r\n\r\nno")
				<-t.Context().Done()
			})
			const size = 24 << 20
			w := r.open(fmt.Sprintf("POST %s HTTP/1.1\nHost: HOST\nContent-Length: %d\n\n", path, size))
			go func() { _, _ = w.Write(make([]byte, size)) }()
			got := w.answer()
			same(t, path, fmt.Sprint(got.StatusCode, got.text), "413no")
		})
	}
}

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return b.String()
}

func TestCompressedRequests(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		got := make(chan string, 1)
		r := start(t, m, Config{}, func(e *call) { got <- e.Header.Get("Content-Encoding") + e.text(); e.stream(T("a"), Fin, Done) })
		for _, c := range []struct{ coding, body, want string }{
			{"gzip", gzipped(plain), "+body_compressed"}, {"zstd", "\x28\xb5\x2f\xfd", "+body_compressed"},
			{"", plain[1:], "+body_not_json"}, {"", With(plain, `"deep":`+strings.Repeat("[", 1e5)+strings.Repeat("]", 1e5)), "+body_not_json"},
		} {
			r.post(chat, c.body, "Content-Encoding: "+c.coding)
			same(t, "request", <-got, c.coding+c.body)
			r.expect("outcome=ok forced=off attribution=estimated " + c.want)
		}
	})
}

func TestCompressedResponses(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		r := start(t, m, Config{}, func(e *call) {
			same(t, "Accept-Encoding", e.Header.Get("Accept-Encoding"), "identity")
			coding := e.Header.Get("X-Coding")
			e.head(sse, "Content-Encoding: "+coding)
			if e.Header.Get("X-Opaque") != "" {
				e.send(Raw("opaque bytes, not gzip"))
				e.end()
				return
			}
			var b bytes.Buffer
			z := gzip.NewWriter(&b)
			for _, w := range Base() {
				_, _ = io.WriteString(z, w.Data)
				_ = z.Flush()
				e.send(Raw(b.Next(b.Len())))
			}
			_ = z.Close()
			e.send(Raw(b.String()))
			e.end()
		})
		const accept = "Accept-Encoding: gzip, br, zstd"
		got := r.post(chat, plain, accept, "X-Coding: gzip")
		same(t, "undone", got.Header.Get("Content-Encoding")+got.text, Of(Texts(), Fin, Done).String())
		r.expect(Untimed(BaseRecord))
		const untouched = AskingBoth
		got = r.post(chat, untouched, accept, "X-Coding: gzip")
		same(t, "untouched", got.Header.Get("Content-Encoding")+string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(got.text)))))), "gzip"+Base().String())
		r.expect("output_tokens=3")
		for _, coding := range []string{"br", "gzip"} {
			got = r.post(chat, untouched, accept, "X-Coding: "+coding, "X-Opaque: 1")
			same(t, "unreadable", got.Header.Get("Content-Encoding")+got.text, coding+"opaque bytes, not gzip")
			r.expect("outcome=ok ttft_ms= +unreadable_encoding")
		}
		same(t, "unmeasured", r.count("encoding"), 2)
	})
}
