package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/engines"
)

const (
	// enoughOfBest is the share of the best value's gain for which a smaller change is preferred.
	enoughOfBest = 0.85
	// leastGain is the share of what a remedy aims at that it must save to help.
	leastGain = 0.1
	// leastPartialGain is the same for a remedy that serves some requests at the cost of others.
	leastPartialGain = 0.2
	// mostChance is how far the gains of repeated plays may lie apart, as a share, for the records to tell a gain.
	mostChance = 0.5
	// mostCost is the share of its gain that a remedy may add to the time of all requests, or of that time if it is partial.
	mostCost = 0.1
	// mostGapFactor is how far a play's long gaps may be from the recorded ones.
	mostGapFactor = 1.25
	// A prompt is short if the long ones have this many times as much to read.
	shortFactor = 4
)

// Lever is something that can be changed about an engine or its clients.
type Lever uint8

// The levers.
const (
	MoreSlots Lever = iota
	MoreCache
	MoreReplicas
	SmallerChunks // a step reads less of any one prompt
	SmallerSteps
	SteadyPrompts // each turn begins as the turn before did
)

// Aim is the time that a remedy is meant to shorten.
type Aim string

// The aims.
const (
	Wait      Aim = "wait"       // for first tokens, summed
	ShortWait Aim = "short_wait" // the same, of the short prompts
	Gap       Aim = "gap"        // the p99 of the streams' longest gaps
	Duration  Aim = "duration"   // from start to end, summed
)

// Remedy is what a problem asks for.
type Remedy struct {
	Lever Lever
	Aim   Aim
}

// RemedyFor is not playable if the model has nothing that stands for the advice on this engine.
func RemedyFor(problem engines.Problem, s engines.Schedule) (_ Remedy, isPlayable bool) {
	switch problem {
	case engines.FewSlots:
		return Remedy{MoreSlots, Wait}, true
	case engines.LittleMemory:
		return Remedy{MoreCache, Wait}, true
	case engines.FewBlocks:
		return Remedy{MoreCache, Duration}, true
	case engines.Evicted:
		return Remedy{MoreCache, Wait}, !s.FixedSlots
	case engines.ChangingPrompt:
		return Remedy{SteadyPrompts, Wait}, true
	case engines.BehindPrompt:
		return Remedy{SmallerChunks, ShortWait}, s.ChunkFlag != ""
	case engines.LongPrompts:
		if s.ChunkFlag != "" {
			return Remedy{SmallerChunks, Gap}, true
		}
		return Remedy{SmallerSteps, Gap}, s.StepFlag != ""
	case engines.NoRoom, engines.Overloaded:
		return Remedy{MoreReplicas, Wait}, true
	case engines.Torn, engines.LargeBatch:
		return Remedy{MoreReplicas, Duration}, true
	}
	return Remedy{}, false
}

// Advice has nil for what the records cannot tell.
type Advice struct {
	Helpful *Trial // what was asked for, or else a second replica
	Useless *Trial // what was asked for, if it does not help
}

// Trial is a remedy as the model plays it, on all the engine's requests.
type Trial struct {
	Lever  Lever  `json:"-"`
	Change Change `json:"change"`
	Aim    Aim    `json:"aim"` // wait, short_wait, gap or duration
	// ShortTokens is the most that a short prompt has beyond what is cached, where the aim is their wait.
	ShortTokens int     `json:"short_tokens,omitempty"`
	AimMs       float64 `json:"aim_ms"`  // without the change
	GainMs      float64 `json:"gain_ms"` // of that

	WaitSavedMs    float64 `json:"wait_saved_ms"` // for first tokens, summed
	SavedMs        float64 `json:"saved_ms"`      // from start to end, and so net of the cost
	TPOTAddedMs    float64 `json:"tpot_added_ms"` // to the median
	TPOTP99AddedMs float64 `json:"tpot_p99_added_ms"`
	Assumed        Assumed `json:"assumed,omitzero"`

	allMs    float64
	isChance bool
}

// Helps reports whether it gains enough, and does not merely move the time elsewhere.
func (t *Trial) Helps() bool {
	switch t.Aim {
	case Wait, Duration:
		return t.GainMs > leastGain*t.AimMs && -t.SavedMs < mostCost*t.GainMs
	default:
		return t.GainMs > leastPartialGain*t.AimMs && -t.SavedMs < mostCost*t.allMs
	}
}

// Advise tries a remedy, and a second replica if that is no help.
func (p *Planner) Advise(r Remedy) Advice {
	asked := p.Try(r)
	if asked == nil || asked.Helps() {
		return Advice{Helpful: asked}
	}
	if r.Aim == Gap { // A prompt's step is as long on any replica.
		return Advice{Useless: asked}
	}
	if replica := p.Try(Remedy{MoreReplicas, r.Aim}); replica != nil && replica.Helps() {
		return Advice{Helpful: replica, Useless: asked}
	}
	return Advice{Useless: asked}
}

// Try returns the least change that gives most of what a lever can, or nil if the records cannot tell.
func (p *Planner) Try(r Remedy) *Trial {
	if p.declined != nil {
		return nil
	}
	_, unchanged := p.playWith(Change{}, p.unchanged.workload)
	if r.Aim == Gap && !unchanged[0].fitsGaps() {
		return nil
	}
	w := p.unchanged.workload
	if r.Lever == SteadyPrompts {
		w = w.withSteadyPrompts()
	}
	var trials []*Trial
	for _, change := range changes(r.Lever, unchanged[0]) {
		in, changed := p.playWith(change, w)
		if in.checkReach(changed[0]) != nil {
			break
		}
		trials = append(trials, in.compare(r, unchanged, changed))
	}
	if slices.ContainsFunc(trials, (*Trial).Helps) {
		trials = slices.DeleteFunc(trials, func(t *Trial) bool { return !t.Helps() || t.isChance })
	}
	if len(trials) == 0 {
		return nil
	}
	best := slices.MaxFunc(trials, func(a, b *Trial) int { return cmp.Compare(a.GainMs, b.GainMs) })
	return trials[slices.IndexFunc(trials, func(t *Trial) bool { return t == best || t.GainMs >= enoughOfBest*best.GainMs })]
}

func (p *Planner) playWith(change Change, w *workload) (*inquiry, []*play) {
	in := p.inquire(Question{Change: change})
	s := in.asked()
	s.timesGaps = true
	return in, w.plays(s, forSearches)
}

// changes has the smallest first. A limit that was not seen has none.
func changes(lever Lever, unchanged *play) (all []Change) {
	const thousand, leastChunk = 1000, 256
	switch lever {
	case MoreReplicas:
		return []Change{{Replicas: unchanged.replicas + 1}}
	case SteadyPrompts:
		return []Change{{}}
	case SmallerChunks, SmallerSteps:
		for tokens := powerOfTwoBelow(unchanged.mostStepTokens); tokens >= leastChunk || (len(all) == 0 && tokens >= leastStepTokens); tokens /= 2 {
			if lever == SmallerChunks {
				all = append(all, Change{ChunkTokens: tokens})
			} else {
				all = append(all, Change{StepTokens: tokens})
			}
		}
		return all
	}
	for _, halves := range []int{3, 4, 6, 8} {
		switch {
		case lever == MoreSlots && unchanged.Slots > 0:
			all = append(all, Change{Slots: (unchanged.Slots*halves + 1) / 2})
		case lever == MoreCache && unchanged.CacheTokens > 0:
			all = append(all, Change{CacheTokens: (unchanged.CacheTokens*halves/2/thousand + 1) * thousand})
		}
	}
	return all
}

// powerOfTwoBelow is at most two thirds of the tokens, since they may be an estimate of a power of two.
func powerOfTwoBelow(tokens int) int {
	return int(math.Exp2(math.Floor(math.Log2(float64(tokens) * 2 / 3))))
}

func (w *workload) withSteadyPrompts() *workload {
	steady := &traffic.Traffic{Requests: slices.Clone(w.requests), ShowsCache: w.showsCache, BlockTokens: w.blockTokens}
	for i := range steady.Requests {
		if r := &steady.Requests[i]; r.Record.Changed != "" && r.After != traffic.None {
			before := &steady.Requests[r.After]
			r.From, r.Kept = r.After, min(before.Prompt+before.Output, r.Prompt-1)
		}
	}
	return newWorkload(steady)
}

// shortTokens is by what the records did not have cached, so that no change of the engine changes which prompts are short.
func (w *workload) shortTokens() int {
	var tokens []float64
	for i := range w.requests {
		o := w.recorded(i)
		tokens = append(tokens, float64(o.prompt-o.cached))
	}
	return int(traffic.Quantile(tokens, 0.99)) / shortFactor
}

// aims gives the time of each.
func (p *play) aims(shortTokens int) map[Aim]float64 {
	var waitMs, shortWaitMs, allMs float64
	var gaps []float64
	for i, j := range p.jobs {
		allMs += j.end - j.sent
		ms := cmp.Or(j.first, j.end) - j.sent
		waitMs += ms
		if o := p.recorded(i); o.prompt-o.cached <= shortTokens {
			shortWaitMs += ms
		}
		if p.requests[i].Record.Stream && j.gapMs > 0 {
			gaps = append(gaps, j.gapMs)
		}
	}
	return map[Aim]float64{Wait: waitMs, ShortWait: shortWaitMs, Gap: traffic.Quantile(gaps, 0.99), Duration: allMs}
}

// gapFactor is a play's long gap over the recorded one.
func (p *play) gapFactor() float64 {
	var gaps []float64
	for _, r := range p.requests {
		if r.Record.MaxGapMs != nil {
			gaps = append(gaps, *r.Record.MaxGapMs)
		}
	}
	return p.aims(0)[Gap] / traffic.Quantile(gaps, 0.99)
}

func (p *play) fitsGaps() bool {
	return math.Abs(math.Log(p.gapFactor())) <= math.Log(mostGapFactor)
}

// compare takes the medians of repeated plays.
func (in *inquiry) compare(r Remedy, unchanged, changed []*play) *Trial {
	t := &Trial{Lever: r.Lever, Aim: r.Aim, Change: in.Change, Assumed: in.assumed(changed[0])}
	if r.Aim == ShortWait {
		t.ShortTokens = unchanged[0].shortTokens()
	}
	before, saved := map[Aim][]float64{}, map[Aim][]float64{}
	for i := range unchanged {
		after := changed[i].aims(t.ShortTokens)
		for aim, ms := range unchanged[i].aims(t.ShortTokens) {
			before[aim], saved[aim] = append(before[aim], ms), append(saved[aim], ms-after[aim])
		}
	}
	median := func(values []float64) float64 { return round(traffic.Quantile(values, 0.5)) }
	t.AimMs, t.GainMs = median(before[r.Aim]), median(saved[r.Aim])
	t.WaitSavedMs, t.SavedMs, t.allMs = median(saved[Wait]), median(saved[Duration]), median(before[Duration])
	t.isChance = slices.Max(saved[r.Aim])-slices.Min(saved[r.Aim]) > mostChance*t.GainMs
	was, is := in.workload.usual(in.chosen, unchanged, nil), in.workload.usual(in.chosen, changed, nil)
	t.TPOTAddedMs, t.TPOTP99AddedMs = round(orZero(is[tpotP50]-was[tpotP50])), round(orZero(is[tpotP99]-was[tpotP99]))
	return t
}
