package present

import (
	"io"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/tokwire/tokwire/internal/explain"
)

// WriteText draws the document for a terminal.
func (d *Document) WriteText(w io.Writer) error {
	lines := []string{"tokwire " + d.Command + ": " + explain.Printable(d.Subject)}
	for _, statement := range d.Opening {
		lines = append(lines, "")
		lines = append(lines, bullet(">", statement.String())...)
	}
	for _, warning := range d.Warnings {
		lines = append(lines, "")
		lines = append(lines, bullet("!", warning.String())...)
	}
	for _, s := range slices.Concat(d.Evidence, d.Sections) {
		lines = append(lines, "", explain.Printable(s.Title))
		lines = append(lines, s.text()...)
	}
	return writeLines(w, lines)
}

func (s *Section) text() (lines []string) {
	if len(s.Rows) > 0 {
		lines = strings.Split(s.aligned(), "\n")
	}
	if s.Text != "" {
		lines = append(lines, "  "+explain.Printable(s.Text))
	}
	for i, item := range s.Items {
		lines = append(lines, item.text()...)
		if i+1 < len(s.Items) || len(s.Notes) > 0 {
			lines = append(lines, "")
		}
	}
	for _, note := range s.Notes {
		lines = append(lines, bullet("*", note)...)
	}
	return lines
}

// WriteText draws the item alone.
func (item Item) WriteText(w io.Writer) error { return writeLines(w, item.text()) }

func (item Item) text() []string {
	lines := []string{"  " + explain.Printable(strings.Join(item.Heading, "  "))}
	for _, paragraph := range item.Paragraphs {
		lines = append(lines, bullet(" ", paragraph)...)
	}
	return lines
}

func writeLines(w io.Writer, lines []string) error {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// bullet wraps a paragraph, and puts a sign before its first line.
func bullet(sign, paragraph string) []string {
	lines := strings.Split(text.WrapSoft(explain.Printable(paragraph), 76), "\n")
	for i, line := range lines {
		lines[i] = "  " + sign + " " + line
		sign = " "
	}
	return lines
}

// aligned draws the table with spaces.
func (s *Section) aligned() string {
	out := table.NewWriter()
	out.SetStyle(table.Style{Box: table.BoxStyle{PaddingLeft: "  "}})
	var columns []table.ColumnConfig
	for i := range s.Rows[0].Cells {
		if s.numeric(i) {
			columns = append(columns, table.ColumnConfig{Number: i + 1, Align: text.AlignRight})
		}
	}
	out.SetColumnConfigs(columns)
	for _, r := range append([]Row{{Cells: s.Head}}, s.Rows...) {
		var row table.Row
		for _, cell := range r.Cells {
			row = append(row, explain.Printable(cell))
		}
		if row != nil {
			out.AppendRow(row)
		}
	}
	return out.Render()
}
