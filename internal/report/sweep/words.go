package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/report"
)

// write gives the sweep its sentences, and says what fails next.
func (v *verdict) write(notRun []*Step) {
	headline, advice := v.headline()
	sentences := []string{headline}
	if v.missed != nil {
		sentences = append(sentences, v.explainMiss()...)
	}
	sentences = append(sentences, advice)
	sentences = append(sentences, v.doubts()...)
	sentences = append(sentences, v.stop(notRun))
	v.Headline = headline
	v.Text = strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " ")
}

// stop is empty for a sweep that reached every value.
func (v *verdict) stop(notRun []*Step) string {
	if i := slices.IndexFunc(v.Points, func(p report.Point) bool { return p.Failure == interrupted }); i >= 0 {
		return fmt.Sprintf("The sweep was stopped at %s.", v.Setting(v.Points[i].Value))
	}
	if len(notRun) > 0 {
		return fmt.Sprintf("The sweep was stopped before %s.", v.Setting(notRun[0].value))
	}
	return ""
}

func (v *verdict) headline() (headline, advice string) {
	switch {
	case len(v.SLO) == 0:
		return v.highestThroughput(), "A capacity needs objectives: add --slo, such as --slo ttft=500ms,tpot=50ms."
	case len(v.judged) == 0:
		return "The capacity is not known, since no value could be judged.", ""
	case v.lastMet == nil:
		return "No value met the objectives.", ""
	}
	setting := v.Setting(v.lastMet.value) + throughput(v.lastMet.point)
	switch {
	case v.missed != nil:
		return "The capacity is " + setting + ".", ""
	case !v.judged[0].met():
		return "The capacity is not known, since no value missed the objectives after " + setting + ".",
			"Values must go from the lightest load to the heaviest."
	case len(v.judged) < len(v.Points):
		return "The capacity is at least " + setting + ".", ""
	}
	return "Every value met the objectives, so the capacity is at least " + setting + ".", "Try a heavier load to find it."
}

func (v *verdict) highestThroughput() string {
	rate, _ := rateOf(v.Sweep)
	measured := slices.DeleteFunc(slices.Clone(v.Points), func(p report.Point) bool { return rate(p) == nil })
	if len(measured) == 0 {
		return "No throughput was measured."
	}
	best := slices.MaxFunc(measured, func(a, b report.Point) int { return cmp.Compare(*rate(a), *rate(b)) })
	return "Throughput was highest at " + v.Setting(best.Value) + throughput(&best) + "."
}

// rateOf chooses the sweep's measure of throughput: output tokens, unless the responses have none, as with embeddings.
func rateOf(s *report.Sweep) (rate func(report.Point) *float64, name string) {
	if slices.ContainsFunc(s.Points, func(p report.Point) bool { return hasOutput(&p) }) {
		return func(p report.Point) *float64 { return p.OutputTokensPerSecond }, "Output throughput (tok/s)"
	}
	return func(p report.Point) *float64 { return p.RequestsPerSecond }, "Request throughput (req/s)"
}

func hasOutput(p *report.Point) bool {
	return p.OutputTokensPerSecond != nil && *p.OutputTokensPerSecond > 0
}

// throughput is a clause to follow a point's setting.
func throughput(p *report.Point) string {
	switch {
	case p.RequestsPerSecond == nil:
		return ""
	case hasOutput(p):
		return fmt.Sprintf(", with %s output tok/s and %s req/s", rounded(*p.OutputTokensPerSecond), rounded(*p.RequestsPerSecond))
	}
	return fmt.Sprintf(", with %s req/s", rounded(*p.RequestsPerSecond))
}

// explainMiss names the objective that most requests missed, and its cause.
func (v *verdict) explainMiss() []string {
	p := v.missed.point
	v.FailsNext = &report.Shortfall{Value: p.Value}
	at := "At " + v.Setting(p.Value) + ", "
	bounds := mostFirst(p.Missed)
	notOK := p.Requests - p.Outcomes[accounting.OK]
	switch {
	case len(bounds) == 0 && notOK == 0:
		v.FailsNext.Objective = "goodput"
		return []string{fmt.Sprintf("%sno request missed a bound, but goodput was below %s.", at, v.MinGoodput)}
	case len(bounds) == 0 || notOK > p.Missed[bounds[0]]:
		v.FailsNext.Objective = accounting.OK
		return []string{fmt.Sprintf("%s%s did not end ok (%s).", at, outOf(notOK, p), failures(p))}
	}

	bound := bounds[0]
	v.FailsNext.Objective = strings.TrimSuffix(bound, "_ms")
	sentences := []string{
		fmt.Sprintf("%s%s fails: %s were over %s.", at, figureName(bound), outOf(p.Missed[bound], p), limitInWords(v.SLO[bound])),
	}
	found := v.missed.findCause(bound, v.lastMet)
	if found.part != why.Unexplained {
		v.FailsNext.Cause = found.part.String()
	}
	sentences = append(sentences, v.describeCause(found, bound), found.evidence)
	for _, other := range bounds[1:] {
		sentences = append(sentences, fmt.Sprintf("Also, %s missed the bound on %s.", outOf(p.Missed[other], p), figureName(other)))
	}
	return sentences
}

func (v *verdict) describeCause(c cause, bound string) string {
	if c.part == why.Unexplained {
		return "The records do not show why."
	}
	unit := "each of them"
	if bound == "tpot_ms" {
		unit = "each of their tokens"
	}
	sentence := fmt.Sprintf("The cause is %s, which cost %s %s", partName(c.part), unit, explain.Duration(c.ms))
	if v.lastMet == nil {
		return sentence + "."
	}
	return fmt.Sprintf("%s, against %s at %s.", sentence, explain.Duration(c.beforeMs), v.Setting(v.lastMet.value))
}

// doubts are what a reader must know before trusting the headline.
func (v *verdict) doubts() []string {
	var sentences, unjudged []string
	pastCapacity := v.judged[slices.Index(v.judged, v.missed)+1:]
	if i := slices.IndexFunc(pastCapacity, (*Step).met); v.missed != nil && i >= 0 {
		sentences = append(sentences, fmt.Sprintf("But %s met the objectives again, so the miss may be noise: try --repeat.",
			v.Setting(pastCapacity[i].value)))
	}
	for _, p := range v.Points {
		if p.Met == nil && p.Failure == "" && p.Goodput != nil {
			unjudged = append(unjudged, string(p.Value))
		}
	}
	if len(unjudged) > 0 {
		sentences = append(sentences, fmt.Sprintf(`At %s=%s, too many requests lack a figure that --slo bounds: most need "stream": true.`,
			v.Name, strings.Join(unjudged, ",")))
	}
	var failed []string
	for _, p := range v.Points {
		if p.Failure != "" && p.Failure != interrupted {
			failed = append(failed, string(p.Value))
		}
	}
	if len(failed) > 0 {
		sentences = append(sentences, fmt.Sprintf("A run failed at %s=%s.", v.Name, strings.Join(failed, ",")))
	}
	return sentences
}

// mostFirst lists the keys of counts.
func mostFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

func outOf(n int, p *report.Point) string {
	return humanize.Comma(int64(n)) + " of " + humanize.Comma(int64(p.Requests)) + " requests"
}

// failures lists the outcomes other than ok, as "3 http_error 429, 1 cancelled".
func failures(p *report.Point) string {
	var kinds []string
	for _, outcome := range mostFirst(p.Outcomes) {
		kind := humanize.Comma(int64(p.Outcomes[outcome])) + " " + outcome
		if outcome == accounting.HTTPError && len(p.Statuses) > 0 {
			kind += " " + strings.Join(mostFirst(p.Statuses), " or ")
		}
		if outcome != accounting.OK {
			kinds = append(kinds, kind)
		}
	}
	return strings.Join(kinds, ", ")
}

func figureName(bound string) string {
	return map[string]string{
		"ttft_ms": "TTFT", "tpot_ms": "TPOT", "first_content_ms": "first content", "max_gap_ms": "max gap", "duration_ms": "duration",
	}[bound]
}

func partName(part why.Part) string {
	return map[why.Part]string{
		why.Queue:         "the queue",
		why.Prefill:       "prefill",
		why.LostCache:     "the lost cache",
		why.Decode:        "decoding",
		why.Sharing:       "sharing the batch",
		why.OthersPrefill: "the prefill of other requests",
		why.Preempted:     "preemption",
		why.Pause:         "a pause of the engine or the network",
	}[part]
}

// limitInWords gives a bound with no more digits than the user gave it.
func limitInWords(ms float64) string { return humanize.Commaf(ms) + " ms" }

// rounded keeps three digits, or all those before the point.
func rounded(v float64) string {
	if v <= 0 {
		return "0"
	}
	scale := math.Pow(10, max(2-math.Floor(math.Log10(v)), 0))
	return humanize.Commaf(math.Round(v*scale) / scale)
}
