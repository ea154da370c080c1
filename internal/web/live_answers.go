package web

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

const (
	flightsShown = 200 // the oldest
	// Work for browsers is paid for with twenty times as long, which bounds it to a twentieth of a core however many ask.
	// A new edition waits until all is paid. A new question about the same edition waits only while a minute is owed.
	payFactor = 20
	mostOwed  = time.Minute
	// idleAfter this long without a request, a mean throughput could be taken for the present one.
	idleAfter = 10 * time.Second
)

// currency says whether the latest edition is still to be used. A poll reads it, and never waits for an answer in the making.
type currency struct {
	edition        string
	ended, flights int
	paidAt         time.Time
}

func (c *currency) outdatedBy(s *snapshot) bool {
	changed := s.ended != c.ended || len(s.flights) > 0 || c.flights > 0
	return changed && !s.now.Before(c.paidAt)
}

// snapshot is a copy of the observer's state.
type snapshot struct {
	now     time.Time
	url     string
	ended   int
	window  []kept
	flights []present.Request // the oldest first
}

func (l *Live) snapshot() *snapshot {
	s := &snapshot{window: make([]kept, 0, windowRequests)}
	var flights []flight
	l.mu.Lock()
	s.now = time.Now()
	s.url = l.url
	s.ended = l.next
	for i := l.first; i < l.next; i++ {
		s.window = append(s.window, l.ring[i%windowRequests])
	}
	for _, f := range l.flights {
		flights = append(flights, f)
	}
	l.mu.Unlock()

	slices.SortFunc(flights, func(a, b flight) int { return cmp.Compare(a.n, b.n) })
	for _, f := range flights {
		s.flights = append(s.flights, present.Request{Record: f.record(s.now), N: f.n})
	}
	return s
}

// record is that of a request that would end now.
func (f *flight) record(now time.Time) *accounting.Record {
	ms := func(d time.Duration) *float64 { return new(float64(d) / float64(time.Millisecond)) }
	r := &accounting.Record{
		Time: f.start, ID: f.id, Upstream: f.upstream, Model: f.model, API: f.api, Outcome: accounting.OK, DurationMs: ms(now.Sub(f.start)),
	}
	if f.first > 0 {
		r.TTFTMs = ms(f.first)
		r.DecodeMs = ms(f.last - f.first)
	}
	if f.tokens > 0 { // else the engine gives no running count
		r.OutputTokens = &f.tokens
	}
	return r
}

// poll tells a browser of the present.
type poll struct {
	Run      string          `json:"run"`
	Now      int64           `json:"now"`     // the browser's own clock may differ
	Changed  bool            `json:"changed"` // there is another edition than the browser's
	Empty    *present.Empty  `json:"empty,omitempty"`
	Idle     *present.Tile   `json:"idle,omitempty"`
	InFlight int             `json:"in_flight"`
	Shown    string          `json:"shown,omitempty"`
	Flights  []present.Strip `json:"flights,omitempty"`
}

func (l *Live) ask(ctx context.Context, query url.Values) (json.RawMessage, error) {
	s := l.snapshot()
	if query.Get("ask") == "present" {
		return json.Marshal(l.poll(s, query))
	}
	if run := query.Get("run"); run != "" && run != l.run {
		return json.Marshal(present.Sheet{Title: "Request", Missing: "tokwire restarted, and no longer has this request."})
	}
	n, _ := strconv.Atoi(query.Get("request")) // no request has the number 0
	for _, f := range s.flights {
		if f.N == n || (f.ID != "" && f.ID == query.Get("id")) {
			return json.Marshal(f.OpenSheet())
		}
	}
	return l.askEdition(ctx, query, n)
}

// askEdition makes a new edition if one is due, or if the question is about request n, which the old one lacks.
func (l *Live) askEdition(ctx context.Context, query url.Values, n int) (json.RawMessage, error) {
	l.asking.Lock()
	defer l.asking.Unlock()
	c := *l.current.Load()
	select {
	case <-time.After(time.Until(c.paidAt.Add(-mostOwed))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s := l.snapshot()
	lacksRequest := slices.ContainsFunc(s.window, func(k kept) bool { return k.n == n && l.edition != nil && l.edition.numbers[k.record] == 0 })
	if l.edition == nil || c.outdatedBy(s) || lacksRequest {
		e, err := s.edition()
		if err != nil {
			return nil, err
		}
		l.edition = e
		c = currency{e.id, s.ended, len(s.flights), c.paidAt}
	}
	answer, err := l.edition.ask(ctx, query)
	if c.paidAt.Before(s.now) {
		c.paidAt = s.now
	}
	c.paidAt = c.paidAt.Add(payFactor * time.Since(s.now))
	l.current.Store(&c)
	return answer, err
}

func (s *snapshot) edition() (*edition, error) {
	numbers := map[*accounting.Record]int{}
	var records []*accounting.Record
	for _, k := range s.window {
		records = append(records, k.record)
		numbers[k.record] = k.n
	}
	p := newPage(history.NewInput([]history.Source{history.Of(records...)}, history.Options{}), analysis.Options{})
	p.numbers = numbers
	p.forgotten = s.ended - len(s.window)
	for _, f := range s.flights {
		p.flights = append(p.flights, f.Record)
	}
	return &edition{page: p, id: strconv.FormatInt(s.now.UnixNano(), 36)}, p.analyse() // a count would repeat after a restart
}

func (l *Live) poll(s *snapshot, query url.Values) *poll {
	c := l.current.Load()
	p := &poll{Run: l.run, Now: s.now.UnixMilli(), Changed: c.edition != query.Get("edition") || c.outdatedBy(s), InFlight: len(s.flights)}
	if len(s.flights) == 0 && s.ended == 0 {
		p.Empty = present.NewEmpty(s.url, int(l.unmeasured.Load()))
	}
	if len(s.flights) == 0 && s.ended > 0 {
		if idle := s.now.Sub(history.End(s.window[len(s.window)-1].record)); idle > idleAfter {
			p.Idle = present.IdleTile(idle)
		}
	}

	where := narrowed(nil, query)
	filters := len(where)
	maps.DeleteFunc(where, func(name string, _ []string) bool { return !slices.Contains(fieldFacets, name) }) // not known until it ends
	for _, f := range s.flights {
		if where.Holds(f.Record) && len(p.Flights) < flightsShown {
			p.Flights = append(p.Flights, f.OpenStrip())
		}
	}
	p.Shown = present.FlightsShown(len(p.Flights), len(s.flights), len(where) < filters)
	return p
}
