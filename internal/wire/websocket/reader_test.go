package websocket

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/test/script"
)

const testLimit = 128 << 10

// read gives a stream to a reader in pieces. It returns the messages, and the most memory that was held.
func read(stream string, piece int) (messages []string, most int, err error) {
	r := Reader{Inflaters: new(Inflaters), Limit: testLimit, Hold: func(size int) bool { most = max(most, size); return true }}
	for p := range slices.Chunk([]byte(stream), piece) {
		for len(p) > 0 {
			var kind Kind
			var data []byte
			if kind, data, p, err = r.Next(p); err != nil {
				return messages, most, err
			}
			if kind != None {
				messages = append(messages, fmt.Sprintf("%d:%s", kind, data))
			}
		}
		r.Trim()
	}
	return messages, most, nil
}

// deflater compresses messages with context takeover, by the standard library.
func deflater() func(string) string {
	var out bytes.Buffer
	w, _ := flate.NewWriter(&out, flate.BestCompression)
	return func(message string) string {
		out.Reset()
		w.Write([]byte(message))
		w.Flush()
		return strings.TrimSuffix(out.String(), "\x00\x00\xff\xff")
	}
}

var readerCases = []struct {
	name, stream, want string
	err                error
}{
	// RFC 6455, 5.7.
	{"plain", "\x81\x05Hello", "1:Hello", nil},
	{"masked", "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58", "1:Hello", nil},
	{"a ping between fragments", "\x01\x03Hel" + "\x89\x05Hello" + "\x80\x02lo", "1:Hello", nil},
	{"16 bits of length", "\x82\x7e\x01\x00" + strings.Repeat("a", 256), "2:" + strings.Repeat("a", 256), nil},
	{"64 bits of length", "\x82\x7f\x00\x00\x00\x00\x00\x01\x00\x00" + strings.Repeat("a", 65536), "2:" + strings.Repeat("a", 65536), nil},
	{"empty, and a close", "\x81\x00" + GoingAway, "1: 8:", nil},
	// RFC 7692, 7.2.3.
	{"context takeover", "\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00" + "\x81\x01x" + "\xc1\x05\xf2\x00\x11\x00\x00", "1:Hello 1:x 1:Hello", nil},
	{"compressed fragments", "\x41\x03\xf2\x48\xcd" + "\x80\x04\xc9\xc9\x07\x00", "1:Hello", nil},
	{"a stored block", "\xc1\x0b\x00\x05\x00\xfa\xffHello\x00", "1:Hello", nil},
	{"a final block", "\xc1\x08\xf3\x48\xcd\xc9\xc9\x07\x00\x00", "1:Hello", nil},
	{"two blocks", "\xc1\x0d\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00", "1:Hello", nil},

	{"a continuation of nothing", "\x80\x01a", "", ErrProtocol},
	{"a message inside another", "\x01\x01a\x81\x01b", "", ErrProtocol},
	{"an unknown bit", "\xa1\x01a", "", ErrProtocol},
	{"an unknown opcode", "\x83\x01a", "", ErrProtocol},
	{"damaged deflate", "\xc1\x02\xff\xff", "", ErrProtocol},
	{"a huge length", "\x81\x7f\xff\xff\xff\xff\xff\xff\xff\xff", "", ErrTooLarge},
	{"an endless message", "\x01\x00" + strings.Repeat("\x00\x64"+strings.Repeat("a", 100), 2000), "", ErrTooLarge},
	{"a bomb", script.SocketFrame(0xc1, deflater()(strings.Repeat("a", 32*testLimit)), false), "", ErrTooLarge},
}

func TestReader(t *testing.T) {
	for _, c := range readerCases {
		for _, piece := range []int{1, 3, len(c.stream)} {
			messages, most, err := read(c.stream, piece)
			if got := strings.Join(messages, " "); got != c.want || !errors.Is(err, c.err) || most > 3*testLimit {
				t.Errorf("%s, in pieces of %d: %.80q, %v, holding %d", c.name, piece, got, err, most)
			}
		}
	}
}

func TestTheWindowReachesOverManyMessages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	deflate := deflater()
	var stream, history strings.Builder
	var want []string
	for i := range 400 {
		message := fmt.Sprint(random.Perm(random.IntN(200) + i%100/99*12000))
		if past := history.String(); len(past) > windowSize {
			message = past[len(past)-windowSize+300:][:100] + message // nearly as far back as deflate can refer
		}
		history.WriteString(message)
		want = append(want, "1:"+message)
		stream.WriteString(script.SocketFrame(0xc1, deflate(message), true))
	}
	if got, _, err := read(stream.String(), 1000); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d of %d messages: %v", len(got), len(want), err)
	}
}

func TestReadExtensions(t *testing.T) {
	for header, want := range map[string][2]bool{
		"": {false, true}, "permessage-deflate; server_max_window_bits=12": {true, true},
		"x-other": {false, false}, "permessage-deflate, x-other": {false, false},
	} {
		if deflate, known := ReadExtensions(header); [2]bool{deflate, known} != want {
			t.Errorf("%q: %t, %t", header, deflate, known)
		}
	}
}

// FuzzReader checks that neither the messages nor the bound on memory depend on where reads split a stream,
// and that any bytes come back from a masked, compressed and fragmented message.
func FuzzReader(f *testing.F) {
	for _, c := range readerCases {
		f.Add(c.stream[:min(len(c.stream), 500)], uint8(1))
	}
	f.Fuzz(func(t *testing.T, stream string, split uint8) {
		piece := int(split) + 1
		whole, _, wholeErr := read(stream, len(stream)+1)
		pieces, most, err := read(stream, piece)
		if !slices.Equal(whole, pieces) || !errors.Is(err, wholeErr) || most > 3*testLimit {
			t.Errorf("whole: %q, %v; in pieces: %q, %v, holding %d", whole, wholeErr, pieces, err, most)
		}
		stream = stream[:min(len(stream), testLimit/2)]
		payload := deflater()(stream)
		cut := min(piece, len(payload))
		framed := script.SocketFrame(0x41, payload[:cut], true) + script.SocketFrame(0x80, payload[cut:], true)
		if got, _, err := read(framed, piece); err != nil || !slices.Equal(got, []string{"1:" + stream}) {
			t.Errorf("%q came back as %q, %v", stream, got, err)
		}
	})
}
