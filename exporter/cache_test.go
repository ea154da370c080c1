package exporter

import (
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
)

// secondTurn has 100 prompt tokens, of which 80 could have been cached.
func secondTurn(model string, cached *int, miss string) *accounting.Record {
	r := success(model, 2)
	r.Conversation = "c1"
	r.Turn = 2
	r.ReusableTokens = new(80)
	r.CachedTokens = cached
	r.CacheMiss = miss
	r.Tags = map[string]string{"user": "ann"}
	if miss == accounting.MissChanged {
		r.Changed = "system"
	}
	return r
}

func TestMissedTokens(t *testing.T) {
	g := newRig(MetricsOptions{})
	g.request(secondTurn("m", new(16), accounting.MissChanged))
	g.request(secondTurn("m", nil, accounting.MissMoved))
	g.request(secondTurn("healthy", new(64), ""))
	g.request(secondTurn("silent", nil, ""))
	g.request(success("one-off", 2))

	g.want(t, 160, "reusable_tokens_total", "model=m")
	g.want(t, 64, "cache_missed_tokens_total", "cause=changed")
	g.want(t, 80, "cache_missed_tokens_total", "cause=moved")
	g.want(t, 0, "cache_missed_tokens_total", "model=healthy")
	for model, want := range map[string][2]int{"healthy": {1, 6}, "silent": {1, 0}, "one-off": {0, 0}} {
		got := [2]int{len(g.find("reusable_tokens_total", "model="+model)), len(g.find("cache_missed_tokens_total", "model="+model))}
		if got != want {
			t.Errorf("%s has %v series of reusable and missed tokens, want %v", model, got, want)
		}
	}
	for _, f := range must(g.registry.Gather()) {
		if text := f.String(); strings.Contains(text, `"c1"`) || strings.Contains(text, `"ann"`) {
			t.Errorf("%s has a conversation or a tag as a label", f.GetName())
		}
	}
}

func TestALabelMayStillBeNamedCause(t *testing.T) {
	g := newRig(MetricsOptions{Labels: []string{"cause"}})
	r := secondTurn("m", nil, accounting.MissMoved)
	r.Labels = map[string]string{"cause": "theirs"}
	g.request(r)
	g.want(t, 80, "cache_missed_tokens_total", "cause=theirs", "miss_cause=moved")
}

func TestSpanOfALaterTurn(t *testing.T) {
	wantAttributes(t, exported(t, secondTurn("m", new(16), accounting.MissChanged)), map[string]string{
		"tokwire.conversation": "c1", "tokwire.turn": "2", "tokwire.reusable_tokens": "80", "tokwire.idle_ms": "",
		"tokwire.changed": "system", "tokwire.cache_miss": "changed", "tokwire.tags.user": "ann",
	})
}

func TestLineOfALaterTurn(t *testing.T) {
	first := success("m", 2)
	first.Turn = 1
	for want, r := range map[string]*accounting.Record{
		"ok stop  in 100  out":                                        first,
		"ok stop  turn 2  in 100 (64 cached)  out":                    secondTurn("m", new(64), ""),
		"turn 2  in 100 (16 cached)  missed 64 (system changed)  out": secondTurn("m", new(16), accounting.MissChanged),
		"turn 2  in 100  missed 80 (not_reused)  out":                 secondTurn("m", nil, accounting.MissNotReused),
	} {
		if got := string(textLine(r)); !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}
