// Package report reads records, sums them up in bounded memory, and writes the result as text, Markdown, JSON or CSV.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tokwire/tokwire/internal/analysis/hops"
	"github.com/tokwire/tokwire/internal/analysis/reconcile"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report/compare"
)

// Report is the summary of a set of records. Its JSON form is a public format: members may be added, never changed.
type Report struct {
	Summary
	Conversations *Conversations `json:"conversations,omitempty"`

	By     string  `json:"by,omitempty"` // with commas between several names
	Groups []Group `json:"groups,omitempty"`

	SkippedLines   int `json:"skipped_lines,omitempty"`    // lines that were not records
	WarmUpRequests int `json:"warm_up_requests,omitempty"` // records that were left out as warm-up

	Period                Period `json:"period,omitzero"`                   // in which the requests began, if one was asked for
	OutsidePeriodRequests int    `json:"outside_period_requests,omitempty"` // records that it left out

	Why *why.Result `json:"why,omitempty"` // where the time went, and the incidents
	Now time.Time   `json:"-"`             // incidents of that day are shown without their date

	Reconciliation *reconcile.Result `json:"reconciliation,omitempty"`
	Baseline       *Report           `json:"baseline,omitempty"`
	Comparison     *compare.Result   `json:"comparison,omitempty"` // with the baseline
	Hops           *Hops             `json:"hops,omitempty"`
	Sweep          *Sweep            `json:"sweep,omitempty"` // with one, the other figures are over all its values

	// CutShortAt is when the round of runs began that a signal ended, or zero. CompareWith reads it.
	CutShortAt time.Time `json:"-"`

	Repeated     *hops.Repeated `json:"repeated,omitempty"`      // requests that are in more than one file
	MostlyCached bool           `json:"mostly_cached,omitempty"` // a benchmark, in which most prompt tokens were hits

	groupsOverflowed bool   // the last group holds all those that there was no room for
	byTime           bool   // the groups are intervals
	askedInterval    string // the name in Options.By, if the intervals had to be longer
	byConversation   bool   // the groups' names hold random ids
}

// Group is the summary of the requests that share one value of each name in Report.By.
type Group struct {
	Name   string   `json:"name"`
	Values []string `json:"values,omitempty"` // one for each name in Report.By, if it has several
	Summary
}

// Summary holds the figures of some requests, under the record's names and in its units. Nil is not known.
// Shares run from 0 to 1.
type Summary struct {
	Requests  int            `json:"requests"`
	Outcomes  map[string]int `json:"outcomes"`
	Statuses  map[string]int `json:"error_statuses,omitempty"` // of the requests that ended in http_error
	Upstreams []string       `json:"upstreams,omitempty"`
	Engines   []string       `json:"engines,omitempty"`
	Models    []string       `json:"models,omitempty"`

	Start     time.Time `json:"start,omitzero"`
	ElapsedMs *float64  `json:"elapsed_ms,omitempty"` // from the first start to the last end, less the time between runs
	Runs      int       `json:"runs,omitempty"`       // if there are several
	// RequestsWithoutTime do not say when they began. With any, Start, ElapsedMs and all that is over time are unknown.
	RequestsWithoutTime int `json:"requests_without_time,omitempty"`

	RequestsPerSecond     *float64 `json:"requests_per_second,omitempty"` // answered requests only
	OutputTokensPerSecond *float64 `json:"output_tokens_per_second,omitempty"`
	TotalTokensPerSecond  *float64 `json:"total_tokens_per_second,omitempty"`
	MeanConcurrency       *float64 `json:"mean_concurrency,omitempty"`
	PeakInFlight          int      `json:"peak_in_flight,omitempty"` // on one upstream

	PromptTokens    *int `json:"prompt_tokens,omitempty"`
	CachedTokens    *int `json:"cached_tokens,omitempty"`
	OutputTokens    *int `json:"output_tokens,omitempty"`
	ReasoningTokens *int `json:"reasoning_tokens,omitempty"`

	CacheHitRate  *float64  `json:"cache_hit_rate,omitempty"`
	CacheCoverage *Coverage `json:"cache_coverage,omitempty"` // the requests with a prompt count that reported the cache

	TTFTMs                 *Distribution `json:"ttft_ms,omitempty"`
	FirstContentMs         *Distribution `json:"first_content_ms,omitempty"`
	ITLMs                  *Distribution `json:"itl_ms,omitempty"`
	TPOTMs                 *Distribution `json:"tpot_ms,omitempty"`
	DecodeTPS              *Distribution `json:"decode_tps,omitempty"`
	MaxGapMs               *Distribution `json:"max_gap_ms,omitempty"`
	FinalGapMs             *Distribution `json:"final_gap_ms,omitempty"`
	ArrivalGapMs           *Distribution `json:"arrival_gap_ms,omitempty"`
	DurationMs             *Distribution `json:"duration_ms,omitempty"`
	PromptTokensPerRequest *Distribution `json:"prompt_tokens_per_request,omitempty"`
	OutputTokensPerRequest *Distribution `json:"output_tokens_per_request,omitempty"`

	Abandoned             *Waits       `json:"abandoned,omitempty"`            // streams that were given up before their first token
	AbandonedUnstreamed   *Waits       `json:"abandoned_unstreamed,omitempty"` // other requests that were given up
	FinalStalls           *Waits       `json:"final_stalls,omitempty"`         // streams that hung after their last token
	TTFTAtLeastMs         *LowerBounds `json:"ttft_at_least_ms,omitempty"`
	FirstContentAtLeastMs *LowerBounds `json:"first_content_at_least_ms,omitempty"`

	MeanITLMs   *float64  `json:"mean_itl_ms,omitempty"`  // needs no arrivals, unlike ITLMs
	ITLCoverage *Coverage `json:"itl_coverage,omitempty"` // the requests with an ITL whose arrivals were kept
	ExactTTFT   *Coverage `json:"exact_ttft,omitempty"`   // the TTFTs that are no upper bound
	ExactDecode *Coverage `json:"exact_decode,omitempty"` // the requests with an ITL whose attribution is exact

	Goodput *Goodput       `json:"goodput,omitempty"`
	Audit   []Audit        `json:"audit,omitempty"`
	Notes   map[string]int `json:"notes,omitempty"`

	source summarySource

	marksInexact bool // see WithAllMarks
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

func (c *Coverage) result() *Coverage {
	if c.Of == 0 {
		return nil
	}
	return &Coverage{c.Requests, c.Of, *ratio(c.Requests, c.Of)}
}

// WriteJSON writes the report as one JSON object.
func (r *Report) WriteJSON(w io.Writer) error { return writeJSON(w, r) }

func writeJSON(w io.Writer, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	// encoding/json escapes only ASCII's control characters, and terminals obey others too.
	var out []byte
	for _, c := range string(data) + "\n" {
		if c > '~' && c <= 0xffff && !unicode.IsGraphic(c) {
			out = fmt.Appendf(out, `\u%04x`, c)
		} else {
			out = utf8.AppendRune(out, c)
		}
	}
	_, err = w.Write(out)
	return err
}
