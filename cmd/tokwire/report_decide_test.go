package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// savedRun has 20 requests, one after another from a minute of the hour. Each has 31 tokens, and lasts ten times its TTFT.
func savedRun(minute, ttftMs int, idPrefix, more string) string {
	var b strings.Builder
	for i := range 20 {
		start := time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC).Add(time.Duration(i*10*ttftMs) * time.Millisecond)
		fmt.Fprintf(&b, `{"v":1,"time":%q,"id":"%s%d","outcome":"ok","prompt_tokens":100,"output_tokens":31,"ttft_ms":%d,"duration_ms":%d%s}`+"\n",
			start.Format(time.RFC3339Nano), idPrefix, i, ttftMs, 10*ttftMs, more)
	}
	return b.String()
}

func TestReportDecides(t *testing.T) {
	enterFolderWith(t, map[string]string{
		"a1": savedRun(0, 20, "a", ""), "a2": savedRun(10, 20, "b", ""), "a3": savedRun(20, 21, "c", ""),
		"b1": savedRun(30, 40, "d", ""), "b,2": savedRun(40, 41, "e", ""), "outer": savedRun(50, 27, "a", ""),
		"replica": savedRun(0, 20, "f", ""), "empty": "",
		"tagged": savedRun(0, 20, "a", `,"tags":{"run":"1"}`) + savedRun(10, 20, "a", `,"tags":{"run":"2"}`),
		"cached": savedRun(0, 20, "a", `,"cached_tokens":95,"tags":{"run":"1"}`),
		"both":   savedRun(0, 20, "a", "") + savedRun(0, 20, "f", ""),
		"lost":   savedRun(9, 20, "c", `,"model":"x"`) + strings.ReplaceAll(savedRun(9, 20, "d", `,"model":"y"`), "ttft_ms", "headers_ms"),
		"xy":     savedRun(0, 20, "a", `,"model":"x"`) + savedRun(0, 20, "b", `,"model":"y"`),
		"yz":     savedRun(9, 40, "c", `,"model":"y"`) + savedRun(9, 20, "d", `,"model":"z"`),
	})
	wantReports(t, []reportCase{
		{"a1", 0, "Output throughput (tok/s) 155.00"},
		{"a1 a2", 0, "Output throughput (tok/s) 155.00"},
		{"tagged", 0, "Elapsed (s) 8.00 in 2 runs"},
		{"tagged --by model", 0, "none 40 40 5.00 155.00"},
		{"tagged --by time:1h", 0, "2026-01-01T00:00:00Z 40 40 5.00 155.00"},
		{"a1 replica", 0, "Output throughput (tok/s) 310.00"},
		{"tagged --skip 1s", 0, "Left out as warm-up: 10 requests"},
		{"tagged --skip 1s", 0, "Where the time went, summed over 30 requests"},
		{"cached", 0, "mostly cached: 95%"},

		{"b1 --baseline a1", 0, "> Worse: TTFT p50 +100.0%"},
		{"a1 --baseline b1 --format markdown", 0, "**Better: TTFT p50 -50.0%"},
		{"b1 --baseline a1 --format json", 0, `"headline": "Worse: TTFT p50 +100.0%`},
		{"b1 b,2 --baseline a1 --baseline a2 --baseline a3", 0, "3 of the baseline and 2 of this side"},
		{"b1 --baseline b,2", 0, "Against the baseline"},
		{"a1 --baseline=", 0, "Requests 20"},
		{"yz --baseline xy --by model", 0, "only the baseline has: x. > Groups that only this run has: z."},
		{"yz --baseline xy --by model --fail-if ttft.p50>90%", 3, "In the group y, TTFT p50 changed by +100.0%"},
		{"b1 --baseline a1 --fail-if ttft.p50>200% --fail-if requests_per_second>5%", 3, "tokwire: The gate requests_per_second>5% failed"},
		{"a1 --baseline b1 --fail-if ttft.p50>5% --fail-if requests_per_second>5%", 0, "The gate requests_per_second>5% passed"},
		{"b1 --baseline a1 --slo ttft=30ms --fail-if goodput>5%", 3, "Goodput changed by -100.0%"},
		{"b1 --baseline a1 --fail-if ttft.p99>5% -o o.json", 0, "tokwire: The gate ttft.p99>5% is inconclusive, so it does not fail"},
		{"b1 --baseline a1 --fail-if tpot.p50>5%", 1, "cannot be checked. Neither side has TPOT p50"},
		{"a1 replica --baseline both --fail-if output_tokens_per_second>5%", 0, "Output throughput (tok/s) 310.00 310.00 0"},
		{"lost --baseline xy --by model --fail-if ttft.p50>5%", 1, "In the group y, this run has no TTFT p50"},
		{"b1 --baseline a1 --fail-if latency>5%", 2, "use one of ttft, tpot"},
		{"b1 --baseline a1 --fail-if goodput>5%", 2, "add --slo"},
		{"b1 --fail-if ttft.p50>5%", 2, "add --baseline"},
		{"b1 --baseline a1 --baseline a2 -o a2", 1, "would overwrite"},

		{"outer --behind a1", 0, "The gateway adds 7.0 ms to TTFT at the median, and 7.0 ms at most. 20 of 20 requests were matched"},
		{"outer --behind a1 --behind a2 --format json", 0, `"unmatched": 0, "retries": 0, "unmatched_inner": 20, "buffered": 0, "added_ttft_ms": { "count": 20, "mean": 7,`},
		{"outer --behind a1 --skip 1s --format json", 0, `"unmatched_inner": 0`},
		{"a1 --behind outer", 0, "Are the files the wrong way round?"},
		{"outer --behind a2 --format markdown", 0, "**None of the 20 requests could be matched"},
		{"outer --behind empty", 1, "--behind: no records"},
		{"outer --behind a1 --format csv", 2, "--behind has no place"},
		{"outer --behind a1 -o a1", 1, "would overwrite"},
		{"outer a1", 0, "tokwire report OUTER --behind INNER"},
		{"a1 outer", 0, "Perhaps counted twice: 20 requests"},
		{"outer a2 a3 --behind a1 --behind b1 --behind b,2", 0, "Most requests on each side have no match"},
		{"- --behind -", 2, "only one side"},
		{"- --baseline -", 2, "only one side"},
		{"a1 a1 --format csv", 0, "tokwire: Left out as copies: 20 records"},
		{"b1 --baseline a1 --baseline a1", 0, "In the baseline: Left out as copies"},
	})
}
