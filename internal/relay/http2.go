package relay

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A client that speaks only HTTP/2 is served by net/http. Each of its streams is then relayed as an HTTP/1 client
// with one request would be: see http2_stream.go. The engine is spoken to in HTTP/1.1, as ever.

const (
	// maxStreams is how many streams one connection may have open.
	maxStreams = 256
	// streamWindow is how much of a request's body may wait to be read. The connection's window has room for those of
	// all its streams, so that an upload which is held up holds up no other.
	streamWindow = 256 << 10

	grpcRefusal = "gRPC is not supported: use the engine's HTTP API, or connect to it directly"
)

// isHTTP2Preface reports whether a connection's first bytes are HTTP/2's, whose method is reserved for that.
func isHTTP2Preface(p []byte) bool { return bytes.HasPrefix(p, []byte("PRI ")) }

// offerHTTP1 returns a TLS configuration that agrees on HTTP/1.1. It agrees on HTTP/2, which costs more
// for each token, only with a client that offers nothing else.
func offerHTTP1(base *tls.Config) *tls.Config {
	cfg := base.Clone()
	cfg.NextProtos = []string{"http/1.1"}
	cfg.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		var chosen *tls.Config
		if base.GetConfigForClient != nil {
			var err error
			chosen, err = base.GetConfigForClient(hello)
			if err != nil {
				return nil, err
			}
		}
		onlyHTTP2 := slices.Contains(hello.SupportedProtos, "h2") && !slices.Contains(hello.SupportedProtos, "http/1.1")
		if !onlyHTTP2 {
			return chosen, nil
		}
		if chosen == nil {
			chosen = base
		}
		chosen = chosen.Clone()
		chosen.NextProtos = []string{"h2"}
		return chosen, nil
	}
	return cfg
}

// serveHTTP2 serves a connection until it has closed, and all its streams have ended.
func (s *Server) serveHTTP2(c *client) {
	var streams sync.RWMutex // each stream holds it for reading
	conn := &sharedConn{Stream: c.takeStream(), returned: make(chan struct{})}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !streams.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer streams.RUnlock()
			s.serveStream(c, w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateActive:
				c.setBusy(time.Time{})
			case http.StateIdle:
				c.setIdle()
			default:
			}
		},
		Protocols: new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: maxStreams * streamWindow,
			MaxReadFrameSize:              16 << 10,
		},
		MaxHeaderBytes:               s.cfg.MaxHead,
		ReadHeaderTimeout:            s.cfg.HeadTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(io.Discard, "", 0),
	}
	server.Protocols.SetUnencryptedHTTP2(true)    // any TLS lies below
	_ = server.Serve(&singleListener{conn: conn}) // it returns at once, and leaves the connection being served
	select {
	case <-conn.returned:
	case <-s.serving.Done():
		_ = server.Shutdown(s.serving) // it sends GOAWAY, and does not wait
		<-conn.returned
	}
	c.setIdle()
	_ = c.out.Close()
	streams.Lock()
}

// refuseGRPC answers in gRPC's own way, since its clients show no other error.
func (s *Server) refuseGRPC(w http.ResponseWriter, c *client) {
	const unimplemented = "12"
	s.cfg.Core.Missed(c.out.LocalAddr().String(), grpcRefusal)
	header := w.Header()
	header.Set("Content-Type", "application/grpc")
	header.Set("Grpc-Status", unimplemented)
	header.Set("Grpc-Message", "tokwire: "+grpcRefusal)
}

// sharedConn is a connection that net/http serves. Closing it only gives it back.
type sharedConn struct {
	*Stream
	once     sync.Once
	returned chan struct{}
}

func (c *sharedConn) Close() error {
	c.once.Do(func() { close(c.returned) })
	return nil
}

// singleListener accepts one connection.
type singleListener struct {
	conn     net.Conn
	accepted bool
}

func (ln *singleListener) Accept() (net.Conn, error) {
	if ln.accepted {
		return nil, net.ErrClosed
	}
	ln.accepted = true
	return ln.conn, nil
}

func (*singleListener) Close() error { return nil }

func (ln *singleListener) Addr() net.Addr { return ln.conn.LocalAddr() }
