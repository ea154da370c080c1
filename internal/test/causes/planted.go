package causes

import (
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// What is planted.
const (
	PlantedQueue      = "queue"
	PlantedPrompt     = "long prompt"
	PlantedClock      = "changing system prompt"
	PlantedEngineStop = "engine stopped"
	PlantedProxyStop  = "tokwire stopped"
)

var plantedCauses = map[string]why.Part{
	PlantedQueue: why.Queue, PlantedPrompt: why.OthersPrefill, PlantedClock: why.LostCache, PlantedEngineStop: why.Pause,
}

// named is a planted incident that the analysis found.
type named struct {
	what   string
	rank   int // among the incidents
	trueMs float64
}

func judgePlanted(t *testing.T, recordings []*Recording) {
	for _, r := range recordings {
		r.logIncidents(t)
		var found []named
		for _, p := range r.Planted {
			if p.What == PlantedProxyStop {
				r.checkEngineNotBlamed(t, p)
				continue
			}
			cause := plantedCauses[p.What]
			trueMs := r.trueCost(p)
			rank := slices.IndexFunc(r.incidents, func(i why.Incident) bool { return i.Cause == cause && p.touches(spanOf(i)) })
			if rank < 0 {
				t.Errorf("%s: %s at %s, which cost %.0f ms, is not named", r.name, p.What, p.Start.UTC().Format(time.TimeOnly), trueMs)
				continue
			}
			incident := r.incidents[rank]
			t.Logf("%s: %s cost %.0f ms, and is incident %d with %.0f ms", r.name, p.What, trueMs, rank+1, incident.LostMs)
			if p.What == PlantedPrompt && slices.Index(incident.Culprits, p.IDs[0]) != 0 {
				t.Errorf("%s: the culprits of the long prompt are %q", r.name, incident.Culprits)
			}
			found = append(found, named{p.What, rank, trueMs})
		}
		r.checkOrder(t, found)
	}
}

// checkOrder leaves out pairs whose costs are so near that two errors of 15% could swap them.
func (r *Recording) checkOrder(t *testing.T, found []named) {
	for _, a := range found {
		for _, b := range found {
			if 0.85*a.trueMs > 1.15*b.trueMs && a.rank > b.rank {
				t.Errorf("%s: %s (%.0f ms) comes after %s (%.0f ms)", r.name, a.what, a.trueMs, b.what, b.trueMs)
			}
		}
	}
}

func (r *Recording) checkEngineNotBlamed(t *testing.T, stop Planted) {
	for _, incident := range r.incidents {
		if incident.Cause != why.Unexplained && stop.touches(spanOf(incident)) {
			t.Errorf("%s: tokwire was stopped, and the engine is blamed: %s", r.name, describe(incident))
		}
	}
}

// trueCost adds up what requests lost to an incident, going by llama-server's own prompt times and the test's clock.
func (r *Recording) trueCost(p Planted) (ms float64) {
	for _, record := range r.records {
		queued, prefill, _ := phasesOf(record)
		switch p.What {
		case PlantedQueue:
			ms += toMs(queued.overlap(p.Span))
		case PlantedEngineStop:
			ms += toMs(lifeOf(record).overlap(p.Span))
		case PlantedPrompt:
			if record.ID == p.IDs[0] {
				ms += r.stalledBy(prefill)
			}
		case PlantedClock:
			// The turn after the last one with a clock differs from it too.
			affected := Span{p.Start, p.End.Add(5 * time.Second)}
			if affected.touches(queued) {
				ms += r.ownPromptMs(record) * lostShare(record)
			}
		}
	}
	return ms
}

// ownPromptMs is a request's part of its prompt's time. llama-server gives the whole time of a batch to each prompt in it.
func (r *Recording) ownPromptMs(record *accounting.Record) float64 {
	read := func(r *accounting.Record) float64 { return float64(*r.PromptTokens - analysis.OrZero(r.CachedTokens)) }
	_, own, _ := phasesOf(record)
	var tokens float64
	for _, other := range r.records {
		_, prefill, _ := phasesOf(other)
		tokens += read(other) * toMs(prefill.overlap(own)) / *other.Claimed.PromptMs
	}
	return *record.Claimed.PromptMs * read(record) / tokens
}

// stalledBy adds up the time for which streams were open during a prefill. Each gets one token for a whole batch of it.
func (r *Recording) stalledBy(prefill Span) (ms float64) {
	for _, record := range r.records {
		_, _, decoding := phasesOf(record)
		ms += toMs(decoding.overlap(prefill))
	}
	return ms
}

// phasesOf splits a request's life. llama-server's prompt time starts when the request gets a slot.
func phasesOf(r *accounting.Record) (queued, prefill, decoding Span) {
	life := lifeOf(r)
	firstToken := life.Start.Add(fromMs(*r.TTFTMs))
	gotSlot := firstToken.Add(-fromMs(*r.Claimed.PromptMs))
	return Span{life.Start, gotSlot}, Span{gotSlot, firstToken}, Span{firstToken, life.End}
}

// lostShare is the share of the tokens that the engine read which the turn before had had too.
func lostShare(r *accounting.Record) float64 {
	if r.ReusableTokens == nil || r.CachedTokens == nil {
		return 0
	}
	lost := max(0, min(*r.ReusableTokens, *r.PromptTokens)-*r.CachedTokens)
	return float64(lost) / float64(*r.PromptTokens-*r.CachedTokens)
}
