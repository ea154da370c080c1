package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tokwire/tokwire/internal/engines"
)

const (
	maxScrape     = 32 << 20
	scrapeTimeout = 5 * time.Second
	startTime     = "process_start_time_seconds"
)

// Snapshot is an engine's /metrics at one moment.
type Snapshot struct {
	sums    map[string]float64 // by name, over all labels; a histogram is its _sum and _count
	series  map[string]float64 // the values that only a restart lowers, by name and labels
	started string             // when the engine started, if it says so
}

// Scrape reads the metrics at a URL. Its errors are worded to follow "could not be read:".
func Scrape(ctx context.Context, client *http.Client, address string) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	req.Header.Set("Accept", "text/plain") // without it Strata answers in JSON
	resp, err := client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %d (llama-server needs --metrics, SGLang needs --enable-metrics, and Ollama has none)", resp.StatusCode)
	}
	s, err := parse(io.LimitReader(resp.Body, maxScrape))
	if err == nil && s.started == "" {
		s.started = resp.Header.Get("Process-Start-Time-Unix") // llama-server
	}
	return s, err
}

// withoutURL keeps the URL, which may hold a secret, out of a report that will be shared.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// Settle scrapes until the counters stand still, since an engine may count a request only after answering it.
func Settle(ctx context.Context, client *http.Client, address string) (*Snapshot, error) {
	last, err := Scrape(ctx, client, address)
	if err != nil {
		return nil, err
	}
	for range 10 {
		time.Sleep(100 * time.Millisecond)
		next, err := Scrape(ctx, client, address)
		if err != nil {
			return nil, err
		}
		if maps.Equal(next.series, last.series) {
			return next, nil
		}
		last = next
	}
	return last, nil
}

func parse(r io.Reader) (*Snapshot, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(r)
	if err != nil {
		return nil, errors.New("the answer is not in Prometheus's text format")
	}
	s := &Snapshot{sums: map[string]float64{}, series: map[string]float64{}}
	onPage := func(name string) bool { return families[name] != nil }
	for name, family := range families {
		name = engines.MetricName(name, onPage)
		for _, m := range family.GetMetric() {
			// A metric has only one of these types, and the others give 0.
			value := m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetUntyped().GetValue()
			switch {
			case family.GetName() == startTime:
				s.started += fmt.Sprintln(value)
			case m.Histogram != nil:
				s.add(name+"_sum", m, m.Histogram.GetSampleSum())
				s.add(name+"_count", m, float64(m.Histogram.GetSampleCount())+m.Histogram.GetSampleCountFloat())
			default:
				s.add(name, m, value)
			}
		}
	}
	return s, nil
}

func (s *Snapshot) add(name string, m *dto.Metric, value float64) {
	fromEngine := strings.Contains(name, ":")
	isCount := value >= 0 && value < 1e18 // false for NaN too
	if !fromEngine || !isCount {
		return
	}
	var labels []string
	for _, l := range m.GetLabel() {
		// vLLM's request_success_total also counts requests that did not succeed.
		failed := l.GetValue() == "abort" || l.GetValue() == "error"
		if l.GetName() == "finished_reason" && failed {
			return
		}
		labels = append(labels, l.GetName()+"="+l.GetValue())
	}
	s.sums[name] += value
	counterEndings := []string{"tokens_total", "tokens_cached_total", "predicted_total", "_seconds_count"}
	if slices.ContainsFunc(counterEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		slices.Sort(labels)
		s.series[name+" "+strings.Join(labels, ",")] = value
	}
}

// restartedSince reports whether a counter has fallen or the start time has changed. It misses a restart only if the
// engine gives no start time and has since passed every earlier count.
func (s *Snapshot) restartedSince(before *Snapshot) bool {
	for key, value := range before.series {
		if s.series[key] < value {
			return true
		}
	}
	return s.started != before.started
}

// HasEngineMetrics tells an engine's metrics from another page that parses, such as an empty one.
func (s *Snapshot) HasEngineMetrics() bool { return len(s.sums) > 0 }

func (s *Snapshot) hasPrefix(prefix string) bool {
	for name := range s.sums {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
