package engines

import (
	"bytes"

	"github.com/tokwire/tokwire/sseparse"
)

// Strata sends usage and timings on every finish event, and does not read stream_options.
var Strata = &Profile{
	Name: "strata",
	Signs: Signs{
		// Its list of models imitates that of llama.cpp's router, but names no owner.
		Listed: func(m *ListedModel) bool { return m.Status != nil && m.Meta["n_ctx"] != nil },
		// That list may need a key. Its finish event has llama.cpp's timings beside usage, with Python's spaces.
		FinishEvent: func(e *sseparse.Event) bool {
			return member(e, "usage") != nil && bytes.HasPrefix(member(e, "timings"), []byte(`{"cache_n": `))
		},
	},
	Counters: strataCounters(),
}

// strataCounters are vLLM's, whose names Strata uses beside its own.
func strataCounters() *Counters {
	c := vllmCounters
	c.Mark = "strata:"
	c.ITLPerStep = false
	c.RecountsLookups = false
	c.CacheFlag = ""
	c.Remark = "Strata derives its ITL from the decode times that it claims, so the two are wrong together."
	return &c
}
