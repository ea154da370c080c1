package why

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

func TestEachReplicaIsAnEngine(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(r *accounting.Record, pod string)
		want []string
	}{
		"sidecars": {func(r *accounting.Record, pod string) { r.Instance, r.Loopback = pod, true }, []string{"a/vllm", "b/vllm"}},
		"backends": {func(r *accounting.Record, pod string) { r.Instance, r.Backend = "front", pod }, []string{"a", "b"}},
		"one":      {func(r *accounting.Record, _ string) { r.Instance = "front" }, []string{"vllm"}},
	} {
		a := New()
		for i := range 20 {
			r := accounting.NewRecord(time.Unix(1e9+int64(i), 0))
			r.ID, r.Upstream, r.Outcome, r.DurationMs = fmt.Sprint(i), "vllm", accounting.OK, new(500.0)
			c.edit(r, []string{"a", "b"}[i%2])
			a.Add(r)
		}
		var got []string
		for engine := range a.Models() {
			got = append(got, engine.Name())
		}
		slices.Sort(got)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
