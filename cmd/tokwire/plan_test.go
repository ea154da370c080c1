package main

import (
	"fmt"
	"strings"
	"testing"
)

// The same traffic on vLLM's scheduler, as it was on 8 slots and as it was replayed on 32.
const onEightSlots, onThirtyTwoSlots = "testdata/traffic/burst.jsonl.gz", "testdata/traffic/burst-32.jsonl.gz"

func inJSON(t *testing.T, args string) finished {
	t.Helper()
	got := invoke(t, nil, strings.Fields(args+" --format json")...)
	got.want(t, 0)
	return got
}

func TestPlanForeseesARealReplay(t *testing.T) {
	t.Parallel()
	for question, replayed := range map[string]string{onEightSlots + " --slots 32": onThirtyTwoSlots, onThirtyTwoSlots + " --slots 8": onEightSlots} {
		predicted, truth := inJSON(t, "plan "+question), inJSON(t, "report "+replayed)
		for figure, share := range map[string]float64{"ttft_ms.p50": 0.1, "tpot_ms.p50": 0.1, "ttft_ms.p99": 0.25, "tpot_ms.p99": 0.25} {
			want := truth.figure(t, figure)
			wantWithin(t, question+" "+figure, predicted.figure(t, "predicted."+figure+".value"), want, share)
			if low, high := predicted.figure(t, "predicted."+figure+".low"), predicted.figure(t, "predicted."+figure+".high"); want < low || want > high {
				t.Errorf("%s: %s was %v, outside its range of %v to %v", question, figure, want, low, high)
			}
		}
	}
}

func TestPlanPlaysTheRequestsThatWhereLeavesOut(t *testing.T) {
	t.Parallel()
	const figure = "predicted.tpot_ms.p99.value"
	chosen, grouped := inJSON(t, "plan --slots 32 --where team=chat "+onEightSlots), inJSON(t, "plan --slots 32 --by team "+onEightSlots)
	wantWithin(t, figure, chosen.figure(t, figure), grouped.figure(t, `groups.#(name=="chat").`+figure), 0.001)
}

func TestReplicasNeededMeetTheSLOAndFewerDoNot(t *testing.T) {
	t.Parallel()
	const question = "plan " + onEightSlots + " --load 2 --slo ttft=1s --min-goodput 95%"
	needed := inJSON(t, question).figure(t, "replicas_needed")
	for replicas, meets := range map[float64]bool{needed: true, needed - 1: false} {
		if goodput := inJSON(t, fmt.Sprint(question, " --replicas ", replicas)).figure(t, "predicted.goodput.value"); goodput >= 0.95 != meets {
			t.Errorf("%v replicas are needed, and %v have a goodput of %v", needed, replicas, goodput)
		}
	}
}

func TestPlanInWords(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args   string
		status int
		words  []string
	}{
		{"plan @ --slots 32 --by team --slo ttft=6s", 0, []string{"With 32 slots: TTFT p50 would go from 69.8 ms", "For chat:", "One replica can take", "Slots: 8."}},
		{"plan @ --traffic " + onThirtyTwoSlots, 0, []string{"With the other traffic: TTFT p50 would be"}},
		{"plan @ --load 40 --slots 256", 0, []string{"cannot answer", "requests would decode at"}},
		{"plan testdata/records.jsonl", 0, []string{"cannot answer"}},
		{"plan @ --slots 0", 2, []string{"must be from 1"}},
		{"plan @ --replicas 0", 2, []string{"--replicas must be"}},
		{"plan @ --load NaN", 2, []string{"--load must be"}},
		{"plan @ --slo max_gap=1s", 2, []string{"only ttft, tpot and duration"}},
		{"why @", 0, []string{"Predicted: --max-num-seqs 24 would save about"}},
	} {
		invoke(t, nil, strings.Fields(strings.Replace(c.args, "@", onEightSlots, 1))...).want(t, c.status, c.words...)
	}
}
