package present

import (
	"cmp"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// shownProblems is as many as anyone acts on at once.
const shownProblems = 5

// Why is what "tokwire why" says of a report's requests. Times of now's day are shown without their date.
func Why(r *analysis.Report, found *Causes, now time.Time) *Document {
	covered := r.Covered
	if r.Requests == 0 {
		covered = r.StillOpen // as a stuck engine has
	}
	problems := found.problems(stampAt(covered, now), shownProblems, "JSON has them all, and --since and --until cut out a period.")
	for i := range problems.Items {
		if victims := found.Problems[i].Worst.Victims; len(victims) > 0 {
			problems.Items[i].Paragraphs = append(problems.Items[i].Paragraphs, "Lost most: "+few(victims, 3))
		}
	}
	subject := "requests " + Period(covered)
	if len(r.Where) > 0 {
		subject += ", with " + conditions(r.Where)
	}
	return &Document{Command: "why", Subject: subject, Warnings: SourceWarnings(r), Sections: withContent(found.parts(), problems, costs(r))}
}

// WhyRequest is what "tokwire why --id" says of one request.
func WhyRequest(r why.Request) *Document {
	subject := []string{r.ID}
	if r.Upstream != "" {
		subject = append(subject, cmp.Or(r.Replica, r.Upstream))
	}
	if !r.Start.IsZero() {
		subject = append(subject, r.Start.UTC().Format(time.DateTime+".000")+" UTC")
	}
	s := parts(r.PartsMs, "Where its "+longDuration(r.PartsMs.Total())+" went")
	s.note("%s", NewAccount(r).Text)
	if len(r.Culprits) > 0 {
		s.note("Held up by: %s", strings.Join(r.Culprits, ", "))
	}
	return &Document{Command: "why", Subject: strings.Join(subject, " · "), Sections: withContent(s)}
}

// parts lists those that are not zero, in their own order.
func parts(all why.Parts, title string) Section {
	s := Section{ID: "parts", Title: title, Prose: true}
	for part, ms := range all {
		if ms > 0 {
			words := wordsOf(why.Part(part))
			s.row(capitalised(words.name), longDuration(ms), percent(analysis.Ratio(ms, all.Total())), words.meaning)
		}
	}
	return s
}

func (c *Causes) parts() Section {
	return parts(c.PartsMs, "Where the time went, summed over "+plural(c.Requests, "request"))
}

// problems lists up to most of them. forTheRest says where the others can be found.
func (c *Causes) problems(stamp Stamp, most int, forTheRest string) Section {
	s := Section{ID: "incidents", Title: "Problems"}
	switch {
	case len(c.Problems) > 0:
		s.Title += ", the costliest first (times are UTC)"
	case c.Requests == 0:
		s.Text = "No request has the times that are needed to find any."
	default:
		s.Text = "Nothing stands out."
	}
	shown := min(len(c.Problems), most)
	for _, p := range c.Problems[:shown] {
		item := p.Item(stamp)
		if p.Remedy != "" {
			item.Paragraphs = append(item.Paragraphs, "Remedy: "+p.Remedy)
		}
		if p.Trial != nil {
			item.Paragraphs = append(item.Paragraphs, "Predicted: "+p.Trial.Text)
		}
		s.Items = append(s.Items, item)
	}
	if rest := c.Problems[shown:]; len(rest) > 0 {
		lostMs := 0.0
		for _, p := range rest {
			lostMs += p.LostMs
		}
		s.note("%s cost %s more. %s", plural(len(rest), "smaller problem"), longDuration(lostMs), forTheRest)
	}
	s.Notes = append(s.Notes, c.Limits...)
	return s
}

// costs says who used the engine, who lost time, and who caused that.
func costs(r *analysis.Report) Section {
	s := Section{ID: "groups", Title: "By " + byInWords(r.By), Head: []string{
		"", "requests", "engine time", "share", "queued", "stalled", "made queue", "made stall",
	}}
	var engineMs float64
	for _, g := range r.Why.Groups {
		engineMs += g.EngineMs
	}
	stalls := func(p why.Parts) string { return longDuration(p[why.OthersPrefill] + p[why.Preempted]) }
	shown := min(len(r.Why.Groups), shownConversations)
	for _, g := range r.Why.Groups[:shown] {
		if g.EngineMs+g.PartsMs[why.Queue] == 0 { // its steps do not show
			s.row(g.Value, whole(g.Requests), absent, absent, absent, absent, absent, absent)
			continue
		}
		s.row(g.Value, whole(g.Requests), longDuration(g.EngineMs), percent(analysis.Ratio(g.EngineMs, engineMs)),
			longDuration(g.PartsMs[why.Queue]), stalls(g.PartsMs), longDuration(g.CausedMs[why.Queue]), stalls(g.CausedMs))
	}
	if shown > 0 {
		s.note("Queued and stalled are what a group's requests lost. The last two columns are what others lost to them, its own among those.")
	}
	if rest := len(r.Why.Groups) - shown; rest > 0 {
		s.note(`This leaves out %s, which "tokwire why" has in JSON.`, plural(rest, "lighter group"))
	}
	return s
}

// Item gives a problem's heading and its evidence.
func (p Problem) Item(stamp Stamp) Item {
	cost := causeName(p.Cause, p.Limit) + ": " + longDuration(p.LostMs) + " lost"
	heading := []string{stamp.lasting(p.Start, p.End, p.Worst.Ongoing), cmp.Or(p.Replica, p.Upstream, history.None), cost}
	return Item{Heading: heading, Paragraphs: []string{p.Text}}
}

func causeName(cause why.Part, limit model.Limit) string {
	return wordsOf(cause).name + map[model.Limit]string{model.Slots: " for slots", model.Memory: " for memory", model.StepTokens: " behind prompts"}[limit]
}
