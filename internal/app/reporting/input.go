package reporting

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/hops"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/report"
)

// summarise gives the files' records to w, less the warm-up and those outside the bounds, and returns their report.
// It says on standard error what it had to skip.
func summarise(con *console.Streams, files []string, bounds report.Bounds, w *Writer) (*report.Report, error) {
	in := recordFiles{stdin: con.In, names: files}
	defer in.removeCopies()
	var all report.Period
	if reason := w.reasonToReadTwice(bounds); reason != "" {
		var err error
		if all, err = in.covered(reason); err != nil {
			return nil, err
		}
	}
	w.period = bounds.Period(all)
	var warmUntil time.Time
	if w.settings.skip > 0 {
		warmUntil = all.Since.Add(w.settings.skip)
	}
	if !all.IsZero() {
		w.builder.Cover(all.Within(w.period).Within(report.Period{Since: warmUntil}))
	}

	if len(files) > 1 {
		w.repeats = &hops.Repeats{}
	}
	warmUp, outside := 0, 0
	skipsByFile, err := in.read(w.startFile, func(r *accounting.Record) error {
		all.Extend(r)
		isWarmUp := report.HasTime(r) && r.Time.Before(in.warmUntil(r, all, w.settings.skip))
		switch {
		case !w.period.Holds(r.Time):
			outside++
		case isWarmUp:
			warmUp++
		default:
			return w.Add(r)
		}
		if isWarmUp {
			w.AddWarmUp(r)
		} else {
			w.addOutside(r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	r := w.Report()
	r.WarmUpRequests = warmUp
	r.OutsidePeriodRequests = outside
	if r.Requests+warmUp == 0 && outside > 0 {
		return nil, errEmptyPeriod(w.period, all)
	}
	if r.Requests == 0 {
		return nil, errNoRecords(files, skipsByFile, warmUp)
	}
	for _, skips := range skipsByFile {
		r.SkippedLines += skips.Total()
	}
	printSkips(con, files, skipsByFile)
	if warning := r.RepeatedWarning(); warning != "" && w.settings.isForPrograms() {
		fmt.Fprintln(con.Err, "tokwire:", warning)
	}
	return r, nil
}

// reasonToReadTwice names the option, if any, that must know beforehand what time the records cover.
func (w *Writer) reasonToReadTwice(bounds report.Bounds) string {
	switch {
	case w.settings.skip > 0:
		return "--skip"
	case bounds.NeedRecords():
		return "a time of day"
	case w.builder.ByTime() && w.csv == nil:
		return "--by time"
	}
	return ""
}

func printSkips(con *console.Streams, files []string, skipsByFile []report.Skips) {
	for _, line := range describeSkips(files, skipsByFile) {
		fmt.Fprintln(con.Err, "tokwire:", line)
	}
}

// describeSkips gives a line for each file and reason.
func describeSkips(files []string, skipsByFile []report.Skips) []string {
	var lines []string
	for i, skips := range skipsByFile {
		for _, s := range skips {
			lines = append(lines, fmt.Sprintf("%s: skipped %s", displayName(files[i]), s))
		}
	}
	return lines
}

// errNoRecords explains an input that gave nothing to report.
func errNoRecords(files []string, skipsByFile []report.Skips, warmUp int) error {
	names := displayName(strings.Join(files, ", "))
	all := slices.Concat(skipsByFile...)
	switch {
	case warmUp > 0:
		return fmt.Errorf("--skip leaves none of the %d requests in %s: give a shorter time", warmUp, names)
	case len(all) == 0:
		return errors.New("no records in " + names + ": it is empty")
	case len(files) == 1 && all[0].WrongFormat:
		return fmt.Errorf("no records in %s: %s", names, all[0].Reason)
	}
	reasons := strings.Join(describeSkips(files, skipsByFile), "\n  ")
	return fmt.Errorf("no records in %s: a record is a JSON object, as serve and run write to --records\n  %s", names, reasons)
}

func displayName(file string) string {
	if file == "-" {
		return "standard input"
	}
	return file
}

// recordFiles reads files of records.
type recordFiles struct {
	stdin io.Reader
	names []string
	// copies holds the paths of temporary copies of pipes, by their index in names. While it is nil, none is made.
	copies map[int]string
	// copiedFor names the option that needs them.
	copiedFor string
	// runStarts holds when each run with a tag began, once covered has read the files.
	runStarts map[string]time.Time
}

// covered reads all the files, since records are written as requests end, and leaves them ready to be read again.
func (f *recordFiles) covered(option string) (report.Period, error) {
	f.copies = map[int]string{}
	f.copiedFor = option
	f.runStarts = map[string]time.Time{}
	var all report.Period
	_, err := f.read(func(string) {}, func(r *accounting.Record) error {
		all.Extend(r)
		f.noteRunStart(r)
		return nil
	})
	return all, err
}

func (f *recordFiles) noteRunStart(r *accounting.Record) {
	run := report.Clip(r.Tags[report.RunTag])
	if run == "" || !report.HasTime(r) {
		return
	}
	start, known := f.runStarts[run]
	hasRoom := !known && len(f.runStarts) < report.MaxRuns
	if hasRoom || r.Time.Before(start) {
		f.runStarts[run] = r.Time
	}
}

// warmUntil is when the warm-up of a record's run ends. Records without a run's tag share one, since their files may be of one log.
func (f *recordFiles) warmUntil(r *accounting.Record, all report.Period, skip time.Duration) time.Time {
	if skip == 0 {
		return time.Time{}
	}
	if start, known := f.runStarts[report.Clip(r.Tags[report.RunTag])]; known {
		return start.Add(skip)
	}
	return all.Since.Add(skip)
}

// read returns what was skipped in each file.
func (f *recordFiles) read(startFile func(name string), each func(*accounting.Record) error) ([]report.Skips, error) {
	var skipsByFile []report.Skips
	for i, name := range f.names {
		startFile(displayName(name))
		skips, err := f.readOne(i, each)
		if err != nil {
			return nil, err
		}
		skipsByFile = append(skipsByFile, skips)
	}
	return skipsByFile, nil
}

func (f *recordFiles) readOne(i int, each func(*accounting.Record) error) (report.Skips, error) {
	path := f.names[i]
	if kept, ok := f.copies[i]; ok {
		path = kept
	}
	in := f.stdin
	repeatable := false
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a folder: name the files of records in it", path)
		}
		in = file
		repeatable = err == nil && info.Mode().IsRegular()
	}
	if f.copies != nil && !repeatable {
		kept, err := os.CreateTemp("", "tokwire-records-")
		if err != nil {
			return nil, fmt.Errorf("for %s a pipe is read twice, and there is no place for a copy: give a file instead, or set TMPDIR (TMP on Windows) to a folder that can be written: %w", f.copiedFor, err)
		}
		defer kept.Close()
		f.copies[i] = kept.Name()
		in = io.TeeReader(in, kept)
	}
	var eachErr error
	skips, err := report.ReadWithReasons(in, func(r *accounting.Record) error {
		eachErr = each(r)
		return eachErr
	})
	if err != nil && eachErr == nil {
		err = fmt.Errorf("%s: %w", displayName(f.names[i]), err)
	}
	return skips, err
}

func (f *recordFiles) removeCopies() {
	for _, path := range f.copies {
		_ = os.Remove(path) // nothing more could be done about it
	}
}
