package proxy

import (
	"net"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Quiet is no proof that the proxy waits, since a slow machine is quiet too. So these tests look at its goroutines.

// The functions in which the proxy waits for a peer that does not read.
const (
	writeToClient = "sock.(*Outbox).Write"
	writeToEngine = "relay.(*sender).write"
)

// allStacks sees the whole process, so its test must not be parallel.
func allStacks() string {
	stacks := make([]byte, 4<<20)
	return string(stacks[:runtime.Stack(stacks, true)])
}

// goroutinesIn counts the goroutines that are inside a function.
func goroutinesIn(function string) int { return strings.Count(allStacks(), function+"(") }

// untilBlockedIn returns once a goroutine has been found in a function at many looks in a row, over at least 30 ms.
func untilBlockedIn(t *testing.T, function string) {
	t.Helper()
	const looks, gap = 7, 5 * time.Millisecond
	inARow := 0
	eventually(t, "the proxy to block in "+function, func() bool {
		time.Sleep(gap)
		inARow++
		if goroutinesIn(function) == 0 {
			inARow = 0
		}
		return inARow == looks
	})
}

const (
	// narrowBuffer is the size of a narrow socket's buffers. Left alone, they grow to several megabytes.
	narrowBuffer = 64 << 10
	// pastNarrowSockets is several times what fits between the proxy and a client, once their sockets are narrow.
	pastNarrowSockets = 2 << 20
)

// narrowingListener can make the sockets that it accepts narrow. They stay bare sockets, which the fast driver needs.
type narrowingListener struct {
	net.Listener
	narrow *atomic.Bool
}

func (ln narrowingListener) Accept() (net.Conn, error) {
	conn, err := ln.Listener.Accept()
	if err == nil && ln.narrow.Load() {
		_ = conn.(*net.TCPConn).SetWriteBuffer(narrowBuffer)
	}
	return conn, err
}
