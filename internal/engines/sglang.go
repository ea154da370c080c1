package engines

import "github.com/tokwire/tokwire/sseparse"

// SGLang is SGLang's API server.
var SGLang = &Profile{
	Name: "sglang",
	Signs: Signs{
		Owner:          "sglang",
		SettingsRoutes: []string{"/server_info", "/get_server_info"},
		Event:          func(_ *Profile, e *sseparse.Event) bool { return hasKey(e, `"matched_stop":`) },
	},
	Forcing: Forcing{
		Adds:       Final | Running,
		Honours:    Final | Running,
		Unasked:    sglangUnasked,
		WritesNull: sglangWritesNull,
	},
	RoleIsFirstToken: true,
	Hints: Hints{
		NoCache:   "Start SGLang with --enable-cache-report.", // only then has usage prompt_tokens_details (srt/server_args.py)
		Timings:   "Only on /generate.",
		NoTimings: "Only on /generate, with --enable-metrics.",
		TimedAPI:  sseparse.SGLangGenerate,
	},
	Counters: &Counters{
		Prefix:      "sglang:",
		PlainPrefix: "sglang_",
		Requests:    []string{"num_requests_total"},
		Prompt:      []string{"prompt_tokens_total"},
		Output:      []string{"generation_tokens_total"},
		Cached:      []string{"cached_tokens_total"},
		TTFT:        []string{"time_to_first_token_seconds"},
		ITL:         []string{"inter_token_latency_seconds"},
		Busy:        []string{"num_running_reqs", "num_queue_reqs"},
		CacheFlag:   "--enable-cache-report",
	},
	// These rest on SGLang's guide to tuning and its scheduler. The KV cache gets what --mem-fraction-static leaves after the model.
	// Its pages have 1 token by default, and up to 256 for some models and attention backends.
	Cache: &Cache{LargestStep: 256, GivesUpStep: true, Settings: withTemplateSettings("cache_salt", "extra_key", "lora_path")},
	Remedies: Remedies{
		NoRoom: "The records cannot tell which limit was met. If about --max-running-requests decoded at once, raise that. " +
			"If fewer did, raise --mem-fraction-static, as far as the GPU has memory to spare. Or add a replica.",
		FewSlots:     "Raise --max-running-requests, or add a replica.",
		LittleMemory: "Raise --mem-fraction-static if the GPU has memory to spare, or add a replica.",
		// Without the flag, a prompt's chunks all go before any decoding, so smaller ones would not help (managers/scheduler.py).
		LongPrompts: "Set --enable-mixed-chunk, unless you use speculative decoding, which turns it off." + orSendApart,
		// More conservativeness reserves more of the cache for answers before a request is let in.
		FewBlocks: "The KV cache ran out. Raise --mem-fraction-static if the GPU has memory to spare, " +
			"or raise --schedule-conservativeness if a queue is better than a silence.",
		LargeBatch: "Add a replica, or lower --max-running-requests if a queue is better than a slower pace.",
		// Its own balancer goes by turn or by load.
		MovedTurns: routeByConversation + " With data parallelism, put SGLang's router in front, with --policy cache_aware and --dp-aware.",
		// The hierarchical cache keeps evicted prefixes in the host's memory, and by default takes twice the KV cache's size.
		Evicted: mayBeEvicted + "Try raising --mem-fraction-static if the GPU has memory to spare, " +
			"or set --enable-hierarchical-cache if the host has.",
	},
}

// sglangUnasked reads --stream-response-default-include-usage from the page of settings.
func sglangUnasked(s Settings) (sends, doubtful Unasked) {
	switch {
	case s.UsageToAll != nil && *s.UsageToAll:
		return FinalToAll, 0
	case s.UsageToAll != nil, s.ModelPath != "": // the second is a release from before the flag
		return 0, 0
	}
	return 0, FinalToAll
}

// sglangWritesNull tells SGLang's two serialisers apart. The one that writes nulls also writes tool_calls.
func sglangWritesNull(api sseparse.API, e *sseparse.Event, _ []byte, sawNull bool) bool {
	return sawNull || api == sseparse.Completions || hasKey(e, `"tool_calls":`)
}
