package why

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"unique"

	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/engines"
)

// problem gathers the incidents of one kind.
type problem struct {
	Problem
	incidents []Incident
	victims   map[*request]bool
	blamed    map[*request]float64
}

// addProblems describes the incidents of an engine, and sums them up by kind.
func (result *Result) addProblems(e *engine, incidents []*incident) {
	var problems []*problem
	byKind := map[kind]*problem{}
	for _, in := range incidents {
		blamed := e.blamedFor(in)
		described := e.describe(in, ranked(blamed, in.cause))
		p := byKind[in.kind]
		if p == nil {
			p = &problem{victims: map[*request]bool{}, blamed: map[*request]float64{}}
			p.Problem = Problem{Start: described.Start, Upstream: e.Upstream, Replica: e.Replica, Cause: in.cause, Limit: in.limit, Worst: described}
			byKind[in.kind] = p
			problems = append(problems, p)
		}
		p.add(described, in.victims, blamed)
	}
	reconcileAdvice(problems)
	for _, p := range problems {
		p.Blamed = e.groupsToBlame(ranked(p.blamed, p.Cause))
		result.Problems = append(result.Problems, p.Problem)
		result.Incidents = append(result.Incidents, p.incidents...)
	}
}

// add takes the incidents in order of time.
func (p *problem) add(in Incident, victims []culprit, blamed map[*request]float64) {
	p.incidents = append(p.incidents, in)
	for _, v := range victims {
		p.victims[v.request] = true
	}
	for r, ms := range blamed {
		p.blamed[r] += ms
	}
	p.End, p.Incidents, p.Requests = in.End, len(p.incidents), len(p.victims)
	p.LostMs += in.LostMs
	if in.LostMs > p.Worst.LostMs {
		p.Worst = in
	}
}

// reconcileAdvice keeps one engine from being told to run both more and fewer requests at once. The costlier side wins.
func reconcileAdvice(problems []*problem) {
	// Each has a direction, and the advice that is left if it loses.
	type side struct {
		direction float64
		otherwise engines.Problem
	}
	sides := map[engines.Problem]side{
		engines.FewSlots: {1, engines.Torn}, engines.NoRoom: {1, engines.Torn},
		engines.LargeBatch: {-1, engines.Torn}, engines.FewBlocks: {-1, engines.LittleMemory},
	}
	var forMore float64
	for _, p := range problems {
		for _, in := range p.incidents {
			forMore += sides[in.Evidence.Advice].direction * in.LostMs
		}
	}
	settle := func(ev *Evidence) {
		if s := sides[ev.Advice]; s.direction != 0 && (s.direction > 0) != (forMore > 0) {
			ev.Advice = s.otherwise
		}
	}
	for _, p := range problems {
		settle(&p.Worst.Evidence)
		for i := range p.incidents {
			settle(&p.incidents[i].Evidence)
		}
	}
}

// blamedFor returns the prompts that stalled the victims, or else the requests that held what they lacked.
func (e *engine) blamedFor(in *incident) map[*request]float64 {
	blamed := map[*request]float64{}
	switch in.cause {
	case OthersPrefill:
		for _, l := range in.losses {
			if l.by != nil {
				blamed[l.by] += float64(l.ms)
			}
		}
	case Queue, Preempted, Sharing:
		for r := range e.openDuring(in.Span) {
			ms := float64(r.caused[in.cause])
			if in.cause == Sharing {
				ms = float64(r.engineMs - r.workMs)
			}
			ms *= r.running.Overlap(in.Span) / max(r.running.Ms(), 1)
			if ms >= e.tuning.CulpritMs {
				blamed[r] = ms
			}
		}
	}
	return blamed
}

// groupsToBlame returns, for each label and tag, the value that a good share of the blame falls on. One that every
// request nearby has tells nobody anything.
func (e *engine) groupsToBlame(culprits []culprit) (blamed []Blame) {
	if len(culprits) == 0 {
		return nil
	}
	var allMs float64
	byContext := map[unique.Handle[context]]float64{}
	for _, c := range culprits {
		allMs += float64(c.ms)
		byContext[c.context] += float64(c.ms)
	}
	byPair := map[string]float64{}
	for shared, ms := range byContext {
		for pair := range shared.Value().pairs() {
			byPair[pair] += ms
		}
	}
	for _, pair := range slices.Sorted(maps.Keys(byPair)) {
		if share := byPair[pair] / allMs; share >= e.tuning.BlameShare && e.someLack(pair, culprits[0].request) {
			name, value, _ := strings.Cut(pair, "=")
			blamed = append(blamed, Blame{name, value, math.Round(100*share) / 100})
		}
	}
	slices.SortStableFunc(blamed, func(a, b Blame) int { return cmp.Compare(b.Share, a.Share) })
	return blamed[:min(len(blamed), e.tuning.Victims)]
}

func (e *engine) someLack(pair string, near *request) bool {
	for r := range e.openDuring(near.life()) {
		if !r.has(pair) {
			return true
		}
	}
	return false
}

func (e *engine) describe(in *incident, culprits []culprit) Incident {
	ev := in.peers
	ev.Engine, ev.Advice, ev.WorstMs = &e.Engine, in.advice, float64(in.victims[0].ms)
	ev.Culprits, ev.Blamed = len(culprits), e.groupsToBlame(culprits)
	victims := in.victims
	// Where one group brought the trouble, bystanders are no culprits, and its own requests are not the ones to pity.
	if len(ev.Blamed) > 0 && ev.Blamed[0].Share > 0.5 && in.cause != OthersPrefill {
		pair := ev.Blamed[0].Name + "=" + ev.Blamed[0].Value
		isGuilty := func(c culprit) bool { return c.has(pair) }
		culprits = slices.DeleteFunc(culprits, func(c culprit) bool { return !isGuilty(c) })
		if others := slices.DeleteFunc(slices.Clone(victims), isGuilty); len(others) > 0 {
			victims = others
		}
	}
	if len(culprits) > 0 {
		ev.Costliest = culprits[0].share()
	}
	e.addEvidence(&ev, in, culprits)

	later := 0
	for _, r := range slices.Backward(e.requests) {
		if r.Sent <= in.End || later == e.tuning.Victims {
			break
		}
		later++
	}
	lasting := in.cause == LostCache || in.advice == engines.SlowEngine
	return Incident{
		Start: e.clock.time(in.Start), End: e.clock.time(in.End), Upstream: e.Upstream, Replica: e.Replica, Cause: in.cause, Limit: in.limit,
		Requests: len(in.victims), LostMs: math.Round(in.lostMs), Culprits: idsOf(culprits, mostCulprits), Victims: idsOf(victims, mostVictims),
		Ongoing: lasting && len(in.victims) >= e.tuning.Victims && later < e.tuning.Victims, Evidence: ev,
	}
}

// addEvidence also makes the advice as exact as the whole incident allows.
func (e *engine) addEvidence(ev *Evidence, in *incident, culprits []culprit) {
	var tokens, steadyMs float64
	for _, v := range in.victims {
		if v.Sight == model.Unbegun {
			ev.GivenUp++
		}
		tokens += float64(v.Later)
		steadyMs += v.parts[Decode] + v.parts[Sharing]
	}
	switch in.cause {
	case Queue:
		// On a busy host an answer ends well after its last step, and so seems to overlap the request that took its place.
		const handOverShare = 0.02
		ev.Running = e.mostAtOnce(in.Span, handOverShare*in.Ms(), (*request).inBatch)
		if in.limit == model.Slots {
			ev.Running = cmp.Or(int(in.victims[0].slots), ev.Running)
		}
		ev.Open = e.mostAtOnce(in.Span, 0, (*request).life)
		ev.Advice = e.adviceForQueue(ev, in, culprits)
	case OthersPrefill:
		ev.Advice = engines.Overloaded // short prompts, and no end of them
		if len(culprits) > 0 {
			ev.Advice = adviceForPrompt(ev, culprits[0].request)
		}
	case Sharing:
		ev.Running = e.mostAtOnce(in.Span, 0, (*request).inBatch)
		ev.PaceMs = steadyMs / max(tokens, 1)
		ev.UsualMs = float64(in.victims[len(in.victims)/2].loneMs)
	case LostCache:
		ev.describeMisses(in.victims)
	}
}

// adviceForPrompt goes by why a prompt took so long.
func adviceForPrompt(ev *Evidence, r *request) (advice engines.Problem) {
	if !r.mostlyMissed() {
		return engines.LongPrompts
	}
	ev.Miss, advice = r.missReason()
	ev.Changed = r.context.Value().changed
	return advice
}

// adviceForQueue lets others past a long prompt only if theirs are much shorter. Prompts of a like size would share the
// engine, and all end late.
func (e *engine) adviceForQueue(ev *Evidence, in *incident, culprits []culprit) engines.Problem {
	forRoom := in.limit == model.Unknown && 3*float64(in.limits[model.StepTokens]) < in.lostMs && e.model.Shared
	switch {
	case in.limit == model.Slots:
		return engines.FewSlots
	case in.limit == model.Memory:
		return engines.LittleMemory
	case forRoom && e.Profile.Schedule.FixedSlots:
		return engines.FewSlots
	case forRoom:
		return engines.NoRoom
	case in.limit == model.Unknown || len(culprits) == 0:
		return engines.Overloaded
	}
	if advice := adviceForPrompt(ev, culprits[0].request); advice != engines.LongPrompts {
		return advice
	}
	var shortMs float64
	for _, v := range in.victims {
		if v.Prompt > 0 && e.tuning.LongPrompt*float64(v.uncached()) <= float64(ev.Costliest.Uncached) {
			shortMs += float64(v.ms)
		}
	}
	if 2*shortMs > in.lostMs && ev.Costliest.WorkMs >= e.tuning.LossMs {
		return engines.BehindPrompt
	}
	return engines.Overloaded
}

// mostAtOnce is the largest count of spans that overlapped for over leastMs in all. It leaves out overlaps that are only jitter.
func (e *engine) mostAtOnce(during model.Span, leastMs float64, spanOf func(*request) model.Span) int {
	var starts, ends []float64
	for r := range e.openDuring(during) {
		if span := spanOf(r); span.Overlap(during) > 2*e.tuning.JitterMs {
			starts = append(starts, span.Start+2*e.tuning.JitterMs)
			ends = append(ends, span.End)
		}
	}
	slices.Sort(starts)
	slices.Sort(ends)
	// With both in order, n spans overlap from a start until the end that is n - 1 places before it.
	lastedMs := func(n int) (ms float64) {
		until := math.Inf(-1)
		for i := n - 1; i < len(starts); i++ {
			ms += max(ends[i-n+1]-max(starts[i], until), 0)
			until = ends[i-n+1]
		}
		return ms
	}
	return sort.Search(len(starts), func(most int) bool { return lastedMs(most+1) <= leastMs })
}
