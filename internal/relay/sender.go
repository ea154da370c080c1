package relay

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tokwire/tokwire/internal/upstream"
	"github.com/tokwire/tokwire/internal/wire/http1"
	"github.com/tokwire/tokwire/internal/wire/sock"
)

const (
	// pieceSize is how much of a body is moved at a time, so that other streams get their turns, and an engine that
	// reads slowly is seen to make progress.
	pieceSize = 512 << 10
	// senderGrace is for a sender that has written its last byte and has yet to say so.
	senderGrace = 10 * time.Millisecond
	// checkEvery is how often an upload that waits for the engine looks at its client.
	checkEvery = 50 * time.Millisecond
)

var errStopped = errors.New("the upload was stopped")

// sender writes a request to an engine, on a goroutine of its own.
type sender struct {
	engine  *upstream.Conn
	head    []byte
	held    [][]byte
	chunked bool
	chunk   []byte
	yielder sock.Yielder

	// engineSince is since when it has been the engine's turn, to read or to answer. It is nil while it is the client's.
	engineSince atomic.Pointer[time.Time]
	lastWrite   atomic.Bool // the request's last write has begun
	stopped     atomic.Bool
	done        chan struct{}
	err         error // once done is closed
}

func newSender(engine *upstream.Conn, head []byte, held [][]byte, chunked bool) *sender {
	held = slices.DeleteFunc(slices.Clone(held), func(piece []byte) bool { return len(piece) == 0 })
	return &sender{engine: engine, head: bytes.Clone(head), held: held, chunked: chunked, done: make(chan struct{})}
}

func (s *sender) run(write func() error) {
	defer close(s.done)
	s.err = write()
	s.waitForEngine()
}

func (s *sender) waitForEngine() { s.engineSince.Store(new(time.Now())) }
func (s *sender) waitForClient() { s.engineSince.Store(nil) }

// engineWait returns since when the engine has been waited for. That is now, while the client is.
func (s *sender) engineWait(now time.Time) time.Time {
	if since := s.engineSince.Load(); since != nil {
		return *since
	}
	return now
}

func (s *sender) writeWhole(trailers []byte) error {
	if err := s.writeStart(true); err != nil {
		return err
	}
	return s.writeEnd(trailers)
}

// writeStart writes the head and what is held of the body. whole says that this is all of the body.
func (s *sender) writeStart(whole bool) error {
	if err := s.write(s.head, whole && !s.chunked && len(s.held) == 0); err != nil {
		return err
	}
	for i, piece := range s.held {
		if err := s.writeData(piece, whole && i == len(s.held)-1); err != nil {
			return err
		}
	}
	return nil
}

// writeData writes a piece of the body in its framing. last says that no more of the body follows.
func (s *sender) writeData(data []byte, last bool) error {
	for part := range slices.Chunk(data, pieceSize) {
		data = data[len(part):]
		if s.chunked {
			s.chunk = http1.AppendChunk(s.chunk[:0], part)
			part = s.chunk
		}
		if err := s.write(part, last && !s.chunked && len(data) == 0); err != nil {
			return err
		}
		if len(data) > 0 {
			s.yielder.Step()
		}
	}
	return nil
}

// writeEnd ends a chunked body.
func (s *sender) writeEnd(trailers []byte) error {
	if !s.chunked {
		return nil
	}
	return s.write(http1.AppendLastChunk(nil, trailers), true)
}

func (s *sender) write(p []byte, last bool) error {
	s.waitForEngine()
	s.lastWrite.Store(last)
	_, err := s.engine.Write(p)
	return err
}

func (s *sender) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// endsSoon reports whether the sender has ended, after a short wait if it is at its last write.
func (s *sender) endsSoon() bool {
	if s.ended() || !s.lastWrite.Load() {
		return s.ended()
	}
	select {
	case <-s.done:
		return true
	case <-time.After(senderGrace):
		return false
	}
}

// isStuck reports whether the sender gets no further when given a moment. A timeout asks this first: if this process
// was paused, the engine has long been ready for more.
func (s *sender) isStuck() bool {
	if s.ended() {
		return true
	}
	before := s.engineSince.Load()
	time.Sleep(checkEvery)
	return s.engineSince.Load() == before
}

// wait returns when the sender has ended, the engine has taken nothing for the time of patience,
// ctx has ended, or giveUp says so.
func (s *sender) wait(ctx context.Context, patience time.Duration, giveUp func() bool) {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.done:
			return
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			timedOut := now.Sub(s.engineWait(now)) > patience && s.isStuck()
			if timedOut || giveUp() {
				return
			}
		}
	}
}

// stop closes the engine's connection, which ends any write.
func (s *sender) stop() {
	s.stopped.Store(true)
	s.engine.Abort()
}
