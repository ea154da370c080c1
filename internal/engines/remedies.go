package engines

import "cmp"

// Problem is what an incident calls for. One cause can have several: a queue may come from few slots or long prompts.
type Problem uint8

// The problems.
const (
	FewSlots       Problem = iota // requests wait, and the same number always runs
	Overloaded                    // requests wait for room, and the records do not show which limit was met
	LongPrompts                   // a long prompt holds up the others
	FewBlocks                     // streams are preempted
	LargeBatch                    // so many streams run that each is slow
	ChangingPrompt                // a turn does not begin as the turn before did
	MovedTurns                    // a turn goes to another upstream than the turn before
	Evicted                       // a turn begins as the turn before did, and is read again
	Paused                        // the engine stands still
	StarvedProxy                  // tokwire reads late
	SlowEngine                    // an engine is slower than its peers
	UnseenCause                   // nothing in the records accounts for the loss
)

// Remedies is the advice for each problem.
type Remedies map[Problem]string

// Remedy returns the engine's own advice for a problem, or else the general one.
func (p *Profile) Remedy(problem Problem) string {
	return cmp.Or(p.Remedies[problem], generalRemedies[problem])
}

var generalRemedies = Remedies{
	FewSlots:       "Let the engine run more requests at once if its memory allows, or add a replica.",
	Overloaded:     "More came than the engine could take up. Add a replica, or limit how many requests are sent at once.",
	LongPrompts:    "Have the engine read prompts in smaller chunks, or send long prompts to an engine of their own.",
	FewBlocks:      "The KV cache ran out. Give it more memory, or run fewer requests at once.",
	LargeBatch:     "Add a replica, or limit the batch if a queue is better than a slower pace.",
	ChangingPrompt: "Keep the start of the prompt the same in every turn, and put what changes, such as the time, at its end.",
	MovedTurns:     "Route all turns of a conversation to one upstream.",
	Evicted:        "Give the prefix cache more memory, or spread the conversations over more engines.",
	Paused:         "Look at the engine's log and host for that moment: throttling, swapping, garbage collection or the network.",
	StarvedProxy:   "Give tokwire more CPU, and see whether it was stopped or throttled.",
	SlowEngine:     "Compare its hardware, clocks and flags with its peers', and look for other work on its host.",
	UnseenCause:    "Look for traffic that goes around tokwire, a model that was being loaded, or a gateway on the way.",
}
