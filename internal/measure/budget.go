package measure

import "github.com/tokwire/tokwire/sseparse"

// A request may hold a little of each kind of memory for free, so that ordinary traffic is measured whatever
// large traffic does. Beyond that it draws on budgets that all requests share.
const (
	freeEventBytes = 16 << 10
	// rewriteCopies is the room that a rewritten event may take while it is written, as a multiple of its size.
	rewriteCopies = 3

	freeArrivals = 4096
	// sharedArrivals takes 64 MiB at the most: 16 bytes each, while they are unpacked.
	sharedArrivals = 4 << 20
)

// budgetUse is what one response has drawn from the shared budgets.
type budgetUse struct {
	eventBytes   int64
	largestEvent int64 // so far; the decoder may use its buffer again
	arrivals     int
	arrivalsFull bool
}

// eventBytesNeeded is the charge for the unfinished event that the decoder holds.
func (s *Session) eventBytesNeeded() int64 {
	held := int64(s.decoder.Buffered())
	switch {
	case held <= freeEventBytes:
		return 0
	case s.rewrite && s.state == streaming:
		return max(rewriteCopies*held, s.budget.largestEvent)
	}
	return max(held, s.budget.largestEvent)
}

// reserveForEvent charges for the growth of that event, and reports whether there was room.
func (s *Session) reserveForEvent() bool {
	core := s.upstream.core
	more := max(s.eventBytesNeeded()-s.budget.eventBytes, 0)
	if more > 0 && !core.drawOnEvents(more) {
		return false
	}
	s.budget.eventBytes += more
	s.budget.largestEvent = max(s.budget.largestEvent, int64(s.decoder.Buffered()))
	return true
}

// releaseWrittenEvents gives back the charge for events that have gone to the client.
func (s *Session) releaseWrittenEvents() {
	if s.budget.eventBytes == 0 {
		return
	}
	if spare := s.budget.eventBytes - s.eventBytesNeeded(); spare > 0 {
		s.upstream.core.events.Release(spare)
		s.budget.eventBytes -= spare
	}
}

// reserveForArrival keeps the meter's lists within the budget. An event adds about one entry to them.
// With no room left, the meter merges neighbouring arrivals from then on.
func (s *Session) reserveForArrival() {
	room := freeArrivals + s.budget.arrivals
	if s.dataEvents < room || s.budget.arrivalsFull {
		return
	}
	switch {
	case room >= s.meter.Options.MaxArrivals:
		s.budget.arrivalsFull = true
	case s.upstream.core.arrivals.TryAcquire(freeArrivals):
		s.budget.arrivals += freeArrivals
	default:
		s.budget.arrivalsFull = true
		s.meter.Options.MaxArrivals = room
	}
}

// releaseResponse gives back all that this attempt's response holds, and forgets it.
func (s *Session) releaseResponse() {
	s.stopInflating()
	if s.budget.eventBytes > 0 {
		s.upstream.core.events.Release(s.budget.eventBytes)
	}
	if s.budget.arrivals > 0 {
		s.upstream.core.arrivals.Release(int64(s.budget.arrivals))
	}
	s.meter.Reset()
	s.decoder.Reset(s.request.API, sseparse.Whole, 0)
	s.response = response{}
}

func (c *Core) drawOnEvents(size int64) bool {
	granted := c.events.TryAcquire(size)
	if !granted && c.cfg.EventsFull != nil {
		c.cfg.EventsFull()
	}
	return granted
}

// Allowance is memory for reading on the side, which draws on the budget for events.
type Allowance struct {
	core    *Core
	charged int64
}

// NewAllowance returns one that holds nothing. End its use with Hold(0).
func (c *Core) NewAllowance() *Allowance { return &Allowance{core: c} }

// Hold sets how many bytes are held. It reports false, and changes nothing, if there is no room.
func (a *Allowance) Hold(size int) bool {
	charge := int64(max(size-freeEventBytes, 0))
	switch {
	case charge > a.charged && !a.core.drawOnEvents(charge-a.charged):
		return false
	case charge < a.charged:
		a.core.events.Release(a.charged - charge)
	}
	a.charged = charge
	return true
}
