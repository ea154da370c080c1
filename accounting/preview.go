package accounting

import (
	"slices"

	"github.com/tokwire/tokwire/internal/note"
)

// Preview writes into r what is known so far of TTFTMs and FirstContentMs, for a stream that has not ended.
//
// If r then has the note ttft_upper_bound, later events may still lower its TTFT or prove it exact. If not, the TTFT
// is final, unless more events of the first token's burst are yet to be added. Finish replaces all that Preview wrote.
func (m *Meter) Preview(r *Record) {
	c := m.earliestChoice()
	if c == nil {
		return
	}
	counted := c.first.tokens > 0
	if !counted && c.underZero > 0 {
		return // the output so far may be an echoed prompt
	}
	m.previewed = true
	clearPreview(r)

	ttft := c.firstToken().V
	opening := m.markedOpening()
	if opening.OK && c.firstStepWasHeld(opening.V) {
		ttft = opening.V
	}
	r.TTFTMs = new(ms(ttft))
	if !c.firstIsExact(opening) {
		r.AddNote(note.TTFTUpperBound)
	}
	if m.firstContent.OK {
		r.FirstContentMs = new(ms(m.firstContent.V))
	}
}

func clearPreview(r *Record) {
	r.TTFTMs = nil
	r.FirstContentMs = nil
	r.Notes = slices.DeleteFunc(r.Notes, func(code string) bool { return code == note.TTFTUpperBound })
	if len(r.Notes) == 0 {
		r.Notes = nil
	}
}
