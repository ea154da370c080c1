// Package sweep finds capacity. From the records of a load test that was run for each value of one setting, it says
// which values met the objectives, what fails next, and why.
//
// The capacity is the last value that passes before one that fails. Values that fail before the first pass do not count,
// since a light load cannot reach a rate. The cause of a failure is the part of the time that grew most against the
// capacity's requests, among the parts that bear on the bound that was missed.
package sweep

import (
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// Interrupted is the failure of a value whose only run a signal cut short.
const Interrupted = "interrupted"

// The objectives of a Shortfall that are no bound.
const (
	ObjectiveOK      = "ok"
	ObjectiveGoodput = "goodput"
)

// Result is what a load test gave for each value of one setting.
type Result struct {
	Name   string  `json:"name"`   // what was swept
	Points []Point `json:"points"` // in the order given, less those that a signal kept from running

	SLO        analysis.SLO `json:"slo,omitempty"`
	MinGoodput string       `json:"min_goodput,omitempty"` // what a value needs to meet the objectives

	Capacity  Value      `json:"capacity,omitempty"` // the last value that met the objectives before one that did not
	FailsNext *Shortfall `json:"fails_next,omitempty"`

	LastMet  *Point `json:"-"` // it ends the first stretch of values that met the objectives; nil if none did
	MetAgain Value  `json:"-"` // the first value past FailsNext that met them
	NotRun   Value  `json:"-"` // the first value that a signal kept from running
	// UnlikeWork is how the values' requests differed in more than their load.
	UnlikeWork []analysis.Difference `json:"-"`
}

// Point is the report on one value of a sweep.
type Point struct {
	Value   Value          `json:"value"`
	Met     *bool          `json:"met,omitempty"`     // left out without objectives, or if it cannot be told
	Missed  map[string]int `json:"missed,omitempty"`  // the ok requests over each bound of the SLO
	Failure string         `json:"failure,omitempty"` // what went wrong with a run of the command, or interrupted
	*analysis.Report
}

// Shortfall says how a value missed the objectives.
type Shortfall struct {
	Value Value `json:"value"`
	// Objective is the bound that most requests missed, as --slo names it. It is "ok" if more failed outright,
	// and "goodput" if none did either, but the rate was too low.
	Objective string    `json:"objective"`
	Cause     *why.Part `json:"cause,omitempty"` // the part of their time that grew most

	Point  *Point            `json:"-"`
	Bounds []analysis.Figure `json:"-"` // those that were missed, the commonest first
	// CostMs is what the cause cost each of those requests, or for TPOT each token. BeforeMs is the same at LastMet.
	CostMs, BeforeMs float64 `json:"-"`
}
