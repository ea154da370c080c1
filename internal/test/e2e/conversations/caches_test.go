package conversations_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

const ollamaChatPath = "/api/chat"

func TestRealCaches(t *testing.T) {
	enginetest.Alone(t)
	t.Run("vLLM", func(t *testing.T) {
		t.Parallel()
		// 128 is the most that vLLM's flag takes. A hybrid model's blocks are larger still.
		start := func(block string, more ...string) *enginetest.Engine {
			return enginetest.ScheduledVLLM(t, append(more, "--cache-block", block, "--max-model-len", "16384")...)
		}
		one, other := start("128"), start("128")
		t.Run("blocks of 128", func(t *testing.T) { largeBlocks(t, one, 100) })
		t.Run("blocks of 1648 under speculation", func(t *testing.T) { largeBlocks(t, start("1648", "--eagle-cache"), 800) })
		t.Run("behind nginx", func(t *testing.T) { behindNginx(t, one, other) })
	})
	t.Run("Ollama", func(t *testing.T) {
		t.Parallel()
		small := enginetest.Ollama(t, "OLLAMA_CONTEXT_LENGTH=1024", "OLLAMA_KEEP_ALIVE=2s")
		// Both remedies have been followed here.
		large := enginetest.Ollama(t, "OLLAMA_CONTEXT_LENGTH=4096", "OLLAMA_KEEP_ALIVE=1h")
		t.Run("outgrown context", func(t *testing.T) { outgrownContext(t, small, large) })
		t.Run("unloaded model", func(t *testing.T) { unloadedModel(t, small, large) })
	})
}

// chatter is a user who only adds to the history.
type chatter struct {
	name     string
	path     string
	rng      *rand.Rand
	size     int // about that of a message
	messages []message
	records  []*accounting.Record
}

func newChatter(name, path string, rng *rand.Rand, size int) *chatter {
	return &chatter{name: name, path: path, rng: rng, size: size, messages: []message{{Role: "system", Content: name + prose(rng, 150)}}}
}

func (c *chatter) body(more map[string]any) string {
	fields := map[string]any{
		"model": enginetest.Model, "messages": c.messages, "stream": true, "max_tokens": 8, "options": map[string]any{"num_predict": 8},
	}
	maps.Copy(fields, more)
	return asJSON(fields)
}

func (c *chatter) write() {
	c.messages = append(c.messages, message{Role: "user", Content: prose(c.rng, c.size/2+c.rng.IntN(c.size))})
}

func (c *chatter) send(t *testing.T, g *rig) *accounting.Record {
	t.Helper()
	header := jsonHeader(fmt.Sprint(c.name, "-", len(c.records)+1))
	header.Set("X-User", c.name)
	response, err := post(t.Context(), g.urls[0]+c.path, header, c.body(nil))
	servetest.Check(t, err)
	reply := readReply(response)
	for _, object := range objects(response) {
		reply.Content += object.Get("message.content").Str // on Ollama's own API
	}
	c.messages = append(c.messages, reply)
	r := g.nextRecord(t)
	c.records = append(c.records, r)
	if r.Turn != len(c.records) {
		t.Fatalf("request %d is %s", len(c.records), asJSON(r))
	}
	return r
}

func (c *chatter) takeTurn(t *testing.T, g *rig) *accounting.Record {
	t.Helper()
	c.write()
	return c.send(t, g)
}

// lost is how many tokens of the turn before the engine says that it read again.
func lost(r *accounting.Record) int {
	return *cmp.Or(r.ReusableTokens, new(0)) - *cmp.Or(r.CachedTokens, new(0))
}

func largeBlocks(t *testing.T, engine *enginetest.Engine, messageSize int) {
	const turns = 12
	g := newRig(t, 1, engine)
	rng := rand.New(rand.NewPCG(*seed, 1))
	users := []*chatter{newChatter("ann", chatPath, rng, messageSize), newChatter("bob", chatPath, rng, messageSize)}
	mostLost := 0
	for range turns {
		for _, user := range users {
			r := user.takeTurn(t, g)
			mostLost = max(mostLost, lost(r))
			if r.CacheMiss != "" {
				t.Errorf("a healthy turn is %s", asJSON(r))
			}
		}
	}
	t.Logf("%d healthy later turns lost up to %d tokens", len(users)*(turns-1), mostLost)
	if 2*mostLost < messageSize {
		t.Error("that is no test of large blocks")
	}

	ann, bob := users[0], users[1]
	ann.messages[0].Content += " It is noon."
	if r := ann.takeTurn(t, g); r.CacheMiss != "changed" || r.Changed != "system" {
		t.Errorf("a changed system prompt gave %s", asJSON(r))
	}
	_, err := post(t.Context(), g.urls[0]+chatPath, jsonHeader("salt"), bob.saltedTurn())
	servetest.Check(t, err)
	if r := g.nextRecord(t); r.CacheMiss != "changed" || r.Changed != "settings" {
		t.Errorf("a new cache_salt gave %s", asJSON(r))
	}
}

func (c *chatter) saltedTurn() string {
	c.write()
	return c.body(map[string]any{"cache_salt": "new"})
}

func behindNginx(t *testing.T, engines ...*enginetest.Engine) {
	// play returns the causes of the turns that lost over two blocks, and all the tokens that were lost.
	play := func(method string) (causes []string, lostTokens int) {
		g := newRig(t, 1, &enginetest.Engine{Addr: enginetest.Balancer(t, method, engines...)})
		rng := rand.New(rand.NewPCG(*seed, uint64(len(method))))
		// With an odd number of users, each one's turns alternate.
		users := []*chatter{newChatter("ann", chatPath, rng, 700), newChatter("bob", chatPath, rng, 700), newChatter("cy", chatPath, rng, 700)}
		for range 7 {
			for _, user := range users {
				r := user.takeTurn(t, g)
				lostTokens += max(lost(r), 0)
				if r.CacheMiss != "" || lost(r) > 2*128+32 {
					causes = append(causes, cmp.Or(r.CacheMiss, "none"))
				}
			}
		}
		return causes, lostTokens
	}
	causes, before := play("")
	t.Logf("in turn, the misses are %q", causes)
	// The second turns hit nothing, and it takes some of the third to show the two caches.
	shown := slices.Index(causes, "moved")
	if shown < 0 || shown > 9 || slices.ContainsFunc(causes[shown:], func(cause string) bool { return cause != "moved" }) {
		t.Error("all from the fourth turns on must be moved")
	}
	causes, after := play("hash $http_x_user;")
	t.Logf("routing by conversation took the lost tokens from %d to %d", before, after)
	if len(causes) > 0 || 4*after > before {
		t.Errorf("its misses are %q", causes)
	}
}

// dropped asks Ollama how many messages it would leave out of the next turn.
func (c *chatter) dropped(t *testing.T, engine *enginetest.Engine) (n int) {
	t.Helper()
	response, err := post(t.Context(), engine.URL+ollamaChatPath, jsonHeader("render"), c.body(map[string]any{"_debug_render_only": true}))
	servetest.Check(t, err)
	prompt := gjson.Get(response, "_debug_info.rendered_template").Str
	n = len(c.messages) - (strings.Count(prompt, "<|im_start|>") - 1)
	if prompt == "" || n < 0 {
		t.Fatalf("Ollama rendered %s", response)
	}
	return n
}

func outgrownContext(t *testing.T, small, large *enginetest.Engine) {
	play := func(engine *enginetest.Engine, path string) (records []*accounting.Record, cuts, called int) {
		g := newRig(t, 1, engine)
		user := newChatter("ann", path, rand.New(rand.NewPCG(*seed, uint64(len(path)))), 250)
		droppedBefore := 0
		for range 10 {
			user.write()
			dropped := user.dropped(t, engine)
			r := user.send(t, g)
			if dropped > droppedBefore {
				cuts++
			}
			switch {
			case r.CacheMiss == "cut" && dropped > droppedBefore:
				called++
			case r.CacheMiss != "" && r.CacheMiss != "expired": // a busy machine may outlast the model
				t.Errorf("with %d messages dropped, and %d before: %s", dropped, droppedBefore, asJSON(r))
			}
			droppedBefore = dropped
		}
		return user.records, cuts, called
	}
	var records []*accounting.Record
	for _, path := range []string{chatPath, ollamaChatPath} {
		var cuts, called int
		records, cuts, called = play(small, path)
		t.Logf("on %s, %d of %d cuts were called", path, called, cuts)
		// With no count of cached tokens, a cut that leaves the prompt longer may pass.
		if cuts < 3 || called < cuts-1 {
			t.Error("that is too few")
		}
	}
	expectRemedy(t, records, "OLLAMA_CONTEXT_LENGTH")
	cured, cuts, _ := play(large, ollamaChatPath)
	readingMs := func(records []*accounting.Record) (ms float64) {
		for _, r := range records[4:] {
			ms += *r.Claimed.PromptMs
		}
		return ms
	}
	t.Logf("a longer context took the reading of the last six prompts from %.0f ms to %.0f", readingMs(records), readingMs(cured))
	if cuts > 0 {
		t.Errorf("it still has %d cuts", cuts)
	}
}

func unloadedModel(t *testing.T, brief, lasting *enginetest.Engine) {
	isLoaded := func(engine *enginetest.Engine) bool {
		_, body, err := servetest.Do(http.DefaultClient, must(http.NewRequestWithContext(t.Context(), http.MethodGet, engine.URL+"/api/ps", nil)))
		servetest.Check(t, err)
		return strings.Contains(body, enginetest.Model)
	}
	// play has a pause before the last turn.
	play := func(engine *enginetest.Engine, pause func()) []*accounting.Record {
		g := newRig(t, 1, engine)
		user := newChatter("bob", ollamaChatPath, rand.New(rand.NewPCG(*seed, 3)), 150)
		for range 3 {
			user.takeTurn(t, g)
		}
		pause()
		user.takeTurn(t, g)
		return user.records
	}
	servetest.ThreeTries(t, func() (mistimed []string) {
		var paused time.Duration
		records := play(brief, func() {
			start := time.Now()
			servetest.Eventually(t, "the model is unloaded", func() bool { return !isLoaded(brief) })
			paused = time.Since(start)
		})
		cured := play(lasting, func() { time.Sleep(paused) })
		t.Logf("a longer keep-alive took the TTFT from %.0f ms to %.0f", *records[3].TTFTMs, *cured[3].TTFTMs)
		// This release reports no cache, so a load is told by its time alone.
		for _, r := range slices.Concat(records, cured) {
			if (r.CacheMiss == "expired") != (r == records[3]) {
				mistimed = append(mistimed, asJSON(r))
			}
		}
		return mistimed
	})
}

// expectRemedy checks what "tokwire why" says of some records' lost cache.
func expectRemedy(t *testing.T, records []*accounting.Record, words string) {
	t.Helper()
	var lines strings.Builder
	for _, r := range records {
		lines.WriteString(asJSON(r) + "\n")
	}
	file := filepath.Join(t.TempDir(), "records.jsonl")
	servetest.Check(t, os.WriteFile(file, []byte(lines.String()), 0o600))
	out := must(exec.CommandContext(t.Context(), enginetest.Tokwire(t), "why", file).Output())
	if !strings.Contains(string(out), words) {
		t.Errorf("no %s in:\n%s", words, out)
	}
}
