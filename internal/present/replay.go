package present

import (
	"fmt"
	"math"

	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/explain"
)

const (
	// unlikeSize is the share by which a replay's tokens may differ before its times are of other work.
	unlikeSize = 0.05
	// noticeablyLateMs is the lateness that changes which requests meet in the engine.
	noticeablyLateMs = 100
)

func replayStatements(r *traffic.Replay) []Statement {
	headline := "Replayed " + plural(r.Sent, "request")
	if r.Load != 1 {
		headline += fmt.Sprintf(" at %g times the load", r.Load)
	}
	detail := fmt.Sprintf("Half were sent within %s of their time, 99%% within %s, and all within %s.",
		explain.Duration(r.LateP50Ms), explain.Duration(r.LateP99Ms), explain.Duration(r.LateMaxMs))
	if r.Unsent > 0 {
		detail += fmt.Sprintf(" It stopped with %s unsent.", whole(r.Unsent))
	}
	if r.LeftOut > 0 {
		detail += fmt.Sprintf(" It left out %s with no count of prompt or output.", plural(r.LeftOut, "record"))
	}
	statements := []Statement{{headline + ".", detail}}
	if r.LateP99Ms > noticeablyLateMs {
		statements = append(statements, Statement{"The replay could not keep its times.", "Give tokwire more CPU, or lower --load."})
	}
	differs := func(p traffic.Pair) bool { return math.Abs(p.Replayed-p.Original) > unlikeSize*p.Original }
	if differs(r.PromptTokens) || differs(r.OutputTokens) {
		statements = append(statements, Statement{"The replay's sizes are not the originals', so its times are of other work.",
			"An engine may end answers early in spite of ignore_eos, or cut prompts to fit its context."})
	}
	return statements
}

func replayTable(r *traffic.Replay) Section {
	s := Section{ID: "replay", Title: "Against the originals", Head: []string{"", "Original", "Replayed", "Change", "Median request"}}
	if r.Pairs == 0 {
		s.Text = "No request ended ok both times."
		return s
	}
	add := func(name string, p traffic.Pair, show format, ofRequests string) {
		s.row(name, show(&p.Original), show(&p.Replayed), changeInPercent(&p.Original, &p.Replayed), ofRequests)
	}
	add("Prompt tokens", r.PromptTokens, tokens, "")
	add("Output tokens", r.OutputTokens, tokens, "")
	if p := r.CacheHitRate; p != nil {
		s.row("Cache hit rate", percent(&p.Original), percent(&p.Replayed), changeInPoints(&p.Original, &p.Replayed), "")
	}
	addTime := func(name string, p *traffic.Paired) {
		if p != nil {
			add(name+" p50, ms", p.P50, number, signedPercent(p.MedianRatio-1))
			add(name+" p99, ms", p.P99, number, "")
		}
	}
	addTime("TTFT", r.TTFTMs)
	addTime("TPOT", r.TPOTMs)
	addTime("Duration", r.DurationMs)
	s.note("Of the %s that ended ok both times. The last column compares each with its own original.", plural(r.Pairs, "request"))
	return s
}
