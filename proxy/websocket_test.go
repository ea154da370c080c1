package proxy

import (
	"bytes"
	"compress/flate"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

const socketRequest = "GET " + ResponsesPath + " HTTP/1.1\nHost: HOST\nConnection: Upgrade\nUpgrade: websocket\n\n"

func socketHead(extensions string) string {
	return "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: " + extensions + "\r\n\r\n"
}

func upFrame(message string) string { return SocketFrame(Final|TextFrame, message, true) }

func downFrames(messages ...string) (frames string) {
	for _, message := range messages {
		frames += SocketFrame(Final|TextFrame, message, false)
	}
	return frames
}

// newDeflater compresses messages with context takeover.
func newDeflater() func(string) string {
	var out bytes.Buffer
	w := must(flate.NewWriter(&out, flate.DefaultCompression))
	return func(message string) string {
		out.Reset()
		io.WriteString(w, message)
		w.Flush()
		return strings.TrimSuffix(out.String(), "\x00\x00\xff\xff")
	}
}

// socketEnd is one end of a WebSocket.
type socketEnd struct {
	io.Reader
	io.WriteCloser
}

// openSocket returns both ends of a WebSocket through a new proxy.
func openSocket(t *testing.T, m mode, cfg Config, extensions string) (r *rig, client, engine socketEnd) {
	calls := make(chan *call)
	r = start(t, m, cfg, func(e *call) {
		e.raw(socketHead(extensions))
		calls <- e
		<-t.Context().Done()
	})
	w := r.open(socketRequest)
	same(t, "status", w.answer().StatusCode, http.StatusSwitchingProtocols)
	e := await(t, calls)
	return r, socketEnd{w.Reader, w.Conn}, socketEnd{e.reader, e.Conn}
}

// pass returns once the other end has these very bytes.
func pass(t *testing.T, from, to socketEnd, frames string) {
	t.Helper()
	go io.WriteString(from, frames)
	got := make([]byte, len(frames))
	if _, err := io.ReadFull(to, got); err != nil || string(got) != frames {
		t.Fatalf("got %.200q, %v", got, err)
	}
}

func TestSocketTurnHasTheTimesOfTheWire(t *testing.T) {
	eachModeAtOnce(t, func(t *testing.T, m mode) {
		retryTimes(t, func() error {
			r, client, engine := openSocket(t, m, Config{}, "")
			pass(t, client, engine, upFrame(Create("hi")))
			pass(t, engine, client, downFrames(Created("a")))
			time.Sleep(20 * time.Millisecond)
			before := time.Now()
			pass(t, engine, client, downFrames(TextDelta("x")))
			token := moment{before, time.Now()}
			pass(t, engine, client, downFrames(Completed("a", 7, 1)))
			record := r.record()
			same(t, "the kernel's clock", record.HasNote("fallback_clock"), m == portable)
			same(t, "unmeasured", r.count("upgrade"), 0)
			return token.matches("the first token", record, *record.TTFTMs, time.Millisecond)
		})
	})
}

func TestSocketPastALimitIsStillRelayed(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	bomb := newDeflater()(strings.Repeat("a", 64<<20))
	endless := SocketFrame(TextFrame, "", false) + strings.Repeat(SocketFrame(Continuation, strings.Repeat("a", 1000), false), 4000)
	for name, c := range map[string]struct {
		limits         Limits
		up, down, says string
	}{
		"a client's bomb":     {Limits{Body: limit}, SocketFrame(Final|Deflated|TextFrame, bomb, true), "", "a client's message was over --max-body"},
		"a server's bomb":     {Limits{Event: limit}, "", SocketFrame(Final|Deflated|TextFrame, bomb, false), "a server's message was over --max-event"},
		"an endless message":  {Limits{Event: limit}, "", endless, "--max-event"},
		"the shared budget":   {Limits{Events: limit}, "", endless, "--max-events"},
		"a flood of turns":    {Limits{}, strings.Repeat(upFrame(Create("hi")), 5000), "", "more than 256 turns"},
		"frames that are not": {Limits{}, "", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", "break the protocol"},
	} {
		t.Run(name, func(t *testing.T) {
			r, client, engine := openSocket(t, reverse, Config{Limits: c.limits}, "permessage-deflate")
			pass(t, client, engine, upFrame(Create("hi"))+c.up)
			pass(t, engine, client, c.down)
			r.expect("+socket_unread duration_ms= output_tokens=")
			eventually(t, "the log line", func() bool { return strings.Contains(r.log.String(), c.says) })
			pass(t, client, engine, upFrame(Create("more")))
			pass(t, engine, client, downFrames(Completed("a", 1, 1)))
			same(t, "unmeasured, open", [2]int{r.count("upgrade"), r.count("open")}, [2]int{1, 0})
			same(t, "its memory is free", r.budgetsAreWhole(), true)
		})
	}
}

func TestSocketAtAStop(t *testing.T) {
	eachModeAtOnce(t, func(t *testing.T, m mode) {
		for _, when := range []string{"idle", "in a turn", "cut off"} {
			r, client, engine := openSocket(t, m, Config{}, "")
			ctx, cut := context.WithCancel(t.Context())
			if when != "idle" {
				pass(t, client, engine, upFrame(Create("hi")))
			}
			stopped := make(chan error)
			go func() { stopped <- r.proxy.Shutdown(ctx) }()
			eventually(t, "the stop", r.refusesConnections)
			last := "\x88\x02\x03\xe9" // going away
			switch when {
			case "in a turn":
				pass(t, engine, client, downFrames(Created("a"), Completed("a", 1, 1)))
				r.expect("outcome=ok")
			case "cut off":
				cut()
				r.expect("outcome=truncated +shutdown")
				last = ""
			}
			got, _ := io.ReadAll(client)
			same(t, when+": the last frame", string(got), last)
			client.Close()
			same(t, when+": cut off", await(t, stopped) != nil, when == "cut off")
			cut()
		}
	})
}

func TestQuietSocketThatIsNotReadHoldsUpNoStop(t *testing.T) {
	t.Parallel()
	r, client, engine := openSocket(t, reverse, Config{}, "x-other")
	pass(t, client, engine, "anything")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	same(t, "the stop", r.proxy.Shutdown(ctx), nil)
}

func TestSlowClientOfASocketDelaysNoRecord(t *testing.T) {
	t.Parallel()
	r, client, engine := openSocket(t, reverse, Config{Limits: Limits{Backlog: 64 << 20}}, "")
	pass(t, client, engine, upFrame(Create("hi")))
	frames := strings.Repeat(downFrames(TextDelta(strings.Repeat("a", 100<<10))), 150) + downFrames(Completed("a", 7, 150))
	io.WriteString(engine, frames)
	engine.Close()
	r.expect("outcome=ok output_tokens=150 -slow_client")
	same(t, "what it reads later", string(must(io.ReadAll(client))) == frames, true)
}

func TestUnmeasuredInferenceIsExplainedOnce(t *testing.T) {
	const upgrade = " HTTP/1.1\nHost: HOST\nConnection: Upgrade\nUpgrade: websocket\n\n"
	post := func(path string) string { return strings.Replace(posting(plain), chat, path, 1) }
	const notFound = "HTTP/1.1 404 X\r\nContent-Length: 0\r\n\r\n"
	for _, c := range []struct{ request, response, says string }{
		{socketRequest, socketHead("x-other"), "an extension other than permessage-deflate"},
		{socketRequest, notFound, "did not open, as the upstream answered with status 404"},
		{"GET /v1/realtime?key=secret" + upgrade, socketHead(""), "the WebSocket whose path ends in /realtime"},
		{post("/secret/v1/chat"), notFound, "path ends in /chat are relayed unread"},
		{post("/v1/messages/count_tokens"), notFound, ""},
		{"GET /v1/models HTTP/1.1\nHost: HOST\n\n", notFound, ""},
	} {
		r := start(t, reverse, Config{}, func(e *call) { e.text(); e.raw(c.response) })
		for range 2 {
			r.open(c.request).answer()
		}
		eventually(t, "both to be counted", func() bool { return r.count("route")+r.count("upgrade") == 2 })
		eventually(t, c.says, func() bool { return strings.Contains(r.log.String(), c.says) })
		same(t, r.log.String(), strings.Count(r.log.String(), "not measured"), min(len(c.says), 1))
		same(t, "a secret in the log", strings.Contains(r.log.String(), "secret"), false)
	}
}
