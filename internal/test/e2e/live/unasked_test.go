package live_test

import (
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// This release heeds the flag only for a request that has stream_options, so only a trial can find it.
func TestVLLMThatForcesUsage(t *testing.T) {
	enginetest.Alone(t)
	runChecks(t, enginetest.VLLM(t, "--enable-force-include-usage"),
		check{"invisible", unaskedUsage(0)},
		check{"tokhttp is invisible", withTokhttp(unaskedUsage(0))},
	)
}

// unaskedUsage checks that each kind of client gets the bytes of a direct call, and how many records that leaves without counts.
func unaskedUsage(wantUncounted int) func(*testing.T, *rig) {
	return func(t *testing.T, g *rig) {
		silent := chat("Hello", 4)
		declining := with(silent, "stream_options.include_usage", false)
		onlyRunning := with(declining, "stream_options.continuous_usage_stats", true)
		asking := with(silent, "stream_options.include_usage", true)
		uncounted := 0
		for range 3 {
			for _, body := range []string{silent, declining, onlyRunning, asking} {
				got := withoutVarying(post(t, g.client, g.url+chatPath, body))
				if want := withoutVarying(g.direct(t, chatPath, body)); got != want {
					t.Errorf("%s\nthrough the proxy:\n%s\ndirectly:\n%s", body, got, want)
				}
				if g.take(t).OutputTokens == nil {
					uncounted++
				}
			}
		}
		if uncounted != wantUncounted {
			t.Errorf("%d records have no counts, want %d", uncounted, wantUncounted)
		}
	}
}
