package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/exporter"
	"github.com/tokwire/tokwire/internal/app/loopback"
	testscript "github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/proxy"
)

// proxied is a simulator behind the real proxy, which is told nothing about it.
type proxied struct {
	direct, through running
	proxy           *loopback.Proxy
}

func startProxied(t *testing.T, cfg Config, observers ...proxy.Observer) proxied {
	t.Helper()
	return start(t, cfg).behindProxy(t, observers...)
}

// behindProxy returns once a new proxy has recognised the engine. A proxy whose probe is slow starts without it.
func (s running) behindProxy(t *testing.T, observers ...proxy.Observer) proxied {
	t.Helper()
	const probeWait = 500 * time.Millisecond
	var front *loopback.Proxy
	err := testscript.RetryTimes(func() (err error) {
		began := time.Now()
		front, err = loopback.Start(proxy.Config{Observers: observers}, s.url)
		if err != nil {
			return err
		}
		t.Cleanup(front.Close)
		if took := time.Since(began); took >= probeWait {
			return fmt.Errorf("%w: the probe took %v or more", testscript.ErrTime, took)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return proxied{direct: s, through: running{url: front.URL, client: s.client}, proxy: front}
}

func (p proxied) measure(t *testing.T, path, body string) (answer, *accounting.Record) {
	t.Helper()
	got := p.through.send(t, path, body)
	r, err := p.proxy.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return got, r
}

// withoutIDsAndTimes uses no regular expression, which would be most of these tests' time under the race detector.
func withoutIDsAndTimes(body string) string {
	endings := strings.Fields(`"id "item_id "call_id "created _at "obfuscation _time _latency _throughput _ms _ts _duration _per_second`)
	parts := strings.Split(body, `":`)
	for i := 1; i < len(parts); i++ {
		if slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(parts[i-1], ending) }) {
			parts[i] = parts[i][strings.IndexAny(parts[i], ",}"):]
		}
	}
	return strings.Join(parts, `":`)
}

// measureUnseen also holds the client's bytes against those of a direct call.
func (p proxied) measureUnseen(t *testing.T, path, body string) *accounting.Record {
	t.Helper()
	got, r := p.measure(t, path, body)
	want := p.direct.send(t, path, body)
	masked := func(a answer) string {
		return fmt.Sprintln(a.status, a.header.Get("Content-Type")) + withoutIDsAndTimes(a.body)
	}
	if got, want := masked(got), masked(want); got != want {
		t.Errorf("%s %s\nthrough the proxy: %s\ndirectly: %s", path, body, got, want)
	}
	return r
}

// ask is a request in the form of a route's API.
func ask(path, prompt string, limit int, stream bool, more string) string {
	form := map[string]string{
		chatPath:        `"messages":[{"role":"user","content":%q}],"max_tokens":%d`,
		messagesPath:    `"messages":[{"role":"user","content":[{"type":"text","text":%q}]}],"max_tokens":%d`,
		completionsPath: `"prompt":%q,"max_tokens":%d`,
		responsesPath:   `"input":%q,"max_output_tokens":%d`,
		"/api/chat":     `"messages":[{"role":"user","content":%q}],"options":{"num_predict":%d}`,
		"/api/generate": `"prompt":%q,"options":{"num_predict":%d}`,
		"/completion":   `"prompt":%q,"n_predict":%d`,
		"/generate":     `"text":%q,"sampling_params":{"max_new_tokens":%d}`,
	}[path]
	if form == "" {
		return fmt.Sprintf(`{"model":"sim","input":%q}`, prompt)
	}
	return fmt.Sprintf(`{"model":"sim",`+form+`,"stream":%t%s}`, prompt, limit, stream, more)
}

// number is -1 for a figure that is not known.
func number[T int | float64](v *T) T { return *cmp.Or(v, new(T(-1))) }

// optionForms holds every way in which a client can ask for usage or not.
func optionForms() []string {
	forms := []string{""}
	for _, value := range []string{
		`null`, `{}`, `{"continuous_usage_stats":false}`, `{"include_usage":false}`, `{"include_usage":true}`,
		`{"continuous_usage_stats":true}`, `{"include_usage":true,"continuous_usage_stats":true}`,
	} {
		forms = append(forms, `,"stream_options":`+value)
	}
	return forms
}

const declines = `{"include_usage":false}`

func TestUsageThatIsSentUnaskedIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"sglang", "vllm", "vllm-new"} {
		for _, always := range []bool{false, true} {
			p := startProxied(t, Config{Engine: engine, AlwaysUsage: always})
			var uncounted, want []string
			for _, path := range []string{chatPath, completionsPath} {
				for _, form := range optionForms() {
					if r := p.measureUnseen(t, path, ask(path, "say #stop", 64, true, form)); number(r.OutputTokens) != 11 {
						uncounted = append(uncounted, form)
					}
				}
			}
			if engine == "vllm" && !always {
				want = []string{`,"stream_options":` + declines} // nothing but a trial shows that its flag is off
			}
			if !slices.Equal(uncounted, want) {
				t.Errorf("%s, with its flag %t: these had no count: %q", engine, always, uncounted)
			}
		}
	}
}

func TestAConversationIsCountedWhateverTheClientAsks(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"sglang", "vllm", "vllm-new"} {
		for _, form := range optionForms() {
			if engine == "vllm" && strings.Contains(form, declines) {
				continue // it costs a trial, which TestUsageThatIsSentUnaskedIsLeftAlone counts
			}
			registry := prometheus.NewRegistry()
			metrics, err := exporter.NewMetrics(registry, exporter.MetricsOptions{})
			if err != nil {
				t.Fatal(err)
			}
			p := startProxied(t, Config{Engine: engine}, metrics)
			history := ""
			var size, sum int
			for _, want := range []int{100, 250, 400} {
				history += `{"role":"user","content":"` + strings.Repeat("word ", want-size) + `"}`
				r := p.measureUnseen(t, chatPath, `{"model":"sim","messages":[`+history+`],"max_tokens":3,"stream":true`+form+"}")
				history += `,{"role":"assistant","content":"Each word here"},`
				size = want + 3
				sum += want
				if got := exported(t, registry); number(r.PromptTokens) != want || got != [2]int{sum, sum} {
					t.Errorf("%s%s: recorded %d, want %d; exported %v, want %d", engine, form, number(r.PromptTokens), want, got, sum)
				}
			}
		}
	}
}

// exported returns the prompt tokens in the counter, and in the histogram.
func exported(t *testing.T, registry *prometheus.Registry) (tokens [2]int) {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			switch family.GetName() {
			case "tokwire_prompt_tokens_total":
				tokens[0] += int(m.GetCounter().GetValue())
			case "tokwire_request_prompt_tokens":
				tokens[1] += int(m.GetHistogram().GetSampleSum())
			}
		}
	}
	return tokens
}

func TestEveryEngineAndAPIIsRecognisedAndCounted(t *testing.T) {
	t.Parallel()
	prompt := strings.Repeat("word ", 39) + "#stop"
	for _, engine := range Engines() {
		for _, path := range start(t, Config{Engine: engine}).Routes() {
			t.Run(engine+path, func(t *testing.T) {
				p := startProxied(t, Config{Engine: engine, PrefixCache: true})
				p.direct.send(t, path, ask(path, prompt, 1, false, "")) // Both calls of each pair then find the cache warm.
				for _, stream := range []bool{true, false} {
					for limit, output := range map[int]int{5: 5, 64: 11} {
						r := p.measureUnseen(t, path, ask(path, prompt, limit, stream, ""))
						cached := 32
						reason := map[int]string{5: length, 64: stop}[limit]
						switch {
						case strings.Contains(path, "embed"):
							cached, output = -1, -1
							reason = ""
						case engine == "ollama":
							cached = -1
						}
						if path == responsesPath && engine != "openai" {
							reason = stop // They say "completed" either way.
						}
						got := fmt.Sprintln(r.Engine, r.Outcome, r.FinishReason,
							number(r.PromptTokens), number(r.CachedTokens), number(r.OutputTokens))
						if want := fmt.Sprintln(strings.TrimSuffix(engine, "-new"), accounting.OK, reason, 40, cached, output); got != want {
							t.Errorf("stream %t: got %swant %s", stream, got, want)
						}
					}
				}
			})
		}
	}
}

func TestForcingIsUndoneOnEveryEngine(t *testing.T) {
	t.Parallel()
	for _, engine := range Engines() {
		for _, cfg := range []Config{{}, {Hidden: 3}, {Hidden: 20}, {TokensPerStep: 3}} {
			cfg.Engine = engine
			t.Run(fmt.Sprintf("%s hidden %d step %d", engine, cfg.Hidden, cfg.TokensPerStep), func(t *testing.T) {
				t.Parallel()
				p := startProxied(t, cfg)
				for _, path := range []string{chatPath, completionsPath} {
					if !slices.Contains(p.direct.Routes(), path) {
						continue
					}
					for _, form := range append(optionForms(), `,"timings_per_token":true`, `,"n":2`, `,"n":2,"stream_options":{"include_usage":true}`) {
						r := p.measureUnseen(t, path, ask(path, "say #stop", 64, true, form))
						want := 11
						if strings.Contains(form, `"n"`) && !p.direct.engine.oneChoice {
							want *= 2
						}
						unknownToOpenAI := strings.Contains(form, "continuous") || strings.Contains(form, "timings")
						isTrial := engine == "vllm" && path == chatPath && strings.Contains(form, declines)
						if engine == "openai" && unknownToOpenAI || isTrial {
							continue
						}
						if number(r.PromptTokens) != 2 || number(r.OutputTokens) != want {
							t.Errorf("%s%s: %d prompt and %d output tokens", path, form, number(r.PromptTokens), number(r.OutputTokens))
						}
					}
				}
			})
		}
	}
}
