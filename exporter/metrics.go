package exporter

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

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
//
// It knows an open request by the address of its record. So Started, Arrived and Ended must get the same pointer,
// and Ended must follow every Started or Arrived: until it does, the request is kept and counts as in flight.
type Metrics struct {
	families [familyCount]family
	descs    [familyCount]*prometheus.Desc
	codes    [600]string // each status as a label

	mu    sync.Mutex
	table table
	open  map[*accounting.Record]request
}

// NewMetrics registers tokwire's metrics. The Go and process collectors are left to the caller.
func NewMetrics(reg prometheus.Registerer, opts MetricsOptions) (*Metrics, error) {
	m := &Metrics{
		families: families(opts.Labels),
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
		if familyID(id) < firstByUpstream {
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
	for _, f := range m.families[:firstByUpstream] {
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
		Help: "Records that could not be written, because their file, their pipe or the history failed or was too slow.",
	}, func() float64 {
		if count == nil {
			return 0
		}
		return float64(count())
	})
}
