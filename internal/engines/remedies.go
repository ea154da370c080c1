package engines

import "cmp"

// Problem is what an incident calls for. One cause can have several: a queue may come from few slots or long prompts.
type Problem uint8

// The problems.
const (
	NoRoom         Problem = iota // requests wait until others end, for a slot or for memory
	FewSlots                      // they wait for a slot
	LittleMemory                  // they wait for memory
	Torn                          // a larger batch would cure one trouble, and a smaller one another
	Unloaded                      // requests wait while the model is loaded
	Overloaded                    // requests wait, and the records point to no setting
	BehindPrompt                  // short prompts wait while a long one is read
	LongPrompts                   // streams stall while a long prompt is read
	FewBlocks                     // streams are preempted
	LargeBatch                    // so many streams run that each is slow
	ChangingPrompt                // a turn does not begin as the turn before did
	MovedTurns                    // a turn goes to another cache than the turn before
	Unrequested                   // a turn does not ask for the cache, and must
	Expired                       // a turn comes later than its prefix is kept
	Cut                           // a turn's history has outgrown the context
	Evicted                       // a turn begins as the turn before did, and is read again
	Paused                        // the engine stands still
	StarvedProxy                  // tokwire reads late
	SlowEngine                    // an engine is slower than its peers
	UnseenCause                   // nothing in the records accounts for the loss
)

// Remedies is the advice for each problem. The tests in internal/test/e2e/advice follow it, word for word, on vLLM,
// llama-server and Ollama. What they cannot try has a comment that names its ground in the engine's source.
type Remedies map[Problem]string

// Remedy returns the engine's own advice for a problem, or else the general one.
func (p *Profile) Remedy(problem Problem) string {
	return cmp.Or(p.Remedies[problem], generalRemedies[problem])
}

// Sentences that several engines share.
const (
	mayBeEvicted        = "The records cannot tell an eviction from a prefix that was never kept. "
	routeByConversation = "Route all turns of a conversation to one engine, as a balancer does that hashes a header with the conversation's id."
	orSendApart         = " Or send long prompts to an engine of their own."
)

var generalRemedies = Remedies{
	NoRoom:       "Let the engine run more requests at once if its memory allows, or add a replica.",
	FewSlots:     "Let the engine run more requests at once if its memory allows, or add a replica.",
	LittleMemory: "Give the KV cache more memory, or add a replica.",
	Torn:         "Add a replica. Another size of batch would only trade this for a costlier problem.",
	Unloaded:     "Keep the model loaded.",
	Overloaded:   "More came than the engine could take up, and the records point to no setting. Add a replica.",
	// Smaller steps are no cure: most engines give a whole step to the prompt that they have begun.
	BehindPrompt:   "Send long prompts to an engine of their own.",
	LongPrompts:    "Send long prompts to an engine of their own.",
	FewBlocks:      "The KV cache ran out. Give it more memory, or run fewer requests at once.",
	LargeBatch:     "Add a replica, or limit the batch if a queue is better than a slower pace.",
	ChangingPrompt: "Keep the start of the prompt the same in every turn, and put what changes, such as the time, at its end.",
	MovedTurns:     routeByConversation,
	Evicted:        mayBeEvicted + "Try more memory for the prefix cache.",
	Paused:         "Look at the engine's log and host for that moment: throttling, swapping, garbage collection or the network.",
	StarvedProxy:   "Give tokwire more CPU, and see whether it was stopped or throttled.",
	SlowEngine:     "Compare its hardware, clocks and flags with its peers', and look for other work on its host.",
	UnseenCause:    "Look for traffic that goes around tokwire, a model that was being loaded, or a gateway on the way.",
}

// remediesByOwner is the advice on a cache that its reader does not run, or may not.
var remediesByOwner = map[Owner]Remedies{
	Hosted: {
		MovedTurns: "Send all turns of a conversation to one provider, region and account.",
		Expired:    "The provider sets how long a prefix is kept. Send the next turn sooner, or keep the history short.",
		Cut:        "Trim the history in the client, seldom and in large steps, so that the provider need not do so in every turn.",
		Evicted:    "The provider runs this cache, and promises no hit. If its API takes a prompt_cache_key, send one for each conversation.",
	},
	UnknownOwner: {
		Expired: "A gateway hides who runs this cache. On your own engine, keep the model loaded. With a provider, ask for a longer ttl.",
		Evicted: mayBeEvicted + "Nor do they show who runs this cache. On your own engine, try a larger prefix cache. " +
			"With a provider, send the cache marker or key that its API takes.",
	},
}
