//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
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
	"github.com/tokwire/tokwire/internal/test/apart"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

const (
	runBody = `{"model":"m","stream":true,"max_tokens":8,"messages":[{"role":"user","content":"one two three"}]}`
	// runCurl, followed by a URL, is a shell command that sends one request.
	runCurl = `curl -sSf -o /dev/null -H 'Content-Type: application/json' -d '` + runBody + `' `
)

func simHandler(t *testing.T, cfg sim.Config) *sim.Server {
	engine, err := sim.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func runUpstream(t *testing.T, engine http.Handler) string {
	server := httptest.NewServer(engine)
	t.Cleanup(server.Close)
	return server.URL
}

// runScript gives tokwire run a shell script as its command.
func (c child) runScript(t *testing.T, flags, script string) finished {
	enginetest.Tool(t, "curl")
	return c.invoke(t, append(strings.Fields("run "+flags), "--", "sh", "-c", script)...)
}

// runLoad lets the test be the load tool, and returns the JSON report. The command passes on its URL, and waits.
func runLoad(t *testing.T, flags string, load func(url string)) finished {
	path := filepath.Join(t.TempDir(), "url")
	in, done := io.Pipe()
	go func() {
		defer done.Close()
		for t.Context().Err() == nil && !strings.HasSuffix(contentOf(path), "\n") {
			time.Sleep(10 * time.Millisecond)
		}
		if t.Context().Err() == nil {
			load(strings.TrimSpace(contentOf(path)))
		}
	}()
	return invoke(t, in, append(strings.Fields("run --format json "+flags), "--", "sh", "-c", `echo {url} >"$0"; cat`, path)...)
}

// runChat returns the text of a streamed answer.
func runChat(t *testing.T, url, body string) string {
	resp, err := http.Post(url+"/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return ""
	}
	defer resp.Body.Close()
	var text strings.Builder
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		text.WriteString(gjson.Get(strings.TrimPrefix(lines.Text(), "data: "), "choices.0.delta.content").String())
	}
	return text.String()
}

func wantWithin(t *testing.T, name string, got, want, share float64) {
	t.Helper()
	t.Logf("%s: %v against %v", name, got, want)
	if math.Abs(got-want) > want*share {
		t.Errorf("%s is %v, want %v within %v%%", name, got, want, share*100)
	}
}

func TestRunCommand(t *testing.T) {
	t.Parallel()
	unwanted := servetest.Listen(t, http.NotFoundHandler()) // a proxy that curl would use, and fail
	shell := child{dir: t.TempDir(), env: []string{"http_proxy=http://" + unwanted}}
	url := runUpstream(t, simHandler(t, sim.Config{Pace: 2 * time.Millisecond}))
	const one = runCurl + "{url}/v1/chat/completions"
	for _, c := range []struct {
		name, flags, script string
		status              int
		words               []string
	}{
		{"url", "", one, 0, []string{"Requests 1 1 ok", "Output tokens 8 8 0"}},
		{"host and port", "", runCurl + "http://{host}:{port}/v1/chat/completions", 0, []string{"1 ok"}},
		{"variables", "", `[ "$OLLAMA_HOST $ANTHROPIC_BASE_URL" = "{url} {url}" ] && ` + runCurl + "$OPENAI_BASE_URL/chat/completions", 0, []string{"1 ok"}},
		{"a failure still reports", "", one + "; exit 7", 7, []string{"1 ok", "failed with status 7"}},
		{"low goodput", "--slo duration=1us --min-goodput 1", one, 3, []string{"1 ok", "goodput is below"}},
		{"by label", "--label team=X-Team --by team", one + " -H 'X-Team: blue'", 0, []string{"By team", "blue 1 1"}},
		{"warm-up is in the engine's counters", "--skip 100ms", one + "; sleep 0.2; " + one, 0, []string{"warm-up: 1 request", "Requests 2 2 0"}},
		{"traffic around the proxy", "", one + "; " + runCurl + url + "/v1/chat/completions", 0, []string{"Requests 1 2 -1", "went around the proxy"}},
		{"flags that do nothing", "--no-arrivals --max-label-sets 9", one, 0, []string{"1 ok", "--arrivals has no effect", "--max-label-sets has no effect"}},
		{"metrics with a query", "--engine-metrics " + url + "/metrics?model=m", one, 0, []string{"Output tokens 8 8 0"}},
		{"metrics elsewhere", "--engine-metrics " + url + "/none/metrics", one, 0, []string{"could not be read before the run: status 404"}},

		{"no address", "", "true", 1, []string{"no request was measured: put {url}"}},
		{"no request", "", "echo {url}", 1, []string{"sent nothing"}},
		{"another path", "", "curl -s {url}/v1/models", 1, []string{"1 were relayed unread"}},
		{"a WebSocket that is refused", "", "curl -s -H 'Connection: Upgrade' -H 'Upgrade: websocket' {url}/v1/responses", 1, []string{"no request was measured: on 127.0.0.1", "did not open"}},
		{"an early failure", "", "exit 9", 9, []string{"no request was measured: the command failed with status 9"}},
		{"by a tag and a field", "--tag who=me --by who --by turn", one, 0, []string{"By who, turn", "me, 1 1 1"}},
		{"by a turn that is not followed", "--by model,turn --no-conversations", one, 2, []string{"--by turn needs conversations"}},
		{"an unknown label", "--by team", one, 2, []string{"--label team=HEADER"}},
		{"one file for two things", "--records same --output same", one, 1, []string{"would overwrite"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			shell.runScript(t, "--upstream "+url+"/v1 "+c.flags, c.script).want(t, c.status, c.words...)
		})
	}
	invoke(t, nil, "run", "--upstream", url, "--", "no such tool").want(t, 127, "no shell is involved")
	invoke(t, nil, "run", "--upstream", url, "--").want(t, 2, "command")
	invoke(t, nil, "run", "--", "true").want(t, 2, "nothing to measure")
	invoke(t, nil, "run", "--upstream", url, "--", "printf", "[%s]", "a,b", "$HOME", "", "--help", "--").want(t, 1, "[a,b][$HOME][][--help][--]")
}

func TestRunKeepsRecordsThatGiveTheSameReport(t *testing.T) {
	t.Parallel()
	shell := child{dir: t.TempDir()}
	url := apart.Serve(t, simHandler(t, sim.Config{Pace: 20 * time.Millisecond})).URL
	script := "echo noise; " + runCurl + "{url}/v1/chat/completions"
	shell.runScript(t, "--upstream "+url+" --engine-metrics off --records r --output o.json", script).want(t, 0, "noise", "1 ok")
	saved := contentOf(filepath.Join(shell.dir, "o.json"))
	again := shell.invoke(t, "report", "r", "--format", "json")
	if again.out != saved || again.figure(t, "itl_ms.count") == 0 {
		t.Errorf("run wrote:\n%s\nand report:\n%s", saved, again.out)
	}
	second := shell.runScript(t, "--upstream "+url+" --records r --format json", script)
	second.want(t, 0, "noise", "is not empty")
	records := contentOf(filepath.Join(shell.dir, "r"))
	if second.figure(t, "requests") != 1 || strings.Count(records, "\n") != 2 {
		t.Errorf("the second run reported:\n%s\nand left:\n%s", second.out, records)
	}
}

func TestRunReportsAfterASignal(t *testing.T) {
	t.Parallel()
	enginetest.Tool(t, "curl")
	url := runUpstream(t, simHandler(t, sim.Config{}))
	for _, c := range []struct {
		name, trap string
		signals    []os.Signal
		status     int
	}{
		{"interrupt", "", []os.Signal{os.Interrupt}, 130},
		{"terminate", "", []os.Signal{syscall.SIGTERM}, 143},
		{"a second signal kills", "trap '' INT TERM; ", []os.Signal{os.Interrupt, syscall.SIGTERM}, 137},
	} {
		t.Run(c.name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), binary(t), "run", "--upstream", url, "--",
				"sh", "-c", c.trap+runCurl+"{url}/v1/chat/completions; echo; exec sleep 30")
			out, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			_, _ = out.Read(make([]byte, 1))
			for _, sig := range c.signals {
				_ = cmd.Process.Signal(sig)
			}
			text, _ := io.ReadAll(out)
			_ = cmd.Wait()
			finished{status: cmd.ProcessState.ExitCode(), out: string(text)}.want(t, c.status, "Requests 1 1 ok")
		})
	}
}

var hasContent = regexp.MustCompile(`"content":"[^"]`)

// timedAnswer notes when the simulator really wrote each step of an answer, which a busy machine can delay.
type timedAnswer struct {
	http.ResponseWriter
	asked, firstContent time.Time
	steps               []time.Time
}

func (a *timedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *timedAnswer) Write(p []byte) (int, error) {
	now := time.Now()
	a.steps = append(a.steps, now)
	if a.firstContent.IsZero() && hasContent.Match(p) {
		a.firstContent = now
	}
	return a.ResponseWriter.Write(p)
}

// trueMedians returns the figures of answers of so many tokens, by the names that a report gives them.
func trueMedians(answers []*timedAnswer, tokens int) map[string]float64 {
	samples := map[string][]float64{}
	add := func(name string, value float64) { samples[name] = append(samples[name], value) }
	ms := func(from, to time.Time) float64 { return to.Sub(from).Seconds() * 1000 }
	for _, a := range answers {
		first, last := a.steps[0], a.steps[len(a.steps)-1]
		tpot := ms(first, last) / float64(tokens-1)
		add("ttft_ms", ms(a.asked, first))
		add("first_content_ms", ms(a.asked, a.firstContent))
		add("duration_ms", ms(a.asked, last))
		add("tpot_ms", tpot)
		add("decode_tps", 1000/tpot)
		// The second write brings the hidden tokens too, and they share its gap.
		withSecond := tokens - len(a.steps) + 1
		for range withSecond {
			add("itl_ms", ms(first, a.steps[1])/float64(withSecond))
		}
		for i := 2; i < len(a.steps); i++ {
			add("itl_ms", ms(a.steps[i-1], a.steps[i]))
		}
	}
	medians := map[string]float64{}
	for name, values := range samples {
		slices.Sort(values)
		medians[name] = values[len(values)/2]
	}
	return medians
}

func testRunMediansAreTheSimulatorsTruth(t *testing.T) {
	t.Parallel()
	const requests, tokens = 9, 41
	engine := simHandler(t, sim.Config{TTFT: 400 * time.Millisecond, Pace: 25 * time.Millisecond, Tokens: tokens, Hidden: 8})
	answered := make(chan *timedAnswer, requests)
	url := apart.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			engine.ServeHTTP(w, r)
			return
		}
		answer := &timedAnswer{ResponseWriter: w, asked: time.Now()}
		engine.ServeHTTP(answer, r)
		answered <- answer
	})).URL
	servetest.ThreeTries(t, func() (mistimed []string) {
		r := runLoad(t, "--upstream "+url, func(url string) {
			var clients sync.WaitGroup
			for range requests {
				clients.Go(func() { runChat(t, url, strings.Replace(runBody, `"max_tokens":8,`, "", 1)) })
				time.Sleep(60 * time.Millisecond)
			}
			clients.Wait()
		})
		wantWithin(t, "output tokens", r.figure(t, "output_tokens_per_request.p50"), tokens, 0.02)
		var answers []*timedAnswer
		for len(answered) > 0 {
			answers = append(answers, <-answered)
		}
		if len(answers) != requests {
			t.Fatalf("the simulator answered %d of %d requests", len(answers), requests)
		}
		for name, truth := range trueMedians(answers, tokens) {
			if got := r.figure(t, name+".p50"); math.Abs(got-truth) > 0.02*truth {
				mistimed = append(mistimed, fmt.Sprintf("%s is %v, want %v within 2%%", name, got, truth))
			}
		}
		return mistimed
	})
}

func TestRunHitRateIsTheSimulators(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"vllm", "sglang"} {
		t.Run(name, func(t *testing.T) {
			engine := simHandler(t, sim.Config{Engine: name, PrefixCache: true, Tokens: 20})
			r := runLoad(t, "--upstream "+runUpstream(t, engine), func(url string) {
				var conversations sync.WaitGroup
				for c := range 16 {
					conversations.Go(func() {
						var messages string
						for turn := range 10 {
							messages += fmt.Sprintf(`{"role":"user","content":%q}`, strings.Repeat(fmt.Sprintf("c%dt%d ", c, turn), 30))
							answer := runChat(t, url, `{"model":"m","stream":true,"messages":[`+messages+`]}`)
							messages += fmt.Sprintf(`,{"role":"assistant","content":%q},`, answer)
						}
					})
				}
				conversations.Wait()
			})
			truth := engine.Truth()
			if truth.Requests != 160 || truth.CachedTokens < truth.PromptTokens/2 {
				t.Fatalf("the load was not as meant: %+v", truth)
			}
			rate := float64(truth.CachedTokens) / float64(truth.PromptTokens)
			wantWithin(t, "hit rate", r.figure(t, "cache_hit_rate"), rate, 1e-6)
			wantWithin(t, "the engine's hit rate", r.figure(t, "reconciliation.cache_hit_rate.engine"), rate, 1e-6)
			wantWithin(t, "prompt tokens", r.figure(t, "prompt_tokens"), float64(truth.PromptTokens), 0)
		})
	}
}
