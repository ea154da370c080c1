//go:build linux

package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http/httputil"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// instant is nanoseconds on the wall clock, which is the clock of the kernel's receive times.
type instant int64

func now() instant                            { return instant(time.Now().UnixNano()) }
func (t instant) sub(u instant) time.Duration { return time.Duration(t - u) }

// stampedConn remembers when the bytes of its last read reached the machine.
type stampedConn struct {
	net.Conn
	raw      syscall.RawConn
	received instant
	control  [64]byte
}

func stamp(conn net.Conn) (*stampedConn, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, err
	}
	return &stampedConn{Conn: conn, raw: raw}, nil
}

// askForStamps is the Control of a dialer or a listener. It runs before any byte can come.
func askForStamps(_, _ string, raw syscall.RawConn) (err error) {
	closed := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS_NEW, 1)
	})
	return errors.Join(closed, err)
}

func (c *stampedConn) Read(p []byte) (n int, err error) {
	var controlSize int
	waitErr := c.raw.Read(func(fd uintptr) bool {
		n, controlSize, _, _, err = unix.Recvmsg(int(fd), p, c.control[:], 0)
		return !errors.Is(err, unix.EAGAIN)
	})
	switch {
	case waitErr != nil:
		return 0, waitErr
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	case controlSize == 0: // the kernel takes a moment to start stamping
		c.received = now()
	default:
		ts := c.control[unix.CmsgLen(0):]
		c.received = instant(binary.NativeEndian.Uint64(ts)*1e9 + binary.NativeEndian.Uint64(ts[8:]))
	}
	return n, nil
}

// readBody passes use an HTTP body that has this length, or is chunked if that is -1. use must read all of it.
func readBody(r *bufio.Reader, length int, use func(io.Reader) error) error {
	if length != -1 {
		body := &io.LimitedReader{R: r, N: int64(max(length, 0))}
		if err := use(body); err != nil || body.N == 0 {
			return err
		}
		return io.ErrUnexpectedEOF
	}
	if err := use(httputil.NewChunkedReader(r)); err != nil {
		return err
	}
	_, err := r.Discard(len("\r\n"))
	return err
}
