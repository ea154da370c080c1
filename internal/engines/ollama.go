package engines

import (
	"regexp"

	"github.com/tokwire/tokwire/sseparse"
)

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
	DrawnIDs:           regexp.MustCompile(`^(chat)?cmpl-\d{1,3}$`),
	Hints: Hints{
		NoCache:   "Only newer releases of Ollama report their cache.",
		Timings:   "Only on /api/chat and /api/generate.",
		NoTimings: "Only on /api/chat and /api/generate.",
		TimedAPI:  sseparse.OllamaChat,
	},
	Schedule: Schedule{FixedSlots: true, ClaimsLoading: true, HidesCacheHits: true},
	// Another num_ctx loads the model anew.
	Cache: &Cache{LargestStep: 1, Unloads: true, Cuts: true, Settings: withTemplateSettings("think", "num_ctx")},
	Remedies: Remedies{
		// Ollama sets the variable back to 1 for some families (server/sched.go), and its MLX runner has one slot.
		FewSlots: "Raise OLLAMA_NUM_PARALLEL if there is memory for a whole context in each slot. Some models ignore it, " +
			"such as Qwen3.5 and those run by MLX, and the records cannot tell which. For those, add a replica.",
		Unloaded: "Raise OLLAMA_KEEP_ALIVE, or set it to -1 to keep the model loaded for good.",
		// As a request's option it reloads the model, and OpenAI's routes drop it. Some models must have a whole image in one batch.
		LongPrompts: "If the model gets no images, lower num_batch in its Modelfile. That shortens each gap, but not their sum." + orSendApart,
		Expired:     "The model had been unloaded. Raise OLLAMA_KEEP_ALIVE above the longest pause between turns.",
		Cut: "Ollama dropped the oldest messages, so the model never saw them. If memory allows, raise OLLAMA_CONTEXT_LENGTH, " +
			"or num_ctx if the Modelfile or the request sets that.",
		// The releases that report their cache run llama-server, and pass their environment on to it (llm/llama_server.go).
		Evicted: mayBeEvicted + "Try raising LLAMA_ARG_CACHE_RAM, in MiB, if the host has memory to spare.",
	},
}
