package web

import (
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// The window has the latest records with their arrivals, which the history lacks. It ends at whichever of these comes first.
const (
	windowRequests = 2000
	windowBytes    = 32 << 20
)

// Live is the live page: a proxy.Observer, and the handler for / on the admin address.
// Observing only keeps pointers. Everything is computed when a browser asks.
type Live struct {
	archive    *history.Archive
	run        string // tells this process from the one before a restart
	unmeasured atomic.Int64

	mu      sync.Mutex
	url     string
	missed  []string // why traffic that looks like inference is not measured
	flights map[*accounting.Record]flight
	ring    [windowRequests]kept
	first   int // how many records have left the window
	next    int // how many have entered it
	bytes   int

	handler http.Handler
	kept    atomic.Pointer[history.Period] // from where the history ends to when that was looked up
	lately  atomic.Pointer[why.Result]
	polling sync.Mutex

	// The one token of asking guards the editions' insides and paidAt. No request waits for it.
	asking   chan struct{}
	editions atomic.Pointer[[]*dated] // the latest first
	paidAt   time.Time
}

// kept is a record in the window. Its footprint is noted, since it has long left the cache when it is dropped.
type kept struct {
	record *accounting.Record
	size   int
}

// flight is a copy of what is needed from an open request, whose record may not be read.
// It must stay within 128 bytes, because a map allocates for each value that is larger.
type flight struct {
	id, model               string
	api                     string
	target                  unique.Handle[target]
	start                   time.Time
	labels, tags            map[string]string
	firstMs, lastMs         float32 // from start to the first and the latest sign of a token; 0 until then
	tokens, inFlight, bytes int32
	stream                  bool
}

// target is where a request went. Few differ, so flights share them.
type target struct {
	upstream, instance, backend string
	loopback                    bool
}

func targetOf(r *accounting.Record) unique.Handle[target] {
	return unique.Make(target{r.Upstream, r.Instance, r.Backend, r.Loopback})
}

// NewLive returns a page over the archive of a proxy's own writer.
func NewLive(archive *history.Archive) *Live {
	l := &Live{archive: archive, asking: make(chan struct{}, 1), run: strconv.FormatUint(rand.Uint64()>>24, 36), flights: map[*accounting.Record]flight{}}
	l.handler = handler(liveKind, l.ask)
	l.editions.Store(new([]*dated))
	return l
}

func (l *Live) ServeHTTP(w http.ResponseWriter, r *http.Request) { l.handler.ServeHTTP(w, r) }

// Announce gives the proxy's URL, which the page shows until traffic comes.
func (l *Live) Announce(url string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.url = url
}

// SetLately takes the causes of the last minute, for the page's first line.
func (l *Live) SetLately(result *why.Result) { l.lately.Store(result) }

// Started implements proxy.Observer.
func (l *Live) Started(r *accounting.Record) {
	labels, tags := maps.Clone(r.Labels), maps.Clone(r.Tags) // A tag from the body is added later.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flights[r] = flight{
		id: r.ID, model: r.Model, target: targetOf(r), api: r.API, start: r.Time,
		labels: labels, tags: tags,
		inFlight: int32(r.InFlight), bytes: int32(min(r.RequestBytes, math.MaxInt32)), stream: r.Stream,
	}
}

// Arrived implements proxy.Observer.
func (l *Live) Arrived(r *accounting.Record, tokens int) {
	nowMs := max(float32(time.Since(r.Time).Seconds()*1000), 0.001) // 0 would mean that no token has come
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.flights[r]
	if f.firstMs == 0 {
		f.firstMs = nowMs
		f.target = targetOf(r) // A router has named the backend by now.
	}
	f.lastMs = nowMs
	f.model = r.Model
	f.tokens += int32(tokens)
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
	l.ring[l.next%windowRequests] = kept{r, size}
	l.next++
	delete(l.flights, r)
}

// full reports whether the window must lose its oldest record to take one more.
func (l *Live) full() bool { return l.next-l.first == windowRequests || l.bytes > windowBytes }

// Unmeasured implements proxy.Observer.
func (l *Live) Unmeasured(_, _ string) { l.unmeasured.Add(1) }

// Missed implements measure.MissObserver, whose sentences are few.
func (l *Live) Missed(sentence string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.missed = append(l.missed, "Not measured: "+sentence+".")
}

func (l *Live) misses() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.missed
}

// Retried implements proxy.Observer.
func (l *Live) Retried(_, _ string) {}

// footprint is about the memory that keeping the record holds.
func footprint(r *accounting.Record) int {
	return 1024 + 24*cap(r.Arrivals) + 32*cap(r.Stalls) + 256*(len(r.Labels)+len(r.Tags)) +
		len(r.ID) + len(r.Model) + len(r.RequestModel) + len(r.ResponseID) + len(r.TraceParent) + len(r.TraceState)
}
