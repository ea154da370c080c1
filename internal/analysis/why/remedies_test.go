package why_test

import (
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/present"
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
		{"ollama", longPromptScene(machine{}), "If the model gets no images, lower num_batch in its Modelfile", "option"},
		{"sglang", longPromptScene(machine{}), "unless you use speculative decoding", "--chunked-prefill-size"},
	} {
		records := edited(tc.records, "", func(r *accounting.Record) { r.Engine = tc.engine })
		got := present.NewCauses(analyse(records).Result(why.Period{})).Incidents[0].Remedy
		if !strings.Contains(got, tc.want) || strings.Contains(got, tc.wrong) {
			t.Errorf("%s: got %q, want %q and no %q", tc.engine, got, tc.want, tc.wrong)
		}
	}
}
