// Package stack puts a proxy together with its listeners, its log, its exporters and its admin address.
// It is what the commands serve, run and demo have in common.
package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"

	"github.com/tokwire/tokwire/exporter"
	"github.com/tokwire/tokwire/internal/analysis/follow"
	"github.com/tokwire/tokwire/internal/app/admin"
	"github.com/tokwire/tokwire/internal/app/aside"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/listen"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/spool"
	"github.com/tokwire/tokwire/internal/web"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
	"github.com/tokwire/tokwire/internal/wire/sock"
	"github.com/tokwire/tokwire/proxy"
)

// How long a stop waits for an output that may be blocked or dead.
const (
	flushWait   = 3 * time.Second
	hurriedWait = 200 * time.Millisecond
)

// Stack is a proxy that is serving.
type Stack struct {
	Log         zerolog.Logger
	Upstreams   []string   // the name of each route's engine
	Addrs       []net.Addr // where each route listens
	ForwardAddr net.Addr   // nil without forward mode
	WebAddr     net.Addr   // nil without an admin address
	HistoryDir  string     // empty if none is kept

	listeners  listen.Group
	proxy      *proxy.Proxy
	logs       *spool.Writer
	turnstile  sock.Turnstile
	jobs       aside.Jobs
	records    *exporter.Records // nil if it is off, like the next five
	history    *keeper
	traces     *exporter.Traces
	admin      *admin.Server
	live       *web.Live
	follower   *follow.Follower
	loads      loadRatios
	leaving    sync.WaitGroup // the handover of the admin address
	brokenPipe chan os.Signal

	background    context.Context // of the work that goes on beside the proxy
	endBackground context.CancelFunc
}

// Start returns a stack that is ready on all its addresses. If it fails, it leaves nothing running.
func Start(con *console.Streams, cfg Config) (*Stack, error) {
	s := &Stack{listeners: listen.Group{ReusePort: cfg.ReusePort}, brokenPipe: make(chan os.Signal, 1)}
	// Go ends a program whose standard output is a closed pipe. Ignoring the signal would be inherited by children.
	signal.Notify(s.brokenPipe, syscall.SIGPIPE)
	s.background, s.endBackground = context.WithCancel(context.Background())
	s.turnstile = sock.NewTurnstile()
	s.Log, s.logs = newLog(con.Err, cfg.LogLevel)
	if err := s.start(con.Out, &cfg); err != nil {
		if s.proxy != nil {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_ = s.proxy.Shutdown(ctx) // The failure to start is the one to report.
		}
		s.release(flushWait)
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		s.Log.Warn().Msg(warning)
	}
	return s, nil
}

func (s *Stack) start(stdout io.Writer, cfg *Config) error {
	for _, route := range cfg.Routes {
		engine, err := endpoint.Parse(route.Upstream)
		if err != nil {
			return fmt.Errorf("--upstream: %w", err)
		}
		s.Upstreams = append(s.Upstreams, engine.Name)
	}
	exporters, err := s.startExporters(stdout, cfg)
	if err != nil {
		return err
	}
	cfg.Proxy.Log = s.Log
	cfg.Proxy.Observers = slices.Concat(exporters, cfg.Proxy.Observers)
	if s.WebAddr != nil {
		cfg.Proxy.OwnAddrs = []net.Addr{s.WebAddr}
	}
	if s.proxy, err = proxy.New(cfg.Proxy); err != nil {
		return err
	}
	if err := s.serve(cfg); err != nil {
		return err
	}
	// This comes last so that a process that is taking over never answers "not ready" on an address that is.
	if s.admin != nil {
		s.admin.SetReady(true)
		go s.admin.Serve()
		go s.followCauses()
		go s.live.SumUp(s.background, s.jobs.Do)
	}
	return nil
}

// startExporters returns the exporters in the order in which they must see a record.
func (s *Stack) startExporters(stdout io.Writer, cfg *Config) ([]proxy.Observer, error) {
	var exporters []proxy.Observer
	s.traces = startTraces(s.Log, cfg.Version)
	if s.traces != nil {
		exporters = append(exporters, s.traces) // first, since it gives records their trace id
	}
	if cfg.Records != "" {
		if err := s.startRecords(stdout, cfg); err != nil {
			return nil, err
		}
		exporters = append(exporters, s.records)
	}
	if cfg.History.On || cfg.Web.Listen != "" {
		if err := s.startHistory(cfg); err != nil {
			return nil, err
		}
		exporters = append(exporters, s.history)
	}
	// Without the admin address, nobody could read the metrics or the live page.
	if cfg.Web.Listen != "" {
		registry, metrics, err := s.newMetrics(cfg)
		if err != nil {
			return nil, err
		}
		if err := s.bindAdmin(cfg.Web, registry); err != nil {
			return nil, err
		}
		// A request that has just ended must be with the follower before the page stops listing it as open.
		s.follower = newFollower(metrics, s.turnstile.GiveWay)
		exporters = append(exporters, metrics, proxy.OnEnd(s.follower.Ended), s.live)
	}
	audit := &auditWarner{log: s.Log}
	return append(exporters, proxy.OnEnd(audit.warn)), nil
}

func (s *Stack) startRecords(stdout io.Writer, cfg *Config) error {
	opts := exporter.RecordsOptions{Arrivals: cfg.Arrivals, Log: s.Log}
	if cfg.Records == "-" {
		opts.Writer = stdout
		opts.Text = console.IsTerminal(stdout)
	} else {
		opts.Path = cfg.Records
	}
	records, err := exporter.NewRecords(opts)
	if err != nil {
		return fmt.Errorf("--records: %w: name a file that can be written, or - for standard output", err)
	}
	s.records = records
	return nil
}

func (s *Stack) newMetrics(cfg *Config) (*prometheus.Registry, *exporter.Metrics, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), pageInfo(cfg.Web.ExternalURL), &s.loads)
	opts := exporter.MetricsOptions{
		Labels:       slices.Sorted(maps.Keys(cfg.Proxy.Labels)),
		MaxLabelSets: cfg.Web.MaxLabelSets,
		Upstreams:    s.Upstreams,
		Version:      cfg.Version,
	}
	opts.RecordsDropped = func() uint64 { return s.RecordsDropped() + s.history.Dropped() }
	metrics, err := exporter.NewMetrics(registry, opts)
	if err != nil {
		return nil, nil, fmt.Errorf("--label: %w", err)
	}
	return registry, metrics, nil
}

func (s *Stack) bindAdmin(cfg Web, metrics prometheus.Gatherer) error {
	ln, err := s.listeners.Listen("--web.listen-address", cfg.Listen)
	if err != nil {
		return err
	}
	s.WebAddr = ln.Addr()
	s.live = web.NewLive(s.history.writer.Archive())
	records := http.NewServeMux()
	records.Handle("/", s.live)
	records.Handle("GET "+history.Route, s.history.writer.Archive().Handler())
	var page http.Handler = records
	if tcp, ok := ln.Addr().(*net.TCPAddr); ok && tcp.IP.IsLoopback() {
		page = web.OnlyLoopback(records, cfg.ExternalURL)
	}
	s.admin, err = admin.New(ln, admin.Config{
		Metrics: metrics, Page: page, Jobs: &s.jobs, Profiling: cfg.Profiling, ConfigFile: cfg.ConfigFile, Log: s.Log,
	})
	if err != nil {
		oneLine := strings.Join(strings.Fields(err.Error()), " ")
		return errors.New("--web.config.file: " + oneLine)
	}
	return nil
}

// serve starts reverse mode last, because it probes the engines and logs what it finds. A start that fails on a busy
// address has then said nothing else.
func (s *Stack) serve(cfg *Config) error {
	var listeners []net.Listener
	for _, route := range cfg.Routes {
		ln, err := s.listeners.Listen("--listen", route.Listen)
		if err != nil {
			return err
		}
		listeners = append(listeners, ln)
		s.Addrs = append(s.Addrs, ln.Addr())
	}
	if cfg.Forward != nil {
		ln, err := s.listeners.Listen("--forward-listen", cfg.ForwardListen)
		if err != nil {
			return err
		}
		if err := s.proxy.ServeForward(ln, *cfg.Forward); err != nil {
			return err
		}
		s.ForwardAddr = ln.Addr()
	}
	for i, ln := range listeners {
		if err := s.proxy.Serve(ln, cfg.Routes[i].Upstream); err != nil {
			return err
		}
	}
	if s.live != nil && len(s.Addrs) > 0 {
		scheme := "http://"
		if cfg.Proxy.TLS != nil {
			scheme = "https://"
		}
		s.live.Announce(scheme + s.Addrs[0].String())
	}
	return nil
}

// Tracing reports whether spans are being sent.
func (s *Stack) Tracing() bool { return s.traces != nil }

// ReopenRecords opens the records file again, after a rotation.
func (s *Stack) ReopenRecords() error {
	if s.records == nil {
		return nil
	}
	return s.records.Reopen()
}

// RecordsDropped is the number of records that could not be written. It is final once the stack has stopped.
func (s *Stack) RecordsDropped() uint64 {
	if s.records == nil {
		return 0
	}
	return s.records.Dropped()
}

// Drain asks clients to go elsewhere, and goes on serving those that come. Responses close their connections, and
// /readyz turns false.
//
// An admin address that is shared is left to the other process instead. That process is ready, and its metrics would
// otherwise alternate with ours from one scrape to the next.
func (s *Stack) Drain() {
	s.proxy.Drain()
	switch {
	case s.admin == nil:
	case s.listeners.ReusePort:
		s.leaving.Go(s.admin.Leave)
	default:
		s.admin.SetReady(false)
	}
}

// Stop drains, lets open requests finish until ctx ends, and then writes what is waiting. A request that is cut off has
// a record that says so. A cancelled ctx, unlike one that timed out, also shortens the wait for the outputs.
func (s *Stack) Stop(ctx context.Context) {
	s.Drain()
	if err := s.proxy.Shutdown(ctx); err != nil {
		s.Log.Warn().Msg("open requests were cut off")
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		s.release(hurriedWait)
	} else {
		s.release(flushWait)
	}
}

// StopWithin is Stop with a time limit.
func (s *Stack) StopWithin(limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	s.Stop(ctx)
}

// release closes all but the proxy. Each output gets its own wait, so that a blocked one does not cost the others theirs.
func (s *Stack) release(wait time.Duration) {
	flush := func(closeOutput func(context.Context) error) {
		ctx, cancel := context.WithTimeout(context.Background(), wait)
		defer cancel()
		_ = closeOutput(ctx) // Each output counts or logs its own losses.
	}
	s.endBackground()
	if s.records != nil {
		flush(s.records.Close)
		if n := s.records.Dropped(); n > 0 {
			s.Log.Warn().Uint64("records", n).Msg("some records were dropped")
		}
	}
	if s.history != nil {
		flush(s.history.Close)
		flush(s.finishUpload)
	}
	if s.traces != nil {
		flush(s.traces.Close)
	}
	if s.admin != nil {
		s.leaving.Wait()
		s.admin.Close()
	}
	s.listeners.Close()
	s.turnstile.Close()
	flush(s.logs.Close)
	signal.Stop(s.brokenPipe)
}
