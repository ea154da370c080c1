// Package serve is "tokwire serve": it runs a stack until a signal stops it.
package serve

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/stack"
)

// Config says what to serve, and how to stop.
type Config struct {
	Stack             stack.Config // Run adds forward mode and TLS to it.
	Forward           Forward
	CertFile, KeyFile string // for https in reverse mode

	DrainDelay   time.Duration // from the first signal until the listeners close
	DrainTimeout time.Duration // from then until open requests are cut off
}

// Run serves until SIGTERM or SIGINT. SIGHUP makes it open its files again.
func Run(con *console.Streams, cfg Config) error {
	forward, err := cfg.Forward.load()
	if err != nil {
		return err
	}
	cfg.Stack.Forward = forward
	cfg.Stack.ForwardListen = cfg.Forward.address()
	cert := &certificate{certFile: cfg.CertFile, keyFile: cfg.KeyFile}
	if cfg.Stack.Proxy.TLS, err = cert.tlsConfig(); err != nil {
		return err
	}

	// Signals are caught from before the first request. Hangups have their own channel, so that they cannot crowd out a stop.
	stop := make(chan os.Signal, 2)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(stop)
	hangup := make(chan os.Signal, 1)
	defer close(hangup)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)

	s, err := stack.Start(con, cfg.Stack)
	if err != nil {
		return err
	}
	logListening(s, &cfg)
	go func() {
		for range hangup {
			reopen(s, cert)
		}
	}()
	<-stop
	return drain(s, &cfg, stop)
}

func logListening(s *stack.Stack, cfg *Config) {
	line := s.Log.Info().Str("version", cfg.Stack.Version)
	if len(s.Addrs) > 0 {
		var addrs []string
		for _, addr := range s.Addrs {
			addrs = append(addrs, addr.String())
		}
		line = line.Strs("listen", addrs).Strs("upstream", s.Upstreams)
	}
	if s.ForwardAddr != nil {
		line = line.Stringer("forward", s.ForwardAddr).Strs("intercept", cfg.Forward.Intercept)
	}
	if s.WebAddr != nil {
		line = line.Stringer("web", s.WebAddr)
	}
	if s.HistoryDir != "" {
		line = line.Str("history", s.HistoryDir)
	}
	if s.Tracing() {
		line = line.Bool("tracing", true)
	}
	line.Msg("listening")
}

// reopen follows the rotation of the certificate and of the records file.
func reopen(s *stack.Stack, cert *certificate) {
	if err := errors.Join(cert.load(), s.ReopenRecords()); err != nil {
		s.Log.Error().Err(err).Msg("cannot reopen a file, so the old one stays in use")
		return
	}
	s.Log.Info().Msg("reopened files")
}

// drain stops the stack after a first signal. A second one ends the waiting, with the status that a shell would give.
func drain(s *stack.Stack, cfg *Config, stop <-chan os.Signal) error {
	s.Drain()
	s.Log.Info().Stringer("timeout", cfg.DrainTimeout).Msg("stopping when open requests have finished; signal again to stop now")
	ctx, hurry := context.WithCancel(context.Background())
	defer hurry()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		select {
		case <-time.After(cfg.DrainDelay):
		case <-ctx.Done():
		}
		ctx, cancel := context.WithTimeout(ctx, cfg.DrainTimeout)
		defer cancel()
		s.Stop(ctx)
	}()
	select {
	case <-stopped:
		return nil
	case second := <-stop:
		hurry()
		select {
		case <-stopped:
		case <-time.After(time.Second):
		}
		return console.Exit(console.SignalStatus(second), nil)
	}
}
