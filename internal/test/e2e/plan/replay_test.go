//go:build unix

package plan_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// conversations are three of three turns, which share a beginning of 160 tokens.
func conversations() string {
	var lines strings.Builder
	for c := range 3 {
		prompt, cached := 400+30*c, min(c, 1)*160
		for turn := 1; turn <= 3; turn++ {
			fmt.Fprintf(&lines, `{"v":1,"time":"2026-01-01T00:00:0%d.%dZ","id":"c%d-%d","stream":%v,"outcome":"ok","duration_ms":50,`+
				`"conversation":"c%[3]d","turn":%[4]d,"idle_ms":20,"prompt_tokens":%[6]d,"cached_tokens":%d,"output_tokens":24}`+"\n",
				c, turn, c, turn, turn != 2, prompt, cached)
			prompt, cached = prompt+24+200, prompt+23
		}
	}
	return lines.String()
}

// The first replay makes records that are the engine's own, and the second must repeat them.
func TestReplayRepeatsCountsAndCacheHits(t *testing.T) {
	tokwire := enginetest.Tokwire(t)
	for name, start := range map[string]func(enginetest.T, ...string) *enginetest.Engine{
		"vllm": enginetest.ScheduledVLLM,
		"llama": func(t enginetest.T, _ ...string) *enginetest.Engine {
			return enginetest.SmallLlama(t, "--parallel", "1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			engine := start(t)
			source := filepath.Join(t.TempDir(), "records")
			servetest.Check(t, os.WriteFile(source, []byte(conversations()), 0o644))
			var replay gjson.Result
			for range 2 {
				cmd := exec.Command(tokwire, "replay", source, "--upstream", engine.Addr, "--format", "json", "--records", source+"-again")
				cmd.Stderr = t.Output()
				report, err := cmd.Output()
				servetest.Check(t, err)
				replay, source = gjson.GetBytes(report, "replay"), source+"-again"
				t.Log(replay.Get("[prompt_tokens,output_tokens,cache_hit_rate]|@ugly"))
			}
			if pairs := replay.Get("pairs").Int(); pairs != 9 {
				t.Errorf("%d requests ended ok both times, want 9", pairs)
			}
			for _, tokens := range []gjson.Result{replay.Get("prompt_tokens"), replay.Get("output_tokens")} {
				if math.Abs(tokens.Get("replayed").Float()/tokens.Get("original").Float()-1) > 0.02 {
					t.Errorf("tokens differ by over 2%%: %s", tokens)
				}
			}
			hits := replay.Get("cache_hit_rate")
			if original := hits.Get("original").Float(); original < 0.5 || math.Abs(hits.Get("replayed").Float()-original) > 0.03 {
				t.Errorf("cache hits are under half, or differ by over 3 points: %s", hits)
			}
		})
	}
}
