//go:build !linux || !(amd64 || arm64)

package sock

// fastSystem has nothing to offer here.
type fastSystem struct{}

func newFastSystem() *fastSystem { return nil }

func (*fastSystem) drive(*Conn, bool) driver { return nil }

func (*fastSystem) close() {}
