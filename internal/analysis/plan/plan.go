// Package plan predicts what a change would do, by playing recorded traffic through the model of its engine.
//
//  1. The records of one model are one fleet, whose engines are taken as replicas of the busiest (fleet.go).
//  2. [model.Fit] gives the costs and limits, from that engine's busiest stretch. Plays of that stretch then settle
//     what single steps do not show (fit.go).
//  3. The traffic is played with nothing changed. If that is far from the records, the plan is declined.
//  4. It is played with the change, on a virtual clock (play.go), through a scheduler and a prefix cache like vLLM's
//     (scheduler.go, cache.go). A higher load brings the first turns closer together, and later turns wait for their answers.
//     Clients that are kept waiting leave at the rate at which the recorded ones did.
//  5. A range comes from plays on the slowest and the quickest engine that fit the records about as well (rivals.go).
//     They are moved further apart with the error of step 3, and with the distance from the batches and prompts that
//     were seen. Near saturation that widens a range by itself (doubt.go).
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

const (
	leastRequests = 30
	leastVariety  = 3 // of the batches, as a factor
	// mostUnplayed is the share of the requests whose work may be missing from a play.
	mostUnplayed = 0.1
	// A model that is further than this from a recorded median predicts nothing.
	mostTPOTError, mostTTFTError = 0.1, 0.25
	mostTailFactor               = 2 // the same for the p99 of TTFT
)

// Question is what is asked of some records.
type Question struct {
	Change
	Traffic    *traffic.Traffic // to play in place of the records' own, or nil
	SLO        analysis.SLO     // on TTFT, TPOT and duration
	MinGoodput float64          // the share of the requests that must meet it
	By         analysis.By

	unchosen map[*accounting.Record]bool // They are played, and left out of the figures.
}

// Check refuses a question that cannot be answered, or not in a bounded time.
func (q Question) Check() error {
	c := q.Change
	switch {
	case !(c.Load >= 0.01 && c.Load <= 1000):
		return errors.New("--load must be from 0.01 to 1000, as in --load 2 for twice the traffic")
	case c.Replicas < 0 || c.Replicas > mostReplicas:
		return fmt.Errorf("--replicas must be from 1 to %d", mostReplicas)
	case min(c.Slots, c.StepTokens, c.ChunkTokens, c.CacheTokens) < 0 || max(c.Slots, c.StepTokens, c.ChunkTokens, c.CacheTokens) > 1e9:
		return errors.New("--slots and the counts of tokens must be from 1 to a billion")
	case c.StepTokens > 0 && c.StepTokens < max(leastStepTokens, c.Slots):
		return fmt.Errorf("--step-tokens must be at least %d, and no fewer than --slots", leastStepTokens)
	case c.ChunkTokens > 0 && c.ChunkTokens < leastStepTokens:
		return fmt.Errorf("--chunk-tokens must be at least %d", leastStepTokens)
	case q.SLO.Limit(analysis.FirstContent)+q.SLO.Limit(analysis.MaxGap) > 0:
		return errors.New("--slo: plan predicts only ttft, tpot and duration")
	case q.MinGoodput == 0:
		return errors.New("--min-goodput: plan needs a share of the requests, such as 99%")
	case q.By.HasTime():
		return errors.New("--by: plan cannot split by time: choose a period with --since and --until")
	}
	return nil
}

// Planner answers any number of questions on one set of records, from any goroutine.
type Planner struct {
	scope    Scope
	requests int
	declined *Declined // for every question

	engine    Engine
	rivals    []Engine
	leastRoom int     // the smallest cache that the records allow, if they show no size
	unchanged *play   // nil if there is no model
	repeats   []*play // of that, itself included
	fitError  vector
}

// NewPlanner takes all the records of some engines. Where those are not alike, it keeps to the busiest.
func NewPlanner(records []*accounting.Record) *Planner {
	all := splitByEngine(records)
	fleet := all.ofBusiestModel()
	p := &Planner{}
	p.declined = p.fit(fleet)
	if len(fleet) > 1 && p.unchanged != nil && (p.declined != nil || !p.unchanged.fitsEachEngine()) {
		p.declined = &Declined{Reason: PoorFit}
		if !p.unchanged.hasMovedTurns() { // Otherwise no engine can be played alone: its turns wait for answers elsewhere.
			fleet = fleet[:1]
			p.declined = p.playUnchanged(fleet, fleet.traffic())
		}
	}
	p.scope = all.scopeOf(fleet)
	return p
}

func (p *Planner) fit(f fleet) *Declined {
	all := f.traffic()
	p.requests = len(all.Requests)
	own := all
	if len(f) > 1 {
		own = f[:1].traffic()
	}
	if declined := checkTraffic(own); declined != nil {
		return declined
	}
	window := busiest(own)
	m := model.Fit(window)
	w := newWorkload(traffic.New(window))
	switch {
	case !m.Shared:
		return &Declined{Reason: SeveralEngines}
	case m.TokensPerStep > 1.1:
		return &Declined{Reason: Speculates}
	case m.Bypassed:
		return &Declined{Reason: UnseenWork}
	// Without the times of single steps, only unlike batches can tell a step's own cost from its requests' and prompts'.
	case m.PromptTokenMs == 0 || (!w.showsSteps() && m.MostBatch < leastVariety*m.LeastBatch):
		return &Declined{Reason: TooUniform}
	}
	f.addLimits(m)
	tuned := tune(w, m)
	p.engine, p.rivals, p.leastRoom = tuned.best, tuned.rivals(), tuned.leastRoom()
	return p.playUnchanged(f, all)
}

func checkTraffic(t *traffic.Traffic) *Declined {
	timed, unplayed := 0.0, float64(t.LeftOut)
	for _, r := range t.Requests {
		if r.Record.TTFTMs != nil && analysis.TPOTMs(r.Record) != nil {
			timed++
		}
		if r.Record.Choices > 1 {
			unplayed++
		}
	}
	switch {
	case timed < leastRequests:
		return &Declined{Reason: FewRequests, Seen: timed, Asked: leastRequests}
	case unplayed > mostUnplayed*float64(len(t.Requests)):
		return &Declined{Reason: UnseenWork}
	}
	return nil
}

func (p *Planner) playUnchanged(f fleet, t *traffic.Traffic) *Declined {
	w := newWorkload(t)
	w.homes = f.homesOf(t)
	p.requests = len(t.Requests)
	p.repeats = w.plays(scenario{Engine: p.engine, load: 1, replicas: len(f), routing: asRecorded}, forAnswers)
	p.unchanged = p.repeats[0]
	p.fitError = w.usual(w.all(), p.repeats, nil).from(w.measure(w.all(), w.recorded, nil))
	if math.Abs(p.fitError[tpotP50]) > mostTPOTError || math.Abs(p.fitError[ttftP50]) > mostTTFTError ||
		math.Abs(math.Log1p(p.fitError[ttftP99])) > math.Log(mostTailFactor) {
		return &Declined{Reason: PoorFit}
	}
	return nil
}

// inquiry is one question to a planner.
type inquiry struct {
	*Planner
	Question
	workload *workload // that is asked about
	chosen   []int
}

func (p *Planner) inquire(q Question) *inquiry {
	q.Load, q.Replicas = cmp.Or(q.Load, 1), cmp.Or(q.Replicas, max(len(p.scope.Engines), 1))
	in := &inquiry{Planner: p, Question: q}
	if p.unchanged == nil {
		return in
	}
	in.workload = p.unchanged.workload
	for i, r := range in.workload.requests {
		if !q.unchosen[r.Record] {
			in.chosen = append(in.chosen, i)
		}
	}
	return in
}

// Answer predicts what the question's change would do.
func (p *Planner) Answer(q Question) *Plan {
	in := p.inquire(q)
	plan := &Plan{Requests: p.requests, Scope: p.scope, Change: in.Change, SLO: q.SLO}
	if len(in.chosen) > 0 {
		recorded, played := in.workload.measure(in.chosen, in.workload.recorded, q.SLO), in.workload.usual(in.chosen, p.repeats, q.SLO)
		plan.Model, plan.Recorded = &p.engine, recorded.numbers()
		plan.Fit = &Fit{Played: played.numbers(), Error: played.from(recorded).numbers()}
	}
	if q.Traffic != nil {
		in.workload = newWorkload(q.Traffic)
		clear(in.workload.queuedMs) // Those are another server's.
		in.chosen, plan.Requests = in.workload.all(), len(q.Traffic.Requests)
	}
	switch {
	case p.declined != nil:
		plan.Declined = new(*p.declined)
	case len(in.chosen) == 0:
		plan.Declined = &Declined{Reason: FewRequests, Asked: leastRequests}
	default:
		plan.Declined = in.predict(plan)
	}
	return plan
}

func (in *inquiry) measure(places []int, p *play) vector { return p.measure(places, p.played, in.SLO) }

// asked is the scenario of the question. A fleet keeps its recorded routing while it keeps its size, unless that was
// round-robin, under which any change sends the later turns elsewhere.
func (in *inquiry) asked() scenario {
	s := scenario{Engine: in.engine, load: in.Load, replicas: in.Replicas}
	if in.Traffic == nil && s.replicas == in.unchanged.replicas && !in.unchanged.wasRoundRobin() {
		s.routing = asRecorded
	}
	s.Slots = cmp.Or(in.Slots, s.Slots)
	s.StepTokens = cmp.Or(in.StepTokens, s.StepTokens, in.likelyStepTokens())
	s.ChunkTokens = cmp.Or(in.ChunkTokens, s.ChunkTokens)
	s.CacheTokens = cmp.Or(in.CacheTokens, s.CacheTokens)
	return s
}

func (in *inquiry) predict(plan *Plan) *Declined {
	s := in.asked()
	for _, r := range in.workload.requests {
		if tokens := r.Prompt + r.Output; in.CacheTokens > 0 && tokens > in.CacheTokens {
			return &Declined{Reason: SmallCache, Asked: float64(tokens)}
		}
	}
	central := in.workload.play(s)
	if declined := in.checkReach(central); declined != nil {
		return declined
	}
	plan.Overloaded, plan.Assumed = central.isOverloaded(), in.assumed(central)
	plan.KeepsRouting = s.routing == asRecorded && s.replicas > 1
	if central.isPooled {
		plan.Clients = in.workload.clients
	}
	o := in.surround(central)
	plan.Predicted, plan.Groups = in.estimate(in.chosen, o), in.groups(o)
	if s.replicas > 1 && in.workload.hasTurns {
		s.routing = byConversation
		plan.ByConversation = in.estimate(in.chosen, in.surround(in.workload.play(s)))
	}
	plan.Loads, plan.Caches = in.loadCurve(), in.cacheCurve(central)
	if len(in.SLO) > 0 {
		plan.Capacity = in.capacity()
	}
	return nil
}

func (in *inquiry) groups(o outlook) (groups []Group) {
	if len(in.By) == 0 {
		return nil
	}
	w, places := in.workload, map[string][]int{}
	for _, i := range in.chosen {
		name := in.By.Group(w.requests[i].Record)
		places[name] = append(places[name], i)
	}
	for _, name := range slices.Sorted(maps.Keys(places)) {
		g := Group{Name: name, Requests: len(places[name]), Predicted: in.estimate(places[name], o)}
		if in.Traffic == nil {
			g.Recorded = w.measure(places[name], w.recorded, in.SLO).numbers()
		}
		groups = append(groups, g)
	}
	return groups
}
