package exporter

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tokwire/tokwire/accounting"
)

const prefix = "tokwire_"

// MetricsOptions configures NewMetrics. The zero value of each field is its default.
type MetricsOptions struct {
	// Labels names the record labels that become metric labels.
	Labels []string
	// MaxLabelSets bounds the combinations of upstream, API, model and Labels. The default is 200.
	MaxLabelSets int
	// Upstreams always have their own label, and their gauges exist before the first request.
	Upstreams []string
	// Version is the label of tokwire_build_info.
	Version string
	// RecordsDropped is the source of tokwire_records_dropped_total, usually Records.Dropped.
	RecordsDropped func() uint64
}

// Metrics keeps the Prometheus metrics. The number of series is bounded, whatever clients send.
type Metrics struct {
	families [familyCount]family
	descs    [familyCount]*prometheus.Desc
	codes    [600]string // each status as a label

	mu    sync.Mutex
	table table
	open  map[*accounting.Record]request
}

// request is what is kept of a request between its start and its end.
type request struct {
	upstream *upstream
	set      *labelSet // nil until the first sign of a token
	counted  int       // tokens already in generation_tokens_total
}

// NewMetrics registers tokwire's metrics. The Go and process collectors are left to the caller.
func NewMetrics(reg prometheus.Registerer, opts MetricsOptions) (*Metrics, error) {
	m := &Metrics{
		families: families(),
		open:     map[*accounting.Record]request{},
		table: table{
			names:     slices.Clone(opts.Labels),
			maxSets:   cmp.Or(opts.MaxLabelSets, 200),
			upstreams: map[string]*upstream{},
		},
	}
	if err := m.checkLabelNames(opts.Labels); err != nil {
		return nil, err
	}
	for id, f := range m.families {
		base := []string{"upstream"}
		if familyID(id) < inFlight {
			base = slices.Concat(base, []string{"api", "model"}, opts.Labels)
		}
		m.descs[id] = prometheus.NewDesc(prefix+f.name, f.help, slices.Concat(base, f.labels), nil)
	}
	for status := 100; status < len(m.codes); status++ {
		m.codes[status] = fmt.Sprint(status)
	}
	for _, name := range opts.Upstreams {
		m.table.addUpstream(labelValue(name)).fixed = true
	}
	for _, c := range []prometheus.Collector{collector{m}, buildInfo(opts.Version), droppedRecords(opts.RecordsDropped)} {
		if err := reg.Register(c); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *Metrics) checkLabelNames(names []string) error {
	valid := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	taken := []string{"upstream", "api", "model", "le", "quantile", "job", "instance"}
	for _, f := range m.families[:inFlight] {
		taken = append(taken, f.labels...)
	}
	for _, name := range names {
		if !valid.MatchString(name) || strings.HasPrefix(name, "__") {
			return fmt.Errorf("%q cannot name a label: use letters, digits and _, starting with a letter", name)
		}
		if slices.Contains(taken, name) {
			return fmt.Errorf("the label name %q is taken: choose another", name)
		}
		taken = append(taken, name)
	}
	return nil
}

func buildInfo(version string) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name:        prefix + "build_info",
		Help:        "1, labelled with the versions of tokwire and of the Go that built it.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	}, func() float64 { return 1 })
}

func droppedRecords(count func() uint64) prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: prefix + "records_dropped_total",
		Help: "Records that could not be written, because their file or pipe failed or was too slow.",
	}, func() float64 {
		if count == nil {
			return 0
		}
		return float64(count())
	})
}

// Started counts the request as waiting.
func (m *Metrics) Started(r *accounting.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.table.upstream(r.Upstream, false, r.Time)
	u.open++
	m.open[r] = request{upstream: u}
}

// Arrived counts the request as decoding, and adds the tokens that came since the last call.
func (m *Metrics) Arrived(r *accounting.Record, tokens int) {
	tokens = max(tokens, 0)
	m.mu.Lock()
	req := m.open[r]
	if req.set == nil {
		m.settle(&req, r, streaming, r.Time)
		req.upstream.decoding++
	}
	req.counted += tokens
	m.open[r] = req
	m.mu.Unlock()
	if tokens > 0 {
		req.set.add(generationTokens, extra{}, tokens)
	}
}

// settle gives a request its labels, at its first token and again at its end.
// Success may earn its upstream a label that it lacked at the start.
func (m *Metrics) settle(req *request, r *accounting.Record, at stage, now time.Time) {
	u := m.table.upstream(r.Upstream, at != failed, now)
	u.open++
	if req.upstream != nil {
		req.upstream.open--
	}
	if req.set != nil {
		req.set.open--
	}
	req.upstream, req.set = u, m.table.set(u, r, at, now)
	req.set.open++
}

// Ended adds the record to every metric that it has a figure for.
func (m *Metrics) Ended(r *accounting.Record) {
	end := endTime(r)
	m.mu.Lock()
	req := m.open[r]
	delete(m.open, r)
	arrived := req.set != nil
	if arrived {
		req.upstream.decoding--
	}
	at := failed
	if arrived || r.Outcome == accounting.OK || r.TTFTMs != nil {
		at = answered
	}
	m.settle(&req, r, at, end)
	req.upstream.open--
	req.set.open--
	m.mu.Unlock()
	m.observe(req, r, end)
}

// Unmeasured counts a request that was relayed without being read.
func (m *Metrics) Unmeasured(upstream, reason string) { m.count(unmeasured, upstream, reason) }

// Retried counts a request that was sent again.
func (m *Metrics) Retried(upstream, reason string) { m.count(retries, upstream, reason) }

func (m *Metrics) count(id familyID, upstream, reason string) {
	m.mu.Lock()
	u := m.table.upstream(upstream, false, time.Now())
	m.mu.Unlock()
	u.add(id, extra{reason}, 1)
}

// after returns the instant that lies some milliseconds, if they are known, after t.
func after(t time.Time, ms *float64) time.Time {
	if !known(ms) {
		return t
	}
	return t.Add(time.Duration(*ms * float64(time.Millisecond)))
}

func endTime(r *accounting.Record) time.Time { return after(after(r.Time, r.ProxyMs), r.DurationMs) }
