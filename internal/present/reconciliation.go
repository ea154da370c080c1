package present

import (
	"fmt"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/reconcile"
)

// Reconciliation sets what the proxy measured beside the engine's own counters, with its words.
type Reconciliation struct {
	*reconcile.Result
	Notes []string `json:"notes,omitempty"` // why figures differ or are missing
}

// NewReconciliation finds the words. It is nil if the result is.
func NewReconciliation(result *reconcile.Result) *Reconciliation {
	if result == nil {
		return nil
	}
	formats := [reconcile.Kinds]string{
		reconcile.NotRead:       "The metrics could not be read %s the run: %v.",
		reconcile.UnknownEngine: "The metrics are not those of vLLM, SGLang, FastDeploy, llama.cpp, Strata or NVIDIA NIM.",
		reconcile.Restarted:     "The engine restarted during the run, or several engines share its address, so its counters cannot be compared.",
		reconcile.OpenAtStart:   "Requests already open in the engine when the run started: %.0f.",
		reconcile.OpenAtEnd:     "Requests still open in the engine when the run ended: %.0f.",
		reconcile.Untimed:       "Requests in the engine's means that tokwire could not time, as when they are not streamed: %d.",
		reconcile.ITLPerStep:    "The engine's own ITL is per step, with a mean of %.2f ms. It is shown here per token.",
		reconcile.Remark:        "%s",
		reconcile.CountsRounded: "The engine prints six digits, so its counts may be off by %.0f.",
		reconcile.OtherTraffic:  "The engine counted more than tokwire saw: other traffic probably went around the proxy, and is in the engine's means too.",
		reconcile.HitsHidden:    "The engine tells clients of cache hits only when it is started with %s.",
		reconcile.HitsRounded:   "The engine's hit rate rests on a count of cached tokens that may be off by %.0f.",
		reconcile.HitsRecounted: "The engine's hit rate of %.1f%% is not compared, because it looked up more tokens than the prompts had. " +
			"It counts a request again in every step that the request waits for blocks.",
		reconcile.EndedEarly:     "Requests that ended early, whose tokens the engine may count in full: %d.",
		reconcile.SeveralChoices: "Requests with several choices, each of which an engine may count as a request with its own prompt: %d.",
		reconcile.Uncounted:      "Requests whose responses had no token counts: %d.",
	}
	r := &Reconciliation{Result: result}
	for _, caveat := range result.Caveats {
		r.Notes = append(r.Notes, fmt.Sprintf(formats[caveat.Kind], caveat.Details...))
	}
	return r
}

func (r *Reconciliation) table() Section {
	t := Section{ID: "reconciliation", Title: "Against the engine's /metrics", Head: []string{"", "tokwire", "engine", "difference"}}
	if r == nil {
		return t
	}
	for _, f := range []struct {
		name string
		*reconcile.Pair
		show format
	}{
		{"Requests", r.Requests, tokens},
		{"Prompt tokens", r.PromptTokens, tokens},
		{"Uncached prompt tokens", r.UncachedPromptTokens, tokens},
		{"Output tokens", r.OutputTokens, tokens},
		{"Cache hit rate", r.CacheHitRate, percent},
		{"Mean TTFT (ms)", r.MeanTTFTMs, number},
		{"Mean ITL (ms)", r.MeanITLMs, number},
	} {
		if f.Pair == nil {
			continue
		}
		difference := changeInPercent(f.Engine, f.Tokwire)
		if f.Pair == r.CacheHitRate {
			difference = changeInPoints(f.Engine, f.Tokwire)
		} else if d := analysis.OrZero(f.Difference); d != 0 && *f.Engine != 0 {
			absolute := f.show(&d)
			if !strings.HasPrefix(absolute, "-") {
				absolute = "+" + absolute
			}
			difference = absolute + " (" + difference + ")"
		}
		t.row(f.name, f.show(f.Tokwire), f.show(f.Engine), difference)
	}
	t.Notes = r.Notes
	return t
}
