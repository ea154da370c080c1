package present

import (
	"cmp"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// Why is what "tokwire why" says of a report's requests. Times of now's day are shown without their date.
func Why(r *analysis.Report, now time.Time) *Document {
	covered := r.Covered
	if r.Requests == 0 {
		covered = r.StillOpen // as a stuck engine has
	}
	c := causes{
		Result: r.Why, most: 20, forTheRest: "JSON has them all, and --since and --until cut out a period.",
		withDates: needsDates(covered, now), withIDs: true,
	}
	subject := "requests " + Period(covered)
	if len(r.Where) > 0 {
		subject += ", with " + conditions(r.Where)
	}
	return &Document{Command: "why", Subject: subject, Warnings: RepeatedWarnings(r), Sections: withContent(c.sections()...)}
}

// WhyRequest is what "tokwire why --id" says of one request.
func WhyRequest(r why.Request) *Document {
	subject := []string{r.ID}
	if r.Upstream != "" {
		subject = append(subject, r.Upstream)
	}
	if !r.Start.IsZero() {
		subject = append(subject, r.Start.UTC().Format(time.DateTime+".000")+" UTC")
	}
	s := parts(r.PartsMs, "Where its "+longDuration(r.PartsMs.Total())+" went")
	if r.Text != "" {
		s.note("%s", r.Text)
	}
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

// causes lays out where the time went.
type causes struct {
	*why.Result
	most       int    // incidents to show
	forTheRest string // where the others can be found
	withDates  bool
	withIDs    bool
}

// needsDates reports whether a time of day would not do, because the records span days or are not from today.
func needsDates(covered history.Period, now time.Time) bool {
	return !sameDay(covered.Since, now) || !sameDay(covered.Until, now)
}

func (c *causes) sections() []Section {
	return []Section{parts(c.PartsMs, "Where the time went, summed over "+plural(c.Requests, "request")), c.incidents()}
}

func (c *causes) incidents() Section {
	s := Section{ID: "incidents", Title: "Incidents"}
	switch {
	case len(c.Incidents) > 0:
		s.Title += ", the costliest first (times are UTC)"
	case c.Requests == 0:
		s.Text = "No request has the times that are needed to find any."
	default:
		s.Text = "Nothing stands out."
	}
	shown := min(len(c.Incidents), c.most)
	for _, incident := range c.Incidents[:shown] {
		item := Incident(incident, c.withDates)
		if incident.Remedy != "" {
			item.Paragraphs = append(item.Paragraphs, "Remedy: "+incident.Remedy)
		}
		if c.withIDs && len(incident.Victims) > 0 {
			item.Paragraphs = append(item.Paragraphs, "Lost most: "+few(incident.Victims, 3))
		}
		s.Items = append(s.Items, item)
	}
	if rest := c.Incidents[shown:]; len(rest) > 0 {
		lostMs := 0.0
		for _, incident := range rest {
			lostMs += incident.LostMs
		}
		s.note("%s cost %s more. %s", plural(len(rest), "smaller incident"), longDuration(lostMs), c.forTheRest)
	}
	s.Notes = append(s.Notes, c.Limits...)
	return s
}

// Incident gives an incident's heading and its evidence.
func Incident(incident why.Incident, withDates bool) Item {
	cost := wordsOf(incident.Cause).name + ": " + longDuration(incident.LostMs) + " lost"
	heading := []string{when(incident, withDates), cmp.Or(incident.Upstream, history.None), cost}
	return Item{Heading: heading, Paragraphs: []string{incident.Text}}
}

func when(incident why.Incident, withDates bool) string {
	layout := time.TimeOnly
	if withDates {
		layout = time.DateTime
	}
	start := incident.Start.UTC().Format(layout)
	end := incident.End.UTC().Format(layout)
	switch {
	case incident.Ongoing:
		return start + " onwards"
	case start == end:
		return start
	case sameDay(incident.Start, incident.End):
		return start + " to " + incident.End.UTC().Format(time.TimeOnly)
	}
	return start + " to " + end
}
