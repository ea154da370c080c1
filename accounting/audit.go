package accounting

import (
	"math"

	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/sseparse"
)

// How far a claim may be from the wire.
// A decode time must be within the largest of the first three, of (tokens - 1) × TPOT.
const (
	slackShare  = 0.10 // of the time on the wire
	slackTokens = 2    // tokens' time
	slackMs     = 5
	slackFactor = 2    // where attribution is estimated
	slackRate   = 0.05 // of the engine's own count
	// slackCompute is how far short a claim may fall that leaves out the time between steps.
	// On a busy machine Ollama's fall short by up to 21%.
	slackCompute = 0.30
	// slackDistantMs is how far the Internet may stretch or squeeze a stream: about one packet that is sent again.
	slackDistantMs = 250
)

// audited is the result for one claim.
type audited struct {
	figures     *figures
	tokens      sseparse.Maybe[int]
	expected    sseparse.Maybe[float64]
	unaccounted sseparse.Maybe[float64]
	networkMs   float64 // how much of a difference in the stream's length the network may explain
	bracketed   bool    // the claimed total was held against both a least and a greatest time
	findings    []string
}

// audit checks each choice's claim, and records the first that has a finding, or else the first.
func (m *Meter) audit(r *Record) {
	// A broken-off answer may end between a claim and its tokens. Back-pressure and buffers delay the wire.
	checkable := r.Outcome == OK
	timed := checkable && !r.HasNote(note.SlowClient) && !r.HasNote(note.Buffered)
	var shown audited
	consider := func(f *figures, c *choice) {
		if f.claim == (sseparse.Claim{}) || len(shown.findings) > 0 {
			return
		}
		a := audited{figures: f, tokens: f.claim.DecodeTokens.Or(f.usage.Output)}
		if m.Options.Distant {
			a.networkMs = slackDistantMs
		}
		if timed && c != nil {
			a.checkDecodeTime(c, m.Options.ClaimsComputeOnly)
		}
		if checkable {
			a.checkOwnRate(r.FinishReason)
		}
		if timed && c != nil {
			a.checkPromptTime(c)
		}
		if timed && !a.expected.OK {
			a.checkTotalTime(r)
		}
		if checkable {
			a.checkTokenCount()
		}
		if shown.figures == nil || len(a.findings) > 0 {
			shown = a
		}
	}
	for i := range m.choices {
		consider(&m.choices[i].figures, &m.choices[i])
	}
	consider(&m.total, nil)

	if shown.figures != nil {
		shown.write(r)
	} else if checkable {
		r.Verdict = Unchecked
	}
}

func (a *audited) checkDecodeTime(c *choice, computeOnly bool) {
	claimed := a.figures.claim.DecodeMs
	samples, span := c.decoding()
	if !claimed.OK || a.tokens.V < 2 || samples == 0 {
		return
	}
	perToken := ms(span) / float64(samples)
	expected := float64(a.tokens.V-1) * perToken
	// The engine's clock starts after its first step, and with speculation that may have made all of the first arrival.
	closerToSpan := math.Abs(claimed.V-ms(span)) < math.Abs(claimed.V-expected)
	if closerToSpan && !c.estimated && c.firstArrivalMayBeOneStep() {
		expected = ms(span)
	}
	a.expected = some(round(expected))
	share := slackShare
	if computeOnly && claimed.V < expected {
		share = slackCompute
	}
	off := math.Abs(claimed.V-expected) > max(share*expected, slackTokens*perToken, slackMs, a.networkMs)
	if c.estimated {
		farOff := claimed.V > slackFactor*expected || claimed.V < expected/slackFactor
		off = off && farOff
	}
	a.report(note.DecodeTime, off)
}

// firstArrivalMayBeOneStep reports whether the first arrival has several tokens, and no more than most later ones.
func (c *choice) firstArrivalMayBeOneStep() bool {
	first, later := c.arrivals[0], c.arrivals[1:]
	asLarge := 0
	for _, a := range later {
		if a.tokens >= first.tokens {
			asLarge++
		}
	}
	return first.tokens > 1 && 2*asLarge >= len(later)
}

// checkOwnRate accepts n and n - 1 tokens over the time, since engines differ in that, and so do their releases.
// After a stop it accepts n + 1 too: Strata takes one more step before it sees a stop string.
func (a *audited) checkOwnRate(finishReason string) {
	claim := &a.figures.claim
	if !claim.DecodeTPS.OK || claim.DecodeMs.V <= 0 || a.tokens.V < 2 {
		return
	}
	implied := claim.DecodeTPS.V * claim.DecodeMs.V / 1000
	near := func(n int) bool { return math.Abs(implied-float64(n)) <= slackRate*float64(n) }
	oneStepMore := finishReason == sseparse.FinishStop && near(a.tokens.V+1)
	agrees := near(a.tokens.V) || near(a.tokens.V-1) || oneStepMore
	a.report(note.OwnRate, !agrees)
}

// checkTotalTime is for claims whose decode time cannot be checked. The engine's work on a request takes no longer
// than the whole exchange, and no less than its tokens took to come.
func (a *audited) checkTotalTime(r *Record) {
	claimed := a.figures.claim.TotalMs
	if !claimed.OK || r.DurationMs == nil || *r.DurationMs == 0 {
		return
	}
	exceeds := func(x, y float64) bool { return x-y > max(slackShare*min(x, y), slackMs) }
	tooLong := exceeds(claimed.V, *r.DurationMs)
	a.bracketed = r.DecodeMs != nil
	tooShort := a.bracketed && exceeds(*r.DecodeMs-a.networkMs, claimed.V)
	a.report(note.TotalTime, tooLong || tooShort)
}

func (a *audited) checkPromptTime(c *choice) {
	claim := &a.figures.claim
	first := c.firstToken()
	if !claim.PromptMs.OK || !first.OK {
		return
	}
	ttft := ms(first.V)
	rest := ttft - claim.QueueMs.V - claim.PromptMs.V
	a.unaccounted = some(round(rest))
	a.report(note.PromptTime, -rest > max(slackShare*ttft, slackMs))
}

func (a *audited) checkTokenCount() {
	differ := func(x, y sseparse.Maybe[int]) bool { return x.OK && y.OK && x.V != y.V }
	claim, usage := &a.figures.claim, &a.figures.usage
	a.report(note.TokenCount, differ(claim.DecodeTokens, usage.Output) || differ(claim.PromptTokens, usage.Prompt))
}

// report adds the finding if it was found.
func (a *audited) report(finding string, found bool) {
	if found {
		a.findings = append(a.findings, finding)
	}
}

func (a *audited) write(r *Record) {
	claim := &a.figures.claim
	rounded := func(v sseparse.Maybe[float64]) *float64 {
		v.V = round(v.V)
		return pointer(v)
	}
	r.Claimed = &Claimed{
		QueueMs: rounded(claim.QueueMs), PromptMs: rounded(claim.PromptMs), DecodeMs: rounded(claim.DecodeMs),
		DecodeTPS: rounded(claim.DecodeTPS), TotalMs: rounded(claim.TotalMs),
		DecodeTokens: pointer(a.tokens), PromptTokens: pointer(claim.PromptTokens),
	}
	r.ExpectedDecodeMs = pointer(a.expected)
	r.UnaccountedMs = pointer(a.unaccounted)
	r.Findings = a.findings
	switch {
	case len(a.findings) > 0:
		r.Verdict = Disagrees
	case a.expected.OK, a.bracketed:
		r.Verdict = Agrees
	default:
		r.Verdict = Unchecked
	}
}
