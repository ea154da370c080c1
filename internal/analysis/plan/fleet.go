package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
	"github.com/tokwire/tokwire/internal/history"
)

// member is an engine, and the records of what it did.
type member struct {
	engineName
	records []*accounting.Record
	tokens  int // of output
}

// fleet has the busiest engine first.
type fleet []*member

// engineName is a replica and one of its models.
type engineName struct{ replica, model string }

// engineNames returns a function that names the engine of any of these records.
func engineNames(records []*accounting.Record) func(*accounting.Record) engineName {
	aliases := history.Aliases{}
	for _, r := range records {
		aliases.Learn(r)
	}
	return func(r *accounting.Record) engineName { return engineName{history.Replica(r), aliases.Model(r)} }
}

// splitByEngine leaves out the requests that cost no engine anything.
func splitByEngine(records []*accounting.Record) (all fleet) {
	engineOf := engineNames(records)
	members := map[engineName]*member{}
	for _, r := range records {
		if r.Outcome == accounting.HTTPError || r.Outcome == accounting.Unreachable {
			continue
		}
		name := engineOf(r)
		m := members[name]
		if m == nil {
			m = &member{engineName: name}
			members[name] = m
			all = append(all, m)
		}
		m.records = append(m.records, r)
		m.tokens += analysis.OrZero(r.OutputTokens)
	}
	slices.SortStableFunc(all, func(a, b *member) int { return cmp.Compare(b.tokens, a.tokens) })
	return all
}

// ofBusiestModel leaves out an engine that made no token, such as the router for a request whose client left early.
func (f fleet) ofBusiestModel() (alike fleet) {
	tokens, busiest := map[string]int{}, ""
	for _, m := range f {
		tokens[m.model] += m.tokens
		if tokens[m.model] > tokens[busiest] {
			busiest = m.model
		}
	}
	for _, m := range f {
		if m.model == busiest && m.tokens > 0 && len(alike) < mostReplicas {
			alike = append(alike, m)
		}
	}
	return alike
}

func (f fleet) traffic() *traffic.Traffic {
	var records []*accounting.Record
	for _, m := range f {
		records = append(records, m.records...)
	}
	return traffic.New(records)
}

// addLimits gives the busiest engine's model the limits that only one of its replicas happened to meet.
func (f fleet) addLimits(m *model.Model) {
	const mostAsked = 3
	for i := 1; i < len(f) && i <= mostAsked; i++ {
		other := model.Fit(busiest(f[i : i+1].traffic()))
		if other.Slots >= m.MostBatch {
			m.Slots = cmp.Or(m.Slots, other.Slots)
		}
		m.StepTokens = cmp.Or(m.StepTokens, other.StepTokens)
		m.CacheTokens = cmp.Or(m.CacheTokens, other.CacheTokens)
	}
}

// homesOf gives the place of each request's engine. It is nil for one engine.
func (f fleet) homesOf(t *traffic.Traffic) (homes []int) {
	if len(f) == 1 {
		return nil
	}
	places := map[string]int{}
	for place, m := range f {
		places[m.replica] = place
	}
	for _, r := range t.Requests {
		homes = append(homes, places[history.Replica(r.Record)])
	}
	return homes
}

func (f fleet) scopeOf(planned fleet) (s Scope) {
	for _, m := range f {
		part := Part{Replica: m.replica, Model: m.model, Requests: len(m.records)}
		if slices.Contains(planned, m) {
			s.Engines = append(s.Engines, part)
		} else {
			s.LeftOut = append(s.LeftOut, part)
		}
	}
	return s
}

// fitsEachEngine is false if one of a fleet's engines has another pace than the model, as on other hardware.
func (p *play) fitsEachEngine() bool {
	places := make([][]int, p.replicas)
	for i, home := range p.homes {
		places[home] = append(places[home], i)
	}
	return !slices.ContainsFunc(places, func(own []int) bool {
		return len(own) >= leastRequests && math.Abs(p.errors(own)[tpotP50]) > 2*mostTPOTError
	})
}

func (w *workload) hasMovedTurns() bool {
	for i, opener := range w.opener {
		if w.homes[i] != w.homes[opener] {
			return true
		}
	}
	return false
}

// wasRoundRobin allows for some requests that overtook each other on their way to the router.
func (p *play) wasRoundRobin() bool {
	const most = 0.9
	var inTurn float64
	for i := p.replicas; i < len(p.homes); i++ {
		if p.homes[i] == p.homes[i-p.replicas] && p.homes[i] != p.homes[i-1] {
			inTurn++
		}
	}
	return inTurn > most*float64(len(p.homes))
}

// OfChosen answers a question on the chosen records. Those of the others that went to the same engines are played too.
func OfChosen(chosen, others []*accounting.Record, q Question) *Plan {
	engineOf := engineNames(slices.Concat(chosen, others))
	engines := map[engineName]bool{}
	for _, r := range chosen {
		engines[engineOf(r)] = true
	}
	records := slices.Clone(chosen)
	q.unchosen = map[*accounting.Record]bool{}
	for _, r := range others {
		if engines[engineOf(r)] {
			records = append(records, r)
			q.unchosen[r] = true
		}
	}
	return NewPlanner(records).Answer(q)
}
