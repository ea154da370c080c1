package why

import (
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
)

// No real engine here can try these. The reasons for them are beside the remedies, in internal/engines.
func TestRemediesThatRestOnTheEnginesSource(t *testing.T) {
	evictions := func() []*accounting.Record { return turns(missedFor(accounting.MissNotReused, "")) }
	for _, tc := range []struct {
		engine      string
		records     []*accounting.Record
		want, wrong string
	}{
		{"ollama", evictions(), "LLAMA_ARG_CACHE_RAM", "OLLAMA_NUM_PARALLEL"},
		{"ollama", longPromptScene(model{}), "If the model gets no images, lower num_batch in its Modelfile", "option"},
		{"sglang", longPromptScene(model{}), "unless you use speculative decoding", "--chunked-prefill-size"},
	} {
		records := edited(tc.records, "", func(r *accounting.Record) { r.Engine = tc.engine })
		got := analyse(records).Result(Period{}).Incidents[0].Remedy
		if !strings.Contains(got, tc.want) || strings.Contains(got, tc.wrong) {
			t.Errorf("%s: got %q, want %q and no %q", tc.engine, got, tc.want, tc.wrong)
		}
	}
}
