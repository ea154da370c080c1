package present

import (
	"fmt"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/explain"
)

// Plan is the answer of plan. Its JSON form is that of the plan.
type Plan struct {
	*plan.Plan
	otherTraffic bool
}

// NewPlan puts a refusal into words. otherTraffic says that the records that were played are not those that were fitted.
func NewPlan(p *plan.Plan, otherTraffic bool) *Plan {
	if p.Declined != nil {
		p.Declined.Why, p.Declined.Needs = refusal(p.Declined)
	}
	return &Plan{p, otherTraffic}
}

func refusal(d *plan.Declined) (why, needs string) {
	const replay = ` "tokwire replay" can make them.`
	batches := fmt.Sprintf("About %.0f requests would decode at once, where the records have about %.0f.", d.Asked, d.Seen)
	switch d.Reason {
	case plan.FewRequests:
		return fmt.Sprintf("Only %.0f of the requests were streamed and counted.", d.Seen),
			fmt.Sprintf("Give at least %.0f, from a busy time.", d.Asked)
	case plan.SeveralEngines:
		return "The requests are not seen to share one engine, as behind a router or a hosted API.",
			"Put tokwire in front of each engine, or give it the router's --backend-header."
	case plan.UnseenWork:
		return "The engine did much work that cannot be played: requests that went around tokwire, had no counts or output, or had several choices.",
			"Give records of a time when all its traffic was single answers that went through tokwire."
	case plan.Speculates:
		return "The engine makes several tokens in a step, which the model cannot play.", `Try the change with "tokwire replay".`
	case plan.TooUniform:
		return "The recorded traffic is too even to tell what its batches, contexts and prompts each cost.",
			"Give records with prompts of several sizes, and a load that rises and falls."
	case plan.PoorFit:
		return "With nothing changed, the model is too far from the recorded figures.",
			"Give records of a time when the engine had one set of flags, and its machine no other work."
	case plan.LargerBatch:
		return batches, "Give records of a busier time." + replay
	case plan.SmallerBatch:
		return batches, "Give records that also have a quieter time." + replay
	case plan.SmallReads:
		return fmt.Sprintf("A step would read %.0f tokens of a prompt. On this engine so few cost more each, by an amount that the records do not show.", d.Asked),
			`Try the change with "tokwire replay".`
	case plan.LongerPrompts:
		return fmt.Sprintf("The long prompts have %s tokens, where those that were timed have %s.", whole(int(d.Asked)), whole(int(d.Seen))),
			"Give records with longer prompts." + replay
	}
	return fmt.Sprintf("A request of %s tokens would not fit into that cache.", whole(int(d.Asked))), "Give a larger --cache-tokens."
}

// Document lays the plan out.
func (p *Plan) Document() *Document {
	d := &Document{Command: "plan", Subject: p.subject()}
	if p.Declined != nil {
		d.Opening = []Statement{{"These records cannot answer that.", sentences(p.Declined.Why, p.Declined.Needs)}}
		d.Warnings = p.leftOut()
		d.Sections = withContent(p.fitTable())
		return d
	}
	d.Opening = append(p.effects(), p.capacity()...)
	d.Warnings = append(p.leftOut(), p.caveats()...)
	d.Sections = withContent(p.figuresTable(), p.groupsTable(), p.loadsTable(), p.cachesTable(), p.fitTable())
	return d
}

const nothingChanged = "nothing changed"

func (p *Plan) subject() string {
	requests := plural(p.Requests, "request")
	if len(p.Engines) > 1 && !p.otherTraffic {
		requests += " on " + plural(len(p.Engines), "replica")
	}
	return requests + " · " + p.change()
}

// leftOut keeps quiet about stray requests, such as those for the wrong model.
func (p *Plan) leftOut() []Statement {
	const mostNamed = 3
	nameOf := func(part plan.Part) string {
		return explain.Printable(strings.TrimPrefix(part.Model+" on "+part.Replica, " on "))
	}
	var names []string
	requests := 0
	for _, part := range p.LeftOut {
		names = append(names, nameOf(part))
		requests += part.Requests
	}
	if 100*requests <= p.Requests || len(p.Engines) == 0 {
		return nil
	}
	planned := nameOf(p.Engines[0])
	if len(p.Engines) > 1 {
		planned += " and its " + plural(len(p.Engines)-1, "peer")
	}
	return []Statement{{
		"The plan is only of " + planned + ".",
		fmt.Sprintf("It leaves out %s with another model or pace: %s. --where model=NAME or --where replica=NAME chooses those.",
			plural(requests, "request"), few(names, mostNamed)),
	}}
}

func (p *Plan) change() string {
	var parts []string
	add := func(isChanged bool, words string) {
		if isChanged {
			parts = append(parts, words)
		}
	}
	c := p.Change
	add(p.otherTraffic, "the other traffic")
	add(c.Load != 1, fmt.Sprintf("%g times the load", c.Load))
	add(c.Replicas != max(len(p.Engines), 1), plural(c.Replicas, "replica"))
	add(c.Slots > 0, plural(c.Slots, "slot"))
	add(c.StepTokens > 0, whole(c.StepTokens)+" tokens a step")
	add(c.ChunkTokens > 0, "at most "+whole(c.ChunkTokens)+" tokens of a prompt in a step")
	add(c.CacheTokens > 0, "a cache of "+whole(c.CacheTokens)+" tokens")
	add(parts == nil, nothingChanged)
	return strings.Join(parts, ", ")
}

func perSecond(rate float64) string { return rounded(rate) + " tok/s" }
func shareOf(share float64) string  { return percent(&share) }

// planFigure is a row of a plan's tables.
type planFigure struct {
	name  string
	show  func(float64) string
	place int // among planValues
}

// The places of the figures that sentences name.
const (
	planTTFTP50    = 0
	planTTFTP99    = 2
	planTPOTP50    = 3
	planTPOTP99    = 5
	planThroughput = 6
	planHitRate    = 7
	planGoodput    = 8
)

func planFigures() (figures []planFigure) {
	for _, name := range []string{"TTFT p50", "TTFT p90", "TTFT p99", "TPOT p50", "TPOT p90", "TPOT p99"} {
		figures = append(figures, planFigure{name, explain.Duration, len(figures)})
	}
	return append(figures,
		planFigure{"Throughput", perSecond, planThroughput}, planFigure{"Cache hit rate", shareOf, planHitRate}, planFigure{"Goodput", shareOf, planGoodput})
}

// planValue is nil for a figure that is absent.
func planValue[T any](f *plan.Figures[T], place int) *T {
	if f == nil {
		return nil
	}
	var values []*T
	for _, time := range []*plan.Percentiles[T]{f.TTFTMs, f.TPOTMs} {
		if time == nil {
			values = append(values, nil, nil, nil)
		} else {
			values = append(values, &time.P50, &time.P90, &time.P99)
		}
	}
	return append(values, f.OutputTokensPerSecond, f.CacheHitRate, f.Goodput)[place]
}

func (f planFigure) of(figures *plan.Figures[float64]) string {
	if v := planValue(figures, f.place); v != nil {
		return f.show(*v)
	}
	return "-"
}

func (f planFigure) estimated(figures *plan.Figures[plan.Estimate]) string {
	if e := planValue(figures, f.place); e != nil {
		return fmt.Sprintf("%s (%s to %s)", f.show(e.Value), f.show(e.Low), f.show(e.High))
	}
	return "-"
}

// effect is a sentence for each of some figures.
func (p *Plan) effect(recorded *plan.Figures[float64], predicted *plan.Figures[plan.Estimate], places ...int) string {
	var all []string
	for _, place := range places {
		f := planFigures()[place]
		switch {
		case planValue(predicted, place) == nil:
		case planValue(recorded, place) == nil || p.otherTraffic || p.change() == nothingChanged:
			all = append(all, fmt.Sprintf("%s would be %s.", f.name, f.estimated(predicted)))
		default:
			all = append(all, fmt.Sprintf("%s would go from %s to %s.", f.name, f.of(recorded), f.estimated(predicted)))
		}
	}
	return sentences(all...)
}

func (p *Plan) effects() []Statement {
	const mostGroups = 5 // The table has them all.
	statements := []Statement{{
		"With " + p.change() + ":",
		p.effect(p.Recorded, p.Predicted, planTTFTP50, planTTFTP99, planTPOTP50, planTPOTP99, planThroughput, planGoodput),
	}}
	for _, g := range p.Groups {
		if effect := p.effect(g.Recorded, g.Predicted, planTTFTP99, planTPOTP99, planGoodput); effect != "" && len(p.Groups) <= mostGroups {
			statements = append(statements, Statement{"For " + g.Name + ":", effect})
		}
	}
	return statements
}

func (p *Plan) capacity() []Statement {
	c := p.Capacity
	if c == nil {
		return nil
	}
	fleet := "One replica"
	if p.Change.Replicas > 1 {
		fleet = plural(p.Change.Replicas, "replica")
	}
	objective := fmt.Sprintf("%s of the requests meeting %s", shareOf(c.MinGoodput), p.SLO)
	load := Statement{
		fmt.Sprintf("%s can take %.2f times this traffic (%.2f to %.2f).", fleet, c.MaxLoad, c.MaxLoadRange[0], c.MaxLoadRange[1]),
		sentences("That is with "+objective+".", assumption(c.MaxLoadAssumes)),
	}
	var needsRoom string
	switch {
	case c.MaxLoad == 0:
		load = Statement{"No load that these records can tell of has " + objective + ".", "Loosen --slo or --min-goodput, or try other settings."}
	case c.MaxLoadAssumes.Slots+c.MaxLoadAssumes.CacheTokens > 0:
		load.Headline = fmt.Sprintf("%s can take %.2f times this traffic with the room that it was seen to have, and %.2f with enough room.",
			fleet, c.MaxLoadRange[0], c.MaxLoad)
		needsRoom = "That too is with enough room."
	}
	if c.MaxLoadAtLeast {
		load.Detail += " The SLO is still met there, but these records cannot tell of a higher load."
	}
	asked := "this traffic"
	if p.Change.Load != 1 {
		asked = fmt.Sprintf("%g times this traffic", p.Change.Load)
	}
	count := func(replicas int) string {
		if replicas == 0 {
			return "no number of replicas will do"
		}
		return "it takes " + plural(replicas, "replica")
	}
	if c.ReplicasNeeded+c.ReplicasNeededByConversation == 0 {
		return []Statement{load, {Headline: fmt.Sprintf("For %s, %s.", asked, count(0))}}
	}
	return []Statement{load, {
		fmt.Sprintf("For %s, %s under round-robin.", asked, count(c.ReplicasNeeded)),
		sentences("Under routing by conversation "+count(c.ReplicasNeededByConversation)+".", needsRoom),
	}}
}

func assumption(a plan.Assumed) string {
	var needs []string
	if a.Slots > 0 {
		needs = append(needs, "run "+plural(a.Slots, "request")+" at once (--slots)")
	}
	if a.CacheTokens > 0 {
		needs = append(needs, "hold "+whole(a.CacheTokens)+" tokens (--cache-tokens)")
	}
	if a.StepTokens > 0 {
		needs = append(needs, "read "+whole(a.StepTokens)+" tokens in a step (--step-tokens)")
	}
	if needs == nil {
		return ""
	}
	return "It assumes that a replica can " + strings.Join(needs, ", and ") + ". The records never got that far, so give the engine's own limits."
}

func (p *Plan) caveats() (caveats []Statement) {
	if p.Overloaded {
		caveats = append(caveats, Statement{"The engine would not keep up.", "Its queue only grows, so the waits would be longer if the traffic lasted longer."})
	}
	if words := assumption(p.Assumed); words != "" {
		caveats = append(caveats, Statement{"The prediction rests on limits that were not seen.", words})
	}
	if p.Clients > 0 {
		caveats = append(caveats, Statement{
			"The traffic is a load test with " + plural(p.Clients, "client") + ".",
			"In the prediction each sends as soon as it has its answer. Figures by load, and a replay, keep to the recorded times instead.",
		})
	}
	return caveats
}
