package relay

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// The relay has no HTTP/2. A client that speaks nothing else gets a refusal in HTTP/2, since it could read no other.

const (
	http2Refusal = "HTTP/2 and gRPC are not supported: use HTTP/1.1, or connect to the engine directly"
	// http2Patience is how long such a connection is kept for its first request.
	http2Patience = 5 * time.Second
)

// isHTTP2Preface reports whether a connection's first bytes are HTTP/2's, whose method is reserved for that.
func isHTTP2Preface(p []byte) bool { return bytes.HasPrefix(p, []byte("PRI ")) }

// offerHTTP1 returns a TLS configuration that agrees on HTTP/1.1. With a client that offers only HTTP/2 it agrees on
// that, since a failed handshake would not say what is wrong.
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

// refuseHTTP2 answers a client's HTTP/2 requests with an error, until it hangs up or has had its time.
func (s *Server) refuseHTTP2(c *client) {
	s.logHTTP2.Do(func() {
		s.cfg.Log.Warn().Msg("refused a client: " + http2Refusal + " (this is logged once)")
	})
	conn := &sharedConn{Stream: c.takeStream(), returned: make(chan struct{})}
	server := &http.Server{
		Handler:           http.HandlerFunc(writeHTTP2Refusal),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: http2Patience,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(&singleListener{conn: conn}) // it returns at once, and leaves the connection being served
	select {
	case <-conn.returned:
	case <-time.After(http2Patience):
	}
	_ = c.out.Close()
	<-conn.returned
}

func writeHTTP2Refusal(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Connection", "close") // net/http makes a GOAWAY of it
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		const unimplemented = "12"
		header.Set("Content-Type", "application/grpc")
		header.Set("Grpc-Status", unimplemented)
		header.Set("Grpc-Message", "tokwire: "+http2Refusal)
		return
	}
	reply := NewErrorReply(http.StatusHTTPVersionNotSupported, http2Refusal)
	header.Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body())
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
