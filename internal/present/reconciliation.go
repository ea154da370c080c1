package present

import (
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/reconcile"
)

// reconciliation sets the report beside the engine's own counters.
func reconciliation(r *reconcile.Result) Section {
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
