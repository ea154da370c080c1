package sock

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/internal/wire/buffers"
)

// blockSize is the unit in which a backlog is kept. It is above buffers.Small, so that every block counts.
const blockSize = 32 << 10

// Outbox is a connection to a client. Its writes can be kept for a slow peer, so that the writer does not wait,
// and they fail once the peer has taken nothing for too long. It sits below TLS, which cannot take a write that
// fails halfway.
type Outbox struct {
	*Conn
	buffering atomic.Bool
	draining  atomic.Bool  // a goroutine is writing the backlog, or has failed to
	stalled   atomic.Int64 // a time.Duration
	patience  atomic.Int64 // a time.Duration: how long a write waits for the peer to take a byte

	// These are the writer's own.
	keepsUp bool // the socket took all of the last write at once
	holding bool // see Hold
	held    []byte

	limit  int
	blocks *buffers.Store

	mu      sync.Mutex
	drained chan struct{} // closed when the draining goroutine ends
	backlog []buffers.Buffer
	waiting int // the bytes of the backlog and of the block that is being written
	err     error
}

// Init has o keep up to limit bytes for c, in blocks from a store that is shared with others.
// A peer that takes nothing for the time of patience is given up.
func (o *Outbox) Init(c *Conn, limit int, blocks *buffers.Store, patience time.Duration) {
	o.Conn = c
	o.limit = limit
	o.blocks = blocks
	o.patience.Store(int64(patience))
	c.giveUpAfter(patience)
}

// SetBuffering turns the keeping of writes on or off, and starts Stalled from zero.
func (o *Outbox) SetBuffering(on bool) {
	o.buffering.Store(on)
	o.stalled.Store(0)
}

// LosePatience shortens every wait for the peer from now on, and one that is under way.
func (o *Outbox) LosePatience(patience time.Duration) {
	o.patience.Store(int64(patience))
	_ = o.SetWriteDeadline(time.Now().Add(patience))
}

// Stalled is how long writes have waited because the backlog was full.
func (o *Outbox) Stalled() time.Duration { return time.Duration(o.stalled.Load()) }

// KeepsUp reports whether the socket took all of the last write at once.
func (o *Outbox) KeepsUp() bool { return o.keepsUp }

// Hold is for a writer that must never wait. Until Release, what the socket does not take at once is only set aside.
// That has no limit, so the writer must stop when KeepsUp is false.
func (o *Outbox) Hold() { o.holding = true }

// Release ends Hold, and writes what was set aside.
func (o *Outbox) Release() error {
	held := o.held
	o.holding = false
	o.held = nil
	if len(held) == 0 {
		return nil
	}
	_, err := o.Write(held)
	return err
}

// Write waits for the peer only if buffering is off or the backlog is full.
func (o *Outbox) Write(p []byte) (int, error) {
	written := 0
	o.keepsUp = false
	if !o.draining.Load() && len(o.held) == 0 {
		n, err := o.writeNow(p)
		if err != nil || n == len(p) {
			o.keepsUp = err == nil
			return n, err
		}
		written = n
	}
	if o.holding {
		o.held = append(o.held, p[written:]...)
		return len(p), nil
	}
	kept, err := o.keep(p[written:])
	written += kept
	if err != nil || written == len(p) {
		return written, err
	}
	start := time.Now()
	defer func() { o.stalled.Add(int64(time.Since(start))) }()
	if err := o.Flush(); err != nil {
		return written, err
	}
	n, err := o.writePatiently(p[written:])
	return written + n, err
}

// writeNow writes what the socket takes without waiting.
func (o *Outbox) writeNow(p []byte) (int, error) {
	const mostAtOnce = 256 << 10 // one call with megabytes would take milliseconds
	yielder := o.system.NewYielder()
	written := 0
	for {
		piece := p[written:min(written+mostAtOnce, len(p))]
		n, err := o.driver.tryWrite(piece)
		written += n
		if err != nil || n < len(piece) || written == len(p) {
			return written, err
		}
		yielder.Step()
	}
}

// writePatiently waits for as long as the peer makes progress. It waits in rounds, because the kernel wakes a
// writer only when much room is free, and a new round finds any room at all.
func (o *Outbox) writePatiently(p []byte) (int, error) {
	const rounds = 8
	written := 0
	lastProgress := time.Now()
	for {
		start := time.Now()
		patience := time.Duration(o.patience.Load())
		_ = o.SetWriteDeadline(start.Add(patience / rounds))
		if time.Duration(o.patience.Load()) != patience {
			continue // LosePatience came in between, and its deadline has just been overwritten
		}
		n, err := o.Conn.Conn.Write(p[written:])
		written += n
		if !IsTimeout(err) {
			return written, err
		}
		if n > 0 {
			lastProgress = time.Now()
		} else if start.Sub(lastProgress) >= patience {
			return written, err
		}
	}
}

// keep adds as much of p to the backlog as there is room for, and returns how much that was.
func (o *Outbox) keep(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// Only what waits already is held against the limit: one big event is no sign of a slow peer.
	if o.err != nil || !o.buffering.Load() || o.waiting >= o.limit {
		return 0, o.err
	}
	kept := 0
	yielder := o.system.NewYielder()
	for kept < len(p) && o.makeRoom() {
		last := &o.backlog[len(o.backlog)-1]
		n := min(len(p)-kept, blockSize-len(last.Data))
		last.Data = append(last.Data, p[kept:kept+n]...)
		kept += n
		yielder.Step()
	}
	o.waiting += kept
	if kept > 0 && !o.draining.Swap(true) {
		o.drained = make(chan struct{})
		go o.drain(o.drained)
	}
	return kept, nil
}

// makeRoom reports whether the backlog's last block can take a byte, after adding a block if need be.
func (o *Outbox) makeRoom() bool {
	if n := len(o.backlog); n > 0 && len(o.backlog[n-1].Data) < blockSize {
		return true
	}
	var block buffers.Buffer
	if !o.blocks.Grow(&block, blockSize) {
		return false
	}
	o.backlog = append(o.backlog, block)
	return true
}

func (o *Outbox) drain(drained chan struct{}) {
	defer close(drained)
	o.mu.Lock()
	defer o.mu.Unlock()
	yielder := o.system.NewYielder()
	for len(o.backlog) > 0 {
		block := o.backlog[0]
		o.backlog = o.backlog[1:]
		if o.err == nil {
			o.mu.Unlock()
			_, err := o.writePatiently(block.Data)
			yielder.Step()
			o.mu.Lock()
			o.err = err
		}
		o.waiting -= len(block.Data)
		o.blocks.Release(&block)
	}
	o.backlog = nil
	// After an error this stays set, so that no later write goes around the bytes that were lost.
	o.draining.Store(o.err != nil)
}

// Flush waits until all that was kept has been written.
func (o *Outbox) Flush() error {
	if !o.draining.Load() {
		return nil
	}
	o.mu.Lock()
	drained := o.drained
	o.mu.Unlock()
	<-drained
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}
