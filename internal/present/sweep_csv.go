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
	rows := make([][]string, 1+len(s.Points))
	for i, p := range s.Points {
		rows[0], rows[1+i] = s.csvRow(p)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func (s *Sweep) csvRow(p sweep.Point) (names, cells []string) {
	add := func(name string, value any) {
		names = append(names, name)
		cells = append(cells, csvCell(value))
	}
	add("name", s.Name)
	add("value", string(p.Value))
	if p.Value.IsNumber() {
		cells[1] = string(p.Value) // a negative number is no formula
	}
	add("requests", p.Requests)
	add("ok", p.Outcomes[accounting.OK])
	add("elapsed_ms", p.ElapsedMs)
	add("mean_concurrency", p.MeanConcurrency)
	add("requests_per_second", p.RequestsPerSecond)
	add("output_tokens_per_second", p.OutputTokensPerSecond)
	add("total_tokens_per_second", p.TotalTokensPerSecond)
	add("cache_hit_rate", p.CacheHitRate)
	for _, f := range analysis.Bounded() {
		add(f.String()+"_p50_ms", p.Summary.Value(f, analysis.P50).Number)
		add(f.String()+"_p99_ms", p.Summary.Value(f, analysis.P99).Number)
	}
	var met, isCapacity any
	if p.Met != nil {
		met = *p.Met
	}
	if s.Capacity != "" {
		isCapacity = p.Value == s.Capacity
	}
	add("abandoned", p.Abandoned.Count())
	add("goodput_share", goodShare(&p.Summary))
	add("goodput_per_second", compare.Goodput.Of(&p.Summary))
	add("met", met)
	add("capacity", isCapacity)
	add("failure", p.Failure)
	return names, cells
}
