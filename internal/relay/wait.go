package relay

import (
	"time"

	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/upstream"
	"github.com/tokwire/tokwire/internal/wire/sock"
)

// relay moves the response until the attempt has an ending, or is ready to be parked in a loop.
// It is the one place where a response is waited for, and where its timers and interrupts are dealt with.
func (x *exchange) relay(engine *upstream.Conn) (toPark bool) {
	for x.end == running {
		now := time.Now()
		// The deadline is set before interrupts are checked, so that one cannot fall between the two.
		deadline := x.deadline(now)
		_ = engine.SetReadDeadline(deadline)
		if x.handleInterrupt(now) {
			continue
		}
		nothingDue := deadline.IsZero() || now.Before(deadline)
		needsNoGoroutine := x.isSteady() || x.isQueued(now)
		if nothingDue && needsNoGoroutine {
			x.joinLoop()
			if !x.parking.noLoop {
				return true
			}
		}
		err := engine.Pump(x)
		if x.gathered != nil {
			x.flush()
		}
		switch {
		case sock.IsTimeout(err):
			// The pump has read all that had come by now, so a pause of our own is not held against the engine.
			x.handleTimers(now)
		case err != nil:
			x.engineClosed(err)
		}
	}
	engine.LeaveLoop()
	x.responding.Store(false)
	x.releaseHeldError()
	switch {
	case x.end == switched:
		x.relayUpgraded(engine)
	case x.answered && x.end != completed && x.end != refused:
		x.endBody(false)
	}
	return false
}

// deadline is the next time at which something must be done without the engine, or zero.
func (x *exchange) deadline(now time.Time) time.Time {
	x.tickAt = x.session.Deadline()
	var clientCheck time.Time
	if x.sender != nil && !x.bodyRead.Load() {
		clientCheck = now.Add(checkEvery)
	}
	var queuedAt time.Time
	if now.Before(x.parking.queuedAt) && x.session.AwaitsFirstEvent() {
		queuedAt = x.parking.queuedAt
	}
	var next time.Time
	for _, t := range [...]time.Time{x.tickAt, x.lingerUntil, x.timeoutAt(now), clientCheck, queuedAt} {
		sooner := !t.IsZero() && t.Before(next)
		if next.IsZero() || sooner {
			next = t
		}
	}
	return next
}

// timeoutAt is when the engine will have been silent for too long, or zero if that has no limit.
func (x *exchange) timeoutAt(now time.Time) time.Time {
	cfg := &x.server.cfg
	awaitsHead := !x.gotHead && cfg.HeadersTimeout > 0
	responseBegan := x.answered || x.gotHead
	switch {
	case awaitsHead && x.sender != nil:
		// A slow upload is not the engine's silence.
		return x.sender.engineWait(now).Add(cfg.HeadersTimeout)
	case awaitsHead:
		return x.silentSince.Add(cfg.HeadersTimeout)
	case cfg.SilenceTimeout > 0 && responseBegan:
		return x.silentSince.Add(cfg.SilenceTimeout)
	}
	return time.Time{}
}

// startSilence starts the time that timeoutAt counts.
func (x *exchange) startSilence() {
	if cfg := &x.server.cfg; cfg.HeadersTimeout > 0 || cfg.SilenceTimeout > 0 {
		x.silentSince = time.Now()
	}
}

// handleInterrupt deals with a call of interrupt, and reports whether that changed anything.
func (x *exchange) handleInterrupt(now time.Time) bool {
	why := x.interruption()
	if why == running {
		return false
	}
	if why != clientLeft || !x.session.Finished() {
		x.end = why
		return true
	}
	// The client has its whole answer, and only the usage is still to come.
	if x.lingerUntil.IsZero() {
		x.lingerUntil = now.Add(measure.UsageWait)
		return true
	}
	if !now.Before(x.lingerUntil) {
		x.end = clientLeft
		return true
	}
	return false
}

// handleTimers deals with what was due by now, given that the engine has sent nothing since.
func (x *exchange) handleTimers(now time.Time) {
	due := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }
	switch {
	case due(x.session.Deadline()):
		x.session.Tick(x.scratch(), now)
		x.flush()
	case due(x.timeoutAt(now)):
		if x.gotHead || x.sender == nil || x.sender.isStuck() {
			x.end = timedOut
		}
	case x.sender != nil && x.clientBrokeOff():
		x.interrupt(clientLeft)
	}
}
