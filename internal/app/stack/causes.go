package stack

import (
	"cmp"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/exporter"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/follow"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

const (
	leastRest = 2 * time.Second
	// restFactor bounds the search for causes to a twentieth of a core.
	restFactor = 20
)

func newFollower(metrics *exporter.Metrics, giveWay func()) *follow.Follower {
	return follow.New(func(r *accounting.Record, request why.Request) { metrics.Settled(r, costOf(&request)) }, giveWay)
}

// costOf lists every part, since rate() cannot see the value with which a series appears.
func costOf(r *why.Request) exporter.Cost {
	cost := exporter.Cost{PartsMs: map[string]float64{}}
	for part := range why.Pending {
		cost.PartsMs[part.String()] = r.PartsMs[part]
	}
	if r.EngineMs > 0 {
		cost.EngineMs = &r.EngineMs
		cost.CausedMs = map[string]float64{why.Queue.String(): 0, why.OthersPrefill.String(): 0}
	}
	for part, ms := range r.CausedMs {
		if ms > 0 && cost.CausedMs != nil {
			cost.CausedMs[why.Part(part).String()] = ms
		}
	}
	isSplit := r.PartsMs[why.Queue] > 0 || (r.Sight == model.Timed && r.PartsMs[why.Prefill] > 0)
	if isSplit {
		cost.QueueMs = &r.PartsMs[why.Queue]
	}
	return cost
}

// followCauses feeds the metrics and the page's first line, until the stack stops.
func (s *Stack) followCauses() {
	for rest := leastRest; ; {
		select {
		case <-time.After(rest):
		case <-s.background.Done():
			return
		}
		now := time.Now()
		s.jobs.Do(func() {
			open := s.live.Open(now)
			if lately := s.follower.Step(open, now, now.Add(-analysis.Lately)); lately != nil {
				s.live.SetLately(lately)
			}
			s.loads.latest.Store(new(s.follower.Loads(open, now)))
		})
		rest = max(leastRest, restFactor*time.Since(now))
	}
}

// loadRatios is a collector, so that a ratio that is no longer known is absent from the next scrape.
type loadRatios struct {
	latest atomic.Pointer[map[string]float64] // by upstream
}

func (*loadRatios) desc() *prometheus.Desc {
	return prometheus.NewDesc("tokwire_engine_load_ratio",
		"The traffic of the last two minutes over the most that the engine could carry. Absent while the model cannot tell.", []string{"upstream"}, nil)
}

func (l *loadRatios) Describe(descs chan<- *prometheus.Desc) { descs <- l.desc() }

func (l *loadRatios) Collect(metrics chan<- prometheus.Metric) {
	for upstream, ratio := range *cmp.Or(l.latest.Load(), new(map[string]float64)) {
		if m, err := prometheus.NewConstMetric(l.desc(), prometheus.GaugeValue, ratio, upstream); err == nil { // A label must be UTF-8.
			metrics <- m
		}
	}
}

// pageInfo tells alerts where to link to.
func pageInfo(public *url.URL) prometheus.Collector {
	address := ""
	if public != nil {
		address = strings.TrimSuffix(public.String(), "/")
	}
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name:        "tokwire_page_info",
		Help:        "1, labelled with --web.external-url. Without that, the page is at the address that is scraped.",
		ConstLabels: prometheus.Labels{"url": address},
	}, func() float64 { return 1 })
}
