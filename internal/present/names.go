package present

import (
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// figureName is how a figure is called within a sentence. Most go by their name in a gate.
func figureName(f analysis.Figure) string {
	switch f {
	case analysis.TTFT, analysis.ITL, analysis.TPOT:
		return strings.ToUpper(f.String())
	case analysis.DecodeTPS:
		return "decode rate"
	case analysis.PromptSize:
		return "prompt tokens"
	case analysis.OutputSize:
		return "output tokens"
	}
	return strings.ReplaceAll(f.String(), "_", " ")
}

// figureTitle heads a row, with any words between the name and its unit.
func figureTitle(f analysis.Figure, between string) string {
	switch {
	case f == analysis.DecodeTPS:
		return sentences("Decode", between, "(tok/s)")
	case f.IsTime():
		return sentences(capitalised(figureName(f)), between, "(ms)")
	}
	return sentences(capitalised(figureName(f)), between)
}

func specName(s compare.Spec) string {
	if !s.IsRate() {
		return figureName(s.Figure) + " " + s.Statistic.String()
	}
	return map[compare.Rate]string{
		compare.Goodput: "goodput", compare.OutputThroughput: "output throughput", compare.RequestThroughput: "request throughput",
	}[s.Rate]
}

// partWords are a part's name in a table, its name within a sentence, and what it means.
type partWords struct{ name, noun, meaning string }

func wordsOf(part why.Part) partWords {
	return [len(why.Parts{})]partWords{
		why.Queue:         {"queue", "the queue", "waiting for the engine to start"},
		why.Loading:       {"loading", "loading the model", "waiting for the model to be loaded"},
		why.Pending:       {"pending", "pending", "an open request may yet explain it"},
		why.Prefill:       {"prefill", "prefill", "reading the prompt"},
		why.LostCache:     {"lost cache", "the lost cache", "reading again what could have been cached"},
		why.Decode:        {"decode", "decoding", "generating, at the pace of a lone request"},
		why.Sharing:       {"sharing", "sharing the batch", "the slower pace of the batch"},
		why.OthersPrefill: {"others' prefill", "others' prefill", "held up while other prompts were read"},
		why.Preempted:     {"preempted", "preemption", "taken out of the batch"},
		why.Pause:         {"pause", "a pause of the engine or the network", "the engine or the network was silent"},
		why.Unexplained:   {"unexplained", "unexplained", "the records do not show the cause"},
	}[part]
}
