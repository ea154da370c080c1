//go:build amd64 || arm64

package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

// These tests look at every goroutine's stack, so none of them may run in parallel.

// allParked reports whether the loops have every open stream, which then has no goroutine.
func allParked() bool { return !strings.Contains(allStacks(), "relay.(*exchange).") }

// loopRig has streams in every loop, whose engines and clients the test plays itself.
type loopRig struct {
	*rig
	calls      chan *call
	bystanders []*playedStream
	subject    *playedStream
}

type playedStream struct {
	t      *testing.T
	engine *call
	client *wire
	body   io.Reader
	tokens int
	unread strings.Builder // what the client is due
}

func startLoops(t *testing.T, cfg Config, secure bool) *loopRig {
	r := &loopRig{calls: make(chan *call)}
	var roots *tls.Config
	if secure {
		roots = &tls.Config{ServerName: "127.0.0.1"}
		cfg.TLS, roots.RootCAs = engineTLS()
	}
	r.rig = start(t, reverse, cfg, func(e *call) {
		if allParked() {
			t.Error("allParked does not see a request that waits for its head, so it would prove nothing")
		}
		e.head(sse)
		r.calls <- e // the test writes the rest, while the engine waits for its next request
	})
	for open := range r.proxy.sockets.Loops() + 1 {
		if r.subject != nil {
			r.bystanders = append(r.bystanders, r.subject)
		}
		r.subject = r.play(roots, fmt.Sprint(open))
		r.untilParked()
	}
	return r
}

func (r *loopRig) play(secure *tls.Config, id string) *playedStream {
	w := r.open("")
	if secure != nil {
		conn := tls.Client(w.Conn, secure)
		w = &wire{conn, bufio.NewReader(conn)}
	}
	_ = w.SetDeadline(time.Now().Add(6 * patience))
	return r.ask(w, id)
}

func (r *loopRig) ask(w *wire, id string) *playedStream {
	_ = r.request("POST", chat, strings.NewReader(plain), "X-Request-Id: "+id).Write(w.Conn)
	engine := await(r.t, r.calls)
	return &playedStream{t: r.t, engine: engine, client: w, body: must(http.ReadResponse(w.Reader, nil)).Body} //nolint:bodyclose // the rig closes the connection
}

// othersGoOn passes a token on each of the other streams, one of which shares the subject's loop.
func (r *loopRig) othersGoOn() {
	for _, s := range r.bystanders {
		s.step()
	}
}

// send has the engine send a token with its running count, which the client is not to see.
func (s *playedStream) send(text string) {
	s.tokens++
	s.unread.WriteString(Of(T(text)).String())
	s.engine.send(Count(T(text), 7, s.tokens))
}

func (s *playedStream) read() {
	s.t.Helper()
	got := make([]byte, s.unread.Len())
	must(io.ReadFull(s.body, got))
	same(s.t, "what the client got", string(got), s.unread.String())
	s.unread.Reset()
}

func (s *playedStream) step() {
	s.send("a")
	s.read()
}

// finish ends the subject in good order, and checks its last bytes and its record.
func (r *loopRig) finish(want string) {
	s := r.subject
	s.engine.send(Fin, U(7, s.tokens), Done)
	s.engine.end()
	same(r.t, "the end", string(must(io.ReadAll(s.body))), Of(Fin, Done).String())
	r.expect(fmt.Sprintf("outcome=ok output_tokens=%d %s", s.tokens, want))
}

// stuckObserver waits in Arrived for one request, from when it is told to until it is let go.
type stuckObserver struct {
	Observer
	id      atomic.Value
	waiting atomic.Bool
	letGo   chan struct{}
}

func (o *stuckObserver) Arrived(r *accounting.Record, _ int) {
	if o.id.Load() == r.ID {
		o.waiting.Store(true)
		<-o.letGo
	}
}

func TestAStreamLeavesItsLoop(t *testing.T) {
	observer := &stuckObserver{Observer: OnEnd(func(*accounting.Record) {}), letGo: make(chan struct{})}
	slowClient := func(waitsIn string) func(*loopRig) {
		return func(r *loopRig) {
			eventually(r.t, "the client's socket to fill", func() bool {
				for range 50 {
					r.subject.send(strings.Repeat("x", 5000))
					r.othersGoOn()
				}
				return goroutinesIn(waitsIn) > 0
			})
			r.othersGoOn()
			r.subject.read()
			r.untilParked()
			r.finish("")
		}
	}
	for _, c := range []struct {
		name   string
		cfg    Config
		secure bool
		play   func(*loopRig)
	}{
		{name: "it ends", play: func(r *loopRig) { r.finish("") }},
		{name: "it ends, for a client with TLS", secure: true, play: func(r *loopRig) { r.finish("") }},
		{name: "the engine closes with its last bytes", play: func(r *loopRig) {
			r.subject.send("last")
			r.subject.engine.hangUp()
			r.subject.read()
			r.expect("outcome=truncated")
		}},
		{name: "the engine resets", play: func(r *loopRig) {
			reset(r.subject.engine.Conn)
			r.expect("outcome=truncated")
		}},
		{name: "the client leaves", play: func(r *loopRig) {
			_ = r.subject.client.Close()
			r.expect("outcome=cancelled")
			eventually(r.t, "the engine's connection to close", func() bool {
				_, err := r.subject.engine.Conn.Write([]byte("\n"))
				return err != nil
			})
		}},
		{name: "a huge event stops halfway", play: func(r *loopRig) {
			s := r.subject
			s.tokens++
			text := T(strings.Repeat("x", 1<<20))
			event := Of(Count(text, 7, s.tokens)).String()
			s.engine.send(Raw(event[:len(event)/2]))
			eventually(r.t, "the stream to leave", func() bool { return goroutinesIn("sock.(*fast).pump") == 1 })
			r.othersGoOn()
			s.engine.send(Raw(event[len(event)/2:]))
			s.unread.WriteString(Of(text).String())
			s.read()
			r.untilParked()
			r.finish("")
		}},
		{name: "huge events use each other's memory", play: func(r *loopRig) {
			for i, size := range []int{1500 << 10, 1400 << 10, 20 << 10, 1600 << 10} {
				r.subject.send(strings.Repeat(fmt.Sprint(i), size))
				r.subject.read()
			}
			r.finish("")
		}},
		{name: "the client needs a backlog", play: slowClient("(*Outbox).drain")},
		{name: "there is no room for a backlog", cfg: Config{Limits: Limits{Backlogs: 1}}, play: slowClient("(*Outbox).writePatiently")},
		{name: "a client with TLS needs a backlog", secure: true, play: slowClient("(*Outbox).drain")},
		{name: "an observer is stuck", cfg: Config{Observers: []Observer{observer}}, play: func(r *loopRig) {
			letGo := sync.OnceFunc(func() { close(observer.letGo) })
			defer letGo()
			observer.id.Store(fmt.Sprint(len(r.bystanders)))
			eventually(r.t, "a report of progress", func() bool {
				r.subject.send("a")
				return observer.waiting.Load()
			})
			r.othersGoOn()
			letGo()
			r.subject.read()
			r.untilParked()
			r.finish("")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := startLoops(t, c.cfg, c.secure)
			c.play(r)
			r.othersGoOn()
		})
	}
}

// untilParked passes tokens until a loop has the subject.
func (r *loopRig) untilParked() {
	eventually(r.t, "a loop to take the stream", func() bool {
		r.subject.step()
		return allParked()
	})
}

func TestAConnectionGoesOnAfterAParkedStream(t *testing.T) {
	r := startLoops(t, Config{Engine: alwaysForced}, false)
	for range 3 {
		last := r.subject
		start := time.Now()
		r.finish("")
		r.subject = r.ask(last.client, "next")
		if time.Since(start) < time.Second { // after a longer pause, the engine's connection may have been idle for too long
			same(t, "requests on the engine's connection", r.subject.engine.nth, last.engine.nth+1)
		}
		r.untilParked()
	}
}

func TestAQueuedStreamIsParked(t *testing.T) {
	for name, goOn := range map[string]func(*loopRig){
		"it is answered": func(r *loopRig) {
			r.untilParked()
			r.finish("")
		},
		"it is kept alive first": func(r *loopRig) {
			r.subject.engine.send(Raw(":\n"))
			r.subject.unread.WriteString(":\n")
			r.subject.read()
			eventually(r.t, "a loop to take the stream again", allParked)
			r.untilParked()
			r.finish("")
		},
		"it is refused, and sent again": func(r *loopRig) {
			first := r.subject.engine
			// Other requests take the memory in which fasthttp had this one's head.
			for range 3 {
				r.play(nil, "another")
			}
			first.send(`{"error":{"message":"unknown field continuous_usage_stats","code":400}}`)
			r.subject.engine = await(r.t, r.calls)
			same(r.t, "the headers", fmt.Sprint(r.subject.engine.Header["X-Request-Id"]), "[queued]")
			r.subject.engine.send(Fin, U(7, 0), Done)
			r.subject.engine.end()
			same(r.t, "the body", string(must(io.ReadAll(r.subject.body))), Of(Fin, Done).String())
			r.expect("outcome=ok +force_refused")
		},
		"its client leaves": func(r *loopRig) {
			_ = r.subject.client.Close()
			r.expect("outcome=cancelled")
		},
		"its engine closes": func(r *loopRig) {
			r.subject.engine.hangUp()
			r.expect("outcome=truncated")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := startLoops(t, Config{}, false)
			r.subject = r.play(nil, "queued")
			eventually(t, "a loop to take the stream", allParked)
			goOn(r)
		})
	}
}

func TestShutdownTakesStreamsFromTheLoops(t *testing.T) {
	r := startLoops(t, Config{}, false)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	same(t, "error", r.proxy.Shutdown(ctx), context.Canceled)
	for range len(r.bystanders) + 1 {
		r.expect("+shutdown")
	}
}
