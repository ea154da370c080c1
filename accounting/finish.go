package accounting

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// Finish writes the outcome, counts, times, audit and their notes into r. Call it once.
//
// Set r.Outcome first if the response stopped for a reason that its events cannot show, such as Cancelled.
// The protocol's own ending, if it came, still decides. Set r.DurationMs first too: the final gap and the audit need it.
//
// It also sets V, Model and Stream, where the caller has not. It cannot set Time: start from [NewRecord] for that.
func (m *Meter) Finish(r *Record) {
	r.V = cmp.Or(r.V, Version)
	if r.Model == "" {
		r.Model = m.modelName()
	}
	if m.sawData && !m.whole {
		r.Stream = true
	}
	if m.previewed {
		clearPreview(r)
	}
	r.Outcome = m.outcome(r.Outcome)
	if m.queued {
		r.DurationMs = nil // it would be the time to accept the request, not to answer it
	}
	r.Choices = len(m.choices)
	m.writeFinishReasons(r)
	for i := range m.choices {
		m.choices[i].unpack()
	}
	m.settleCounts()
	m.writeCounts(r)
	if !m.whole {
		m.writeTimes(r)
	}
	m.audit(r)
	m.writeNotes(r)
}

func (m *Meter) writeNotes(r *Record) {
	answered := r.Outcome == OK && !m.queued
	for _, n := range [...]struct {
		code    string
		applies bool
	}{
		{note.Partial, r.Outcome != OK && m.begun},
		{note.NoUsage, answered && r.PromptTokens == nil && r.OutputTokens == nil},
		{note.CountFell, m.countFell},
		{note.CountsContradict, m.contradiction},
		{note.Background, m.queued},
		{note.UntimedTokens, m.untimed},
		{note.ParseError, m.malformed},
		{note.EventTooLarge, m.oversize},
	} {
		if n.applies {
			r.AddNote(n.code)
		}
	}
}

// modelName undoes the name's JSON escapes, if they are sound.
func (m *Meter) modelName() string {
	name := string(m.model)
	if strings.Contains(name, `\`) {
		var unescaped string
		if json.Unmarshal([]byte(`"`+name+`"`), &unescaped) == nil {
			name = unescaped
		}
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}

// outcome weighs what the events show against why the caller says that the response stopped.
func (m *Meter) outcome(stopped string) string {
	switch {
	case stopped == HTTPError || stopped == Unreachable:
		return stopped
	case m.failed:
		return StreamError
	case m.done, stopped == "" && m.seenFinished(), stopped == Cancelled && m.Finished():
		return OK
	case stopped != "":
		return stopped
	}
	return Truncated
}

// writeFinishReasons gives the record the reason of the choice with the lowest index that has one.
func (m *Meter) writeFinishReasons(r *Record) {
	for i := range m.choices {
		// The protocol's ending confirms a stop that output had put in doubt.
		if c := &m.choices[i]; m.done && c.stoppedEarly && c.finish == "" {
			c.finish = sseparse.FinishStop
		}
	}
	if len(m.choices) == 1 && m.choices[0].finish != "" {
		r.FinishReason = m.choices[0].finish
		return
	}
	byIndex := make([]*choice, len(m.choices))
	for i := range m.choices {
		byIndex[i] = &m.choices[i]
	}
	slices.SortFunc(byIndex, func(a, b *choice) int { return cmp.Compare(a.index, b.index) })
	for place, c := range byIndex {
		if c.finish == "" {
			r.Unfinished = append(r.Unfinished, place)
		} else {
			r.FinishReasons = append(r.FinishReasons, c.finish)
		}
	}
	if len(r.FinishReasons) > 0 {
		r.FinishReason = r.FinishReasons[0]
	}
}
