package reporting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/hops"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/report"
	"github.com/tokwire/tokwire/internal/report/compare"
)

// NewPairWriter is NewWriter for a load test that measures its own baseline, and gives those records to AddBaseline.
func NewPairWriter(con *console.Streams, o Options, records []string) (*Writer, error) {
	s, err := o.parse()
	if err != nil {
		return nil, err
	}
	s.report.Compare = true
	w, err := newWriter(con, s, records)
	if err != nil {
		return nil, err
	}
	w.liveBaseline = report.NewBuilder(s.report)
	return w, nil
}

// AddBaseline takes a record of the baseline. CSV, which has no comparison, gets a row for it as for any other.
func (w *Writer) AddBaseline(r *accounting.Record) error {
	w.liveBaseline.Add(r)
	if w.csv != nil {
		return w.csv.Add(r)
	}
	return nil
}

// CutShort says that a signal ended the round of a pair that began at this time.
func (w *Writer) CutShort(roundStart time.Time) { w.cutShortAt = roundStart }

// WriteBaseline is for a pair whose other side has no request, as after an early Ctrl-C. What was measured is not lost.
func (w *Writer) WriteBaseline(baseline *report.Report) error {
	if w.html != nil {
		fmt.Fprintln(w.stderr, "tokwire: no HTML was written, since its charts are of the second upstream, which has no request")
		return nil
	}
	return w.Write(baseline)
}

// Check applies --min-goodput and --fail-if. A figure that cannot be checked is a failure to measure, and has that status.
func (w *Writer) Check(r *report.Report) error {
	if r.Comparison == nil {
		return w.CheckGoodput(r)
	}
	printable := func(err error) error { return errors.New(explain.Printable(err.Error())) }
	// Whoever reads only the log of a CI job must not take these for a pass.
	if err := r.Comparison.Err(compare.Undecided); err != nil && w.settings.format != "text" {
		fmt.Fprintln(w.stderr, "tokwire:", printable(err))
	}
	if err := r.Comparison.Err(compare.Failed); err != nil {
		return console.Exit(statusTooSlow, printable(err))
	}
	var unknown error
	if err := r.Comparison.Err(compare.Unknown); err != nil {
		unknown = printable(err)
	}
	return cmp.Or(w.CheckGoodput(r), unknown)
}

func parseGates(rules []string, slo report.SLO) ([]compare.Gate, error) {
	var gates []compare.Gate
	for _, rule := range rules {
		gate, err := compare.ParseGate(rule)
		if err != nil {
			return nil, err
		}
		if gate.NeedsSLO() && len(slo) == 0 {
			return nil, errors.New("goodput needs bounds to meet: add --slo, such as --slo ttft=500ms")
		}
		gates = append(gates, gate)
	}
	return gates, nil
}

// isForPrograms reports whether the format is one in which nobody would see a warning.
func (s settings) isForPrograms() bool { return s.format == "json" || s.format == "csv" }

// namedFiles drops an empty name, which is how a script or a variable says that there is no file.
func namedFiles(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
}

func (w *Writer) readBaseline(con *console.Streams) error {
	figuresOnly := &Writer{settings: w.settings, builder: report.NewBuilder(w.settings.report)}
	baseline, err := summarise(con, w.settings.baseline, report.Bounds{}, figuresOnly)
	if err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	w.baseline = baseline
	return nil
}

// readBehind starts a join with the records from behind a gateway.
func (w *Writer) readBehind(con *console.Streams, files []string) error {
	if w.csv != nil {
		return console.Exit(console.StatusUsage, errors.New("--behind has no place in csv, which lists the requests of one side: use another --format"))
	}
	w.join = &hops.Join{}
	in := recordFiles{stdin: con.In, names: files}
	file, records := 0, 0
	skipsByFile, err := in.read(func(string) { file++ }, func(r *accounting.Record) error {
		records++
		w.join.AddInner(r, file)
		return nil
	})
	if err == nil && records == 0 {
		err = errNoRecords(files, skipsByFile, 0)
	}
	if err != nil {
		return fmt.Errorf("--behind: %w", err)
	}
	printSkips(con, files, skipsByFile)
	return nil
}

// startFile says that the records that follow come from another file.
func (w *Writer) startFile(name string) {
	w.file++
	w.builder.StartFile()
	w.analysis.startFile(name)
	if w.html != nil {
		w.html.StartFile()
	}
}

// follow looks for a request in the other files, and behind the gateway.
func (w *Writer) follow(r *accounting.Record) {
	if w.repeats != nil {
		w.repeats.Add(history.Entry{Record: r, Source: w.file, Run: history.Run{Tag: r.Tags[report.RunTag]}})
	}
	if w.join != nil {
		w.join.AddOuter(r, false)
	}
}

// decide adds to a report what follows from several sets of records.
func (w *Writer) decide(r *report.Report) {
	if w.repeats != nil {
		r.Repeated = w.repeats.Result(0)
	}
	if w.join != nil {
		r.Hops = report.NewHops(w.join.Result())
	}
	baseline := w.baseline
	if w.liveBaseline != nil {
		baseline = w.liveBaseline.Report()
	}
	if baseline != nil {
		r.CutShortAt = w.cutShortAt
		r.CompareWith(baseline, w.settings.gates)
	}
}
