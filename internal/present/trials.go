package present

import (
	"fmt"
	"math"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/explain"
)

// Trial is a remedy as the model plays it, with its words.
type Trial struct {
	*plan.Trial
	Text string `json:"text"` // its value, its gain and its cost
}

// AddTrials gives the remedies their figures. One that would not help is no longer advised.
func AddTrials(problems []Problem, advise func(why.Evidence) plan.Advice) {
	for i := range problems {
		p := &problems[i]
		advice := advise(p.Worst.Evidence)
		if advice.Useless != nil {
			p.Remedy = insteadOf(advice.Useless.Lever, advice.Helpful != nil, p.Remedy)
		}
		if t := advice.Helpful; t != nil {
			p.Trial = &Trial{t, trialWords(t, p.Worst.Evidence.Engine.Profile.Schedule)}
		}
	}
}

func insteadOf(useless plan.Lever, replicaHelps bool, remedy string) string {
	var words, otherwise string
	switch useless {
	case plan.MoreSlots:
		words = "More slots would only move the wait."
	case plan.MoreCache:
		words = "A larger KV cache would save little."
	case plan.SmallerChunks, plan.SmallerSteps:
		words, otherwise = "Reading prompts in smaller parts would gain little, or cost more than it gains.", "Send long prompts to an engine of their own."
	case plan.MoreReplicas:
		words = "Another replica would save little."
	case plan.SteadyPrompts:
		return remedy // It costs the engine nothing, however little it saves.
	}
	if replicaHelps {
		otherwise = "Add a replica."
	}
	return sentences(words, otherwise)
}

// roughDuration has no more digits than a prediction deserves.
func roughDuration(ms float64) string {
	if ms >= 10_000 && ms < 1000_000 {
		return decimals(ms/1000, 0) + " s"
	}
	return longDuration(ms)
}

func trialValue(t *plan.Trial, s engines.Schedule) string {
	switch t.Lever {
	case plan.MoreSlots:
		if s.SlotsFlag == "" {
			return "Running " + plural(t.Change.Slots, "request") + " at once"
		}
		return fmt.Sprintf("%s %d", s.SlotsFlag, t.Change.Slots)
	case plan.MoreCache:
		return "A KV cache of " + whole(t.Change.CacheTokens) + " tokens"
	case plan.SmallerChunks:
		return fmt.Sprintf("%s %d", s.ChunkFlag, t.Change.ChunkTokens)
	case plan.SmallerSteps:
		return fmt.Sprintf("%s %d", s.StepFlag, t.Change.StepTokens)
	case plan.SteadyPrompts:
		return "Prompts that keep their start"
	}
	return "A second replica"
}

// either words a time by its sign.
func either(ms float64, ifMore, ifLess string, show func(float64) string) string {
	if ms < 0 {
		return fmt.Sprintf(ifLess, show(math.Abs(ms)))
	}
	return fmt.Sprintf(ifMore, show(ms))
}

func paceChange(addedMs float64) string {
	const leastShownMs = 0.05
	if math.Abs(addedMs) < leastShownMs {
		return "not change"
	}
	return either(addedMs, "add %s to", "take %s off", explain.Duration)
}

func trialWords(t *plan.Trial, s engines.Schedule) string {
	saves := fmt.Sprintf("save about %s of the %s that ", roughDuration(t.GainMs), roughDuration(t.AimMs))
	gain := map[plan.Aim]string{
		plan.Wait:      saves + "this engine's requests waited for a first token",
		plan.ShortWait: saves + "prompts of up to " + whole(t.ShortTokens) + " new tokens waited for a first token",
		plan.Duration:  saves + "this engine's requests took",
		plan.Gap:       fmt.Sprintf("cut the p99 of a stream's longest gap from %s to about %s", roughDuration(t.AimMs), roughDuration(t.AimMs-t.GainMs)),
	}[t.Aim]
	var inAll string
	if t.Aim != plan.Duration {
		inAll = ", and in all the requests would take " + either(t.SavedMs, "%s less", "%s more", roughDuration)
	}
	text := fmt.Sprintf("%s would %s%s. It would %s TPOT p50, and %s its p99.", trialValue(t, s), gain, inAll, paceChange(t.TPOTAddedMs), paceChange(t.TPOTP99AddedMs))
	if t.Assumed.CacheTokens > 0 {
		text += " The KV cache must hold " + whole(t.Assumed.CacheTokens) + " tokens for that."
	}
	if t.Assumed.Slots > 0 {
		text += " The engine must run " + plural(t.Assumed.Slots, "request") + " at once for that."
	}
	return text
}
