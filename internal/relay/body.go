package relay

import (
	"time"

	"github.com/tokwire/tokwire/internal/wire/buffers"
	"github.com/tokwire/tokwire/internal/wire/http1"
)

const (
	// maxUnmeasuredBody is the largest body that is held for a route that is not measured.
	maxUnmeasuredBody = 64 << 10
	// growth is how much more room a body gets each time that it has filled what it has. So the budget is charged
	// as bytes come, and a stalled upload holds little of it.
	growth = 4
)

// requestBody is the body of a client's request.
type requestBody struct {
	framing http1.Body
	held    buffers.Buffer
	// whole is set if all of it was held before sending began, so that it can be changed.
	whole bool
	// spent is set once some of it has been sent and let go, so that it cannot be sent again.
	spent bool
}

// grow makes room for more than is held, on the way to a final size. It reports whether there is such room.
func (b *requestBody) grow(store *buffers.Store, final int) bool {
	size := final
	for size > buffers.Small && size/growth > cap(b.held.Data) {
		size /= growth
	}
	return size > cap(b.held.Data) && store.Grow(&b.held, size)
}

// release lets go of what is held.
func (b *requestBody) release(store *buffers.Store) {
	store.Release(&b.held)
	b.spent = true
}

// holdBody reads the request's body until it ends or cannot be held.
func (x *exchange) holdBody() error {
	length := x.req.Length
	if length == http1.UntilClose {
		length = 0 // a request that states no length has no body
	}
	b := &x.body
	b.framing = http1.NewBody(length)
	if length != 0 && x.req.expectsContinue() {
		if _, err := x.client.conn.Write([]byte("HTTP/1.1 100 Continue\r\n\r\n")); err != nil {
			return err
		}
	}
	limit := x.holdLimit(length)
	yielder := x.server.cfg.Sockets.NewYielder()
	for !b.framing.Ended() {
		if len(b.held.Data) == limit {
			return nil
		}
		if len(b.held.Data) == cap(b.held.Data) && !b.grow(x.server.bodies, limit) {
			x.server.cfg.TrafficLog.Warn().Int("limit", x.server.cfg.MaxBodies).
				Msg("the memory for request bodies is full, so large requests go on without forcing: raise --max-bodies")
			return nil
		}
		data := b.held.Data
		x.startClientTimer()
		n, err := x.client.readBody(&b.framing, data[len(data):min(len(data)+pieceSize, cap(data))])
		b.held.Data = data[:len(data)+n]
		if err != nil {
			return err
		}
		if n > buffers.Small {
			yielder.Step()
		}
	}
	b.whole = true
	return nil
}

// holdLimit returns how much to hold of a body with this length.
func (x *exchange) holdLimit(length int64) int {
	limit := x.server.cfg.MaxBody
	if x.api == "" {
		limit = min(limit, maxUnmeasuredBody)
	}
	switch {
	case length == http1.Chunked && x.api == "":
		return 0 // it may be a conversation, with the response under way before it ends
	case length == http1.Chunked:
		return limit
	case length > int64(limit):
		return 0
	}
	return int(length)
}

// startClientTimer bounds the next wait for more of the body. Most bodies come with their heads, and need no timer.
func (x *exchange) startClientTimer() {
	if x.body.framing.Expects() == 0 || len(x.client.pending) == 0 {
		_ = x.client.out.SetReadDeadline(time.Now().Add(x.server.cfg.ClientTimeout))
	}
}

// bodyEnded is called once nothing more is to be read from the client. From then on its leaving is watched for.
func (x *exchange) bodyEnded() {
	x.client.releaseInput()
	x.bodyRead.Store(true)
	_ = x.client.out.SetReadDeadline(time.Time{})
	x.client.out.Watch(x.onLeft)
}
