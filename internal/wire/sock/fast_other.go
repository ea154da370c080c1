//go:build !linux || !(amd64 || arm64)

package sock

import (
	"net"
	"syscall"
)

// fastSystem has nothing to offer here.
type fastSystem struct{}

func newFastSystem() *fastSystem { return nil }

func (*fastSystem) drive(*System, net.Conn, syscall.RawConn, bool) *Conn { return nil }

func (*fastSystem) loopCount() int { return 0 }

func (*fastSystem) giveWay() {}

func (*fastSystem) close() {}

type turnstile struct{}

func newTurnstile() turnstile { return turnstile{} }

func (turnstile) pass() {}

func (turnstile) close() {}
