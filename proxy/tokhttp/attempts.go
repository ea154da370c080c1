package tokhttp

import (
	"errors"
	"net/http"

	"github.com/tokwire/tokwire/internal/measure"
)

// attempts is an exchange as the core drives it. It pauses once, when the caller is to get a response's head.
type attempts struct {
	exchange *exchange
	upstream *measure.Upstream

	resp     *http.Response // the latest
	plan     measure.Plan
	err      error
	answered bool // the caller has a head
}

// Send leaves connections to the base, which also retries on those that are stale.
func (a *attempts) Send(bool) bool {
	a.resp, a.err = a.exchange.send() //nolint:bodyclose // Receive closes it
	if a.err == nil {
		a.plan = a.exchange.planFor(a.resp)
	}
	return a.err == nil
}

func (a *attempts) Receive() measure.Attempt {
	switch {
	case a.plan == measure.Resend:
		_ = a.resp.Body.Close()
		return measure.Attempt{Refused: true}
	case !a.answered:
		a.answered = true
		return measure.Attempt{Paused: true}
	}
	a.err = a.exchange.readBody(a.resp)
	return measure.Attempt{Refused: errors.Is(a.err, measure.ErrResend)}
}

// Release has nothing to do: Receive closes the body even if the base panics.
func (*attempts) Release() {}
