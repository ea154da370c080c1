package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
)

// partWords has each part's name for people, and what it means.
func partWords(part why.Part) (name, meaning string) {
	switch part {
	case why.Queue:
		return "queue", "waiting for the engine to start"
	case why.Prefill:
		return "prefill", "reading the prompt"
	case why.LostCache:
		return "lost cache", "reading again what could have been cached"
	case why.Decode:
		return "decode", "generating, at the pace of a lone request"
	case why.Sharing:
		return "sharing", "the slower pace of the batch"
	case why.OthersPrefill:
		return "others' prefill", "held up while other prompts were read"
	case why.Preempted:
		return "preempted", "taken out of the batch"
	case why.Pause:
		return "pause", "the engine or the network was silent"
	}
	return part.String(), "the records do not show the cause"
}

// partsTable lists the parts that are not zero, in their own order.
func partsTable(parts why.Parts) Table {
	t := Table{ID: "parts", Title: "Where the time went", Prose: true}
	for part, ms := range parts {
		if ms <= 0 {
			continue
		}
		name, meaning := partWords(why.Part(part))
		t.row(strings.ToUpper(name[:1])+name[1:], waitingTime(ms), percent(ratio(ms, parts.Total())), meaning)
	}
	return t
}

// waitingTime is explain.Duration for sums, which may reach days.
func waitingTime(ms float64) string {
	switch {
	case ms >= 2*3600e3:
		return decimals(ms/3600e3, 1) + " h"
	case ms >= 600e3:
		return decimals(ms/60e3, 1) + " min"
	}
	return explain.Duration(ms)
}

// causes lays an analysis out, for the opening of a report and for "tokwire why".
type causes struct {
	*why.Result
	most       int    // incidents to show
	forTheRest string // where the others can be found
	withDates  bool
	withIDs    bool
}

// needsDates reports whether a time of day would not do, because the records span days or are not from today.
func needsDates(covered Period, now time.Time) bool {
	return !sameDay(covered.Since, now) || !sameDay(covered.Until, now)
}

func (c *causes) parts() Table {
	t := partsTable(c.PartsMs)
	if len(t.Rows) > 0 {
		t.Title += ", summed over " + plural(c.Requests, "request")
	}
	return t
}

func (c *causes) shown() []why.Incident { return c.Incidents[:min(len(c.Incidents), c.most)] }

func (c *causes) title() string {
	if len(c.Incidents) == 0 {
		return "Incidents"
	}
	return "Incidents, the costliest first (times are UTC)"
}

func (c *causes) notes() []string {
	var notes []string
	if rest := c.Incidents[len(c.shown()):]; len(rest) > 0 {
		lostMs := 0.0
		for _, incident := range rest {
			lostMs += incident.LostMs
		}
		notes = append(notes, plural(len(rest), "smaller incident")+" cost "+waitingTime(lostMs)+" more. "+c.forTheRest)
	}
	return append(notes, c.Limits...)
}

// calm stands in for the list of incidents when there is none.
func (c *causes) calm() string {
	if c.Requests == 0 {
		return "No request has the times that are needed to find any."
	}
	return "Nothing stands out."
}

func (c *causes) when(incident why.Incident) string {
	layout := time.TimeOnly
	if c.withDates {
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

// paragraphs are what follows an incident's heading.
func (c *causes) paragraphs(incident why.Incident) []string {
	paragraphs := []string{incident.Text}
	if incident.Remedy != "" {
		paragraphs = append(paragraphs, "Remedy: "+incident.Remedy)
	}
	if c.withIDs && len(incident.Victims) > 0 {
		paragraphs = append(paragraphs, "Lost most: "+few(incident.Victims))
	}
	return paragraphs
}

func (c *causes) text() []string {
	parts := c.parts()
	lines := append(parts.text(), "", c.title())
	if len(c.Incidents) == 0 {
		lines = append(lines, "  "+c.calm())
	}
	for i, incident := range c.shown() {
		if i > 0 {
			lines = append(lines, "")
		}
		cause, _ := partWords(incident.Cause)
		heading := []string{c.when(incident), incident.Upstream, cause + ": " + waitingTime(incident.LostMs) + " lost"}
		heading = slices.DeleteFunc(heading, func(s string) bool { return s == "" })
		lines = append(lines, "  "+explain.Printable(strings.Join(heading, "  ")))
		for _, paragraph := range c.paragraphs(incident) {
			lines = append(lines, bullet(" ", paragraph)...)
		}
	}
	notes := c.notes()
	if len(c.Incidents) > 0 && len(notes) > 0 {
		lines = append(lines, "")
	}
	for _, note := range notes {
		lines = append(lines, bullet("*", note)...)
	}
	return lines
}

// markdown has a list, since sentences would make a table too wide.
func (c *causes) markdown() string {
	parts := c.parts()
	var b strings.Builder
	b.WriteString(parts.markdownSection())
	b.WriteString("\n### " + c.title() + "\n\n")
	if len(c.Incidents) == 0 {
		b.WriteString(c.calm() + "\n")
	}
	for _, incident := range c.shown() {
		cause, _ := partWords(incident.Cause)
		heading := c.when(incident) + " · " + cmp.Or(incident.Upstream, None) + " · " + cause + ": " + waitingTime(incident.LostMs) + " lost."
		b.WriteString("- **" + escapeMarkdown(heading) + "** " + escapeMarkdown(incident.Text) + "\n")
		for _, paragraph := range c.paragraphs(incident)[1:] {
			b.WriteString("  - " + escapeMarkdown(paragraph) + "\n")
		}
	}
	for _, note := range c.notes() {
		b.WriteString("\n" + escapeMarkdown(note) + "\n")
	}
	return b.String()
}

// causes is nil if the report has no analysis, or one with nothing to say.
func (r *Report) causes() *causes {
	const reportIncidents = 3
	if r.Sweep != nil {
		return nil // It opens with the cause that matters: that of the first value to fail.
	}
	if r.Why == nil || r.Why.Requests+len(r.Why.Limits) == 0 {
		return nil
	}
	covered := Period{r.Start, after(r.Start, orZero(r.ElapsedMs))}
	return &causes{
		Result: r.Why, most: reportIncidents, forTheRest: `"tokwire why" lists them, from the records.`,
		withDates: needsDates(covered, r.Now),
	}
}
