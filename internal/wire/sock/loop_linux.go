//go:build amd64 || arm64

package sock

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A loop is one goroutine that pumps many steady streams. A goroutine for each would cost more: its stack takes
// memory, and has left the processor's cache by the time of the next event.
//
// A loop only reads, and calls the sink. At anything else it gives the stream back, on another goroutine.
// So waiting, deadlines and errors all stay with the stream's owner.

const loopEvents = unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET

// parking is the state of a stream that may be parked in a loop.
type parking struct {
	parked   atomic.Bool // the loop may read, and call the sink
	recalled atomic.Bool // recall has been called since the stream was last parked

	// The driver's fdMu guards the rest. A loop holds that for the whole of a turn.
	unread bool // bytes may wait of which the loop will not hear again, as it hears of each arrival only once
	sink   LoopSink
	loop   *epollSet // that the socket is in, or nil
	timer  *time.Timer
}

// newLoop returns nil if the system has no epoll set to give.
func newLoop() *epollSet {
	buf := make([]byte, SteadyRead)
	return newEpollSet(func(d *fast, events uint32) { d.takeTurn(events, buf) })
}

// takeTurn gives the sink what has come.
func (d *fast) takeTurn(events uint32, buf []byte) {
	if events != unix.EPOLLIN {
		d.hungUp.Store(true) // the close may have come with the last bytes, and then has no event of its own
	}
	d.fdMu.Lock()
	defer d.fdMu.Unlock()
	l := &d.parking
	l.unread = true
	for l.unread && l.parked.Load() {
		if !d.receive(d.fd, buf) {
			l.unread = false
			return
		}
		l.unread = d.mayHaveBytes(buf)
		if d.readErr != nil || !l.sink.Received(buf[:d.readN], d.conn.stamp) {
			d.unpark()
		}
	}
}

func (d *fast) joinLoop() bool {
	d.fdMu.Lock()
	defer d.fdMu.Unlock()
	if d.closed || d.parking.loop != nil {
		return !d.closed
	}
	loop := emptiest(d.conn.system.fast.loops)
	if loop == nil || !loop.add(d, loopEvents) {
		return false
	}
	d.parking.loop = loop
	return true
}

func emptiest(loops []*epollSet) (best *epollSet) {
	for _, loop := range loops {
		if best == nil || loop.size() < best.size() {
			best = loop
		}
	}
	return best
}

func (d *fast) leaveLoop() {
	d.fdMu.Lock()
	defer d.fdMu.Unlock()
	if d.parking.loop != nil && !d.closed {
		d.parking.loop.remove(d)
		d.parking.loop = nil
	}
}

func (d *fast) park(sink LoopSink, deadline time.Time) {
	d.fdMu.Lock()
	defer d.fdMu.Unlock()
	l := &d.parking
	l.sink = sink
	d.readErr = nil
	// This is set before recalled is checked, so that a recall cannot fall between the two.
	l.parked.Store(true)
	if l.recalled.Swap(false) || d.closed || l.loop == nil {
		d.unpark()
		return
	}
	if !deadline.IsZero() {
		l.timer = time.AfterFunc(time.Until(deadline), d.unpark)
	}
	if l.unread {
		l.loop.remind(d, loopEvents)
	}
}

// recall unparks the stream, now or when it is next parked. It takes no lock, since a sink may call it.
func (d *fast) recall() {
	d.parking.recalled.Store(true)
	d.unpark()
}

func (d *fast) unpark() {
	if d.parking.parked.Swap(false) {
		d.conn.system.fast.workers.giveBack(d)
	}
}

// giveBack waits for a turn that is under way, and then tells the sink.
func (d *fast) giveBack() {
	d.fdMu.Lock()
	l := &d.parking
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	sink := l.sink
	l.sink = nil
	readErr := d.readErr
	d.fdMu.Unlock()
	sink.Returned(readErr)
}
