package main

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// The records are of mixed traffic on vLLM's scheduler: chats, agents and batch jobs, with the label team and the tag user.
func TestAnswersOnMixedTraffic(t *testing.T) {
	t.Parallel()
	const slo = " --slo ttft=2s,tpot=80ms,duration=30s"
	for golden, args := range map[string]string{
		"mixed.txt":     "report @mixed --by team" + slo,
		"mixed.json":    "report @mixed --skip 20s",
		"arrivals.md":   "report @mixed-arrivals --by time:20s",
		"intervals.txt": "report @burst --by team,time:20s",
		"router.txt":    "report @router --by cache_miss",
		"router.json":   "report @router",
		"gateway.txt":   "report @router --behind @sidecar-1",
		"baseline.txt":  "report @burst-32 --baseline @burst --by team --fail-if ttft.p50>5%",
		"baseline.md":   "report @burst-32 --baseline @burst" + slo,
		"why.txt":       "why @burst",
		"why.md":        "why @mixed @router",
		"request.txt":   "why @burst --id n-chat103",
	} {
		t.Run(golden, func(t *testing.T) {
			t.Parallel()
			args := regexp.MustCompile(`@(\S+)`).ReplaceAllString(args, "testdata/traffic/$1.jsonl.gz")
			_, extension, _ := strings.Cut(golden, ".")
			wantGolden(t, "testdata/answers/"+golden, output(t, 0, args+" --format "+strings.Replace(extension, "txt", "text", 1)))
		})
	}
}

// The scheduler's stand-in for a model takes 0.1 ms for each prompt token.
func TestAMissHasOnePriceAndItIsTrue(t *testing.T) {
	t.Parallel()
	answer := gjson.Parse(output(t, 0, "report testdata/traffic/router.jsonl.gz --format json"))
	trueMs := 0.1 * answer.Get("conversations.missed_tokens").Num
	priceMs := answer.Get("conversations.misses.0.estimated_lost_ms").Num
	if math.Abs(priceMs/trueMs-1) > 0.1 || math.Abs(answer.Get("why.parts_ms.lost_cache").Num-priceMs) > 0.1 {
		t.Errorf("the misses cost %v ms, and why says %v; want %v", priceMs, answer.Get("why.parts_ms.lost_cache"), trueMs)
	}
}
