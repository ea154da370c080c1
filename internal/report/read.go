package report

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tokwire/tokwire/accounting"
)

const (
	batchBytes = 256 << 10
	// maxLine is many times the longest record at the default limit on arrivals.
	maxLine = 64 << 20
)

// Read calls each, in order, for every record in JSON Lines, plain or gzip. It returns how many other lines it skipped.
// Blank lines do not count. The records are the caller's to keep.
func Read(r io.Reader, each func(*accounting.Record) error) (skipped int, err error) {
	in, readErr := unwrap(r)
	// Parsing is most of the work, so a few batches are parsed at once.
	var parsing []chan batch
	for readErr == nil || len(parsing) > 0 {
		if readErr == nil && len(parsing) <= min(runtime.GOMAXPROCS(0), 8) {
			var lines []byte
			lines, readErr = readLines(in)
			parsed := make(chan batch, 1)
			parsing = append(parsing, parsed)
			go func() { parsed <- parseLines(lines) }()
			continue
		}
		b := <-parsing[0]
		parsing = parsing[1:]
		skipped += b.skipped
		for _, record := range b.records {
			if err := each(record); err != nil {
				return skipped, err
			}
		}
	}
	switch {
	case errors.Is(readErr, io.ErrUnexpectedEOF):
		return max(skipped, 1), nil // a cut gzip has lost something, even if the cut falls between two lines
	case errors.Is(readErr, io.EOF):
		return skipped, nil
	}
	return skipped, readErr
}

// unwrap undoes gzip, and the UTF-16 that PowerShell's > writes.
func unwrap(r io.Reader) (*bufio.Reader, error) {
	in := bufio.NewReaderSize(r, batchBytes)
	head, err := in.Peek(2)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(head) == "\x1f\x8b":
		plain, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(plain, batchBytes)
		head, _ = in.Peek(2) // gzip's errors persist, so the next read has this one
	}
	if string(head) == "\xff\xfe" || string(head) == "\xfe\xff" {
		in = bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), batchBytes)
	}
	return in, nil
}

// readLines reads a batch of whole lines. What goes beyond maxLine is dropped, so that the line is cut.
func readLines(in *bufio.Reader) ([]byte, error) {
	lines := make([]byte, 0, batchBytes+batchBytes/8)
	for {
		part, err := in.ReadSlice('\n')
		if len(lines) < maxLine {
			lines = append(lines, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) && (err != nil || len(lines) >= batchBytes) {
			return lines, err
		}
	}
}

type batch struct {
	records []*accounting.Record
	skipped int
}

func parseLines(lines []byte) (b batch) {
	for line := range bytes.SplitSeq(lines, []byte("\n")) {
		for line := range bytes.SplitSeq(line, []byte("\r")) {
			var whole bool
			if b.records, whole = parseLine(line, b.records); !whole {
				b.skipped++
			}
		}
	}
	return b
}
