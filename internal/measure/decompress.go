package measure

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// usualRatio is more than JSON is compressed by as a rule, so that most bodies are decoded at the first try.
	usualRatio = 8
	// roomGrowth is how much more room each further try gets. All tries together take a third longer than the last.
	roomGrowth = 4
)

var errNoRoom = errors.New("the decoded body does not fit")

// decompress decodes a request's body into memory that is charged to the allowance. It reports false if the body is
// damaged, or over MaxBody or the budget.
//
// It decodes into a buffer of a fixed size, and starts again if that is too small. A stream of zstd would need
// a window of the sender's choosing beside it.
func (c *Core) decompress(body []byte, coding coding, allowance *Allowance) (plain []byte, ok bool) {
	room := min(max(usualRatio*len(body), freeEventBytes), c.cfg.MaxBody)
	for allowance.Hold(room) {
		var err error
		if coding == zstdCoding {
			plain, err = c.unzstd(body, room)
		} else {
			plain, err = gunzip(body, room)
		}
		if !errors.Is(err, errNoRoom) || room == c.cfg.MaxBody {
			return plain, err == nil
		}
		room = min(roomGrowth*room, c.cfg.MaxBody)
		c.giveWay()
	}
	return nil, false
}

func newZstdDecoder() *zstd.Decoder {
	// It fails only for a bad option. With no reader it starts no goroutine, and needs no closing.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
	return decoder
}

func (c *Core) unzstd(body []byte, room int) ([]byte, error) {
	plain, err := c.zstdDecoder().DecodeAll(body, make([]byte, 0, room))
	// The library has no error of its own for a block that does not fit.
	const maxBlock = 128 << 10
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || err != nil && len(plain)+maxBlock > room {
		return nil, errNoRoom
	}
	return plain, err
}

func gunzip(body []byte, room int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	plain := make([]byte, 0, room+1) // a byte more shows that it goes on
	for err == nil && len(plain) <= room {
		var n int
		n, err = reader.Read(plain[len(plain):cap(plain)])
		plain = plain[:len(plain)+n]
	}
	switch {
	case len(plain) > room:
		return nil, errNoRoom
	case errors.Is(err, io.EOF):
		return plain, nil
	}
	return nil, err
}
