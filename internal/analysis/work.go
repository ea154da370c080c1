package analysis

import (
	"slices"

	"github.com/tokwire/tokwire/accounting"
)

// Work is a measure of what an engine was asked to do. Figures of different work say little about the engine.
type Work int

// The measures.
const (
	FailedShare Work = iota
	MeanPrompt
	MeanAnswer
	CacheHits
	Concurrency
)

// Of is nil if the summary does not show it.
func (w Work) Of(s *Summary) *float64 {
	return [...]*float64{
		Ratio(s.Failures(), s.Requests), Mean.Of(s.PromptTokensPerRequest), Mean.Of(s.OutputTokensPerRequest), s.CacheHitRate, s.MeanConcurrency,
	}[w]
}

// Failures counts the requests that did not end ok.
func (s *Summary) Failures() int { return s.Requests - s.Outcomes[accounting.OK] }

// Difference is two values of a measure that lie too far apart.
type Difference struct {
	Work
	From, To float64
}

// Tolerance is how far a measure may differ: by a distance for the two shares, and by a factor for the rest.
type Tolerance struct {
	Work
	Most float64
}

func (t Tolerance) isExceeded(a, b float64) bool {
	low, high := min(a, b), max(a, b)
	if t.Work == FailedShare || t.Work == CacheHits {
		return high-low >= t.Most
	}
	return high > low*t.Most
}

// Differences lists the ways in which two summaries did different work.
func Differences(from, to *Summary, tolerances ...Tolerance) (found []Difference) {
	for _, t := range tolerances {
		if a, b := t.Of(from), t.Of(to); a != nil && b != nil && t.isExceeded(*a, *b) {
			found = append(found, Difference{t.Work, *a, *b})
		}
	}
	return found
}

// Ranges is Differences for the least and the most of many summaries.
func Ranges(summaries []*Summary, tolerances ...Tolerance) (found []Difference) {
	for _, t := range tolerances {
		var known []float64
		for _, s := range summaries {
			if value := t.Of(s); value != nil {
				known = append(known, *value)
			}
		}
		if known != nil && t.isExceeded(slices.Min(known), slices.Max(known)) {
			found = append(found, Difference{t.Work, slices.Min(known), slices.Max(known)})
		}
	}
	return found
}
