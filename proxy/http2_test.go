package proxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

// http2Client speaks nothing but HTTP/2, on the connections that dial gives it.
func http2Client(t *testing.T, dial func() (net.Conn, error)) *http.Client {
	transport := &http.Transport{
		Protocols:          new(http.Protocols),
		DisableCompression: true,
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return dial() },
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience}
}

// dialHTTP2 is dial for a client that offers only HTTP/2. It hides any TLS from net/http.
func (path diffPath) dialHTTP2(address, engine string) (net.Conn, error) {
	secure := path.clientTLS
	path.clientTLS = false
	conn, err := path.dial(address, engine)
	if err != nil || !secure {
		return conn, err
	}
	secured := tls.Client(conn, &tls.Config{RootCAs: diffSharedKeys().roots, ServerName: "127.0.0.1", NextProtos: []string{"h2"}})
	if err := secured.Handshake(); err != nil {
		return nil, err
	}
	if agreed := secured.ConnectionState().NegotiatedProtocol; agreed != "h2" {
		return nil, fmt.Errorf("the protocol is %q", agreed)
	}
	return struct{ net.Conn }{secured}, nil
}

// startHTTP2 is start for a client that has one connection of HTTP/2, and small windows for its streams.
func startHTTP2(t *testing.T, cfg Config, handle func(*call)) *rig {
	r := start(t, reverse, cfg, handle)
	var dials atomic.Int32
	r.client = http2Client(t, func() (net.Conn, error) {
		if dials.Add(1) > 1 {
			return nil, errors.New("a second connection")
		}
		return r.connect()
	})
	r.client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
	return r
}

// begun is a response whose body has not been read.
type begun struct{ *http.Response }

func (r *rig) begin(headers ...string) begun {
	return begun{must(r.client.Do(r.request("POST", chat, strings.NewReader(plain), headers...)))} //nolint:bodyclose // finish closes it
}

func (b begun) finish() *answer { return read(b.Response, nil) }

func TestHTTP2StreamsHarmNoOther(t *testing.T) {
	t.Parallel()
	token := T(strings.Repeat("a", 1000))
	began, stopped := make(chan struct{}, 8), make(chan struct{})
	r := startHTTP2(t, Config{Limits: Limits{Body: 1 << 10}}, func(e *call) {
		switch e.Header.Get("X-Fate") {
		case "slow reader":
			e.stream(Paced(0, 0, 1000, func(int) string { return token }), Fin, Done)
		case "blocked upload":
			began <- struct{}{}
			<-t.Context().Done()
		case "reset":
			e.head(sse)
			e.send(T("a"))
			e.closed()
			close(stopped)
		default:
			e.stream(T("a"), Fin, U(3, 1), Done)
		}
	})
	slow := r.begin("X-Fate: slow reader")
	r.expect("transport=http2 outcome=ok -slow_client -fallback_clock") // before it has read a byte

	ctx, cancel := context.WithCancel(t.Context())
	const uploads = 6
	for range uploads {
		upload := r.request("POST", chat, io.LimitReader(rand.Reader, 1<<30), "X-Fate: blocked upload")
		go func() { read(r.client.Do(upload.WithContext(ctx))) }()
		await(t, began)
	}

	reset := r.begin("X-Fate: reset")
	reset.Body.Close()
	await(t, stopped)
	r.expect("outcome=cancelled")

	same(t, "beside them", r.post(chat, With(plain, `"pad":"`+strings.Repeat("a", 1<<20)+`"`)).err, nil)
	r.expect("outcome=ok output_tokens=1")
	cancel()
	for range uploads {
		r.expect("outcome=cancelled")
	}
	same(t, "the slow reader's events", strings.Count(slow.finish().text, token), 1000)
}

func TestHTTP2StreamThatIsNotReadIsGivenUp(t *testing.T) {
	t.Parallel()
	r := startHTTP2(t, Config{ClientTimeout: 50 * time.Millisecond, Limits: Limits{Backlog: 1 << 10}}, func(e *call) {
		e.head(sse)
		e.send(Paced(0, 0, 300, func(int) string { return T(strings.Repeat("a", 1000)) }))
		e.closed()
	})
	stuck := r.begin()
	r.expect("outcome=cancelled")
	same(t, "it was reset", stuck.finish().err != nil, true)
}

func TestHTTP2FloodOfStreamsMeetsItsLimit(t *testing.T) {
	t.Parallel()
	const limit, flood = 256, 2000
	r := start(t, reverse, Config{}, func(e *call) { e.closed() })
	conn := must(r.connect())
	defer conn.Close()
	io.WriteString(conn, http2.ClientPreface)
	framer := http2.NewFramer(conn, conn)
	_ = framer.WriteSettings()
	var block bytes.Buffer
	for _, field := range [][2]string{{":method", "POST"}, {":scheme", "http"}, {":authority", "a"}, {":path", chat}} {
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true})
	}
	for i := range uint32(flood) {
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	for refused := 0; refused < flood-limit; {
		if _, isReset := must(framer.ReadFrame()).(*http2.RSTStreamFrame); isReset {
			refused++
		}
	}
	eventually(t, "the streams within the limit", func() bool { return r.count("open") == limit })
	conn.Close()
	eventually(t, "their ends", func() bool { return r.count("open") == 0 })
}

func TestHTTP2ConnectionEndsWithItsStreamsAtAStop(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	r := startHTTP2(t, Config{}, func(e *call) {
		e.head(sse)
		<-finish
		e.send(T("a"), Fin, Done)
		e.end()
	})
	open := r.begin()
	stopped := make(chan error)
	go func() { stopped <- r.proxy.Shutdown(t.Context()) }()
	eventually(t, "the stop", r.refusesConnections)
	close(finish)
	same(t, "the open stream", open.finish().err, nil)
	same(t, "the stop", await(t, stopped), nil)
	r.expect("outcome=ok")
}

func TestClientThatOffersBothGetsHTTP1(t *testing.T) {
	server, roots := engineTLS()
	r := start(t, reverse, Config{TLS: server}, func(*call) {})
	conn := must(tls.Dial("tcp", r.addr, &tls.Config{RootCAs: roots, NextProtos: []string{"h2", "http/1.1"}}))
	defer conn.Close()
	same(t, "protocol", conn.ConnectionState().NegotiatedProtocol, "http/1.1")
}

func TestGRPCClientsCanReadTheirRefusal(t *testing.T) {
	r := startHTTP2(t, Config{}, func(*call) { t.Error("the engine got a request") })
	for range 2 {
		got := r.post("/a.Service/Method", "", "Content-Type: application/grpc")
		same(t, "gRPC's status", got.Header.Get("Grpc-Status"), "12")
		same(t, "gRPC's message", strings.Contains(got.Header.Get("Grpc-Message"), "not supported"), true)
	}
	same(t, "log lines", strings.Count(r.log.String(), "gRPC"), 1)
}
