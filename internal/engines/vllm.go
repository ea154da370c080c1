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
	vllmCacheFlag   = "--enable-prompt-tokens-details"
	vllmCacheHint   = "Start vLLM with " + vllmCacheFlag + "."
)

// VLLM is vLLM's API server.
var VLLM = &Profile{
	Name:  vllmName,
	Signs: Signs{Owner: "vllm", SettingsRoutes: []string{"/version"}, Event: isVLLMEvent},
	Forcing: Forcing{
		Adds:              Final | Running,
		Honours:           Final | Running,
		Defaults:          Final,
		Unasked:           vllmUnasked,
		RunningShowsFlag:  true,
		RunningNeedsFinal: true,
		MovesFingerprint:  `"`, // any
		WritesNull:        vllmWritesNull,
	},
	RoleIsFirstToken: true,
	Hints: Hints{
		NoCache:   vllmCacheHint,
		NoTimings: "Newer vLLM has --enable-per-request-metrics.", // vllm/entrypoints declares it, off by default
	},
	Schedule: Schedule{
		SlotsFlag: "--max-num-seqs", StepFlag: "--max-num-batched-tokens", ChunkFlag: "--long-prefill-token-threshold",
		HeadersWhenQueued: true,
	},
	Counters: &vllmCounters,
	Remedies: vllmRemedies,
	Cache:    vllmCache,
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
	Provider:         vllmName,
	Remedies:         vllmRemedies,
	Cache:            vllmCache,
}

var vllmCounters = Counters{
	Prefix:          "vllm:",
	Requests:        []string{"request_success_total"},
	Prompt:          []string{"prompt_tokens_total"},
	Output:          []string{"generation_tokens_total"},
	Cached:          []string{"prompt_tokens_cached_total"}, // includes hits in an external cache, as responses do
	Hits:            []string{"prefix_cache_hits_total", "gpu_prefix_cache_hits_total"},
	Lookups:         []string{"prefix_cache_queries_total", "gpu_prefix_cache_queries_total"},
	TTFT:            []string{"time_to_first_token_seconds"},
	ITL:             []string{"inter_token_latency_seconds", "time_per_output_token_seconds"},
	Busy:            []string{"num_requests_running", "num_requests_waiting"},
	ITLPerStep:      true,
	RecountsLookups: true,
	CacheFlag:       vllmCacheFlag,
	Remark:          "vLLM starts its TTFT clock after it has parsed and tokenised the request.",
}

// vllmCapPrompts leaves room in every step for others. A lower --max-num-batched-tokens would not, and makes the queue
// longer. vLLM refuses to start a hybrid model with a threshold below its block size (vllm/config/vllm.py).
const vllmCapPrompts = "Set --long-prefill-token-threshold to a quarter of --max-num-batched-tokens, or to the block size if that is more. " +
	"Others then get a turn sooner, and a long prompt takes longer." + orSendApart

// The KV cache gets what --gpu-memory-utilization leaves after the model (vllm/v1/worker/gpu_worker.py).
// vllmCache has blocks of 16 tokens by default. A hybrid model's are as large as its state, from 528 tokens to some
// thousands. With EAGLE or MTP the last block that matches is given up (v1/core/single_type_kv_cache_manager.py).
var vllmCache = &Cache{LargestStep: 4352, GivesUpStep: true, Settings: withTemplateSettings("cache_salt")}

var vllmRemedies = Remedies{
	NoRoom: "The records cannot tell which limit was met. If about --max-num-seqs decoded at once, raise that. " +
		"If fewer did, raise --gpu-memory-utilization, as far as the GPU has memory to spare. Or add a replica.",
	FewSlots:     "Raise --max-num-seqs, or add a replica.",
	LittleMemory: "Raise --gpu-memory-utilization if the GPU has memory to spare, or add a replica.",
	BehindPrompt: vllmCapPrompts,
	LongPrompts:  vllmCapPrompts,
	FewBlocks: "The KV cache ran out. Raise --gpu-memory-utilization if the GPU has memory to spare, " +
		"or lower --max-num-seqs if a queue is better than a silence.",
	LargeBatch: "Add a replica, or lower --max-num-seqs if a queue is better than a slower pace.",
	// Its own balancer goes by load alone, unless a request names its rank.
	MovedTurns: routeByConversation + " With data parallelism, have it name the rank in the header X-data-parallel-rank.",
	Evicted: mayBeEvicted + "Try raising --gpu-memory-utilization if the GPU has memory to spare, " +
		"or add a replica and keep each conversation on one.",
}

// vllmUnasked says what --enable-force-include-usage would do in this release. No page shows whether it is set.
func vllmUnasked(s Settings) (sends, doubtful Unasked) {
	switch {
	case s.Version.before(Release{0, 2, 0}):
		// The release is unknown, or a build with no tag. Few could need a trial, so all keep their counts.
		return 0, FinalToDeclining | RunningToAll
	case s.Version.before(Release{0, 11, 1}):
		return 0, FinalToDeclining // the flag works only on a request that has stream_options
	case s.Version.before(Release{0, 20, 0}):
		return 0, Everything // it gives everyone final usage, and in the last of these a running count too
	}
	return 0, RunningToAll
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
