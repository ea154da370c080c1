package sock

import "time"

const (
	// shortestRun is how long a goroutine may move bytes before it gives way.
	shortestRun = 500 * time.Microsecond
	// timeSlice is how long the runtime lets a goroutine run that never gives way.
	timeSlice = 10 * time.Millisecond
)

// GiveWay lets the goroutines run whose sockets are ready. Long work calls it between its steps, so that other
// streams need not wait for it when no core is free. A loop's sink must not call it.
func (s *System) GiveWay() { s.fast.giveWay() }

// Turnstile gives way as a System does, for work that has no connections.
type Turnstile struct{ turnstile turnstile }

// NewTurnstile returns one that holds a descriptor until Close.
func NewTurnstile() Turnstile { return Turnstile{newTurnstile()} }

// GiveWay is [System.GiveWay].
func (t Turnstile) GiveWay() { t.turnstile.pass() }

// Close makes GiveWay do next to nothing.
func (t Turnstile) Close() { t.turnstile.close() }

// Yielder makes a series of system calls give way from time to time. Without it, calls that never have to wait
// would keep their core for a whole time slice.
type Yielder struct {
	system *System
	until  time.Time // zero until the first step, so that a single read or write costs nothing
}

// NewYielder returns a Yielder for one series of calls. A loop's sink must not use one for more than a step.
func (s *System) NewYielder() Yielder { return Yielder{system: s} }

// Step is called between two of the calls.
func (y *Yielder) Step() {
	now := time.Now()
	switch {
	case y.until.IsZero():
		y.until = now.Add(shortestRun)
	case now.After(y.until):
		y.system.GiveWay()
		back := time.Now()
		y.until = back.Add(runAfterWaiting(back.Sub(now)))
	}
}

// runAfterWaiting returns how long to run before giving way again. A long wait earns a longer run, or a transfer
// would starve beside work that never gives way. It earns only a quarter, since one transfer's run is another's
// wait, and their runs must shrink again.
func runAfterWaiting(waited time.Duration) time.Duration {
	return min(max(waited/4, shortestRun), timeSlice)
}
