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
}
