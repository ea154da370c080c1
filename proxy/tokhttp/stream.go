package tokhttp

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"runtime"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure"
)

// closeWait bounds Close's wait for the record, in case the base does not end a read when told to.
const closeWait = time.Second

var (
	errNotRead  = errors.New("tokhttp: the response was given up, as its caller had stopped reading it")
	errPanicked = errors.New("tokhttp: a panic ended the reading of the response; the log has its stack")
)

// startStream starts reading the response, and returns the one that the caller gets. That is a copy, since the base
// writes the trailers into its own as soon as we have read them.
func (x *exchange) startStream(a *attempts) *http.Response {
	resp, plan := a.resp, a.plan
	out := new(*resp)
	out.Request = x.req
	out.Trailer = resp.Trailer.Clone()
	if plan != measure.Pass {
		out.ContentLength = -1
		out.Header.Del("Content-Length")
	}
	if plan == measure.Inflate {
		out.Uncompressed = true
		out.Header.Del("Content-Encoding")
	}
	body := &responseBody{exchange: x, resp: out}
	out.Body = body
	// A caller that drops the response without closing it has left as well.
	onDrop := runtime.AddCleanup(body, (*exchange).abandon, x)
	go func() {
		defer onDrop.Stop()
		x.stream(a)
	}()
	return out
}

// stream moves the response into the backlog, and ends the request.
func (x *exchange) stream(a *attempts) {
	trailer, err := a.readAll()
	var ending measure.Ending
	if err != nil {
		ending.Outcome = x.outcomeOf(err, accounting.Truncated)
	}
	x.mu.Lock()
	x.session.End(&x.scratch, err == nil)
	x.deliver()
	x.mu.Unlock()
	if ending.Outcome == accounting.Cancelled {
		x.backlog.discard() // the caller is to hear of it at its next read
	}
	ending.Stalled = x.backlog.stalledFor()
	x.end(ending)
	x.backlog.finish(err, trailer)
	close(x.ended)
}

// readAll reads a response, and those of further attempts if its first event is a refusal.
func (a *attempts) readAll() (trailer http.Header, err error) {
	// The caller could not recover from a panic of the base on this goroutine.
	defer func() {
		if v := recover(); v != nil {
			logPanic(v)
			err = errPanicked
		}
	}()
	a.upstream.Resume(a)
	if a.err != nil {
		return nil, a.err
	}
	return a.resp.Trailer, nil
}

// readBody reads a body to its end, and closes it.
func (x *exchange) readBody(resp *http.Response) error {
	body := resp.Body
	stop := x.closeOnCancel(body)
	defer func() {
		if stop() {
			_ = body.Close()
		}
	}()
	// An open stream holds its buffer, so it gets a big one only when it has shown a need.
	const smallest, largest = 2 << 10, 64 << 10
	buf := make([]byte, smallest)
	for {
		n, readErr := body.Read(buf)
		if readErr != nil && x.ctx.Err() != nil {
			// The body has been closed under this read, and each base has its own error for that, or even io.EOF.
			readErr = context.Cause(x.ctx)
		}
		if n > 0 {
			if err := x.take(buf[:n], time.Now()); err != nil {
				return err
			}
		}
		switch {
		case isEnd(readErr):
			return x.checkEnd()
		case readErr != nil:
			return readErr
		case n == len(buf) && n < largest:
			buf = make([]byte, 2*n)
		}
	}
}

// isEnd reports whether a read found the end of a body. An error that only wraps io.EOF is a failure, as for io.Copy.
func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // see above

// checkEnd returns an error if a body that HTTP found whole was cut all the same.
func (x *exchange) checkEnd() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.session.InsideGzip() {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// take has the bytes of one read measured. It returns once the backlog has room for more.
func (x *exchange) take(p []byte, at time.Time) error {
	for pending := true; pending; p = nil {
		var err error
		if pending, err = x.measureData(p, at); err != nil {
			return err
		}
		if err := x.backlog.awaitRoom(x.ctx, x.transport.limits.patience); err != nil {
			x.cancel(err)
			return err
		}
	}
	return nil
}

// measureData reports whether the session has more to give from the same bytes.
func (x *exchange) measureData(p []byte, at time.Time) (pending bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.session.Received(measure.Stamp{At: at})
	err = x.session.Data(&x.scratch, p)
	x.deliver()
	if err != nil {
		return false, err
	}
	x.session.Written()
	if x.body.data != nil && !x.session.MayResend() {
		x.releaseBody()
	}
	if due := x.session.Deadline(); !due.IsZero() {
		x.scheduleTick(due)
	}
	return x.session.Pending(), nil
}

// deliver moves the session's output to the backlog. The lock is held.
func (x *exchange) deliver() {
	x.backlog.add(x.scratch.Out)
	x.scratch.Out = x.scratch.Out[:0]
}

// scheduleTick has a finish event released on time, while the stream's goroutine waits in a read. The lock is held.
func (x *exchange) scheduleTick(due time.Time) {
	if x.tick != nil {
		x.tick.Reset(time.Until(due))
		return
	}
	x.tick = time.AfterFunc(time.Until(due), func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.session.Tick(&x.scratch, time.Now())
		x.deliver()
	})
}

// abandon ends the request for a caller that will read no more.
func (x *exchange) abandon() {
	x.backlog.discard()
	x.cancel(errNotRead)
}

// responseBody is the body that the caller reads.
type responseBody struct {
	exchange *exchange
	resp     *http.Response
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, trailer, err := b.exchange.backlog.read(p)
	if len(trailer) > 0 {
		if b.resp.Trailer == nil {
			b.resp.Trailer = http.Header{}
		}
		maps.Copy(b.resp.Trailer, trailer)
	}
	return n, err
}

// Close returns once the record is out. After a finished answer it first waits a moment for the usage.
// An answer that is not streamed counts as finished, since the engine made all of it before it sent any.
func (b *responseBody) Close() error {
	defer runtime.KeepAlive(b) // or the body could count as dropped during the wait
	x := b.exchange
	x.backlog.close()
	x.mu.Lock()
	finished := x.session.Finished() || x.session.Buffering()
	x.mu.Unlock()
	if finished {
		x.awaitEnd(measure.UsageWait)
	}
	x.abandon()
	x.awaitEnd(closeWait)
	return nil
}

func (x *exchange) awaitEnd(limit time.Duration) {
	select {
	case <-x.ended:
	case <-time.After(limit):
	}
}
