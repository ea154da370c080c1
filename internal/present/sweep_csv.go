package present

import (
	"encoding/csv"
	"io"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
)

// WriteCSV writes one row for each value. What is not known is an empty cell.
func (s *Sweep) WriteCSV(w io.Writer) error {
	var rows [][]string
	for _, p := range s.Points {
		var names, cells []string
		for _, col := range s.columns(p) {
			names = append(names, col.name)
			cells = append(cells, col.cell)
		}
		if rows == nil {
			rows = append(rows, names)
		}
		rows = append(rows, cells)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

type column struct{ name, cell string }

func (s *Sweep) columns(p sweep.Point) []column {
	value := string(p.Value)
	if !p.Value.IsNumber() { // a negative number is no formula
		value = csvText(value)
	}
	columns := []column{
		{"name", csvText(s.Name)},
		{"value", value},
		{"requests", csvCell(p.Requests)},
		{"ok", csvCell(p.Outcomes[accounting.OK])},
		{"elapsed_ms", csvCell(p.ElapsedMs)},
		{"mean_concurrency", csvCell(p.MeanConcurrency)},
		{"requests_per_second", csvCell(p.RequestsPerSecond)},
		{"output_tokens_per_second", csvCell(p.OutputTokensPerSecond)},
		{"total_tokens_per_second", csvCell(p.TotalTokensPerSecond)},
		{"cache_hit_rate", csvCell(p.CacheHitRate)},
	}
	for _, f := range analysis.Bounded() {
		columns = append(columns,
			column{f.String() + "_p50_ms", csvCell(p.Summary.Value(f, analysis.P50).Number)},
			column{f.String() + "_p99_ms", csvCell(p.Summary.Value(f, analysis.P99).Number)})
	}
	var met, isCapacity string
	if p.Met != nil {
		met = csvCell(*p.Met)
	}
	if s.Capacity != "" {
		isCapacity = csvCell(p.Value == s.Capacity)
	}
	return append(columns,
		column{"abandoned", csvCell(p.Abandoned.Count())},
		column{"goodput_share", csvCell(goodShare(&p.Summary))},
		column{"goodput_per_second", csvCell(compare.Goodput.Of(&p.Summary))},
		column{"met", met},
		column{"capacity", isCapacity},
		column{"failure", csvText(p.Failure)},
	)
}
