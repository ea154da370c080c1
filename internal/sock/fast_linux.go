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

// fast reads and writes with raw system calls. The sockets never block, so the runtime need not be told.
//
// A relayed event costs one wake-up, one read and one write. There is no second read to find the socket empty,
// and no buffer is held between reads.
type fast struct {
	conn *Conn
	raw  syscall.RawConn
	id   int32

	// The callbacks are made once, and take their arguments here, so that a call allocates nothing.
	pumpFunc, readFunc, quietFunc, writeFunc func(fd uintptr) bool
	wakeFunc                                 func()
	sink                                     Sink
	in, out                                  []byte
	readN, wroteN                            int
	readErr, writeErr                        error

	stamped bool
	clock   clock

	hungUp atomic.Bool
	mu     sync.Mutex
	left   func()
}

func (s *fastSystem) drive(c *Conn, stamped bool) driver {
	sc, ok := c.Conn.(syscall.Conn)
	if s == nil || !ok {
		return nil
	}
	raw, err := sc.SyscallConn()
	if err != nil {
		return nil
	}
	d := &fast{conn: c, raw: raw}
	d.pumpFunc, d.readFunc, d.quietFunc, d.writeFunc, d.wakeFunc = d.pumpFD, d.readFD, d.quietFD, d.writeFD, c.Wake
	_, tcp := c.Conn.(*net.TCPConn)
	added := false
	err = raw.Control(func(fd uintptr) {
		if added = s.add(int(fd), d); stamped && tcp {
			d.stamped = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) == nil
			d.clock.start(time.Now())
		}
	})
	if err != nil || !added {
		return nil
	}
	return d
}

func (d *fast) release() { d.conn.system.fast.remove(d) }

// receive reads once. It returns false if there is nothing yet.
func (d *fast) receive(fd uintptr, p []byte) (ready bool) {
	var control struct {
		unix.Cmsghdr
		time unix.Timespec
	}
	iov := unix.Iovec{Base: unsafe.SliceData(p), Len: uint64(len(p))}
	msg := unix.Msghdr{Iov: &iov, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control)), Controllen: uint64(unsafe.Sizeof(control))}
	n, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&msg)), 0)
	d.readN, d.readErr = 0, nil
	switch {
	case errno == unix.EAGAIN:
		return false
	case errno != 0:
		d.readErr = os.NewSyscallError("read", errno)
	case n == 0:
		d.readErr = io.EOF
	case control.Level == unix.SOL_SOCKET && control.Type == unix.SCM_TIMESTAMPNS:
		d.readN, d.conn.stamp = int(n), d.clock.stamp(control.time.Nano())
	default:
		d.readN, d.conn.stamp = int(n), Stamp{At: time.Now()}
	}
	return true
}

func (d *fast) pump(sink Sink) error {
	// A close that comes with the last bytes makes no wake-up of its own, and the read that would find it is
	// the one that we save. So the watcher wakes us.
	d.sink = sink
	d.watchFrom(d.wakeFunc)
	err := d.raw.Read(d.pumpFunc)
	d.unwatch()
	if d.sink = nil; err != nil {
		return err
	}
	return d.readErr
}

func (d *fast) pumpFD(fd uintptr) (done bool) {
	buffers := &d.conn.system.buffers
	buf, _ := buffers.Get().(*[bufferSize]byte)
	for again := true; again && d.receive(fd, buf[:]); {
		done = d.readErr != nil || !d.sink.Received(buf[:d.readN], d.conn.stamp)
		again = !done && (d.readN == bufferSize || d.hungUp.Load())
	}
	buffers.Put(buf)
	return done
}

func (d *fast) read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	d.in = p
	err := d.raw.Read(d.readFunc)
	if d.in = nil; err != nil {
		return 0, err
	}
	return d.readN, d.readErr
}

func (d *fast) readFD(fd uintptr) bool { return d.receive(fd, d.in) }

func (d *fast) quiet() bool {
	return !d.hungUp.Load() && d.raw.Read(d.quietFunc) == nil && d.readN == 0 && d.readErr == nil
}

func (d *fast) quietFD(fd uintptr) bool {
	var one [1]byte
	d.receive(fd, one[:])
	return true
}

func (d *fast) tryWrite(p []byte) (int, error) {
	d.out = p
	err := d.raw.Write(d.writeFunc)
	if d.out = nil; err != nil {
		return 0, err
	}
	return d.wroteN, d.writeErr
}

func (d *fast) writeFD(fd uintptr) bool {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd,
		uintptr(unsafe.Pointer(unsafe.SliceData(d.out))), uintptr(len(d.out)), unix.MSG_NOSIGNAL, 0, 0)
	d.wroteN, d.writeErr = 0, nil
	if errno == 0 {
		d.wroteN = int(n)
	} else if errno != unix.EAGAIN {
		d.writeErr = os.NewSyscallError("write", errno)
	}
	return true
}

func (d *fast) watch(left func()) {
	if d.watchFrom(left); d.hungUp.Load() {
		d.hangUp()
	}
}

// watchFrom is watch for what happens from now on.
func (d *fast) watchFrom(left func()) {
	d.mu.Lock()
	d.left = left
	d.mu.Unlock()
}

func (d *fast) unwatch() { d.watchFrom(nil) }

func (d *fast) hangUp() {
	d.hungUp.Store(true)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left != nil {
		d.left()
		d.left = nil
	}
}
