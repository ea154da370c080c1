package proxy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/apart"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

func TestLargeRequests(t *testing.T) {
	t.Parallel()
	body := `{"image":"` + strings.Repeat("x", 10<<20) + `","stream":true}`
	for _, c := range []struct {
		limits     Limits
		sent, want string
	}{
		{Limits{}, With(body, BothOptions), "forced=tokens -body_too_large"},
		{Limits{Body: 1 << 20}, body, "forced=off +body_too_large"},
		{Limits{Bodies: 1 << 20}, body, "forced=off +body_too_large"},
	} {
		got := make(chan [32]byte, 1)
		r := start(t, reverse, Config{Limits: c.limits}, func(e *call) {
			got <- sha256.Sum256([]byte(e.text()))
			e.stream(T("a"), Fin, Done)
		})
		for _, chunked := range []bool{false, true} {
			req := r.request("POST", chat, strings.NewReader(body))
			if chunked {
				req.ContentLength = -1
			}
			same(t, "status", read(r.client.Do(req)).StatusCode, 200)
			same(t, "the engine's body", <-got, sha256.Sum256([]byte(c.sent)))
			r.expect("outcome=ok attribution=estimated " + c.want)
		}
	}
}

func TestPromptIsLetGoOnceTheResponseStarts(t *testing.T) {
	body := With(plain, `"x":"`+strings.Repeat("x", 600<<10)+`"`)
	more := make(chan bool)
	r := start(t, reverse, Config{Limits: Limits{Bodies: 1 << 20}}, func(e *call) {
		same(t, "forced", e.has("include_usage"), true)
		e.head(sse)
		for range more {
			e.send(T("a"))
		}
	})
	defer close(more)
	w := r.open(posting(body))
	// It goes at the first event after the goroutine that sent it has ended.
	eventually(t, "the prompt to be let go", func() bool {
		more <- true
		w.skip("\n\n")
		return r.budgetsAreWhole()
	})
	r.open(posting(body)).skip("\r\n\r\n")
}

func TestLargeEvents(t *testing.T) {
	big := T(strings.Repeat("x", 5<<20))
	for limit, want := range map[int]string{0: "-event_too_large", 1 << 20: "+event_too_large"} {
		eachMode(t, func(t *testing.T, m mode) {
			whole := `{"data":"` + strings.Repeat("x", 2<<20) + `","usage":{"prompt_tokens":7}}`
			r := start(t, m, Config{Limits: Limits{Event: limit}}, func(e *call) {
				if e.has("stream") {
					e.stream(T("a"), big, T("c"), Fin, U(7, 3), Done)
				} else {
					e.reply(200, whole)
				}
			})
			same(t, "body", r.post(chat, plain).text, Of(T("a"), big, T("c"), Fin, Done).String())
			r.expect("outcome=ok prompt_tokens=7 output_tokens=3 " + want)
			same(t, "body", r.post("/v1/embeddings", "{}").text, whole)
			r.expect("outcome=ok " + want)
		})
	}
}

// The engine holds back the end of each response, so that all are in the proxy's memory at once.
//
//nolint:bodyclose // read does
func TestLargeResponsesShareABudget(t *testing.T) {
	const clients, size = 8, 1 << 20
	first := `{"data":"` + strings.Repeat("x", size)
	const last = `","usage":{"prompt_tokens":7}}`
	finish := make(chan bool)
	r := start(t, reverse, Config{Limits: Limits{Events: 2*size + size/2}}, func(e *call) {
		e.head("Content-Type: application/json")
		e.send(Raw(first))
		<-finish
		e.send(Raw(last))
		e.end()
	})
	var responses []*http.Response
	for range clients {
		resp := must(r.client.Do(r.request("POST", "/v1/embeddings", strings.NewReader("{}"))))
		must(io.ReadFull(resp.Body, make([]byte, len(first))))
		responses = append(responses, resp)
	}
	close(finish)
	counted := 0
	for _, resp := range responses {
		same(t, "the rest", read(resp, nil).text, last)
		record := r.record()
		same(t, "it has counts or a note", record.PromptTokens != nil, !record.HasNote("event_too_large"))
		if record.PromptTokens != nil {
			counted++
		}
	}
	same(t, "responses that were read", counted, 2)
	same(t, "the log names the limit", strings.Contains(r.log.String(), "--max-events"), true)
}

// The client reads nothing until the engine has sent more than the sockets can hold.
func TestSlowClient(t *testing.T) {
	const tokens, pace = 200, 10
	event := func(i int) string { return Count(T(strings.Repeat("x", pastNarrowSockets/tokens)), 7, i) }
	stream := Paced(0, pace, tokens, event)
	end := Of(Fin, U(7, tokens), Done)
	eachMode(t, func(t *testing.T, m mode) {
		t.Parallel()
		truth := make(chan moment, 2)
		r := start(t, m, Config{Force: "off", Limits: Limits{Backlog: 8 << 20}}, func(e *call) {
			e.head(sse)
			truth <- e.sendNow(Raw(stream[0].Data))
			e.send(stream[1 : tokens-1])
			truth <- e.sendNow(Raw(stream[tokens-1].Data))
			e.send(end)
			e.end()
		})
		r.narrow.Store(true)
		retryTimes(t, func() error {
			w := r.open(posting(plain))
			record := r.record()
			same(t, "body", w.answer().text, stream.String()+end.String())
			same(t, "record", Match(record, "outcome=ok -slow_client", Slack{}), nil)
			const slack = tokens * pace * time.Millisecond / 50 // 2%
			return errors.Join(
				await(t, truth).matches("the first token", record, *record.TTFTMs, slack),
				await(t, truth).matches("the last token", record, *record.TTFTMs+*record.DecodeMs, slack))
		})
	})
}

func TestSlowClientPastTheBacklog(t *testing.T) {
	const size = 8 << 10
	stream := Of(Raw(strings.Repeat(Of(T(strings.Repeat("x", size))).String(), pastNarrowSockets/size)), Fin, Done)
	eachMode(t, func(t *testing.T, m mode) {
		for _, limits := range []Limits{{Backlog: 64 << 10}, {Backlogs: 64 << 10}} {
			r := start(t, m, Config{Force: "off", Limits: limits}, func(e *call) { e.stream(stream) })
			r.narrow.Store(true)
			w := r.open(posting(plain))
			untilBlockedIn(t, writeToClient)
			same(t, "body", w.answer().text, stream.String())
			r.expect("outcome=ok +slow_client")
		}
	})
}

type panicking struct{ Observer }

func TestObserverPanics(t *testing.T) {
	secret := OnEnd(func(*accounting.Record) { panic("SECRET") })
	r := start(t, reverse, Config{Observers: []Observer{secret, panicking{}}}, func(e *call) { e.stream(T("a"), Fin, Done) })
	same(t, "body", r.post(chat, plain).text, Of(T("a"), Fin, Done).String())
	r.expect("outcome=ok finish_reason=stop")
	same(t, "logged", strings.Contains(r.log.String(), "recovered from a panic"), true)
	same(t, "its value is logged", strings.Contains(r.log.String(), "SECRET"), false)
}

// faultyListener's connections panic when they are asked for their client's address after a read.
type faultyListener struct{ net.Listener }

type faultyConn struct {
	net.Conn
	armed *atomic.Bool
}

func (ln faultyListener) Accept() (net.Conn, error) {
	conn, err := ln.Listener.Accept()
	return faultyConn{conn, new(atomic.Bool)}, err
}

func (c faultyConn) Read(p []byte) (int, error) {
	c.armed.Store(true)
	return c.Conn.Read(p)
}

func (c faultyConn) RemoteAddr() net.Addr {
	if c.armed.Swap(false) {
		panic("a fault")
	}
	return c.Conn.RemoteAddr()
}

// The rig checks at its end that the request has its record, and that its body's memory came back.
func TestPanicInTheRelayLeaksNothing(t *testing.T) {
	engine, front := listen(), listen()
	defer engine.Close()
	r := newRig(t, Config{Engine: "vllm", ForwardedFor: true})
	r.addr = front.Addr().String()
	r.engine = engine.Addr().String()
	same(t, "error", r.proxy.Serve(faultyListener{front}, r.engine), nil)

	same(t, "the client is cut off", r.open(posting(padded(100<<10))).answer().err != nil, true)
	r.expect("outcome=truncated +measure_panic")
	same(t, "what the engine got before its close", len(must(io.ReadAll(must(engine.Accept())))), 0)
}

func TestRecordIdentity(t *testing.T) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	r := start(t, reverse, Config{Labels: map[string]string{"team": "X-Team"}}, func(e *call) {
		e.stream(Count(T("a"), 7, 1), Count(T("b"), 7, 4), Fin, Done)
	})
	r.post(chat, `{"model":"a\n\u001b`+"\xff"+strings.Repeat("x", 300)+`"}`, "X-Request-Id: mine", "x-team: \xffblue", "Traceparent: 00-"+trace+"-00f067aa0ba902b7-01")
	record := r.record()
	same(t, "identity", fmt.Sprint(record.ID, record.TraceID, record.Labels), "mine"+trace+"map[team:\uFFFDblue]")
	same(t, "model", record.Model, "a\n\x1b\uFFFD"+strings.Repeat("x", 250))
	same(t, "tokens reported on the way", r.count("tokens") > 0, true)
	same(t, "version", record.V, accounting.Version)
}

// holdingUp is an observer that keeps the relay from reading, from a request's first token until it is let go.
type holdingUp struct {
	Observer
	reached, resume chan bool
}

func (h holdingUp) Arrived(_ *accounting.Record, tokens int) {
	if tokens == 1 {
		h.reached <- true
		<-h.resume
	}
}

func TestKernelTimestamps(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has receive timestamps")
	}
	eachMode(t, func(t *testing.T, m mode) {
		hold := holdingUp{OnEnd(func(*accounting.Record) {}), make(chan bool), make(chan bool)}
		truth := make(chan [2]moment)
		// The proxy is held up from the first token until long after the last.
		engine := func(e *call) {
			e.head(sse)
			e.send(Count(T("a"), 7, 1))
			<-hold.reached
			time.Sleep(5 * time.Millisecond)
			second := e.sendNow(Count(T("b"), 7, 3))
			time.Sleep(5 * time.Millisecond)
			third := e.sendNow(Count(T("c"), 7, 5))
			time.Sleep(80 * time.Millisecond)
			hold.resume <- true
			truth <- [2]moment{second, third} // the ending follows once they are read
			e.send(Fin, U(7, 5), Done)
			e.end()
		}
		r := start(t, m, Config{Engine: "generic", Observers: []Observer{hold}}, nil)
		r.stopEngine()
		r.serveEngineOn(apart.Listener(must(net.Listen("tcp", r.engine))), engine)
		retryTimes(t, func() error {
			r.open(posting(plain)).skip(`"c"`)
			sent := await(t, truth)
			record := r.record()
			if m == portable {
				same(t, "the wait shows in the times", *record.DecodeMs >= 90, true)
				return Match(record, "+fallback_clock relay_lag_ms=", Slack{})
			}
			if record.HasNote("fallback_clock") {
				// A thread that is stopped between its readings of the two clocks takes that for a step of the wall clock.
				return fmt.Errorf("%w: a read has no time from the kernel", ErrTime)
			}
			same(t, "the wait is recorded", *record.RelayLagMs >= 80, true)
			return errors.Join(
				sent[0].matches("the second token", record, record.Arrivals[1].Ms, time.Millisecond),
				sent[1].matches("the third token", record, *record.TTFTMs+*record.DecodeMs, time.Millisecond))
		})
	})
}

func TestBadConfig(t *testing.T) {
	for want, cfg := range map[string]Config{
		"unknown engine": {Engine: "x"}, "unknown force": {Force: "x"}, "negative": {Limits: Limits{Event: -1}},
		"credentials": {Labels: map[string]string{"key": "Authorization"}},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	ln := listen()
	defer ln.Close()
	if err := newRig(t, Config{}).proxy.Serve(ln, ln.Addr().String()); err == nil {
		t.Error("the proxy is its own upstream")
	}
}

// stepper returns a function that has the engine send one event, and waits for the client to get it.
func stepper(t *testing.T, m mode) (step func()) {
	t.Helper()
	engine := make(chan *call)
	r := start(t, m, Config{Engine: alwaysForced}, func(e *call) { e.head(sse); engine <- e; <-t.Context().Done() })
	w := r.open(posting(plain))
	e := <-engine
	w.skip("\r\n\r\n")
	chunk := func(event string) []byte { return fmt.Appendf(nil, "%x\r\n%s\r\n", len(Of(event).String()), Of(event)) }
	var chunks [][]byte
	for i := range 5000 {
		chunks = append(chunks, chunk(Count(T("a"), 7, i+1)))
	}
	got := chunk(T("a"))
	return func() {
		must(e.Conn.Write(chunks[0]))
		must(io.ReadFull(w.Reader, got))
		chunks = chunks[1:]
	}
}

func TestNoAllocationPerEvent(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes pools lose their contents")
	}
	step := stepper(t, reverse)
	for range 100 {
		step()
	}
	// The list of arrivals doubles now and then, and the runtime does things of its own.
	const events = 2000
	if total := testing.AllocsPerRun(1, func() {
		for range events {
			step()
		}
	}); total > 20 {
		t.Errorf("%v allocations in %d events", total, events)
	}
}
