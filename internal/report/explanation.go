package report

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/explain"
)

// Explanation is what "tokwire why" says of a period.
type Explanation struct {
	Result  *why.Result
	Covered Period    // the time for which the period's requests were open
	Now     time.Time // times of that day are shown without their date
}

func (e *Explanation) causes() *causes {
	const shownIncidents = 20
	return &causes{
		Result: e.Result, most: shownIncidents, forTheRest: "JSON has them all, and --since and --until cut out a period.",
		withDates: needsDates(e.Covered, e.Now), withIDs: true,
	}
}

func (e *Explanation) subject() string { return "tokwire why: requests " + e.Covered.String() }

// WriteText writes the explanation for a terminal.
func (e *Explanation) WriteText(w io.Writer) error {
	return writeLines(w, append([]string{e.subject()}, e.causes().text()...))
}

// WriteMarkdown writes the explanation for an issue or a review of an outage.
func (e *Explanation) WriteMarkdown(w io.Writer) error {
	_, err := io.WriteString(w, "## "+e.subject()+"\n"+e.causes().markdown())
	return err
}

// WriteJSON writes the result, with all its incidents, as one JSON object.
func (e *Explanation) WriteJSON(w io.Writer) error { return writeJSON(w, e.Result) }

// ExplainedRequests is what "tokwire why" says of the requests that have one id. It holds at least one.
type ExplainedRequests []why.Request

func requestSubject(r why.Request) string {
	parts := []string{r.ID}
	if r.Upstream != "" {
		parts = append(parts, r.Upstream)
	}
	if !r.Start.IsZero() {
		parts = append(parts, r.Start.UTC().Format(time.DateTime+".000")+" UTC")
	}
	return "tokwire why: " + strings.Join(parts, " · ")
}

func requestTable(r why.Request) Table {
	t := partsTable(r.PartsMs)
	t.Title = "Where its " + waitingTime(r.PartsMs.Total()) + " went"
	if r.Text != "" {
		t.note("%s", r.Text)
	}
	if len(r.Culprits) > 0 {
		t.note("Held up by: %s", strings.Join(r.Culprits, ", "))
	}
	return t
}

// WriteText writes each request for a terminal.
func (requests ExplainedRequests) WriteText(w io.Writer) error {
	var lines []string
	for _, r := range requests {
		t := requestTable(r)
		lines = append(lines, "", explain.Printable(requestSubject(r)))
		lines = append(lines, t.text()...)
	}
	return writeLines(w, lines[1:])
}

// WriteMarkdown writes a section for each request.
func (requests ExplainedRequests) WriteMarkdown(w io.Writer) error {
	var sections []string
	for _, r := range requests {
		t := requestTable(r)
		sections = append(sections, "## "+escapeMarkdown(requestSubject(r))+"\n"+t.markdownSection())
	}
	_, err := io.WriteString(w, strings.Join(sections, "\n"))
	return err
}

// WriteJSON writes the slowest request, so that the output is one object however many there are.
func (requests ExplainedRequests) WriteJSON(w io.Writer) error {
	return writeJSON(w, slices.MaxFunc(requests, func(a, b why.Request) int {
		return cmp.Compare(a.PartsMs.Total(), b.PartsMs.Total())
	}))
}
