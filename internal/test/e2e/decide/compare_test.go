//go:build unix

package decide_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

func TestGateRecipe(t *testing.T) {
	enginetest.Alone(t)
	fast := servetest.Sim(t, sim.Config{Pace: 2 * time.Millisecond})
	slow := servetest.Sim(t, sim.Config{Pace: 10 * time.Millisecond})
	for _, c := range []struct {
		old, new string
		status   int
		words    string
	}{
		{fast, slow, 3, "**The gate tpot.p50>5% failed.**"},
		{slow, fast, 0, "**The gate tpot.p50>5% passed.**"},
	} {
		servetest.ThreeTries(t, func() []string {
			sh := newShell(t, 5)
			_, status := sh.run(recipe(t, "load-tests.md", "A gate in CI", "localhost:8000", c.old, "localhost:8001", c.new)[0])
			comment := sh.read("comment.md")
			if !strings.Contains(comment, "5 of the baseline and 5 of this side") || !strings.Contains(comment, "The runs alternated") {
				t.Errorf("the runs are not the unit:\n%s", comment)
			}
			if strings.Contains(comment, "so it does not fail") && status == 0 {
				return []string{"the machine is too noisy for a verdict"}
			}
			if status != c.status || !strings.Contains(comment, c.words) {
				t.Errorf("got status %d, want %d and %q:\n%s", status, c.status, c.words, comment)
			}
			return nil
		})
	}
}

func TestVerdictsOnLlama(t *testing.T) {
	if !*full {
		t.Skip("it needs -full")
	}
	enginetest.Alone(t)
	withLayers := func(t *testing.T, n string) string {
		return enginetest.Llama(t, "-m", enginetest.WriteModel(t, "-layers", n)).Addr
	}

	t.Run("against itself", func(t *testing.T) {
		engine := enginetest.Llama(t).Addr
		verdicts := playComparisons(t, newShell(t, 8), 40, fmt.Sprintf("--upstream a=%s --upstream b=%[1]s --repeat 40", engine))
		if wrong := verdicts["better"] + verdicts["worse"]; wrong > 4 {
			t.Errorf("%d of 40 found a change, want at most 4", wrong)
		}
	})
	t.Run("against one more layer", func(t *testing.T) {
		// Two runs in a row differ by about 25%. With 160 pairs, a change of 10% is then 4.8 standard errors from none.
		flags := fmt.Sprintf("--upstream a=%s --upstream b=%s --repeat 160", withLayers(t, "9"), withLayers(t, "10"))
		sh := newShell(t, 8)
		if verdicts := playComparisons(t, sh, 10, flags); verdicts["worse"] < 9 {
			t.Errorf("%d of 10 found it worse, want at least 9", verdicts["worse"])
		}
		records := sh.read("records.jsonl")
		slowdown := ownMeanRate(records, "a")/ownMeanRate(records, "b") - 1
		t.Logf("by llama-server's own timings, a token takes %.1f%% longer", 100*slowdown)
		if math.IsNaN(slowdown) || slowdown < 0.07 || slowdown > 0.14 {
			t.Error("that is not about 10%, so the test shows nothing")
		}
	})
}

// playComparisons counts the verdicts on the median TPOT.
func playComparisons(t *testing.T, sh *shell, n int, flags string) map[string]int {
	const script = `tokwire run %s --records records.jsonl --format json \
		-- hey -n 1 -c 1 -m POST -T application/json -D body.json {url}/v1/chat/completions`
	verdicts := map[string]int{}
	namedAChange := 0
	for range n {
		comparison := sh.json(fmt.Sprintf(script, flags)).Get("comparison")
		f := comparison.Get(`figures.#(name=="tpot.p50")`)
		if !f.Get("low").Exists() || !comparison.Get("paired").Bool() {
			t.Fatalf("no interval from pairs of runs: %s", comparison.Raw)
		}
		t.Log(f.Get("@ugly"))
		verdicts[f.Get("verdict").String()]++
		if !strings.HasPrefix(comparison.Get("opening.0.headline").String(), "Nothing") {
			namedAChange++
		}
	}
	t.Logf("%v, and %d of %d openings name a change in some figure", verdicts, namedAChange, n)
	return verdicts
}

// ownMeanRate is the geometric mean of the decode rates that an upstream claimed.
// The machine's drift cancels in a ratio of two such means, which it does not in one of medians.
func ownMeanRate(records, upstream string) float64 {
	var logs, count float64
	for line := range strings.Lines(records) {
		if r := gjson.Parse(line); r.Get("upstream").String() == upstream {
			logs += math.Log(r.Get("claimed.decode_tps").Float())
			count++
		}
	}
	return math.Exp(logs / count)
}
