package why

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/prefill"
)

const (
	// slowPeer is how many times slower than its peers an engine must be to be named.
	slowPeer = 1.5
	// leastCompared is how many of its requests must have been compared, and leastInClass how many give a class its pace.
	leastCompared = 10
	leastInClass  = 3
)

// fleet compares the engines that serve one model, on the same work.
type fleet struct {
	engines []*engine
	paces   map[decodeWork]map[*engine][]tokenTime
	prompts map[*engine][]int32 // indexes of requests
}

// decodeWork is what the time of a token depends on.
type decodeWork struct {
	model          string
	batch, context int // classes
}

type tokenTime struct {
	index int32
	ms    float32
}

// peerFigures are the times of the same work: a token, or a prompt.
type peerFigures struct {
	ownMs, peersMs float64
	peers          int
}

func (f *fleet) add(e *engine, a *account) {
	if !e.hasPeers {
		return
	}
	if f.paces == nil {
		f.paces = map[decodeWork]map[*engine][]tokenTime{}
		f.prompts = map[*engine][]int32{}
	}
	if len(f.engines) == 0 || f.engines[len(f.engines)-1] != e {
		f.engines = append(f.engines, e)
	}
	if a.hasFirstToken() && a.uncachedTokens() > 0 {
		f.prompts[e] = append(f.prompts[e], int32(a.index))
	}
	if a.laterTokens < leastPaceTokens || a.steadyMs <= 0 {
		return
	}
	// Contexts within a factor of four count as the same, and so do all short ones.
	work := decodeWork{e.model, batchClass(float64(a.batch)), prefill.SizeClass(max(int(a.promptTokens), 1024)) / 6}
	if f.paces[work] == nil {
		f.paces[work] = map[*engine][]tokenTime{}
	}
	f.paces[work][e] = append(f.paces[work][e], tokenTime{int32(a.index), float32(a.steadyMs / float64(a.laterTokens))})
}

func (f *fleet) slowEngines() (found []*incident) {
	decoding := f.compareDecoding()
	for _, e := range f.engines {
		for _, in := range []*incident{decoding[e], f.comparePrefill(e)} {
			if in != nil && len(in.victims) >= leastCompared && in.peers.ownMs >= slowPeer*in.peers.peersMs {
				found = append(found, in.overItsVictims())
			}
		}
	}
	return found
}

func (f *fleet) compareDecoding() map[*engine]*incident {
	found := map[*engine]*incident{}
	medians := map[decodeWork]map[*engine]float64{}
	for work, byEngine := range f.paces {
		medians[work] = medianTokenMs(byEngine)
	}
	// The order is fixed, so that the sums come out the same each time.
	for _, work := range slices.SortedFunc(maps.Keys(f.paces), func(a, b decodeWork) int {
		return cmp.Or(cmp.Compare(a.model, b.model), cmp.Compare(a.batch, b.batch), cmp.Compare(a.context, b.context))
	}) {
		own := medians[work]
		others := comparableTokenMs(medians, work)
		for e, ownMs := range own {
			peersMs := peersOf(e, others)
			if len(peersMs) == 0 {
				continue
			}
			if found[e] == nil {
				found[e] = &incident{engine: e, kind: slowDecode}
			}
			peerMs := quantile(peersMs, 0.5)
			for _, t := range f.paces[work][e] {
				lostMs := (float64(t.ms) - peerMs) * float64(e.requests[t.index].laterTokens)
				found[e].compare(t.index, lostMs, peerFigures{ownMs, peerMs, len(peersMs)})
			}
		}
	}
	return found
}

// comparableTokenMs gives each engine's time for some work. A slow engine has larger batches than its peers, so one that
// never had such a batch gets the most that it could take: a smaller batch's time, once for each such batch.
func comparableTokenMs(medians map[decodeWork]map[*engine]float64, work decodeWork) map[*engine]float64 {
	const classesBack = 3
	others := map[*engine]float64{}
	for back := classesBack; back >= 0; back-- {
		smaller := decodeWork{work.model, work.batch - back, work.context}
		for e, ms := range medians[smaller] {
			others[e] = ms * batchOfClass(back)
		}
	}
	return others
}

func medianTokenMs(byEngine map[*engine][]tokenTime) map[*engine]float64 {
	medians := map[*engine]float64{}
	for e, times := range byEngine {
		if len(times) >= leastInClass {
			slices.SortFunc(times, func(a, b tokenTime) int { return cmp.Compare(a.ms, b.ms) })
			medians[e] = float64(times[len(times)/2].ms)
		}
	}
	return medians
}

func peersOf(e *engine, figures map[*engine]float64) (others []float64) {
	for other, ms := range figures {
		if other != e {
			others = append(others, ms)
		}
	}
	return others
}

// comparePrefill prices an engine's prompts by its own curve, and by that of the peer in the middle.
func (f *fleet) comparePrefill(e *engine) *incident {
	indexes := f.prompts[e]
	if len(indexes) == 0 {
		return nil
	}
	var all prefill.Work
	for _, i := range indexes {
		all.Add(e.requests[i].work())
	}
	meanTokens := all.Tokens / float64(len(indexes))
	if !e.cost.covers(meanTokens) {
		return nil
	}
	var peers []*engine
	for _, other := range f.engines {
		if other != e && other.model == e.model && other.cost.covers(meanTokens) {
			peers = append(peers, other)
		}
	}
	if len(peers) == 0 {
		return nil
	}
	slices.SortFunc(peers, func(a, b *engine) int { return cmp.Compare(a.cost.curve.WorkMs(all), b.cost.curve.WorkMs(all)) })
	peer := peers[(len(peers)-1)/2]

	in := &incident{engine: e, kind: slowPrefill}
	for _, i := range indexes {
		ownMs, peerMs := e.cost.workMs(e.requests[i]), peer.cost.workMs(e.requests[i])
		in.compare(i, ownMs-peerMs, peerFigures{ownMs, peerMs, len(peers)})
	}
	// The curves of short prompts are mostly noise.
	if in.lostMs() < clearWaitMs*float64(len(indexes)) {
		return nil
	}
	return in
}

// compare adds a request, and keeps the figures as running means.
func (in *incident) compare(index int32, lostMs float64, f peerFigures) {
	in.victims = append(in.victims, victim{index, float32(max(lostMs, 0))})
	n := float64(len(in.victims))
	in.peers.ownMs += (f.ownMs - in.peers.ownMs) / n
	in.peers.peersMs += (f.peersMs - in.peers.peersMs) / n
	in.peers.peers = max(in.peers.peers, f.peers)
}

func (in *incident) overItsVictims() *incident {
	slices.SortFunc(in.victims, func(a, b victim) int { return cmp.Compare(a.index, b.index) })
	in.span = span{in.engine.requests[in.victims[0].index].sent, in.engine.requests[in.victims[len(in.victims)-1].index].end()}
	return in
}

// notePeers tells each engine whether others serve its model, and whether one of those has its name too.
func notePeers(engines []*engine) {
	byModel := map[string]int{}
	byName := map[[2]string]int{}
	for _, e := range engines {
		byModel[e.model]++
		byName[[2]string{e.upstream, e.model}]++
	}
	for _, e := range engines {
		e.hasPeers = byModel[e.model] > 1
		e.hasNamesake = byName[[2]string{e.upstream, e.model}] > 1
	}
}
