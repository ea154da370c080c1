package exporter

import (
	"flag"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

var update = flag.Bool("update", false, "rewrite the golden scrape")

// rig is an exporter with its own registry.
type rig struct {
	*Metrics
	registry *prometheus.Registry
}

func newRig(opts MetricsOptions) rig {
	registry := prometheus.NewPedanticRegistry()
	return rig{must(NewMetrics(registry, opts)), registry}
}

func (g rig) request(r *accounting.Record) {
	g.Started(r)
	if r.TTFTMs != nil {
		g.Arrived(r, 0)
	}
	g.Ended(r)
}

// find returns the series of a family that have all these labels, each name=value.
func (g rig) find(name string, labels ...string) []*dto.Metric {
	for _, f := range must(g.registry.Gather()) {
		if f.GetName() == prefix+name {
			return slices.DeleteFunc(f.GetMetric(), func(m *dto.Metric) bool {
				matched := 0
				for _, l := range m.GetLabel() {
					if slices.Contains(labels, l.GetName()+"="+l.GetValue()) {
						matched++
					}
				}
				return matched < len(labels)
			})
		}
	}
	return nil
}

// want checks the sum of those series: of their values, or of their counts for a histogram.
func (g rig) want(t *testing.T, want float64, name string, labels ...string) {
	t.Helper()
	var got float64
	for _, m := range g.find(name, labels...) {
		got += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
	}
	if got != want {
		t.Errorf("%s%v = %v, want %v", name, labels, got, want)
	}
}

// success is a successful request with a token every 20 ms.
func success(model string, tokens int) *accounting.Record {
	r := &accounting.Record{
		Time: time.Now(), Upstream: "u", Engine: "vllm", API: "chat", Model: model, RequestModel: model,
		Status: 200, Outcome: accounting.OK, FinishReason: "stop", Attribution: accounting.Exact,
		PromptTokens: new(100), OutputTokens: &tokens, ProxyMs: new(0.1), RelayLagMs: new(0.1), TTFTMs: new(20.0),
		FirstContentMs: new(20.0), MaxGapMs: new(20.0), DecodeTPS: new(50.0), DurationMs: new(20.0 * float64(tokens)),
	}
	for i := range tokens {
		r.Arrivals = append(r.Arrivals, accounting.Arrival{Ms: 20 * float64(i+1), Tokens: 1})
	}
	return r
}

func refused(model string) *accounting.Record {
	return &accounting.Record{Time: time.Now(), Upstream: "u", API: "chat", Model: model, Status: 404, Outcome: accounting.HTTPError}
}

// The golden file leaves out buckets that add nothing to the one before.
func TestGoldenScrape(t *testing.T) {
	g := newRig(MetricsOptions{Labels: []string{"team"}, Upstreams: []string{"idle"}, Version: "v1", RecordsDropped: func() uint64 { return 7 }})
	records, _ := stored()
	for _, r := range records {
		g.request(r)
	}
	waited := abandoned(4000)
	waited.Upstream = "127.0.0.1:8000"
	g.request(waited)
	missed := secondTurn("m", new(16), accounting.MissChanged)
	missed.Upstream = waited.Upstream
	missed.StallMs = new(250.0)
	g.request(missed)
	continued := secondTurn("m", new(16), "")
	continued.Upstream = waited.Upstream
	continued.ReusableTokens = nil
	continued.AddNote("continued")
	g.request(continued)
	g.Settled(missed, Cost{
		PartsMs: map[string]float64{"queue": 1500, "decode": 0}, CausedMs: map[string]float64{"others_prefill": 250}, EngineMs: new(30.0), QueueMs: new(1500.0),
	})
	g.Unmeasured("127.0.0.1:8000", "route")
	g.Retried("127.0.0.1:8000", "refusal")

	var scrape strings.Builder
	for _, f := range must(g.registry.Gather()) {
		for _, m := range f.GetMetric() {
			if h := m.GetHistogram(); h != nil {
				h.Bucket = slices.CompactFunc(h.Bucket, func(a, b *dto.Bucket) bool { return a.GetCumulativeCount() == b.GetCumulativeCount() })
			}
		}
		must(expfmt.MetricFamilyToText(&scrape, f))
	}
	const path = "testdata/scrape.txt"
	got := strings.ReplaceAll(scrape.String(), runtime.Version(), "go")
	if *update {
		must(0, os.WriteFile(path, []byte(got), 0o600))
	}
	if got != string(must(os.ReadFile(path))) {
		t.Errorf("the scrape differs from %s: run this test with -update, and read the diff", path)
	}
	if n := strings.Count(got, "# TYPE"); n != int(familyCount)+2 {
		t.Errorf("the scrape has %d families, and there are %d", n, familyCount+2)
	}
}

func TestOpenStream(t *testing.T) {
	g := newRig(MetricsOptions{})
	r := success("m", 30)
	for _, step := range []struct {
		do                        func()
		waiting, decoding, tokens float64
	}{
		{func() { g.Started(r) }, 1, 0, 0},
		{func() { g.Arrived(r, 1) }, 0, 1, 1},
		{func() { g.Arrived(r, 20) }, 0, 1, 21},
		{func() { g.Ended(r) }, 0, 0, 30},
	} {
		step.do()
		g.want(t, step.waiting, "requests_in_flight", "phase=waiting")
		g.want(t, step.decoding, "requests_in_flight", "phase=decoding")
		g.want(t, step.tokens, "generation_tokens_total", "model=m")
	}
}

func TestWhatEntersHistograms(t *testing.T) {
	names := []string{"time_to_first_token_seconds", "inter_token_latency_seconds", "request_decode_tokens_per_second", "e2e_request_latency_seconds", "request_prompt_tokens"}
	for name, c := range map[string]struct {
		change func(*accounting.Record)
		want   []float64
	}{
		"ok":            {func(*accounting.Record) {}, []float64{1, 4, 1, 1, 1}},
		"cut":           {func(r *accounting.Record) { r.Outcome = accounting.Truncated }, []float64{1, 4, 0, 0, 0}},
		"slow client":   {func(r *accounting.Record) { r.AddNote(note.SlowClient) }, []float64{0, 0, 0, 0, 1}},
		"a burst":       {func(r *accounting.Record) { r.Arrivals[2].Tokens = 1000 }, []float64{1, 1003, 1, 1, 1}},
		"absurd count":  {func(r *accounting.Record) { r.Arrivals[2].Tokens = math.MaxInt }, []float64{1, 3, 1, 1, 1}},
		"one arrival":   {func(r *accounting.Record) { r.Arrivals, r.DecodeTPS = r.Arrivals[:1], nil }, []float64{1, 0, 0, 1, 1}},
		"not a number":  {func(r *accounting.Record) { *r.TTFTMs, *r.DecodeTPS = math.NaN(), math.Inf(1) }, []float64{0, 4, 0, 1, 1}},
		"extreme times": {func(r *accounting.Record) { *r.TTFTMs, *r.DurationMs = -1, 1e300 }, []float64{1, 4, 1, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(MetricsOptions{})
			r := success("m", 5)
			c.change(r)
			g.request(r)
			for i, name := range names {
				g.want(t, c.want[i], name)
			}
			g.want(t, 5, "generation_tokens_total")
		})
	}
}

func TestCacheIsAbsentUntilReported(t *testing.T) {
	g := newRig(MetricsOptions{})
	for i, cached := range []*int{nil, new(0), new(80)} {
		r := success("m", 1)
		r.CachedTokens = cached
		g.request(r)
		if n := len(g.find("cached_tokens_total")); n != min(i, 1) {
			t.Errorf("%d series after request %d", n, i+1)
		}
	}
	g.want(t, 80, "cached_tokens_total")
	g.want(t, 300, "prompt_tokens_total")
}

// The median of equal values is interpolated to the middle of their bucket.
func TestMediansAreWithin20Percent(t *testing.T) {
	for id, largest := range map[familyID]float64{ttft: 600, firstContent: 600, abandonedWait: 600, itl: 10, tpot: 10, maxGap: 10, finalGap: 10, arrivalGap: 10} {
		f := families(nil)[id]
		for v := 0.00101; v <= largest; v *= 1.01 {
			i := classicIndex(f.buckets, v)
			if i == len(f.buckets) || math.Abs((f.buckets[i-1]+f.buckets[i])/2/v-1) > 0.2 {
				t.Fatalf("%s: %v falls into bucket %d of %v", f.name, v, i, f.buckets)
			}
		}
		if classicIndex(f.buckets, 0.003) == classicIndex(f.buckets, 0.004) {
			t.Errorf("%s cannot tell 3 ms from 4 ms", f.name)
		}
	}
}

func TestHistogramMatchesClientGolang(t *testing.T) {
	bounds := fine(0.001, 10)
	reference := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "h", Buckets: bounds, NativeHistogramBucketFactor: 1.1, NativeHistogramZeroThreshold: nativeZero,
	})
	values := append([]float64{0, nativeZero, 0.125, 16}, bounds...)
	for v := 1e-6; v < 1e6; v *= 1.013 {
		values = append(values, v)
	}
	var h histogram
	for i, v := range values {
		h.observe(bounds, exemplar{value: v}, uint32(i%3+1))
		for range i%3 + 1 {
			reference.Observe(v)
		}
	}
	var got, want dto.Metric
	must(0, must(h.snapshot(reference.Desc(), bounds, time.Now(), nil)).Write(&got))
	must(0, reference.Write(&want))
	describe := func(h *dto.Histogram) string {
		return fmt.Sprint(h.GetSampleCount(), float32(h.GetSampleSum()), h.GetSchema(), h.GetZeroCount(),
			h.GetPositiveSpan(), h.GetPositiveDelta(), h.GetBucket()[:len(bounds)])
	}
	if got, want := describe(got.GetHistogram()), describe(want.GetHistogram()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestExemplars(t *testing.T) {
	for parent, want := range map[string]int{"": 1, clientTrace + "-01": 1, clientTrace + "-00": 0, clientTrace + "-02": 0, clientTrace + "-03": 1, "malformed": 1} {
		g := newRig(MetricsOptions{})
		r := success("m", 5)
		r.TraceID, r.TraceParent = traceID, parent
		g.request(r)
		for _, name := range []string{"time_to_first_token_seconds", "inter_token_latency_seconds"} {
			h := g.find(name)[0].GetHistogram()
			classic := h.GetBucket()[classicIndex(fine(0.001, 10), 0.02)].GetExemplar()
			hasClassic := classic.GetValue() == 0.02 && classic.GetLabel()[0].GetValue() == traceID
			if len(h.GetExemplars()) != want || hasClassic != (want == 1) {
				t.Errorf("%s with parent %q: native %v, classic %v", name, parent, h.GetExemplars(), classic)
			}
		}
	}
}

func TestScrapesDuringRequests(t *testing.T) {
	g := newRig(MetricsOptions{MaxLabelSets: 3})
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			for i := range 200 {
				g.request(success(fmt.Sprint(worker), 3))
				if i%50 == 0 {
					must(g.registry.Gather())
				}
			}
		})
	}
	wg.Wait()
	g.want(t, 1600, "requests_total")
	g.want(t, 3200, "inter_token_latency_seconds")
	g.want(t, 0, "requests_in_flight")
}

func TestRequestsDoNotAllocate(t *testing.T) {
	g := newRig(MetricsOptions{Labels: []string{"team"}})
	r := success("m", 50)
	if n := testing.AllocsPerRun(100, func() { g.request(r) }); n != 0 {
		t.Errorf("%v allocations a request", n)
	}
}

func BenchmarkMetrics(b *testing.B) {
	for _, tokens := range []int{1, 1000} {
		b.Run(fmt.Sprint("tokens=", tokens), func(b *testing.B) {
			g := newRig(MetricsOptions{})
			r := success("m", tokens)
			b.ReportAllocs()
			for b.Loop() {
				g.request(r)
			}
		})
	}
}

func BenchmarkArrived(b *testing.B) {
	g := newRig(MetricsOptions{})
	open := make([]*accounting.Record, 5000)
	for i := range open {
		open[i] = success("m", 1)
		g.Started(open[i])
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		g.Arrived(open[i%len(open)], 10)
	}
}
