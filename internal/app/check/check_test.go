package check

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/apart"
	"github.com/tokwire/tokwire/internal/test/servetest"
	"github.com/tokwire/tokwire/proxy"
)

const honest = "agrees agrees overlapped agrees agrees"

func TestMain(m *testing.M) { servetest.RunManyAtOnce(m, 32) }

func simulate(t *testing.T, cfg sim.Config) *sim.Server {
	t.Helper()
	cfg.TTFT = 5 * time.Millisecond
	cfg.Pace = cmp.Or(cfg.Pace, 10*time.Millisecond)
	engine, err := sim.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func serve(t *testing.T, engine http.Handler) string {
	t.Helper()
	return apart.Serve(t, engine).URL
}

func run(t *testing.T, cfg Config) *Report {
	t.Helper()
	report, err := Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// summary gives the engine, a mark for each figure, and the bytes' verdict.
func summary(r *Report) string {
	marks := map[string]string{exact: "X", estimated: "~", unavailable: "-"}
	var qualities strings.Builder
	for _, f := range r.Figures {
		qualities.WriteString(marks[f.Quality])
	}
	return fmt.Sprintf("%s %s %s", r.Engine, &qualities, r.Bytes.Verdict)
}

// verdictsOf gives the verdicts for length and stop, then whether pairs overlapped, and their verdicts.
func verdictsOf(r *Report) string {
	var verdicts []string
	for _, t := range r.Timings {
		verdicts = append(verdicts, t.Verdict)
	}
	if r.Overlap != nil {
		verdicts = append(verdicts, map[bool]string{true: "overlapped", false: "apart"}[r.Overlap.Overlapped])
		for _, t := range r.Overlap.Timings {
			verdicts = append(verdicts, t.Verdict)
		}
	}
	return strings.Join(verdicts, " ")
}

// wrongVerdict reports whether one verdict is the opposite of the one wanted, or accuses an engine where none should.
// A delay may leave a verdict unchecked or a pair apart, but it must never turn one round.
func wrongVerdict(verdicts, wanted string) bool {
	got, want := strings.Fields(verdicts), strings.Fields(wanted)
	for i := range min(len(got), len(want)) {
		accused := got[i] == accounting.Disagrees && want[i] != accounting.Disagrees
		// Pairs that stayed apart have not met a fault of the batch.
		cleared := got[i] == accounting.Agrees && want[i] == accounting.Disagrees && !slices.Contains(got[:i], "apart")
		if accused || cleared {
			return true
		}
	}
	return slices.Contains(got, accounting.Disagrees) && !slices.Contains(want, accounting.Disagrees)
}

// runUntilOnTime runs a check whose verdicts should be these, whose summary should end so, and whose report should
// name these other faults. It is tried again only for what a delay can hide: a verdict, an overlap, a buffer, or the
// mark for TTFT or the rate. A false alarm is final. It returns the last report.
func runUntilOnTime(t *testing.T, cfg Config, verdicts, wantSummary string, faults ...string) *Report {
	t.Helper()
	timeMarks := regexp.MustCompile(` [-X~]{2}`)
	untimed := func(summary string) string { return timeMarks.ReplaceAllString(summary, " ") }
	var r *Report
	servetest.ThreeTries(t, func() (mistimed []string) {
		r = run(t, cfg)
		if !strings.HasSuffix(untimed(summary(r)), untimed(wantSummary)) {
			t.Errorf("got %s, want %s in\n%s", summary(r), wantSummary, r)
		}
		shouldPass := !strings.Contains(verdicts, accounting.Disagrees) && len(faults) == 0
		if wrongVerdict(verdictsOf(r), verdicts) || (shouldPass && !r.Passed) {
			t.Errorf("got %q, want %q in\n%s", verdictsOf(r), verdicts, r)
		}
		if verdictsOf(r) != verdicts || !strings.HasSuffix(summary(r), wantSummary) {
			return []string{fmt.Sprintf("got %s %q, want %s %q in\n%s", summary(r), verdictsOf(r), wantSummary, verdicts, r)}
		}
		for _, words := range faults {
			if !strings.Contains(r.String(), words) {
				return []string{fmt.Sprintf("want %q in\n%s", words, r)}
			}
		}
		return nil
	})
	return r
}

// edit changes each request's body before the engine sees it.
func edit(engine http.Handler, change func(body string) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(change(string(body))))
		engine.ServeHTTP(w, r)
	})
}

func TestHonestEnginesPass(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		cfg                     sim.Config
		want, verdicts, mention string
	}{
		{sim.Config{Engine: "vllm"}, "vllm XXXX-- same", "", "--enable-prompt-tokens-details"},
		{sim.Config{Engine: "vllm", PrefixCache: true, Hidden: 4}, "vllm XXXXX- same", "", "--enable-per-request-metrics"},
		{sim.Config{Engine: "vllm-new", TokensPerStep: 3}, "vllm XXXX-X same", honest, "(chat)"},
		{sim.Config{Engine: "sglang"}, "sglang XXXX-X same", honest, "--enable-cache-report"},
		{sim.Config{Engine: "fastdeploy"}, "fastdeploy XXXXX- same", "", "The server reports none."},
		{sim.Config{Engine: "llamacpp", PrefixCache: true}, "llamacpp XXXXXX same", honest, "PASS"},
		{sim.Config{Engine: "ollama"}, "ollama XXXX-X same", honest, "(api/chat)"},
		// Hidden tokens are placed by the gaps between the others, which a slow pace keeps more even.
		{sim.Config{Engine: "strata", Hidden: 6, Pace: 16 * time.Millisecond}, "strata ~~XXXX same", honest, "An upper bound"},
		{sim.Config{Engine: "openai"}, "openai XXXXX- same", "", "when a parser hides"},
	} {
		t.Run(tc.cfg.Engine, func(t *testing.T) {
			t.Parallel()
			r := runUntilOnTime(t, Config{Upstream: serve(t, simulate(t, tc.cfg))}, tc.verdicts, tc.want)
			if !r.Passed || !strings.Contains(r.String(), tc.mention) {
				t.Errorf("want a pass and %q in\n%s", tc.mention, r)
			}
			for line := range strings.Lines(r.String()) {
				if len(line) > 81 {
					t.Errorf("too wide: %s", line)
				}
			}
		})
	}
}

func TestEachFaultFails(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"strata", "ollama", "sglang"} {
		for _, fault := range []string{sim.LastStep, sim.LastSegment, sim.WrongUnits} {
			t.Run(engine+" "+fault, func(t *testing.T) {
				t.Parallel()
				want := "disagrees disagrees"
				if fault == sim.LastStep {
					want = "agrees disagrees"
				}
				upstream := serve(t, simulate(t, sim.Config{Engine: engine, Fault: fault}))
				r := runUntilOnTime(t, Config{Upstream: upstream}, want, same)
				const sentence = "\nOn a request that ended in \"stop\", the engine claimed "
				if r.Passed || !strings.Contains(r.String(), sentence) {
					t.Error(r)
				}
			})
		}
	}
}

func TestAModelThatRunsOnIsStoppedOnAWord(t *testing.T) {
	t.Parallel()
	engine := edit(simulate(t, sim.Config{Engine: "llamacpp", Fault: sim.LastStep}), func(body string) string {
		return strings.ReplaceAll(body, "#stop", "")
	})
	runUntilOnTime(t, Config{Upstream: serve(t, engine)}, "agrees disagrees", same)
}

// The letters are requests that agree, disagree with the wire, contradict themselves, or are unchecked.
func TestNoiseAccusesNobody(t *testing.T) {
	for letters, want := range map[string]string{
		"aaa": "agrees true", "daaa": "agrees false", "daaaa": "agrees true", "acaa": "agrees false",
		"dddd": "unchecked false", "dadadd": "unchecked false", "uuu": "unchecked true",
		"ddddd": "disagrees true", "ddadddd": "disagrees true", "acaac": "disagrees true",
	} {
		var records []*accounting.Record
		for _, letter := range letters {
			records = append(records, map[rune]*accounting.Record{
				'a': {Verdict: accounting.Agrees},
				'd': {Verdict: accounting.Disagrees, Findings: []string{"decode_time"}},
				'c': {Verdict: accounting.Disagrees, Findings: []string{"own_rate"}},
				'u': {Verdict: accounting.Unchecked},
			}[letter])
		}
		if got, settled := verdict(records); fmt.Sprint(got, " ", settled) != want {
			t.Errorf("%s: got %s %t, want %s", letters, got, settled, want)
		}
	}
}

func TestUsageSentUnasked(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		engine string
		always bool
		proxy  proxy.Config
		advice string
	}{
		{"sglang", true, proxy.Config{}, ""},
		{"sglang", true, proxy.Config{KeepUsage: true}, ""},
		{"sglang", false, proxy.Config{KeepUsage: true}, "Leave out --keep-usage."},
		{"sglang", true, proxy.Config{Engine: "vllm"}, "Use --keep-usage."}, // as vLLM 0.11.1 sends it
		{"vllm-new", true, proxy.Config{}, ""},
		{"vllm", true, proxy.Config{}, ""},
	} {
		t.Run(tc.engine, func(t *testing.T) {
			t.Parallel()
			upstream := serve(t, simulate(t, sim.Config{Engine: tc.engine, AlwaysUsage: tc.always}))
			r := run(t, Config{Upstream: upstream, Proxy: tc.proxy})
			if r.Passed != (tc.advice == "") || !strings.Contains(r.Bytes.Advice, tc.advice) {
				t.Errorf("want %q in\n%s", tc.advice, r)
			}
		})
	}
}

func TestAnEngineThatNeverRepeatsItselfPasses(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	engine := edit(simulate(t, sim.Config{}), func(body string) string {
		return strings.Replace(body, `"max_tokens":6,`, fmt.Sprintf(`"max_tokens":%d,`, 3+calls.Add(1)%7), 1)
	})
	if r := run(t, Config{Upstream: serve(t, engine)}); !r.Passed || r.Bytes.Verdict != sameShape {
		t.Error(r)
	}
}

func TestAKeyAndAStrictModel(t *testing.T) {
	t.Parallel()
	engine := simulate(t, sim.Config{Engine: "openai", Tokens: 20})
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		key := r.Header.Get("Authorization")
		switch {
		case key != "Bearer right":
			http.Error(w, `{"error":{"message":"\u001b[2J is `+key+`"}}`, http.StatusUnauthorized)
		case bytes.Contains(body, []byte(`"max_tokens"`)):
			http.Error(w, `{"error":{"message":"Use 'max_completion_tokens' instead."}}`, http.StatusBadRequest)
		default:
			engine.ServeHTTP(w, r)
		}
	}))
	runUntilOnTime(t, Config{Upstream: upstream, APIKey: "right"}, "", "openai XXXXX- same")
	_, err := Run(t.Context(), Config{Upstream: upstream, APIKey: "wrong"})
	const want = `/v1/models answered 401: \x1b[2J is Bearer [key]`
	if err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestWhyItCannotRun(t *testing.T) {
	slow, _ := sim.New(sim.Config{TTFT: time.Hour})
	for want, cfg := range map[string]Config{
		"name one with --model":     {Upstream: serve(t, http.NotFoundHandler())},
		"answered 404: Not Found":   {Upstream: serve(t, http.NotFoundHandler()), Model: "m"},
		"50ms: raise --timeout":     {Upstream: serve(t, slow), Timeout: 50 * time.Millisecond},
		"ended as":                  {Upstream: serve(t, http.HandlerFunc(halfAnAnswer)), Model: "m"},
		"is not supported: use hos": {Upstream: "ftp://localhost"},
	} {
		if _, err := Run(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func halfAnAnswer(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hi"}}]}`+"\n\n")
}

// An engine's answer may be anything, and what is printed of it must be only text.
func FuzzAnswer(f *testing.F) {
	f.Add("data: {\"id\":\"a\\\"\",\"choices\":[{\"delta\":{\"content\":\"\x1b one two\"}}]}\n\n: ping\n\n", `{"text":"世界"}`)
	f.Fuzz(func(t *testing.T, a, b string) {
		text := answer{body: a}.text()
		if word := stopWord(text); !strings.Contains(text, word) {
			t.Errorf("%q is not in %q", word, text)
		}
		inA, inB := firstDifference(shape(mask(a)), mask(b))
		if strings.ContainsAny(inA+inB, "\x1b\r\n") {
			t.Errorf("not printable: %q, %q", inA, inB)
		}
	})
}
