package page

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/report"
)

// A file's bytes are shared out in this order. What the others leave goes to the sample, and then to timelines.
const (
	fileBytes         = 4_700_000
	slowestBytes      = 400_000
	troubleBytes      = 600_000
	incidentBytes     = 800_000
	conversationBytes = 300_000
	// wholeBytes is added for a run that is small enough to be held whole, which makes every narrowed figure exact.
	wholeBytes = 2_500_000
)

const (
	neighbours = 120 // the most requests that are kept for one incident
	turns      = 40  // and for one conversation
)

// contents is the requests that a file holds.
type contents struct {
	chosen map[int]*request
	room   int // bytes
}

// fill chooses the requests that the file holds, and puts them into v.
func (p *Report) fill(v *views, analysis *why.Analysis) error {
	c := &contents{chosen: map[int]*request{}, room: fileBytes - size(v)}
	if p.seen <= sampleRequests {
		c.room += wholeBytes
	}
	c.take(p.slow.all(), slowestBytes)
	c.takeLanes(p.slow.all())
	troubled := p.troubledInTurn()
	c.take(troubled, troubleBytes)
	if err := p.takeIncidents(c, v); err != nil {
		return err
	}
	if err := p.takeConversations(c); err != nil {
		return err
	}
	// Completing makes requests larger, so it comes before the sample takes what room is left.
	candidates := map[int]*request{}
	for _, r := range p.sample.requests {
		candidates[r.Row.N] = r
	}
	maps.Copy(candidates, c.chosen)
	c.room += size(c.chosen)
	p.complete(candidates, analysis)
	c.room -= size(c.chosen)
	sample := p.sample.requests[:c.take(p.sample.requests, c.room)]
	c.takeLanes(slices.Concat(troubled, sample))
	c.list(v, sample)
	return nil
}

// troubledInTurn takes one request of each kind of trouble in turn, so that a common kind cannot crowd out a rare one.
func (p *Report) troubledInTurn() (requests []*request) {
	names := slices.Sorted(maps.Keys(p.troubled))
	for i := range troubleRequests {
		for _, name := range names {
			if kept := p.troubled[name].requests; i < len(kept) {
				requests = append(requests, kept[i])
			}
		}
	}
	return requests
}

// takeIncidents takes the requests that incidents name, and then those that were open around them, the costliest first.
func (p *Report) takeIncidents(c *contents, v *views) error {
	limit := c.room - incidentBytes
	around := make([][]int, len(v.Why.Incidents))
	for i, incident := range v.Why.Incidents {
		upstream := p.archive.hash(incident.Upstream)
		period := surroundings(incident)
		around[i] = p.archive.numbers(func(e entry) bool { return e.upstream == upstream && e.open.overlaps(period) })
		if _, err := p.takeNumbers(c, p.named(incident, around[i]), c.room-limit); err != nil {
			return err
		}
	}
	for i, incident := range v.Why.Incidents {
		taken, err := p.takeNumbers(c, around[i][:min(len(around[i]), neighbours)], c.room-limit)
		if err != nil {
			return err
		}
		if taken == len(around[i]) {
			period := surroundings(incident)
			v.Whole = append(v.Whole, wholePeriod{report.Clip(incident.Upstream), period.from, period.to})
		}
	}
	return nil
}

// surroundings is a little more than the period that selecting an incident shows.
func surroundings(incident why.Incident) span {
	during := span{epochMs(incident.Start), epochMs(incident.End)}
	margin := 1010 + during.length()/10
	return span{during.from - margin, during.to + margin}
}

// named picks an incident's culprits and victims from the requests around it.
func (p *Report) named(incident why.Incident, around []int) (numbers []int) {
	for _, id := range slices.Concat(incident.Culprits, incident.Victims) {
		hash := p.archive.hash(id)
		if i := slices.IndexFunc(around, func(n int) bool { return p.archive.entries[n-1].id == hash }); i >= 0 {
			numbers = append(numbers, around[i])
		}
	}
	return numbers
}

// takeConversations takes those with the largest misses and the most turns, since a sample has only scattered turns.
func (p *Report) takeConversations(c *contents) error {
	limit := c.room - conversationBytes
	for _, r := range slices.Concat(p.misses.requests(), p.latestTurns.requests()) {
		conversation := p.archive.hash(r.Row.Conversation)
		numbers := p.archive.numbers(func(e entry) bool { return e.conversation == conversation })
		chosen := slices.Index(numbers, r.Row.N)
		first := max(min(chosen-turns/2, len(numbers)-turns), 0)
		if _, err := p.takeNumbers(c, numbers[first:min(first+turns, len(numbers))], c.room-limit); err != nil {
			return err
		}
	}
	return nil
}

// takeNumbers is take for requests in the archive. Their arrivals are gone, unless the sample has them too.
func (p *Report) takeNumbers(c *contents, numbers []int, limit int) (taken int, err error) {
	var requests []*request
	for _, n := range numbers {
		r, err := p.archive.read(n)
		if err != nil {
			return 0, err
		}
		described := newRequest(r)
		described.Detail.Trimmed = p.hasArrivals
		requests = append(requests, described)
	}
	return c.take(requests, limit), nil
}

// take adds requests, without their lanes, until they would pass limit bytes. It returns how many of them the file then has.
func (c *contents) take(requests []*request, limit int) int {
	for i, r := range requests {
		if c.chosen[r.Row.N] != nil {
			continue
		}
		short := *r
		short.Detail.Trimmed = r.Detail.Trimmed || r.Detail.Lanes != nil
		short.Detail.Lanes = nil
		bytes := size(short)
		if bytes > limit {
			return i
		}
		limit -= bytes
		c.room -= bytes
		c.chosen[r.Row.N] = &short
	}
	return len(requests)
}

// takeLanes gives the chosen among these requests their timelines, while there is room.
func (c *contents) takeLanes(requests []*request) {
	for _, r := range requests {
		chosen := c.chosen[r.Row.N]
		if chosen == nil || chosen.Detail.Lanes != nil || r.Detail.Lanes == nil {
			continue
		}
		if bytes := size(r.Detail.Lanes) + size(r.Detail.Sentences); bytes <= c.room {
			c.room -= bytes
			chosen.Detail.Lanes = r.Detail.Lanes
			chosen.Detail.Sentences = r.Detail.Sentences // they tell of the lanes too
			chosen.Detail.Trimmed = false
		}
	}
}

func (c *contents) list(v *views, sample []*request) {
	if len(c.chosen) < v.Seen {
		for _, r := range sample {
			c.chosen[r.Row.N].Row.Sampled = true
		}
	}
	for n, r := range c.chosen {
		v.Rows = append(v.Rows, r.Row)
		v.Details[n] = &r.Detail
	}
	slices.SortFunc(v.Rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.N, b.N)) })
}

// size is the length of a value's JSON. A value that has none fails when the document is written.
func size(v any) int {
	data, _ := json.Marshal(v)
	return len(data)
}
