package reporting

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/report"
)

// WhyOptions are the flags of "tokwire why", as they were given.
type WhyOptions struct {
	Period PeriodOptions
	ID     string
	Format string
	Output string
}

// Validate reports a wrong value. It opens no file.
func (o WhyOptions) Validate() error {
	if !slices.Contains([]string{"text", "markdown", "json"}, o.format()) {
		return fmt.Errorf("--format: why has no %q: use text, markdown or json", o.format())
	}
	return o.Period.Validate()
}

func (o WhyOptions) format() string { return Options{Format: o.Format, Output: o.Output}.format() }

// answer is what why says, of a period or of a request.
type answer interface {
	WriteText(io.Writer) error
	WriteMarkdown(io.Writer) error
	WriteJSON(io.Writer) error
}

// Why says where the time of the files' requests went. The name - is standard input.
func Why(con *console.Streams, files []string, o WhyOptions) error {
	now := time.Now()
	bounds, err := o.Period.parse(now)
	if err != nil {
		return err
	}
	out, err := newOutput(con, o.Output, files)
	if err != nil {
		return err
	}
	in, err := analyse(con, files, bounds)
	if err != nil {
		return err
	}
	if o.ID == "" {
		result := in.causes.Result(why.Period(in.period))
		return writeAnswer(out, o.format(), &report.Explanation{Result: result, Covered: in.covered, Now: now})
	}
	requests, err := in.find(o.ID, files)
	if err != nil {
		return err
	}
	if len(requests) > 1 && o.format() == "json" {
		fmt.Fprintf(con.Err, "tokwire: %d requests have the id %q, and this is the slowest: choose another with --since and --until\n", len(requests), o.ID)
	}
	return writeAnswer(out, o.format(), requests)
}

func writeAnswer(out *lazyFile, format string, a answer) error {
	write := a.WriteText
	switch format {
	case "markdown":
		write = a.WriteMarkdown
	case "json":
		write = a.WriteJSON
	}
	writeErr := write(out)
	if err := cmp.Or(writeErr, out.Close()); err != nil {
		return fmt.Errorf("cannot write the answer: %w", err)
	}
	return nil
}

// analysed holds files that have been read.
type analysed struct {
	causes  *why.Analysis
	period  report.Period // as it was asked for
	covered report.Period // by the requests that began in it, or else by those that were open in it
}

func analyse(con *console.Streams, files []string, bounds report.Bounds) (*analysed, error) {
	in := recordFiles{stdin: con.In, names: files}
	defer in.removeCopies()
	var all, stillOpen report.Period
	if bounds.NeedRecords() {
		var err error
		if all, err = in.covered("a time of day"); err != nil {
			return nil, err
		}
	}
	a := &analysed{causes: why.New(), period: bounds.Period(all)}
	records, inPeriod := 0, 0
	skipsByFile, err := in.read(a.causes.StartFile, func(r *accounting.Record) error {
		records++
		collectSoonerWhileReading(records)
		all.Extend(r)
		if a.period.Holds(r.Time) {
			inPeriod++
			a.covered.Extend(r)
		} else if isOpenAt(r, a.period.Since) {
			stillOpen.Extend(r)
		}
		a.causes.Add(r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	collectSoonerWhileAnalysing(records)
	if records == 0 {
		return nil, errNoRecords(files, skipsByFile, 0)
	}
	printSkips(con, files, skipsByFile)
	if inPeriod > 0 {
		return a, nil
	}
	// A stuck engine has requests that are open in the period, and none that begin in it.
	if stillOpen.IsZero() || a.period.Reversed() {
		return nil, errEmptyPeriod(a.period, all)
	}
	a.covered = stillOpen
	return a, nil
}

func isOpenAt(r *accounting.Record, t time.Time) bool {
	open := time.Duration(report.OpenMs(r) * float64(time.Millisecond))
	return r.Time.Before(t) && r.Time.Add(open).After(t)
}

// find returns the period's requests that have this id, the earliest first.
func (a *analysed) find(id string, files []string) (report.ExplainedRequests, error) {
	requests := a.causes.Find(id)
	if len(requests) == 0 {
		return nil, fmt.Errorf("--id: no request in %s has the id %q: give the whole id or response_id of a record that has a duration_ms",
			displayName(strings.Join(files, ", ")), id)
	}
	slices.SortStableFunc(requests, func(a, b why.Request) int { return a.Start.Compare(b.Start) })
	first := requests[0].Start.UTC()
	requests = slices.DeleteFunc(requests, func(r why.Request) bool { return !a.period.Holds(r.Start) })
	if len(requests) == 0 {
		return nil, fmt.Errorf("--id: no request with the id %q began %s: the first began at %s UTC", id, a.period, first.Format(time.DateTime))
	}
	return requests, nil
}
