package present

import (
	"fmt"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/note"
)

// summaryWarnings are about what makes a bad run look healthy.
func summaryWarnings(s *analysis.Summary) []Statement {
	var warnings []Statement
	if s.TTFTAtLeastMs != nil {
		warnings = append(warnings, Statement{
			describeWaits(s, s.Abandoned, "got no token and ended after waiting"),
			"Their TTFT would have been longer still, so the values marked ≥ are lower bounds. Look for a full queue.",
		})
	}
	if unstreamedWaitedLongest(s) {
		warnings = append(warnings, Statement{
			describeWaits(s, s.AbandonedUnstreamed, "got no answer and ended after waiting"),
			"They were not streamed, and the Duration row leaves them out.",
		})
	}
	if s.FinalStalls != nil {
		warnings = append(warnings, Statement{
			describeWaits(s, s.FinalStalls, "stalled after the last token, for"),
			"That silence is in the Final gap row, and not in ITL or Max gap.",
		})
	}
	if n := s.Notes[note.Buffered]; n > 0 {
		warnings = append(warnings, Statement{
			outOf(n, s.Requests) + " came through a buffer, so the times marked ≤ or ~ are not the engine's.",
			`In nginx, set "proxy_buffering off", or have the engine send "X-Accel-Buffering: no". ` +
				"Do not compress streams. Or put tokwire beside the engine.",
		})
	}
	// A few are usual: conversations outlast a restart, and the start of any period.
	if n := s.Notes[note.Continued]; n >= 5 && 10*n > s.Requests {
		warnings = append(warnings, Statement{
			"The cache could not be judged in " + outOf(n, s.Requests) + ", whose turn before went past the proxy.",
			"If conversations hop between replicas, give all proxies one --fleet-key-file, and report on them together.",
		})
	}
	return warnings
}

// unstreamedWaitedLongest reports whether a request that was given up waited longer than any answer took.
func unstreamedWaitedLongest(s *analysis.Summary) bool {
	if s.AbandonedUnstreamed == nil {
		return false
	}
	return s.AbandonedUnstreamed.WaitMs.Max > max(analysis.OrZero(analysis.Max.Of(s.DurationMs)), explain.NoticeableMs)
}

func describeWaits(s *analysis.Summary, w *analysis.Waits, what string) string {
	return fmt.Sprintf("%s %s %s (%s).", outOf(w.Requests, s.Requests), what, waitLength(w), counted(w.Outcomes))
}

// waitLength gives the range of the waits, or one time if that is how both ends read.
func waitLength(w *analysis.Waits) string {
	shortest := explain.Duration(w.WaitMs.Samples()[0].Value)
	longest := explain.Duration(w.WaitMs.Max)
	if shortest == longest {
		return longest
	}
	return shortest + " to " + longest
}

func inputWarnings(r *analysis.Report) []Statement {
	warnings := SourceWarnings(r)
	if r.MostlyCached {
		warnings = append(warnings, Statement{
			"This benchmark was mostly cached: " + percent(r.CacheHitRate) + " of its prompt tokens were hits.",
			"New prompts would have a longer TTFT, and leave less room for others. Unless your traffic repeats itself as much, " +
				"start each prompt with other words, or turn the engine's prefix cache off.",
		})
	}
	return warnings
}

func missingWarnings(r *analysis.Report) []Statement {
	if len(r.MissingSources) == 0 {
		return nil
	}
	var failures []string
	for _, missing := range r.MissingSources {
		failures = append(failures, missing.Error)
	}
	return []Statement{{
		plural(len(failures), "source") + " did not answer, so these figures may lack requests.", strings.Join(failures, "; ") + ".",
	}}
}

// SourceWarnings are about the sources that are missing, and the requests that are in the input more than once.
func SourceWarnings(r *analysis.Report) []Statement {
	warnings := missingWarnings(r)
	repeated := r.Repeated
	if repeated == nil {
		return warnings
	}
	if repeated.Copies > 0 {
		warnings = append(warnings, Statement{"Left out as copies: " + plural(repeated.Copies, "record") + ".", "Each of those requests counts once."})
	}
	twice := repeated.Requests - repeated.Copies
	n := plural(twice, "request")
	if repeated.Sampled {
		n = "at least " + n
	}
	switch twice {
	case 0:
		return warnings
	case repeated.Doubtful:
		return append(warnings, Statement{
			"Perhaps counted twice: " + n + ".",
			"Their ids are in more than one file, but at other times, and separate runs can share such ids. " +
				"If the files are the two sides of a gateway, use: tokwire report OUTER --behind INNER",
		})
	}
	return append(warnings, Statement{
		"Counted twice, to judge by their ids: " + n + ".",
		"They are in more than one file. For the two sides of a gateway, use: tokwire report OUTER --behind INNER",
	})
}
