// Package page draws records in a browser: the HTML report, and the live page on the admin address.
package page

import (
	"net/http"
	"sync"

	"github.com/tokwire/tokwire/accounting"
)

// The window of recent requests ends at whichever of these comes first.
const (
	windowRequests = 2000
	windowBytes    = 32 << 20
)

// Live is the live page: a proxy.Observer, and the handler for / on the admin address.
// Observing only keeps pointers. Everything is computed when a browser asks.
type Live struct {
	mu    sync.Mutex
	ring  [windowRequests]*accounting.Record
	first int // how many records have left the window
	next  int // how many have entered it
	bytes int
}

// NewLive returns a page that has seen no request.
func NewLive() *Live { return &Live{} }

// Started implements proxy.Observer.
func (l *Live) Started(*accounting.Record) {}

// Arrived implements proxy.Observer.
func (l *Live) Arrived(*accounting.Record, int) {}

// Ended implements proxy.Observer.
func (l *Live) Ended(r *accounting.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes += weight(r)
	for l.first < l.next && (l.next-l.first == windowRequests || l.bytes > windowBytes) {
		oldest := &l.ring[l.first%windowRequests]
		l.bytes -= weight(*oldest)
		*oldest = nil
		l.first++
	}
	l.ring[l.next%windowRequests] = r
	l.next++
}

// Unmeasured implements proxy.Observer.
func (l *Live) Unmeasured(_, _ string) {}

// Retried implements proxy.Observer.
func (l *Live) Retried(_, _ string) {}

// weight is about the memory that keeping the record holds.
func weight(r *accounting.Record) int { return 1024 + 24*cap(r.Arrivals) }

func (l *Live) ServeHTTP(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }
