package analysis

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// PhaseKind says what a request was doing.
type PhaseKind string

// The kinds of phases.
const (
	PhaseWaiting    PhaseKind = "waiting"
	PhaseLostCache  PhaseKind = "lost_cache"
	PhasePrefill    PhaseKind = "prefill"
	PhaseTokens     PhaseKind = "tokens"
	PhaseUnstreamed PhaseKind = "unstreamed" // the making of an answer that came in one piece
	PhaseHidden     PhaseKind = "hidden"     // tokens before the first content
	PhaseBurst      PhaseKind = "burst"      // the wait for several tokens that came together
	PhaseStall      PhaseKind = "stall"
	PhaseEnding     PhaseKind = "ending" // after the last token
	PhaseSilent     PhaseKind = "silent" // since the latest token of a request that is still open
)

// Phase is a part of a request's timeline, in milliseconds from its Time. Where two overlap, the later in a list holds.
type Phase struct {
	Kind         PhaseKind
	FromMs, ToMs float64
}

// MarshalJSON gives [kind, from, to].
func (p Phase) MarshalJSON() ([]byte, error) {
	return json.Marshal([]any{p.Kind, tenths(p.FromMs), tenths(p.ToMs)})
}

func tenths(v float64) float64 { return math.Round(v*10) / 10 }

// Phases lays a request out in time. It judges nothing itself: the stalls are the record's own and its final stall, and
// the prefill is that of the parts, put just before the first token. An answer that was not streamed has only the parts.
func Phases(r *accounting.Record, parts why.Parts) []Phase {
	phases := []Phase{}
	add := func(kind PhaseKind, fromMs, toMs float64) {
		if toMs > max(fromMs, 0) || kind == PhaseTokens {
			phases = append(phases, Phase{kind, OrZero(r.ProxyMs) + max(fromMs, 0), OrZero(r.ProxyMs) + toMs})
		}
	}
	endMs := OrZero(r.DurationMs)
	addUntilFirstToken := func(firstMs float64) {
		prefillFromMs := firstMs - parts[why.Prefill]
		add(PhaseWaiting, 0, prefillFromMs-parts[why.LostCache])
		add(PhaseLostCache, prefillFromMs-parts[why.LostCache], prefillFromMs)
		add(PhasePrefill, prefillFromMs, firstMs)
	}
	switch {
	case r.TTFTMs == nil && !r.Stream && answered(r):
		firstMs := parts[why.Queue] + parts[why.Loading] + parts[why.LostCache] + parts[why.Prefill]
		addUntilFirstToken(firstMs)
		add(PhaseUnstreamed, firstMs, endMs)
		return phases
	case r.TTFTMs == nil:
		add(PhaseWaiting, 0, endMs)
		return phases
	}

	firstMs := *r.TTFTMs
	addUntilFirstToken(firstMs)
	lastMs := firstMs + OrZero(r.DecodeMs)
	add(PhaseTokens, firstMs, lastMs)
	add(PhaseHidden, firstMs, *cmp.Or(r.FirstContentMs, &lastMs))
	if endMs-lastMs > endMs/50 { // less could not be seen
		add(PhaseEnding, lastMs, endMs)
	}
	for _, s := range r.Stalls {
		add(PhaseStall, s.StartMs, s.EndMs)
	}
	add(PhaseStall, lastMs, lastMs+OrZero(explain.FinalStallMs(r)))
	return phases
}

// Curve is the running count of one choice's tokens: pairs of the milliseconds from the record's Time, and the count by then.
type Curve [][2]float64

// Arrivals is what a record's arrivals show beyond its phases.
type Arrivals struct {
	Curves       []Curve
	Bursts       []Phase // of the first choice, joined where they touch
	BurstCount   int
	LargestBurst int
	HiddenTokens int
}

// ReadArrivals gives about this many points in all. Arrivals that are closer share one.
func ReadArrivals(r *accounting.Record, points int) (all Arrivals) {
	const mostChoices = 8
	finestMs := history.OpenMs(r) / float64(points) * float64(min(max(r.Choices, 1), mostChoices))
	var tokens int
	for i, a := range r.Arrivals {
		ms := OrZero(r.ProxyMs) + a.Ms
		if i == 0 || a.Choice != r.Arrivals[i-1].Choice {
			if len(all.Curves) == mostChoices {
				break
			}
			all.Curves = append(all.Curves, nil)
			tokens = 0
		}
		tokens += a.Tokens
		curve := &all.Curves[len(all.Curves)-1]
		if n := len(*curve); n > 1 && ms-(*curve)[n-2][0] <= finestMs {
			*curve = (*curve)[:n-1]
		}
		*curve = append(*curve, [2]float64{tenths(ms), float64(tokens)})

		if r.FirstContentMs == nil || a.Ms < *r.FirstContentMs {
			all.HiddenTokens += a.Tokens
		} else if a.Tokens > 1 {
			all.addBurst(a.Tokens, OrZero(r.ProxyMs)+r.Arrivals[max(i-1, 0)].Ms, ms, finestMs)
		}
	}
	return all
}

func (all *Arrivals) addBurst(tokens int, fromMs, toMs, finestMs float64) {
	all.BurstCount++
	all.LargestBurst = max(all.LargestBurst, tokens)
	switch last := len(all.Bursts) - 1; {
	case len(all.Curves) > 1 || toMs <= fromMs:
	case last >= 0 && fromMs-all.Bursts[last].ToMs <= finestMs:
		all.Bursts[last].ToMs = toMs
	default:
		all.Bursts = append(all.Bursts, Phase{PhaseBurst, fromMs, toMs})
	}
}
