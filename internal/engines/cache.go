package engines

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/sseparse"
)

// Cache is what is known in advance of one kind of prefix cache. It says what such a cache may do and still be healthy,
// so each figure is the most lenient of any model or release. What an upstream is seen to do overrules it.
type Cache struct {
	// Least is the shortest prefix that it caches, in tokens.
	Least int
	// Most is the longest, or 0 if there is no limit.
	Most int
	// It caches in steps of at least Step tokens, and of at most LargestStep.
	Step, LargestStep int
	// GivesUpStep is set if it may compute its last whole step again, as speculative decoding does.
	GivesUpStep bool
	// Uneven is set if its counts are not multiples of its step.
	Uneven bool
	// StepGrows is set if its steps are longer in longer prompts, up to half of the prompt.
	StepGrows bool
	// Gap is a range of prompt lengths, above Least, for which it may cache nothing.
	Gap [2]int

	// Lifetime is how long it keeps a prefix unless the request says otherwise. It is 0 if it goes by no known clock.
	Lifetime time.Duration
	// Unloads is set if the whole cache goes with the model, which is unloaded when it has no requests.
	Unloads bool
	// Cuts is set if it drops old messages to fit its context without being asked to.
	Cuts bool
	// OnRequest is set if it caches only up to a marker in the prompt.
	OnRequest bool
	// Settings are the members of a request, beside the prompt, that reach its template or its key.
	Settings []string

	Owner Owner
	// Remedies are a hosted cache's. An engine has its own in its profile.
	Remedies Remedies
}

// Owner says who runs a cache.
type Owner uint8

// The owners.
const (
	// SelfHosted is an engine that its user can configure.
	SelfHosted Owner = iota
	// Hosted is a provider's. It may run tools itself, and then counts the tokens of all its passes together.
	Hosted
	// UnknownOwner is either, behind a gateway that hides which.
	UnknownOwner
)

// LeastGrowingStep is below any step or count of the caches whose step grows, and below any count of Claude's.
const LeastGrowingStep = 900

// Given returns what is left of these facts once the cache has hit as few as so many tokens, in whole blocks of
// this size. block is 0 if its counts show none.
func (c *Cache) Given(smallestCount, block int) Cache {
	given := *c
	given.Least = min(c.Least, smallestCount)
	// Engines' blocks are multiples of 16. A multiple of 128 may be a provider's rounding.
	hasEngineBlocks := block%16 == 0 && block%hostedStep != 0
	if !c.StepGrows || (smallestCount >= LeastGrowingStep && !hasEngineBlocks) {
		return given
	}
	given.Uneven = false
	given.StepGrows = false
	given.Gap = [2]int{}
	if c.Owner == UnknownOwner {
		given.Step = 0
		given.OnRequest = false
		given.Lifetime = 0
	}
	return given
}

// withTemplateSettings adds those that reach the chat templates of most engines.
func withTemplateSettings(own ...string) []string {
	return append(own, "chat_template", "chat_template_kwargs", "reasoning", "reasoning_effort", "thinking")
}

// CacheOf returns the kind of cache that answers a request. An engine may serve its model under any name, and
// a provider may answer to another's names, so the engine counts first, then the host, and then the model.
func CacheOf(p *Profile, host string, api sseparse.API, model string) *Cache {
	isEngine := p != nil && p != Generic && p != OpenAI && p.Name != passiveName
	if isEngine {
		return cmp.Or(p.Cache, vllmCache) // which is the most lenient
	}
	model = strings.ToLower(model)
	if c := findProvider(func(h *provider) bool { return h.host != "" && h.host == host }); c != nil {
		return c
	}
	if c := findProvider(func(h *provider) bool { return h.makes(model) }); c != nil {
		return c
	}
	switch {
	case p == OpenAI:
		return openAICache
	case host == "api.anthropic.com":
		return claudeCache
	case p != nil && p.Distant, IsBedrock(api), api == sseparse.Gemini:
		return anyHostedCache
	case api == sseparse.Messages:
		return unknownMessagesCache
	}
	return unknownCache
}

// Remedy returns the advice for a problem of this cache, on the engine p. It is empty if neither has any of its own.
func (c *Cache) Remedy(p *Profile, problem Problem) string {
	return cmp.Or(c.Remedies[problem], remediesByOwner[c.Owner][problem], p.Remedy(problem))
}

// IsBedrock reports whether an API is one of Amazon Bedrock's own.
func IsBedrock(api sseparse.API) bool {
	return api == sseparse.BedrockConverse || api == sseparse.BedrockInvoke
}

// CacheSettings lists the settings of all kinds of cache, each once.
func CacheSettings() []string {
	all := slices.Clone(unknownCache.Settings)
	for _, p := range profiles {
		if p.Cache != nil {
			all = append(all, p.Cache.Settings...)
		}
	}
	for _, h := range providers {
		all = append(all, h.cache.Settings...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// TemplateTokens is how much of a prompt's end a template may write differently once a reply follows it.
const TemplateTokens = 32

// CommonStep is the largest step of which both counts are multiples.
func CommonStep(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
