package measure

import (
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// eventsSeen is what a response's events have shown of who sent them.
//
// A wrapper may send events of its own before the model's: llama-swap streams its loading screen as reasoning that
// names no id or model, and others keep the connection alive with empty events under a made-up name.
type eventsSeen struct {
	count    int // since the last of a wrapper's
	gotModel bool
	gotID    bool
	// fromModel is set once an event was surely the model's: it had a count, or output under a name.
	fromModel bool
	// The kinds of output that came before that.
	unnamedReasoning, unnamedContent bool
}

// mayBeLoadingScreen reports whether all output so far looks like a wrapper's.
func (seen *eventsSeen) mayBeLoadingScreen() bool {
	return !seen.fromModel && seen.unnamedReasoning && !seen.unnamedContent
}

// identify takes the model's name, the response's id and signs of the engine from the model's first events.
func (s *Session) identify(e *sseparse.Event) {
	seen := &s.events
	if !seen.fromModel {
		s.findStartOfAnswer(e)
	}
	seen.count++
	if e.HandsOver || !seen.gotModel && len(e.Model) > 0 {
		seen.gotModel = true
		if string(e.Model) != s.record.Model {
			s.record.Model = unquotedText(e.Model)
		}
	}
	if !seen.gotID && len(e.ID) > 0 {
		seen.gotID = true
		s.record.ResponseID = unquotedText(e.ID)
		if s.ownID {
			s.record.ID = s.record.ResponseID
		} else {
			s.record.ServerID = s.record.ResponseID
		}
	}
	if s.recognising {
		s.recognise(e)
	}
}

// findStartOfAnswer forgets the events before e, if e shows that they were a wrapper's.
func (s *Session) findStartOfAnswer(e *sseparse.Event) {
	seen := &s.events
	// Only these APIs repeat their names in every event.
	if s.request.API != sseparse.Chat && s.request.API != sseparse.Completions {
		seen.fromModel = true
		return
	}
	named := len(e.ID) > 0 || len(e.Model) > 0
	opens := len(e.Choices) > 0 && e.Choices[0].Opening && !e.UsageOnly
	startsAnswer := named && (opens || hasOutput(e))
	if startsAnswer && s.followsOtherSender(e) {
		s.forgetEvents()
	}
	if e.Error {
		s.forgetLoadingScreen()
	}
	switch {
	case e.Usage.Output.V > 0, named && hasOutput(e):
		seen.fromModel = true
	case hasOutput(e):
		seen.unnamedReasoning = seen.unnamedReasoning || e.Choices[0].Reasoning
		seen.unnamedContent = seen.unnamedContent || e.Choices[0].Content
	}
}

// followsOtherSender reports whether the events before e had other names than e, or output and no names.
func (s *Session) followsOtherSender(e *sseparse.Event) bool {
	seen := &s.events
	if !seen.gotID && !seen.gotModel {
		return seen.count > 0
	}
	differs := func(name []byte, known string) bool {
		return len(name) > 0 && string(name) != known && unquotedText(name) != known
	}
	otherID := seen.gotID && differs(e.ID, s.record.ResponseID)
	otherModel := seen.gotModel && differs(e.Model, s.record.Model)
	return otherID || otherModel
}

// forgetLoadingScreen is for a response that breaks off. If it had only a loading screen, it had no token.
func (s *Session) forgetLoadingScreen() {
	if s.events.mayBeLoadingScreen() && !s.meter.Finished() {
		s.forgetEvents()
	}
}

// forgetEvents measures the response anew from here.
func (s *Session) forgetEvents() {
	options := s.meter.Options
	s.meter.Reset()
	s.meter.Options = options
	s.events = eventsSeen{}
	s.bursts = bursts{lastAt: s.bursts.lastAt}
	s.progress = progress{}

	s.record.TTFTMs = nil
	s.record.FirstContentMs = nil
	s.removeNote(note.TTFTUpperBound)
}

// recognise looks for signs of the engine in the first events, and in the finish event of one that is still unknown.
func (s *Session) recognise(e *sseparse.Event) {
	var detected *engines.Profile
	if s.events.count <= eventsToRecognise {
		detected = engines.ByEvent(s.model.Profile, e)
	}
	unknown := s.model.Profile == engines.Generic
	if detected == nil && unknown && len(e.Choices) > 0 && e.Choices[0].Finish != "" {
		detected = engines.ByFinishEvent(e)
	}
	if detected != nil {
		s.setProfile(detected)
	}
	signMayFollow := unknown || s.events.count < eventsToRecognise
	s.recognising = detected == nil && signMayFollow
}
