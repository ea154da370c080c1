package relay

import (
	"time"

	"github.com/tokwire/tokwire/internal/measure"
)

// attempts is an exchange as the core drives it. It pauses when the stream is ready to be parked.
type attempts exchange

// Send gives the exchange an ending if it fails.
func (a *attempts) Send(fresh bool) bool {
	x := (*exchange)(a)
	x.attempt = attempt{}
	engine := x.connect(!fresh)
	if engine != nil {
		x.send(engine)
	}
	return engine != nil
}

func (a *attempts) Receive() measure.Attempt {
	x := (*exchange)(a)
	engine := x.engine
	if toPark := x.relay(engine); toPark {
		return measure.Attempt{Paused: true}
	}
	if x.end != broken || x.gotFirstByte || !engine.Reused() {
		return measure.Attempt{Refused: x.end == refused}
	}
	failedAfter := time.Since(x.sentAt)
	x.stopSender() // until then the body is the sender's
	return measure.Attempt{Stale: !x.body.spent, FailedAfter: failedAfter, DialTime: engine.DialTime()}
}

// Release keeps the engine's connection only if both messages have ended in good order. Closing it is how
// the engine learns that the client has left. After a whole response, an upload that is still going keeps it open.
func (a *attempts) Release() {
	x := (*exchange)(a)
	x.mu.Lock()
	engine := x.engine
	x.engine = nil
	x.mu.Unlock()
	if x.end == completed && x.sender != nil && !x.sender.endsSoon() {
		return // see finishUpload
	}
	sent := x.stopSender()
	if sent && x.end == completed && x.reusable {
		x.route.Upstream.Keep(engine, time.Now())
	} else {
		engine.Abort()
	}
}
