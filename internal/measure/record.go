package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// slowAfter is how long a client may hold up our reads before the timings are no longer the engine's.
const slowAfter = 10 * time.Millisecond

// Ending is what only the transport knows of how a request ended.
type Ending struct {
	// Outcome is why the response stopped, or why none came. It is empty if the body ended in good order.
	Outcome string
	// Status is that of an error reply of the transport's own, or 0.
	Status int
	// Stalled is how long a slow client held up reading from the engine.
	Stalled time.Duration
	// Note, if not empty, is added to the record.
	Note string
}

// Close completes the record and gives it to the observers. The session can then be opened again.
// It never waits for another request: a record that must follow an earlier turn's comes from a goroutine of its own.
func (s *Session) Close(now time.Time, end Ending) {
	if s.record != nil {
		s.writeEnding(end)
		s.writeClock(now, end)
		s.writeFigures()
		if s.trial {
			s.upstream.memory.EndTrial(s.modelName)
		}
		s.upstream.inFlight.Add(-1)
		if s.awaitsEarlierTurn() {
			s.publishLater(now)
		} else {
			s.publish(now)
		}
	}
	s.sessionState = sessionState{}
}

func (s *Session) publish(now time.Time) {
	s.follow(now)
	s.releaseResponse()
	s.upstream.core.notify(func(o Observer) { o.Ended(s.record) })
}

// publishLater moves all that the session holds to another, apart from the meter, which has done its work.
func (s *Session) publishLater(now time.Time) {
	moved := &Session{decoder: s.decoder, sessionState: s.sessionState}
	s.decoder = sseparse.Decoder{}
	s.meter.Reset()
	core := s.upstream.core
	core.lateRecords.Go(func() {
		core.endings.wait(moved.began, core.cfg.After)
		moved.publish(now)
	})
}

// AwaitRecords returns once every session that has been closed has given out its record.
// No session may be closed meanwhile.
func (c *Core) AwaitRecords() { c.lateRecords.Wait() }

// writeEnding writes what HTTP says of the request. It leaves the outcome empty where only the events can tell.
func (s *Session) writeEnding(end Ending) {
	r := s.record
	r.Outcome = end.Outcome
	switch {
	case end.Status != 0:
		r.Status = end.Status
	case s.headPassed && r.Status/100 != 2:
		r.Outcome = accounting.HTTPError
	case s.state == wrapped:
		r.Outcome = accounting.StreamError
	}
	if end.Note != "" {
		r.AddNote(end.Note)
	}
}

func (s *Session) writeClock(now time.Time, end Ending) {
	r := s.record
	if s.sentAt.IsZero() {
		r.ProxyMs = milliseconds(now.Sub(s.began))
		return
	}
	r.ProxyMs = milliseconds(s.sentAt.Sub(s.began))
	switch {
	case s.complete || s.Finished():
		r.DurationMs = milliseconds(cmp.Or(s.wire.lastData, s.wire.at))
	case !s.endUnseen:
		r.DurationMs = milliseconds(now.Sub(s.sentAt))
	}
	if s.wire.fallbackClock {
		r.AddNote(note.FallbackClock)
	} else if s.wire.gotFirstByte {
		r.RelayLagMs = milliseconds(s.wire.maxLag)
	}
	if end.Stalled > slowAfter {
		r.AddNote(note.SlowClient)
	}
}

func (s *Session) writeFigures() {
	r := s.record
	// After a panic, a response that HTTP found nothing wrong with still needs an outcome.
	defer func() { r.Outcome = cmp.Or(r.Outcome, accounting.OK) }()
	defer s.recoverAsNote()
	if s.complete && s.state == buffered {
		s.decodeWhole()
	}
	if s.outcomeUnknown && r.Outcome == "" {
		r.Outcome = accounting.OK
	}
	s.forgetLoadingScreen()
	s.noteBuffering()
	s.meter.Finish(r)
	s.learn()
}

func (s *Session) decodeWhole() {
	s.decoder.End()
	b := s.upstream.core.Scratch()
	_ = s.decode(b) // only a stream can ask for another attempt
	s.upstream.core.Recycle(b)
	// A body that is not JSON was most likely cut short, if it has no length or was to be a stream.
	// All else is as HTTP says.
	mayBeCut := s.untilClose || s.start.label != sseparse.Whole
	if !s.malformed || !mayBeCut {
		s.outcomeUnknown = true
	}
}

func (s *Session) removeNote(code string) {
	s.record.Notes = slices.DeleteFunc(s.record.Notes, func(other string) bool { return other == code })
}

// milliseconds gives a duration as a record does, to the microsecond.
func milliseconds(d time.Duration) *float64 { return new(float64(d.Microseconds()) / 1000) }
