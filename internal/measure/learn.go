package measure

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// usageSeen is where in its stream an unknown server has put usage.
type usageSeen struct {
	usageEvent bool // in an event of its own
	onOutput   bool // on output, before the finish
	null       bool // as "usage":null
}

func (u *usageSeen) add(e *sseparse.Event) {
	for i := range e.Members {
		m := &e.Members[i]
		if string(m.Name) != "usage" {
			continue
		}
		isOutput := len(e.Choices) > 0 && e.Choices[0].Size > 0 && e.Choices[0].Finish == ""
		switch {
		case string(e.Raw[m.Value:m.End]) == "null":
			u.null = true
		case e.UsageOnly:
			u.usageEvent = true
		case isOutput && e.Usage.Output.OK:
			u.onOutput = true
		}
	}
}

// learn adds what a finished request showed to the upstream's memory. Only success teaches anything: a request
// that failed at every level was itself at fault.
func (s *Session) learn() {
	failedAtOnce := s.record.Outcome == accounting.StreamError && s.record.TTFTMs == nil
	if s.status/100 != 2 || !s.headPassed || failedAtOnce {
		return
	}
	if s.level < s.firstLevel {
		s.record.AddNote(note.ForceRefused)
	}
	s.upstream.memory.Learn(s.modelName, engines.Result{
		Profile:  s.model.Profile,
		Moved:    s.undo.Moved,
		Tried:    s.firstLevel,
		Accepted: s.level,
		Evidence: s.evidence(),
		SawNulls: s.usage.null,
	}, s.sentAt)
}

// evidence says what the response shows of when its server sends usage.
func (s *Session) evidence() engines.Evidence {
	wholeStream := s.state == streaming && s.complete && !s.outcomeUnknown && s.record.Outcome == accounting.OK
	if !wholeStream || !s.request.Stream || !s.request.API.Traits().TakesStreamOptions {
		return engines.NoEvidence
	}
	asked := s.request.Gets(&s.model.Profile.Forcing, s.added)
	gotCounts := s.record.OutputTokens != nil
	unaskedRunning := s.usage.onOutput && !asked.Has(engines.Running)
	switch {
	case asked == 0 && gotCounts:
		return engines.CountsUnasked
	case asked == 0:
		return engines.NoCountsUnasked
	case !asked.Has(engines.Final), !gotCounts:
		return engines.NoEvidence
	case s.usage.usageEvent && !unaskedRunning:
		return engines.UsageEvent
	}
	return engines.OddUsage
}
