package report

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/segmentio/encoding/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tokwire/tokwire/accounting"
)

const (
	// maxLine is many times the longest record at the default limit on arrivals.
	maxLine = 64 << 20
	// maxFigure, 30 years in milliseconds, is beyond any time, count or rate, and keeps sums finite.
	maxFigure = 1e12
)

// Read calls each for every record in JSON Lines, plain or gzip, and returns how many other lines it skipped.
// Blank lines do not count. The records are the caller's to keep.
func Read(r io.Reader, each func(*accounting.Record) error) (skipped int, err error) {
	in, err := unwrap(r)
	if err != nil {
		return 0, err
	}
	var line []byte
	var d decoder
	for err == nil {
		line, err = readLine(in, line[:0])
		record, whole := d.line(line)
		// A compressed file that was cut has lost something, even if the cut falls between two lines.
		if !whole || errors.Is(err, io.ErrUnexpectedEOF) {
			skipped++
		}
		if record != nil {
			if err := each(record); err != nil {
				return skipped, err
			}
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return skipped, nil
	}
	return skipped, err
}

// unwrap undoes gzip, and the UTF-16 that PowerShell's > writes.
func unwrap(r io.Reader) (*bufio.Reader, error) {
	const size = 256 << 10
	in := bufio.NewReaderSize(r, size)
	head, err := in.Peek(2)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(head) == "\x1f\x8b":
		plain, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(plain, size)
		head, _ = in.Peek(2) // gzip's errors persist, so the next read has this one
	}
	if string(head) == "\xff\xfe" || string(head) == "\xfe\xff" {
		in = bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), size)
	}
	return in, nil
}

// readLine appends the next line to line. What goes beyond maxLine is dropped, so that the line fails to parse.
func readLine(in *bufio.Reader, line []byte) ([]byte, error) {
	for {
		part, err := in.ReadSlice('\n')
		if len(line) < maxLine {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// decoder keeps its room for arrivals from one record to the next.
type decoder struct{ arrivals [][3]float64 }

// line returns the line's record, if it has one, and whether nothing was lost.
func (d *decoder) line(line []byte) (r *accounting.Record, whole bool) {
	line = bytes.Trim(line, " \t\r\n,[]\ufeff") // commas and brackets, for the lines of a JSON array
	if len(line) == 0 {
		return nil, true
	}
	// Log collectors put a time or a container's name first.
	start := bytes.IndexByte(line, '{')
	if start < 0 {
		return nil, false
	}
	if r := d.record(line[start:]); r != nil {
		return r, true
	}
	// A proxy that was killed in mid-line appends its next record to that line.
	if next := bytes.LastIndex(line, []byte(`{"v":`)); next > start {
		return d.record(line[next:]), false
	}
	return nil, false
}

func (d *decoder) record(data []byte) *accounting.Record {
	// Arrivals are most of a file. As plain arrays they parse several times faster than through their own method.
	var stored struct {
		accounting.Record
		Arrivals [][3]float64 `json:"arrivals"`
	}
	stored.Arrivals = d.arrivals[:0]
	err := json.Unmarshal(data, &stored)
	d.arrivals = stored.Arrivals
	defer clear(d.arrivals)
	r := &stored.Record
	if err != nil || !plausible(r) {
		return nil
	}
	if len(stored.Arrivals) > 0 {
		r.Arrivals = make([]accounting.Arrival, len(stored.Arrivals))
	}
	for i, a := range stored.Arrivals {
		if !inRange(&a[0], &a[1], &a[2]) {
			return nil
		}
		r.Arrivals[i] = accounting.Arrival{Ms: a[0], Tokens: int(a[1]), Choice: int(a[2])}
	}
	return r
}

// plausible tells a record from a log line, which may have a v and a time too, and from one that was damaged.
func plausible(r *accounting.Record) bool {
	return r.V >= 1 && r.Outcome != "" && r.Time.Year() >= 1970 && r.Time.Year() < 2200 &&
		inRange(r.PromptTokens, r.CachedTokens, r.OutputTokens, r.ReasoningTokens, &r.ITLCount) &&
		inRange(r.ProxyMs, r.TTFTMs, r.FirstContentMs, r.DecodeMs, r.DurationMs, r.DecodeTPS, r.MaxGapMs)
}

func inRange[T int | float64](values ...*T) bool {
	for _, v := range values {
		if v != nil && (*v < 0 || float64(*v) > maxFigure) {
			return false
		}
	}
	return true
}
