//go:build unix

package commands

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/app/check"
	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// summary gives the engine, a mark for each figure, the bytes' verdict, and the verdicts for length and stop.
// Then it says whether pairs of requests overlapped, and gives their verdicts.
func summary(r *check.Report) string {
	var qualities, verdicts strings.Builder
	for _, f := range r.Figures {
		qualities.WriteString(map[string]string{"exact": "X", "estimated": "~", "unavailable": "-"}[f.Quality])
	}
	for _, t := range r.Timings {
		verdicts.WriteString(" " + t.Verdict)
	}
	if r.Overlap != nil {
		verdicts.WriteString(map[bool]string{true: " overlapped", false: " apart"}[r.Overlap.Overlapped])
		for _, t := range r.Overlap.Timings {
			verdicts.WriteString(" " + t.Verdict)
		}
	}
	return fmt.Sprintf("%s %s %s%s", r.Engine, &qualities, r.Bytes.Verdict, &verdicts)
}

func TestCheckPassesRealEngines(t *testing.T) {
	type starter = func(*testing.T) *enginetest.Engine
	llama := func(slots string) starter {
		return func(t *testing.T) *enginetest.Engine { return enginetest.Llama(t, "--parallel", slots) }
	}
	ollama := func(slots string) starter {
		return func(t *testing.T) *enginetest.Engine {
			t.Setenv("OLLAMA_NUM_PARALLEL", slots)
			return enginetest.Ollama(t)
		}
	}
	for _, tc := range []struct {
		name  string
		start starter
		want  string
	}{
		{"llamacpp with one slot", llama("1"), "llamacpp XXXXXX same agrees agrees apart agrees agrees"},
		{"llamacpp with four", llama("4"), "llamacpp XXXXXX same agrees agrees overlapped agrees agrees"},
		{"ollama with one slot", ollama("1"), "ollama XXXX-X same agrees agrees apart agrees agrees"},
		{"ollama with two", ollama("2"), "ollama XXXX-X same agrees agrees overlapped agrees agrees"},
		{"vllm", func(t *testing.T) *enginetest.Engine { return enginetest.VLLM(t) }, "vllm XXXX-- same"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			enginetest.Alone(t)
			engine := tc.start(t)
			servetest.ThreeTries(t, func() []string {
				r := runCheck(t, engine.URL)
				if r.Engine != strings.Fields(tc.want)[0] || r.Bytes.Verdict != "same" || !r.Passed {
					t.Fatalf("got %s, want %s", summary(r), tc.want)
				}
				if summary(r) != tc.want {
					return []string{fmt.Sprintf("got %s, want %s", summary(r), tc.want)}
				}
				return nil
			})
		})
	}
}

// runCheck fails the test for what no delay can cause. The rest of a report is drawn from the times of a few requests.
func runCheck(t *testing.T, upstream string) *check.Report {
	t.Helper()
	r, err := check.Run(t.Context(), check.Config{Upstream: upstream})
	servetest.Check(t, err)
	t.Log(r)
	if r.Bytes.Verdict == "differ" {
		t.Fatal("clients would notice the proxy")
	}
	for _, f := range r.Figures {
		if strings.HasSuffix(f.Name, "_tokens") && f.Quality == "estimated" {
			t.Fatalf("the count %s is in doubt", f.Name)
		}
	}
	return r
}

func TestCheckFindsNginxsBuffer(t *testing.T) {
	enginetest.Alone(t)
	simulated := func(cfg sim.Config) string {
		cfg.Pace = 10 * time.Millisecond
		return servetest.Sim(t, cfg)
	}
	ollama := enginetest.Ollama(t).Addr
	speculating := simulated(sim.Config{Engine: "vllm", TokensPerStep: 8})
	const off = "proxy_buffering off;"
	for _, tc := range []struct {
		name, upstream, directives string
		buffered                   bool
	}{
		{"Ollama", ollama, "", true},
		{"Ollama with buffering off", ollama, off, false},
		// It sends chunks even in answer to nginx's HTTP/1.0, and nginx passes each on.
		{"llama-server", enginetest.Llama(t).Addr, "", false},
		{"few events", speculating, "", true},
		{"few events with buffering off", speculating, off, false},
		{"an engine that sends X-Accel-Buffering", simulated(sim.Config{Engine: "strata"}), "", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			nginx := enginetest.Nginx(t, tc.upstream, tc.directives)
			servetest.ThreeTries(t, func() []string {
				r := runCheck(t, nginx)
				advised := strings.Contains(r.String(), "proxy_buffering off")
				blamed := strings.Contains(r.String(), "timings are wrong")
				if blamed || (!tc.buffered && (advised || !r.Passed)) {
					t.Fatal("a false alarm")
				}
				if tc.buffered && (r.Passed || !advised) {
					return []string{"the buffer did not show"}
				}
				return nil
			})
		})
	}
}
