package history

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tokwire/tokwire/accounting"
)

// maxZstdWindow bounds the memory that a file can ask for. The zstd command has the same limit, and --long stays within it.
const maxZstdWindow = 128 << 20

// Read calls each, in order, for every record in r, in bounded memory. The records are the caller's to keep.
//
// A record is a JSON object, and the text around it is free: line ends, an array's punctuation, or a log's prefix.
// The input may be compressed with gzip or zstd. Lines that hold something else are counted in the result.
func Read(r io.Reader, each func(*accounting.Record) error) (Skips, error) {
	s, err := scan(objectsIn(r), choice{}, func(_ int, record *accounting.Record) error { return each(record) })
	return s.skips, err
}

func objectsIn(r io.Reader) batches {
	return func(yield func([]item, error) bool) {
		plain, err := decompress(r)
		if err != nil {
			yield(nil, err)
			return
		}
		defer plain.Close()
		objects := &splitter{in: transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), line: 1}
		for objects.err == nil {
			if batch := objects.next(); !yield(batch, objects.failure()) {
				return
			}
		}
	}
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
