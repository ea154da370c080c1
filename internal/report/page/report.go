package page

import (
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/report"
)

const (
	sampleRequests = 2000
	// troubleRequests is the extra room for each kind of trouble, which the sample would miss if it is rare.
	troubleRequests = 100
)

// Report gathers what the HTML report draws beyond the summary.
type Report struct {
	seen        int
	slo         report.SLO
	hasArrivals bool
	fileStarts  []int // the number of each file's first request
	totals      *totals
	archive     *archive
	random      *rand.Rand

	sample              reservoir
	troubled            map[string]*reservoir
	slow                slowest
	misses, latestTurns ranking // they choose the conversations that are kept whole
}

// NewReport returns a report that has seen no record.
func NewReport(slo report.SLO) *Report {
	return &Report{
		slo: slo, totals: newTotals(slo), archive: newArchive(), troubled: map[string]*reservoir{},
		random: rand.New(rand.NewPCG(1, 1)), // the same records give the same file
	}
}

// StartFile says that the records that follow come from another file. The time between files is in no throughput.
func (p *Report) StartFile() {
	p.fileStarts = append(p.fileStarts, p.seen+1)
	p.totals.sources.StartFile()
}

// Add takes a record, and does not change it.
func (p *Report) Add(r *accounting.Record) {
	p.seen++
	p.hasArrivals = p.hasArrivals || len(r.Arrivals) > 0
	p.totals.add(r)
	p.archive.add(r)
	describe := sync.OnceValue(func() *request { return newRequest(numbered{p.seen, r}) })
	p.sample.offer(sampleRequests, p.random, describe)
	p.slow.offer(r, describe)
	for _, name := range troubles(r) {
		if p.totals.troubles[name] == 1 {
			p.troubled[name] = &reservoir{}
		}
		if kept := p.troubled[name]; kept != nil {
			kept.offer(troubleRequests, p.random, describe)
		}
	}
	if missed := explain.MissedTokens(r); missed > 0 {
		p.misses.offer(new(float64(missed)), describe)
	}
	if r.Turn > 1 {
		p.latestTurns.offer(new(float64(r.Turn)), describe)
	}
}

// Write writes one HTML file that needs nothing else. The summary is that of the same records, and its Why comes from analysis.
func (p *Report) Write(w io.Writer, summary *report.Report, analysis *why.Analysis) error {
	v := newViews(summary, p.totals)
	v.Seen = p.seen
	if err := p.fill(v, analysis); err != nil {
		return err
	}
	if len(v.Rows) == p.seen && summary.RequestsWithoutTime == 0 {
		v.setConcurrency(map[string][]span{})
	}
	return writeDocument(w, v)
}

// complete adds what was not known when the requests were described.
func (p *Report) complete(requests map[int]*request, analysis *why.Analysis) {
	var rows []*row
	for _, n := range slices.Sorted(maps.Keys(requests)) {
		r := requests[n]
		r.Row.MetSLO = p.slo.Met(r.Detail.Record)
		r.Row.File, _ = slices.BinarySearch(p.fileStarts, n+1)
		rows = append(rows, &r.Row)
	}
	for n, explained := range explainRows(analysis, rows) {
		requests[n].Detail.explanation = explained
	}
}

// reservoir is a sample in which every request that was offered is equally likely.
type reservoir struct {
	offered  int
	requests []*request // in random order, so that any number of the first are such a sample too
}

func (s *reservoir) offer(size int, random *rand.Rand, describe func() *request) {
	s.offered++
	place := random.IntN(s.offered)
	if len(s.requests) < size {
		s.requests = append(s.requests, nil)
		s.requests[len(s.requests)-1] = s.requests[place]
	}
	if place < size {
		s.requests[place] = describe()
	}
}
