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
}
