package analysis

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// Figure is something of which a summary has a distribution. A new one needs this file, and a title in package present.
type Figure int

// The figures, in the order in which they are shown. Those from PromptSize on count tokens. The lists in members and String
// have this order too.
const (
	TTFT Figure = iota
	FirstContent
	ITL
	TPOT
	DecodeTPS
	ArrivalGap
	MaxGap
	FinalGap
	Duration
	PromptSize
	OutputSize
	Figures // how many there are
)

// Distributions has one for each figure that some request has. A request that a slow client held up is in none of the times.
type Distributions struct {
	TTFTMs                 *Distribution `json:"ttft_ms,omitempty"`                   // a sample for each request that has it, whatever its outcome
	FirstContentMs         *Distribution `json:"first_content_ms,omitempty"`          // a sample for each request that has it, whatever its outcome
	ITLMs                  *Distribution `json:"itl_ms,omitempty"`                    // a sample for each token after a request's first arrival; it needs arrivals
	TPOTMs                 *Distribution `json:"tpot_ms,omitempty"`                   // a sample for each ok request
	DecodeTPS              *Distribution `json:"decode_tps,omitempty"`                // a sample for each ok request
	MaxGapMs               *Distribution `json:"max_gap_ms,omitempty"`                // a sample for each request that has it, whatever its outcome
	FinalGapMs             *Distribution `json:"final_gap_ms,omitempty"`              // a sample for each request that has it, whatever its outcome
	ArrivalGapMs           *Distribution `json:"arrival_gap_ms,omitempty"`            // a sample for each gap, however many tokens came after it; it needs arrivals
	DurationMs             *Distribution `json:"duration_ms,omitempty"`               // a sample for each ok request
	PromptTokensPerRequest *Distribution `json:"prompt_tokens_per_request,omitempty"` // a sample for each ok request
	OutputTokensPerRequest *Distribution `json:"output_tokens_per_request,omitempty"` // a sample for each ok request
}

func (d *Distributions) members() [Figures]**Distribution {
	return [...]**Distribution{
		&d.TTFTMs, &d.FirstContentMs, &d.ITLMs, &d.TPOTMs, &d.DecodeTPS, &d.ArrivalGapMs, &d.MaxGapMs, &d.FinalGapMs, &d.DurationMs,
		&d.PromptTokensPerRequest, &d.OutputTokensPerRequest,
	}
}

// String is the figure's name in a gate and in an SLO.
func (f Figure) String() string {
	return [Figures]string{
		"ttft", "first_content", "itl", "tpot", "decode_tps", "arrival_gap", "max_gap", "final_gap", "duration", "prompt_size", "output_size",
	}[f]
}

// IsCount reports whether the figure counts tokens.
func (f Figure) IsCount() bool { return f >= PromptSize }

// IsTime reports whether the figure is in milliseconds.
func (f Figure) IsTime() bool { return f != DecodeTPS && !f.IsCount() }

// figureSamples accumulates Distributions.
type figureSamples [Figures]samples

func (s *figureSamples) add(r *accounting.Record) {
	if answered(r) {
		addKnown(&s[PromptSize], r.PromptTokens)
		addKnown(&s[OutputSize], r.OutputTokens)
	}
	if !Timed(r) {
		return
	}
	addKnown(&s[TTFT], r.TTFTMs)
	addKnown(&s[FirstContent], r.FirstContentMs)
	addKnown(&s[MaxGap], r.MaxGapMs)
	addKnown(&s[FinalGap], explain.FinalGapMs(r))
	for ms, count := range r.ITL() {
		s[ITL].add(ms, count)
	}
	for ms := range explain.ArrivalGaps(r) {
		s[ArrivalGap].add(ms, 1)
	}
	if answered(r) {
		addKnown(&s[TPOT], TPOTMs(r))
		addKnown(&s[DecodeTPS], r.DecodeTPS)
		addKnown(&s[Duration], r.DurationMs)
	}
}

func (s *figureSamples) result() (d Distributions) {
	for f, member := range d.members() {
		*member = s[f].distribution()
	}
	return d
}

// Of is nil if no request has the figure.
func (d *Distributions) Of(f Figure) *Distribution { return *d.members()[f] }

// Limit says how a value stands to the truth.
type Limit int

// The limits.
const (
	Exact   Limit = iota
	AtLeast       // abandoned waits raise it
	AtMost        // a buffer delayed it
	Roughly       // a buffer blurred it, or it is an estimate
)

// Value is a number, or nil, with what a reader must know of it.
type Value struct {
	Number *float64
	Limit  Limit
}

// Value gives a lower bound in place of the statistic that it raises. That holds for what clients saw, even behind a buffer.
func (s *Summary) Value(f Figure, statistic Statistic) Value {
	v := Value{Number: statistic.Of(s.Of(f))}
	var bounds *LowerBounds
	switch {
	case f == TTFT:
		bounds = s.TTFTAtLeastMs
	case f == FirstContent:
		bounds = s.FirstContentAtLeastMs
	case f == ITL && statistic == Mean && v.Number == nil: // these two need no arrivals
		v.Number = s.MeanITLMs
	case f == ArrivalGap && statistic == Max && v.Number == nil:
		v.Number = Max.Of(s.MaxGapMs)
	}
	if bound := statistic.lowerBound(bounds); bound != nil {
		return Value{bound, AtLeast}
	}
	if s.Notes[note.Buffered] > 0 {
		// The gaps are what a reader saw, and so have no limit.
		v.Limit = map[Figure]Limit{TTFT: AtMost, FirstContent: AtMost, ITL: Roughly, TPOT: Roughly, DecodeTPS: Roughly}[f]
	}
	return v
}
