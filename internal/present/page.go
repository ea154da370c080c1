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

// Stamp is the layout of a page's times.
type Stamp string

// StampFor leaves the day out if there is only one.
func StampFor(covered history.Period) Stamp {
	if sameDay(covered.Since, covered.Until) {
		return time.TimeOnly
	}
	return time.DateTime
}

func (s Stamp) of(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(string(s))
}

// Piece is one colour of a bar, or of its legend.
type Piece struct {
	Colour string  `json:"colour"`
	Label  string  `json:"label,omitempty"`
	Size   float64 `json:"size,omitempty"` // a share of the full width
}

// Listing is a table whose lines may lead somewhere.
type Listing struct {
	Title  string   `json:"title,omitempty"`
	Head   []string `json:"head,omitempty"`
	Styles []string `json:"styles"` // of the first columns; the rest hold numbers
	Lines  []Line   `json:"lines,omitempty"`
	Key    []Piece  `json:"key,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// Line is a row of a listing.
type Line struct {
	Cells []string        `json:"cells"`
	N     int             `json:"n,omitempty"` // the request that it opens
	Link  Choices         `json:"link,omitempty"`
	Bad   bool            `json:"bad,omitempty"`
	Bars  map[int][]Piece `json:"bars,omitempty"` // in place of these cells
}

func listingOf(s Section) *Listing {
	l := &Listing{Title: s.Title, Head: s.Head, Styles: []string{"words"}, Notes: s.Notes}
	for _, cells := range s.Rows {
		l.Lines = append(l.Lines, Line{Cells: cells})
	}
	if s.Prose && len(s.Rows) > 0 {
		l.Styles = append(l.Styles, make([]string, len(s.Rows[0])-1)...)
		l.Styles[len(l.Styles)-1] = "prose"
	}
	return l
}

// Result is the answer to what --sweep, --baseline or --behind asked.
type Result struct {
	Statements []Statement `json:"statements"`
	Tables     []*Listing  `json:"tables,omitempty"`
	Curve      string      `json:"curve,omitempty"`   // the URL of an image
	Stacked    string      `json:"stacked,omitempty"` // the same for a narrow screen
	Remark     string      `json:"remark,omitempty"`
	Links      []Link      `json:"links"`
}

// Result is nil if there was no such question.
func (a *Answer) Result() *Result {
	d := a.Document()
	if len(d.Opening) == 0 {
		return nil
	}
	r := &Result{Statements: d.Opening, Links: []Link{{"List the requests", Choices{"view": "requests"}}}}
	for _, s := range d.Evidence {
		r.Tables = append(r.Tables, listingOf(s))
	}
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
