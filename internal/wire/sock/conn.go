// Package sock moves bytes on sockets: reads that know when their bytes came, writes that need not wait,
// and notice of a peer that has left. Linux has a fast driver, and every system has the portable one.
//
// A read deadline here ends only the waiting. Bytes that have come are read even after it has passed, so that a
// pause of this process is never taken for the peer's silence.
package sock

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Stamp says when the bytes of a read reached the machine.
type Stamp struct {
	At     time.Time
	Lag    time.Duration // how long they then waited to be read
	Kernel bool          // if false, At is when the read returned
	More   bool          // further bytes are waiting, and Pump gives them at once
}

// Sink takes the bytes of one read, which it must not keep, and says whether it wants more.
type Sink interface {
	Received(p []byte, at Stamp) (more bool)
}

// LoopSink is a Sink for a loop. Its Received must not wait, take long or panic, and it should have enough after
// a read of SteadyRead bytes.
type LoopSink interface {
	Sink
	// Returned is called on a goroutine of its own once the connection is unparked, with the error of a read that failed.
	Returned(readErr error)
}

// driver is all that differs between systems. Conn's methods describe them.
type driver interface {
	// read and readNow set Conn.stamp.
	read(p []byte) (int, error)
	readNow(p []byte) (int, error)
	pump(Sink) error
	joinLoop() bool
	park(sink LoopSink, deadline time.Time)
	recall()
	leaveLoop()
	// tryWrite writes what fits without waiting.
	tryWrite(p []byte) (int, error)
	resetPace()
	watch(left func())
	unwatch()
	release()
}

// System holds what connections share.
type System struct {
	readBuffers sync.Pool
	fast        *fastSystem // nil where there is none, or it is not wanted
}

const (
	bufferSize = 64 << 10
	// SteadyRead is the most that a loop reads of one stream at a time.
	SteadyRead = 8 << 10
)

// NewSystem returns a system that uses the fast driver where it can, unless told to be portable.
func NewSystem(portable bool) *System {
	s := &System{readBuffers: sync.Pool{New: func() any { return new([bufferSize]byte) }}}
	if !portable {
		s.fast = newFastSystem()
	}
	return s
}

// Loops returns how many loops s has for steady streams. Each takes a descriptor.
func (s *System) Loops() int { return s.fast.loopCount() }

// Close releases s, once its connections are closed.
func (s *System) Close() { s.fast.close() }

// Conn is a connection. One goroutine may read while another writes.
type Conn struct {
	net.Conn
	system      *System
	driver      driver
	stamp       Stamp           // of the last read
	hasDeadline atomic.Bool     // a read deadline may be set
	halfClosed  atomic.Bool     // CloseWrite has been called
	raw         syscall.RawConn // nil if the connection is not a socket
}

// Wrap takes over c. With stamped, its reads ask the kernel for their times.
func (s *System) Wrap(c net.Conn, stamped bool) *Conn {
	raw := rawSocket(c)
	if conn := s.fast.drive(s, c, raw, stamped); conn != nil {
		return conn
	}
	conn := &Conn{Conn: c, system: s, raw: raw}
	conn.driver = &portable{conn: conn}
	return conn
}

// rawSocket returns nil unless c is a bare socket. A wrapper may have a socket's methods too, but using its
// descriptor would go around its own Read, Write and Close.
func rawSocket(c net.Conn) (raw syscall.RawConn) {
	switch socket := c.(type) {
	case *net.TCPConn:
		raw, _ = socket.SyscallConn()
	case *net.UnixConn:
		raw, _ = socket.SyscallConn()
	}
	return raw
}

// IsTimeout reports whether a read or a write ended because it would have had to wait longer.
func IsTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// Read waits for bytes. After the deadline it still returns those that have come.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.driver.read(p)
	if n == 0 && c.raw != nil && IsTimeout(err) {
		return c.driver.readNow(p)
	}
	return n, err
}

// ReadNow is Read without any waiting: if nothing has come, it times out. Where the system cannot tell,
// it fails with errors.ErrUnsupported.
func (c *Conn) ReadNow(p []byte) (int, error) { return c.driver.readNow(p) }

// Pump gives each read to sink, until that has enough or a read fails. A deadline ends it as it ends a read,
// and it may time out early: the caller checks its own reasons, sets the deadline again and goes on.
func (c *Conn) Pump(sink Sink) error { return c.driver.pump(sink) }

// JoinLoop readies c for Park until LeaveLoop, and reports whether it could. It may be called again.
func (c *Conn) JoinLoop() bool { return c.driver.joinLoop() }

// Park has c pumped by its loop, a goroutine that many connections share. It does not wait. It is unparked when sink
// has enough, a read fails, Wake or Close is called, or the deadline passes, if that is not zero. It may end early.
// Bytes may still wait to be read when it ends.
func (c *Conn) Park(sink LoopSink, deadline time.Time) { c.driver.park(sink, deadline) }

// LeaveLoop undoes JoinLoop, if that was called.
func (c *Conn) LeaveLoop() { c.driver.leaveLoop() }

// PumpThrough is Pump for a reader that sits on c, as TLS does. The times are still those of c's reads.
func (c *Conn) PumpThrough(r io.Reader, sink Sink) error {
	// A stream that waits holds its buffer, so it gets a big one only when it has shown a need.
	buf := make([]byte, 2<<10)
	yielder := c.system.NewYielder()
	for {
		n, err := r.Read(buf)
		c.stamp.More = false // what waits may be half a TLS record
		if n > 0 && !sink.Received(buf[:n], c.stamp) {
			return nil
		}
		if err != nil {
			return err
		}
		if n >= SteadyRead {
			yielder.Step()
		}
		if n == len(buf) && n < bufferSize {
			buf = make([]byte, min(4*n, bufferSize))
		}
	}
}

// ResetPace says that the next bytes are a new response, whose pace owes nothing to the last one's.
func (c *Conn) ResetPace() { c.driver.resetPace() }

// Watch has left called once if the peer closes or half-closes before Unwatch. Nobody may read in between,
// and what the peer sends is kept for later reads. left must not block. With the portable driver, Wake or a read
// deadline ends the watch too, and Unwatch clears the deadline.
func (c *Conn) Watch(left func()) { c.driver.watch(left) }

// Unwatch ends a Watch, if there is one. Its function is not running when this returns.
func (c *Conn) Unwatch() { c.driver.unwatch() }

// Broken reports whether the peer has reset the connection, or the kernel has given up on it. Unlike Watch,
// it sees past bytes that wait to be read, and does not count a close in good order.
// A connection that is no socket can tell by a method of the same name.
func (c *Conn) Broken() bool {
	if c.raw != nil {
		return c.isBroken()
	}
	other, ok := c.Conn.(interface{ Broken() bool })
	return ok && other.Broken()
}

// SetReadDeadline costs nothing when there is no deadline to clear, as for most requests.
func (c *Conn) SetReadDeadline(t time.Time) error {
	if t.IsZero() {
		if !c.hasDeadline.Swap(false) {
			return nil
		}
		return c.Conn.SetReadDeadline(t)
	}
	err := c.Conn.SetReadDeadline(t)
	c.hasDeadline.Store(true) // afterwards, so that a concurrent clearing cannot leave it false
	return err
}

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetWriteDeadline(t), c.SetReadDeadline(t))
}

// Write tries the driver first, which spares the runtime's bookkeeping for a call that may block.
func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.driver.tryWrite(p)
	if err != nil || n == len(p) {
		return n, err
	}
	rest, err := c.Conn.Write(p[n:])
	return n + rest, err
}

// longAgo is a deadline that has passed.
func longAgo() time.Time { return time.Unix(1, 0) }

// Wake ends a read that waits, as a deadline would. It also unparks c, now or when it is next parked.
func (c *Conn) Wake() {
	_ = c.SetReadDeadline(longAgo())
	c.driver.recall()
}

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		c.halfClosed.Store(true)
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close closes the connection. It may be called again, and from any goroutine but a Sink's.
func (c *Conn) Close() error {
	c.driver.release()
	return c.Conn.Close()
}

// Reset closes the connection so that the peer's read fails and does not just end. Only TCP can do that.
func (c *Conn) Reset() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = c.Close()
}
