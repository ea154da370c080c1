package relay

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/wire/http1"
)

// responseHead is a response's head, while it is dealt with.
type responseHead struct {
	http1.Response
	measured measure.Response
}

// takeHead takes bytes of a response's head, and returns what follows if they complete it.
func (x *exchange) takeHead(p []byte) (rest []byte) {
	n, complete := x.headEnd.Scan(p)
	raw := p[:n]
	if !complete || len(x.partial) > 0 {
		x.partial = append(x.partial, raw...)
		raw = x.partial
	}
	if len(raw) > http1.MaxResponseHead {
		x.fail(errors.New("its headers are too large"))
		return nil
	}
	if !complete {
		return nil
	}
	x.partial = nil
	h := borrow[responseHead](&x.server.responseHeads)
	defer x.server.responseHeads.Put(h)
	err := h.Parse(raw)
	switch {
	case err != nil:
		x.failOnHead(err)
	case h.Status == http.StatusSwitchingProtocols:
		x.switchProtocols(&h.Response)
	case h.Status < http.StatusOK:
		x.passInterim(&h.Response)
	default:
		x.beginResponse(h, raw)
	}
	return p[n:]
}

// failOnHead takes bytes that are no head. On a reused connection they are likely the tail of an earlier response.
func (x *exchange) failOnHead(err error) {
	x.fail(err)
	if x.engine.Reused() {
		x.route.Upstream.SentStrayBytes(time.Now())
	}
}

func (x *exchange) switchProtocols(h *http1.Response) {
	if !x.upgrading() || !http1.Lists(x.req.Get("upgrade"), h.Get("upgrade")) {
		x.fail(errors.New("it switched to a protocol that was not asked for"))
		return
	}
	x.end = switched
	x.extensions = string(h.Get("sec-websocket-extensions"))
	x.answered = true
	b := x.scratch()
	b.Framed = appendResponseHead(b.Framed, h, http1.UntilClose, false)
	b.Framed = append(b.Framed, "Connection: Upgrade\r\n"...)
	b.Framed = http1.AppendField(b.Framed, "Upgrade", h.Get("upgrade"))
	b.Framed = append(b.Framed, "\r\n"...)
}

// passInterim passes a 1xx response on, unless we have sent it already or the client cannot take one.
func (x *exchange) passInterim(h *http1.Response) {
	if h.Status == http.StatusContinue || !x.req.http11 || x.answered {
		return
	}
	b := x.scratch()
	b.Framed = appendResponseHead(b.Framed, h, http1.UntilClose, false)
	b.Framed = append(b.Framed, "\r\n"...)
}

// beginResponse takes the head of the final response, and follows the session's plan for it.
func (x *exchange) beginResponse(h *responseHead, raw []byte) {
	length := h.BodyLength(x.req.method)
	x.status = h.Status
	x.gotHead = true
	x.response = http1.NewBody(length)
	x.responding.Store(true)
	x.startSilence()
	h.measured = measure.Response{Status: h.Status, Header: &h.Head, Length: length, UntilClose: length == http1.UntilClose}
	plan := x.session.Head(&h.measured)

	// An engine that answers before it has the whole request may never read the rest, and take it for the next one.
	early := x.sender != nil && !x.sender.lastWrite.Load()
	closesByDefault := !h.HTTP11 && !h.KeepAlive
	engineCloses := h.Close || length == http1.UntilClose || closesByDefault
	closesUnannounced := length == http1.Chunked && !x.session.KeepsConnection()
	x.reusable = !early && !engineCloses && !closesUnannounced

	switch plan {
	case measure.Resend:
		x.end = refused
	case measure.Inspect:
		x.holdError(raw)
	case measure.Continue:
	case measure.Pass, measure.Rewrite, measure.Inflate:
		// A client that is still sending must hear that the engine will not read on.
		x.closing = engineCloses && !x.bodyRead.Load()
		x.answer(&h.Response, length, plan)
	}
}

// answer begins the client's response. length is that of the engine's body.
func (x *exchange) answer(h *http1.Response, length int64, plan measure.Plan) {
	x.answered = true
	x.length = length
	if length < 0 || plan != measure.Pass {
		x.length = x.unknownLength()
	}
	stated := x.length
	if length == 0 {
		stated = h.Length // for HEAD and 304, that of the body which is not sent
		if stated == http1.Chunked {
			stated = x.unknownLength()
		}
	}
	if x.length == http1.UntilClose || x.req.wantsClose() || x.server.wantsClose() {
		x.closing = true
	}

	b := x.scratch()
	b.Framed = appendResponseHead(b.Framed, h, stated, plan == measure.Inflate)
	if x.losesItsChunks(h, length) && h.Get("x-accel-buffering") == nil {
		// nginx asks in HTTP/1.0. It passes chunks on at once, which llama-server and vLLM send even then, and buffers
		// a body that has none. This header stops that, and nginx takes it off.
		b.Framed = append(b.Framed, "X-Accel-Buffering: no\r\n"...)
	}
	if x.closing {
		b.Framed = append(b.Framed, "Connection: close\r\n"...)
	} else if !x.req.http11 {
		b.Framed = append(b.Framed, "Connection: keep-alive\r\n"...)
	}
	b.Framed = append(b.Framed, "\r\n"...)
}

// losesItsChunks reports whether the response may be a stream, and came in chunks that its client cannot take.
func (x *exchange) losesItsChunks(h *http1.Response, length int64) bool {
	if x.req.http11 || length != http1.Chunked {
		return false
	}
	mediaType, _, _ := bytes.Cut(h.Get("content-type"), []byte(";"))
	return x.session.Streams() || !bytes.EqualFold(mediaType, []byte("application/json"))
}

// unknownLength is the framing in which the client can take a body of unknown length.
func (x *exchange) unknownLength() int64 {
	if x.req.http11 {
		return http1.Chunked
	}
	return http1.UntilClose
}

// appendResponseHead appends a response's head for the client, without the blank line that ends it.
func appendResponseHead(dst []byte, h *http1.Response, length int64, inflated bool) []byte {
	dst = append(dst, "HTTP/1.1 "...)
	dst = append(dst, h.Line...)
	if len(h.Line) == len("200") {
		dst = append(dst, ' ') // the grammar needs it even with no reason phrase
	}
	dst = append(dst, "\r\n"...)
	framed := false
	for i := range h.Fields {
		f := &h.Fields[i]
		switch {
		case !framed && f.Frames(length):
			dst = f.AppendFraming(dst, length)
			framed = true
		case inflated && f.Is("content-encoding"):
		case !h.HopByHop(f):
			dst = http1.AppendField(dst, f.Name, f.Value)
		}
	}
	if !framed {
		dst = http1.AppendLength(dst, length)
	}
	return dst
}
