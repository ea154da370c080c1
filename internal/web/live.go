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

	lru "github.com/hashicorp/golang-lru/v2"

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
	http.Handler
	archive    *history.Archive
	run        string // tells this process from the one before a restart
	unmeasured atomic.Int64

	mu      sync.Mutex
	url     string
	missed  []string // why traffic that looks like inference is not measured
	flights map[*accounting.Record]flight
	window  []kept // in the order of their ends
	ended   int
	bytes   int // of the window

	kept    atomic.Pointer[history.Period] // from where the history ends to when that was looked up
	lately  atomic.Pointer[why.Result]
	polling sync.Mutex

	// The one token of asking guards the editions' insides and paidAt. No request waits for it.
	asking   chan struct{}
	editions *lru.Cache[ends, *edition]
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
	l := &Live{
		archive: archive, run: strconv.FormatUint(rand.Uint64()>>24, 36), flights: map[*accounting.Record]flight{},
		asking: make(chan struct{}, 1), editions: newCache[ends, *edition](keptEditions),
	}
	l.Handler = handler(liveKind, l.ask)
	return l
}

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
	for len(l.window) == windowRequests || (len(l.window) > 0 && l.bytes > windowBytes) {
		l.bytes -= l.window[0].size
		l.window[0] = kept{} // or the array would hold on to it
		l.window = l.window[1:]
	}
	l.window = append(l.window, kept{r, size})
	l.ended++
	delete(l.flights, r)
}

// Unmeasured implements proxy.Observer.
func (l *Live) Unmeasured(_, _ string) { l.unmeasured.Add(1) }

// Missed implements measure.MissObserver, whose sentences are few.
func (l *Live) Missed(sentence string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.missed = append(l.missed, "Not measured: "+sentence+".")
}

// Retried implements proxy.Observer.
func (l *Live) Retried(_, _ string) {}

// footprint is about the memory that keeping the record holds.
func footprint(r *accounting.Record) int {
	return 1024 + 24*cap(r.Arrivals) + 32*cap(r.Stalls) + 256*(len(r.Labels)+len(r.Tags)) +
		len(r.ID) + len(r.Model) + len(r.RequestModel) + len(r.ResponseID) + len(r.TraceParent) + len(r.TraceState)
}
