package present

import (
	"fmt"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
)

// gatewayStatements say what the gateway does.
func gatewayStatements(h *analysis.Gateway) []Statement {
	if h.Matched == 0 {
		return []Statement{{
			"None of the " + plural(h.Unmatched, "request") + " could be matched with one behind the gateway.",
			"The gateway must pass on the response's id, or X-Request-Id, or traceparent. Each request should have its own.",
		}}
	}
	statements := []Statement{added(h)}
	if min(h.Unmatched, h.UnmatchedInner) > h.Matched {
		statements = append(statements, Statement{
			"Most requests on each side have no match, so that figure may not be typical.",
			"Check that the files cover the same traffic.",
		})
	}
	if h.Buffered > 0 {
		statements = append(statements, Statement{
			fmt.Sprintf("The gateway buffered %s of %s.", whole(h.Buffered), plural(h.Matched, "matched request")),
			`Their tokens left the engine one by one, and reached the client in bursts. In nginx, set "proxy_buffering off".`,
		})
	}
	if h.Retries > 0 {
		statements = append(statements, Statement{
			"The gateway tried again after " + plural(h.Retries, "failed request") + ".",
			"The time of a failed try is part of what it adds.",
		})
	}
	return statements
}

func added(h *analysis.Gateway) Statement {
	matched := fmt.Sprintf("%s of %s were matched behind it.", whole(h.Matched), plural(h.Matched+h.Unmatched, "request"))
	added := h.AddedTTFTMs
	what := "TTFT"
	if added == nil {
		added = h.AddedDurationMs
		what = "a request's duration"
		matched += " None had a TTFT on both sides."
	}
	const noiseMs = 1
	switch {
	case added == nil:
		return Statement{"What the gateway adds is not known, since no matched request was answered.", matched}
	case added.P50 < -noiseMs:
		return Statement{
			fmt.Sprintf("In front of the gateway, %s is %s shorter than behind it.", what, explain.Duration(-added.P50)),
			matched + " Are the files the wrong way round? --behind takes the records from beside the engine.",
		}
	}
	return Statement{
		fmt.Sprintf("The gateway adds %s to %s at the median, and %s at most.", explain.Duration(added.P50), what, explain.Duration(added.Max)),
		matched,
	}
}

func gatewayTable(h *analysis.Gateway) Section {
	t := Section{ID: "hops", Title: "Added by the gateway", Head: distributionHead()}
	row := func(name string, d *analysis.Distribution) {
		if d != nil {
			t.row(name, number(&d.Mean), number(&d.P50), number(&d.P90), number(&d.P99), number(&d.Max), whole(d.Count))
		}
	}
	row("TTFT (ms)", h.AddedTTFTMs)
	row("Duration (ms)", h.AddedDurationMs)
	if h.Matched > 0 {
		by := map[string]int{}
		for id, n := range h.MatchedBy {
			by["by "+id] = n
		}
		t.note("Matched: %s.", counted(by))
	}
	if n := h.Unmatched - h.Ambiguous; n > 0 {
		t.note("Only in front of the gateway: %s. It may have refused them, answered them itself, or sent them elsewhere.", plural(n, "request"))
	}
	if h.Ambiguous > 0 {
		t.note("Left unmatched, since their ids and times do not single out one request behind the gateway: %s.", plural(h.Ambiguous, "request"))
	}
	if h.UnmatchedInner > 0 {
		t.note("Unmatched behind the gateway: %s.", plural(h.UnmatchedInner, "request"))
	}
	t.note("The other tables describe the requests in front of the gateway.")
	return t
}
