package reconcile

// NVIDIA NIM's names have no prefix. They are given one when they are read, if nimMark is among them.
const (
	nimMark   = "num_request_max"
	nimPrefix = "nim:"
)

// engine says where an engine keeps each figure and what it means by it.
// Each list holds the names, less the prefix, that a metric has had. The first that the engine has is used.
type engine struct {
	name   string
	mark   string // the prefix of a metric that only this engine has
	prefix string

	requests, prompt, uncached, output []string
	cached                             []string // tokens, counted once for each request
	hits, lookups                      []string // tokens; without cached, the hit rate is hits over lookups
	ttft, itl                          []string // histograms
	decodeSeconds                      []string // for an engine that has no histograms
	busy                               []string // gauges, all of which are added

	itlPerStep      bool   // a step that makes several tokens is still one sample
	recountsLookups bool   // a request that waits for blocks is looked up again in every step
	sixDigits       bool   // values are printed with six significant digits
	cacheFlag       string // what makes the engine tell clients of cache hits
	remark          string
}

func engines() []engine {
	list := func(names ...string) []string { return names }
	vllm := engine{
		name:            "vllm",
		mark:            "vllm:",
		prefix:          "vllm:",
		requests:        list("request_success_total"),
		prompt:          list("prompt_tokens_total"),
		output:          list("generation_tokens_total"),
		cached:          list("prompt_tokens_cached_total"), // includes hits in an external cache, as responses do
		hits:            list("prefix_cache_hits_total", "gpu_prefix_cache_hits_total"),
		lookups:         list("prefix_cache_queries_total", "gpu_prefix_cache_queries_total"),
		ttft:            list("time_to_first_token_seconds"),
		itl:             list("inter_token_latency_seconds", "time_per_output_token_seconds"),
		busy:            list("num_requests_running", "num_requests_waiting"),
		itlPerStep:      true,
		recountsLookups: true,
		cacheFlag:       "--enable-prompt-tokens-details",
		remark:          "vLLM starts its TTFT clock after it has parsed and tokenised the request.",
	}
	// Strata uses vLLM's names beside its own, so it is looked for first.
	strata := vllm
	strata.name = "strata"
	strata.mark = "strata:"
	strata.itlPerStep = false
	strata.recountsLookups = false
	strata.cacheFlag = ""
	strata.remark = "Strata derives its ITL from the decode times that it claims, so the two are wrong together."
	return []engine{strata, vllm, {
		name:      "sglang",
		mark:      "sglang:",
		prefix:    "sglang:",
		requests:  list("num_requests_total"),
		prompt:    list("prompt_tokens_total"),
		output:    list("generation_tokens_total"),
		cached:    list("cached_tokens_total"),
		ttft:      list("time_to_first_token_seconds"),
		itl:       list("inter_token_latency_seconds"),
		busy:      list("num_running_reqs", "num_queue_reqs"),
		cacheFlag: "--enable-cache-report",
	}, {
		name:       "fastdeploy",
		mark:       "fastdeploy:",
		prefix:     "fastdeploy:",
		requests:   list("request_success_total"),
		prompt:     list("prompt_tokens_total"),
		output:     list("generation_tokens_total"),
		cached:     list("prefix_cache_token_num_total", "prefix_cache_token_num"),
		ttft:       list("time_to_first_token_seconds"),
		itl:        list("time_per_output_token_seconds"),
		busy:       list("num_requests_running", "num_requests_waiting"),
		itlPerStep: true,
		remark:     "Some FastDeploy releases start the TTFT clock only when inference starts, after the queue.",
	}, {
		name:          "llamacpp",
		mark:          "llamacpp:",
		prefix:        "llamacpp:",
		uncached:      list("prompt_tokens_total"),
		cached:        list("prompt_tokens_cached_total"),
		output:        list("tokens_predicted_total"),
		decodeSeconds: list("tokens_predicted_seconds_total"),
		busy:          list("requests_processing", "requests_deferred"),
		sixDigits:     true,
		remark:        "llama.cpp has no request count or TTFT, and only its newer builds count cached prompt tokens.",
	}, {
		// NIM's time_per_output_token_seconds is documented as per request, so it is not our ITL.
		name:     "nim",
		mark:     nimPrefix,
		prefix:   nimPrefix,
		requests: list("request_success_total"),
		prompt:   list("prompt_tokens_total"),
		output:   list("generation_tokens_total"),
		ttft:     list("time_to_first_token_seconds"),
		busy:     list("num_requests_running", "num_requests_waiting"),
	}}
}
