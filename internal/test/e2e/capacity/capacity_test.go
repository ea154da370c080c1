//go:build unix

// Package capacity_test sweeps real load tools over an engine whose capacity is known, and runs the manual's recipe.
package capacity_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var full = flag.Bool("full", false, "also sweep vllm bench serve, and run the recipe against vLLM")

func needFull(t *testing.T) {
	if !*full {
		t.Skip("this takes a minute or more: use -full")
	}
}

// A fifth request waits for one of the four slots, and so for a whole answer: about 1.3 s for 128 tokens.
func TestFourSlots(t *testing.T) {
	tokwire := enginetest.Tokwire(t)
	hey := enginetest.Tool(t, "hey")
	enginetest.Alone(t)
	engine := enginetest.ScheduledVLLM(t, "--max-num-seqs", "4")

	t.Run("hey", func(t *testing.T) {
		const body = `{"model":"tiny","stream":true,"max_tokens":128,"messages":[{"role":"user","content":"one two three"}]}`
		wantFourAndTheQueue(t, tokwire, engine, "c=1,2,4,8",
			hey, "-n", "{c}", "-c", "{c}", "-m", "POST", "-T", "application/json", "-d", body, "{url}/v1/chat/completions")
	})
	t.Run("vllm bench serve", func(t *testing.T) {
		needFull(t)
		// This is the code behind vllm bench serve. The vllm command itself needs packages that are not installed.
		const bench = "import argparse, vllm.benchmarks.serve as s; p = argparse.ArgumentParser(); s.add_cli_args(p); s.main(p.parse_args())"
		args := strings.Fields(`--base-url {url} --model tiny --tokenizer ./tiny --endpoint-type openai-chat --endpoint /v1/chat/completions
			--dataset-name random --random-input-len 64 --random-output-len 128 --num-prompts 16 --max-concurrency {c} --seed {c} --disable-tqdm`)
		wantFourAndTheQueue(t, tokwire, engine, "c=1,2,4,8,16", append([]string{engine.Python, "-c", bench}, args...)...)
	})
	t.Run("the recipe", func(t *testing.T) {
		needFull(t)
		servetest.ThreeTries(t, func() (mistimed []string) {
			text := runRecipe(t, tokwire, engine.Addr)
			if !strings.Contains(text, "The capacity is c=4,") || !strings.Contains(text, "The cause is the queue") {
				return []string{text}
			}
			return nil
		})
	})
}

// The verdicts are checks of time: a machine that stalls can make any value miss its objective.
func wantFourAndTheQueue(t *testing.T, tokwire string, engine *enginetest.Engine, values string, tool ...string) {
	args := []string{"run", "--upstream", engine.Addr, "--sweep", values, "--slo", "ttft=800ms,tpot=100ms", "--format", "json", "--"}
	servetest.ThreeTries(t, func() (mistimed []string) {
		cmd := exec.CommandContext(t.Context(), tokwire, append(args, tool...)...)
		cmd.Dir = engine.Dir
		cmd.Env = append(os.Environ(), "VLLM_NO_USAGE_STATS=1", "DO_NOT_TRACK=1", "HF_HUB_OFFLINE=1")
		r := gjson.Parse(output(t, cmd))
		t.Log(r.Get("sweep.text"))
		if difference := r.Get("reconciliation.output_tokens.difference"); difference.Raw != "0" {
			t.Fatalf("the engine's counters differ: %s", r.Get("reconciliation"))
		}
		const want = `[4,{"value":8,"objective":"ttft","cause":"queue"}]`
		if got := r.Get("sweep.[capacity,fails_next]|@ugly").Raw; got != want {
			return []string{fmt.Sprintf("got %s, want %s", got, want)}
		}
		return nil
	})
}

func TestRecipe(t *testing.T) {
	enginetest.Tool(t, "hey")
	text := runRecipe(t, enginetest.Tokwire(t), servetest.Sim(t, sim.Config{}))
	for _, value := range []string{"1", "2", "4", "8", "16"} {
		if !strings.Contains(text, " "+value+" 64 64 ") {
			t.Errorf("no row says that all 64 requests were ok at c=%s", value)
		}
	}
}

// runRecipe runs the manual's script, with only the engine's address changed. It returns the output as one line.
func runRecipe(t *testing.T, tokwire, address string) string {
	page, err := os.ReadFile(filepath.Join(enginetest.Root(), "docs", "load-tests.md"))
	servetest.Check(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Finding the capacity\n")
	_, script, _ := strings.Cut(section, "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	if !strings.Contains(script, "localhost:8000") {
		t.Fatalf("the recipe names no engine at localhost:8000:\n%s", script)
	}

	dir := t.TempDir()
	servetest.Check(t, os.Symlink(tokwire, filepath.Join(dir, "tokwire")))
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", strings.ReplaceAll(script, "localhost:8000", address))
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "MODEL="+enginetest.Model)
	text := output(t, cmd)
	t.Log(text[max(strings.Index(text, "tokwire report"), 0):])

	curve, err := os.ReadFile(filepath.Join(dir, "curve.svg"))
	if err != nil || !strings.Contains(string(curve), "TPOT (ms)") {
		t.Errorf("the curve is %s: %v", curve, err)
	}
	return strings.Join(strings.Fields(text), " ")
}

// output returns the standard output of a command, which must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v:\n%s%s", err, out, &log)
	}
	return string(out)
}
