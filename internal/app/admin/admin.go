// Package admin serves tokwire's own address: metrics, health, the live page and profiling.
package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/exporter-toolkit/web"
	"github.com/rs/zerolog"

	"github.com/tokwire/tokwire/internal/app/aside"
)

// Config says what to serve.
type Config struct {
	Metrics    prometheus.Gatherer
	Page       http.Handler // gets every path that is not one of ours; may be nil
	Jobs       *aside.Jobs  // counts scrapes and questions to the page
	Profiling  bool
	ConfigFile string // TLS and passwords, in the format that Prometheus exporters share
	Log        zerolog.Logger
}

const (
	maxScrapes = 8                // at once. They share the proxy's CPU, and each holds a copy of the metrics.
	stallLimit = 30 * time.Second // the longest that a client may take to send a request, or to take its response
	idleLimit  = 5 * time.Minute  // between requests
)

// Server is the admin address.
type Server struct {
	cfg   Config
	log   *slog.Logger
	ln    net.Listener
	http  http.Server
	ready atomic.Bool
}

// New returns a server for ln, which Close closes. Clients wait until Serve is called, and /readyz is false until SetReady.
func New(ln net.Listener, cfg Config) (*Server, error) {
	if err := web.Validate(cfg.ConfigFile); err != nil {
		return nil, err
	}
	// The toolkit announces the address at info level, and the start-up line has already done that.
	level := max(cfg.Log.GetLevel(), zerolog.WarnLevel)
	s := &Server{cfg: cfg, ln: ln, log: slog.New(zerolog.NewSlogHandler(cfg.Log.Level(level)))}
	s.http.Handler = s.routes()
	s.http.ReadTimeout = stallLimit
	s.http.WriteTimeout = stallLimit // pprof adds the length of a profile to it.
	s.http.HTTP2 = &http.HTTP2Config{WriteByteTimeout: stallLimit}
	s.http.IdleTimeout = idleLimit
	return s, nil
}

// Serve answers requests until Leave or Close.
func (s *Server) Serve() {
	err := web.Serve(s.ln, &s.http, &web.FlagConfig{WebConfigFile: &s.cfg.ConfigFile}, s.log)
	if !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
		s.cfg.Log.Error().Err(err).Msg("the admin address has stopped serving")
	}
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.cfg.Jobs.Handler(promhttp.HandlerFor(s.cfg.Metrics, promhttp.HandlerOpts{
		ErrorLog:            slog.NewLogLogger(s.log.Handler(), slog.LevelError),
		ErrorHandling:       promhttp.ContinueOnError,
		EnableOpenMetrics:   true, // The only text format with exemplars.
		MaxRequestsInFlight: maxScrapes,
	})))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	if s.cfg.Profiling {
		// There is no cmdline route: the command line can hold the outer proxy's password.
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	} else {
		mux.Handle("/debug/", http.NotFoundHandler())
	}
	if s.cfg.Page != nil {
		mux.Handle("/", s.cfg.Jobs.Handler(s.cfg.Page))
	}
	return mux
}

// SetReady sets the answer of /readyz.
func (s *Server) SetReady(ready bool) { s.ready.Store(ready) }

// Leave closes the listener, and each connection once it has no request, so that clients go to another process on the
// same address.
func (s *Server) Leave() {
	_ = s.ln.Close()
	s.http.SetKeepAlivesEnabled(false)
}

// Close stops at once.
func (s *Server) Close() {
	_ = s.http.Close()
	_ = s.ln.Close() // The server may not have taken it over yet.
}
