package history

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	nameTime = "20060102T150405Z"
	// memoryPiece is the name under which a writer offers the records that are not on disk.
	memoryPiece = "memory"
	// frameBytes of whole lines are compressed together, and are what one damaged byte costs.
	frameBytes = 64 << 10
	zstdMagic  = "\x28\xb5\x2f\xfd"
	// usualLineBytes gives the count of an open piece's records, roughly.
	usualLineBytes = 800
)

var (
	closedName = regexp.MustCompile(`^(\d{8}T\d{6}Z)_(\d{8}T\d{6}Z)_(\d+)_([A-Za-z0-9.-]+)_(\d+-[0-9a-f]+)\.jsonl\.zst$`)
	openName   = regexp.MustCompile(`^open_([A-Za-z0-9.-]+)_(\d+-[0-9a-f]+)\.jsonl$`)
)

// Piece is one file of a history. Its name is a stored format, and says all that is needed to choose it:
//
//	UNTIL_SINCE_RECORDS_PROXY_ID.jsonl.zst   closed: zstd frames of whole lines, which never change
//	open_PROXY_ID.jsonl                      open: plain lines, of which the last may be torn
//
// The end comes first, so that a store which lists in order can skip all that ended before a period. The ID is a serial
// number, which gives the order of writing whatever the clock did, and a random part.
type Piece struct {
	Name    string
	Proxy   string
	Covered Period // from the first start to the last end, in whole seconds; zero while it is open
	Records int    // an estimate while it is open

	isClosed bool
	id       string
	serial   int
	bytes    int64
	file     []byte // nil until it has been fetched
}

// parsePiece reports false for the name of any other file.
func parsePiece(name string, size int64) (Piece, bool) {
	p := Piece{Name: name, bytes: size, Records: int((size + usualLineBytes - 1) / usualLineBytes)}
	if match := openName.FindStringSubmatch(name); match != nil {
		p.Proxy = match[1]
		p.id = match[2]
	} else if match := closedName.FindStringSubmatch(name); match != nil {
		until, untilErr := time.Parse(nameTime, match[1])
		since, sinceErr := time.Parse(nameTime, match[2])
		records, recordsErr := strconv.Atoi(match[3])
		if cmp.Or(untilErr, sinceErr, recordsErr) != nil {
			return p, false
		}
		p.isClosed = true
		p.Covered = Period{since, until}
		p.Records = records
		p.Proxy = match[4]
		p.id = match[5]
	}
	serial, _, _ := strings.Cut(p.id, "-")
	var err error
	p.serial, err = strconv.Atoi(serial)
	return p, err == nil
}

// listedPiece is parsePiece for the names that an Archive lists.
func listedPiece(name string, size int64) (Piece, bool) {
	p, isPiece := parsePiece(name, size)
	return p, isPiece || name == memoryPiece
}

// IsOpen reports whether records may still be added to the piece.
func (p Piece) IsOpen() bool { return !p.isClosed }

// MayHold reports whether a request of the piece may have been open during the period.
func (p Piece) MayHold(during Period) bool { return p.IsOpen() || during.Overlaps(p.Covered) }

// LiesWithin reports whether every request of a closed piece began and ended in the period.
func (p Piece) LiesWithin(period Period) bool {
	return !p.IsOpen() && period.Holds(p.Covered.Since) && period.Holds(p.Covered.Until)
}

func (p Piece) closedName() string {
	return fmt.Sprintf("%s_%s_%d_%s_%s.jsonl.zst",
		p.Covered.Until.UTC().Format(nameTime), p.Covered.Since.UTC().Format(nameTime), p.Records, p.Proxy, p.id)
}

// inName makes a text fit for the PROXY of a name.
func inName(text string, longest int) string {
	text = regexp.MustCompile(`[^A-Za-z0-9.]+`).ReplaceAllString(text, "-")
	return text[:min(len(text), longest)]
}

// read needs the piece's file only if the piece may hold a request of the period.
func (p Piece) read(during Period, each takeBatch) error {
	if !p.MayHold(during) {
		return each([]item{{unread: p.Records, covered: p.Covered}})
	}
	lost := p.Records
	for text := range p.text {
		var batch []item
		for line := range bytes.Lines(bytes.Clone(text)) {
			batch = append(batch, item{object: line})
		}
		lost -= len(batch)
		if err := each(batch); err != nil {
			return err
		}
	}
	if lost <= 0 || p.IsOpen() {
		return nil
	}
	return each([]item{{damage: &Skip{Count: lost, Reason: fmt.Sprintf("%d in %s, which is damaged", lost, p.Name)}}})
}

// lines yields each line of the file, which is valid until the next. It pauses after each run of them.
func (p Piece) lines(pause func()) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for text := range p.text {
			for line := range bytes.Lines(text) {
				if !yield(line) {
					return
				}
			}
			pause()
		}
	}
}

// text yields what the file holds, in runs of whole lines that are valid until the next. It yields nil for a damaged frame.
func (p Piece) text(yield func([]byte) bool) {
	if p.IsOpen() {
		// A last line that has no end may be on its way.
		yieldRuns(p.file[:bytes.LastIndexByte(p.file, '\n')+1], yield)
		return
	}
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*maxRecordBytes)) // only a wrong option fails
	defer decoder.Close()
	var lines []byte
	for rest := p.file; len(rest) > 0; {
		lines, rest = nextFrame(decoder, rest, lines[:0])
		if !yield(lines) {
			return
		}
	}
}

func yieldRuns(lines []byte, yield func([]byte) bool) {
	for len(lines) > 0 {
		end := wholeLines(lines, frameBytes)
		if !yield(lines[:end]) {
			return
		}
		lines = lines[end:]
	}
}

// wholeLines is the length of the first lines that fit the size, or else of the first line.
func wholeLines(lines []byte, size int) int {
	if end := bytes.LastIndexByte(lines[:min(size, len(lines))], '\n'); end >= 0 {
		return end + 1
	}
	if end := bytes.IndexByte(lines, '\n'); end >= 0 {
		return end + 1
	}
	return len(lines)
}

// nextFrame finds frames by their first bytes, so that damage to one costs no other. Those bytes may also stand inside a
// frame by chance, so it tries a few ends.
func nextFrame(decoder *zstd.Decoder, file, buffer []byte) (lines, rest []byte) {
	nextStart := func(after int) int {
		if i := bytes.Index(file[after+1:], []byte(zstdMagic)); i >= 0 {
			return after + 1 + i
		}
		return len(file)
	}
	end := 0
	for tries := 0; tries < 3 && end < len(file); tries++ {
		end = nextStart(end)
		if lines, err := decoder.DecodeAll(file[:end], buffer); err == nil {
			return lines, file[end:]
		}
	}
	return nil, file[nextStart(0):]
}

func newEncoder(window int) *zstd.Encoder {
	// Only a wrong option fails.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window))
	return encoder
}
