package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/prefill"
	"github.com/tokwire/tokwire/internal/note"
)

type prefillClass struct{ uncached, prompt int }

// prefills keeps the fastest prefill of each class. A queue only ever adds time, so that one has the least of it.
type prefills map[prefillClass]prefill.Sample

// add takes a record that has a prompt count.
func (p *prefills) add(r *accounting.Record) {
	ms := cmp.Or(auditedPromptMs(r), r.TTFTMs)
	cached := orZero(r.CachedTokens)
	timed := orZero(ms) > 0 && Timed(r) && !r.HasNote(note.Buffered)
	if !timed || cached > *r.PromptTokens {
		return
	}
	if *p == nil {
		*p = prefills{}
	}
	class := prefillClass{uncached: prefill.SizeClass(*r.PromptTokens - cached), prompt: prefill.SizeClass(*r.PromptTokens) / 3}
	seen := prefill.Sample{Work: prefill.Between(cached, *r.PromptTokens), Ms: *ms}
	if fastest, ok := (*p)[class]; !ok || prefill.ByTime(seen, fastest) < 0 {
		(*p)[class] = seen
	}
}

// auditedPromptMs is the engine's own prompt time, if that was held against the TTFT and the audit agrees.
func auditedPromptMs(r *accounting.Record) *float64 {
	audited := r.Verdict == accounting.Agrees && r.UnaccountedMs != nil && r.Claimed != nil
	if !audited || !inRange(r.Claimed.PromptMs) {
		return nil
	}
	return r.Claimed.PromptMs
}

// prefillCurve is a curve that may price a miss.
type prefillCurve struct {
	*prefill.Curve
	largestSize int // the largest class of size that it rests on
}

// curve is nil if the prefills are too few, too alike or too scattered to show what a token costs.
func (p prefills) curve() *prefillCurve {
	samples := slices.Collect(maps.Values(p))
	curve := prefill.Fit(samples)
	if !curve.Explains(samples) {
		return nil
	}
	most := samples[len(samples)-1].Tokens
	return &prefillCurve{Curve: curve, largestSize: prefill.SizeClass(int(most))}
}
