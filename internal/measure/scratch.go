package measure

import "github.com/tokwire/tokwire/sseparse"

// maxRecycled is the largest buffer that is kept for another read.
const maxRecycled = 256 << 10

// Scratch is memory that a session borrows for one read, so that an open stream holds no buffer.
type Scratch struct {
	// Out is what the client is to get. The session appends to it, and the transport empties it.
	Out []byte
	// Framed is for the transport, which may need Out in HTTP's framing.
	Framed []byte

	event sseparse.Event
}

// Scratch returns an empty Scratch.
func (c *Core) Scratch() *Scratch {
	if b, ok := c.scratches.Get().(*Scratch); ok {
		return b
	}
	return new(Scratch)
}

// Recycle takes a Scratch back.
func (c *Core) Recycle(b *Scratch) {
	if cap(b.Out) >= hugeEvent {
		c.hugeBuffers.Put(new(b.Out[:0]))
	}
	if cap(b.Out) > maxRecycled || cap(b.Framed) > maxRecycled {
		return
	}
	b.Out = b.Out[:0]
	b.Framed = b.Framed[:0]
	c.scratches.Put(b)
}
