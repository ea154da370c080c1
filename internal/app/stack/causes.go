package stack

import (
	"net/url"
	"strings"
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
			if lately := s.follower.Step(s.live.Open(now), now, now.Add(-analysis.Lately)); lately != nil {
				s.live.SetLately(lately)
			}
		})
		rest = max(leastRest, restFactor*time.Since(now))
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
