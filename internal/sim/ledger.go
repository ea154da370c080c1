package sim

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metricNames is what an engine calls each figure on /metrics. One with no name is not served.
type metricNames struct {
	prefix        string
	modelLabel    bool
	jsonByDefault bool // Prometheus text only on request

	running, requests, requestsByReason string
	prompt, uncached, queried, cached   string
	output                              string
	promptSeconds, decodeSeconds        string
	ttft, duration                      string
	// Engines observe the gap between tokens once a step, once a token, or as a request's mean.
	stepGap, tokenGap, meanGap, meanGapPerToken string
}

// ledger keeps the truth, and the engine's own account of it.
type ledger struct {
	registry *prometheus.Registry

	running                                                     prometheus.Gauge
	requestsByReason                                            *prometheus.CounterVec
	requests, prompt, uncached, queried, cached, output         prometheus.Counter
	promptSeconds, decodeSeconds                                prometheus.Counter
	ttft, duration, stepGap, tokenGap, meanGap, meanGapPerToken prometheus.Histogram

	mu     sync.Mutex
	truth  Truth
	recent []recentRequest // newest first
}

// recentRequest is an entry in the JSON form of Strata's /metrics.
type recentRequest struct {
	ID           int     `json:"id"`
	Time         int64   `json:"time"`
	DurationS    float64 `json:"duration_s"`
	Finish       string  `json:"finish"`
	PromptTokens int     `json:"prompt_tokens"`
	Reused       int     `json:"reused"`
	OutputTokens int     `json:"output_tokens"`
	PromptMs     float64 `json:"prompt_ms"`
	DecodeMs     float64 `json:"decode_ms"`
	DecodeTokS   float64 `json:"decode_tok_s"`
}

const recentRequests = 12

func newLedger(names metricNames, model string) *ledger {
	l := &ledger{registry: prometheus.NewRegistry()}
	var labels prometheus.Labels
	if names.modelLabel {
		labels = prometheus.Labels{"model_name": strings.ToValidUTF8(model, "?")}
	}
	factory := func(name string) promauto.Factory {
		if name == "" {
			return promauto.With(nil)
		}
		return promauto.With(prometheus.WrapRegistererWith(labels, l.registry))
	}
	const help = "Simulated."
	counter := func(name string) prometheus.Counter {
		return factory(name).NewCounter(prometheus.CounterOpts{Name: names.prefix + name, Help: help})
	}
	histogram := func(name string) prometheus.Histogram {
		return factory(name).NewHistogram(prometheus.HistogramOpts{
			Name: names.prefix + name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 1.5, 30),
		})
	}
	l.running = factory(names.running).NewGauge(prometheus.GaugeOpts{Name: names.prefix + names.running, Help: help})
	l.requestsByReason = factory(names.requestsByReason).NewCounterVec(
		prometheus.CounterOpts{Name: names.prefix + names.requestsByReason, Help: help}, []string{"finished_reason"})
	for _, reason := range []string{stop, length} {
		l.requestsByReason.WithLabelValues(reason)
	}
	l.requests, l.output = counter(names.requests), counter(names.output)
	l.prompt, l.uncached = counter(names.prompt), counter(names.uncached)
	l.queried, l.cached = counter(names.queried), counter(names.cached)
	l.promptSeconds, l.decodeSeconds = counter(names.promptSeconds), counter(names.decodeSeconds)
	l.ttft, l.duration = histogram(names.ttft), histogram(names.duration)
	l.stepGap, l.tokenGap = histogram(names.stepGap), histogram(names.tokenGap)
	l.meanGap, l.meanGapPerToken = histogram(names.meanGap), histogram(names.meanGapPerToken)
	return l
}

func (l *ledger) totals() Truth {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.truth
}

func (l *ledger) begin() { l.running.Inc() }

func (l *ledger) abort() {
	l.running.Dec()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.truth.Aborted++
}

// step enters the step that has just given each choice size tokens.
func (l *ledger) step(x *exchange, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.truth.OutputTokens += size * x.choices
	l.output.Add(float64(size * x.choices))
	if x.count > size {
		gap := x.last.Sub(x.previous)
		observe(l.stepGap, gap, x.choices)
		observe(l.tokenGap, gap/time.Duration(size), size*x.choices)
		return
	}
	l.truth.PromptTokens += len(x.prompt)
	l.truth.CachedTokens += x.cached
	l.prompt.Add(float64(len(x.prompt)))
	l.uncached.Add(float64(len(x.prompt) - x.cached))
	l.cached.Add(float64(x.cached))
	if x.server.cache != nil {
		l.queried.Add(float64(len(x.prompt)))
	}
	observe(l.ttft, x.first.Sub(x.start), 1)
}

// end enters a finished answer. Its times are the claimed ones, so a fault shows here as it would in the engine.
func (l *ledger) end(x *exchange) {
	c, duration := x.claim(), x.last.Sub(x.start)
	l.running.Dec()
	l.requests.Inc()
	l.requestsByReason.WithLabelValues(x.finish).Inc()
	l.promptSeconds.Add(c.prompt.Seconds())
	l.decodeSeconds.Add(c.decode.Seconds() * float64(x.choices))
	observe(l.duration, duration, 1)
	if gaps := x.count - 1; gaps > 0 {
		observe(l.meanGap, c.decode/time.Duration(gaps), 1)
		observe(l.meanGapPerToken, c.decode/time.Duration(gaps), gaps)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.truth.Requests++
	l.recent = slices.Insert(l.recent[:min(len(l.recent), recentRequests-1)], 0, recentRequest{
		ID: l.truth.Requests, Time: x.created, DurationS: duration.Seconds(), Finish: x.finish,
		PromptTokens: len(x.prompt), Reused: x.cached, OutputTokens: x.count,
		PromptMs: ms(c.prompt), DecodeMs: ms(c.decode), DecodeTokS: perSecond(x.count, c.rated),
	})
}

func observe(h prometheus.Histogram, d time.Duration, times int) {
	for range times {
		h.Observe(d.Seconds())
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	wantsText := strings.Contains(r.Header.Get("Accept"), "text/plain") || r.URL.Query().Get("format") == "prometheus"
	if wantsText || !s.engine.metrics.jsonByDefault {
		promhttp.HandlerFor(s.ledger.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
		return
	}
	s.ledger.mu.Lock()
	recent := append([]recentRequest{}, s.ledger.recent...)
	s.ledger.mu.Unlock()
	list, err := json.Marshal(recent)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	s.newWire(w).replyf(`{"requests":%s}`, list)
}
