//go:build unix

package deploy

import (
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

func TestAlerts(t *testing.T) {
	const tests = "testdata/rules_test.yml"
	tool(t, "promtool", "check", "rules", rulesFile)
	tool(t, "promtool", "test", "rules", tests)
	for _, alert := range texts(documents(t, read(t, rulesFile)).Get("0.groups.#.rules.#.alert|@flatten")) {
		if !strings.Contains(read(t, tests), alert+", exp_alerts: []") || !strings.Contains(read(t, tests), "alertname: "+alert+"\n") {
			t.Errorf("%s does not show %s both firing and not", tests, alert)
		}
		if !strings.Contains(read(t, "../docs/metrics.md"), "`"+alert+"`") {
			t.Errorf("docs/metrics.md lacks %s", alert)
		}
	}
}

// prometheus is the address of a running Prometheus.
type prometheus string

func startPrometheus(t *testing.T, proxies, engines []string) prometheus {
	t.Helper()
	rules, err := filepath.Abs(rulesFile)
	servetest.Check(t, err)
	config := write(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: tokwire, static_configs: [{targets: ["%s"]}]}
  - {job_name: engine, static_configs: [{targets: ["%s"]}]}
`, rules, strings.Join(proxies, `", "`), strings.Join(engines, `", "`)))
	addr := enginetest.FreeAddr(t)
	p := servetest.Start(t, exec.Command(enginetest.Tool(t, "prometheus"),
		"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", addr))
	p.WaitLog(t, "Server is ready")
	return prometheus(addr)
}

// query returns the values of a query that must be valid, without any NaN.
func (p prometheus) query(t *testing.T, expr string) (values []float64) {
	t.Helper()
	req, err := http.NewRequest(http.MethodGet, "http://"+string(p)+"/api/v1/query?query="+url.QueryEscape(expr), nil)
	servetest.Check(t, err)
	status, body, err := servetest.Do(http.DefaultClient, req)
	if err != nil || status != http.StatusOK {
		t.Fatalf("%s: %v %s", expr, err, body)
	}
	for _, v := range gjson.Get(body, "data.result.#.value.1").Array() {
		values = append(values, v.Float())
	}
	return slices.DeleteFunc(values, math.IsNaN)
}

// await returns the values of a query once it has any. A scrape that a busy machine delays fails, and leaves a gap until the next.
func (p prometheus) await(t *testing.T, expr string) (values []float64) {
	t.Helper()
	servetest.Eventually(t, "a result of "+expr, func() bool {
		values = p.query(t, expr)
		return len(values) > 0
	})
	return values
}

func (p prometheus) value(t *testing.T, expr string) float64 {
	t.Helper()
	values := p.await(t, expr)
	if len(values) != 1 {
		t.Fatalf("%s: %v", expr, values)
	}
	return values[0]
}

// catchUp waits until every target has been scraped with success, and the rules have then been evaluated.
func (p prometheus) catchUp(t *testing.T) {
	t.Helper()
	now := func() float64 { return float64(time.Now().UnixMilli()) / 1000 }
	p.await(t, fmt.Sprintf("min(timestamp(up) * up) > %f", now()))
	p.await(t, fmt.Sprintf("min(timestamp(model:tokwire_generation_tokens:rate5m)) > %f", now()))
}

// faultyEngine gives the dashboard and the alerts what healthy engines do not: each bad ending, and a refusal.
func faultyEngine(w http.ResponseWriter, r *http.Request) {
	const token = "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"a\"}%s}]}\n\n"
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	switch gjson.GetBytes(body, "messages.0.content").String() {
	case "no usage":
		fmt.Fprintf(w, token+"data: [DONE]\n\n", `,"finish_reason":"stop"`)
	case "cut":
		fmt.Fprintf(w, token, "")
	case "refuse":
		http.Error(w, `{"error":{"message":"unknown field stream_options"}}`, http.StatusBadRequest)
	default:
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// missTheCache holds a conversation that began elsewhere, and whose system prompt changes. Its model is its own, so that no
// other figure moves.
func missTheCache(t *testing.T, url string) {
	t.Helper()
	history := fmt.Sprintf(`{"role":"user","content":%q}`, strings.Repeat(rand.Text()+" ", 400))
	history += `,{"role":"assistant","content":"I see."},{"role":"user","content":"Go on."}`
	for range 2 {
		body := fmt.Sprintf(`{"model":"agent","max_tokens":1,"messages":[{"role":"system","content":%q},%s]}`, rand.Text(), history)
		req, err := http.NewRequest(http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
		servetest.Check(t, err)
		req.Header.Set("Content-Type", "application/json")
		_, answer, err := servetest.Do(http.DefaultClient, req)
		servetest.Check(t, err)
		history += "," + gjson.Get(answer, "choices.0.message").Raw + `,{"role":"user","content":"Go on."}`
	}
}

// A pause of the machine gives a few requests times far from the rest, and a p99 may then fall on either side of that gap.
func (d deployment) fleet(t *testing.T) {
	enginetest.Tool(t, "prometheus")
	enginetest.Alone(t)
	servetest.ThreeTries(t, func() (mistimed []string) {
		t.Run("try", func(t *testing.T) { mistimed = d.watchFleet(t) }) // its processes end with it
		return mistimed
	})
}

func (d deployment) watchFleet(t *testing.T) (mistimed []string) {
	const ms = time.Millisecond
	var proxies []*servetest.Server
	var web, engines, files []string
	for _, cfg := range []sim.Config{
		{Engine: "vllm", TTFT: 35 * ms, Pace: 24 * ms, PrefixCache: true},
		{Engine: "sglang", TTFT: 110 * ms, Pace: 32 * ms, PrefixCache: true},
		{Engine: "strata", TTFT: 30 * ms, Prefill: 8 * ms, Pace: 45 * ms, Fault: sim.LastStep},
	} {
		engine := servetest.Sim(t, cfg)
		file := write(t, "records.jsonl", "")
		s := servetest.Serve(t, servetest.Command(d.binary, cfg.Engine+"="+engine, "--records", file, "--arrivals"))
		proxies = append(proxies, s)
		web = append(web, s.Web)
		engines = append(engines, engine)
		files = append(files, file)
	}
	faulty := servetest.Serve(t, servetest.Command(d.binary, servetest.Listen(t, http.HandlerFunc(faultyEngine))))
	agent := servetest.Serve(t, servetest.Command(d.binary, servetest.Sim(t, sim.Config{Engine: "llamacpp", Model: "agent", PrefixCache: true})))
	traffic := func(clients, rounds, words int) {
		var wg sync.WaitGroup
		for _, s := range proxies {
			for _, ending := range slices.Repeat([]string{"", "#stop"}, clients/2) {
				wg.Go(func() {
					for range rounds {
						s.Ask(t, strings.Repeat("word ", words)+ending, 12)
					}
				})
			}
		}
		for _, prompt := range []string{"no usage", "cut", "refuse", "fail", "unmeasured"} {
			req := servetest.Chat("http://"+faulty.Listen[0], prompt, 1)
			body, _ := io.ReadAll(req.Body)
			req.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), `"sim"`, `"bad"`, 1)))
			if prompt == "unmeasured" {
				req.URL.Path = "/"
			}
			_, _, _ = servetest.Do(http.DefaultClient, req) // They are meant to fail.
		}
		missTheCache(t, "http://"+agent.Listen[0])
		wg.Wait()
	}

	// A rate needs a sample from before the traffic, and a series exists only from its first request on.
	// Rates never see these first requests, so they are quick ones, far from any p99.
	p := startPrometheus(t, append(web, faulty.Web, agent.Web), engines[:2])
	traffic(2, 1, 1)
	p.await(t, `count(tokwire_requests_total{model="sim"}) == 6 and count(up == 1) == 7`)
	p.catchUp(t)
	traffic(10, 10, 40)
	p.catchUp(t)

	t.Run("promtool check metrics", func(t *testing.T) {
		for _, s := range append(proxies, faulty, agent) {
			_, metrics := s.Admin(t, "/metrics")
			check := exec.Command(enginetest.Tool(t, "promtool"), "check", "metrics")
			check.Stdin = strings.NewReader(metrics)
			output(t, check)
		}
	})
	t.Run("the simulator's figures", func(t *testing.T) {
		for metric, want := range map[string]float64{"time_to_first_token_seconds": 0.350, "request_decode_tokens_per_second": 1000.0 / 45} {
			got := p.value(t, `histogram_quantile(0.5, sum by (le) (tokwire_`+metric+`_bucket{upstream="strata"}))`)
			mistimed = append(mistimed, near(t, metric, got, want, 1.2)...)
		}
	})
	t.Run("dashboard", p.dashboard)
	t.Run("rules", p.rules)
	t.Run("report", func(t *testing.T) {
		for _, s := range proxies {
			s.Signal(t, syscall.SIGTERM)
			s.Wait(t)
		}
		for i, file := range files {
			files[i] = write(t, "records.jsonl", strings.SplitN(read(t, file), "\n", 3)[2]) // less the first two requests
		}
		report := output(t, exec.Command(d.binary, append([]string{"report", "--format", "json"}, files...)...))
		mistimed = append(mistimed, p.agreesWith(t, report)...)
	})
	return mistimed
}

func near(t *testing.T, what string, got, want, factor float64) (mistimed []string) {
	t.Helper()
	t.Logf("%s: %.4g against %.4g", what, got, want)
	if got <= want*factor && got >= want/factor {
		return nil
	}
	return []string{fmt.Sprintf("%s is off by more than a factor of %.2f", what, factor)}
}

func (p prometheus) agreesWith(t *testing.T, report string) (mistimed []string) {
	t.Helper()
	for field, c := range map[string]struct {
		metric string
		scale  float64
	}{
		"ttft_ms":     {"time_to_first_token_seconds", 1000},
		"itl_ms":      {"inter_token_latency_seconds", 1000},
		"duration_ms": {"e2e_request_latency_seconds", 1000},
		"decode_tps":  {"request_decode_tokens_per_second", 1},
	} {
		for _, q := range []string{"p50", "p99"} {
			const bucket = 4.0 / 3 // the widest
			got := p.value(t, fmt.Sprintf(`model:tokwire_%s:%s_5m{model="sim"}`, c.metric, q))
			mistimed = append(mistimed, near(t, field+" "+q, got*c.scale, gjson.Get(report, field+"."+q).Float(), bucket)...)
		}
	}
	return mistimed
}

func (p prometheus) dashboard(t *testing.T) {
	dashboard := gjson.Parse(read(t, dashboardFile))
	queries := texts(dashboard.Get("panels.#.targets.#.expr|@flatten"))
	for _, variable := range texts(dashboard.Get(`templating.list.#(type=="query")#.query`)) {
		m := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable)
		queries = append(queries, fmt.Sprintf("count by (%s) (%s) unless vector(0)", m[2], m[1])) // empty if the label is
	}
	if len(queries) != strings.Count(dashboard.Raw, `"expr"`)+2 {
		t.Errorf("found only %d queries", len(queries))
	}
	for _, query := range queries {
		p.await(t, strings.NewReplacer("$upstream", ".*", "$model", ".*", "$group", "model", "$__rate_interval", "1m").Replace(query))
	}
	t.Logf("%d queries", len(queries))
}

func (p prometheus) rules(t *testing.T) {
	// Without its thresholds, an alert must have something to compare.
	threshold := regexp.MustCompile(` (>|>=|==) [\d.]+`)
	rules := documents(t, read(t, rulesFile)).Get("0.groups.#.rules|@flatten").Array()
	for _, rule := range rules {
		query := rule.Get("record").String()
		if query == "" {
			p.query(t, rule.Get("expr").String())
			query = threshold.ReplaceAllString(rule.Get("expr").String(), "")
		}
		p.await(t, query)
	}
	t.Logf("%d rules", len(rules))
}
