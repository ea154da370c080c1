package reporting

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/hops"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/report"
	"github.com/tokwire/tokwire/internal/report/page"
	"github.com/tokwire/tokwire/internal/report/sweep"
)

// statusTooSlow lets CI tell a slow server from a failure to measure it.
const statusTooSlow = 3

// Writer takes records, and then writes their report as the options ask.
type Writer struct {
	settings settings
	stderr   io.Writer
	out      *lazyFile
	builder  *report.Builder
	baseline *report.Report
	csv      *report.CSV  // nil in other formats
	html     *page.Report // nil in other formats
	analysis *analysis    // nil in CSV, and for a baseline

	liveBaseline *report.Builder // takes the place of baseline in a pair's writer
	cutShortAt   time.Time       // the start of a pair's round that a signal ended
	join         *hops.Join      // nil without --behind
	repeats      *hops.Repeats   // nil unless there are several files
	file         int             // how many have been started

	period    report.Period // of --since and --until
	warmUntil time.Time     // zero while there has been no warm-up
}

// NewWriter fails now for whatever would fail after a long run. records are files that must not be overwritten.
func NewWriter(con *console.Streams, o Options, records []string) (*Writer, error) {
	s, err := o.parse()
	if err != nil {
		return nil, err
	}
	if len(s.gates) > 0 && len(s.baseline) == 0 {
		return nil, console.Exit(console.StatusUsage, errors.New("--fail-if needs something to compare with: add --baseline, or give run two upstreams and --repeat"))
	}
	return newWriter(con, s, records)
}

func newWriter(con *console.Streams, s settings, records []string) (*Writer, error) {
	out, err := newOutput(con, s.output, slices.Concat(s.baseline, records))
	if err != nil {
		return nil, err
	}
	w := &Writer{settings: s, stderr: con.Err, out: out, builder: report.NewBuilder(s.report)}
	switch s.format {
	case "csv":
		w.csv = report.NewCSV(w.out, s.report)
	case "html":
		w.html = page.NewReport(s.report.SLO)
	}
	if w.csv == nil {
		w.analysis = newAnalysis(maxAnalysed)
	}
	if len(s.baseline) > 0 {
		if err := w.readBaseline(con); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// ToFile reports whether the report goes to a file, and not to standard output.
func (w *Writer) ToFile() bool { return w.settings.output != "" }

// OwnsStdout reports whether standard output gets a format that other text would spoil.
func (w *Writer) OwnsStdout() bool { return !w.ToFile() && w.settings.format != "text" }

// Add takes a record. It fails only in CSV, whose rows are written as they come.
func (w *Writer) Add(r *accounting.Record) error {
	w.builder.Add(r)
	w.follow(r)
	w.analysis.add(r, w.period)
	if w.html != nil {
		w.html.Add(r)
	}
	if w.csv != nil {
		return w.csv.Add(r)
	}
	return nil
}

// AddWarmUp takes a record that --skip leaves out of the figures. It may still have held up the requests after it.
func (w *Writer) AddWarmUp(r *accounting.Record) {
	if end := r.Time.Add(w.settings.skip); w.warmUntil.IsZero() || end.Before(w.warmUntil) {
		w.warmUntil = end
	}
	w.addOutside(r)
}

// addOutside takes a record that is not one of the report's requests.
func (w *Writer) addOutside(r *accounting.Record) {
	w.builder.AddOutside(r)
	if w.join != nil {
		w.join.AddOuter(r, true)
	}
	w.analysis.add(r, w.period)
}

// Report returns the figures of the records that were added, and the causes of their times.
func (w *Writer) Report() *report.Report {
	r := w.builder.Report()
	r.Period = w.period
	r.Why = w.analysis.result(w.period.Within(report.Period{Since: w.warmUntil}))
	r.Now = time.Now()
	w.decide(r)
	return r
}

// Write writes the report.
func (w *Writer) Write(r *report.Report) error {
	var err error
	switch w.settings.format {
	case "markdown":
		err = r.WriteMarkdown(w.out)
	case "json":
		err = r.WriteJSON(w.out)
	case "html":
		err = w.html.Write(w.out, r, w.analysis.causes)
	case "svg":
		_, err = io.WriteString(w.out, sweep.Curve(r.Sweep))
	case "csv":
		if r.Sweep != nil {
			err = r.Sweep.WriteCSV(w.out)
			break
		}
		err = w.csv.Flush()
		if r.SkippedLines > 0 {
			fmt.Fprintf(w.stderr, "tokwire: skipped lines with no whole record: %d\n", r.SkippedLines)
		}
	default:
		err = r.WriteText(w.out)
	}
	closeErr := w.Close()
	if err := cmp.Or(err, closeErr); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return nil
}

// CheckGoodput fails, with an exit status of its own, if the goodput is below --min-goodput.
func (w *Writer) CheckGoodput(r *report.Report) error {
	if r.Sweep != nil {
		return w.checkSweep(r.Sweep)
	}
	if err := w.settings.minGoodput.Check(&r.Summary); err != nil {
		return console.Exit(statusTooSlow, err)
	}
	return nil
}

// Close closes the output file, if one was opened.
func (w *Writer) Close() error { return w.out.Close() }

// newOutput takes the value of --output, and the files of records that it must not overwrite.
func newOutput(con *console.Streams, path string, records []string) (*lazyFile, error) {
	if path == "" || path == "-" {
		return &lazyFile{to: con.Out}, nil
	}
	if err := checkOutput(path, records); err != nil {
		return nil, fmt.Errorf("--output: %w", err)
	}
	return &lazyFile{path: path}, nil
}

// checkOutput makes sure that path can be written and is none of the records. It leaves the file as it was.
func checkOutput(path string, records []string) error {
	before, err := os.Stat(path)
	if err == nil && !before.Mode().IsRegular() && !before.IsDir() {
		return nil // opening a pipe would be noticed at its other end
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if before == nil {
		defer func() { _ = os.Remove(path) }() // an empty file would do no harm
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	for _, name := range records {
		if other, err := os.Stat(name); err == nil && os.SameFile(info, other) {
			return fmt.Errorf("%s holds records, which the report would overwrite: choose another name", name)
		}
	}
	return nil
}

// lazyFile creates its file at the first write, so that a run that fails leaves the last report in place.
type lazyFile struct {
	path string
	to   io.Writer // the file once it is open, or a writer that stands in for it
	file *os.File
}

func (f *lazyFile) Write(p []byte) (int, error) {
	if f.to == nil {
		file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
		if err != nil {
			return 0, err
		}
		f.file = file
		f.to = file
	}
	return f.to.Write(p)
}

func (f *lazyFile) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
