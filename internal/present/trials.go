package present

import (
	"fmt"
	"math"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
)

// Trial is a remedy as the model plays it, with its words.
type Trial struct {
	*plan.Trial
	Text string `json:"text"` // its value, its gain and its cost
}

// AddTrial gives a problem's remedy its figures. A setting that would not help is no longer advised.
func (p *Problem) AddTrial(advice plan.Advice) {
	if advice.Useless != nil {
		more := map[plan.Lever]string{plan.MoreSlots: "More slots", plan.MoreCache: "A larger KV cache"}[advice.Useless.Lever]
		p.Remedy = more + " would only move the wait. Add a replica."
	}
	if t := advice.Helpful; t != nil {
		p.Trial = &Trial{t, trialWords(t, p.Worst.Evidence.Engine.Profile)}
	}
}

// roughDuration has no more digits than a prediction deserves.
func roughDuration(ms float64) string {
	if ms >= 10_000 && ms < 1000_000 {
		return decimals(ms/1000, 0) + " s"
	}
	return longDuration(ms)
}

func trialWords(t *plan.Trial, profile *engines.Profile) string {
	value := "A second replica"
	switch {
	case t.Lever == plan.MoreCache:
		value = "A KV cache of " + whole(t.Change.CacheTokens) + " tokens"
	case t.Lever == plan.MoreSlots && profile.Schedule.SlotsFlag != "":
		value = fmt.Sprintf("%s %d", profile.Schedule.SlotsFlag, t.Change.Slots)
	case t.Lever == plan.MoreSlots:
		value = "Running " + plural(t.Change.Slots, "request") + " at once"
	}
	either := func(ms float64, ifMore, ifLess string, show func(float64) string) string {
		if ms < 0 {
			return fmt.Sprintf(ifLess, show(math.Abs(ms)))
		}
		return fmt.Sprintf(ifMore, show(ms))
	}
	text := fmt.Sprintf("%s would %s the %s that this engine's requests waited for a first token, and in all they would take %s.",
		value, either(t.WaitSavedMs, "save about %s of", "add about %s to", roughDuration), roughDuration(t.WaitMs), either(t.SavedMs, "%s less", "%s more", roughDuration))
	text += fmt.Sprintf(" It would %s TPOT p50, and %s its p99.",
		either(t.TPOTAddedMs, "add %s to", "take %s off", explain.Duration), either(t.TPOTP99AddedMs, "add %s to", "take %s off", explain.Duration))
	if t.Assumed.CacheTokens > 0 {
		text += " The KV cache must hold " + whole(t.Assumed.CacheTokens) + " tokens for that."
	}
	if t.Assumed.Slots > 0 {
		text += " The engine must run " + plural(t.Assumed.Slots, "request") + " at once for that."
	}
	return text
}
