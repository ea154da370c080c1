package measure

import "time"

const (
	// UsageWait is how long a transport still reads the engine after a client has left a finished answer.
	UsageWait = 250 * time.Millisecond
	// staleWithin is how soon a reused connection must fail for that to be a race with its closing.
	staleWithin = 250 * time.Millisecond
)

// Transport moves the bytes of one request. Whether that is sent again is decided here, for all transports.
type Transport interface {
	// Send starts an attempt, and reports whether it could. fresh forbids a connection that has been used before.
	Send(fresh bool) bool
	// Receive pushes the response into the session, until the attempt is over or is to go on elsewhere.
	Receive() Attempt
	// Release lets go of an attempt that is over. If the engine is still at work, that cancels it.
	Release()
}

// Attempt is what a transport knows of one sending of a request, once it has stopped receiving.
type Attempt struct {
	// Paused is set if the attempt is not over. The transport calls Resume, on the goroutine that takes it on.
	Paused bool
	// Refused is set if the session has answered Resend or ErrResend.
	Refused bool
	// Stale is set if a reused connection failed before any byte of a response, and the whole request could be sent
	// again. FailedAfter is counted from the sending, and DialTime is how long that connection once took to make.
	Stale                 bool
	FailedAfter, DialTime time.Duration
}

// Drive sends a request to u until it has an answer, or the transport pauses. The request is sent again only if
// the engine cannot have worked on it.
func (u *Upstream) Drive(t Transport) (paused bool) { return t.Send(false) && u.Resume(t) }

// Resume is Drive for an attempt that is under way.
func (u *Upstream) Resume(t Transport) (paused bool) {
	fresh := false
	for {
		attempt := t.Receive()
		if attempt.Paused {
			return true
		}
		t.Release()
		switch {
		case attempt.Refused:
		case attempt.racedWithClose() && !u.core.cfg.NoRetry:
			fresh = true
			u.retried(retriedConnection)
		default:
			return false
		}
		if !t.Send(fresh) {
			return false
		}
	}
}

// racedWithClose reports whether the engine had closed the connection just as the transport took it.
func (a *Attempt) racedWithClose() bool {
	return a.Stale && a.FailedAfter < max(staleWithin, 2*a.DialTime)
}
