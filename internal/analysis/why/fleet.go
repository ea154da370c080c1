package why

import (
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
)

// notePeers gives each engine some of the others that serve its model. It keeps its file's name only to tell it from a namesake.
func notePeers(all []*engine) {
	byModel := map[string][]*engine{}
	namesakes := map[[2]string]int{}
	for _, e := range all {
		byModel[e.Model] = append(byModel[e.Model], e)
		namesakes[[2]string{e.Name(), e.Model}]++
	}
	for _, e := range all {
		some := byModel[e.Model]
		e.peers = slices.DeleteFunc(slices.Clone(some[:min(len(some), mostCompared)]), func(peer *engine) bool { return peer == e })
		if namesakes[[2]string{e.Name(), e.Model}] == 1 {
			e.File = ""
		}
	}
}

// compareWithPeers prices the engine's own work by its peers' models, so that one which is only busier is not named.
func (e *engine) compareWithPeers(requests []*request) (found []*incident) {
	if len(e.peers) == 0 {
		return nil
	}
	for _, cause := range [...]Part{Decode, Prefill} {
		in := &incident{kind: kind{cause: cause, advice: engines.SlowEngine}}
		var losses []suffered
		var own, theirs []float64
		for _, r := range requests {
			ownMs, times := r.tokenMs(), float64(r.Later)
			if cause == Prefill {
				ownMs, times = promptMs(e.model, r), 1
			}
			peersMs, peers := e.peersMs(cause, r)
			if ownMs > 0 && peers > 0 {
				own, theirs = append(own, ownMs), append(theirs, peersMs)
				in.peers.Peers = max(in.peers.Peers, peers)
				losses = append(losses, suffered{loss{ms: float32(max(ownMs-peersMs, 0) * times)}, r})
			}
		}
		in.peers.PaceMs, in.peers.UsualMs = model.Quantile(own, 0.5), model.Quantile(theirs, 0.5)
		if len(losses) <= e.tuning.Victims*e.tuning.Victims || in.peers.PaceMs < e.tuning.SlowPeer*in.peers.UsualMs {
			continue
		}
		in.Span = model.Span{Start: losses[0].victim.Sent, End: losses[len(losses)-1].victim.End}
		in.take(losses)
		if in.lostMs >= e.tuning.LossMs/2*float64(len(losses)) {
			found = append(found, in)
		}
	}
	return found
}

// peersMs is what the peer in the middle would take for a request's prompt, or for one of its tokens.
func (e *engine) peersMs(cause Part, r *request) (ms float64, peers int) {
	var room [mostCompared]float64
	all := room[:0]
	for _, peer := range e.peers {
		ms := promptMs(peer.model, r)
		if cause == Decode {
			ms = tokenMs(peer.model, r)
		}
		if ms > 0 {
			all = append(all, ms)
		}
	}
	return model.Quantile(all, 0.49), len(all)
}

func promptMs(m *model.Model, r *request) float64 {
	if (m.PromptTokenMs == 0 && !m.Shared) || r.Prompt == 0 {
		return 0
	}
	return m.FrontMs + m.PromptMs(int(r.Cached), int(r.Prompt))
}

// tokenMs gives a peer that never had such a batch the most that it could take: its largest, as often as that fits.
func tokenMs(m *model.Model, r *request) float64 {
	batch := max(float64(r.batch), 1)
	timed := max(min(int(batch+0.5), m.MostBatch), m.LeastBatch, 1)
	stepMs := m.StepMs(timed, float64(timed)*(float64(r.Prompt)+float64(r.Later)/2))
	return stepMs * max(batch/float64(timed), 1) / max(m.TokensPerStep, 1)
}
