package present

import (
	"maps"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/note"
)

func totals(r *analysis.Report) Section {
	t := Section{ID: "totals", Title: "Totals", Prose: true}
	t.row("Requests", whole(r.Requests), outcomes(r.Outcomes, r.Statuses))
	t.waitsRow("Abandoned waits", r.Abandoned, "no token after")
	t.waitsRow("Abandoned, not streamed", r.AbandonedUnstreamed, "no answer after")
	t.waitsRow("Stalls after the last token", r.FinalStalls, "silent for")
	t.row("Elapsed (s)", number(seconds(r.ElapsedMs)), inRuns(&r.Summary))
	t.row("Request throughput (req/s)", number(r.RequestsPerSecond), "")
	t.goodputRow(&r.Summary)
	t.row("Output throughput (tok/s)", number(r.OutputTokensPerSecond), "")
	t.row("Total throughput (tok/s)", number(r.TotalTokensPerSecond), "prompt and output")
	t.row("Mean concurrency", number(r.MeanConcurrency), peak(&r.Summary))
	t.row("Prompt tokens", tokens(asFloat(r.PromptTokens)), ofWhich(r.CachedTokens, "cached"))
	t.row("Output tokens", tokens(asFloat(r.OutputTokens)), ofWhich(r.ReasoningTokens, "reasoning"))
	t.row("Cache hit rate", percent(r.CacheHitRate), covered(r.CacheCoverage, "reported the cache"))
	t.row("Exact TTFT", percent(coveredShare(r.ExactTTFT)), uncovered(r.ExactTTFT, "an upper bound"))
	t.row("Exact ITL and decode rate", percent(coveredShare(r.ExactDecode)), uncovered(r.ExactDecode, "an estimate"))
	if n := r.Notes[note.Background]; n > 0 {
		t.note("Not counted as answers in throughput or goodput: %s that the server only queued.", plural(n, "request"))
	}
	if r.RequestsWithoutTime > 0 {
		t.note("Elapsed time, throughput and mean concurrency are unknown, because of %s with no start time.",
			plural(r.RequestsWithoutTime, "record"))
	}
	if !r.Period.IsZero() {
		t.note("These are the requests that began %s, which leaves out %s.", Period(r.Period), whole(r.OutsidePeriodRequests))
	}
	if len(r.Where) > 0 {
		t.note("These are the requests with %s, which leaves out %s.", conditions(r.Where), whole(r.OtherRequests))
	}
	if r.WarmUpRequests > 0 {
		t.note("Left out as warm-up: %s.", plural(r.WarmUpRequests, "request"))
	}
	if r.SkippedLines > 0 {
		t.note("Skipped %s with no whole record.", plural(r.SkippedLines, "line"))
	}
	return t
}

func (s *Section) goodputRow(summary *analysis.Summary) {
	g := summary.Goodput
	switch {
	case g == nil:
		return
	case goodShare(summary) == nil:
		s.row("Goodput (req/s)", absent, "no request could be judged by "+g.SLO.String())
	default:
		s.row("Goodput (req/s)", number(g.PerSecond), percent(&g.Share)+" met "+g.SLO.String())
	}
	if g.Unknown > 0 {
		s.note("Not counted as good for lack of a figure that the SLO bounds: %s.", plural(g.Unknown, "request"))
	}
	s.notePartlyJudged(g.PartlyJudged)
}

func (s *Section) notePartlyJudged(requests int) {
	if requests > 0 {
		s.note("Judged only on ending ok and on any bound that needs no stream: %s not streamed.", plural(requests, "request"))
	}
}

// goodShare is nil without an SLO, or if no request could be judged.
func goodShare(s *analysis.Summary) *float64 {
	if s.Goodput == nil || s.Goodput.Unknown == s.Requests {
		return nil
	}
	return &s.Goodput.Share
}

func (s *Section) waitsRow(name string, w *analysis.Waits, what string) {
	if w != nil {
		s.row(name, whole(w.Requests), what+" "+waitLength(w))
	}
}

func seconds(ms *float64) *float64 {
	if ms == nil {
		return nil
	}
	return new(*ms / 1000)
}

// outcomes lists them as "40 ok, 3 http_error (429), 1 cancelled".
func outcomes(counts, statuses map[string]int) string {
	words := counted(counts)
	if len(statuses) == 0 {
		return words
	}
	return strings.Replace(words, accounting.HTTPError, accounting.HTTPError+" ("+few(analysis.CommonestFirst(statuses), 3)+")", 1)
}

// failures lists the outcomes other than ok.
func failures(s *analysis.Summary) string {
	failed := maps.Clone(s.Outcomes)
	delete(failed, accounting.OK)
	return outcomes(failed, s.Statuses)
}

// inRuns is empty for runs with no time between them, as a fleet's files are.
func inRuns(s *analysis.Summary) string {
	if s.Runs == 0 || analysis.OrZero(s.ElapsedMs) >= float64(s.Covered.Length().Milliseconds()) {
		return ""
	}
	return "in " + plural(s.Runs, "run") + ", without the time between them"
}

func peak(s *analysis.Summary) string {
	switch {
	case s.PeakInFlight == 0:
		return ""
	case len(s.Upstreams) > 1:
		return "peak " + whole(s.PeakInFlight) + " on one upstream"
	}
	return "peak " + whole(s.PeakInFlight)
}

func ofWhich(n *int, kind string) string {
	if n == nil {
		return ""
	}
	return whole(*n) + " " + kind
}

func coveredShare(c *analysis.Coverage) *float64 {
	if c == nil {
		return nil
	}
	return &c.Share
}

func covered(c *analysis.Coverage, what string) string {
	if c == nil {
		return ""
	}
	return outOf(c.Requests, c.Of) + " " + what
}

// uncovered says what the requests that are not covered have instead.
func uncovered(c *analysis.Coverage, what string) string {
	if c == nil || c.Requests == c.Of {
		return ""
	}
	return what + " for " + outOf(c.Of-c.Requests, c.Of)
}

func audit(s *analysis.Summary) Section {
	t := Section{ID: "audit", Title: "The engine's own timings, by finish reason", Prose: true, Head: []string{
		"", "agree", "disagree", "unchecked", "claimed/wire", "unaccounted", "findings",
	}}
	checked := func(a analysis.Audit) bool { return a.Agrees+a.Disagrees > 0 || a.UnaccountedMs != nil }
	if !slices.ContainsFunc(s.Audit, checked) {
		if s.Audit != nil {
			t.note("The responses held none that could be checked.")
		}
		return t
	}
	for _, a := range s.Audit {
		t.row(a.FinishReason, whole(a.Agrees), whole(a.Disagrees), whole(a.Unchecked),
			number(a.DecodeTimeRatio), number(a.UnaccountedMs), counted(a.Findings))
		if a.Example != nil {
			t.note("%s", a.Example)
		}
	}
	t.note("Medians: claimed over wire decode time, and the ms of TTFT that the engine does not account for.")
	return t
}

func notes(s *analysis.Summary) Section {
	t := Section{ID: "notes", Title: "Notes"}
	meanings := note.Meanings()
	for _, code := range analysis.CommonestFirst(s.Notes) {
		t.note("%s", strings.TrimSpace(code+", "+plural(s.Notes[code], "request")+". "+meanings[code]))
	}
	return t
}
