package report

import (
	"io"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/tokwire/tokwire/internal/explain"
)

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	lines := []string{"tokwire report: " + explain.Printable(r.Subject())}
	for _, t := range r.Tables() {
		lines = append(lines, "", explain.Printable(t.Title))
		if len(t.Rows) > 0 {
			lines = append(lines, strings.Split(t.aligned(), "\n")...)
		}
		for _, note := range t.Notes {
			for i, line := range strings.Split(text.WrapSoft(explain.Printable(note), 76), "\n") {
				if i == 0 {
					lines = append(lines, "  * "+line)
				} else {
					lines = append(lines, "    "+line)
				}
			}
		}
	}
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// numeric reports whether a column is aligned to the right.
func (t *Table) numeric(column int) bool {
	return column > 0 && (!t.Prose || column < len(t.Rows[0])-1)
}

func (t *Table) aligned() string {
	out := table.NewWriter()
	out.SetStyle(table.Style{Box: table.BoxStyle{PaddingLeft: "  "}})
	var columns []table.ColumnConfig
	for i := range t.Rows[0] {
		if t.numeric(i) {
			columns = append(columns, table.ColumnConfig{Number: i + 1, Align: text.AlignRight})
		}
	}
	out.SetColumnConfigs(columns)
	for _, cells := range append([][]string{t.Head}, t.Rows...) {
		var row table.Row
		for _, cell := range cells {
			row = append(row, explain.Printable(cell))
		}
		if row != nil {
			out.AppendRow(row)
		}
	}
	return out.Render()
}

// WriteMarkdown writes the report for a pull request or a CI summary.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var b strings.Builder
	b.WriteString("## tokwire report: " + markdown(r.Subject()) + "\n")
	for _, t := range r.Tables() {
		b.WriteString("\n### " + markdown(t.Title) + "\n")
		if len(t.Rows) > 0 {
			b.WriteString("\n" + t.piped())
		}
		if len(t.Notes) > 0 {
			b.WriteString("\n")
		}
		for _, note := range t.Notes {
			b.WriteString("- " + markdown(note) + "\n")
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (t *Table) piped() string {
	var b strings.Builder
	head := make([]string, len(t.Rows[0]))
	copy(head, t.Head)
	for n, cells := range append([][]string{head}, t.Rows...) {
		for _, cell := range cells {
			b.WriteString("| " + markdown(cell) + " ")
		}
		b.WriteString("|\n")
		if n > 0 {
			continue
		}
		for i := range cells {
			if t.numeric(i) {
				b.WriteString("|--:")
			} else {
				b.WriteString("|:--")
			}
		}
		b.WriteString("|\n")
	}
	return b.String()
}

// markdown escapes whatever could start markup within a line. An underscore inside a word cannot.
func markdown(s string) string {
	s = explain.Printable(s)
	inWord := func(i int) bool { return i >= 0 && i < len(s) && s[i] >= 'a' && s[i] <= 'z' }
	var b strings.Builder
	for i, r := range s {
		switch {
		case r == '<':
			b.WriteString("&lt;")
		case r == '&':
			b.WriteString("&amp;")
		case strings.ContainsRune("\\`*[]|~$#@", r), r == '_' && (!inWord(i-1) || !inWord(i+1)):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
