package present

import (
	"encoding/csv"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// csvColumns are fields of a record, or values that CSV.value derives. Any new field of one value follows them.
const csvColumns = `time id upstream engine api model stream forced status outcome finish_reason choices in_flight
	prompt_tokens cached_tokens output_tokens reasoning_tokens
	proxy_ms headers_ms ttft_ms first_content_ms decode_ms duration_ms itl_count tpot_ms decode_tps max_gap_ms attribution relay_lag_ms
	claimed_queue_ms claimed_prompt_ms claimed_decode_ms claimed_total_ms claimed_prompt_tokens claimed_decode_tokens claimed_decode_tps
	expected_decode_ms unaccounted_ms verdict findings notes labels trace_id group met_slo final_gap_ms abandoned_wait_ms
	conversation turn idle_ms reusable_tokens changed cache_miss missed_tokens tags response_id request_model
	instance backend transport`

// csvLeftOut are fields that only the analysis has a use for.
const csvLeftOut = "v loopback usual_gap_ms stall_ms steps_within_ms setup_share"

// CSV writes one row for each request. What is not known is an empty cell.
type CSV struct {
	out     *csv.Writer
	options analysis.Options
	columns []string
	cells   []string // nil until the header has been written
}

// NewCSV returns a writer. The options add a column for the group, and one that says whether the SLO was met.
func NewCSV(w io.Writer, options analysis.Options) *CSV {
	columns := slices.DeleteFunc(strings.Fields(csvColumns), func(name string) bool {
		return (name == "group" && len(options.By) == 0) || (name == "met_slo" && len(options.SLO) == 0)
	})
	for _, name := range history.FieldNames() {
		if !slices.Contains(columns, name) && !slices.Contains(strings.Fields(csvLeftOut), name) {
			columns = append(columns, name)
		}
	}
	return &CSV{out: csv.NewWriter(w), options: options, columns: columns}
}

// Add writes the row of an entry that the options choose, after the header if it is the first.
func (c *CSV) Add(e history.Entry) error {
	if !c.options.Filter.Chooses(e) {
		return nil
	}
	if c.cells == nil {
		c.cells = make([]string, len(c.columns))
		if err := c.out.Write(c.columns); err != nil {
			return err
		}
	}
	for i, name := range c.columns {
		c.cells[i] = csvCell(c.value(e.Record, name))
	}
	return c.out.Write(c.cells)
}

// Flush must follow the last Add.
func (c *CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}

func (c *CSV) value(r *accounting.Record, column string) any {
	switch column {
	case "tpot_ms":
		return analysis.TPOTMs(r)
	case "final_gap_ms":
		return explain.FinalGapMs(r)
	case "abandoned_wait_ms":
		return explain.AbandonedWaitMs(r)
	case "missed_tokens":
		if missed := explain.MissedTokens(r); missed > 0 {
			return missed
		}
		return nil
	case "group":
		return c.options.By.Group(r)
	case "met_slo":
		return map[analysis.Judgement]any{analysis.Missed: false, analysis.MetInPart: true, analysis.Met: true}[c.options.SLO.Judge(r)]
	}
	return history.Field(r, column)
}

func csvCell(value any) string {
	switch v := value.(type) {
	case *float64:
		if v != nil {
			return csvCell(*v)
		}
	case float64:
		return strconv.FormatFloat(math.Round(v*1e6)/1e6, 'f', -1, 64)
	case int:
		return strconv.Itoa(v)
	case bool:
		return strconv.FormatBool(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case string:
		return csvText(v)
	case []string:
		return csvText(strings.Join(v, " "))
	case map[string]string:
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(v)) {
			pairs = append(pairs, name+"="+v[name])
		}
		return csvCell(pairs)
	}
	return ""
}

// csvText keeps a terminal from obeying text, and a spreadsheet from running it as a formula.
func csvText(s string) string {
	s = explain.Printable(s)
	if start := strings.TrimSpace(s); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + s
	}
	return s
}
