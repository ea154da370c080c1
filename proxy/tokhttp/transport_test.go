package tokhttp

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tokwire/tokwire/accounting"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.700q\nwant %.700q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// rig is a client with a transport, and the records that it makes.
type rig struct {
	t         *testing.T
	url       string
	transport *Transport
	records   chan *accounting.Record
}

func newRig(t *testing.T, url string, base http.RoundTripper, o Options, l limits) *rig {
	r := &rig{t: t, url: url, records: make(chan *accounting.Record, 16)}
	o.OnEnd = func(record *accounting.Record) { r.records <- record }
	r.transport = must(newTransport(base, o, l))
	t.Cleanup(func() {
		// A stream gives its backlog's share back just after its record.
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		whole := r.transport.core.Idle() && r.transport.bodies.TryAcquire(l.bodies) && r.transport.backlogs.Acquire(ctx, l.backlogs) == nil
		same(t, "the budgets are whole", whole, true)
		same(t, "records too many", len(r.records), 0)
	})
	return r
}

// overEachProtocol runs a test against a real server, in HTTP/1.1 and in HTTP/2.
func overEachProtocol(t *testing.T, o Options, l limits, engine http.HandlerFunc, test func(*testing.T, *rig)) {
	t.Helper()
	for _, major := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				same(t, "protocol", req.ProtoMajor, major)
				w.Header().Set("Content-Type", "text/event-stream")
				engine(w, req)
			}))
			server.EnableHTTP2 = major == 2
			if server.EnableHTTP2 {
				server.StartTLS()
			} else {
				server.Start()
			}
			defer server.Close() // it waits for the handlers, so it proves that each was let go
			test(t, newRig(t, server.URL, server.Client().Transport, o, l))
		})
	}
}

func send(w http.ResponseWriter, items ...any) {
	for _, write := range Of(items...) {
		io.WriteString(w, write.Data)
		http.NewResponseController(w).Flush()
	}
}

func (r *rig) open(ctx context.Context, path string, body io.Reader, headers ...string) (*http.Response, error) {
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, r.url+path, body))
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		req.Header.Add(name, value)
	}
	return r.transport.RoundTrip(req)
}

func (r *rig) chat(request string, headers ...string) *http.Response {
	return must(r.open(context.Background(), ChatPath, strings.NewReader(request), headers...))
}

func text(resp *http.Response) string {
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func (r *rig) expect(want string) {
	r.t.Helper()
	select {
	case record := <-r.records:
		same(r.t, "record", Match(record, want, Slack{}), nil)
	case <-time.After(30 * time.Second):
		r.t.Fatal("no record came")
	}
}

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// scripted is a base that plays a stream at its times, and ignores the request's context.
func scripted(contentType string, stream Stream) baseFunc {
	return func(*http.Request) (*http.Response, error) {
		start := time.Now()
		body, w := io.Pipe()
		go func() {
			defer w.Close()
			for _, write := range stream {
				time.Sleep(time.Until(start.Add(write.At)))
				if _, err := io.WriteString(w, write.Data); err != nil {
					return
				}
			}
		}()
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: body}, nil
	}
}

// On a fake clock every figure is exact, though the caller reads nothing until long after the stream has ended.
// synctest also fails a test that leaves a goroutine behind.
func TestTimesAreTheWires(t *testing.T) {
	for _, c := range Exchanges() {
		t.Run(c.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, "http://engine", scripted(c.ContentType, c.Sends), Options{Engine: c.Engine}, defaultLimits())
				resp := must(r.open(t.Context(), c.Path, strings.NewReader(c.Request))) //nolint:bodyclose // text does
				time.Sleep(time.Minute)
				r.expect(c.Want + " +fallback_clock -slow_client upstream=engine")
				same(t, "body", text(resp), c.Gets.String())
			})
		})
	}
}

func TestFinishEventIsNotKeptWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "http://engine", scripted("text/event-stream", Of(100, Fin, 900, U(7, 1), Done)), Options{}, defaultLimits())
		start := time.Now()
		resp := r.chat(Plain)
		must(io.ReadFull(resp.Body, make([]byte, len(Of(Fin).String()))))
		same(t, "came after", time.Since(start), 120*time.Millisecond)
		same(t, "the rest", text(resp), Of(Done).String())
		r.expect("outcome=ok output_tokens=1")
	})
}

func TestCallerLeaves(t *testing.T) {
	big := Paced(1000, 10, 100, func(int) string { return T(strings.Repeat("x", 1<<10)) })
	small := defaultLimits()
	small.backlog = 8 << 10
	for _, c := range []struct {
		name   string
		stream Stream
		leave  func(resp *http.Response, cancel func())
		want   string
	}{
		{"closes", Of(T("a"), big), func(resp *http.Response, _ func()) { resp.Body.Close() }, "outcome=cancelled duration_ms=500 +partial"},
		{"cancels", Of(T("a"), big), func(_ *http.Response, cancel func()) { cancel() }, "outcome=cancelled duration_ms=500"},
		{"closes after the finish", Of(T("a"), Fin, 700, U(7, 1), Done), func(resp *http.Response, _ func()) { resp.Body.Close() }, "outcome=ok output_tokens=1"},
		{"closes long before the usage", Of(T("a"), Fin, 900, U(7, 1)), func(resp *http.Response, _ func()) { resp.Body.Close() }, "outcome=ok output_tokens="},
		{"never reads", big, func(*http.Response, func()) { time.Sleep(3 * time.Minute) }, "outcome=cancelled +slow_client"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, "http://engine", scripted("text/event-stream", c.stream), Options{}, small)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				resp := must(r.open(ctx, ChatPath, strings.NewReader(Plain))) //nolint:bodyclose // some callers do not
				time.Sleep(500 * time.Millisecond)
				c.leave(resp, cancel)
				r.expect(c.want)
				_, err := io.ReadAll(resp.Body)
				same(t, "a later read fails", err != nil, true)
				time.Sleep(time.Minute) // for the scripted engine to notice
			})
		})
	}
}

//nolint:bodyclose // text does
func TestSlowCallerLosesNothing(t *testing.T) {
	stream := Of(Paced(0, 10, 100, func(int) string { return T(strings.Repeat("x", 1<<10)) }), Fin, Done)
	for _, l := range []limits{{backlog: 8 << 10, backlogs: 1 << 20}, {backlog: 1 << 20, backlogs: 8 << 10}} {
		synctest.Test(t, func(t *testing.T) {
			l.body = 1 << 20
			l.patience = time.Hour
			r := newRig(t, "http://engine", scripted("text/event-stream", stream), Options{}, l)
			resp := r.chat(Plain)
			time.Sleep(time.Minute)
			same(t, "body", text(resp), stream.String())
			r.expect("outcome=ok +slow_client")
		})
	}
}

func TestLeavingReachesTheEngine(t *testing.T) {
	reached := make(chan bool, 1)
	overEachProtocol(t, Options{}, defaultLimits(), func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		if req.Header.Get("X-Silent") == "" {
			send(w, T("a"))
		} else {
			reached <- true
		}
		<-req.Context().Done()
	}, func(t *testing.T, r *rig) {
		same(t, "closing", RetryTimes(func() error {
			defer r.expect("outcome=cancelled status=200")
			began := time.Now()
			r.chat(Plain).Body.Close()
			if len(r.records) == 0 {
				return IfLate(errors.New("the record is not out when Close returns"), time.Since(began), closeWait)
			}
			return nil
		}), nil)

		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-reached; cancel() }()
		_, err := r.open(ctx, ChatPath, strings.NewReader(Plain), "X-Silent: 1") //nolint:bodyclose // there is none
		same(t, "error", errors.Is(err, context.Canceled), true)
		r.expect("outcome=cancelled status=")

		r.chat(Plain) //nolint:bodyclose // the caller drops it
		for end := time.Now().Add(time.Minute); len(r.records) == 0 && time.Now().Before(end); {
			runtime.GC()
		}
		r.expect("outcome=cancelled status=200")
	})
}

func TestCancelDuringTheRequestsBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "http://engine", nil, Options{}, defaultLimits())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		body, _ := io.Pipe()
		_, err := r.open(ctx, ChatPath, body) //nolint:bodyclose // there is none
		same(t, "error", err, context.DeadlineExceeded)
		r.expect("outcome=cancelled duration_ms=")
	})
}

//nolint:bodyclose // text does
func TestWhatTheEngineGets(t *testing.T) {
	l := defaultLimits()
	l.body = 100 << 10
	padded := func(size int) string { return With(Plain, `"x":"`+strings.Repeat("x", size)+`"`) }
	got := make(chan string, 1)
	overEachProtocol(t, Options{Labels: map[string]string{"team": "X-Team"}}, l, func(w http.ResponseWriter, req *http.Request) {
		got <- req.Header.Get("Accept-Encoding") + " " + string(must(io.ReadAll(req.Body)))
		send(w, Fin, Done)
	}, func(t *testing.T, r *rig) {
		for _, c := range []struct{ header, body, gets, want string }{
			{"X-Team: blue", Plain, "identity " + AskingBoth, "forced=tokens labels=map[team:blue]"},
			{"X-Request-Id: mine", padded(90 << 10), "identity " + With(padded(90<<10), BothOptions), "forced=tokens id=mine"},
			{"X: y", padded(200 << 10), "identity " + padded(200<<10), "forced=off +body_too_large"},
			{"Authorization: AWS4-HMAC-SHA256 Signature=0", Plain, "br " + Plain, "forced=off +signed"},
		} {
			// Behind a plain Reader, the body's length is not known.
			for _, body := range []io.Reader{strings.NewReader(c.body), io.MultiReader(strings.NewReader(c.body))} {
				resp := must(r.open(t.Context(), ChatPath, body, c.header, "Accept-Encoding: br"))
				same(t, "the caller's request", resp.Request.Header.Get("Accept-Encoding"), "br")
				text(resp)
				same(t, "request", <-got, c.gets)
				r.expect("outcome=ok " + c.want)
			}
		}
		text(must(r.open(t.Context(), "/v1/files", strings.NewReader(Plain), "Accept-Encoding: br")))
		same(t, "a route that is not measured", <-got, "br "+Plain)
	})
}

//nolint:bodyclose // text does
func TestRefusals(t *testing.T) {
	const refusal = `{"error":{"message":"unknown field stream_options"}}`
	for name, refuse := range map[string]func(http.ResponseWriter){
		"status 400":  func(w http.ResponseWriter) { http.Error(w, refusal, http.StatusBadRequest) },
		"status 500":  func(w http.ResponseWriter) { http.Error(w, refusal, http.StatusInternalServerError) },
		"first event": func(w http.ResponseWriter) { send(w, refusal, Done) },
	} {
		t.Run(name, func(t *testing.T) {
			overEachProtocol(t, Options{}, defaultLimits(), func(w http.ResponseWriter, req *http.Request) {
				if bytes.Contains(must(io.ReadAll(req.Body)), []byte("continuous_usage_stats")) {
					refuse(w)
				} else {
					send(w, T("a"), Fin, U(7, 1), Done)
				}
			}, func(t *testing.T, r *rig) {
				same(t, "body", text(r.chat(Plain)), Of(T("a"), Fin, Done).String())
				r.expect("outcome=ok status=200 forced=usage output_tokens=1 +force_refused")
			})
		})
	}
}

//nolint:bodyclose // text does
func TestWhatTheCallerGets(t *testing.T) {
	cut := make(chan bool)
	overEachProtocol(t, Options{Engine: "fastdeploy"}, defaultLimits(), func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		switch req.Header.Get("X-Case") {
		case "error":
			http.Error(w, "broken", http.StatusInternalServerError)
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			io.WriteString(z, Base().String())
			z.Close()
		case "trailers":
			w.Header().Set("Trailer", "X-Cost")
			send(w, Fin, Done)
			w.Header().Set("X-Cost", "3")
		case "cut":
			send(w, T("a"))
			<-cut
			panic(http.ErrAbortHandler)
		}
	}, func(t *testing.T, r *rig) {
		resp := r.chat(Plain, "X-Case: error")
		same(t, "error", fmt.Sprint(resp.StatusCode, resp.ContentLength, text(resp)), "500 7broken\n")
		r.expect("outcome=http_error status=500")

		for _, accept := range []string{"Accept-Encoding: gzip", "X: net/http asks for it"} {
			resp = r.chat(Plain, "X-Case: gzip", accept)
			same(t, "gzip", resp.Header.Get("Content-Encoding")+resp.Header.Get("Content-Length")+text(resp), Of(Texts(), Fin, Done).String())
			r.expect("outcome=ok output_tokens=3")
		}

		resp = r.chat(Plain, "X-Case: trailers")
		r.expect("outcome=ok")
		same(t, "trailers before the end", fmt.Sprint(resp.Trailer), "map[X-Cost:[]]")
		text(resp)
		same(t, "trailers", fmt.Sprint(resp.Trailer), "map[X-Cost:[3]]")

		resp = r.chat(Plain, "X-Case: cut")
		must(io.ReadFull(resp.Body, make([]byte, len(Of(T("a")).String()))))
		cut <- true
		_, err := io.ReadAll(resp.Body)
		same(t, "a cut is an error", err != nil, true)
		r.expect("outcome=truncated +partial")
	})
}

func TestUnreachable(t *testing.T) {
	down := errors.New("down")
	r := newRig(t, "https://engine:443", baseFunc(func(*http.Request) (*http.Response, error) { return nil, down }), Options{}, defaultLimits())
	_, err := r.open(t.Context(), ChatPath, strings.NewReader(Plain)) //nolint:bodyclose // there is none
	same(t, "error", err, down)
	r.expect("outcome=unreachable status= upstream=engine")
}

func TestConversationsAndTags(t *testing.T) {
	engine := func(w http.ResponseWriter, _ *http.Request) { send(w, Base()) }
	overEachProtocol(t, Options{Tags: map[string]string{"who": "body:user"}}, defaultLimits(), engine, func(_ *testing.T, r *rig) {
		first, second := TwoTurns(strings.Repeat("x", 1<<20))
		for _, c := range [][2]string{{With(first, `"user":"ann"`), "turn=1 tags.who=ann"}, {second, "turn=2 reusable_tokens=7 tags.who="}} {
			resp := r.chat(c[0])
			text(resp)
			resp.Body.Close()
			r.expect(c[1])
		}
	})
}

func TestBadOptions(t *testing.T) {
	for want, o := range map[string]Options{
		"unknown engine": {Engine: "x"}, "unknown force": {Force: "x"}, "credentials": {Labels: map[string]string{"key": "Authorization"}},
	} {
		if _, err := NewTransport(nil, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
