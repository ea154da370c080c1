package sock

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/tokwire/tokwire/internal/wire/websocket"
)

// sameTime is how close together packets are not worth telling apart.
const sameTime = 200 * time.Microsecond

// pace tells when a reader may be late enough for two events to be waiting. Its times are the kernel's.
type pace struct {
	last int64 // when bytes last came
	// gaps are the last two waits between packets. The shorter one counts, so that a single stall is not taken
	// for the usual pace.
	gaps [2]int64
}

func (p *pace) arrived(nanos int64) {
	if gap := nanos - p.last; gap > int64(sameTime) {
		p.gaps = [2]int64{gap, p.gaps[0]}
	}
	p.last = nanos
}

// late reports whether one and a half usual gaps have passed since the last packet.
func (p *pace) late(now int64) bool {
	usual := min(p.gaps[0], p.gaps[1])
	return now-p.last > max(int64(time.Millisecond), usual*3/2)
}

// eventLength guesses where the first packet of p could have ended: after a TLS record, a WebSocket's frame,
// or a line and the line ends that follow it. A wrong guess costs only a read.
func eventLength(p []byte) int {
	const applicationData, majorVersion, recordHeader = 0x17, 3, 5
	if len(p) > recordHeader && p[0] == applicationData && p[1] == majorVersion {
		return min(recordHeader+int(binary.BigEndian.Uint16(p[3:])), len(p))
	}
	const wholeText, wholeCompressedText = 0x81, 0xc1
	if len(p) > 0 && (p[0] == wholeText || p[0] == wholeCompressedText) {
		if length, known := websocket.FrameLength(p); known {
			return int(min(length, int64(len(p))))
		}
	}
	// The line that gives a chunk's size belongs to the event after it.
	const chunkSizeLine = 8
	n := min(chunkSizeLine, len(p))
	i := bytes.IndexByte(p[n:], '\n')
	if i < 0 {
		return len(p)
	}
	n += i
	for n < len(p) && (p[n] == '\n' || p[n] == '\r') {
		n++
	}
	return n
}
