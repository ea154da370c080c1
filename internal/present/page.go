package present

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/history"
)

// The files that begin with "page" hold what the page shows beyond the document. This one has the shapes that they share.

// Choices are what a link sets in the page's address.
type Choices map[string]string

// Link is words that lead to a view.
type Link struct {
	Words   string  `json:"words"`
	Choices Choices `json:"link"`
}

// Span is a period in milliseconds since 1970. An open end is left out.
type Span struct {
	From float64 `json:"from,omitempty"`
	To   float64 `json:"to,omitempty"`
}

// SpanOf converts a period.
func SpanOf(p history.Period) *Span { return &Span{epochMs(p.Since), epochMs(p.Until)} }

func epochMs(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMicro()) / 1000
}

// PeriodChoices selects a period.
func PeriodChoices(p history.Period) Choices {
	choices := Choices{}
	for name, t := range map[string]time.Time{"from": p.Since, "to": p.Until} {
		if !t.IsZero() {
			choices[name] = t.UTC().Format(time.RFC3339Nano)
		}
	}
	return choices
}

// Surroundings is a period with some room on both sides.
func Surroundings(start, end time.Time) history.Period {
	margin := time.Second + end.Sub(start)/10
	return history.Period{Since: start.Add(-margin).Truncate(time.Millisecond), Until: end.Add(margin).Truncate(time.Millisecond)}
}

// around selects the surroundings of something that happened on an upstream.
func around(start, end time.Time, upstream string) Choices {
	choices := PeriodChoices(Surroundings(start, end))
	if upstream != "" {
		choices["upstream"] = history.Clip(upstream)
	}
	return choices
}

// Piece is one colour of a bar, or of its legend.
type Piece struct {
	Colour string  `json:"colour"`
	Label  string  `json:"label,omitempty"`
	Size   float64 `json:"size,omitempty"` // a share of the full width
}

// Illustrated is a document, with what only the page can show of it.
type Illustrated struct {
	*Document
	Charts  []Panel `json:"charts,omitempty"`
	Curve   string  `json:"curve,omitempty"`   // the URL of an image
	Stacked string  `json:"stacked,omitempty"` // the same for a narrow screen
	Remark  string  `json:"remark,omitempty"`
	Links   []Link  `json:"links,omitempty"`
}

// Result is the answer to what --sweep, --baseline or --behind asked. It is nil if there was no such question.
func (a *Answer) Result() *Illustrated {
	d := a.Document()
	if len(d.Opening) == 0 {
		return nil
	}
	r := &Illustrated{Document: &Document{Opening: d.Opening, Evidence: d.Evidence}}
	r.Links = []Link{{"List the requests", Choices{"view": "requests"}}}
	if a.Comparison != nil {
		r.Remark = "The views below leave the baseline out."
	}
	if a.Sweep != nil {
		r.Curve = imageURL(a.Sweep.Curve())
		r.Stacked = imageURL(a.Sweep.stackedCurve())
		r.Remark = "Unless they are narrowed, the views below blend all values. Show the requests of one:"
		r.Links = nil
		for _, p := range a.Sweep.Points {
			r.Links = append(r.Links, Link{a.Sweep.Name + "=" + string(p.Value), Choices{"tag." + a.Sweep.Name: string(p.Value), "view": "why"}})
		}
	}
	return r
}

func imageURL(svg string) string {
	return "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(svg))
}

// joined puts a dot between those that are not empty.
func joined(parts ...string) string {
	var known []string
	for _, part := range parts {
		if part != "" && part != absent {
			known = append(known, history.Clip(part))
		}
	}
	return strings.Join(known, " · ")
}

// duration is the format of a time that has no column to give its unit.
func duration(ms *float64) string {
	switch {
	case ms == nil:
		return absent
	case *ms < 999.5:
		return rounded(*ms) + " ms"
	case *ms < 100e3:
		return rounded(*ms/1000) + " s"
	}
	return longDuration(*ms)
}
