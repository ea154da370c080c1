package proxy

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
)

// inflater decodes gzip as it arrives. The library wants to pull its input, and the relay pushes,
// so it runs as a coroutine that yields when the input is used up.
type inflater struct {
	input []byte
	yield func([]byte) bool
	next  func() ([]byte, bool)
	stop  func()
	err   error
}

func newInflater() *inflater {
	f := new(inflater)
	f.next, f.stop = iter.Pull(f.run)
	return f
}

// feed gives emit all that p completes.
func (f *inflater) feed(p []byte, emit func([]byte)) error {
	for f.input = p; ; {
		plain, _ := f.next()
		if plain == nil {
			return f.err
		}
		emit(plain)
	}
}

func (f *inflater) run(yield func([]byte) bool) {
	f.yield = yield
	source, buf := bufio.NewReader(f), make([]byte, 16<<10)
	var member gzip.Reader
	for f.err = member.Reset(source); f.err == nil; {
		// Left to itself it would wait for another member before giving the end of this one.
		member.Multistream(false)
		n, err := member.Read(buf)
		if n > 0 && !f.offer(buf[:n]) {
			return
		}
		if errors.Is(err, io.EOF) {
			err = member.Reset(source)
		}
		f.err = err
	}
}

// offer yields, unless the coroutine has been stopped.
func (f *inflater) offer(plain []byte) bool {
	if f.yield != nil && !f.yield(plain) {
		f.yield = nil
	}
	return f.yield != nil
}

func (f *inflater) Read(p []byte) (int, error) {
	for len(f.input) == 0 {
		if !f.offer(nil) {
			return 0, io.ErrUnexpectedEOF
		}
	}
	n := copy(p, f.input)
	f.input = f.input[n:]
	return n, nil
}
