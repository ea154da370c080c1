// Package run is "tokwire run": it runs a load tool through a proxy, once or several times, and reports on the tool's requests.
package run

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tokwire/tokwire/internal/analysis/reconcile"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/stack"
	"github.com/tokwire/tokwire/internal/present"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
)

// Config says what to run, and how to report on it.
type Config struct {
	Command []string // the tool and its arguments
	Load    Load     // in place of a command, for one upstream
	Sources []string // the records that it was made from, which no report may overwrite
	// Upstreams are [NAME=]URL: none if there are only hosts to intercept, or one, or a baseline and another to compare with it.
	Upstreams []string
	Listen    string // where the tool reaches the upstream of its run
	Intercept []string
	Repeat    int         // how often to run the command for each upstream, or each value of the sweep
	Sweep     *sweep.Spec // nil for none

	Stack         stack.Config // Run adds the listeners to it.
	Report        answer.Options
	EngineMetrics string // a URL, off, or empty for the upstream's /metrics
	Progress      bool
}

func (c *Config) compares() bool { return len(c.Upstreams) > 1 }

// session is one "tokwire run", with all its runs of the command.
type session struct {
	Config
	con     *console.Streams
	out     *answer.Writer
	signals chan os.Signal

	ended       []answer.Run
	counters    *engineCounters
	tally       reconcile.Tally
	recordsLost uint64 // those that --records lacks
	stopped     bool   // by a signal
}

// Run returns the tool's failure, with its exit status, unless there is one of our own. A tool that fails still has a report.
func Run(con *console.Streams, cfg Config) error {
	out, err := answer.NewWriter(con, cfg.Report, append([]string{cfg.Stack.Records}, cfg.Sources...), cfg.compares())
	if err != nil {
		return err
	}
	if cfg.Load == nil {
		if err := findProgram(cfg.Command[0]); err != nil {
			return err
		}
	}
	// Each run opens the records anew. The reader of a named pipe would take the first close for the end.
	runsAgain := cfg.Repeat > 1 || cfg.compares() || cfg.Sweep != nil
	if runsAgain && isPipe(cfg.Stack.Records) {
		pipe, err := os.OpenFile(cfg.Stack.Records, os.O_WRONLY, 0)
		if err != nil {
			return fmt.Errorf("--records: %w", err)
		}
		defer pipe.Close()
	}
	s := &session{Config: cfg, con: con, out: out, signals: make(chan os.Signal, 2)}
	// From here on a signal must not end the process, which has files to remove and a report to write.
	defer catchSignals(s.signals)()

	runs, err := s.prepare()
	if err != nil {
		return err
	}
	runErr := s.executeAll(runs)
	if s.recordsLost > 0 {
		runErr = fmt.Errorf("--records: %s lacks %d of the records, which could not be written", cfg.Stack.Records, s.recordsLost)
	}
	if len(s.ended) == 0 {
		return runErr
	}
	a, err := out.Runs(s.ended, s.Sweep)
	switch {
	case err != nil:
		return err
	case a.Requests == 0:
		return cmp.Or(runErr, errors.New("--where leaves no request to report on"))
	}
	if s.Load != nil {
		s.Load.Report(a)
	}
	a.Reconciliation = present.NewReconciliation(s.counters.compare(&s.tally))
	if err := cmp.Or(s.write(a), runErr); err != nil {
		return err
	}
	return out.Check(a)
}

// catchSignals sends to stops the signals that ask us to stop, until release is called.
func catchSignals(stops chan<- os.Signal) (release func()) {
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // Catching it would undo nohup, for the tool too.
		signal.Notify(stops, syscall.SIGHUP)
	}
	// Go ends a program whose standard output is a closed pipe. Ignoring the signal would be inherited by the tool.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	return func() {
		signal.Stop(stops)
		signal.Stop(brokenPipe)
	}
}

// prepare does what comes before the first run, and returns the runs.
func (s *session) prepare() ([]*execution, error) {
	var engines []*endpoint.Endpoint
	for _, spec := range s.Upstreams {
		engine, err := endpoint.Parse(spec)
		if err != nil {
			return nil, fmt.Errorf("--upstream: %w", err)
		}
		engines = append(engines, &engine)
	}
	if len(engines) == 0 {
		engines = append(engines, nil)
	}
	if hasContent(s.Stack.Records) {
		fmt.Fprintf(s.con.Err, "tokwire: %s is not empty, so this run's records go after those in it\n", s.Stack.Records)
	}
	if s.Load != nil {
		return s.plan(engines), s.prepareLoad()
	}
	return s.plan(engines), nil
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// executeAll goes on after a run that fails, and returns the first failure. A signal, or a failure of our own, ends it.
func (s *session) executeAll(runs []*execution) error {
	if len(runs) == 1 {
		err := s.execute(runs[0])
		return cmp.Or(err, runs[0].failure)
	}
	var firstFailure error
	for _, run := range runs {
		fmt.Fprintf(s.con.Err, "tokwire: %s\n", run.title)
		if err := s.execute(run); err != nil {
			return err
		}
		if run.signal != nil {
			return console.Exit(console.SignalStatus(run.signal), fmt.Errorf("stopped (%v) in %s", run.signal, run.title))
		}
		if run.failure != nil {
			status, cause := console.Status(run.failure)
			fmt.Fprintf(s.con.Err, "tokwire: %v\n", cause)
			firstFailure = cmp.Or(firstFailure, console.Exit(status, fmt.Errorf("%s: %w", run.title, cause)))
		}
	}
	return firstFailure
}

func (s *session) write(a *present.Answer) error {
	if !s.out.OwnsStdout() {
		fmt.Fprintln(s.con.Out)
	}
	writeErr := s.out.Write(a)
	var summaryErr error
	if s.out.ToFile() {
		summaryErr = a.Document().WriteText(s.con.Out) // Even if the file could not be written, the figures are not lost.
	}
	err := cmp.Or(writeErr, summaryErr)
	if s.stopped && errors.Is(err, syscall.EPIPE) { // Ctrl-C ends the whole pipeline, so nobody reads standard output.
		_ = a.Document().WriteText(s.con.Err) // It may be the same pipe.
		return nil
	}
	return err
}
