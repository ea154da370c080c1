package web

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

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
	run        string // tells this process from the one before a restart, since each numbers its requests from 1
	unmeasured atomic.Int64

	mu      sync.Mutex
	url     string
	started int
	flights map[*accounting.Record]flight
	ring    [windowRequests]kept
	first   int // how many records have left the window
	next    int // how many have entered it
	bytes   int

	handler http.Handler
	asking  sync.Mutex // never held with mu, so that no request waits for a browser
	edition *edition
	current atomic.Pointer[currency]
}

// kept is a record in the window. Its footprint is noted, since it has long left the cache when it is dropped.
type kept struct {
	record  *accounting.Record
	n, size int
}

// flight is a copy of what is needed from an open request, whose record may not be read.
// It must stay within 128 bytes, because a map allocates for each value that is larger.
type flight struct {
	n             int
	id, model     string
	upstream, api string
	start         time.Time
	first, last   time.Duration // from start to the first and the latest sign of a token; 0 until then
	tokens        int
}

// NewLive returns a page that has seen no request.
func NewLive() *Live {
	l := &Live{run: strconv.FormatUint(rand.Uint64()>>24, 36), flights: map[*accounting.Record]flight{}}
	l.handler = handler(liveKind, l.ask)
	l.current.Store(&currency{ended: -1})
	return l
}

func (l *Live) ServeHTTP(w http.ResponseWriter, r *http.Request) { l.handler.ServeHTTP(w, r) }

// Announce gives the proxy's URL, which the page shows until traffic comes.
func (l *Live) Announce(url string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.url = url
}

// Started implements proxy.Observer.
func (l *Live) Started(r *accounting.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started++
	l.flights[r] = flight{n: l.started, id: r.ID, model: r.Model, upstream: r.Upstream, api: r.API, start: r.Time}
}

// Arrived implements proxy.Observer.
func (l *Live) Arrived(r *accounting.Record, tokens int) {
	now := max(time.Since(r.Time), 1) // 0 would mean that no token has come
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.flights[r]
	if f.first == 0 {
		f.first = now
	}
	f.last = now
	f.model = r.Model
	f.tokens += tokens
	l.flights[r] = f
}

// Ended implements proxy.Observer.
func (l *Live) Ended(r *accounting.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := footprint(r)
	l.bytes += size
	for l.first < l.next && l.full() {
		oldest := &l.ring[l.first%windowRequests]
		l.bytes -= oldest.size
		*oldest = kept{}
		l.first++
	}
	l.ring[l.next%windowRequests] = kept{r, l.flights[r].n, size}
	l.next++
	delete(l.flights, r)
}

// full reports whether the window must lose its oldest record to take one more.
func (l *Live) full() bool { return l.next-l.first == windowRequests || l.bytes > windowBytes }

// Unmeasured implements proxy.Observer.
func (l *Live) Unmeasured(_, _ string) { l.unmeasured.Add(1) }

// Retried implements proxy.Observer.
func (l *Live) Retried(_, _ string) {}

// footprint is about the memory that keeping the record holds.
func footprint(r *accounting.Record) int {
	return 1024 + 24*cap(r.Arrivals) + 32*cap(r.Stalls) + 256*(len(r.Labels)+len(r.Tags)) +
		len(r.ID) + len(r.Model) + len(r.RequestModel) + len(r.ResponseID) + len(r.TraceParent) + len(r.TraceState)
}
