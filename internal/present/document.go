// Package present is the one way out. It puts the numbers of package analysis into words, as a [Document] of statements
// and tables. Text, Markdown and the page only draw that, and the page adds charts. JSON, CSV and a sweep's curve are here too.
package present

import (
	"fmt"
	"slices"
)

// Document is an answer for people. All of its text is plain, and may come from a client or an engine: whoever draws it escapes it.
type Document struct {
	Command string `json:"command"` // that gives this answer
	Subject string `json:"subject"` // what was measured, and when
	// Opening answers the question that --sweep, --baseline or --behind asked, and Evidence holds its tables.
	Opening  []Statement `json:"opening,omitempty"`
	Evidence []Section   `json:"evidence,omitempty"`
	// Warnings must be known before the figures, which would otherwise look better than things were.
	Warnings []Statement `json:"warnings,omitempty"`
	Sections []Section   `json:"sections,omitempty"`
	// Folded says that the sections would bury the opening, as in a pull request's comment.
	Folded bool `json:"folded,omitempty"`
}

// Statement is a short sentence, and what a reader should know with it.
type Statement struct {
	Headline string `json:"headline"`
	Detail   string `json:"detail,omitempty"`
}

func (s Statement) String() string { return sentences(s.Headline, s.Detail) }

// Section is a table or a list, with its notes.
type Section struct {
	ID    string   `json:"id,omitempty"`
	Title string   `json:"title,omitempty"`
	Head  []string `json:"head,omitempty"`
	Rows  []Row    `json:"rows,omitempty"`
	Prose bool     `json:"prose,omitempty"` // the last column holds words, as the first always does, and not numbers
	Text  string   `json:"text,omitempty"`  // stands in for rows or items
	Items []Item   `json:"-"`
	Notes []string `json:"notes,omitempty"`

	// Only the page's own tables have these.
	Styles []string `json:"styles,omitempty"` // of the first columns, in place of the rule of Prose
	Key    []Piece  `json:"key,omitempty"`    // to the colours of the bars
}

// Row is a row of a table. On the page it may lead somewhere.
type Row struct {
	Cells []string        `json:"cells"`
	N     int             `json:"n,omitempty"` // the request that it opens
	Link  Choices         `json:"link,omitempty"`
	Bad   bool            `json:"bad,omitempty"`
	Bars  map[int][]Piece `json:"bars,omitempty"` // in place of these cells
}

// Item is an entry of a list whose sentences would make a table too wide.
type Item struct {
	Heading    []string
	Paragraphs []string // at least one
}

// row leaves empty the columns that get no cell.
func (s *Section) row(cells ...string) {
	padding := make([]string, max(len(s.Head)-len(cells), 0))
	s.Rows = append(s.Rows, Row{Cells: append(cells, padding...)})
}

func (s *Section) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// numeric reports whether a column is aligned to the right.
func (s *Section) numeric(column int) bool {
	holdsWords := s.Prose && column == len(s.Rows[0].Cells)-1
	return column > 0 && !holdsWords
}

// withContent leaves out the sections that have nothing to say.
func withContent(sections ...Section) []Section {
	return slices.DeleteFunc(sections, func(s Section) bool { return len(s.Rows)+len(s.Items)+len(s.Notes)+len(s.Text) == 0 })
}
