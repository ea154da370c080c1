package live_test

import (
	"regexp"
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// check is one test of a running engine. Each has a new proxy.
type check struct {
	name string
	run  func(*testing.T, *rig)
}

func runChecks(t *testing.T, engine *enginetest.Engine, checks ...check) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) { c.run(t, newRig(t, engine)) })
	}
}

func TestLlamaServer(t *testing.T) {
	enginetest.Alone(t)
	runChecks(t, enginetest.Llama(t),
		check{"invisible", invisible("llamacpp", "#stop", "#think", "#tool", "#utf8")},
		check{"tokhttp is invisible", withTokhttp(invisible("llamacpp", "#tool"))},
		check{"behind nginx", invisibleBehindNginx},
		check{"decode rate", llamaRate},
		check{"three APIs", threeAPIs},
		check{"back to back", backToBack(1000)},
		check{"openai-go", openAIGo},
		check{"node", nodeClients("chat", "messages", "responses")},
		check{"no false alarm", llamaRaisesNoFalseAlarm},
	)
}

func TestOllama(t *testing.T) {
	enginetest.Alone(t)
	runChecks(t, enginetest.Ollama(t),
		check{"invisible", invisible("ollama", "#stop", "#think", "#tool", "#utf8")},
		check{"back to back", backToBack(howMany(100, 1000))},
		check{"openai-go", openAIGo},
		// The OpenAI client's helper for Responses throws on llama-server, with or without a proxy.
		check{"node", nodeClients("chat", "messages", "responses", "responses-helper")},
		check{"nginx buffers", nginxBuffers},
		check{"no false alarm", ollamaRaisesNoFalseAlarm},
	)
}

func TestVLLM(t *testing.T) {
	enginetest.Alone(t)
	runChecks(t, enginetest.VLLM(t),
		check{"invisible", invisible("vllm", "#stop", "#think", "#tool", "#spec", "#spec #tool")},
		check{"behind nginx", invisibleBehindNginx},
		check{"one trial", unaskedUsage(1)},
		check{"timing", vllmTiming},
		check{"speculation is no buffer", vllmSpeculationIsNoBuffer},
		check{"a late read is no buffer", lateReadIsNoBuffer},
		check{"tokhttp", tokhttpAgreesWithTheProxy},
		check{"back to back", backToBack(howMany(100, 1000))},
		check{"openai-go", openAIGo},
	)
}

// varying matches what differs between two direct calls: ids, the date, and the times in llama-server's timings.
var varying = regexp.MustCompile(`("(?:id|created|\w+_ms|\w+_per_second)":)(?:"[^"]*"|[-+.e\d]+)`)

func withoutVarying(stream string) string { return varying.ReplaceAllString(stream, "$1") }

// invisible checks that a client gets the bytes of a direct call, and that the record has the engine's counts.
func invisible(profile string, keywords ...string) func(*testing.T, *rig) {
	return func(t *testing.T, g *rig) {
		for _, prompt := range append([]string{"Hello"}, keywords...) {
			for path, body := range map[string]string{
				chatPath:          chat(prompt, 24),
				"/v1/completions": recorded("vllm/completions-plain", "prompt", prompt+"\n", "max_tokens", 24),
			} {
				// This also fills the prompt cache, so that the calls below find it alike.
				asking := with(body, "stream_options.include_usage", true)
				usage := last(g.direct(t, path, asking), "usage")
				for _, body := range []string{body, asking, with(body, "stream_options", map[string]any{})} {
					got, r := g.through(t, path, body)
					got = withoutVarying(got)
					want := withoutVarying(g.direct(t, path, body))
					if got != want {
						t.Errorf("%s\nthrough the proxy:\n%s\ndirectly:\n%s", body, got, want)
					}
					samePrompt := int64(*r.PromptTokens) == usage.Get("prompt_tokens").Int()
					sameOutput := int64(*r.OutputTokens) == usage.Get("completion_tokens").Int()
					if r.Engine != profile || r.TTFTMs == nil || !samePrompt || !sameOutput {
						t.Errorf("%s\nthe record is %s\nthe engine is %s, and says %s", body, show(r), profile, usage)
					}
				}
			}
		}
	}
}

// backToBack sends requests on a kept-alive connection with no pause.
// Sent straight to llama-server, about one in ten would be lost, because it closes connections unannounced.
func backToBack(requests int) func(*testing.T, *rig) {
	return func(t *testing.T, g *rig) {
		body := chat("Hello", 1)
		for i := 0; i < requests && !t.Failed(); i++ {
			post(t, g.client, g.url+chatPath, body)
		}
		for range requests {
			if r := g.next(t); *r.OutputTokens != 1 {
				t.Fatalf("the record is %s", show(r))
			}
		}
		t.Logf("%d requests", requests)
	}
}
