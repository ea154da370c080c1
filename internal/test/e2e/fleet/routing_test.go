//go:build unix

package fleet

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

const (
	replicas, agents, turnsEach = 4, 14, 10
	// healthyLoss is a block, and the template's opening of the reply.
	healthyLoss = 16 + 8
)

// turn is what an agent knows of one request.
type turn struct {
	id            string
	agent, number int
	missed        bool // by the counts in the responses
}

// startEngines uses the simulator unless the run is full, since four schedulers take a minute to start.
func startEngines(t *testing.T) (engines []*enginetest.Engine) {
	for range replicas {
		if *full {
			engines = append(engines, enginetest.ScheduledVLLM(t, "--max-model-len", "16384"))
		} else {
			engines = append(engines, &enginetest.Engine{Addr: servetest.Sim(t, sim.Config{PrefixCache: true})})
		}
	}
	return engines
}

func prose(rng *rand.Rand, words int) string {
	vocabulary := strings.Fields("the of and a to in is you that it he was for on are as with his they at be this have from or one had by")
	var text strings.Builder
	for range words {
		text.WriteString(vocabulary[rng.IntN(len(vocabulary))] + " ")
	}
	return text.String()
}

// playAgents gives all agents one system prompt, and each its own task and results.
func playAgents(t *testing.T, addr string, seed uint64) []turn {
	system := prose(rand.New(rand.NewPCG(seed, 0)), 60)
	turns := make([]turn, agents*turnsEach)
	var all sync.WaitGroup
	for agent := range agents {
		all.Go(func() {
			rng := rand.New(rand.NewPCG(seed, uint64(agent+1)))
			messages := []map[string]string{{"role": "system", "content": system}}
			var promptBefore int64
			for number := 1; number <= turnsEach; number++ {
				time.Sleep(time.Duration(rng.IntN(200)) * time.Millisecond)
				messages = append(messages, map[string]string{"role": "user", "content": prose(rng, 80+rng.IntN(300))})
				id := fmt.Sprintf("%d-agent%d-turn%d", seed, agent, number)
				reply, usage := chat(t, addr, id, agent, messages, 20+rng.IntN(60))
				messages = append(messages, map[string]string{"role": "assistant", "content": reply})
				lost := promptBefore - usage.Get("prompt_tokens_details.cached_tokens").Int()
				turns[agent*turnsEach+number-1] = turn{id, agent, number, lost > healthyLoss}
				promptBefore = usage.Get("prompt_tokens").Int()
			}
		})
	}
	all.Wait()
	return turns
}

func chat(t *testing.T, addr, id string, agent int, messages []map[string]string, tokens int) (reply string, usage gjson.Result) {
	body, _ := json.Marshal(map[string]any{
		"model": enginetest.Model, "messages": messages, "max_tokens": tokens, "stream": true, "stream_options": map[string]bool{"include_usage": true},
	})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+addr+"/v1/chat/completions", strings.NewReader(string(body)))
	req.Header = http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {id}, "X-Agent": {fmt.Sprint(agent)}}
	status, response, err := servetest.Do(http.DefaultClient, req)
	if err != nil || status != http.StatusOK {
		t.Errorf("%s: %d %v %.300s", id, status, err, response)
	}
	for line := range strings.Lines(response) {
		event := gjson.Parse(strings.TrimPrefix(line, "data: "))
		reply += event.Get("choices.0.delta.content").Str
		if event.Get("usage").IsObject() {
			usage = event.Get("usage")
		}
	}
	return reply, usage
}

// score holds what report says of some sources against what the agents know.
func score(g *rig, name string, turns []turn, sources ...string) (misses int) {
	rows := g.rows(sources...)
	var right, moved, falseMisses int
	for _, turn := range turns {
		row, first := rows[turn.id], rows[turns[turn.agent*turnsEach].id]
		if row["conversation"] == first["conversation"] && row["turn"] == fmt.Sprint(turn.number) {
			right++
		}
		switch {
		case turn.missed && row["cache_miss"] == "moved":
			moved++
		case row["cache_miss"] != "":
			falseMisses++
		}
		if turn.missed {
			misses++
		}
	}
	g.Logf("%s: %d of %d turns have the right conversation, %d of %d misses are moved, and %d others are called", name, right, len(turns), moved, misses, falseMisses)
	if 100*right < 99*len(turns) || 100*moved < 95*misses || falseMisses > 0 {
		g.Errorf("%s: that is not right enough", name)
	}
	return misses
}

// TestBehindNginx sends the same traffic through a tokwire before nginx, and through one beside each engine.
func TestBehindNginx(t *testing.T) {
	engines := startEngines(t)
	g := newRig(t)
	key := g.file(strings.Repeat("k", 32))
	play := func(seed uint64, method string, sidecarArgs ...string) (turns []turn, front string, sidecars []string) {
		var servers []*servetest.Server
		var targets []*enginetest.Engine
		for i, engine := range engines {
			servers = append(servers, g.serve(engine.Addr, append(sidecarArgs, "--instance", fmt.Sprint("pod-", i))...))
			targets = append(targets, &enginetest.Engine{Addr: servers[i].Listen[0]})
		}
		before := g.serve(enginetest.Balancer(t, method, targets...), "--backend-header", "X-Backend")
		turns = playAgents(t, before.Listen[0], seed)
		for _, s := range servers {
			sidecars = append(sidecars, g.stop(s))
		}
		return turns, g.stop(before), sidecars
	}

	turns, front, sidecars := play(1, "", "--fleet-key-file", key)
	if misses := score(g, "sidecars", turns, sidecars...); misses < len(turns)/2 {
		t.Errorf("round-robin gave only %d misses", misses)
	}
	score(g, "before nginx", turns, front)
	if *full {
		frontShare, ownShare := culprits(g, "before nginx", engines, front), culprits(g, "sidecars", engines, sidecars...)
		if frontShare < ownShare-0.05 {
			t.Error("the culprits are less right than on one engine")
		}
	}

	turns, front, sidecars = play(2, "hash $http_x_agent;", "--fleet-key-file", key)
	if misses := score(g, "sidecars, by conversation", turns, sidecars...) + score(g, "before nginx, by conversation", turns, front); misses > 0 {
		t.Errorf("routing by conversation gave %d misses", misses)
	}

	// With no key, a miss may go unseen, but never for a hit.
	turns, _, sidecars = play(3, "")
	rows := g.rows(sidecars...)
	for _, turn := range turns {
		if row := rows[turn.id]; turn.missed && (row["reusable_tokens"] != "" || !strings.Contains(row["notes"], "continued")) {
			t.Errorf("with no key, a miss is %v", row)
		}
	}
	if text := g.run(append([]string{"report"}, sidecars...)...); !strings.Contains(text, "could not be judged") {
		t.Errorf("with no key, the report says:\n%s", text)
	}
}

// culprits gives the share of the named culprits that held the request up most, by the scheduler's own account.
func culprits(g *rig, name string, engines []*enginetest.Engine, sources ...string) float64 {
	var named, right, stalled int
	for _, engine := range engines {
		text, err := os.ReadFile(engine.Truth)
		servetest.Check(g, err)
		for line := range strings.Lines(string(text)) {
			truth := gjson.Parse(line)
			if truth.Get("others_prefill_ms").Num < 40 {
				continue
			}
			stalled++
			id := strings.TrimPrefix(truth.Get("id").Str, "chatcmpl-")
			culprit := gjson.Get(g.run(append([]string{"why", "--format", "json", "--id", id}, sources...)...), "culprits.0").Str
			if culprit == "" {
				continue
			}
			named++
			others := truth.Get("others").Map()
			most := slices.MaxFunc(slices.Collect(maps.Values(others)), func(a, b gjson.Result) int { return int(1000 * (a.Num - b.Num)) })
			if others["chatcmpl-"+culprit].Num >= 0.8*most.Num {
				right++
			}
		}
	}
	g.Logf("%s: of %d requests that others held up, %d have a culprit, and %d the right one", name, stalled, named, right)
	if named == 0 {
		g.Fatal("no culprit was named")
	}
	return float64(right) / float64(named)
}

func TestLiteLLMNamesItsBackend(t *testing.T) {
	if !*full {
		t.Skip("it needs -full")
	}
	engine := servetest.Sim(t, sim.Config{})
	g := newRig(t)
	s := g.serve(enginetest.LiteLLM(t, engine))
	chat(t, s.Listen[0], "one", 0, []map[string]string{{"role": "user", "content": "hi"}}, 5)
	backend := g.rows(g.stop(s))["one"]["backend"]
	t.Log("the backend is", backend)
	if !strings.Contains(backend, engine) {
		t.Errorf("want %s", engine)
	}
}
