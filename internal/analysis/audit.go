package analysis

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
)

// Audit sets the engine's claims against the wire, for the requests with one finish reason.
type Audit struct {
	FinishReason string         `json:"finish_reason"`
	Agrees       int            `json:"agrees"`             // requests with this verdict
	Disagrees    int            `json:"disagrees"`          // requests with this verdict
	Unchecked    int            `json:"unchecked"`          // requests with this verdict
	Findings     map[string]int `json:"findings,omitempty"` // requests, by what was found
	// DecodeTimeRatio is the median of claimed over wire decode time.
	DecodeTimeRatio *float64 `json:"decode_time_ratio,omitempty"`
	// UnaccountedMs is the median of the TTFT that the engine's claims do not account for.
	UnaccountedMs *float64 `json:"unaccounted_ms,omitempty"`
	// Example is the earliest disagreement. JSON has it in words.
	Example *explain.Dispute `json:"example,omitempty"`
}

type audit struct {
	Verdicts, Findings  names
	ratios, unaccounted samples
	example             *explain.Dispute
}

func (a *audit) add(r *accounting.Record) {
	a.Verdicts.add(r.Verdict)
	for _, finding := range r.Findings {
		a.Findings.add(finding)
	}
	earliest := a.example == nil || r.Time.Before(a.example.Time)
	if len(r.Findings) > 0 && earliest {
		a.example = (*explain.Dispute)(r)
	}
	if !Timed(r) {
		return
	}
	if r.Claimed != nil && r.Claimed.DecodeMs != nil && r.ExpectedDecodeMs != nil {
		addKnown(&a.ratios, Ratio(*r.Claimed.DecodeMs, *r.ExpectedDecodeMs))
	}
	if r.UnaccountedMs != nil {
		a.unaccounted.add(max(*r.UnaccountedMs, 0), 1) // an engine that claims too much leaves nothing unaccounted
	}
}

func (a *audit) result(finishReason string) Audit {
	return Audit{
		FinishReason:    finishReason,
		Agrees:          a.Verdicts[accounting.Agrees],
		Disagrees:       a.Verdicts[accounting.Disagrees],
		Unchecked:       a.Verdicts[accounting.Unchecked],
		Findings:        a.Findings,
		DecodeTimeRatio: P50.Of(a.ratios.distribution()),
		UnaccountedMs:   P50.Of(a.unaccounted.distribution()),
		Example:         a.example,
	}
}
