package page

import (
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// snapshot is a copy of the observer's state.
type snapshot struct {
	now     time.Time
	url     string
	ended   int
	window  []numbered
	flights []flight
}

func (l *Live) snapshot() snapshot {
	s := snapshot{window: make([]numbered, 0, windowRequests)}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.now = time.Now()
	s.url = l.url
	s.ended = l.next
	for i := l.first; i < l.next; i++ {
		s.window = append(s.window, l.ring[i%windowRequests].numbered)
	}
	for _, f := range l.flights {
		s.flights = append(s.flights, f)
	}
	return s
}

// views also returns the explanation of each request, by its number, which a browser gets only when it selects one.
func (s *snapshot) views() (*views, map[int]explanation) {
	builder := report.NewBuilder(report.Options{})
	analysis := why.New()
	sums := newTotals(nil)
	var slow slowest
	rows := make([]row, len(s.window))
	for i, r := range s.window {
		builder.Add(r.Record)
		analysis.Add(r.Record)
		sums.add(r.Record)
		rows[i] = newRow(r)
		// The full details are costly, so they are made below, only for those that stay among the slowest.
		slow.offer(r.Record, func() *request { return &request{Row: rows[i]} })
	}
	open := s.addFlights(&sums.over)
	summary := builder.Report()
	summary.Why = analysis.Result(why.Period{})
	v := newViews(summary, sums)
	v.Seen = s.ended
	v.Rows = rows
	v.setConcurrency(open)
	for _, slowRequest := range slow.all() {
		r, _ := s.find(slowRequest.Row.N)
		v.Details[r.n] = &newRequest(r).Detail
	}
	explained := make([]*row, len(rows))
	for i := range rows {
		explained[i] = &rows[i]
	}
	return v, explainRows(analysis, explained)
}

// addFlights adds the open requests, without which the lines would fall away towards the present.
// It returns their spans by upstream.
func (s *snapshot) addFlights(over *series) map[string][]span {
	spans := map[string][]span{}
	for _, f := range s.flights {
		v := f.view(s.now)
		open := span{v.Start, v.Start + v.OpenMs}
		spans[v.Upstream] = append(spans[v.Upstream], open)
		over.addOpen(open)
		if v.FirstMs != nil {
			over.addTokens(span{v.Start + *v.FirstMs, v.Start + *v.LastMs}, float64(f.tokens))
		}
	}
	return spans
}

func (s *snapshot) find(n int) (numbered, bool) {
	i := slices.IndexFunc(s.window, func(r numbered) bool { return r.n == n })
	if i < 0 {
		return numbered{}, false
	}
	return s.window[i], true
}
