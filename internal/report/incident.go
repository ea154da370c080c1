package report

import (
	"io"
	"slices"

	"github.com/tokwire/tokwire/internal/analysis/why"
)

// WriteIncident writes the heading and the sentence of one of today's incidents, as "tokwire why" does.
func WriteIncident(w io.Writer, incident why.Incident) error {
	incident.Remedy = ""
	c := &causes{Result: &why.Result{Incidents: []why.Incident{incident}}, most: 1}
	lines := c.text()
	title := slices.Index(lines, c.title())
	return writeLines(w, lines[title+1:])
}
