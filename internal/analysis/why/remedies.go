package why

import "cmp"

// problem is what an incident calls for. One cause can have several: a queue may come from few slots or long prompts.
type problem uint8

const (
	fewSlots problem = iota
	overloaded
	longPrompts
	fewBlocks
	largeBatch
	changingPrompt
	movedTurns
	evicted
	paused
	starvedProxy
	slowEngine
	unseenCause
)

// advice is the usual remedy for a problem. An engine that has no words of its own gets the general ones.
type advice struct{ general, vllm, sglang, llamacpp, ollama string }

var remedies = [...]advice{
	fewSlots: {
		general:  "Let the engine run more requests at once if its memory allows, or add a replica.",
		vllm:     "Raise --max-num-seqs if the KV cache has room, or add a replica.",
		sglang:   "Raise --max-running-requests if the KV cache has room, or add a replica.",
		llamacpp: "Raise --parallel, and --ctx-size with it, or add a server.",
		ollama:   "Raise OLLAMA_NUM_PARALLEL, or add a server.",
	},
	overloaded: {
		general: "More came than the engine could take up. Add a replica, or limit how many requests are sent at once.",
		vllm:    "If the KV cache was full, raise --gpu-memory-utilization. Otherwise raise --max-num-seqs, or add a replica.",
		sglang:  "If the KV cache was full, raise --mem-fraction-static. Otherwise raise --max-running-requests, or add a replica.",
	},
	longPrompts: {
		general:  "Have the engine read prompts in smaller chunks, or send long prompts to an engine of their own.",
		vllm:     "Lower --max-num-batched-tokens for shorter gaps, or send long prompts to an engine of their own.",
		sglang:   "Lower --chunked-prefill-size and set --enable-mixed-chunk, or send long prompts to an engine of their own.",
		llamacpp: "Lower --batch-size for shorter gaps, or send long prompts to a server of their own.",
		ollama:   "Lower the option num_batch for shorter gaps, or send long prompts to a server of their own.",
	},
	fewBlocks: {
		general: "The KV cache ran out. Give it more memory, or run fewer requests at once.",
		vllm:    "The KV cache ran out. Raise --gpu-memory-utilization, or lower --max-num-seqs.",
		sglang:  "The KV cache ran out. Raise --mem-fraction-static or --schedule-conservativeness.",
	},
	largeBatch: {
		general:  "Add a replica, or limit the batch if a queue is better than a slower pace.",
		vllm:     "Add a replica, or lower --max-num-seqs if a queue is better than a slower pace.",
		sglang:   "Add a replica, or lower --max-running-requests if a queue is better than a slower pace.",
		llamacpp: "Add a server, or lower --parallel if a queue is better than a slower pace.",
	},
	changingPrompt: {general: "Keep the start of the prompt the same in every turn, and put what changes, such as the time, at its end."},
	movedTurns:     {general: "Route all turns of a conversation to one upstream."},
	evicted: {
		general:  "Give the prefix cache more memory, or spread the conversations over more engines.",
		vllm:     "Raise --gpu-memory-utilization, or spread the conversations over more engines.",
		sglang:   "Raise --mem-fraction-static, or set --enable-hierarchical-cache.",
		llamacpp: "Raise --cache-ram or --parallel, so that more conversations are kept.",
		ollama:   "Raise OLLAMA_NUM_PARALLEL, since each slot keeps one conversation.",
	},
	paused:       {general: "Look at the engine's log and host for that moment: throttling, swapping, garbage collection or the network."},
	starvedProxy: {general: "Give tokwire more CPU, and see whether it was stopped or throttled."},
	slowEngine:   {general: "Compare its hardware, clocks and flags with its peers', and look for other work on its host."},
	unseenCause:  {general: "Look for traffic that goes around tokwire, a model that was being loaded, or a gateway on the way."},
}

// remedy takes the name of an engine's profile.
func remedy(p problem, profile string) string {
	a := remedies[p]
	switch profile {
	case "vllm", "vllm-rs":
		return cmp.Or(a.vllm, a.general)
	case "sglang":
		return cmp.Or(a.sglang, a.general)
	case "llamacpp":
		return cmp.Or(a.llamacpp, a.general)
	case "ollama":
		return cmp.Or(a.ollama, a.general)
	}
	return a.general
}
