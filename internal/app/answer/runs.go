package answer

import (
	"time"

	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/present"
)

// Run is one execution of a load test.
type Run struct {
	sweep.Run
	Records    history.Source
	Start      time.Time
	IsBaseline bool
}

// Runs reports on a load test's runs, in their order. swept is nil unless they are a sweep's.
// If only the baseline has requests, as after an early Ctrl-C, the report is on those.
func (w *Writer) Runs(runs []Run, swept *sweep.Spec) (*present.Answer, error) {
	if swept != nil {
		return w.sweep(runs, swept)
	}
	// CSV has no comparison, so the baseline's requests get rows too.
	if w.Format == "csv" {
		addRow := func(e history.Entry) error { return w.addRow(e, w.analysis) }
		if err := w.readRuns(runs, func(Run) bool { return true }).input.Scan(history.Period{}, addRow); err != nil {
			return nil, err
		}
	}
	a, err := w.answer(w.readRuns(runs, func(run Run) bool { return !run.IsBaseline }), nil)
	if err != nil {
		return nil, err
	}
	if !runs[0].IsBaseline {
		w.compare(a, time.Time{})
		return a, nil
	}
	baseline := w.readRuns(runs, func(run Run) bool { return run.IsBaseline })
	if a.Requests+a.OtherRequests == 0 {
		return w.answer(baseline, nil)
	}
	if w.baseline, err = baseline.analyse(nil); err != nil {
		return nil, err
	}
	w.compare(a, cutShortAt(runs))
	return a, nil
}

// cutShortAt is when the round began that a signal ended, or zero.
func cutShortAt(runs []Run) (start time.Time) {
	for _, run := range runs {
		if run.IsBaseline {
			start = run.Start
		}
		if run.Interrupted {
			return start
		}
	}
	return time.Time{}
}

func (w *Writer) readRuns(runs []Run, wanted func(Run) bool) *reading {
	var sources []history.Source
	for _, run := range runs {
		if wanted(run) {
			sources = append(sources, run.Records)
		}
	}
	return w.read(history.NewInput(sources, history.Options{Skip: w.Skip, SourcesAreRuns: true}))
}

func (w *Writer) sweep(runs []Run, swept *sweep.Spec) (*present.Answer, error) {
	r := w.readRuns(runs, func(Run) bool { return true })
	if err := r.options.Cover(r.input); err != nil {
		return nil, err
	}
	var endings []sweep.Run
	for _, run := range runs {
		endings = append(endings, run.Run)
	}
	values := sweep.NewBuilder(swept, endings, r.options)
	a, err := w.answer(r, func(e history.Entry) error {
		values.Add(e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	a.Sweep = present.NewSweep(values.Result(r.causes, w.minGoodput))
	return a, nil
}
