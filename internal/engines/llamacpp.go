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
	Schedule:            Schedule{FixedSlots: true},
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
	Remedies: Remedies{
		FewSlots:    "Raise --parallel, and --ctx-size with it, or add a server.",
		LongPrompts: "Lower --batch-size for shorter gaps, or send long prompts to a server of their own.",
		LargeBatch:  "Add a server, or lower --parallel if a queue is better than a slower pace.",
		Evicted:     "Raise --cache-ram or --parallel, so that more conversations are kept.",
	},
}
