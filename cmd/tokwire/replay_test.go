package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tokwire/tokwire/internal/sim"
)

// recordedTraffic has requests 10 ms apart, from an upstream that does not exist.
func recordedTraffic(requests int) *strings.Reader {
	var lines strings.Builder
	for i := range requests {
		fmt.Fprintf(&lines, `{"v":1,"time":"2026-01-01T00:00:00.%02dZ","id":"r%d","upstream":"old.invalid","stream":true,"outcome":"ok",`+
			`"prompt_tokens":%d,"output_tokens":5,"duration_ms":5,"labels":{"team":"a"}}`+"\n", i, i, 300+100*i)
	}
	return strings.NewReader(lines.String())
}

// The engine answers none until all have come, which a replay that waited for answers would never get past.
func TestReplayKeepsItsTimesOnAStuckEngine(t *testing.T) {
	t.Parallel()
	const requests = 20
	engine := simHandler(t, sim.Config{})
	var came atomic.Int32
	all := make(chan struct{})
	upstream := runUpstream(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Request-Id"), "replay-") {
			if came.Add(1) == requests {
				close(all)
			}
			<-all
		}
		engine.ServeHTTP(w, r)
	}))
	got := invoke(t, recordedTraffic(requests), "replay", "-", "--upstream", upstream, "--by", "team", "--format", "json")
	got.want(t, 0)
	for path, want := range map[string]float64{
		"requests": requests, "replay.pairs": requests, `groups.#(name=="a").requests`: requests,
		"replay.prompt_tokens.replayed": 25_000, "replay.output_tokens.replayed": 100,
	} {
		wantWithin(t, path, got.figure(t, path), want, 0.02)
	}
}

func TestReplayAndMooncakeSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	locked := runUpstream(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no key", http.StatusUnauthorized) }))
	for _, c := range []struct {
		args   string
		status int
		words  string
	}{
		{"replay -", 2, "--upstream"},
		{"replay - --load 0 --upstream " + locked, 2, "--load must be"},
		{"replay - --format mooncake --upstream " + locked, 2, "saved records"},
		{"replay - --upstream " + locked, 1, "401 Unauthorized: no key"},
		{"report - --format mooncake", 0, `{"timestamp":10,"input_length":400,"output_length":5,"hash_ids":[1]}`},
	} {
		invoke(t, recordedTraffic(2), strings.Fields(c.args)...).want(t, c.status, c.words)
	}
}
