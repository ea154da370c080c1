package engines

import "github.com/tokwire/tokwire/sseparse"

// Ollama has no running count.
var Ollama = &Profile{
	Name: "ollama",
	Signs: Signs{
		VersionRoute: "/api/version",
		APIs:         []sseparse.API{sseparse.OllamaChat, sseparse.OllamaGenerate, sseparse.OllamaEmbed},
		Event: func(_ *Profile, e *sseparse.Event) bool {
			return string(member(e, "system_fingerprint")) == `"fp_ollama"`
		},
	},
	Forcing: Forcing{
		Adds:          Final,
		Honours:       Final,
		FinalMarksAll: true,
		FoldsKeys:     true,
	},
	OneTokenPerEvent:   true,
	GuessesUsage:       true,
	ZeroCacheIsUnknown: true,
	ClaimsComputeOnly:  true,
	Hints: Hints{
		NoCache:   "Only newer releases of Ollama report their cache.",
		Timings:   "Only on /api/chat and /api/generate.",
		NoTimings: "Only on /api/chat and /api/generate.",
		TimedAPI:  sseparse.OllamaChat,
	},
	Schedule: Schedule{FixedSlots: true, HidesCacheHits: true},
	Remedies: Remedies{
		FewSlots:    "Raise OLLAMA_NUM_PARALLEL, or add a server.",
		LongPrompts: "Lower the option num_batch for shorter gaps, or send long prompts to a server of their own.",
		Evicted:     "Raise OLLAMA_NUM_PARALLEL, since each slot keeps one conversation.",
	},
}
