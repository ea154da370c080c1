package analysis

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// Figure is something of which a summary has a distribution. A new one needs a member of Distributions, and a definition.
type Figure int

// The figures that other code names.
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
)

// Figures is how many there are.
const Figures = Figure(len(definitions))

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

type unit int

const (
	inMs unit = iota
	inTokensPerSecond
	inTokens
)

// definition is all that a figure is.
type definition struct {
	name   string // in a gate and in an SLO
	unit   unit
	onlyOK bool // A request that was cut short has no sample.
	member func(*Distributions) **Distribution
	sample func(*samples, *accounting.Record)
}

// definitions are in the order in which the figures are shown. Nothing writes to them.
var definitions = [...]definition{
	TTFT: {
		name:   "ttft",
		member: func(d *Distributions) **Distribution { return &d.TTFTMs },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, r.TTFTMs) },
	},
	FirstContent: {
		name:   "first_content",
		member: func(d *Distributions) **Distribution { return &d.FirstContentMs },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, r.FirstContentMs) },
	},
	ITL: {
		name:   "itl",
		member: func(d *Distributions) **Distribution { return &d.ITLMs },
		sample: func(s *samples, r *accounting.Record) {
			for ms, count := range r.ITL() {
				s.add(ms, count)
			}
		},
	},
	TPOT: {
		name: "tpot", onlyOK: true,
		member: func(d *Distributions) **Distribution { return &d.TPOTMs },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, TPOTMs(r)) },
	},
	DecodeTPS: {
		name: "decode_tps", unit: inTokensPerSecond, onlyOK: true,
		member: func(d *Distributions) **Distribution { return &d.DecodeTPS },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, r.DecodeTPS) },
	},
	ArrivalGap: {
		name:   "arrival_gap",
		member: func(d *Distributions) **Distribution { return &d.ArrivalGapMs },
		sample: func(s *samples, r *accounting.Record) {
			for ms := range explain.ArrivalGaps(r) {
				s.add(ms, 1)
			}
		},
	},
	MaxGap: {
		name:   "max_gap",
		member: func(d *Distributions) **Distribution { return &d.MaxGapMs },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, r.MaxGapMs) },
	},
	FinalGap: {
		name:   "final_gap",
		member: func(d *Distributions) **Distribution { return &d.FinalGapMs },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, explain.FinalGapMs(r)) },
	},
	Duration: {
		name: "duration", onlyOK: true,
		member: func(d *Distributions) **Distribution { return &d.DurationMs },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, r.DurationMs) },
	},
	PromptSize: {
		name: "prompt_size", unit: inTokens, onlyOK: true,
		member: func(d *Distributions) **Distribution { return &d.PromptTokensPerRequest },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, r.PromptTokens) },
	},
	OutputSize: {
		name: "output_size", unit: inTokens, onlyOK: true,
		member: func(d *Distributions) **Distribution { return &d.OutputTokensPerRequest },
		sample: func(s *samples, r *accounting.Record) { addKnown(s, r.OutputTokens) },
	},
}

// String is the figure's name in a gate and in an SLO.
func (f Figure) String() string { return definitions[f].name }

// IsCount reports whether the figure counts tokens.
func (f Figure) IsCount() bool { return definitions[f].unit == inTokens }

// IsTime reports whether the figure is in milliseconds.
func (f Figure) IsTime() bool { return definitions[f].unit == inMs }

// figureSamples accumulates Distributions.
type figureSamples [Figures]samples

func (s *figureSamples) add(r *accounting.Record) {
	isOK, isTimed := answered(r), Timed(r)
	for f := range Figures {
		if (isOK || !definitions[f].onlyOK) && (isTimed || f.IsCount()) {
			definitions[f].sample(&s[f], r)
		}
	}
}

func (s *figureSamples) result() (d Distributions) {
	for f := range Figures {
		*definitions[f].member(&d) = s[f].distribution()
	}
	return d
}

// Of is nil if no request has the figure.
func (d *Distributions) Of(f Figure) *Distribution { return *definitions[f].member(d) }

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
