package why

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
)

// kind tells the incidents of one engine apart, and its problems.
type kind struct {
	cause  Part
	limit  model.Limit
	advice engines.Problem // as far as one loss shows it
}

// incident holds the losses of an Incident.
type incident struct {
	model.Span
	kind
	losses  []suffered
	victims []culprit // once each, with all that they lost; the most first
	lostMs  float64
	limits  limits
	peers   Evidence // only what a comparison with them found
}

type suffered struct {
	loss
	victim *request
}

// findIncidents joins the losses of one kind that lie close in time, and keeps those that stand out.
func (e *engine) findIncidents(requests []*request, within model.Span) (found []*incident) {
	byKind := map[kind][]suffered{}
	for _, r := range requests {
		e.eachLoss(r, func(k kind, l loss) {
			if l.End >= within.Start && l.Start < within.End {
				byKind[k] = append(byKind[k], suffered{l, r})
			}
		})
	}
	for _, k := range slices.SortedFunc(maps.Keys(byKind), func(a, b kind) int {
		return cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.advice, b.advice))
	}) {
		losses := byKind[k]
		slices.SortFunc(losses, func(a, b suffered) int { return cmp.Compare(a.Start, b.Start) })
		for len(losses) > 0 {
			in := &incident{Span: losses[0].Span, kind: k}
			n := 1
			for ; n < len(losses) && losses[n].Start <= in.End+e.apartMs(k); n++ {
				in.End = max(in.End, losses[n].End)
			}
			in.take(losses[:n])
			losses = losses[n:]
			if e.standsOut(in) {
				found = append(found, in)
			}
		}
	}
	return found
}

// eachLoss gives those of a request's losses that count in an incident.
func (e *engine) eachLoss(r *request, each func(kind, loss)) {
	t := &e.tuning
	wasReadLate := float64(r.lateMs) >= t.PauseMs
	shortPromptsMs := r.parts[OthersPrefill]
	for _, l := range r.losses {
		ms := float64(l.ms)
		switch {
		case l.cause == Queue && ms >= t.LossMs:
			each(kind{cause: Queue, advice: engines.Overloaded}, l)
		case l.cause == Loading:
			each(kind{cause: Loading, advice: engines.Unloaded}, l)
		case l.cause == LostCache:
			_, advice := r.missReason()
			each(kind{cause: LostCache, advice: advice}, l)
		case l.cause == OthersPrefill:
			shortPromptsMs -= ms
			each(kind{cause: OthersPrefill, advice: engines.LongPrompts}, l)
		case l.cause == Preempted && ms >= t.LossMs:
			each(kind{cause: Preempted, advice: engines.FewBlocks}, l)
		case l.cause == Pause:
			each(kind{cause: Pause, advice: engines.Paused}, l)
		case l.cause == Unexplained && ms >= t.LongMs/2 && !wasReadLate:
			each(kind{cause: Unexplained, advice: engines.UnseenCause}, l)
		}
	}
	if wasReadLate {
		each(kind{cause: Unexplained, advice: engines.StarvedProxy}, loss{Span: r.life(), ms: r.lateMs})
	}

	// A slow batch stands out against the engine's usual one, or against a lone request if it never lets up.
	surged := r.slowdown() >= t.Surge*e.typicalSlowdown
	crawled := r.parts[Decode]+r.parts[Sharing]+shortPromptsMs >= t.Crawl*r.parts[Decode] && float64(r.batch) >= t.Crawl
	if (surged || crawled) && r.parts[Sharing] >= t.LongMs {
		each(kind{cause: Sharing, advice: engines.LargeBatch}, loss{Span: r.running, ms: float32(r.parts[Sharing])})
	}
	if crawled && shortPromptsMs >= t.LongMs {
		each(kind{cause: OthersPrefill, advice: engines.LongPrompts}, loss{Span: r.running, ms: float32(shortPromptsMs)})
	}
}

func (e *engine) apartMs(k kind) float64 {
	switch k.cause {
	case LostCache:
		return e.tuning.TurnsMs
	case Pause:
		return -e.tuning.JitterMs
	}
	return e.tuning.ApartMs
}

func (in *incident) take(losses []suffered) {
	in.losses = losses
	byVictim := map[*request]float64{}
	for _, l := range losses {
		byVictim[l.victim] += float64(l.ms)
		in.lostMs += float64(l.ms)
	}
	in.victims = ranked(byVictim, in.cause)
	if in.cause != Queue {
		return
	}
	for _, v := range in.victims {
		for limit, ms := range v.limits {
			in.limits[limit] += ms
		}
	}
	in.limit = in.limits.chief()
}

func ranked(sums map[*request]float64, cause Part) []culprit {
	all := make([]culprit, 0, len(sums))
	for r, ms := range sums {
		all = append(all, culprit{r, float32(ms), cause})
	}
	slices.SortFunc(all, costliestFirst)
	return all
}

func (e *engine) standsOut(in *incident) bool {
	t := &e.tuning
	worstMs, several := float64(in.victims[0].ms), len(in.victims) >= t.Victims
	switch in.advice {
	case engines.Overloaded:
		return worstMs >= t.LongMs || (several && worstMs >= t.LongMs/2) || len(in.victims) > t.Victims*t.Victims
	case engines.ChangingPrompt, engines.Unrequested, engines.Cut, engines.Unloaded:
		return worstMs >= t.LongMs || (several && in.lostMs >= t.LongMs/2)
	case engines.MovedTurns, engines.Expired, engines.Evicted:
		// A healthy engine evicts a short conversation now and then.
		return worstMs >= t.LongMs || in.lostMs >= max(2*t.LongMs, t.LossMs/2*float64(len(in.victims)))
	case engines.LongPrompts:
		return worstMs >= t.LongMs || (worstMs >= t.LossMs && in.lostMs >= 2*t.LongMs)
	case engines.Paused:
		return in.Ms() >= t.LongMs/2
	case engines.LargeBatch:
		return several
	case engines.UnseenCause:
		// The scatter of a hosted API must not fill the list, but a large loss is always an incident.
		open := 0
		for range e.openDuring(in.Span) {
			open++
		}
		return worstMs >= 5*t.LongMs || (several && worstMs >= t.LongMs && 2*len(in.victims) > open)
	}
	return true
}
