package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
)

// listenFor binds the address of a flag. Its error names the flag, the cause and the fix.
func listenFor(flag, addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil || strings.Contains(addr, "/") {
		return nil, fmt.Errorf("%s %q is not an address: use host:port, or :port for every interface", flag, addr)
	}
	ln, err := net.Listen("tcp", addr)
	const windowsAddrInUse = syscall.Errno(10048)
	switch {
	case err == nil:
		return ln, nil
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, windowsAddrInUse):
		return nil, fmt.Errorf("%s is already in use: stop what listens there, or choose another address with %s", addr, flag)
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("this user may not listen on %s: choose a port above 1023 with %s", addr, flag)
	}
	return nil, fmt.Errorf("%w: give %s an address of this machine", err, flag)
}

// serveOn hands a new listener to start, and returns its address.
func serveOn(flag, addr string, start func(net.Listener) error) (net.Addr, error) {
	ln, err := listenFor(flag, addr)
	if err != nil {
		return nil, err
	}
	if err := start(ln); err != nil {
		ln.Close()
		return nil, err
	}
	return ln.Addr(), nil
}

// oneLineOf is for the errors of libraries that use several.
func oneLineOf(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
