// Package sim is an inference server with no model: its timing and counts are known, and its bytes are an engine's.
//
// A token is a word, in prompts and in answers. The package shares no code with the proxy, so that each can test
// the other.
package sim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Truth is what a Server really did.
type Truth struct {
	Requests     int // answered in full
	Aborted      int // left by their clients
	PromptTokens int // of requests that reached their first token; cached tokens included
	CachedTokens int
	OutputTokens int
}

// Server is a simulated engine.
type Server struct {
	cfg    Config
	engine engine
	mux    *http.ServeMux
	cache  *prefixCache // nil when off
	pacer  pacer
	ledger *ledger
}

// New checks the configuration and returns a server.
func New(cfg Config) (*Server, error) {
	cfg.setDefaults()
	e, ok := engines()[cfg.Engine]
	if !ok {
		return nil, fmt.Errorf("there is no simulated engine %q: use one of %s", cfg.Engine, strings.Join(Engines(), ", "))
	}
	if err := cfg.check(&e); err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, engine: e, mux: http.NewServeMux(), pacer: newPacer(&cfg)}
	if !cfg.batches() {
		e.metrics.waiting = "" // There is no queue to report.
	}
	s.ledger = newLedger(e.metrics, cfg.Model, s.pacer)
	if cfg.PrefixCache {
		s.cache = newPrefixCache()
	}
	s.mount()
	return s, nil
}

func (s *Server) mount() {
	for path, answer := range s.engine.routes {
		s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { s.exchange(w, r, answer) })
	}
	values := strings.NewReplacer("$MODEL", quote(s.cfg.Model), "$ALWAYS_USAGE", strconv.FormatBool(s.cfg.AlwaysUsage))
	for path, page := range s.engine.pages {
		s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			s.newWire(w).reply(http.StatusOK, values.Replace(page))
		})
	}
	if s.engine.metrics.prefix != "" {
		s.mux.HandleFunc("GET /metrics", s.serveMetrics)
	}
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range s.engine.headers {
		w.Header().Set(name, value)
	}
	if s.engine.pythonHTTP {
		serveHTTP10(w, r, s.mux)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// Routes lists the paths that take a prompt.
func (s *Server) Routes() []string { return slices.Sorted(maps.Keys(s.engine.routes)) }

// Truth returns the totals so far. A request is in them before its client has the end of the response.
func (s *Server) Truth() Truth { return s.ledger.totals() }
