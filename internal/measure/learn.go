package measure

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
)

// learn adds what a finished request showed to the upstream's memory. Only success teaches anything: a request
// that failed at every level was itself at fault.
func (s *Session) learn() {
	if s.record.Outcome == accounting.Unreachable {
		s.upstream.memory.ForgetHabits()
	}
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
	}, s.sentAt)
}
