package sseparse

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/bits"
	"strconv"
)

const (
	maxDepth = 512     // deeper JSON is treated as malformed
	maxCount = 1 << 30 // a larger figure is no token count
)

// Member is the place of one member of a JSON object.
type Member struct {
	Name  []byte // unescaped
	Start int    // the name's opening quote
	Value int    // the value's first byte
	End   int    // just past the value
}

// Members calls visit for each top-level member of the JSON object in data, and reports whether data is one
// object. The check leaves out what strings hold, so that a long prompt costs little more than reading it.
func Members(data []byte, visit func(Member)) bool {
	s := scanner{b: data}
	if s.peek() != '{' {
		return false
	}
	for ok := s.enter('{'); ok; ok = s.more('}') {
		m := s.member()
		s.skip()
		if m.End = s.i; !s.bad {
			visit(m)
		}
	}
	return s.atEnd()
}

// scanner walks JSON in one pass, with no tree and no allocation. A method that reads a value of another type
// than it expects skips it. After a syntax error every method does nothing.
//
// An object is read as: for ok := s.enter('{'); ok; ok = s.more('}') { s.name(); read the value }.
type scanner struct {
	b     []byte
	i     int
	depth int
	bad   bool
}

func (s *scanner) fail() {
	s.bad, s.i = true, len(s.b)
}

func (s *scanner) atEnd() bool {
	s.peek()
	return !s.bad && s.i == len(s.b)
}

// peek returns the next byte that is not white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.i < len(s.b); s.i++ {
		if c := s.b[s.i]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// enter opens an object or array, and reports whether it has anything in it.
func (s *scanner) enter(open byte) bool {
	if s.peek() != open {
		s.skip()
		return false
	}
	s.i++
	if s.peek() == open+2 { // the closing bracket, for both kinds
		s.i++
		return false
	}
	if s.depth++; s.depth > maxDepth {
		s.fail()
	}
	return !s.bad
}

// more reports whether another member or element follows.
func (s *scanner) more(closing byte) bool {
	switch s.peek() {
	case ',':
		s.i++
		return true
	case closing:
		s.i++
		s.depth--
	default:
		s.fail()
	}
	return false
}

// name reads a member's name and its colon.
func (s *scanner) name() []byte {
	if s.peek() != '"' {
		s.fail()
		return nil
	}
	start := s.i + 1
	if end := plainEnd(s.b, start); end+1 < len(s.b) && s.b[end] == '"' && s.b[end+1] == ':' {
		s.i = end + 2
		return s.b[start:end]
	}
	name := s.text()
	if s.peek() != ':' {
		s.fail()
		return nil
	}
	s.i++
	return name
}

// plainEnd returns the place of the first quote or backslash from i on, if that is near. Most strings in an event
// are short, and for those eight bytes at a time beats both a loop and a call.
func plainEnd(b []byte, i int) int {
	const ones, highs, near = 0x0101010101010101, 0x8080808080808080, 64
	for limit := min(len(b)-8, i+near); i <= limit; i += 8 {
		word := binary.LittleEndian.Uint64(b[i:])
		quotes, slashes := word^ones*'"', word^ones*'\\'
		if found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return i
}

// member reads a name, and stops at its value.
func (s *scanner) member() Member {
	s.peek()
	m := Member{Start: s.i}
	m.Name = s.name()
	s.peek()
	m.Value = s.i
	return m
}

// quoted reads a string and returns what stands between its quotes.
func (s *scanner) quoted() []byte {
	if s.peek() != '"' {
		s.skip()
		return nil
	}
	b, start := s.b, s.i+1
	from := plainEnd(b, start)
	if from < len(b) && b[from] == '"' {
		s.i = from + 1
		return b[start:from]
	}
	for {
		n := bytes.IndexByte(b[from:], '"')
		if n < 0 {
			s.fail()
			return nil
		}
		end := from + n
		plain := end
		for b[plain-1] == '\\' {
			plain--
		}
		if (end-plain)%2 == 0 {
			s.i = end + 1
			return b[start:end]
		}
		from = end + 1
	}
}

// text reads a string and unescapes it. Only a string with escapes allocates.
func (s *scanner) text() []byte {
	raw := s.quoted()
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	var text string
	if json.Unmarshal(append(append([]byte{'"'}, raw...), '"'), &text) != nil {
		return raw
	}
	return []byte(text)
}

// size reads a string and returns its unescaped length in bytes.
func (s *scanner) size() int {
	if start := s.i + 1; start < len(s.b) && s.b[s.i] == '"' {
		if end := plainEnd(s.b, start); end < len(s.b) && s.b[end] == '"' {
			s.i = end + 1
			return end - start
		}
	}
	raw := s.quoted()
	size := len(raw)
	for i := bytes.IndexByte(raw, '\\'); i >= 0 && i+1 < len(raw); i = bytes.IndexByte(raw, '\\') {
		width, decoded := 2, 1
		if raw[i+1] == 'u' && i+6 <= len(raw) {
			width = 6
			switch hex := raw[i+2 : i+6]; {
			case string(hex) < "0080":
			case string(hex) < "0800", hex[0]|0x20 == 'd' && hex[1] >= '8': // half of a surrogate pair is half of four
				decoded = 2
			default:
				decoded = 3
			}
		}
		size -= width - decoded
		raw = raw[min(i+width, len(raw)):]
	}
	return size
}

func (s *scanner) skip() {
	switch s.peek() {
	case '"':
		s.quoted()
	case '{':
		for ok := s.enter('{'); ok; ok = s.more('}') {
			s.name()
			s.skip()
		}
	case '[':
		for ok := s.enter('['); ok; ok = s.more(']') {
			s.skip()
		}
	case 'n':
		s.word("null")
	case 't':
		s.word("true")
	case 'f':
		s.word("false")
	default:
		s.numeral()
	}
}

func (s *scanner) word(w string) {
	if end := s.i + len(w); end <= len(s.b) && string(s.b[s.i:end]) == w {
		s.i = end
	} else {
		s.fail()
	}
}

// null reads a null if one is next.
func (s *scanner) null() bool {
	if s.peek() != 'n' {
		return false
	}
	s.word("null")
	return true
}

// filled reads any value and reports whether it is other than null, false or empty.
func (s *scanner) filled() bool {
	c, start := s.peek(), s.i
	s.skip()
	if c == '"' || c == '[' || c == '{' {
		return !s.bad && len(bytes.TrimSpace(s.b[start+1:s.i-1])) > 0
	}
	return c != 'n' && c != 'f'
}

func (s *scanner) numeral() []byte {
	start := s.i
	if _, ok := s.integer(); ok {
		return s.b[start:s.i]
	}
	s.accept('-', '-')
	if !s.accept('0', '0') {
		s.digits()
	}
	if s.accept('.', '.') {
		s.digits()
	}
	if s.accept('e', 'E') {
		s.accept('+', '-')
		s.digits()
	}
	return s.b[start:s.i]
}

func (s *scanner) accept(one, other byte) bool {
	if s.i < len(s.b) && (s.b[s.i] == one || s.b[s.i] == other) {
		s.i++
		return true
	}
	return false
}

func (s *scanner) digits() {
	start := s.i
	for s.i < len(s.b) && s.b[s.i]-'0' <= 9 {
		s.i++
	}
	if s.i == start {
		s.fail()
	}
}

// number reads a number. No count, time or rate is negative or beyond any use, so those are not known.
func (s *scanner) number() Maybe[float64] {
	if s.peek()-'0' > 9 {
		s.skip()
		return Maybe[float64]{}
	}
	v, err := strconv.ParseFloat(string(s.numeral()), 64)
	if err != nil || v > math.MaxInt64 {
		return Maybe[float64]{}
	}
	return some(v)
}

// integer reads a few plain digits that end a member, which nearly every number is.
func (s *scanner) integer() (n int64, ok bool) {
	b, end := s.b, s.i
	for ; end < len(b) && end-s.i < 18 && b[end]-'0' <= 9; end++ {
		n = n*10 + int64(b[end]-'0')
	}
	if ok = end > s.i && end < len(b) && (b[end] == ',' || b[end] == '}') && (b[s.i] != '0' || end == s.i+1); ok {
		s.i = end
	}
	return n, ok
}

func (s *scanner) count() Maybe[int] {
	s.peek()
	if n, ok := s.integer(); ok && n <= maxCount {
		return some(int(n))
	} else if ok {
		return Maybe[int]{}
	}
	if v := s.number(); v.OK && v.V <= maxCount {
		return some(int(v.V))
	}
	return Maybe[int]{}
}

// countIn reads an object for one count.
func (s *scanner) countIn(name string) (n Maybe[int]) {
	for ok := s.enter('{'); ok; ok = s.more('}') {
		if string(s.name()) == name {
			n = s.count()
		} else {
			s.skip()
		}
	}
	return n
}
