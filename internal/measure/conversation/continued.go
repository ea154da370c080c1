package conversation

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// followsUnseenTurn reports, after find, whether the turn before went to another proxy or has been forgotten.
func (s *search) followsUnseenTurn(x index) bool {
	p := s.prompt
	switch {
	case s.best == nil && p.isPartial():
		return p.previousResponse != 0
	case !p.hasReply() || p.isPartial():
		return false
	case s.best != nil:
		return s.startsWith(s.best) && s.best.length < p.answered.end
	}
	// Answers that other questions have followed too are examples, which nobody was ever given.
	for other := range x.turns(s.key(byExamples, s.stem)) {
		if other.exact != s.next.exact {
			return false
		}
	}
	return true
}

// startsWith reports whether the request has all the messages of a turn at its start, word for word.
func (s *search) startsWith(t *turn) bool {
	if t.length == 0 || t.length > len(s.prompt.messages) {
		return false
	}
	var words hash
	for _, m := range s.prompt.messages[:t.length] {
		words = mix(words, hash(m.words))
	}
	return words == t.words
}

// markContinued takes out what was found against an older turn, since a record's fields speak of the turn before.
func markContinued(r *accounting.Record) {
	r.AddNote(note.Continued)
	r.IdleMs = nil
	r.ReusableTokens = nil
	r.CacheMiss = ""
}
