package relay

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/tokwire/tokwire/internal/wire/sock"
)

// listener turns accepted connections into clients.
type listener struct {
	net.Listener
	server *Server
	router Router
	tls    *tls.Config
}

// acceptClient fails only when the listener is closed. It outlasts a lack of descriptors.
func (ln *listener) acceptClient() (*client, error) {
	s := ln.server
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		conn, err := ln.Accept()
		switch {
		case err == nil:
			s.waitForRoom()
			return s.newClient(conn, ln.router, ln.tls), nil
		case errors.Is(err, net.ErrClosed), s.stopping():
			return nil, net.ErrClosed
		case sock.OutOfDescriptors(err):
			s.freeDescriptors()
		default:
			s.cfg.TrafficLog.Warn().Err(err).Msg("cannot accept a connection")
		}
		time.Sleep(pause)
	}
}

// waitForRoom returns when one more client could be given a connection to its engine. Until then further clients
// wait in the kernel's queue, as they would for a busy engine, and not for an error of ours.
func (s *Server) waitForRoom() {
	if !s.clients.full() {
		return
	}
	s.logDescriptorLimit()
	s.clients.waiting.Add(1)
	defer s.clients.waiting.Add(-1)
	for s.clients.full() && !s.stopping() {
		s.clients.dismissLongestIdle(time.Now().Add(-idleGrace))
		s.clients.awaitDeparture(50 * time.Millisecond)
	}
}

// freeDescriptors is for when the process has none left, as other parts of it may have taken them.
func (s *Server) freeDescriptors() {
	s.logDescriptorLimit()
	if s.cfg.Dialer.CloseIdle() == 0 {
		s.clients.dismissLongestIdle(time.Now().Add(-idleGrace))
	}
}

func (s *Server) logDescriptorLimit() {
	s.cfg.TrafficLog.Warn().Int("limit", sock.DescriptorLimit()).
		Msg("at the limit on open files, so the longest idle connections are closed and new ones wait: raise ulimit -n")
}

// IsLoopback reports whether an address can be reached only from this machine.
func IsLoopback(addr net.Addr) bool {
	if tcp, ok := addr.(*net.TCPAddr); ok {
		return tcp.IP.IsLoopback()
	}
	return addr != nil && addr.Network() == "unix"
}
