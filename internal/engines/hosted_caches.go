package engines

import (
	"slices"
	"strings"
	"time"
)

// provider says how to know a hosted cache.
type provider struct {
	host string
	// models are the starts of names that only this provider serves. Open weights may run anywhere, and are left out.
	models []string
	cache  *Cache
}

// providers is tried in order.
var providers = [...]provider{
	{models: []string{"claude-sonnet", "claude-3"}, cache: sonnetCache},
	{models: []string{"claude-"}, cache: claudeCache},
	{models: []string{"gpt-5.6", "gpt-6"}, cache: openAICache},
	{models: []string{"gpt-4", "gpt-5", "o1-", "o3-", "o4-"}, cache: olderOpenAICache},
	{models: []string{"gemini-"}, cache: geminiCache},
	{models: []string{"nova-"}, cache: novaCache},
	{host: "api.deepseek.com", models: []string{"deepseek-chat", "deepseek-reasoner"}, cache: deepSeekCache},
	{host: "api.x.ai", models: []string{"grok-"}, cache: xAICache},
	{host: "api.mistral.ai", cache: mistralCache},
}

func findProvider(match func(*provider) bool) *Cache {
	for i := range providers {
		if match(&providers[i]) {
			return providers[i].cache
		}
	}
	return nil
}

// makes allows for the prefixes of gateways and clouds, as in anthropic/claude-… and us.anthropic.claude-….
func (h *provider) makes(model string) bool {
	return slices.ContainsFunc(h.models, func(start string) bool {
		i := strings.Index(model, start)
		return i == 0 || i > 0 && strings.ContainsRune("/.:", rune(model[i-1]))
	})
}

// hostedStep is the least that any hosted cache is allowed to lose. Providers add hidden tokens, and round their counts.
const hostedStep = 128

// The remedies here are those of each provider's guide to caching. No test can try them.
const (
	sendCacheKey   = "Send a prompt_cache_key that is the same in all turns of a conversation, so that they reach one server."
	xAIRouting     = "Send the conversation's id in the header x-grok-conv-id, or as the prompt_cache_key of Responses, so that its turns reach one server."
	geminiExplicit = "Gemini's implicit cache promises no hit. If the model has explicit caching, put the prompt's fixed start in a cachedContent, with a ttl."
)

// Claude caches exactly up to a marker, on Anthropic's API and on the clouds. The minimum depends on the model.
var (
	claudeCache = claudeFrom(4096)
	sonnetCache = claudeFrom(2048)
)

func claudeFrom(least int) *Cache {
	return &Cache{
		Least: least, Step: hostedStep, LargestStep: hostedStep,
		Lifetime:  5 * time.Minute,
		OnRequest: true,
		Settings: []string{
			"thinking", "tool_choice", "speed", "output_config", "output_format",
			"reasoning", "reasoning_effort", "additionalModelRequestFields", // as gateways and Bedrock pass thinking on
		},
		Owner: Hosted,
		Remedies: Remedies{
			Unrequested: "Put cache_control on the last message of every request, or a cachePoint on Bedrock's Converse.",
			Expired:     `If turns come within an hour, set "ttl": "1h" in the cache markers. Each write then costs more.`,
			Evicted:     "Claude looks for a hit only in the 20 blocks before a marker. Keep a second marker where the turn before had its last.",
		},
	}
}

// novaCache is that of Amazon's own models on Bedrock, which cache at most 20,000 tokens.
var novaCache = &Cache{
	Least: 1024, Step: hostedStep, LargestStep: hostedStep,
	Most:      20000,
	Lifetime:  5 * time.Minute,
	OnRequest: true,
	Owner:     Hosted,
	Remedies:  Remedies{Unrequested: "Put a cachePoint after the last message of every request."},
}

var openAISettings = []string{
	"prompt_cache_key", "reasoning", "reasoning_effort", "text", "verbosity", "response_format", "parallel_tool_calls", "service_tier",
}

// openAICache, from GPT-5.6 on, caches up to the end of the last message. It needs markers only in its explicit mode.
var openAICache = &Cache{
	Least: 1024, Step: hostedStep, LargestStep: hostedStep,
	Lifetime: 30 * time.Minute,
	Settings: openAISettings,
	Owner:    Hosted,
	Remedies: Remedies{
		Unrequested: "Leave the explicit mode out of prompt_cache_options, or put a prompt_cache_breakpoint on the last message.",
		Expired:     "Ask for a longer ttl in prompt_cache_options, if the model offers one.",
	},
}

// olderOpenAICache caches at intervals that depend on the model, and takes its hidden tokens off the count.
var olderOpenAICache = &Cache{
	Least: 2048, Step: hostedStep, LargestStep: 2048,
	Uneven:   true,
	Lifetime: 5 * time.Minute,
	Settings: openAISettings,
	Owner:    Hosted,
	Remedies: Remedies{
		MovedTurns: sendCacheKey,
		Expired:    `Set "prompt_cache_retention": "24h", if the model offers it.`,
		Evicted:    sendCacheKey,
	},
}

// Gemini 3 Flash has been measured to cache in steps of about 2,000 tokens up to 8,000, then nothing up to 18,000,
// and then in steps of about 8,200.
const (
	geminiLargestStep            = 9000
	geminiGapStart, geminiGapEnd = 8300, 18000
)

// geminiCache is the implicit one. Google states no lifetime, and users have found a prefix gone after 15 minutes.
var geminiCache = &Cache{
	Least: 4096, Step: hostedStep, LargestStep: geminiLargestStep,
	Uneven:    true,
	StepGrows: true,
	Gap:       [2]int{geminiGapStart, geminiGapEnd},
	Lifetime:  10 * time.Minute,
	Settings:  []string{"cachedContent"},
	Owner:     Hosted,
	Remedies:  Remedies{Expired: geminiExplicit, Evicted: geminiExplicit},
}

// deepSeekCache is on disk, and is cleared after some hours.
var deepSeekCache = &Cache{
	Step: hostedStep, LargestStep: 256,
	Lifetime: 2 * time.Hour,
	Settings: []string{"thinking", "reasoning_effort"},
	Owner:    Hosted,
	Remedies: Remedies{Evicted: "DeepSeek promises no hit, and needs some seconds to store a prefix. Leave it those between turns."},
}

// xAICache is each server's own, and may be evicted at any time.
var xAICache = &Cache{
	Step: hostedStep, LargestStep: hostedStep,
	Settings: []string{"prompt_cache_key"},
	Owner:    Hosted,
	Remedies: Remedies{MovedTurns: xAIRouting, Evicted: xAIRouting},
}

var mistralCache = &Cache{
	Step: hostedStep, LargestStep: hostedStep,
	Settings: []string{"prompt_cache_key"},
	Owner:    Hosted,
	Remedies: Remedies{MovedTurns: sendCacheKey, Evicted: sendCacheKey},
}

// These allow for what any cache does.
var (
	anyHostedCache = anyCache(Hosted)
	unknownCache   = anyCache(UnknownOwner)
	// unknownMessagesCache is most likely Claude's, until its counts say otherwise.
	unknownMessagesCache = withMarkers(anyCache(UnknownOwner))
)

func anyCache(owner Owner) *Cache {
	return &Cache{
		Least: 4096, Step: hostedStep, LargestStep: geminiLargestStep,
		GivesUpStep: true,
		Cuts:        owner == UnknownOwner,
		Uneven:      true,
		StepGrows:   true,
		Gap:         [2]int{geminiGapStart, geminiGapEnd},
		Settings:    slices.Concat(vllmCache.Settings, SGLang.Cache.Settings, claudeCache.Settings, openAISettings),
		Owner:       owner,
	}
}

func withMarkers(c *Cache) *Cache {
	c.OnRequest = true
	c.Lifetime = claudeCache.Lifetime
	return c
}
