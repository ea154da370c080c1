package measure

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
)

// inflater decodes gzip as it arrives. The library wants to pull its input, and a transport pushes, so the library
// runs as a coroutine that yields when the input is used up.
type inflater struct {
	input   []byte
	pending bool // the input may still hold output
	partway bool // a member has begun and not ended
	yield   func([]byte) bool
	resume  func() ([]byte, bool)
	stop    func()
	err     error
}

func newInflater() *inflater {
	f := new(inflater)
	f.resume, f.stop = iter.Pull(f.run)
	return f
}

// feed gives f more input, which it uses until pending is false.
func (f *inflater) feed(p []byte) {
	f.input = p
	f.pending = true
}

// next returns the next piece of output, which is valid until the next call. It is empty when the input is used up.
func (f *inflater) next() ([]byte, error) {
	plain, _ := f.resume()
	if plain == nil {
		f.pending = false
		return nil, f.err
	}
	return plain, nil
}

// run is the coroutine.
func (f *inflater) run(yield func([]byte) bool) {
	f.yield = yield
	source := bufio.NewReader(f)
	buf := make([]byte, 16<<10)
	var member gzip.Reader
	f.err = member.Reset(source)
	for f.err == nil {
		// Left to itself, the reader would wait for another member before it gave the end of this one.
		member.Multistream(false)
		n, err := member.Read(buf)
		if n > 0 && !f.offer(buf[:n]) {
			return
		}
		if errors.Is(err, io.EOF) {
			f.partway = source.Buffered() > 0
			err = member.Reset(source)
		}
		f.err = err
	}
}

// offer yields, and reports whether the coroutine is to go on.
func (f *inflater) offer(plain []byte) bool {
	if f.yield != nil && !f.yield(plain) {
		f.yield = nil
	}
	return f.yield != nil
}

// Read is the library's source of input.
func (f *inflater) Read(p []byte) (int, error) {
	for len(f.input) == 0 {
		if !f.offer(nil) {
			return 0, io.ErrUnexpectedEOF
		}
	}
	n := copy(p, f.input)
	f.input = f.input[n:]
	f.partway = true
	return n, nil
}
