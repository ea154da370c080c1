package measure

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/sseparse"
)

// describeRequest tells the meter what is known of the request.
func (s *Session) describeRequest() {
	s.record.RequestChoices = max(s.request.Choices, 0)
	s.meter.Options = accounting.Options{
		ChoicesPerPrompt: s.request.Choices,
		SingleChoice:     s.request.HasOneChoice(),
		MaxArrivals:      s.upstream.core.cfg.MaxArrivals,
	}
}

// describeEngine tells the meter what is known of the engine.
func (s *Session) describeEngine() {
	s.model.Profile.Describe(s.request.API, &s.meter.Options)
	// llama.cpp opens a response of these APIs with its first report of progress, long before the first token.
	if s.request.WantsProgress && s.request.API != sseparse.Chat {
		s.meter.Options.OpeningMarksFirstToken = false
	}
}

// account takes one decoded event.
func (s *Session) account(e *sseparse.Event) {
	switch e.Kind {
	case sseparse.Data:
		s.dataEvents++
		s.identify(e)
		s.reserveForArrival()
		if s.usage.watching {
			s.watchUsage(e)
		}
	case sseparse.Oversize:
		s.dataEvents++
		s.outcomeUnknown = true
	case sseparse.Malformed:
		s.dataEvents++
		s.malformed = true
	case sseparse.Comment, sseparse.Tail:
	}
	if s.state == buffered || s.resumed {
		s.meter.AddWhole(e)
		return
	}
	s.meter.Add(s.wire.at, e)
	if hasOutput(e) {
		s.wire.outputs++
		// The choices of one request step together, so only one is searched for bursts.
		if e.Choices[0].Index == 0 || s.meter.Options.SingleChoice {
			s.bursts.addOutput(s.wire.at)
		}
	}
	if e.Claim.DecodeTokens.OK {
		s.bursts.addTimings(e.Speculative)
	}
}

func hasOutput(e *sseparse.Event) bool { return len(e.Choices) > 0 && e.Choices[0].Size > 0 }
