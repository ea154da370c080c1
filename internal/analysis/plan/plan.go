// Package plan predicts what a change would do, by playing recorded traffic through the model of its engine.
//
//  1. [model.Fit] gives the costs and limits, from the busiest stretch of the records. Plays of that stretch then settle
//     what single steps do not show (fit.go).
//  2. The traffic is played with nothing changed. If that is far from the records, the plan is declined.
//  3. It is played with the change, on a virtual clock (play.go), through a scheduler and a prefix cache like vLLM's
//     (scheduler.go, cache.go). A higher load brings the first turns closer together, and later turns wait for their answers.
//  4. A range comes from plays on the slowest and the quickest engine that fit the records about as well (rivals.go).
//     They are moved further apart with the error of step 2, and with the distance from the batches and prompts that were seen. Near saturation that widens a range by itself (doubt.go).
package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/history"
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
	// Chooses says which requests the figures are of. The others are played too. Nil chooses all.
	Chooses func(*accounting.Record) bool
}

// planner answers one question.
type planner struct {
	Question
	engine     Engine
	rivals     []Engine
	seen       strain // in the play with nothing changed
	seenPrompt float64
	fitError   vector
	showsCache bool

	workload *workload // that is asked about
	chosen   []int
}

// New answers a question from all the records of one engine.
func New(records []*accounting.Record, q Question) *Plan {
	q.Load, q.Replicas = cmp.Or(q.Load, 1), cmp.Or(q.Replicas, 1)
	own := traffic.New(records)
	asked := cmp.Or(q.Traffic, own)
	plan := &Plan{Requests: len(asked.Requests), Change: q.Change, SLO: q.SLO}
	plan.Declined = checkRecords(records, own)
	if plan.Declined != nil {
		return plan
	}
	p := &planner{Question: q, showsCache: own.ShowsCache}
	plan.Declined = p.fit(own, plan)
	if plan.Declined != nil {
		return plan
	}
	if q.Traffic != nil {
		p.showsCache, p.Chooses = asked.ShowsCache, nil
		p.use(asked)
	}
	plan.Declined = p.predict(plan)
	return plan
}

func engineOf(r *accounting.Record) [3]string {
	return [3]string{r.Upstream, history.Value(r, "replica"), cmp.Or(r.Model, r.RequestModel)}
}

// WithNeighbours adds to the chosen records those of the others that were sent to the same engines.
func WithNeighbours(chosen, others []*accounting.Record) []*accounting.Record {
	engines := map[[3]string]bool{}
	for _, r := range chosen {
		engines[engineOf(r)] = true
	}
	records := slices.Clone(chosen)
	for _, r := range others {
		if engines[engineOf(r)] {
			records = append(records, r)
		}
	}
	return records
}

func checkRecords(records []*accounting.Record, t *traffic.Traffic) *Declined {
	engines := map[[3]string]bool{}
	var timed, unplayed float64
	for _, r := range t.Requests {
		if r.PatienceMs == 0 { // One that was given up may have only the model's alias.
			engines[engineOf(r.Record)] = true
		}
		if r.Record.TTFTMs != nil && analysis.TPOTMs(r.Record) != nil {
			timed++
		}
		if r.Record.Choices > 1 {
			unplayed++
		}
	}
	unplayed += float64(t.LeftOut)
	for _, r := range records {
		if r.Outcome == accounting.HTTPError || r.Outcome == accounting.Unreachable {
			unplayed-- // It was left out, and cost the engine nothing.
		}
	}
	switch {
	case len(engines) > 1:
		return &Declined{Reason: SeveralEngines}
	case timed < leastRequests:
		return &Declined{Reason: FewRequests, Seen: timed, Asked: leastRequests}
	case unplayed > mostUnplayed*float64(len(t.Requests)):
		return &Declined{Reason: UnseenWork}
	}
	return nil
}

// use makes some traffic the one that is played.
func (p *planner) use(t *traffic.Traffic) {
	if !t.ShowsCache { // The model then took every prompt as read in full.
		t = &traffic.Traffic{Requests: slices.Clone(t.Requests)}
		for i := range t.Requests {
			t.Requests[i].From, t.Requests[i].Kept = traffic.None, 0
		}
	}
	p.workload, p.chosen = newWorkload(t), nil
	for i, r := range t.Requests {
		if p.Chooses == nil || p.Chooses(r.Record) {
			p.chosen = append(p.chosen, i)
		}
	}
}

func (p *planner) measure(places []int, outcomeOf func(int) outcome) vector {
	return measure(places, outcomeOf, p.SLO, p.showsCache)
}

func (p *planner) fit(own *traffic.Traffic, plan *Plan) *Declined {
	window := busiest(own)
	m := model.Fit(window)
	switch {
	case !m.Shared:
		return &Declined{Reason: SeveralEngines}
	case m.TokensPerStep > 1.1:
		return &Declined{Reason: Speculates}
	case m.Bypassed:
		return &Declined{Reason: UnseenWork}
	}
	p.use(traffic.New(window))
	// Without the times of single steps, only unlike batches can tell a step's own cost from its requests' and prompts'.
	if m.PromptTokenMs == 0 || (!p.workload.showsSteps() && m.MostBatch < leastVariety*m.LeastBatch) {
		return &Declined{Reason: TooUniform}
	}
	tuned := tune(p.workload, m)
	p.engine, p.rivals = tuned.best, tuned.rivals()
	p.use(own)
	if len(p.chosen) == 0 {
		return &Declined{Reason: FewRequests, Asked: leastRequests}
	}
	unchanged := p.workload.play(scenario{Engine: p.engine, load: 1, replicas: 1})
	p.seen, p.seenPrompt = unchanged.strain, p.workload.longPrompt()
	recorded, played := p.measure(p.chosen, p.workload.recorded), p.measure(p.chosen, unchanged.played)
	for figure := range figures {
		p.fitError[figure] = played[figure] - recorded[figure]
		if figure < hitRate {
			p.fitError[figure] /= recorded[figure]
		}
	}
	plan.Model, plan.Recorded = &p.engine, recorded.numbers()
	plan.Fit = &Fit{Played: played.numbers(), Error: p.fitError.numbers()}
	if math.Abs(p.fitError[tpotP50]) > mostTPOTError || math.Abs(p.fitError[ttftP50]) > mostTTFTError ||
		math.Abs(math.Log1p(p.fitError[ttftP99])) > math.Log(mostTailFactor) {
		return &Declined{Reason: PoorFit}
	}
	return nil
}

// asked is the scenario of the question.
func (p *planner) asked() scenario {
	s := scenario{Engine: p.engine, load: p.Load, replicas: p.Replicas}
	s.Slots = cmp.Or(p.Slots, s.Slots)
	s.StepTokens = cmp.Or(p.StepTokens, s.StepTokens, p.likelyStepTokens())
	s.CacheTokens = cmp.Or(p.CacheTokens, s.CacheTokens)
	return s
}

func (p *planner) predict(plan *Plan) *Declined {
	s := p.asked()
	for _, r := range p.workload.requests {
		if tokens := r.Prompt + r.Output; p.CacheTokens > 0 && tokens > p.CacheTokens {
			return &Declined{Reason: SmallCache, Asked: float64(tokens)}
		}
	}
	central := p.workload.play(s)
	if declined := p.checkReach(central); declined != nil {
		return declined
	}
	plan.Overloaded, plan.Assumed = central.isOverloaded(), p.assumed(central)
	if central.isPooled {
		plan.Clients = p.workload.clients
	}
	var parts sync.WaitGroup
	parts.Go(func() {
		plays := p.surround(central)
		plan.Predicted = p.estimate(p.chosen, plays)
		plan.Groups = p.groups(plays)
		if s.replicas > 1 && p.workload.hasTurns() {
			sticky := s
			sticky.byConversation = true
			plan.ByConversation = p.estimate(p.chosen, p.surround(p.workload.play(sticky)))
		}
	})
	parts.Go(func() { plan.Loads, plan.Caches = p.loadCurve(), p.cacheCurve(central) })
	if len(p.SLO) > 0 {
		plan.Capacity = p.capacity()
	}
	parts.Wait()
	return nil
}

func (p *planner) groups(plays []*play) (groups []Group) {
	if len(p.By) == 0 {
		return nil
	}
	places := map[string][]int{}
	for _, i := range p.chosen {
		name := p.By.Group(p.workload.requests[i].Record)
		places[name] = append(places[name], i)
	}
	for _, name := range slices.Sorted(maps.Keys(places)) {
		g := Group{Name: name, Requests: len(places[name]), Predicted: p.estimate(places[name], plays)}
		if p.Traffic == nil {
			g.Recorded = p.measure(places[name], p.workload.recorded).numbers()
		}
		groups = append(groups, g)
	}
	return groups
}
