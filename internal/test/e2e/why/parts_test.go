package why_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/why"
)

func TestRandomLoads(t *testing.T) {
	longTest(t)
	judgeLoads(t, recordLoads(t, 20, recordLoad))
}

func recordLoad(t *testing.T, l *load, engine upstream) (dir string) {
	g := newRig(t, l.folder(), engine)
	l.play(t, func(int) string { return g.url(0) })
	return g.finish(t, plan{Kind: kindLoad, About: l.String()})
}

func judgeLoads(t *testing.T, recordings []*recording) {
	for _, figure := range scoreLoads(t, recordings).missed() {
		t.Errorf("the goal is missed for %s", figure)
	}
}

func scoreLoads(t *testing.T, recordings []*recording) *score {
	var total score
	for _, r := range recordings {
		var own score
		for i, got := range r.requests {
			want := r.truthOf(t, got.ID)
			var pausedMs float64
			for _, pause := range r.Pauses {
				pausedMs += toMs(pause.overlap(lifeOf(r.records[i])))
			}
			own.add(got, want, pausedMs)
			misses := total.add(got, want, pausedMs)
			if *listMisses && len(misses) > 0 {
				t.Logf("%s %s: %s\n\ttruth: %sprefill %.0f, others %v\n\tparts: %sculprits %v", r.name, got.ID,
					strings.Join(misses, ", "), listParts(want.waits()), want.PrefillMs, want.Others, listParts(got.PartsMs), got.Culprits)
			}
		}
		t.Logf("%-20s waits %-20s culprit %-20s wrong cause %s", r.name, own.waits, own.culprit, own.wrongCause)
	}
	t.Logf("%d loads:%s", len(recordings), &total)
	if total.waits.of == 0 {
		t.Error("no request waited for long, so nothing was tested")
	}
	return &total
}

func (r *recording) truthOf(t *testing.T, id string) truth {
	t.Helper()
	u, ok := r.truths[id]
	if !ok {
		t.Fatalf("%s: the scheduler knows no request %q", r.name, id)
	}
	return u
}

func listParts(parts why.Parts) string {
	var text strings.Builder
	for part, ms := range parts {
		if ms != 0 {
			fmt.Fprintf(&text, "%s %.0f, ", why.Part(part), ms)
		}
	}
	return text.String()
}
