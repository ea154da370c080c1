package present

import (
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/note"
)

const atLeastNote = "≥ marks a value that abandoned waits raise. Each counts as if its token had come at the moment it ended."

// noteIfRaised explains the mark of a lower bound, if the table has one.
func (s *Section) noteIfRaised() {
	isRaised := func(cell string) bool { return strings.HasPrefix(cell, mark(analysis.AtLeast)) }
	if slices.ContainsFunc(s.Rows, func(row Row) bool { return slices.ContainsFunc(row.Cells[1:], isRaised) }) {
		s.note("%s", atLeastNote)
	}
}

func distributionHead() []string { return []string{"", "mean", "p50", "p90", "p99", "max", "samples"} }

func distributions(s *analysis.Summary) Section {
	t := Section{ID: "distributions", Title: "Distributions", Head: distributionHead()}
	worstError := 0.0
	if s.TTFTAtLeastMs != nil {
		worstError = s.Abandoned.WaitMs.Error
	}
	for f := range analysis.Figures {
		var cells []string
		for statistic := range analysis.Max + 1 {
			cells = append(cells, cell(s, f, statistic))
		}
		samples := absent
		if d := s.Of(f); d != nil {
			samples = whole(d.Count)
			worstError = max(worstError, d.Error)
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != absent }) {
			t.row(slices.Concat([]string{figureTitle(f, "")}, cells, []string{samples})...)
		}
	}
	explainMarks(&t, s)
	explainGaps(&t, s)
	if worstError == analysis.DigestError {
		t.note("Percentiles are within %s.", percent(&worstError))
	} else if worstError > 0 {
		t.note("Percentiles of more than %s values are within %s.", whole(analysis.ExactSamples), percent(&worstError))
	}
	return t
}

func explainMarks(t *Section, s *analysis.Summary) {
	if s.TTFTAtLeastMs != nil || s.FirstContentAtLeastMs != nil {
		t.note("%s They are not among the samples.", atLeastNote)
	}
	hasUpperBounds := s.ExactTTFT != nil && s.ExactTTFT.Requests < s.ExactTTFT.Of
	if s.TTFTAtLeastMs != nil && hasUpperBounds {
		t.note("Some TTFTs are upper bounds, so ≥ holds for when tokens came. The engine may have had them sooner.")
	}
	if s.Notes[note.Buffered] > 0 {
		t.note("≤ and ~ mark values that a buffer delayed or blurred. The gaps are what a reader saw.")
	}
}

func explainGaps(t *Section, s *analysis.Summary) {
	c := s.ITLCoverage
	if c == nil {
		noStream := s.TTFTMs == nil && s.Abandoned == nil
		if noStream && s.DurationMs != nil {
			t.note(`No token was timed: only a streamed response ("stream": true) has a TTFT, an ITL and a decode rate.`)
		}
		return
	}
	t.note("ITL has a sample for each token: k tokens that come g after the last give k samples of g/k. " +
		"TPOT is a request's mean ITL, and decode tok/s its inverse.")
	t.note("An arrival gap is g itself, the pause that a reader sees. A request's max gap is its longest, " +
		"and its final gap is the silence after its last token.")
	if c.Requests == 0 {
		t.note("Arrival gap and ITL percentiles need arrivals, which these records lack. Record with --arrivals.")
	} else if c.Requests < c.Of {
		t.note("The ITL row, like that of arrival gaps, covers only the %s. Record with --arrivals.", covered(c, "that have arrivals"))
	}
}
