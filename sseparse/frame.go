package sseparse

import "bytes"

const (
	byteOrderMark = "\xef\xbb\xbf"
	// keptBuffer is the most that a stream keeps between events.
	keptBuffer = 16 << 10
)

// framer cuts a body into events. An event that lies within one read is not copied.
type framer struct {
	framing Framing
	limit   int

	input []byte // what is left of the current read
	held  []byte // the start of an event that an earlier read began
	ended bool

	plain    bool // the last event was one line of data in one read, as nearly all are
	oversize bool // inside an event that is over the limit
	inEvent  bool
	inLine   bool
	comment  bool // the event began with a colon, so it ends with its line
	afterCR  bool // a read ended in CR, which an LF may still follow
}

// next returns the next event's bytes, with Data for its kind if they are to be decoded.
func (f *framer) next() (raw []byte, kind Kind, ok bool) {
	if len(f.input) == 0 && (!f.ended || len(f.held) == 0) {
		if len(f.held) == 0 && cap(f.held) > keptBuffer {
			f.held = nil
		}
		return nil, 0, false
	}
	if f.plain = f.framing == SSE && !f.inEvent && !f.afterCR && bytes.HasPrefix(f.input, []byte("data:")); f.plain {
		n := lineLength(f.input) + len("\n\n")
		if f.plain = n <= min(len(f.input), f.limit) && f.input[n-2] == '\n' && f.input[n-1] == '\n'; f.plain {
			return f.take(n), Data, true
		}
	}
	if f.afterCR && !f.inEvent && len(f.input) > 0 {
		if f.afterCR = false; f.input[0] == '\n' {
			return f.take(1), Tail, true
		}
	}
	if !f.oversize && len(f.held) > 0 && len(f.held)+f.peekEnd() > f.limit {
		f.oversize = true
		raw, f.held = f.held, nil
		return raw, Oversize, true
	}
	n, complete := f.scan()
	raw = f.take(n)
	switch {
	case f.oversize || len(raw) > f.limit:
		f.oversize = !complete
		return raw, Oversize, true
	case !complete && !f.ended:
		f.held = append(f.held, raw...)
		return nil, 0, false
	case len(f.held) > 0:
		f.held = append(f.held, raw...)
		raw, f.held = f.held, f.held[:0]
	}
	return raw, Data, true
}

func (f *framer) take(n int) []byte {
	raw := f.input[:n:n]
	f.input = f.input[n:]
	return raw
}

// peekEnd is how much of the input belongs to the current event, if that could pass the limit.
func (f *framer) peekEnd() int {
	if len(f.held)+len(f.input) <= f.limit {
		return 0
	}
	trial := *f
	n, _ := trial.scan()
	return n
}

// scan returns how much of the input belongs to the current event, and whether that completes it.
func (f *framer) scan() (n int, complete bool) {
	switch f.framing {
	case SSE:
		return f.scanSSE()
	case NDJSON:
		if i := bytes.IndexByte(f.input, '\n'); i >= 0 {
			return i + 1, true
		}
	case Whole:
	}
	return len(f.input), false
}

// scanSSE follows the HTML standard: lines end in CRLF, LF or CR, and a blank line ends an event.
// A comment before an event stands alone, so that a keep-alive never waits for what follows it.
func (f *framer) scanSSE() (n int, complete bool) {
	p := f.input
	if len(p) == 0 {
		return 0, false
	}
	if !f.inEvent {
		f.inEvent, f.comment = true, p[0] == ':'
	}
	if f.afterCR && p[0] == '\n' {
		n = 1
	}
	for f.afterCR = false; n < len(p); {
		length := lineLength(p[n:])
		if n += length; n == len(p) {
			f.inLine = true
			break
		}
		blank := length == 0 && !f.inLine
		f.inLine = false
		if n++; p[n-1] == '\r' {
			if f.afterCR = n == len(p); !f.afterCR && p[n] == '\n' {
				n++
			}
		}
		if blank || f.comment {
			f.inEvent = false
			return n, true
		}
	}
	return n, false
}

// lineLength returns the index of the first CR or LF, or len(p). It searches a window at a time,
// since a stream that has only one of the two would otherwise be searched to its end for every line.
func lineLength(p []byte) int {
	const window = 1024
	if len(p) == 0 || p[0] == '\n' {
		return 0
	}
	for from := 0; from < len(p); from += window {
		w := p[from:min(from+window, len(p))]
		lf := bytes.IndexByte(w, '\n')
		if lf >= 0 {
			w = w[:lf]
		}
		if cr := bytes.IndexByte(w, '\r'); cr >= 0 {
			return from + cr
		}
		if lf >= 0 {
			return from + lf
		}
	}
	return len(p)
}

// sseData finds an event's data, which is b[start:], where b has the positions of raw. Data on several
// lines comes back in a copy that has spaces for all else. failed is set for an event named error.
func sseData(raw []byte, start int) (b []byte, from int, failed bool) {
	copied := false
	for start < len(raw) {
		end := start + lineLength(raw[start:])
		switch line := raw[start:end]; {
		case bytes.HasPrefix(line, []byte("data:")):
			if b == nil {
				b, from = raw[:end], start+len("data:")
				break
			}
			if !copied {
				b, copied = bytes.Clone(b), true
			}
			b = append(b, '\n')
			for len(b) < start+len("data:") {
				b = append(b, ' ')
			}
			b = append(b, line[len("data:"):]...)
		case string(line) == "event: error", string(line) == "event:error",
			bytes.HasPrefix(line, []byte("error:")): // older llama.cpp
			failed = true
		}
		start = end + 1
	}
	return b, from, failed
}
