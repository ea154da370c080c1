package proxy

import (
	"io"
	"net"
	"sync"
	"time"
)

// stream is a connection that carries anything, some of which may have been read already.
type stream struct {
	net.Conn
	ahead []byte
}

func (s *stream) Read(p []byte) (int, error) {
	if len(s.ahead) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.ahead)
	s.ahead = s.ahead[n:]
	return n, nil
}

func (s *stream) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return s.Close()
}

// CloseRead has nothing to do. With it, goproxy passes a half-close on.
func (*stream) CloseRead() error { return nil }

// takeStream gives up HTTP, and returns the connection with whatever has been read ahead.
func (c *client) takeStream() *stream {
	s := &stream{Conn: c.Conn, ahead: append([]byte(nil), c.pending...)}
	c.pending, c.muted, c.unread = nil, true, false
	c.shed()
	return s
}

// tunnel copies both ways after a 101, and passes each side's close on.
func (x *exchange) tunnel(e *engineConn) {
	c := x.client
	c.out.Unwatch()
	if !x.stopSending(e, true) || x.interrupted.Load() != int32(running) {
		return
	}
	_ = e.socket.SetDeadline(time.Time{})
	client, engine := c.takeStream(), &stream{Conn: e.Conn, ahead: x.partial}
	pass := func(to, from *stream) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			e.close()
			_ = c.out.Close()
		}
	}
	var up sync.WaitGroup
	up.Go(func() { pass(engine, client) })
	pass(client, engine)
	up.Wait()
}
