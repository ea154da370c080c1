package measure

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

// epoch is when the requests of these tests are sent, unless a test moves its clock.
func epoch() time.Time { return time.Unix(1e9, 0) }

// reply is an engine's response. The zero value is an empty stream with status 200.
type reply struct {
	status     int
	header     string // lines of "Name: value"
	sized      bool   // the head states the body's length
	untilClose bool
	headAt     time.Duration
	body       Stream
	cut        bool
}

func stream(items ...any) reply { return reply{body: Of(items...)} }

func whole(status int, body string) reply {
	return reply{status: status, header: "Content-Type: application/json", sized: true, body: Of(Raw(body))}
}

func headerOf(lines string) HeaderMap {
	h := HeaderMap{}
	for line := range strings.Lines(lines) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			h[name] = append(h[name], strings.TrimSpace(value))
		}
	}
	return h
}

// bench is the simplest transport: it has no socket, and its time is the script's.
type bench struct {
	t        *testing.T
	core     *Core
	upstream *Upstream
	record   *accounting.Record
	now      time.Time // when the next request is sent
}

func newBench(t *testing.T, cfg Config) *bench {
	t.Helper()
	b := &bench{t: t, now: epoch()}
	cfg.Observers = append(cfg.Observers, OnEnd(func(r *accounting.Record) { b.record = r }))
	var err error
	if b.core, err = New(cfg); err != nil {
		t.Fatal(err)
	}
	b.upstream = b.core.NewUpstream("engine:1", "engine:1", "engine")
	if cfg.Engine == "vllm" {
		// This is the release of the captures. It gets both options from the first request on.
		b.upstream.Learn(engines.Probed{Settings: engines.Settings{Version: engines.Release{0, 10, 2}}})
	}
	t.Cleanup(func() {
		if !b.core.Idle() {
			t.Error("a budget has leaked")
		}
	})
	return b
}

// result is what became of one request.
type result struct {
	sent   []string // the body of each attempt
	got    Stream   // what the client got, and when
	record *accounting.Record
}

func (b *bench) open(path, request string) *Session {
	s := new(Session)
	s.Open(b.upstream, &Request{Began: b.now, API: sseparse.APIOf(path), Path: path, Header: HeaderMap{}, Body: []byte(request)})
	return s
}

// chat plays a chat request against an engine, which answers each attempt's body.
func (b *bench) chat(request string, engine func(body string) reply) result {
	return b.play(ChatPath, request, engine)
}

func (b *bench) play(path, request string, engine func(body string) reply) (res result) {
	s := b.open(path, request)
	var r reply
	for done := false; !done; {
		sent := string(bytes.Join(s.Body(nil, []byte(request)), nil))
		res.sent = append(res.sent, sent)
		s.Sent(b.now)
		r = engine(sent)
		done = respond(s, r, &res.got)
	}
	var end Ending
	if r.cut {
		end.Outcome = accounting.Truncated
	}
	s.Close(b.now.Add(time.Hour), end)
	res.record = b.record
	return res
}

// respond gives a session one response. It reports false if the request is to be sent again.
func respond(s *Session, r reply, got *Stream) bool {
	resp := &Response{Status: cmp.Or(r.status, 200), Length: -1, UntilClose: r.untilClose}
	resp.Header = headerOf(cmp.Or(r.header, "Content-Type: text/event-stream"))
	if r.sized {
		resp.Length = int64(len(r.body.String()))
	}
	s.Received(Stamp{At: s.sentAt.Add(r.headAt), Kernel: true})
	plan := s.Head(resp)
	if plan == Inspect {
		if s.Refused([]byte(r.body.String()), false) {
			return false
		}
		plan = s.Head(resp)
	}
	if plan == Resend {
		return false
	}

	var scratch Scratch
	var at time.Duration
	deliver := func(at time.Duration) {
		if len(scratch.Out) > 0 {
			*got = append(*got, Write{At: at, Data: string(scratch.Out)})
		}
		scratch.Out = scratch.Out[:0]
	}
	for _, w := range r.body {
		at = w.At
		if due := s.Deadline(); !due.IsZero() && due.Before(s.sentAt.Add(at)) {
			s.Tick(&scratch, due)
			deliver(due.Sub(s.sentAt))
		}
		s.Received(Stamp{At: s.sentAt.Add(at), Kernel: true})
		err := s.Data(&scratch, []byte(w.Data))
		for err == nil && s.Pending() {
			deliver(at)
			err = s.Data(&scratch, nil)
		}
		deliver(at)
		if errors.Is(err, ErrResend) {
			return false
		}
		s.Written()
	}
	s.End(&scratch, !r.cut)
	deliver(at)
	return true
}

func always(r reply) func(string) reply { return func(string) reply { return r } }

func (b *bench) expect(res result, body Stream, record string) {
	b.t.Helper()
	same(b.t, "body", res.got.String(), body.String())
	if err := Match(res.record, record, Slack{}); err != nil {
		b.t.Error(err)
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.900q\nwant %.900q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
