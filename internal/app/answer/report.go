package answer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/compare"
	"github.com/tokwire/tokwire/internal/analysis/hops"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
	"github.com/tokwire/tokwire/internal/web"
)

// Report is "tokwire report", on the sources with these names.
func Report(con *console.Streams, names []string, o Options) error {
	if err := checkStdin(names, o.Behind, o.Baseline); err != nil {
		return err
	}
	w, err := NewWriter(con, o, slices.Concat(names, o.Behind), false)
	if err != nil {
		return err
	}
	defer w.out.discard()
	if w.Format == "mooncake" {
		return w.writeMooncake(names)
	}
	join, err := w.readBehind()
	if err != nil {
		return fmt.Errorf("--behind: %w", err)
	}
	r, err := w.open(con, names, w.bounds)
	if err != nil {
		return err
	}
	if w.Format == "csv" {
		r.causes = nil // They take most of the time, and rows have none.
	}
	a, err := w.answer(r, func(e history.Entry) error {
		if join != nil {
			join.AddOuter(e.Record, !r.options.Filter.Chooses(e))
		}
		return w.addRow(e, r.options)
	})
	if err != nil {
		return err
	}
	if err := r.check(con, a.Report); err != nil {
		return err
	}
	if join != nil {
		a.Hops = analysis.NewGateway(join.Result())
	}
	w.compare(a, time.Time{})
	if err := w.Write(a); err != nil {
		return err
	}
	return w.Check(a)
}

func checkStdin(sides ...[]string) error {
	readers := slices.DeleteFunc(sides, func(names []string) bool { return !slices.Contains(names, "-") })
	if len(readers) > 1 {
		return console.Exit(console.StatusUsage, errors.New("standard input can be only one side: give a file for the other"))
	}
	return nil
}

// Writer makes one answer, and writes it as the options ask.
type Writer struct {
	settings
	con      *console.Streams
	out      *output
	baseline *analysis.Report // nil if there is none
	reading  *reading         // of the report's own requests, once they have been read
	rows     *present.CSV     // nil until there is one
}

// NewWriter fails now for whatever would fail after a long run. sources are names that must not be overwritten.
// A pair is a load test that measures its own baseline.
func NewWriter(con *console.Streams, o Options, sources []string, isPair bool) (*Writer, error) {
	s, err := o.parse()
	if err != nil {
		return nil, err
	}
	s.analysis.KeepRuns = isPair || len(s.Baseline) > 0
	if len(s.gates) > 0 && !s.analysis.KeepRuns {
		return nil, console.Exit(console.StatusUsage,
			errors.New("--fail-if needs something to compare with: add --baseline, or give run two upstreams and --repeat"))
	}
	w := &Writer{settings: s, con: con}
	if w.out, err = newOutput(con, s.Output, slices.Concat(s.Baseline, sources)); err != nil {
		return nil, err
	}
	if len(s.Baseline) == 0 {
		return w, nil
	}
	if err := w.readBaseline(); err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	return w, nil
}

func (w *Writer) readBaseline() error {
	r, err := w.open(w.con, w.Baseline, history.Bounds{})
	if err != nil {
		return err
	}
	if w.baseline, err = r.analyse(nil); err != nil {
		return err
	}
	w.baseline.UnknownNames = nil // Its groups may differ, and are then named.
	return r.check(w.con, w.baseline)
}

// readBehind starts a join with the records from behind a gateway. It is nil if there are none.
func (w *Writer) readBehind() (*hops.Join, error) {
	if len(w.Behind) == 0 {
		return nil, nil
	}
	r, err := w.open(w.con, w.Behind, history.Bounds{})
	if err != nil {
		return nil, err
	}
	join := &hops.Join{}
	err = r.input.Scan(history.Period{}, func(e history.Entry) error {
		join.AddInner(e.Record, e.Source)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return join, r.checkRecords(w.con)
}

// answer analyses the report's own requests, and gives every entry to each.
func (w *Writer) answer(r *reading, each func(history.Entry) error) (*present.Answer, error) {
	w.reading = r
	if w.Format == "html" {
		r.input.Keep()
	}
	report, err := r.analyse(each)
	return &present.Answer{Report: report, Now: time.Now()}, err
}

// addRow writes an entry's row as it comes, if the format is CSV.
func (w *Writer) addRow(e history.Entry, options analysis.Options) error {
	if w.Format != "csv" {
		return nil
	}
	if w.rows == nil {
		w.rows = present.NewCSV(w.out, options)
	}
	return w.rows.Add(e)
}

func (w *Writer) compare(a *present.Answer, cutShortAt time.Time) {
	if w.baseline == nil {
		return
	}
	a.Baseline = new(*w.baseline)
	a.Baseline.Why = nil
	a.Comparison = present.NewComparison(compare.Reports(a.Baseline, a.Report, w.gates, cutShortAt), a.Baseline, a.Report)
}

// ToFile reports whether the report goes to a file, and not to standard output.
func (w *Writer) ToFile() bool { return w.Output != "" }

// OwnsStdout reports whether standard output gets a format that other text would spoil.
func (w *Writer) OwnsStdout() bool { return !w.ToFile() && w.Format != "text" }

// Write writes the answer.
func (w *Writer) Write(a *present.Answer) error {
	w.warnOfSources(a.Report)
	var err error
	switch {
	case w.Format == "html":
		err = web.Save(w.out, w.reading.input, w.reading.causes, a, w.reading.options)
	case w.Format == "svg":
		_, err = io.WriteString(w.out, a.Sweep.Curve())
	case w.Format == "csv" && a.Sweep != nil:
		err = a.Sweep.WriteCSV(w.out)
	case w.Format == "csv":
		err = w.rows.Flush()
	default:
		err = w.draw(a, a.Document())
	}
	return w.out.finish(err)
}

// draw writes an answer as JSON, or its document as text or Markdown.
func (w *Writer) draw(answer any, d *present.Document) error {
	switch w.Format {
	case "json":
		return present.WriteJSON(w.out, answer)
	case "markdown":
		return d.WriteMarkdown(w.out)
	}
	return d.WriteText(w.out)
}

// warnOfSources uses standard error for the formats in which nobody would see a warning.
func (w *Writer) warnOfSources(r *analysis.Report) {
	if w.Format != "json" && w.Format != "csv" {
		return
	}
	for _, warning := range present.SourceWarnings(r) {
		fmt.Fprintln(w.con.Err, "tokwire:", warning)
	}
}
