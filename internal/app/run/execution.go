package run

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/stack"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
)

// lingerWait is how long requests may stay open after the tool has ended. They come from processes that it left behind.
const lingerWait = 2 * time.Second

// execution is one run of the command. It has a proxy of its own, so that no request or conversation reaches into the next run.
type execution struct {
	title    string // empty if it is the only one
	command  []string
	upstream string             // [NAME=]URL, or empty if there are only hosts to intercept
	engine   *endpoint.Endpoint // that upstream, or nil
	baseline bool               // of a comparison
	first    bool
	repeated bool   // an earlier run had the same upstream
	value    string // of the sweep

	failure error     // the tool failed, or no request was measured
	signal  os.Signal // what asked us to stop, if anything did
}

// execute runs the tool through a proxy. It returns only failures of our own.
func (s *session) execute(run *execution) error {
	start := time.Now().Truncate(time.Microsecond) // as the times of records are
	seen := &observer{load: s.Load, tags: s.tags(run, start), title: run.title, skip: s.Report.Skip, tally: s.tally, records: new(history.Store)}
	cfg := s.stackConfig(run, seen)
	var forward *interception
	if len(s.Intercept) > 0 {
		var err error
		if forward, err = intercept(s.Intercept, run.engine, &cfg); err != nil {
			return fmt.Errorf("--intercept: %w", err)
		}
		defer forward.remove()
	}
	// Two upstreams may lead to one engine, whose counters would then hold the requests of both.
	startsCounters := run.first && !s.compares()
	if startsCounters {
		var err error
		if s.counters, err = newEngineCounters(s.EngineMetrics, run.engine, &s.Stack.Proxy); err != nil {
			return err
		}
	}

	running, err := stack.Start(s.con, cfg)
	if err != nil {
		return err
	}
	send, err := s.sender(run, running, forward, seen)
	if err != nil {
		running.StopWithin(lingerWait)
		return err
	}
	if run.first && running.WebAddr != nil {
		running.Log.Info().Str("url", "http://"+running.WebAddr.String()).Msg("live page")
		s.Stack.Web.Listen = running.WebAddr.String() // so that a free port is chosen only once
	}
	if startsCounters {
		s.counters.start()
	}
	signal, toolErr := send()
	running.StopWithin(lingerWait)
	s.recordsLost += running.RecordsDropped()
	run.signal = cmp.Or(signal, pending(s.signals))
	s.stopped = run.signal != nil
	return s.finish(run, start, seen, toolErr)
}

// sender returns what sends the run's load, and gives the signal that stopped it and its failure.
func (s *session) sender(run *execution, running *stack.Stack, forward *interception, seen *observer) (func() (os.Signal, error), error) {
	if s.Load != nil {
		return func() (os.Signal, error) { return s.sendLoad(running, seen) }, nil
	}
	tool := newLoadTool(s.con, run.command)
	if s.out.OwnsStdout() {
		tool.cmd.Stdout = s.con.Err
	}
	return func() (os.Signal, error) {
		err := tool.run(s.signals, seen, newProgressLine(s.con.Err, s.Progress))
		return tool.signal, err
	}, pointTool(tool, running, forward)
}

func (s *session) stackConfig(run *execution, seen *observer) stack.Config {
	cfg := s.Stack
	cfg.Proxy.Observers = append(slices.Clip(cfg.Proxy.Observers), seen)
	if run.engine != nil {
		cfg.Routes = []stack.Route{{Listen: s.Listen, Upstream: run.upstream}}
	}
	// What a start says of the flags and of the engine needs saying only once.
	if !run.first {
		cfg.Warnings = nil
	}
	if run.repeated && cfg.LogLevel == "info" {
		cfg.LogLevel = "warn"
	}
	return cfg
}

// finish takes the last records of a run whose proxy has stopped.
func (s *session) finish(run *execution, start time.Time, seen *observer, toolErr error) error {
	seen.flush()
	seen.records.Seal()
	s.tally = seen.tally
	run.failure = toolErr
	if seen.ended == seen.warmUp {
		toolStatus, _ := console.Status(toolErr)
		run.failure = console.Exit(cmp.Or(toolStatus, console.StatusFailed), s.explainNoRequests(seen, toolErr))
	}
	ending := sweep.Run{Value: run.value, Interrupted: run.signal != nil}
	if run.failure != nil {
		ending.Failure = run.failure.Error()
	}
	s.ended = append(s.ended, answer.Run{Run: ending, Records: seen.records, Start: start, IsBaseline: run.baseline})
	return seen.err
}

// pending returns a signal that has come, or nil. A terminal's Ctrl-C can end the tool before we have seen it.
func pending(signals <-chan os.Signal) os.Signal {
	select {
	case sig := <-signals:
		return sig
	default:
		return nil
	}
}

// pointTool gives the tool the stack's addresses. forward is nil without --intercept.
func pointTool(tool *loadTool, running *stack.Stack, forward *interception) error {
	noProxy := inheritedVariable("NO_PROXY")
	if forward != nil {
		tool.setenv(forward.env(running.ForwardAddr)...)
		noProxy = forward.noProxy(noProxy)
	}
	if len(running.Addrs) > 0 {
		host, port, _ := net.SplitHostPort(running.Addrs[0].String())
		ip := net.ParseIP(host)
		if ip == nil {
			return errors.New("--listen must be host:port, for the command to have a URL")
		}
		if ip.IsUnspecified() {
			host = "127.0.0.1"
		}
		tool.pointAt(host, port)
		// An inherited HTTP_PROXY would take the tool's requests to another machine's loopback.
		intercepted := forward != nil && forward.intercepts(host)
		if noProxy != "*" && !intercepted {
			noProxy = strings.TrimPrefix(noProxy+","+host, ",")
		}
	}
	tool.setenv("NO_PROXY="+noProxy, "no_proxy="+noProxy)
	return nil
}

func (s *session) explainNoRequests(seen *observer, toolErr error) error {
	var why string
	switch {
	case seen.warmUp > 0:
		return fmt.Errorf("--skip leaves none of the %d requests: give a shorter time", seen.warmUp)
	case toolErr != nil:
		why = toolErr.Error()
	case len(seen.missed) > 0:
		why = strings.Join(seen.missed, "; ")
	case seen.unmeasured > 0:
		why = fmt.Sprintf("%d were relayed unread, as their paths are not those of a measured API such as /v1/chat/completions", seen.unmeasured)
	case seen.tunnels > 0:
		why = fmt.Sprintf("the command opened %d connections through the proxy, but to other hosts than %s", seen.tunnels, strings.Join(s.Intercept, ", "))
	case len(s.Upstreams) == 0:
		why = "the command may ignore HTTPS_PROXY, or not trust the certificates in SSL_CERT_FILE"
	case HasPlaceholder(s.Command):
		why = "the command was given the proxy's address, but sent nothing to it"
	default:
		why = "put {url} where the command takes the server's address, or have it read OPENAI_BASE_URL, ANTHROPIC_BASE_URL or OLLAMA_HOST"
	}
	return errors.New("no request was measured: " + why)
}
