package present

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// Sheet is what the dialog shows of a request or a conversation.
type Sheet struct {
	Title     string             `json:"title"`
	Missing   string             `json:"missing,omitempty"` // why there is nothing else
	Origin    string             `json:"origin,omitempty"`
	Parts     []Piece            `json:"parts,omitempty"`
	Text      string             `json:"text,omitempty"`
	Culprits  []string           `json:"culprits,omitempty"`
	Links     []Link             `json:"links,omitempty"`
	Bar       *Bar               `json:"bar,omitempty"`
	Curves    []analysis.Curve   `json:"curves,omitempty"`
	Remark    string             `json:"remark,omitempty"`
	Sentences []string           `json:"sentences,omitempty"`
	Facts     [][2]string        `json:"facts,omitempty"`
	Table     *Section           `json:"table,omitempty"`
	Record    *accounting.Record `json:"record,omitempty"` // without its arrivals
}

func (s *Sheet) fact(name, value string) {
	if value != absent && value != "" {
		s.Facts = append(s.Facts, [2]string{name, value})
	}
}

func (r Request) heading() *Sheet {
	s := &Sheet{Title: cmp.Or(history.Clip(r.ID), "A request with no id")}
	s.Origin = joined(history.Replica(r.Record), r.Engine, r.Model, r.API, labels(r.Labels, r.Tags))
	if history.HasTime(r.Record) {
		s.Origin = joined(s.Origin, Stamp(time.DateTime+" UTC").of(r.Time))
	}
	return s
}

// Sheet draws the arrivals with about this many points.
func (r Request) Sheet(points int) *Sheet {
	arrivals := analysis.ReadArrivals(r.Record, points)
	s := r.heading()
	s.Parts = partPieces(r.Why.PartsMs, func(ms float64) string { return duration(&ms) })
	s.Text = NewAccount(r.Why).Text
	s.Culprits = named(r.Why.Culprits)
	s.Curves = arrivals.Curves
	s.Bar = new(r.Bar())
	if i := slices.IndexFunc(s.Bar.Phases, func(p analysis.Phase) bool { return p.Kind == analysis.PhaseTokens }); i >= 0 {
		s.Bar.Phases = slices.Insert(s.Bar.Phases, i+1, arrivals.Bursts...) // under the stalls
	}
	if r.TTFTMs != nil && s.Curves == nil {
		s.Remark = "Single tokens are drawn only for records made with --arrivals."
	}
	if history.HasTime(r.Record) {
		s.Links = []Link{{"Show it on its engine's clock", around(r.Time, history.End(r.Record), history.Replica(r.Record))}}
		s.Links[0].Choices["view"] = "clock"
	}
	if r.Conversation != "" {
		s.Links = append(s.Links, Link{fmt.Sprint("Turn ", r.Turn, " of its conversation"), Choices{"conversation": r.Conversation}})
	}

	s.Sentences = []string{
		r.silence(), r.endingSentence(), explain.CacheMiss(r.Record), explain.Disagreement(r.Record), r.unaccounted(), r.stalls(),
	}
	s.Sentences = append(s.Sentences, arrivalSentences(arrivals)...)
	meanings := note.Meanings()
	for _, code := range r.Notes {
		s.Sentences = append(s.Sentences, cmp.Or(meanings[code], code))
	}
	s.Sentences = slices.DeleteFunc(s.Sentences, func(sentence string) bool { return sentence == "" })
	r.addFacts(s)

	s.Record = new(*r.Record)
	s.Record.ID = history.Clip(r.ID)
	s.Record.Model = history.Clip(r.Model)
	s.Record.Arrivals = nil
	return s
}

func (r Request) addFacts(s *Sheet) {
	s.fact("Ending", r.ending())
	s.fact("Status", r.status())
	s.fact("TTFT", r.ttft())
	if r.FirstContentMs != nil && *r.FirstContentMs != analysis.OrZero(r.TTFTMs) {
		s.fact("First content", duration(r.FirstContentMs))
	}
	s.fact("Decode", r.decodeRate(tokenRate))
	s.fact("Max gap", duration(r.MaxGapMs))
	s.fact("Final gap", duration(explain.FinalGapMs(r.Record)))
	s.fact("Duration", duration(r.DurationMs))
	s.fact("Prompt tokens", tokens(asFloat(r.PromptTokens)))
	s.fact("Cached tokens", tokens(asFloat(r.CachedTokens)))
	s.fact("Output tokens", tokens(asFloat(r.OutputTokens)))
	s.fact("Reasoning tokens", tokens(asFloat(r.ReasoningTokens)))
	s.fact("Decode time", duration(r.DecodeMs))
	if r.Claimed != nil {
		s.fact("Claimed decode", duration(r.Claimed.DecodeMs))
	}
	s.fact("Audit", r.Verdict)
	s.fact("Attribution", r.Attribution)
	if r.InFlight > 0 {
		s.fact("In flight at start", whole(r.InFlight))
	}
	s.fact("Before sending", duration(r.ProxyMs))
	s.fact("In the client before", duration(r.IdleMs))
}

// silence describes the wait in which the request ended, if there was one. It comes before the ending, which it often caused.
func (r Request) silence() string {
	if ms := explain.LeastTTFTMs(r.Record); ms != nil {
		return "No token had come after " + duration(ms) + ", so the TTFT would have been at least that."
	}
	if ms := explain.FinalStallMs(r.Record); ms != nil {
		return "After its last token, the stream was silent for " + duration(ms) + "."
	}
	return ""
}

func (r Request) endingSentence() string {
	switch r.Outcome {
	case accounting.HTTPError:
		return fmt.Sprintf("The engine answered with status %d.", r.Status)
	case accounting.StreamError:
		return "The engine started to answer, then sent an error inside the response."
	case accounting.Truncated:
		return "The response stopped before its protocol's ending."
	case accounting.Cancelled:
		return "The client left before the response ended."
	case accounting.Unreachable:
		return "No response came from the engine."
	case accounting.Timeout:
		return "The engine took longer than the configured timeout."
	}
	switch {
	case r.HasNote(note.Background), r.HasNote(note.Buffered):
		return "" // the note's own sentence gives the true reason for what is missing
	case !r.Stream:
		return "The response was not streamed, so it has only a duration and counts."
	case r.Attribution == accounting.Estimated:
		return "The engine did not count every event, so the times of single tokens are estimated."
	}
	return ""
}

// unaccounted describes the part of the TTFT that the engine does not claim, if it is large enough to matter.
func (r Request) unaccounted() string {
	if r.UnaccountedMs == nil || r.TTFTMs == nil || *r.UnaccountedMs < max(explain.NoticeableMs, *r.TTFTMs/4) {
		return ""
	}
	return "The engine does not account for " + duration(r.UnaccountedMs) + " of the wait for the first token. That is usually its queue."
}

func (r Request) stalls() string {
	if len(r.Stalls) == 0 {
		return ""
	}
	worst := slices.MaxFunc(r.Stalls, func(a, b accounting.Stall) int { return cmp.Compare(a.LostMs, b.LostMs) })
	return "Its costliest stall lasted " + duration(new(worst.EndMs-worst.StartMs)) + ", from " + duration(&worst.StartMs) + " into the request."
}

func arrivalSentences(a analysis.Arrivals) (all []string) {
	if a.HiddenTokens > 1 {
		all = append(all, whole(a.HiddenTokens)+" tokens were hidden: they came before the first content, as reasoning does.")
	}
	if a.BurstCount > 0 {
		all = append(all, fmt.Sprintf("Tokens came in %s of up to %d. Speculative decoding does that, or a parser or a buffer that holds text back.",
			plural(a.BurstCount, "burst"), a.LargestBurst))
	}
	return all
}
