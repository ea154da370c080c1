package relay

import (
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// Stream is a connection that carries anything, some of which may have been read already.
type Stream struct {
	net.Conn
	ahead []byte
}

func (s *Stream) Read(p []byte) (int, error) {
	if len(s.ahead) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.ahead)
	s.ahead = s.ahead[n:]
	return n, nil
}

// CloseWrite tells the peer that nothing more will be sent.
func (s *Stream) CloseWrite() error { return closeWrite(s.Conn) }

// CloseRead has nothing to do. goproxy passes a half-close on only if a connection has it.
func (*Stream) CloseRead() error { return nil }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// takeStream gives up HTTP, and returns the connection with whatever has been read ahead.
func (c *client) takeStream() *Stream {
	s := &Stream{Conn: c.conn, ahead: append([]byte(nil), c.pending...)}
	c.pending = nil
	c.releaseInput()
	return s
}

// Tunnel is a client's connection after its CONNECT request. The server closes it once Connect has returned.
type Tunnel struct {
	*Stream
	client *client
}

// Serve serves the HTTP inside the tunnel, until the client is done. Some clients tunnel plain HTTP,
// so secure is used only if the client begins with TLS, and routerFor is told which it was.
// It returns an error only if the TLS handshake fails.
func (t *Tunnel) Serve(secure *tls.Config, routerFor func(secure bool) Router) error {
	c := t.client
	deadline := time.Now().Add(c.server.cfg.HeadTimeout)
	c.conn = t.Stream
	if c.awaitRequest(deadline) != nil {
		return nil
	}
	const handshakeRecord = 0x16
	isTLS := c.pending[0] == handshakeRecord
	if isTLS {
		secured := tls.Server(c.takeStream(), offerHTTP1(secure))
		// The handshake's deep stack should not stay with the stream.
		var err error
		var shaking sync.WaitGroup
		shaking.Go(func() { err = secured.Handshake() })
		shaking.Wait()
		if err != nil {
			return err
		}
		c.conn = secured
	}
	c.router = routerFor(isTLS)
	c.server.heads.serveTunnel(c)
	return nil
}
