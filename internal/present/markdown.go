package present

import (
	"io"
	"strings"

	"github.com/tokwire/tokwire/internal/explain"
)

// WriteMarkdown draws the document for a pull request, a CI summary or a review of an outage.
func (d *Document) WriteMarkdown(w io.Writer) error {
	var b strings.Builder
	b.WriteString("## tokwire " + d.Command + ": " + escapeMarkdown(d.Subject) + "\n")
	for _, statement := range d.Opening {
		b.WriteString("\n" + statement.markdown() + "\n")
	}
	for _, warning := range d.Warnings {
		b.WriteString("\n> " + warning.markdown() + "\n")
	}
	for _, s := range d.Evidence {
		s.writeMarkdown(&b)
	}
	if d.Folded {
		b.WriteString("\n<details><summary>The whole report</summary>\n")
	}
	for _, s := range d.Sections {
		s.writeMarkdown(&b)
	}
	if d.Folded {
		b.WriteString("\n</details>\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (s Statement) markdown() string {
	return sentences("**"+escapeMarkdown(s.Headline)+"**", escapeMarkdown(s.Detail))
}

func (s *Section) writeMarkdown(b *strings.Builder) {
	b.WriteString("\n### " + escapeMarkdown(s.Title) + "\n\n")
	if len(s.Rows) > 0 {
		s.writePipes(b)
	}
	if s.Text != "" {
		b.WriteString(escapeMarkdown(s.Text) + "\n")
	}
	for _, item := range s.Items {
		b.WriteString("- " + Statement{strings.Join(item.Heading, " · ") + ".", item.Paragraphs[0]}.markdown() + "\n")
		for _, paragraph := range item.Paragraphs[1:] {
			b.WriteString("  - " + escapeMarkdown(paragraph) + "\n")
		}
	}
	if len(s.Rows) > 0 && len(s.Notes) > 0 {
		b.WriteString("\n")
	}
	for _, note := range s.Notes {
		if s.Text != "" || len(s.Items) > 0 {
			b.WriteString("\n" + escapeMarkdown(note) + "\n") // a bullet would join the list
		} else {
			b.WriteString("- " + escapeMarkdown(note) + "\n")
		}
	}
}

func (s *Section) writePipes(b *strings.Builder) {
	writeRow := func(cells []string) {
		for _, cell := range cells {
			b.WriteString("| " + escapeMarkdown(cell) + " ")
		}
		b.WriteString("|\n")
	}

	head := make([]string, len(s.Rows[0].Cells)) // Markdown needs a head, even an empty one
	copy(head, s.Head)
	writeRow(head)
	for i := range head {
		if s.numeric(i) {
			b.WriteString("|--:")
		} else {
			b.WriteString("|:--")
		}
	}
	b.WriteString("|\n")
	for _, row := range s.Rows {
		writeRow(row.Cells)
	}
}

// escapeMarkdown escapes whatever could start markup within a line. An underscore inside a word cannot.
func escapeMarkdown(s string) string {
	s = explain.Printable(s)
	isLetter := func(i int) bool { return i >= 0 && i < len(s) && s[i] >= 'a' && s[i] <= 'z' }
	var b strings.Builder
	for i, r := range s {
		withinWord := isLetter(i-1) && isLetter(i+1)
		switch {
		case r == '<':
			b.WriteString("&lt;")
		case r == '&':
			b.WriteString("&amp;")
		case strings.ContainsRune("\\`*[]|~$#@", r), r == '_' && !withinWord:
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
