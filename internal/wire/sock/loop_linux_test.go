//go:build amd64 || arm64

package sock

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var fastKinds = []kind{fastTCP, {name: "fast unix", network: "unix"}}

// borrower is a LoopSink that tells of its return.
type borrower struct {
	Sink
	returned chan error
}

func (b borrower) Returned(err error) { b.returned <- err }

func parkWith(c *Conn, sink Sink, deadline time.Time) (returned <-chan error) {
	b := borrower{sink, make(chan error, 1)}
	c.JoinLoop()
	c.Park(b, deadline)
	return b.returned
}

func TestEveryWayOutOfALoop(t *testing.T) {
	wake := func(c *Conn, _ peerConn) { c.Wake() }
	closeOurs := func(c *Conn, _ peerConn) { c.Close() }
	sendAndClose := func(_ *Conn, peer peerConn) {
		peer.Write([]byte("last"))
		peer.Close()
	}
	for _, way := range []struct {
		name          string
		before, after func(*Conn, peerConn)
		timeLimit     time.Duration
		text          string
		err           error
	}{
		{name: "a close with the last bytes", after: sendAndClose, text: "last", err: io.EOF},
		{name: "the same, before parking", before: sendAndClose, text: "last", err: io.EOF},
		{name: "Wake", after: wake},
		{name: "Wake, before parking", before: wake},
		{name: "Close", after: closeOurs},
		{name: "Close, before parking", before: closeOurs},
		{name: "a deadline that has passed", timeLimit: -time.Hour},
		{name: "a deadline to come", timeLimit: 5 * time.Millisecond},
	} {
		t.Run(way.name, func(t *testing.T) {
			forEach(t, fastKinds, func(t *testing.T, c *Conn, peer peerConn) {
				if way.before != nil {
					way.before(c, peer)
				}
				var got collector
				var deadline time.Time
				if way.timeLimit != 0 {
					deadline = time.Now().Add(way.timeLimit)
				}
				returned := parkWith(c, &got, deadline)
				if way.after != nil {
					way.after(c, peer)
				}
				if err := <-returned; !errors.Is(err, way.err) || got.String() != way.text {
					t.Errorf("got %q and %v", got.String(), err)
				}
				if time.Now().Before(deadline) {
					t.Error("it was unparked before its deadline")
				}
			})
		})
	}
}

// The peer waits for each piece to be read, so an arrival that nobody hears of leaves the test stuck.
func TestNoArrivalIsLostBetweenALoopAndTheOwner(t *testing.T) {
	forEach(t, fastKinds, func(t *testing.T, c *Conn, peer peerConn) {
		want := randomBytes(1, 4<<20)
		progress := make(chan int, 1<<16)
		go func() {
			defer peer.Close()
			sizes := rand.New(rand.NewPCG(1, 2))
			for sent, read := 0, 0; sent < len(want); {
				n := min(1+sizes.IntN(1<<sizes.IntN(16)), len(want)-sent)
				peer.Write(want[sent : sent+n])
				sent += n
				for read < sent {
					read = <-progress
				}
			}
		}()

		var got []byte
		choices := rand.New(rand.NewPCG(3, 4))
		sink := sinkFunc(func(p []byte, _ Stamp) bool {
			got = append(got, p...)
			progress <- len(got)
			return choices.IntN(3) > 0
		})
		var err error
		for err == nil || IsTimeout(err) {
			c.SetReadDeadline(time.Time{})
			switch choices.IntN(8) {
			case 0:
				c.LeaveLoop()
			case 1:
				err = c.Pump(sink)
			default:
				err = <-parkWith(c, sink, time.Time{})
			}
		}
		if !errors.Is(err, io.EOF) || !bytes.Equal(got, want) {
			t.Errorf("read %d of %d bytes, and %v", len(got), len(want), err)
		}
	})
}

func TestLoopsShareTheStreamsAndForgetThem(t *testing.T) {
	system := NewSystem(false)
	defer system.Close()
	expectEach := func(want int) {
		t.Helper()
		for _, loop := range system.fast.loops {
			if loop.size() != want {
				t.Errorf("a loop has %d sockets, want %d", loop.size(), want)
			}
		}
	}
	var conns []*Conn
	for range 2 * system.Loops() {
		ours, _ := socketPair(t, "tcp")
		c := system.Wrap(ours, true)
		defer c.Close()
		c.JoinLoop()
		conns = append(conns, c)
	}
	expectEach(2)
	for _, c := range conns[:system.Loops()] {
		c.LeaveLoop()
	}
	expectEach(1)
	for _, c := range conns {
		c.Close()
	}
	expectEach(0)
}

func TestGivingWayLetsALoopRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c, peer := fastTCP.connect(t)
	var read atomic.Bool
	parkWith(c, sinkFunc(func([]byte, Stamp) bool { return !read.Swap(true) }), time.Time{})
	c.system.GiveWay() // for the loop to start
	must(peer.Write([]byte("a")))
	for waiting := 0; waiting == 0 && !read.Load(); {
		waiting = must(unix.IoctlGetInt(descriptorOf(c.Conn), unix.SIOCINQ))
	}
	for range 1000 {
		c.system.GiveWay()
	}
	if !read.Load() {
		t.Error("the loop has not run")
	}
}
