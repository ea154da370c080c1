package causes

import (
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/why"
)

func TestScore(t *testing.T) {
	queued := truth{QueueMs: 1000}
	preempted := truth{PreemptedMs: 150, RecomputeMs: 50}
	stalled := truth{OthersPrefillMs: 296, Others: map[string]float64{"chatcmpl-a": 100, "chatcmpl-b": 96, "chatcmpl-c": 94}}
	for _, c := range []struct {
		want     truth
		pausedMs float64
		parts    why.Parts
		culprits []string
		misses   string
	}{
		{want: queued, parts: why.Parts{why.Queue: 820}},
		{want: queued, parts: why.Parts{why.Queue: 819}, misses: "queue"},
		{want: queued, parts: why.Parts{why.Queue: 1181}, misses: "queue"},
		{want: queued, parts: why.Parts{why.Preempted: 1000}, misses: "queue, wrongly preempted"},
		{want: truth{QueueMs: 199}},
		{want: truth{QueueMs: 100}, parts: why.Parts{why.Queue: 200}},
		{want: truth{QueueMs: 99}, parts: why.Parts{why.Queue: 200}, misses: "wrongly queue"},
		{want: preempted, parts: why.Parts{why.Unexplained: 200}, misses: "preempted"},
		{parts: why.Parts{why.Pause: 200}, misses: "wrongly pause"},
		{pausedMs: 150, parts: why.Parts{why.Pause: 200}},
		{want: stalled, parts: why.Parts{why.OthersPrefill: 296}, culprits: []string{"b", "a"}},
		{want: stalled, parts: why.Parts{why.OthersPrefill: 296}, culprits: []string{"c", "a"}, misses: "culprit"},
		{want: stalled, misses: "others_prefill, culprit"},
	} {
		var s score
		misses := strings.Join(s.add(why.Request{Cost: why.Cost{PartsMs: c.parts}, Culprits: c.culprits}, c.want, c.pausedMs), ", ")
		if misses != c.misses {
			t.Errorf("%+v: got %q", c, misses)
		}
	}
}

func TestWhoDelayedAVictim(t *testing.T) {
	victim := truth{ArrivedUnixMs: 1000, QueueMs: 500, DecodeMs: 500, Others: map[string]float64{"stalled it": 1}}
	for _, c := range []struct {
		suspect truth
		delayed bool
	}{
		{truth{ID: "stalled it", ArrivedUnixMs: 1600, PrefillMs: 10}, true},
		{truth{ID: "held a slot", ArrivedUnixMs: 900, DecodeMs: 200}, true},
		{truth{ID: "had ended", ArrivedUnixMs: 900, DecodeMs: 100}, false},
		{truth{ID: "waited too", ArrivedUnixMs: 900, QueueMs: 600, DecodeMs: 100}, false},
	} {
		if got := c.suspect.delayed(victim); got != c.delayed {
			t.Errorf("%s: got %v", c.suspect.ID, got)
		}
	}
}
