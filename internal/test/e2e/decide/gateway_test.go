//go:build unix

package decide_test

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// joinInJQ shares nothing with tokwire's join. These gateways keep the response's id.
const joinInJQ = `jq -n --slurpfile outer outer.jsonl --slurpfile inner inner.jsonl '
	($inner | map({key: (.response_id // .id), value: .ttft_ms}) | from_entries) as $behind
	| $outer | map(.ttft_ms - $behind[.response_id // .id]) | sort
	| {count: length, mean: (add / length), p50: ((.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2), max: max}'`

// gateway starts in front of an upstream, and returns its own address.
type gateway func(t enginetest.T, upstream string) string

func nginx(directives ...string) gateway {
	return func(t enginetest.T, upstream string) string { return enginetest.Nginx(t, upstream, directives...) }
}

func TestGatewayRecipe(t *testing.T) {
	enginetest.Tool(t, "jq")
	enginetest.Alone(t)
	engine := enginetest.SmallLlama(t)
	for _, c := range []struct {
		name          string
		start         gateway
		buffers, long bool
	}{
		{"nginx, buffering off", nginx("proxy_buffering off;"), false, false},
		// Without this, the inner proxy's header would keep nginx from buffering.
		{"nginx, buffering on", nginx("proxy_ignore_headers X-Accel-Buffering;"), true, false},
		{"LiteLLM", enginetest.LiteLLM, false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.long && !*full {
				t.Skip("it needs -full, and bash .ci/install litellm")
			}
			servetest.ThreeTries(t, func() []string {
				hops := measureGateway(t, engine.Addr, c.start)
				// A busy machine can make a gateway late, and so hold back the tokens of a request or two.
				mostlyBuffered := 2*hops.Get("buffered").Int() > hops.Get("matched").Int()
				if mostlyBuffered != c.buffers {
					return []string{fmt.Sprintf("%d were buffered", hops.Get("buffered").Int())}
				}
				return nil
			})
		})
	}
}

// measureGateway follows the recipe, and checks its report against the join in jq.
func measureGateway(t *testing.T, engine string, start gateway) gjson.Result {
	const requests = 20
	sh := newShell(t, 48)
	blocks := func(gateway string) []string {
		return recipe(t, "load-tests.md", "Measuring a gateway", "localhost:8000", engine, "localhost:8001", "127.0.0.1:0", "localhost:4000", gateway)
	}
	inner := servetest.Serve(t, sh.command("exec "+blocks("")[0]))
	text, _ := sh.run(blocks(start(t, inner.Listen[0]))[1])
	if !strings.Contains(text, "The gateway adds") {
		t.Errorf("the recipe printed:\n%s", text)
	}
	inner.Signal(t, syscall.SIGTERM) // so that its last record is surely written
	inner.Wait(t)

	hops := sh.json("tokwire report outer.jsonl --behind inner.jsonl --format json").Get("hops")
	joined := sh.json(joinInJQ)
	t.Logf("tokwire: %s\njq: %s", hops.Get("@ugly"), joined.Get("@ugly"))
	if hops.Get("matched").Int() != requests || hops.Get("unmatched").Int()+hops.Get("unmatched_inner").Int() != 0 {
		t.Errorf("want all %d requests matched", requests)
	}
	for name, want := range joined.Map() {
		if got := hops.Get("added_ttft_ms." + name); math.Abs(got.Float()-want.Float()) > 1e-5 {
			t.Errorf("the added TTFT's %s is %s, and in jq %s", name, got, want)
		}
	}
	if repeated := sh.json("tokwire report outer.jsonl inner.jsonl --format json").Get("repeated.requests"); repeated.Int() != requests {
		t.Errorf("in both files together, %d requests were found twice, want %d", repeated.Int(), requests)
	}
	return hops
}
