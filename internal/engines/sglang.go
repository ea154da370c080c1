package engines

import "github.com/tokwire/tokwire/sseparse"

// SGLang is SGLang's API server.
var SGLang = &Profile{
	Name: "sglang",
	Signs: Signs{
		Owner: "sglang",
		Event: func(_ *Profile, e *sseparse.Event) bool { return hasKey(e, `"matched_stop":`) },
	},
	Forcing: Forcing{
		Adds:       Final | Running,
		Honours:    Final | Running,
		WritesNull: sglangWritesNull,
	},
	RoleIsFirstToken: true,
	Hints: Hints{
		NoCache:   "Start SGLang with --enable-cache-report.",
		Timings:   "Only on /generate.",
		NoTimings: "Only on /generate, with --enable-metrics.",
		TimedAPI:  sseparse.SGLangGenerate,
	},
}

// sglangWritesNull tells SGLang's two serialisers apart. The one that writes nulls also writes tool_calls.
func sglangWritesNull(api sseparse.API, e *sseparse.Event, _ []byte, sawNull bool) bool {
	return sawNull || api == sseparse.Completions || hasKey(e, `"tool_calls":`)
}
