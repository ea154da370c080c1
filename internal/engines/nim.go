package engines

// nim is NVIDIA NIM. Only its metrics name it, so it has no row among the profiles.
var nim = &Profile{
	Name: "nim",
	// Its time_per_output_token_seconds is documented as per request, so it is not our ITL.
	Counters: &Counters{
		Prefix:   "nim:",
		BareMark: "num_request_max",
		Requests: []string{"request_success_total"},
		Prompt:   []string{"prompt_tokens_total"},
		Output:   []string{"generation_tokens_total"},
		TTFT:     []string{"time_to_first_token_seconds"},
		Busy:     []string{"num_requests_running", "num_requests_waiting"},
	},
}
