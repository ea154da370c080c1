package sock

import (
	"errors"
	"time"
)

// maxAhead is how much of a pipelined request is read while watching. Past it, a peer's leaving is not seen.
const maxAhead = 64 << 10

// portable is the driver that needs only net.Conn.
type portable struct {
	conn     *Conn
	ahead    []byte        // read while watching
	aheadErr error         // what followed those bytes; a socket reports a reset only once
	watched  chan struct{} // closed when the watching goroutine ends
}

func (d *portable) read(p []byte) (int, error) {
	if d.hasAhead() {
		return d.readAhead(p)
	}
	return d.stamped(d.conn.Conn.Read(p))
}

func (d *portable) readNow(p []byte) (int, error) {
	if d.hasAhead() {
		return d.readAhead(p)
	}
	if d.conn.raw == nil {
		return 0, errors.ErrUnsupported
	}
	return d.stamped(receiveNow(d.conn.raw, p))
}

func (d *portable) hasAhead() bool { return len(d.ahead) > 0 || d.aheadErr != nil }

func (d *portable) readAhead(p []byte) (int, error) {
	if len(d.ahead) == 0 {
		return 0, d.aheadErr
	}
	n := copy(p, d.ahead)
	d.ahead = d.ahead[n:]
	return d.stamped(n, nil)
}

// stamped notes the time of a read, and passes its results on.
func (d *portable) stamped(n int, err error) (int, error) {
	if n > 0 {
		d.conn.stamp = Stamp{At: time.Now()}
	}
	return n, err
}

func (d *portable) pump(sink Sink) error { return d.conn.PumpThrough(d.conn, sink) }

func (*portable) joinLoop() bool { return false }

func (*portable) park(sink LoopSink, _ time.Time) { go sink.Returned(errors.ErrUnsupported) }

func (*portable) recall() {}

func (*portable) leaveLoop() {}

func (*portable) tryWrite([]byte) (int, error) { return 0, nil }

func (*portable) resetPace() {}

func (d *portable) watch(left func()) {
	d.unwatch()
	d.watched = make(chan struct{})
	go func() {
		defer close(d.watched)
		buf := make([]byte, 512)
		for d.aheadErr == nil {
			if len(d.ahead) >= maxAhead {
				return
			}
			n, err := d.conn.Conn.Read(buf)
			d.ahead = append(d.ahead, buf[:n]...)
			if IsTimeout(err) {
				return
			}
			d.aheadErr = err
		}
		left()
	}()
}

func (d *portable) unwatch() {
	if d.watched == nil {
		return
	}
	d.conn.Wake()
	<-d.watched
	d.watched = nil
	_ = d.conn.SetReadDeadline(time.Time{})
}

func (*portable) release() {}
