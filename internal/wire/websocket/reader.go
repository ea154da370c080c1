// Package websocket reads the messages in one direction of a WebSocket (RFC 6455), from bytes that are relayed as
// they are. It answers nothing, and checks no more than it must to stay in step. WebSocket libraries own their
// connection and answer pings, so none of them can look on.
package websocket

import (
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"math"
)

// Errors after which a Reader reads no more.
var (
	ErrProtocol = errors.New("its frames break the protocol")
	ErrTooLarge = errors.New("a message is too large")
)

// GoingAway is the frame in which a server closes because it is stopping: code 1001.
const GoingAway = "\x88\x02\x03\xe9"

// Kind is a message's opcode.
type Kind byte

// The kinds. None stands for a message that is not whole yet.
const (
	None   Kind = 0
	Text   Kind = 1
	Binary Kind = 2
	Close  Kind = 8
)

// The bits of a frame's first two bytes.
const (
	finalBit      = 0x80
	compressedBit = 0x40
	unknownBits   = 0x30
	opcodeBits    = 0x0f
	controlBit    = 0x08

	maskedBit  = 0x80
	lengthBits = 0x7f
)

// The lengths that stand for one in the next two and eight bytes.
const (
	length16 = 126
	length64 = 127
)

const (
	maskSize  = 4
	maxHeader = 2 + 8 + maskSize
	// keptBuffer is the largest buffer that is kept for the next message.
	keptBuffer = 4 << 10
)

// Reader reads frames wherever reads split them. Set its fields before the first call.
type Reader struct {
	// Inflaters is set if permessage-deflate was agreed.
	Inflaters *Inflaters
	// Limit bounds a message, as it is sent and as it is inflated.
	Limit int
	// Hold is told how many bytes the reader is about to hold. It may refuse more than before.
	Hold func(size int) bool

	header     [maxHeader]byte
	headerRead int
	inPayload  bool
	left       int64 // of the frame's payload

	kind       Kind // of the message that is under way
	compressed bool
	frameStart int // in payload
	payload    []byte
	plain      []byte // the payload, inflated
	window     []byte // what the next compressed message may refer to
}

// Next reads p up to the end of a message or a close frame, and returns the rest. Pings and pongs are passed over.
// The data is valid until the next call of Next or Trim.
func (r *Reader) Next(p []byte) (kind Kind, data, rest []byte, err error) {
	for len(p) > 0 && kind == None && err == nil {
		if r.inPayload {
			p, err = r.readPayload(p)
		} else {
			p, err = r.readHeader(p)
		}
		if err == nil && r.inPayload && r.left == 0 {
			kind, data, err = r.endFrame()
		}
	}
	return kind, data, p, err
}

// InMessage reports whether a frame or a message has begun and not ended.
func (r *Reader) InMessage() bool { return r.headerRead > 0 || r.kind != None }

// Trim lets go of the memory of a large message that has been dealt with.
func (r *Reader) Trim() {
	if r.kind == None && cap(r.payload)+cap(r.plain) > keptBuffer {
		r.payload = nil
		r.plain = nil
		r.Hold(0)
	}
}

// FrameLength returns the size of the frame that p starts with, or false if p holds less than its header.
func FrameLength(p []byte) (int64, bool) {
	size := headerSize(p)
	if len(p) < size {
		return 0, false
	}
	return int64(size) + min(payloadLength(p), math.MaxInt64-maxHeader), true
}

// headerSize is the size of the header that starts with these bytes, as far as they show.
func headerSize(start []byte) int {
	size := 2
	if len(start) < size {
		return size
	}
	switch start[1] & lengthBits {
	case length16:
		size += 2
	case length64:
		size += 8
	}
	if start[1]&maskedBit != 0 {
		size += maskSize
	}
	return size
}

func payloadLength(header []byte) int64 {
	switch length := header[1] & lengthBits; length {
	case length16:
		return int64(binary.BigEndian.Uint16(header[2:]))
	case length64:
		return int64(min(binary.BigEndian.Uint64(header[2:]), math.MaxInt64))
	default:
		return int64(length)
	}
}

func (r *Reader) readHeader(p []byte) (rest []byte, err error) {
	n := copy(r.header[r.headerRead:headerSize(r.header[:r.headerRead])], p)
	r.headerRead += n
	if r.headerRead == headerSize(r.header[:r.headerRead]) {
		err = r.beginFrame()
	}
	return p[n:], err
}

func (r *Reader) isControl() bool { return r.header[0]&controlBit != 0 }

func (r *Reader) beginFrame() error {
	r.inPayload = true
	r.left = payloadLength(r.header[:])
	opcode := Kind(r.header[0] & opcodeBits)
	compressed := r.header[0]&compressedBit != 0
	continues := opcode == None
	switch {
	case r.header[0]&unknownBits != 0, compressed && r.Inflaters == nil:
		return ErrProtocol
	case r.isControl() && r.left < length16:
		return nil
	case opcode > Binary, continues != (r.kind != None):
		return ErrProtocol
	case !continues:
		r.kind = opcode
		r.compressed = compressed
		r.payload = r.payload[:0]
	}
	r.frameStart = len(r.payload)
	if r.left > int64(r.Limit-len(r.payload)) {
		return ErrTooLarge
	}
	return nil
}

func (r *Reader) readPayload(p []byte) (rest []byte, err error) {
	n := int(min(int64(len(p)), r.left))
	r.left -= int64(n)
	if r.isControl() {
		return p[n:], nil
	}
	if !r.grow(&r.payload, n) {
		return nil, ErrTooLarge
	}
	r.payload = append(r.payload, p[:n]...)
	return p[n:], nil
}

// grow makes room for n more bytes in one of the reader's buffers. It grows as bytes come, not as a header promises.
func (r *Reader) grow(buffer *[]byte, n int) bool {
	old := *buffer
	if len(old)+n <= cap(old) {
		return true
	}
	size := max(len(old)+n, min(2*cap(old), r.Limit))
	if !r.Hold(cap(r.payload) + cap(r.plain) - cap(old) + size) {
		return false
	}
	*buffer = append(make([]byte, 0, size), old...)
	return true
}

func (r *Reader) endFrame() (kind Kind, data []byte, err error) {
	header := r.header[:r.headerRead]
	r.inPayload = false
	r.headerRead = 0
	if Kind(header[0]&opcodeBits) == Close {
		return Close, nil, nil
	}
	if r.isControl() {
		return None, nil, nil
	}
	if header[1]&maskedBit != 0 {
		unmask(r.payload[r.frameStart:], header[len(header)-maskSize:])
	}
	if header[0]&finalBit == 0 {
		return None, nil, nil
	}
	kind, r.kind = r.kind, None
	if !r.compressed {
		return kind, r.payload, nil
	}
	if err := r.inflate(); err != nil {
		return None, nil, err
	}
	return kind, r.plain, nil
}

func unmask(payload, key []byte) {
	var keys [64 * maskSize]byte
	for i := range min(len(keys), len(payload)) {
		keys[i] = key[i%maskSize]
	}
	for len(payload) > 0 {
		payload = payload[subtle.XORBytes(payload, payload, keys[:]):]
	}
}
