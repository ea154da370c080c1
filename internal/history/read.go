package history

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tokwire/tokwire/accounting"
)

const (
	// maxDecoders bounds how many batches are decoded at once.
	maxDecoders = 8
	// maxZstdWindow bounds the memory that a file can ask for. The zstd command has the same limit, and --long stays within it.
	maxZstdWindow = 128 << 20
)

// Read calls each, in order, for every record in r, in bounded memory. The records are the caller's to keep.
//
// A record is a JSON object, and the text around it is free: line ends, an array's punctuation, or a log's prefix.
// The input may be compressed with gzip or zstd. Lines that hold something else are counted in the result.
func Read(r io.Reader, each func(*accounting.Record) error) (Skips, error) {
	plain, err := decompress(r)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	objects := newSplitter(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)))

	// Decoding is most of the work, so it runs ahead on other cores.
	ahead := min(runtime.GOMAXPROCS(0), maxDecoders)
	var decoding []chan []item
	var skips Skips
	for {
		for len(decoding) <= ahead && objects.err == nil {
			batch := objects.next()
			decoded := make(chan []item, 1)
			decoding = append(decoding, decoded)
			go func() { decoded <- decodeAll(batch) }()
		}
		if len(decoding) == 0 {
			return skips, objects.failure()
		}
		if err := deliver(<-decoding[0], &skips, each); err != nil {
			return skips, err
		}
		decoding = decoding[1:]
	}
}

func deliver(batch []item, skips *Skips, each func(*accounting.Record) error) error {
	for _, it := range batch {
		if it.err != nil {
			skips.add(it.err, it.line)
		} else if err := each(it.record); err != nil {
			return err
		}
	}
	return nil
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
