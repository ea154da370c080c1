package engines

import "github.com/tokwire/tokwire/sseparse"

// FastDeploy is PaddlePaddle's FastDeploy.
var FastDeploy = &Profile{
	Name: "fastdeploy",
	Signs: Signs{
		Owner: "FastDeploy",
		Event: func(_ *Profile, e *sseparse.Event) bool {
			return hasKey(e, `"arrival_time":`) || hasKey(e, `"multimodal_content":`)
		},
	},
	Forcing: Forcing{
		Adds:              Final | Running,
		Honours:           Final | Running,
		Defaults:          Final,
		RunningOnChatOnly: true,
	},
	RoleIsFirstToken:       true,
	UsagePerCompletion:     true,
	ZeroCacheOnCompletions: true,
	Counters: &Counters{
		Prefix:     "fastdeploy:",
		Requests:   []string{"request_success_total"},
		Prompt:     []string{"prompt_tokens_total"},
		Output:     []string{"generation_tokens_total"},
		Cached:     []string{"prefix_cache_token_num_total", "prefix_cache_token_num"},
		TTFT:       []string{"time_to_first_token_seconds"},
		ITL:        []string{"time_per_output_token_seconds"},
		Busy:       []string{"num_requests_running", "num_requests_waiting"},
		ITLPerStep: true,
		Remark:     "Some FastDeploy releases start the TTFT clock only when inference starts, after the queue.",
	},
}
