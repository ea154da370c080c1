package engines

// LlamaCPP is llama.cpp's llama-server. Its timings hold the counts, so include_usage is never needed.
var LlamaCPP = &Profile{
	Name: "llamacpp",
	Signs: Signs{
		Owner:   "llamacpp",
		Headers: []HeaderSign{{Name: "server", Value: "llama.cpp", Everywhere: true}},
	},
	Forcing: Forcing{
		Adds:         Timings,
		Honours:      Final | Timings,
		MovesTimings: true,
	},
	ClosesAfterStream:   true,
	OpeningIsFirstToken: true,
	OneTokenPerEvent:    true,
	UsagePerChoice:      true,
	Schedule:            Schedule{SlotsFlag: "--parallel", StepFlag: "--batch-size", FixedSlots: true},
	Counters: &Counters{
		Prefix:        "llamacpp:",
		Uncached:      []string{"prompt_tokens_total"},
		Cached:        []string{"prompt_tokens_cached_total"},
		Output:        []string{"tokens_predicted_total"},
		DecodeSeconds: []string{"tokens_predicted_seconds_total"},
		Busy:          []string{"requests_processing", "requests_deferred"},
		SixDigits:     true,
		Remark:        "llama.cpp has no request count or TTFT, and only its newer builds count cached prompt tokens.",
	},
	Cache: &Cache{LargestStep: 1, Settings: withTemplateSettings("lora")},
	Remedies: Remedies{
		FewSlots: "If memory allows, raise --parallel and --ctx-size by the same factor" + llamaKeepContext + " Or add a replica.",
		// A batch below --ubatch-size shrinks that too, and some models must have a whole image or input in one.
		LongPrompts: "Lower --batch-size to that of --ubatch-size, which is 512 by default. That shortens each gap, but not their sum." + orSendApart,
		LargeBatch:  "Add a replica. Or, if a queue is better than a slower pace, lower --parallel" + llamaKeepContext,
		Unrequested: `Leave "cache_prompt": false out of the requests.`,
		Evicted:     mayBeEvicted + "Try raising --cache-ram if the host has memory to spare.",
	},
}

// llamaKeepContext goes with any advice on --parallel. Slots share one context only while their number is automatic.
const llamaKeepContext = ", and set --kv-unified, or else the context is divided among the slots and long prompts fail."
