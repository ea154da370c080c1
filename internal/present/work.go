package present

import (
	"fmt"

	"github.com/tokwire/tokwire/internal/analysis"
)

// workWords has a clause with a place for the measure's value, and what a reader should make of a difference.
func workWords(w analysis.Work) (clause, advice string) {
	switch w {
	case analysis.FailedShare:
		return "%s of the requests failed", "A request that fails is in few of the times, and leaves more room for the others."
	case analysis.MeanPrompt:
		return "the mean prompt had %s tokens", "A longer prompt takes longer to read. Send both the same prompts."
	case analysis.MeanAnswer:
		return "the mean answer had %s tokens", "That changes durations and throughput. Fix the length, as with max_tokens and ignore_eos."
	case analysis.CacheHits:
		return "%s of the prompt tokens were cached",
			"A cached prompt has a shorter TTFT. Unless the cache is what you test, start both with the same cache."
	}
	return "on average %s requests were open", "At a fixed rate of requests, that follows from the speed. Otherwise, give both the same load."
}

func workValue(w analysis.Work, value float64) string {
	switch w {
	case analysis.FailedShare, analysis.CacheHits:
		return percent(&value)
	case analysis.Concurrency:
		return decimals(value, 1)
	default:
		return decimals(value, 0)
	}
}

// workRange is for the least and the most among several runs.
func workRange(d analysis.Difference) string {
	clause, _ := workWords(d.Work)
	return fmt.Sprintf(clause+".", "from "+workValue(d.Work, d.From)+" to "+workValue(d.Work, d.To))
}

func workAgainstBaseline(d analysis.Difference) Statement {
	clause, advice := workWords(d.Work)
	headline := fmt.Sprintf("The sides did different work: "+clause+", against %s in the baseline.", workValue(d.Work, d.To), workValue(d.Work, d.From))
	return Statement{headline, advice}
}
