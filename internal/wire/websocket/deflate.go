package websocket

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/flate"
)

const (
	// windowSize is how far back deflate can refer, and with context takeover that is into earlier messages.
	windowSize = 32 << 10
	// deflateTail is the flush that a sender takes off each message (RFC 7692, 7.2.1), and then a final block.
	deflateTail = "\x00\x00\xff\xff" + "\x01\x00\x00\xff\xff"
)

// ReadExtensions reads a server's Sec-WebSocket-Extensions. known is false if that has any but permessage-deflate.
// Its parameters do not matter: each only makes a sender refer back less far.
func ReadExtensions(header string) (deflate, known bool) {
	name, _, _ := strings.Cut(header, ";")
	deflate = strings.EqualFold(strings.TrimSpace(name), "permessage-deflate") && !strings.Contains(header, ",")
	return deflate, deflate || header == ""
}

// Inflaters are shared by readers, so that a socket keeps only its window between messages. The zero value is ready.
type Inflaters struct{ pool sync.Pool }

type inflater struct {
	source  bytes.Reader
	decoder interface {
		io.Reader
		flate.Resetter
	}
}

func (all *Inflaters) borrow() *inflater {
	if f, ok := all.pool.Get().(*inflater); ok {
		return f
	}
	f := new(inflater)
	f.decoder, _ = flate.NewReader(&f.source).(interface {
		io.Reader
		flate.Resetter
	})
	return f
}

// inflate fills plain from payload.
func (r *Reader) inflate() error {
	if !r.grow(&r.payload, len(deflateTail)) {
		return ErrTooLarge
	}
	f := r.Inflaters.borrow()
	defer r.Inflaters.pool.Put(f)
	defer f.source.Reset(nil)
	f.source.Reset(append(r.payload, deflateTail...))
	err := f.decoder.Reset(&f.source, r.window)
	r.plain = r.plain[:0]
	for err == nil {
		const leastRoom = 512
		if len(r.plain) == cap(r.plain) && !r.grow(&r.plain, leastRoom) {
			return ErrTooLarge
		}
		var n int
		n, err = f.decoder.Read(r.plain[len(r.plain):cap(r.plain)])
		r.plain = r.plain[:len(r.plain)+n]
		if len(r.plain) > r.Limit {
			return ErrTooLarge
		}
	}
	if !errors.Is(err, io.EOF) {
		return ErrProtocol
	}
	r.remember(r.plain)
	return nil
}

// remember adds a message to the window. That may run a quarter over, so that it is seldom moved.
func (r *Reader) remember(message []byte) {
	message = message[max(len(message)-windowSize, 0):]
	if len(r.window)+len(message) > windowSize+windowSize/4 {
		kept := r.window[len(r.window)+len(message)-windowSize:]
		r.window = r.window[:copy(r.window, kept)]
	}
	r.window = append(r.window, message...)
}
