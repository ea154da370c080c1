//go:build amd64 || arm64

package sock

import (
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fast is the driver that reads and writes with raw system calls. The sockets never block, so the runtime need not
// be told of the calls.
//
// A relayed event costs one wake-up, one read and one write. There is no second read to find the socket empty,
// and no buffer is held between reads.
type fast struct {
	// With hundreds of streams, each object on an event's path is a cache miss. So the Conn is part of its driver.
	conn Conn

	// fdMu keeps the descriptor open during a call that goes around the runtime.
	fdMu    sync.Mutex
	fd      uintptr
	id      int32 // tells this socket from others that have had its descriptor
	closed  bool
	parking parking

	stamped     bool        // the kernel gives receive timestamps
	mayHaveMore bool        // the last read was cut short on purpose, so the socket may not be empty
	hungUp      atomic.Bool // the peer has closed, half-closed or reset
	sink        Sink
	readN       int // with readErr, the result of the last receive
	readErr     error
	clock       clock
	pace        pace
	cuts        []int // the sizes of the next reads, while catching up

	// These are made once, so that a call allocates nothing.
	pumpFunc, readFunc func(fd uintptr) bool
	wakeFunc           func()
	readInto           []byte
	cutRoom            [8]int // holds cuts, unless there are more

	watchMu sync.Mutex // held while left runs
	left    func()     // what Watch was given, or nil
}

// drive returns nil if c cannot have the fast driver.
func (s *fastSystem) drive(system *System, c net.Conn, raw syscall.RawConn, stamped bool) *Conn {
	if s == nil || raw == nil {
		return nil
	}
	d := &fast{conn: Conn{Conn: c, system: system, raw: raw}, id: s.lastID.Add(1)}
	d.conn.driver = d
	d.pumpFunc = d.pumpFD
	d.readFunc = d.readFD
	d.wakeFunc = d.conn.Wake
	_, isTCP := c.(*net.TCPConn)
	added := false
	err := raw.Control(func(fd uintptr) {
		d.fd = fd
		added = s.hangUps.add(d, unix.EPOLLRDHUP|unix.EPOLLONESHOT)
		if stamped && isTCP {
			d.stamped = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) == nil
			d.clock.start(time.Now())
			d.resetPace()
		}
	})
	if err != nil || !added {
		return nil
	}
	return &d.conn
}

func (d *fast) release() {
	d.fdMu.Lock()
	defer d.fdMu.Unlock()
	d.closed = true
	d.conn.system.fast.hangUps.forget(d)
	if d.parking.loop != nil {
		d.parking.loop.forget(d)
		d.unpark()
	}
}

func (d *fast) resetPace() { d.pace = pace{last: time.Now().UnixNano()} }

func (s *System) borrowBuffer() *[bufferSize]byte {
	buf, _ := s.readBuffers.Get().(*[bufferSize]byte)
	return buf
}

// recvmsg returns the receive timestamp of the last byte too, or 0.
func recvmsg(fd uintptr, p []byte, flags uintptr) (n int, nanos int64, errno syscall.Errno) {
	var control struct {
		unix.Cmsghdr
		time unix.Timespec
	}
	iov := unix.Iovec{Base: unsafe.SliceData(p), Len: uint64(len(p))}
	msg := unix.Msghdr{Iov: &iov, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control)), Controllen: uint64(unsafe.Sizeof(control))}
	r, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&msg)), flags)
	if control.Level == unix.SOL_SOCKET && control.Type == unix.SCM_TIMESTAMPNS {
		nanos = control.time.Nano()
	}
	return int(r), nanos, errno
}

// receive reads once, and leaves the result in readN, readErr and the Conn's stamp.
// It returns false if there is nothing yet.
func (d *fast) receive(fd uintptr, p []byte) (ready bool) {
	var (
		now   time.Time
		n     int
		nanos int64
		errno syscall.Errno
	)
	if d.stamped {
		now = time.Now()
		if len(d.cuts) == 0 && d.pace.late(now.UnixNano()) {
			// A peek takes the socket's error, and a read after it would find a clean end. So that error is kept.
			errno = d.planCatchUp(fd)
		}
	}
	if len(d.cuts) > 0 {
		p = p[:min(len(p), d.cuts[0])]
	}
	if errno == 0 {
		n, nanos, errno = recvmsg(fd, p, 0)
	}
	d.readN = 0
	d.readErr = nil
	d.mayHaveMore = false
	switch {
	case errno == unix.EAGAIN:
		return false
	case errno != 0:
		d.readErr = os.NewSyscallError("read", errno)
	case n == 0:
		d.readErr = io.EOF
	case nanos != 0:
		d.readN = n
		d.pace.arrived(nanos)
		d.conn.stamp = d.clock.stamp(now, nanos)
	default:
		d.readN = n
		d.conn.stamp = Stamp{At: time.Now()}
	}
	if len(d.cuts) > 0 {
		d.advanceCuts()
	}
	return true
}

// advanceCuts counts the last read against the plan for catching up.
func (d *fast) advanceCuts() {
	d.cuts[0] -= d.readN
	if d.cuts[0] == 0 {
		d.cuts = d.cuts[1:]
	}
	d.conn.stamp.More = len(d.cuts) > 0
	// The last cut is followed by a read of whatever has come since, which may find nothing.
	d.mayHaveMore = true
}

// planCatchUp looks at what waits. If that came at different times, it is to be read an event at a time,
// since a read gets only the timestamp of its last packet. Packets that the kernel has merged stay merged.
func (d *fast) planCatchUp(fd uintptr) syscall.Errno {
	buf := d.conn.system.borrowBuffer()
	defer d.conn.system.readBuffers.Put(buf)
	n, last, errno := recvmsg(fd, buf[:], unix.MSG_PEEK)
	if errno != 0 {
		return errno
	}
	isFlood := n == bufferSize // not worth a read for each event
	if isFlood || eventLength(buf[:n]) == n {
		return 0
	}
	_, first, _ := recvmsg(fd, buf[:1], unix.MSG_PEEK)
	if time.Duration(last-first) <= sameTime {
		return 0
	}
	d.cuts = d.cutRoom[:0]
	for rest := buf[:n]; len(rest) > 0; {
		length := eventLength(rest)
		d.cuts = append(d.cuts, length)
		rest = rest[length:]
	}
	return 0
}

func (d *fast) pump(sink Sink) error {
	// A close that comes with the last bytes makes no wake-up of its own, and the read that would find it is
	// the one that we save. So the watcher wakes us.
	d.sink = sink
	d.setWatcher(d.wakeFunc)
	err := d.conn.raw.Read(d.pumpFunc)
	d.unwatch()
	if IsTimeout(err) && d.pumpNow() {
		err = nil
	}
	d.sink = nil
	if err != nil {
		return err
	}
	return d.readErr
}

// pumpNow gives the sink what has come, whatever the deadline. It reports whether that ends the pumping.
func (d *fast) pumpNow() (done bool) {
	_ = d.conn.raw.Control(func(fd uintptr) { done = d.pumpFD(fd) }) // a closed connection has nothing to give
	return done
}

func (d *fast) pumpFD(fd uintptr) (done bool) {
	buf := d.conn.system.borrowBuffer()
	yielder := d.conn.system.NewYielder()
	for d.receive(fd, buf[:]) {
		done = d.readErr != nil || !d.sink.Received(buf[:d.readN], d.conn.stamp)
		if done || !d.mayHaveBytes(buf[:]) {
			break
		}
		if !d.conn.stamp.More { // or else the sink may have bytes that it has yet to pass on
			yielder.Step()
		}
	}
	d.conn.system.readBuffers.Put(buf)
	return done
}

// mayHaveBytes reports whether another read could find something, after one into buf.
func (d *fast) mayHaveBytes(buf []byte) bool {
	return d.readN == len(buf) || d.mayHaveMore || d.hungUp.Load()
}

func (d *fast) read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	d.readInto = p
	err := d.conn.raw.Read(d.readFunc)
	d.readInto = nil
	if err != nil {
		return 0, err
	}
	return d.readN, d.readErr
}

func (d *fast) readFD(fd uintptr) bool { return d.receive(fd, d.readInto) }

func (d *fast) readNow(p []byte) (int, error) {
	d.fdMu.Lock()
	defer d.fdMu.Unlock()
	switch {
	case d.closed:
		return 0, net.ErrClosed
	case len(p) == 0:
		return 0, nil
	case !d.receive(d.fd, p):
		return 0, os.ErrDeadlineExceeded
	}
	return d.readN, d.readErr
}

func (d *fast) tryWrite(p []byte) (int, error) {
	d.fdMu.Lock()
	defer d.fdMu.Unlock()
	if d.closed {
		return 0, net.ErrClosed
	}
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, d.fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN:
		return 0, nil
	}
	return 0, os.NewSyscallError("write", errno)
}

func (d *fast) watch(left func()) {
	d.setWatcher(left)
	if d.hungUp.Load() {
		d.hangUp()
	}
}

func (d *fast) unwatch() { d.setWatcher(nil) }

// setWatcher is watch for what happens from now on.
func (d *fast) setWatcher(left func()) {
	d.watchMu.Lock()
	d.left = left
	d.watchMu.Unlock()
}

// hangUp notes that the peer has left, and tells the watcher.
func (d *fast) hangUp() {
	d.hungUp.Store(true)
	d.watchMu.Lock()
	defer d.watchMu.Unlock()
	if d.left != nil {
		d.left()
		d.left = nil
	}
}
