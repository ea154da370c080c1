//go:build unix

package advice

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
)

// figure is the size of a trouble, as a mean over the victims. None comes from the analysis that gave the advice.
// Where there is a scheduler's own account, it is preferred, since a busy machine hardly changes it.
type figure struct {
	name   string
	isTime bool
	each   func(r *accounting.Record, truth gjson.Result) float64 // nil for the traffic's own figure
}

func (f figure) of(p *played) float64 {
	if f.each == nil {
		return p.ownFigure
	}
	sum := 0.0
	for _, r := range p.victims {
		sum += f.each(r, p.truth[r.ServerID])
	}
	return sum / float64(len(p.victims))
}

var (
	firstToken = figure{"ms to the first token", true, func(r *accounting.Record, truth gjson.Result) float64 {
		return cmp.Or(truth.Get("queue_ms").Num+truth.Get("prefill_ms").Num, *r.TTFTMs)
	}}
	decoding = figure{"ms of decoding", true, func(r *accounting.Record, truth gjson.Result) float64 {
		return cmp.Or(truth.Get("decode_ms").Num, *r.DecodeMs)
	}}
	longestGap = figure{"ms of the longest gap", true, func(r *accounting.Record, _ gjson.Result) float64 {
		return *r.MaxGapMs
	}}
	preempted = figure{"ms preempted", true, func(_ *accounting.Record, truth gjson.Result) float64 {
		return truth.Get("preempted_ms").Num + truth.Get("recompute_ms").Num
	}}
	tokensRead = figure{"uncached tokens a turn", false, func(r *accounting.Record, _ gjson.Result) float64 {
		return float64(*r.PromptTokens - *cmp.Or(r.CachedTokens, new(0)))
	}}
)
