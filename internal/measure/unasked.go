package measure

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// This file finds out what a server sends unasked, so that it is left alone. engines.Habit keeps the findings.

// avoidHarm adds less to the request where undoing could take from the client what it would have had.
func (s *Session) avoidHarm(signed bool) {
	switch {
	case s.added == 0:
	case signed:
		s.record.AddNote(note.Signed)
		s.setLevel(engines.Off)
	case s.cannotUndo():
		s.setLevel(engines.Off)
	case s.needsTrial() && s.upstream.memory.StartTrial(s.modelName, s.request.FinalUnasked()):
		s.trial = true
		s.record.AddNote(note.UnforcedTrial)
		s.setLevel(engines.Off)
	case s.needsFinalOnly():
		s.setLevel(min(s.level, engines.Usage))
	}
}

// cannotUndo reports whether the effect of any addition could not be told from the server's own ways.
func (s *Session) cannotUndo() bool {
	if s.model.Habit.Unreadable {
		return true
	}
	if s.model.Profile != engines.Generic {
		return false
	}
	asks := s.request.Gets(&s.model.Profile.Forcing, 0) != 0
	if asks {
		return s.model.Habit.Odd
	}
	return s.request.Unasked(&s.model) != 0
}

// needsTrial reports whether only an unchanged request can show if this kind of client gets final usage.
func (s *Session) needsTrial() bool {
	_, doubtful := s.model.Unasked()
	keptAnyway := s.upstream.core.cfg.KeepUsage && !s.model.Habit.Odd
	return doubtful.Has(s.request.FinalUnasked()) && !s.clientAsksForFinal() && !keptAnyway
}

// needsFinalOnly reports whether asking for no running count would show all that this client gets unasked.
func (s *Session) needsFinalOnly() bool {
	_, doubtful := s.model.Unasked()
	if !doubtful.Has(engines.RunningToAll) {
		return false
	}
	return s.model.Profile.Forcing.RunningShowsFlag || s.clientAsksForFinal() && s.model.Habit.SendsUsageEvent
}

func (s *Session) clientAsksForFinal() bool {
	return s.request.Gets(&s.model.Profile.Forcing, 0).Has(engines.Final)
}

// asksForRunning reports whether this attempt has continuous_usage_stats, from the client or from us.
func (s *Session) asksForRunning() bool {
	return s.request.Gets(&s.model.Profile.Forcing, s.added|engines.Final).Has(engines.Running)
}

// usageSeen is where in its stream a server has put usage.
type usageSeen struct {
	watching   bool // the stream may show something of the server's habit
	choice     bool // an event has had a choice
	output     bool // an event has had output, before the finish
	usageEvent bool // usage has come in an event of its own
	running    bool // it has come on the first choice, or on output before the finish
	null       bool // it has come as "usage":null
}

// planWatching spares the events of a stream that can show nothing new.
func (s *Session) planWatching() {
	sends, doubtful := s.model.Unasked()
	mayShow := sends != 0 || doubtful != 0 && !s.added.Has(engines.Running)
	takesOptions := s.request.API.Traits().TakesStreamOptions
	s.usage.watching = takesOptions && (mayShow || s.model.Profile == engines.Generic)
}

// watchUsage takes an event before it is undone.
func (s *Session) watchUsage(e *sseparse.Event) {
	wasRunning := s.usage.running
	s.usage.add(e)
	if s.usage.running && !wasRunning && s.showsFlag() {
		s.undo.LeaveAlone()
	}
}

// showsFlag reports whether the stream's running count can only come from the flag that sends everything to everyone.
func (s *Session) showsFlag() bool {
	return s.usage.running && s.model.Profile.Forcing.RunningShowsFlag && !s.asksForRunning()
}

func (u *usageSeen) add(e *sseparse.Event) {
	hasChoice := len(e.Choices) > 0
	isFirstChoice := hasChoice && !u.choice
	isOutput := hasOutput(e) && e.Choices[0].Finish == ""
	u.choice = u.choice || hasChoice
	u.output = u.output || isOutput
	for i := range e.Members {
		m := &e.Members[i]
		if string(m.Name) != "usage" {
			continue
		}
		switch {
		case string(e.Raw[m.Value:m.End]) == "null":
			u.null = true
		case e.UsageOnly:
			u.usageEvent = true
		case isFirstChoice && e.Usage != (sseparse.Usage{}), isOutput && e.Usage.Output.OK:
			u.running = true
		}
	}
}

// evidence says what the response shows of when its server sends usage.
func (s *Session) evidence() engines.Evidence {
	e := engines.Evidence{
		Streamed:   s.request.Stream,
		Unreadable: s.record.HasNote(note.UnreadableEncoding),
		SawNulls:   s.usage.null,
	}
	if !s.usage.watching || !s.request.Stream || s.state != streaming {
		return e
	}
	if s.showsFlag() {
		e.Shown = engines.Everything
		e.Sent = engines.Everything
		return e
	}
	asked := s.request.Gets(&s.model.Profile.Forcing, s.added)
	unaskedRunning := s.usage.running && !s.asksForRunning()
	if asked.Has(engines.Final) && (unaskedRunning || s.usage.output && !s.usage.running) {
		e.Shown = engines.RunningToAll // if it came, the form of usage is odd, and that stops the forcing
	}
	if !s.complete || s.outcomeUnknown || s.record.Outcome != accounting.OK {
		return e
	}
	gotCounts := s.record.OutputTokens != nil
	switch {
	case !asked.Has(engines.Final):
		e.Shown |= s.request.FinalUnasked()
		if s.usage.usageEvent || asked == 0 && gotCounts {
			e.Sent = s.request.FinalUnasked()
		}
	case s.usage.usageEvent && !unaskedRunning:
		e.Form = engines.UsageEvent
	case gotCounts || s.usage.null:
		e.Form = engines.OddUsage
	}
	return e
}
