package sock

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tokwire/tokwire/internal/wire/buffers"
)

func expectAllReleased(t *testing.T, blocks *buffers.Store) {
	t.Helper()
	if allocated, _ := blocks.Usage(); allocated != 0 {
		t.Errorf("%d bytes of the budget were not given back", allocated)
	}
}

func TestOutboxKeepsTheOrderOfBytes(t *testing.T) {
	sent := randomBytes(5, 2<<20)
	for seed := range uint64(4) {
		forEach(t, allKinds, func(t *testing.T, c *Conn, peer peerConn) {
			shrinkSendBuffer(c)
			random := rand.New(rand.NewPCG(seed, 0))
			blocks := buffers.NewStore([]int{0, blockSize, 3 * blockSize, 1 << 20}[seed])
			var o Outbox
			o.Init(c, 1+random.IntN(8*blockSize), blocks, time.Minute)
			received := make(chan []byte)
			go func() { received <- readUnevenly(peer, rand.New(rand.NewPCG(seed, 1))) }()

			for rest := sent; len(rest) > 0; {
				o.SetBuffering(random.IntN(8) > 0)
				// The outbox may not keep the caller's slice, so that is wiped.
				p := bytes.Clone(rest[:min(len(rest), random.IntN(1<<random.IntN(19)))])
				if n, err := o.Write(p); n != len(p) || err != nil {
					t.Errorf("seed %d: wrote %d of %d bytes: %v", seed, n, len(p), err)
					break
				}
				clear(p)
				rest = rest[len(p):]
			}
			err := o.Flush()
			o.Close()
			if got := <-received; err != nil || !bytes.Equal(got, sent) {
				t.Errorf("seed %d: the peer's %d bytes are not the %d that were sent: %v", seed, len(got), len(sent), err)
			}
			expectAllReleased(t, blocks)
		})
	}
}

func readUnevenly(r io.Reader, random *rand.Rand) []byte {
	var got bytes.Buffer
	for {
		if _, err := io.CopyN(&got, r, random.Int64N(400<<10)); err != nil {
			return got.Bytes()
		}
		time.Sleep(500 * time.Microsecond)
	}
}

func TestOutboxFailsForGood(t *testing.T) {
	for _, test := range []struct {
		name  string
		cause func(*Outbox, peerConn)
	}{
		{"the peer leaves", func(_ *Outbox, peer peerConn) { peer.Close() }},
		{"it is closed", func(o *Outbox, _ peerConn) { o.Close() }},
		{"the peer takes nothing", func(o *Outbox, _ peerConn) { o.LosePatience(8 * time.Millisecond) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			forEach(t, socketKinds, func(t *testing.T, c *Conn, peer peerConn) {
				const size = 2 << 20
				shrinkSendBuffer(c)
				blocks := buffers.NewStore(size)
				var o Outbox
				o.Init(c, size, blocks, time.Hour)
				o.SetBuffering(true)
				must(o.Write(make([]byte, size)))
				test.cause(&o, peer)
				if o.Flush() == nil {
					t.Fatal("the backlog was lost without an error")
				}
				expectAllReleased(t, blocks)
				go io.Copy(io.Discard, peer)
				for _, buffering := range []bool{true, false} {
					o.SetBuffering(buffering)
					if n, err := o.Write([]byte("x")); n > 0 || err == nil {
						t.Errorf("a write went around the lost bytes: %d, %v", n, err)
					}
				}
			})
		})
	}
}

// The tests of time run on a fake clock. Their connection is a pipe, which holds no bytes of its own.

const testPatience = 8 * time.Second

func pipeOutbox(t *testing.T, limit int, blocks *buffers.Store) (*Outbox, net.Conn) {
	ours, peer := net.Pipe()
	o := new(Outbox)
	o.Init(NewSystem(true).Wrap(ours, false), limit, blocks, testPatience)
	o.SetBuffering(true)
	t.Cleanup(func() {
		o.Close()
		o.Flush()
		expectAllReleased(t, blocks)
	})
	return o, peer
}

func TestOutboxLimits(t *testing.T) {
	const plenty = 100 * blockSize
	for _, test := range []struct {
		name          string
		limit, budget int
		takenByOthers int
		kept          []int // the writes that do not wait, while the next byte does
	}{
		{name: "its own limit", limit: 100, budget: plenty, kept: []int{60, 39, 1}},
		{name: "one event above its limit", limit: 100, budget: plenty, kept: []int{99, 5 * blockSize}},
		{name: "the shared budget", limit: plenty, budget: 4 * blockSize, kept: []int{4 * blockSize}},
		{name: "a budget that others have used", limit: plenty, budget: 4 * blockSize, takenByOthers: 2 * blockSize, kept: []int{2 * blockSize}},
		{name: "no budget", limit: plenty},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				blocks := buffers.NewStore(test.budget)
				other, _ := pipeOutbox(t, plenty, blocks)
				must(other.Write(make([]byte, test.takenByOthers)))
				defer other.Flush()
				defer other.Close()
				o, peer := pipeOutbox(t, test.limit, blocks)
				time.AfterFunc(time.Second, func() { io.Copy(io.Discard, peer) })

				start := time.Now()
				for _, size := range test.kept {
					must(o.Write(make([]byte, size)))
				}
				if time.Since(start) > 0 || o.Stalled() > 0 {
					t.Fatal("a write waited although there was room")
				}
				must(o.Write([]byte("x")))
				if o.Stalled() != time.Second {
					t.Errorf("stalled for %v, want the second until the peer read", o.Stalled())
				}
				o.SetBuffering(true)
				if o.Stalled() != 0 {
					t.Error("the next response starts out stalled")
				}
			})
		})
	}
}

func TestOutboxPatience(t *testing.T) {
	const size, round = 10, testPatience / 8
	for _, test := range []struct {
		name        string
		reads       int           // of one byte each
		every       time.Duration // before each
		shortenedAt time.Duration // when the patience becomes one second
		givesUpAt   time.Duration // at the earliest
	}{
		{name: "a slow peer", reads: size, every: testPatience - time.Millisecond},
		{name: "a peer that never reads", givesUpAt: testPatience},
		{name: "a peer that stops", reads: 3, every: 5100 * time.Millisecond, givesUpAt: 15300*time.Millisecond + testPatience},
		{name: "patience is lost in mid-wait", shortenedAt: 100 * time.Millisecond, givesUpAt: 1100 * time.Millisecond},
	} {
		for mode, buffering := range map[string]bool{"kept": true, "waiting": false} {
			t.Run(test.name+"/"+mode, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					o, peer := pipeOutbox(t, size, buffers.NewStore(1<<20))
					o.SetBuffering(buffering)
					go func() {
						for range test.reads {
							time.Sleep(test.every)
							_, _ = peer.Read(make([]byte, 1))
						}
					}()
					if test.shortenedAt > 0 {
						time.AfterFunc(test.shortenedAt, func() { o.LosePatience(time.Second) })
					}
					start := time.Now()
					_, err := o.Write(make([]byte, size))
					if err == nil {
						err = o.Flush()
					}
					took := time.Since(start)
					onTime := IsTimeout(err) && took >= test.givesUpAt && took <= test.givesUpAt+2*round
					switch {
					case test.givesUpAt == 0 && err != nil:
						t.Errorf("gave up after %v: %v", took, err)
					case test.givesUpAt > 0 && !onTime:
						t.Errorf("%v after %v, want a timeout soon after %v", err, took, test.givesUpAt)
					}
				})
			})
		}
	}
}
