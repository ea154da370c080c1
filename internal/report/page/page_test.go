package page

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// record makes a record from pairs of ms and tokens.
func record(startMs int, arrivals ...float64) *accounting.Record {
	r := &accounting.Record{
		V: 1, Time: time.UnixMilli(1_800_000_000_000 + int64(startMs)).UTC(), ID: fmt.Sprint("r", startMs), Model: "m", Stream: true,
		Outcome: accounting.OK, FinishReason: "stop", InFlight: 1, PromptTokens: new(100), OutputTokens: new(0),
	}
	for pair := range slices.Chunk(arrivals, 2) {
		r.Arrivals = append(r.Arrivals, accounting.Arrival{Ms: pair[0], Tokens: int(pair[1])})
		*r.OutputTokens += int(pair[1])
	}
	first, last := arrivals[0], arrivals[len(arrivals)-2]
	r.TTFTMs = new(first)
	r.FirstContentMs = new(first)
	r.DurationMs = new(last)
	r.ITLCount = *r.OutputTokens - int(arrivals[1])
	if r.ITLCount > 0 {
		r.DecodeMs = new(last - first)
		r.DecodeTPS = new(float64(r.ITLCount) * 1000 / (last - first))
		r.MaxGapMs = new(20.0)
	}
	return r
}

func pass(l *Live, r *accounting.Record) {
	l.Started(r)
	l.Arrived(r, 1)
	l.Ended(r)
}

func get[T any](t *testing.T, l *Live, target string) (answer T) {
	t.Helper()
	w := httptest.NewRecorder()
	l.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil {
		t.Fatalf("%s: %v: %s", target, err, w.Body)
	}
	return answer
}

func TestTimelineNamesWhatHappened(t *testing.T) {
	thinking := record(0, 20, 1, 40, 1, 60, 1, 80, 1)
	thinking.FirstContentMs = new(60.0)
	for _, c := range []struct {
		name   string
		record *accounting.Record
		kinds  []kind
		story  string
	}{
		{"steady", record(0, 20, 1, 40, 1, 60, 1), []kind{steady, steady, steady}, ""},
		{"one arrival", record(0, 20, 17), []kind{burst}, "Once, 17 tokens came together."},
		{"held back", record(0, 20, 1, 180, 8, 200, 1, 220, 1), []kind{steady, hidden, steady, steady}, "8 tokens were hidden"},
		{"reasoning", thinking, []kind{hidden, hidden, steady, steady}, "2 tokens were hidden"},
		{"speculation", record(0, 20, 1, 40, 4, 60, 2), []kind{steady, burst, burst}, "2 bursts of up to 4"},
		{"stall", record(0, 20, 1, 40, 1, 540, 1, 560, 1), []kind{steady, steady, stall, steady}, "stalled for 500 ms, 40 ms into"},
		{"two tokens", record(0, 20, 1, 3020, 1), []kind{steady, stall}, "stalled for 3000 ms"},
		{"two tokens of a slow engine", record(0, 20, 1, 220, 1), []kind{steady, steady}, ""},
		{"jitter on a fast engine", record(0, 2, 1, 4, 1, 24, 1, 26, 1), []kind{steady, steady, steady, steady}, ""},
	} {
		lanes, story := timeline(c.record)
		var kinds []kind
		for _, s := range lanes[0] {
			kinds = append(kinds, kind(s[stepKind]))
		}
		told := strings.Join(story, " ")
		unwanted := c.story == "" && told != ""
		if !slices.Equal(kinds, c.kinds) || !strings.Contains(told, c.story) || unwanted {
			t.Errorf("%s: got %v and %q, want %v and %q", c.name, kinds, told, c.kinds, c.story)
		}
	}
}

func TestLongTimelineIsThinnedButKeepsItsTokensAndItsStall(t *testing.T) {
	var arrivals []float64
	for i := range 50_000 {
		arrivals = append(arrivals, float64(10*i+100*(i/30_000)), 1)
	}
	lanes, _ := timeline(record(0, arrivals...))
	var tokens, stalls float64
	for _, s := range lanes[0] {
		tokens += s[stepTokens]
		if kind(s[stepKind]) == stall {
			stalls++
		}
	}
	if len(lanes[0]) > 2*timelineSteps || tokens != 50_000 || stalls != 1 {
		t.Errorf("%d steps, %v tokens, %v stalls", len(lanes[0]), tokens, stalls)
	}
}

func TestSeriesKeepsItsSumsWhileItWidens(t *testing.T) {
	var s series
	for i := range 1000 {
		r := record((i*617)%1000*1000, 500, 10, 2000, 40) // one a second, out of order
		if i%2 == 0 {
			r.Arrivals = nil
		}
		s.addRecord(r)
	}
	points := s.points()
	if n := len(points); n < maxBuckets/2 || n > maxBuckets+1 {
		t.Fatalf("%d points", n)
	}
	for _, p := range points[1 : len(points)-1] {
		rightRates := round(*p.Concurrency) == 2 && math.Abs(*p.TokensPerSecond-50) <= 2
		if !rightRates || *p.MeanTTFTMs != 500 || round(*p.MeanITLMs) != 37.5 {
			t.Errorf("got %s, want 2 open at 50 tok/s, with a TTFT of 500 and an ITL of 37.5", asJSON(t, p))
		}
	}
}

func asJSON(t *testing.T, v any) []byte {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestSeriesPutsEachFigureAtItsTime(t *testing.T) {
	// 50 tokens at 20 ms, a stall of a second, and 50 more.
	stalled := record(0, 100, 1, 3100, 101)
	stalled.Arrivals = nil
	stalled.Stalls = []accounting.Stall{{StartMs: 1100, EndMs: 2100, Gaps: 1, LostMs: 980}}
	stalled.CachedTokens = new(80)
	uncached := record(10, 300, 1)
	unreported := record(20, 200, 1)
	unreported.Model = "never reports its cache"
	unreported.Outcome = accounting.Truncated
	var s series
	for _, r := range []*accounting.Record{uncached, unreported, stalled} {
		s.addRecord(r)
	}
	p := s.points() // of 125 ms each
	got := []float64{*p[0].MeanTTFTMs, *p[0].MaxTTFTMs, *p[0].CacheHitRate, float64(p[1].Failures), round(*p[4].MeanITLMs), round(*p[12].MeanITLMs)}
	if want := []float64{200, 300, 0.4, 1, 20, 1000}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestConcurrencyIsTheMeanWhileDecoding(t *testing.T) {
	elsewhere := record(0, 100, 1, 300, 1)
	elsewhere.Upstream = "another"
	v := views{Rows: []row{
		newRow(numbered{1, record(0, 100, 1, 300, 1)}), newRow(numbered{2, record(1, 99, 1, 199, 1)}), newRow(numbered{3, elsewhere}),
	}}
	v.setConcurrency(map[string][]span{})
	if a, b := v.Rows[0].Concurrency, v.Rows[1].Concurrency; a != 1.5 || b != 2 {
		t.Errorf("got %v and %v, want 1.5 and 2", a, b)
	}
}

func TestLiveWindowIsBounded(t *testing.T) {
	for name, c := range map[string]struct{ requests, arrivals, modelBytes, kept int }{
		"in requests": {windowRequests + 500, 2, 1, windowRequests},
		"in arrivals": {50, 131_072, 1, 10},
		"in names":    {50, 2, 8 << 20, 3},
	} {
		l := NewLive()
		arrivals := make([]accounting.Arrival, c.arrivals)
		model := strings.Repeat("m", c.modelBytes)
		for i := range c.requests {
			r := record(i, 20, 1)
			r.Arrivals, r.Model = arrivals, model
			pass(l, r)
		}
		m := l.snapshot()
		if len(m.window) != c.kept || m.window[c.kept-1].n != c.requests || len(m.flights) != 0 {
			t.Errorf("%s: kept %d, want the latest %d", name, len(m.window), c.kept)
		}
		if get[lookup](t, l, "/?request=1").Request != nil || get[lookup](t, l, fmt.Sprint("/?request=", c.requests)).Request == nil {
			t.Errorf("%s: only a request in the window has details", name)
		}
	}
}

func TestObservingAllocatesNothing(t *testing.T) {
	l := NewLive()
	r := record(0, 20, 1)
	if n := testing.AllocsPerRun(1000, func() { pass(l, r) }); n > 0 {
		t.Errorf("%v allocations for a request", n)
	}
}

func TestLiveSendsItsViewsOnlyWhenTheyChange(t *testing.T) {
	l := NewLive()
	pass(l, record(0, 20, 1, 40, 1))
	first := get[update](t, l, "/?after=")
	if again := get[update](t, l, "/?after="+first.Edition); first.Views == nil || again.Views != nil {
		t.Errorf("views of %d bytes, then %d", len(first.Views), len(again.Views))
	}
}

func TestLiveServesOnlyItsOwnPath(t *testing.T) {
	for target, want := range map[string]int{"GET /": 200, "GET /v1/models": 404, "POST /": 405} {
		method, path, _ := strings.Cut(target, " ")
		w := httptest.NewRecorder()
		NewLive().ServeHTTP(w, httptest.NewRequest(method, path, nil))
		if w.Code != want {
			t.Errorf("%s: %d, want %d", target, w.Code, want)
		}
	}
}

// The race detector is the judge here: the proxy writes to a record between its calls.
func TestLiveNeverReadsAnOpenRecord(t *testing.T) {
	l := NewLive()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 300 {
				r := record(i, 20, 1, 40, 1)
				l.Started(r)
				r.Model = "answered"
				l.Arrived(r, 2)
				r.ID = "late"
				l.Ended(r)
			}
		})
	}
	for range 20 {
		get[update](t, l, "/?after=")
	}
	group.Wait()
	if m := l.snapshot(); m.ended != 1200 || len(m.flights) != 0 {
		t.Errorf("%d ended and %d open", m.ended, len(m.flights))
	}
}

// fileViews is views as it can be read back.
type fileViews struct {
	views
	Why struct{} `json:"why"`
}

// writeReport returns the views in the HTML report of some records, and the size of the file.
func writeReport(t *testing.T, records ...*accounting.Record) (v fileViews, size int) {
	t.Helper()
	builder := report.NewBuilder(report.Options{})
	analysis := why.New()
	p := NewReport(nil)
	for _, r := range records {
		builder.Add(r)
		analysis.Add(r)
		p.Add(r)
	}
	summary := builder.Report()
	summary.Why = analysis.Result(why.Period{})
	var file strings.Builder
	if err := p.Write(&file, summary, analysis); err != nil {
		t.Fatal(err)
	}
	_, data, _ := strings.Cut(file.String(), `type="application/json">`)
	if err := json.NewDecoder(strings.NewReader(data)).Decode(&v); err != nil {
		t.Fatal(err)
	}
	return v, file.Len()
}

func TestARecordWithNoTimeLeavesNothingPlottedOverTime(t *testing.T) {
	unknown := record(0, 100, 1, 900, 1)
	unknown.Time = time.Time{}
	v, _ := writeReport(t, record(0, 100, 1, 900, 1), unknown)
	if len(v.Series) > 0 {
		t.Errorf("the series are %v", v.Series)
	}
	if len(v.Rows) != 2 || v.Rows[0].Start != 0 || v.Rows[1].Concurrency != 0 {
		t.Errorf("the rows are %+v", v.Rows)
	}
}

func TestLargeReportIsASampleWithTheSlowestAndTheFailures(t *testing.T) {
	var arrivals []float64
	for i := range 200 {
		arrivals = append(arrivals, float64(20+20*i), 1)
	}
	long := record(0, arrivals...).Arrivals
	records := make([]*accounting.Record, 20_000)
	for i := range records {
		records[i] = record(i, 20, 1)
		records[i].Arrivals = long
	}
	records[12_345].DurationMs = new(9e3)
	records[17_000].Outcome = accounting.Truncated
	v, size := writeReport(t, records...)
	if size > 5e6 || v.Seen != 20_000 || len(v.Rows) > sampleRequests+50 {
		t.Errorf("%d bytes for %d of %d requests", size, len(v.Rows), v.Seen)
	}
	if slowest := v.Details[12_346]; slowest.Record.ID != "r12345" || slowest.Lanes == nil || v.Details[17_001] == nil {
		t.Errorf("the slowest is %+v, and the failure %+v", slowest.Record, v.Details[17_001])
	}
}

func BenchmarkObserve(b *testing.B) {
	l := NewLive()
	r := record(0, 20, 1)
	b.ReportAllocs()
	for b.Loop() {
		pass(l, r)
	}
}
