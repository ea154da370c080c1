package tokhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/sseparse"
)

// exchange is one measured request. The caller's goroutine takes it as far as the response's head,
// and a goroutine of its own takes it from there (stream.go).
type exchange struct {
	transport *Transport
	req       *http.Request // the caller's
	ctx       context.Context
	cancel    context.CancelCauseFunc
	signed    bool
	body      requestBody // it belongs to whichever of the two goroutines has the exchange

	// mu guards the session once the stream runs, as timers and the caller's Close use it too.
	mu      sync.Mutex
	session measure.Session
	scratch measure.Scratch
	tick    *time.Timer // for the session's deadline

	backlog backlog       // it has its own lock, which may be taken while mu is held
	ended   chan struct{} // closed once the stream has ended and the record is out
}

func (t *Transport) newExchange(req *http.Request) *exchange {
	x := &exchange{transport: t, req: req, signed: isSigned(req), ended: make(chan struct{})}
	x.ctx, x.cancel = context.WithCancelCause(req.Context())
	x.backlog.init(t.backlogs, t.limits.backlog)
	return x
}

func (x *exchange) roundTrip(upstream *measure.Upstream, api sseparse.API, resumed bool) (*http.Response, error) {
	began := time.Now()
	err := x.holdBody()
	client, _, _ := net.SplitHostPort(x.req.RemoteAddr) // a reverse proxy's request has one
	x.session.Open(upstream, &measure.Request{
		Began:   began,
		API:     api,
		Path:    x.req.URL.EscapedPath(),
		Header:  measure.HeaderMap(x.req.Header),
		Body:    x.body.data,
		Held:    x.body.held,
		Client:  client,
		Signed:  x.signed,
		Resumed: resumed,
	})
	// Until the stream takes over, a failure or a panic of the base must still end the record.
	ending := measure.Ending{Outcome: accounting.Cancelled}
	streaming := false
	defer func() {
		if !streaming {
			x.end(ending)
		}
	}()
	if err != nil {
		return nil, err
	}

	a := &attempts{exchange: x, upstream: upstream}
	if answered := upstream.Drive(a); !answered {
		ending.Outcome = x.outcomeOf(a.err, accounting.Unreachable)
		return nil, a.err
	}
	if resp := a.resp; resp.StatusCode == http.StatusSwitchingProtocols {
		// The body is now the connection itself, and the caller writes to it too.
		ending = measure.Ending{}
		resp.Request = x.req
		return resp, nil
	}
	streaming = true
	return x.startStream(a), nil
}

// send makes one attempt. As in the proxy, the clock starts once there is a connection, if the base tells of that.
func (x *exchange) send() (*http.Response, error) {
	// The base may call these on goroutines of its own.
	var sentAt, headAt atomic.Pointer[time.Time]
	sentAt.Store(new(time.Now()))
	reading := x.session.Reading()
	startReading := func() {
		if !reading.Done() {
			go reading.Do()
		}
	}
	trace := &httptrace.ClientTrace{
		WroteRequest:         func(httptrace.WroteRequestInfo) { startReading() },
		GotConn:              func(httptrace.GotConnInfo) { sentAt.Store(new(time.Now())) },
		GotFirstResponseByte: func() { headAt.Store(new(time.Now())) },
	}
	x.mu.Lock()
	out := x.outgoing(httptrace.WithClientTrace(x.ctx, trace))
	x.mu.Unlock()
	resp, err := x.transport.base.RoundTrip(out)
	headAt.CompareAndSwap(nil, new(time.Now()))
	startReading() // for a base that tells of no progress

	x.mu.Lock()
	defer x.mu.Unlock()
	x.session.Sent(*sentAt.Load())
	if err != nil {
		return nil, err
	}
	x.session.Received(measure.Stamp{At: *headAt.Load()})
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	return resp, nil
}

// planFor returns the session's plan for a response. It is never Inspect: that is settled here.
func (x *exchange) planFor(resp *http.Response) measure.Plan {
	head := &measure.Response{Status: resp.StatusCode, Header: measure.HeaderMap(resp.Header), Length: resp.ContentLength}
	// A response that was made by hand often has a body, and no length set.
	if head.Length == 0 && resp.Body != http.NoBody && resp.Header.Get("Content-Length") != "0" {
		head.Length = -1
	}
	head.UntilClose = resp.ProtoMajor == 1 && head.Length < 0 && len(resp.TransferEncoding) == 0

	x.mu.Lock()
	plan := x.session.Head(head)
	x.mu.Unlock()
	if plan != measure.Inspect {
		return plan
	}
	text := x.peek(resp, measure.MaxInspected+1)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.session.Refused(text, len(text) > measure.MaxInspected) {
		return measure.Resend
	}
	return x.session.Head(head)
}

// peek returns the start of a response's body, and leaves that to be read again, with any error after it.
func (x *exchange) peek(resp *http.Response, limit int64) []byte {
	body := resp.Body
	stop := x.closeOnCancel(body)
	text, err := io.ReadAll(io.LimitReader(body, limit))
	if !stop() {
		resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(text), failingReader{context.Cause(x.ctx)}))
		return text
	}
	var rest io.Reader = body
	if err != nil {
		rest = failingReader{err}
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(text), rest), body}
	return text
}

// closeOnCancel closes a response's body when the request's context ends: net/http then ends a read, but another base
// may not. stop undoes that, and reports false if it is too late.
func (x *exchange) closeOnCancel(body io.Closer) (stop func() bool) {
	return context.AfterFunc(x.ctx, func() { _ = body.Close() })
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// outcomeOf says whose doing an error of the base is. otherwise is the outcome if it is the engine's.
func (x *exchange) outcomeOf(err error, otherwise string) string {
	// http.Client's Timeout can end a request a moment before its context says so.
	deadline, hasDeadline := x.ctx.Deadline()
	pastDeadline := hasDeadline && !time.Now().Before(deadline)
	if x.ctx.Err() != nil || pastDeadline {
		return accounting.Cancelled
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return accounting.Timeout
	}
	return otherwise
}

// end gives out the record, and lets go of all but the backlog.
func (x *exchange) end(ending measure.Ending) {
	x.cancel(nil)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.tick != nil {
		x.tick.Stop()
	}
	x.releaseBody()
	x.scratch = measure.Scratch{}
	x.session.Close(time.Now(), ending)
}
