package engines

import (
	"cmp"
	"slices"
	"strings"
)

// Counters says where an engine's /metrics keeps each figure, and what the engine means by it.
// Each list holds the names, less the prefix, that a metric has had. The first that the engine has is used.
type Counters struct {
	Prefix string
	// Mark is the prefix of a metric that only this engine has. It is Prefix if left out.
	Mark string
	// PlainPrefix is how Prefix is spelt where colons are not allowed.
	PlainPrefix string
	// BareMark is set if the engine's names have no prefix. They are given Prefix if this name is among them.
	BareMark string

	Requests, Prompt, Uncached, Output []string
	Cached                             []string // tokens, counted once for each request
	Hits, Lookups                      []string // tokens; without Cached, the hit rate is Hits over Lookups
	TTFT, ITL                          []string // histograms
	DecodeSeconds                      []string // for an engine that has no histograms
	Busy                               []string // gauges, all of which are added

	ITLPerStep      bool   // a step that makes several tokens is still one sample
	RecountsLookups bool   // a request that waits for blocks is looked up again in every step
	SixDigits       bool   // values are printed with six significant digits
	CacheFlag       string // what makes the engine tell clients of cache hits
	Remark          string
}

// counted lists the engines that have Counters, in the order in which their marks are tried.
var counted = slices.DeleteFunc(append(profiles[:], nim), func(p *Profile) bool { return p.Counters == nil })

// ByMetrics recognises an engine by its metrics' names, as MetricName gives them. It returns nil if nothing matches.
func ByMetrics(hasPrefix func(prefix string) bool) *Profile {
	for _, p := range counted {
		if hasPrefix(cmp.Or(p.Counters.Mark, p.Counters.Prefix)) {
			return p
		}
	}
	return nil
}

// MetricName gives a metric the Prefix of its engine's Counters. onPage reports whether the same page has another name.
func MetricName(name string, onPage func(name string) bool) string {
	for _, p := range counted {
		c := p.Counters
		if c.PlainPrefix != "" && strings.HasPrefix(name, c.PlainPrefix) {
			return c.Prefix + strings.TrimPrefix(name, c.PlainPrefix)
		}
		if c.BareMark != "" && onPage(c.BareMark) && !strings.Contains(name, ":") {
			return c.Prefix + name
		}
	}
	return name
}
