package present

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"

	"github.com/tokwire/tokwire/accounting"
)

// load is one side of a comparison: a client that sends one request after another.
type load struct {
	records []*accounting.Record
	now     time.Time
	run     string
}

// startRun begins a run so many hours into the test.
func (l *load) startRun(hour int) {
	l.now = time.Unix(1_800_000_000, 0).Add(time.Duration(hour) * time.Hour)
	l.run = fmt.Sprint(hour)
}

// send adds an answer of 11 tokens.
func (l *load) send(ttftMs, tpotMs float64) {
	durationMs := ttftMs + 10*tpotMs
	l.records = append(l.records, &accounting.Record{
		V: 1, Time: l.now, Outcome: accounting.OK, Stream: true, Model: "m", Tags: map[string]string{"run": l.run},
		PromptTokens: new(100), OutputTokens: new(11), TTFTMs: &ttftMs, DecodeTPS: new(1000 / tpotMs), DurationMs: &durationMs,
	})
	l.now = l.now.Add(time.Duration(durationMs * float64(time.Millisecond)))
}

// steady has a run for each TPOT, every other hour from the first.
func steady(firstHour, requests int, tpotsMs ...float64) *load {
	l := &load{}
	for i, tpotMs := range tpotsMs {
		l.startRun(firstHour + 2*i)
		for range requests {
			l.send(100, tpotMs)
		}
	}
	return l
}

// with changes every nth record.
func (l *load) with(nth int, change func(*accounting.Record)) *load {
	for i := 0; i < len(l.records); i += nth {
		change(l.records[i])
	}
	return l
}

func (l *load) report(names ...string) *analysis.Report {
	b := analysis.NewBuilder(analysis.Options{KeepRuns: true, By: names})
	for place, r := range l.records {
		b.Add(entry(place, r))
	}
	return b.Report(nil)
}

func gatesOf(t *testing.T, rules ...string) []compare.Gate {
	t.Helper()
	var gates []compare.Gate
	for _, rule := range rules {
		gate, err := compare.ParseGate(rule)
		if err != nil {
			t.Fatal(err)
		}
		gates = append(gates, gate)
	}
	return gates
}

func compareReports(baseline, this *analysis.Report, gates []compare.Gate, cutShortAt time.Time) *Comparison {
	return NewComparison(compare.Reports(baseline, this, gates, cutShortAt), baseline, this)
}

func compared(t *testing.T, baseline, this *load, rules ...string) *Comparison {
	t.Helper()
	return compareReports(baseline.report(), this.report(), gatesOf(t, rules...), time.Time{})
}

// figureOf is nil if a side lacks the figure with this name.
func figureOf(c *Comparison, name string) *compare.Figure {
	if i := slices.IndexFunc(c.Figures, func(f compare.Figure) bool { return f.Name == name }); i >= 0 {
		return &c.Figures[i]
	}
	return nil
}

func allWords(statements []Statement) string {
	var words []string
	for _, s := range statements {
		words = append(words, s.Headline, s.Detail)
	}
	return strings.Join(words, " ")
}

func abandon(r *accounting.Record) {
	*r = accounting.Record{V: 1, Time: r.Time, Tags: r.Tags, Outcome: accounting.Cancelled, Stream: true, DurationMs: new(5000.0)}
}
