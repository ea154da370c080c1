package analysis

import (
	"time"

	"github.com/tokwire/tokwire/internal/history"
)

// Summary holds the figures of some requests, under the record's names and in its units. What is not known is left out.
// Shares run from 0 to 1.
type Summary struct {
	Requests  int            `json:"requests"`                 // all that were chosen, however they ended
	Outcomes  map[string]int `json:"outcomes"`                 // requests, by their outcome
	Statuses  map[string]int `json:"error_statuses,omitempty"` // the requests that ended in http_error, by their status
	Upstreams []string       `json:"upstreams,omitempty"`      // the commonest first
	Engines   []string       `json:"engines,omitempty"`        // the commonest first
	Models    []string       `json:"models,omitempty"`         // the commonest first

	Start     time.Time `json:"start,omitzero"`       // when the first request began
	ElapsedMs *float64  `json:"elapsed_ms,omitempty"` // from the first start to the last end, less the time between runs
	Runs      int       `json:"runs,omitempty"`       // if there are several
	// RequestsWithoutTime do not say when they began. With any, Start, ElapsedMs and all that is over time are unknown.
	RequestsWithoutTime int `json:"requests_without_time,omitempty"`

	RequestsPerSecond     *float64 `json:"requests_per_second,omitempty"`      // ok requests, but for those that were only queued
	OutputTokensPerSecond *float64 `json:"output_tokens_per_second,omitempty"` // over the elapsed time
	TotalTokensPerSecond  *float64 `json:"total_tokens_per_second,omitempty"`  // prompt and output
	MeanConcurrency       *float64 `json:"mean_concurrency,omitempty"`         // the mean number of open requests
	PeakInFlight          int      `json:"peak_in_flight,omitempty"`           // the most that one upstream had open at once

	PromptTokens    *int `json:"prompt_tokens,omitempty"`    // the sum of the server's counts, failed requests included
	CachedTokens    *int `json:"cached_tokens,omitempty"`    // the cached part of those
	OutputTokens    *int `json:"output_tokens,omitempty"`    // the sum of the server's counts, failed requests included
	ReasoningTokens *int `json:"reasoning_tokens,omitempty"` // the part of those that was reasoning

	CacheHitRate  *float64  `json:"cache_hit_rate,omitempty"` // cached over prompt tokens, on the models that ever report their cache
	CacheCoverage *Coverage `json:"cache_coverage,omitempty"` // the requests with a prompt count that reported the cache

	Distributions

	Abandoned             *Waits       `json:"abandoned,omitempty"`                 // streams that were given up before their first token
	AbandonedUnstreamed   *Waits       `json:"abandoned_unstreamed,omitempty"`      // other requests that were given up
	FinalStalls           *Waits       `json:"final_stalls,omitempty"`              // streams that hung after their last token
	TTFTAtLeastMs         *LowerBounds `json:"ttft_at_least_ms,omitempty"`          // those statistics of TTFTMs that abandoned waits of 50 ms or more raise
	FirstContentAtLeastMs *LowerBounds `json:"first_content_at_least_ms,omitempty"` // the same for FirstContentMs

	MeanITLMs   *float64  `json:"mean_itl_ms,omitempty"`  // needs no arrivals, unlike ITLMs
	ITLCoverage *Coverage `json:"itl_coverage,omitempty"` // the requests with an ITL whose arrivals were kept
	ExactTTFT   *Coverage `json:"exact_ttft,omitempty"`   // the TTFTs that are no upper bound
	ExactDecode *Coverage `json:"exact_decode,omitempty"` // the requests with an ITL whose attribution is exact

	Goodput *Goodput       `json:"goodput,omitempty"` // with an SLO
	Audit   []Audit        `json:"audit,omitempty"`   // for each finish reason
	Notes   map[string]int `json:"notes,omitempty"`   // requests, by the notes that they have

	Covered history.Period `json:"-"` // from the first start to the last end

	tally *tally
	whole *Builder
}

// Coverage says of how many requests something is true.
type Coverage struct {
	Requests int     `json:"requests"`
	Of       int     `json:"of"`
	Share    float64 `json:"share"`
}

func (c *Coverage) count(holds bool) {
	c.Of++
	if holds {
		c.Requests++
	}
}

func (c *Coverage) merge(other Coverage) {
	c.Requests += other.Requests
	c.Of += other.Of
}

func (c *Coverage) result() *Coverage {
	if c.Of == 0 {
		return nil
	}
	return &Coverage{c.Requests, c.Of, *Ratio(c.Requests, c.Of)}
}
