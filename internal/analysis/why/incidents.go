package why

import (
	"cmp"
	"slices"
	"sort"
)

// What it takes to stand out. docs/why.md lists these.
const (
	leastLossMs     = 200  // of a request that counts in an incident
	longMs          = 1000 // stands out by itself
	leastPromptMs   = 250  // a prompt stands out from this cost, if it is also
	unusualPrompt   = 4    // this many times the median prompt
	leastVictims    = 3
	sustainedQueue  = 10 // requests
	surgeFactor     = 2  // a batch and its pace, against their medians
	incidentSlackMs = 3000
	// cacheSlackMs is longer, since the turns of a conversation come seconds apart.
	cacheSlackMs = 30_000
)

// kind tells incidents apart. It is a Part, or one of these.
type kind uint8

const (
	readLate   = kind(partCount) + iota // tokwire itself was late
	slowDecode                          // an engine against its peers
	slowPrefill
	missChanged // the reasons for a lost cache, which have different remedies
	missMoved
	missUnrequested
	missExpired
	missCut
	missEvicted
	kindCount
)

func (k kind) cause() Part {
	switch k {
	case readLate:
		return Unexplained
	case slowDecode:
		return Decode
	case slowPrefill:
		return Prefill
	case missChanged, missMoved, missUnrequested, missExpired, missCut, missEvicted:
		return LostCache
	}
	return Part(k)
}

// incident holds the evidence of an Incident.
type incident struct {
	span
	engine  *engine
	kind    kind
	victims []victim // by index, one for each request
	blamed  map[*prompt]float64
	peers   peerFigures
}

type victim struct {
	index int32
	ms    float32
}

func (in *incident) lostMs() (ms float64) {
	for _, v := range in.victims {
		ms += float64(v.ms)
	}
	return ms
}

func (in *incident) worstMs() float64 {
	return float64(slices.MaxFunc(in.victims, byLoss).ms)
}

func byLoss(a, b victim) int { return cmp.Compare(a.ms, b.ms) }

// gatherer joins the losses of one engine that lie close in time.
type gatherer struct {
	engine       *engine
	within       span
	longPromptMs float64
	rareStallMs  float64                // what one stream must lose to long prompts, for that to stand out by itself
	byKind       [kindCount][]*incident // each by its start
}

func newGatherer(e *engine, within span) *gatherer {
	g := &gatherer{engine: e, within: within, longPromptMs: longMs}
	if len(e.prompts) > 0 {
		costs := make([]float32, len(e.prompts))
		for i := range e.prompts {
			costs[i] = float32(e.prompts[i].costMs())
		}
		g.longPromptMs = clamp(unusualPrompt*quantile(costs, 0.5), leastPromptMs, longMs)
		g.rareStallMs = clamp(3*quantile(costs, 0.9), longMs/2, longMs)
	}
	return g
}

// add takes the accounts in the order of their indexes.
func (g *gatherer) add(a *account) {
	for _, l := range a.losses {
		switch {
		case l.cause == LostCache:
			g.join(a.missReason().kind, a, l.span, l.ms)
		case l.prompt == nil && g.counts(a, l):
			g.join(kind(l.cause), a, l.span, l.ms)
		case l.prompt != nil && l.prompt.costMs() >= g.longPromptMs:
			g.blame(a, l)
		}
	}
	if ms := g.surgeMs(a); ms >= longMs {
		g.join(kind(Sharing), a, a.decoded(), ms)
	}
	if a.lateMs >= leastPauseMs {
		g.join(readLate, a, a.decoded(), float64(a.lateMs))
	}
}

// counts reports whether a loss belongs in an incident. Stalls by other prompts come in through their culprits.
func (g *gatherer) counts(a *account, l loss) bool {
	switch l.cause {
	case Pause:
		return true
	case OthersPrefill:
		return false
	case Unexplained:
		return l.ms >= longMs/2 && a.lateMs < leastPauseMs
	}
	return l.ms >= leastLossMs
}

func (g *gatherer) blame(a *account, l loss) {
	var in *incident
	switch {
	case l.cause == OthersPrefill && l.ms >= leastCulpritMs:
		in = g.join(kind(OthersPrefill), a, span{l.prompt.began, l.prompt.done}, l.ms)
	case l.cause == Queue && a.parts[Queue] >= leastLossMs:
		in = g.join(kind(Queue), a, l.span, 0)
	}
	if in == nil {
		return
	}
	if in.blamed == nil {
		in.blamed = map[*prompt]float64{}
	}
	in.blamed[l.prompt] += l.ms
}

// surgeMs is what a request lost to a batch that was much larger, and much slower, than is usual.
func (g *gatherer) surgeMs(a *account) float64 {
	p := &g.engine.pace
	usualMs := float64(a.laterTokens) * p.typicalTokenMs
	if !p.known || float64(a.batch) < surgeFactor*p.typicalBatch || a.steadyMs < surgeFactor*usualMs {
		return 0
	}
	return min(a.steadyMs-usualMs, a.parts[Sharing])
}

func slackMs(k kind) float64 {
	switch k.cause() {
	case LostCache:
		return cacheSlackMs
	case Pause:
		return 0
	}
	return incidentSlackMs
}

// join returns the incident that a loss was added to, or nil if it lies outside the period.
func (g *gatherer) join(k kind, a *account, s span, ms float64) *incident {
	if k == kind(Pause) {
		s = g.engine.pauses.spans[max(g.engine.pauses.lastBegun(s.end), 0)]
	}
	if !g.within.overlaps(s) {
		return nil
	}
	list := g.byKind[k]
	reach := s.inner(-slackMs(k))
	i := sort.Search(len(list), func(i int) bool { return list[i].start > reach.end })
	if i == 0 || !list[i-1].overlaps(reach) {
		g.byKind[k] = slices.Insert(list, i, &incident{span: s, engine: g.engine, kind: k})
		i++
	}
	in := g.byKind[k][i-1]
	in.span = span{min(in.start, s.start), max(in.end, s.end)}
	in.addVictim(victim{int32(a.index), float32(ms)})

	// The loss may have closed the distance to the incidents before.
	for ; i >= 2 && g.byKind[k][i-2].overlaps(in.inner(-slackMs(k))); i-- {
		g.byKind[k][i-2].absorb(in)
		in = g.byKind[k][i-2]
		g.byKind[k] = slices.Delete(g.byKind[k], i-1, i)
	}
	return in
}

func (in *incident) addVictim(v victim) {
	i, found := slices.BinarySearchFunc(in.victims, v, func(a, b victim) int { return cmp.Compare(a.index, b.index) })
	if found {
		in.victims[i].ms += v.ms
	} else {
		in.victims = slices.Insert(in.victims, i, v)
	}
}

func (in *incident) absorb(other *incident) {
	in.span = span{min(in.start, other.start), max(in.end, other.end)}
	for _, v := range other.victims {
		in.addVictim(v)
	}
	if in.blamed == nil {
		in.blamed = other.blamed
		return
	}
	for p, ms := range other.blamed {
		in.blamed[p] += ms
	}
}

func (g *gatherer) notable() (found []*incident) {
	for _, list := range g.byKind {
		for _, in := range list {
			if g.standsOut(in) {
				found = append(found, in)
			}
		}
	}
	return found
}

func (g *gatherer) standsOut(in *incident) bool {
	several := len(in.victims) >= leastVictims
	switch in.kind {
	case kind(Queue):
		return in.worstMs() >= longMs || (several && in.worstMs() >= longMs/2) || len(in.victims) >= sustainedQueue
	case missChanged, missUnrequested, missCut:
		return (several && in.lostMs() >= longMs/2) || in.worstMs() >= longMs
	case missMoved, missExpired, missEvicted:
		// A healthy engine evicts a short conversation now and then.
		return (in.lostMs() >= 2*longMs && in.lostMs() >= clearWaitMs*float64(len(in.victims))) || in.worstMs() >= longMs
	case kind(OthersPrefill):
		return in.worstMs() >= g.rareStallMs || (in.worstMs() >= leastLossMs && in.lostMs() >= 2*longMs)
	case kind(Pause):
		return in.ms() >= longMs/2
	case kind(Sharing):
		return several
	case kind(Unexplained):
		return ((several && in.worstMs() >= 0.9*longMs) || in.worstMs() >= 5*longMs) && in.isUnusual()
	}
	return true
}

// isUnusual keeps the scatter of a hosted API from filling the list: most requests of that time must have lost time.
func (in *incident) isUnusual() bool {
	return 2*len(in.victims) > in.engine.open.overlapping(in.span)
}
