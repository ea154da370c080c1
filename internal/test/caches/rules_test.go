package caches_test

import (
	"math/rand/v2"
	"time"
)

// rules is how one real cache behaves, from its documentation or its source. Nothing here comes from tokwire's tables.
type rules struct {
	name         string
	host, engine string // by which it is known when no gateway hides it
	api, model   string

	// count returns the cached tokens of a prompt that shares so many with an earlier prompt and its answer.
	count func(shared int) int
	// atBreakpoints is set if only a whole earlier prompt can be hit, or the part of it up to a marker.
	atBreakpoints bool
	keepsAnswer   bool
	needsMarkers  bool
	lifetime      time.Duration // 0 for no limit
	unloads       bool          // the lifetime is the model's, and counts from its last request
	setting       string        // a member of the request that changes the cache's key, with a %d in its value
	omitsZero     bool
	runsTools     bool // it may run a tool itself, and then adds up the counts of its passes
	skipsHeader   bool // it leaves out a first line of the system prompt that changes in every request
	context       int  // it drops the oldest messages of a longer prompt
	paged         bool // it may evict the end of a prefix, and keep the rest
}

// hasPeers reports whether it is an engine of which one runs several.
func (r *rules) hasPeers() bool { return r.engine != "" && !r.unloads }

func pick[T any](rng *rand.Rand, values ...T) T { return values[rng.IntN(len(values))] }

// blocks gives whole blocks, less so many at the end.
func blocks(size, givenUp int) func(int) int {
	return func(shared int) int { return max(shared/size-givenUp, 0) * size }
}

func from(least int, count func(int) int) func(int) int {
	return func(shared int) int {
		if shared < least {
			return 0
		}
		return count(shared)
	}
}

// allRules draws the settings that vary between models and deployments.
func allRules(rng *rand.Rand) []rules {
	exact := blocks(1, 0)
	vllm := func(name string, block, givenUp int) rules {
		return rules{
			name: name, engine: "vllm", api: "chat", model: "Qwen/Qwen3.5-27B", count: blocks(block, givenUp),
			keepsAnswer: true, omitsZero: rng.IntN(2) == 0, setting: `"cache_salt":"%d"`, paged: true,
		}
	}
	claude := func(name, host, api, prefix string) rules {
		leastByModel := map[string]int{"claude-sonnet-4-5": 1024, "claude-sonnet-4-6": 2048, "claude-haiku-4-5": 4096, "claude-opus-4-6": 4096}
		model := pick(rng, "claude-sonnet-4-5", "claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-6")
		return rules{
			name: name, host: host, api: api, model: prefix + model, count: from(leastByModel[model], exact),
			atBreakpoints: true, needsMarkers: true, lifetime: 5 * time.Minute,
		}
	}
	anthropic := claude("Anthropic", "api.anthropic.com", "messages", "")
	anthropic.setting = `"thinking":{"type":"enabled","budget_tokens":102%d}`
	anthropic.runsTools = true
	anthropic.skipsHeader = true
	const bedrockHost = "bedrock-runtime.us-east-1.amazonaws.com"
	bedrock := claude("Claude on Bedrock", bedrockHost, "converse", "us.anthropic.")
	bedrock.setting = `"additionalModelRequestFields":{"thinking":{"type":"enabled","budget_tokens":102%d}}`
	bedrock.omitsZero = true

	interval, hidden := pick(rng, 1024, 2048), 1+rng.IntN(600)
	return []rules{
		vllm("vLLM", pick(rng, 16, 16, 32, 64, 128), 0),
		vllm("vLLM with speculation", pick(rng, 16, 64, 128), 1),
		vllm("vLLM, hybrid", 16*(33+rng.IntN(130)), 0),
		vllm("vLLM, hybrid with speculation", 16*(33+rng.IntN(130)), 1),
		{
			name: "SGLang", engine: "sglang", api: "chat", model: "zai-org/GLM-5", count: blocks(pick(rng, 1, 1, 16, 64, 256), 0),
			keepsAnswer: true, omitsZero: true, setting: `"extra_key":"%d"`,
		},
		{
			name: "llama.cpp", engine: "llamacpp", api: "chat", model: "gemma.gguf", count: exact,
			keepsAnswer: true, setting: `"chat_template_kwargs":{"effort":%d}`,
		},
		{
			name: "Ollama", engine: "ollama", api: "ollama", model: "qwen3:8b", count: exact,
			keepsAnswer: true, omitsZero: true, lifetime: 5 * time.Minute, unloads: true, context: pick(rng, 4096, 6000, 8192),
		},
		{
			name: "OpenAI in steps of 128", host: "api.openai.com", api: "chat", model: "gpt-4o-2024-08-06", count: from(1024, blocks(128, 0)),
			keepsAnswer: true, lifetime: time.Duration(5+rng.IntN(6)) * time.Minute, setting: `"prompt_cache_key":"%d"`,
		},
		{
			name: "OpenAI at intervals", host: "api.openai.com", api: "responses", model: pick(rng, "gpt-5.2", "gpt-5.5"),
			count:    func(shared int) int { return from(1024, blocks(128, 0))(blocks(interval, 0)(shared+hidden) - hidden) },
			lifetime: time.Duration(5+rng.IntN(6)) * time.Minute, setting: `"reasoning":{"effort":"%d"}`, runsTools: true,
		},
		{
			name: "OpenAI at breakpoints", host: "api.openai.com", api: "responses", model: "gpt-5.6", count: from(1024, exact),
			atBreakpoints: true, lifetime: 30 * time.Minute, setting: `"text":{"verbosity":"%d"}`, runsTools: true,
		},
		anthropic,
		bedrock,
		{
			name: "Nova", host: bedrockHost, api: "converse", model: "us.amazon.nova-pro-v1:0",
			count:         from(1000, func(shared int) int { return min(shared, 20000) }),
			atBreakpoints: true, needsMarkers: true, lifetime: 5 * time.Minute, omitsZero: true,
		},
		{
			name: "Gemini 2.5", host: "generativelanguage.googleapis.com", api: "gemini", model: "gemini-2.5-flash",
			count:     from(2048, func(shared int) int { return shared/1024*1022 - 14 }),
			omitsZero: true, lifetime: time.Duration(6+rng.IntN(10)) * time.Minute, runsTools: true,
		},
		{
			name: "Gemini 3", host: "generativelanguage.googleapis.com", api: "gemini", model: "gemini-3-flash-preview", count: gemini3,
			omitsZero: true, lifetime: time.Duration(6+rng.IntN(10)) * time.Minute, runsTools: true,
		},
		{
			name: "DeepSeek", host: "api.deepseek.com", api: "chat", model: pick(rng, "deepseek-chat", "deepseek-v4-flash"),
			count: blocks(pick(rng, 64, 128, 256), 0), atBreakpoints: true, keepsAnswer: true, lifetime: time.Duration(3+rng.IntN(20)) * time.Hour,
		},
		{
			name: "xAI", host: "api.x.ai", api: pick(rng, "chat", "responses"), model: "grok-4.6", count: blocks(128, 0),
			keepsAnswer: true, setting: `"prompt_cache_key":"%d"`, paged: true,
		},
		{
			name: "Mistral", host: "api.mistral.ai", api: "chat", model: "mistral-large-latest", count: blocks(64, 0),
			keepsAnswer: true, setting: `"prompt_cache_key":"%d"`, paged: true,
		},
	}
}

// gemini3 follows a user's measurement: small steps, then nothing, then large steps.
func gemini3(shared int) int {
	switch {
	case shared < 4096, 8500 < shared && shared < 16800:
		return 0
	case shared <= 8500:
		return shared/2048*2046 - 12
	}
	return (shared-400)/8192*8207 - 23
}
