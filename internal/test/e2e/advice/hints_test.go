//go:build unix

package advice

import (
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/reconcile"
	"github.com/tokwire/tokwire/internal/app/check"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// hints follows what tokwire says when an engine keeps a figure from it.
func hints(t *testing.T) {
	t.Run("vLLM's cached tokens", func(t *testing.T) {
		cachedTokens := func(flags ...string) check.Figure {
			report, err := check.Run(t.Context(), check.Config{Upstream: enginetest.VLLM(t, flags...).URL})
			servetest.Check(t, err)
			return report.Figures[slices.IndexFunc(report.Figures, func(f check.Figure) bool { return f.Name == "cached_tokens" })]
		}
		before := cachedTokens()
		after := cachedTokens(settingsIn(before.Remark)...)
		if before.Quality != "unavailable" || after.Quality != "exact" {
			t.Errorf("got %v, and then %v", before, after)
		}
	})
	t.Run("llama-server's counters", func(t *testing.T) {
		scrape := func(flags ...string) (*reconcile.Snapshot, error) {
			return reconcile.Scrape(t.Context(), http.DefaultClient, enginetest.BareLlama(t, flags...).URL+"/metrics")
		}
		_, err := scrape()
		if err == nil {
			t.Fatal("the counters need no flag")
		}
		hint := regexp.MustCompile(`llama-server needs \S+`).FindString(err.Error())
		after, err := scrape(settingsIn(hint)...)
		if err != nil || !after.HasEngineMetrics() {
			t.Errorf("%q gave no counters: %v", hint, err)
		}
	})
}
