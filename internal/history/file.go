package history

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxZstdWindow bounds the memory that a file can ask for. The zstd command has the same limit, and --long stays within it.
const maxZstdWindow = 128 << 20

// file is a file of records, or standard input. A record is a JSON object, and the text around it is free: line ends,
// an array's punctuation, or a log's prefix.
type file struct {
	name   string
	stdin  io.Reader // nil for a file with a path
	isPipe bool      // it can be read only once
}

func (f *file) Name() string { return f.name }

func (f *file) read(_ choice, each takeBatch) error {
	in := f.stdin
	if in == nil {
		opened, err := os.Open(f.name)
		if err != nil {
			return err
		}
		defer opened.Close()
		in = opened
	}
	plain, err := decompress(in)
	if err != nil {
		return named(f.name, err)
	}
	defer plain.Close()
	objects := &splitter{in: transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), line: 1}
	for objects.err == nil {
		if err := each(objects.next()); err != nil {
			return err
		}
	}
	return named(f.name, objects.failure())
}

func decompress(r io.Reader) (io.ReadCloser, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	magic, err := in.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case err != nil:
		return io.NopCloser(bytes.NewReader(magic)), nil // a terminal would wait if it were read again
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(in)
	case string(magic) == zstdMagic, string(magic) == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(in), nil
}
