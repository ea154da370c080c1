package proxy

import (
	"math/bits"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tokwire/tokwire/internal/http1"
)

// maxUnreadBody is the largest body that is held for a route that is not measured, so that it can be sent again.
const maxUnreadBody = 64 << 10

// firstStep is how much of a large body must come before room is made for all of it.
const firstStep = 128 << 10

// bodyStore lends the buffers that hold request bodies, within a budget. They are reused, because a new
// megabyte costs more in page faults than relaying it does.
type bodyStore struct {
	budget *semaphore.Weighted
	sizes  [64]sync.Pool // by power of two
}

// heldBody is a request's body, or as much of its start as could be held.
type heldBody struct {
	data   []byte // its capacity is what was taken from the budget
	buffer *[]byte
}

// grow makes room for size bytes, if the budget has them.
func (s *bodyStore) grow(b *heldBody, size int) bool {
	if !s.budget.TryAcquire(int64(size - cap(b.data))) {
		return false
	}
	class := bits.Len(uint(max(size, 1024) - 1))
	buffer, ok := s.sizes[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	data := (*buffer)[:copy(*buffer, b.data):size]
	s.recycle(b)
	*b = heldBody{data, buffer}
	return true
}

func (s *bodyStore) recycle(b *heldBody) {
	if b.buffer != nil {
		s.sizes[bits.Len(uint(len(*b.buffer)-1))].Put(b.buffer)
	}
}

func (s *bodyStore) release(b *heldBody) {
	if b.buffer != nil {
		s.budget.Release(int64(cap(b.data)))
		s.recycle(b)
		*b = heldBody{}
	}
}

// holdBody reads the request's body until it ends or cannot be held.
func (x *exchange) holdBody() error {
	length, limit := x.req.Length, x.proxy.cfg.Limits.Body
	if length == http1.UntilClose {
		length = 0
	}
	x.incoming = http1.NewBody(length)
	if length != 0 && x.req.expectsContinue() {
		if _, err := x.client.Conn.Write([]byte("HTTP/1.1 100 Continue\r\n\r\n")); err != nil {
			return err
		}
	}
	if x.api == "" {
		if length == http1.Chunked {
			return nil // it may be a conversation, with the response under way before it ends
		}
		limit = min(limit, maxUnreadBody)
	}
	for b := &x.body; !x.incoming.Ended(); {
		if len(b.data) == cap(b.data) {
			// A stated length is believed once some of the body has come, so that a stalled upload holds little of
			// the budget. Without one, big steps leave little behind, and pages that are not used cost nothing.
			size := min(max(8*len(b.data), 16<<10), limit)
			if length != http1.Chunked && len(b.data) > 0 {
				size = int(min(length, int64(limit)))
			} else if length != http1.Chunked {
				size = int(min(length, firstStep))
			}
			if length > int64(limit) || size == len(b.data) || !x.proxy.bodies.grow(b, size) {
				return nil
			}
		}
		n, err := x.client.readBody(&x.incoming, b.data[len(b.data):cap(b.data)])
		if b.data = b.data[:len(b.data)+n]; err != nil {
			return err
		}
	}
	return nil
}

func (r *request) expectsContinue() bool {
	return r.http11 && http1.Equal(r.Get("expect"), "100-continue")
}
