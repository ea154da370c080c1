package web

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	flightsShown = 200 // the oldest
	// idleAfter this long without a token, a mean throughput could be taken for the present one.
	idleAfter = 10 * time.Second
	// keptEvery is how often a poll looks up where the history ends.
	keptEvery = 30 * time.Second
)

// snapshot is a copy of the observer's state.
type snapshot struct {
	now     time.Time
	url     string
	missed  []string
	ended   int
	window  []*accounting.Record
	flights []*accounting.Record // the oldest first
}

func (l *Live) snapshot() *snapshot {
	s := &snapshot{window: make([]*accounting.Record, 0, windowRequests)}
	l.mu.Lock()
	s.url = l.url
	s.missed = l.missed
	s.ended = l.ended
	for _, k := range l.window {
		s.window = append(s.window, k.record)
	}
	flights := l.copyFlights()
	l.mu.Unlock()

	s.now = time.Now()
	slices.SortFunc(flights, func(a, b flight) int { return cmp.Or(a.start.Compare(b.start), cmp.Compare(a.inFlight, b.inFlight)) })
	for _, f := range flights {
		s.flights = append(s.flights, f.record(s.now))
	}
	return s
}

// copyFlights needs the lock.
func (l *Live) copyFlights() []flight {
	return slices.AppendSeq(make([]flight, 0, len(l.flights)), maps.Values(l.flights))
}

// Open returns the requests in flight, each as if it ended now.
func (l *Live) Open(now time.Time) (open []*accounting.Record) {
	l.mu.Lock()
	flights := l.copyFlights()
	l.mu.Unlock()
	for _, f := range flights {
		open = append(open, f.record(now))
	}
	return open
}

// record is that of a request that would end now.
func (f *flight) record(now time.Time) *accounting.Record {
	ms := func(d time.Duration) *float64 { return new(max(float64(d)/float64(time.Millisecond), 0)) }
	target := f.target.Value()
	r := &accounting.Record{
		Upstream: target.upstream, Instance: target.instance, Backend: target.backend, Loopback: target.loopback,
		Time: f.start, ID: f.id, Model: f.model, API: f.api, Stream: f.stream, InFlight: int(f.inFlight),
		Labels: f.labels, Tags: f.tags, RequestBytes: int(f.bytes), Outcome: accounting.OK, DurationMs: ms(now.Sub(f.start)),
	}
	if f.firstMs > 0 {
		r.TTFTMs = new(float64(f.firstMs))
		r.DecodeMs = new(float64(f.lastMs - f.firstMs))
	}
	if f.tokens > 0 { // else the engine gives no running count
		r.OutputTokens = new(int(f.tokens))
	}
	return r
}

// poll tells a browser of the present.
type poll struct {
	Run      string          `json:"run"`
	Now      int64           `json:"now"`     // the browser's own clock may differ
	Changed  bool            `json:"changed"` // there is another edition than the browser's
	Wrong    []present.Alert `json:"wrong,omitempty"`
	Missed   []string        `json:"missed,omitempty"`
	Kept     *present.Kept   `json:"kept,omitempty"`
	Empty    *present.Empty  `json:"empty,omitempty"`
	Idle     *present.Tile   `json:"idle,omitempty"`
	InFlight int             `json:"in_flight"`
	Shown    string          `json:"shown,omitempty"`
	Flights  []present.Strip `json:"flights,omitempty"`
}

func (l *Live) ask(ctx context.Context, query url.Values) (json.RawMessage, error) {
	switch query.Get("ask") {
	case "present":
		l.polling.Lock() // so that many browsers take no more cores or memory than one
		defer l.polling.Unlock()
		return json.Marshal(l.poll(l.snapshot(), query))
	case "sheet":
		n, _ := strconv.Atoi(query.Get("request")) // no request has the number 0
		for _, r := range l.Open(time.Now()) {
			if numberOf(r) == n || (r.ID != "" && r.ID == query.Get("id")) {
				return json.Marshal(present.Request{Record: r, N: numberOf(r)}.OpenSheet())
			}
		}
	}
	return l.askEditions(ctx, query)
}

// keptSince is the start of the earliest request that the page can show, to the second. It is zero if there is none.
func (l *Live) keptSince(s *snapshot) time.Time {
	kept := l.kept.Load()
	if kept == nil || s.now.Sub(kept.Until).Abs() > keptEvery {
		since, _ := l.archive.Since() // A question about a period says what failed.
		kept = &history.Period{Since: since, Until: s.now}
		l.kept.Store(kept)
	}
	covered := history.Period{Since: kept.Since, Until: kept.Since}
	for _, r := range s.window {
		covered.Extend(r)
	}
	return covered.Since.Truncate(time.Second)
}

func (l *Live) poll(s *snapshot, query url.Values) *poll {
	conditions := analysis.Conditions(s.window, s.flights, s.now)
	p := &poll{Run: l.run, Now: s.now.UnixMilli(), Changed: true, Wrong: present.Now(conditions, s.now), Missed: s.missed, InFlight: len(s.flights)}
	var problems []present.ProblemSum
	if e, isKept := l.editions.Peek(endsOf(query)); isKept {
		p.Changed = e.id != query.Get("edition") || e.outdatedBy(s.ended, len(s.flights), s.now)
		problems = e.problems
	}
	if lately := l.lately.Load(); lately != nil {
		p.Wrong = append(p.Wrong, present.Lately(lately, problems, s.now)...)
	}
	if since := l.keptSince(s); !since.IsZero() {
		p.Kept = present.NewKept(since, l.archive.IsOnDisk())
	} else if len(s.flights) == 0 {
		harmless := int(l.unmeasured.Load())
		if len(p.Missed) > 0 {
			harmless = 0 // not all of them are, and the sentences say more
		}
		p.Empty = present.NewEmpty(s.url, harmless)
	}
	if quiet := s.quietFor(); quiet > idleAfter && (len(s.flights) == 0 || len(conditions) > 0) {
		p.Idle = present.IdleTile(quiet)
	}

	where := narrowed(nil, query)
	words := strings.Fields(strings.ToLower(query.Get("search")))
	for _, f := range s.flights {
		if len(p.Flights) < flightsShown && where.Holds(f) && hasWords(f, nil, words) {
			p.Flights = append(p.Flights, present.Request{Record: f, N: numberOf(f)}.OpenStrip())
		}
	}
	p.Shown = present.Only("%s shown", len(p.Flights), len(s.flights))
	return p
}

// quietFor is the time since the last token or whole answer, or else since the first request that is known. It is 0 without one.
func (s *snapshot) quietFor() time.Duration {
	var heard []time.Time
	for i, r := range slices.Concat(s.window, s.flights) {
		if r.TTFTMs != nil {
			heard = append(heard, r.Time.Add(time.Duration((*r.TTFTMs+analysis.OrZero(r.DecodeMs))*float64(time.Millisecond))))
		}
		if i < len(s.window) && (r.Outcome == accounting.OK || i == 0) {
			heard = append(heard, history.End(r))
		}
	}
	if heard == nil {
		return 0
	}
	return s.now.Sub(slices.MaxFunc(heard, time.Time.Compare))
}

// A request's number comes from its record, so that a link to it outlasts a restart. It is the start in microseconds, and
// the low bits of in_flight, which differs between requests that start together. A browser's numbers hold that until 2090.
const (
	numberEpoch = 1_600_000_000_000_000
	numberBits  = 2
)

func numberOf(r *accounting.Record) int {
	return int((r.Time.UnixMicro()-numberEpoch)<<numberBits) | r.InFlight&(1<<numberBits-1)
}

func startOf(number int) time.Time { return time.UnixMicro(int64(number)>>numberBits + numberEpoch) }
