package engines

import (
	"bytes"

	"github.com/tokwire/tokwire/sseparse"
)

const (
	vllmName     = "vllm"
	vllmRustName = "vllm-rs"
	// vllmFingerprint is how vLLM's system_fingerprint begins.
	vllmFingerprint = `"vllm-`
	vllmCacheHint   = "Start vLLM with --enable-prompt-tokens-details."
)

// VLLM is vLLM's API server.
var VLLM = &Profile{
	Name:  vllmName,
	Signs: Signs{Owner: "vllm", Event: isVLLMEvent},
	Forcing: Forcing{
		Adds:              Final | Running,
		Honours:           Final | Running,
		Defaults:          Final,
		RunningNeedsFinal: true,
		MovesFingerprint:  `"`, // any
		WritesNull:        vllmWritesNull,
	},
	RoleIsFirstToken: true,
	Hints: Hints{
		NoCache:   vllmCacheHint,
		NoTimings: "Newer vLLM has --enable-per-request-metrics.",
	},
}

// vllmRust is vLLM's Rust front end. Asked for a running count, it merges the deltas of a step into one event,
// which cannot be undone. So only final usage is added.
var vllmRust = &Profile{
	Name: vllmRustName,
	Signs: Signs{
		Owner: "vllm-frontend-rs",
		// Its events have no sign of their own, but must not pass for those of the Python server.
		Event: func(current *Profile, e *sseparse.Event) bool {
			return current.Name == vllmRustName && isVLLMEvent(current, e)
		},
	},
	Forcing:          Forcing{Adds: Final, Honours: Final | Running, RunningNeedsFinal: true},
	RoleIsFirstToken: true,
	Hints:            Hints{NoCache: vllmCacheHint},
}

func isVLLMEvent(current *Profile, e *sseparse.Event) bool {
	if bytes.HasPrefix(member(e, "system_fingerprint"), []byte(vllmFingerprint)) || member(e, "prompt_token_ids") != nil {
		return true
	}
	// TensorRT-LLM has these two as well, so they do not overrule another engine's name.
	undecided := current == Generic || current.Name == vllmName
	return undecided && hasKey(e, `"stop_reason":`) && hasKey(e, `"token_ids":`)
}

// vllmWritesNull knows the builds that write every field of a completions event: they do so inside its usage too.
func vllmWritesNull(api sseparse.API, _ *sseparse.Event, usage []byte, _ bool) bool {
	return api == sseparse.Completions && bytes.Contains(usage, []byte(`"prompt_tokens_details":null`))
}
