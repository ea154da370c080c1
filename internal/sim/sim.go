// Package sim is an inference server with no model: its timing and counts are known, and its bytes are an engine's.
//
// A token is a word, in prompts and in answers. The package shares no code with the proxy, so that each can test
// the other.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The faults. Each falsifies the engine's own timings, and leaves the tokens on the wire as they are.
const (
	LastStep    = "last-step"    // an answer that ends in stop claims its last step as the whole decode time
	LastSegment = "last-segment" // every answer is made in two segments, and claims only the second
	WrongUnits  = "wrong-units"  // times are a thousand times too small
)

// Faults lists the values of Config.Fault.
func Faults() []string { return []string{LastStep, LastSegment, WrongUnits} }

// Engines lists the values of Config.Engine.
func Engines() []string { return slices.Sorted(maps.Keys(engines())) }

// Config describes a simulated engine. The zero value is a vLLM that answers with no delay.
type Config struct {
	Engine string // one of Engines; default vllm
	Model  string // the name that it lists; default sim. A request may name any model.

	TTFT    time.Duration // from the end of the request to the first token
	Prefill time.Duration // added to TTFT for each prompt token that is not cached
	Pace    time.Duration // from one step to the next

	// Tokens is the length of an answer that is left to end by itself, with stop; default 256.
	// A prompt that holds #stop gets 11. A token limit up to that length ends the answer with length.
	Tokens int
	// TokensPerStep is the size of each step but the first, which always gives one token; default 1.
	TokensPerStep int
	// Hidden is the number of first steps whose text a parser swallows. Raw completion routes have no parser.
	Hidden int

	PrefixCache bool   // cache prompts and answers in blocks of 16 tokens, and report the hits
	AlwaysUsage bool   // the server flag of vLLM and SGLang that sends usage unasked
	Fault       string // one of Faults, or empty for an honest engine
}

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
	ledger *ledger
}

// New checks the configuration and returns a server.
func New(cfg Config) (*Server, error) {
	cfg.Engine, cfg.Model = cmp.Or(cfg.Engine, "vllm"), cmp.Or(cfg.Model, "sim")
	cfg.Tokens, cfg.TokensPerStep = cmp.Or(cfg.Tokens, 256), cmp.Or(cfg.TokensPerStep, 1)
	e, ok := engines()[cfg.Engine]
	switch {
	case !ok:
		return nil, fmt.Errorf("there is no simulated engine %q: use one of %s", cfg.Engine, strings.Join(Engines(), ", "))
	case min(cfg.TTFT, cfg.Prefill, cfg.Pace) < 0 || min(cfg.Tokens, cfg.TokensPerStep, cfg.Hidden) < 0:
		return nil, errors.New("the simulator's times and counts cannot be negative")
	case cfg.Fault != "" && !slices.Contains(Faults(), cfg.Fault):
		return nil, fmt.Errorf("there is no fault %q: use one of %s", cfg.Fault, strings.Join(Faults(), ", "))
	case cfg.Fault != "" && !e.claims:
		return nil, fmt.Errorf("%s reports no timings for a fault to falsify: use one of %s",
			cfg.Engine, enginesThat(func(e engine) bool { return e.claims }))
	case cfg.AlwaysUsage && !e.usageFlag:
		return nil, fmt.Errorf("%s has no flag that sends usage unasked: use one of %s",
			cfg.Engine, enginesThat(func(e engine) bool { return e.usageFlag }))
	}
	s := &Server{cfg: cfg, engine: e, mux: http.NewServeMux(), ledger: newLedger(e.metrics, cfg.Model)}
	if cfg.PrefixCache {
		s.cache = newPrefixCache()
	}
	s.mount()
	return s, nil
}

func enginesThat(have func(engine) bool) string {
	all := engines()
	return strings.Join(slices.DeleteFunc(Engines(), func(name string) bool { return !have(all[name]) }), ", ")
}

func (s *Server) mount() {
	for path, answer := range s.engine.routes {
		s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { s.exchange(w, r, answer) })
	}
	for path, page := range s.engine.pages {
		s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			s.newWire(w).reply(http.StatusOK, strings.ReplaceAll(page, "$MODEL", quote(s.cfg.Model)))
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
	s.mux.ServeHTTP(w, r)
}

// Routes lists the paths that take a prompt.
func (s *Server) Routes() []string { return slices.Sorted(maps.Keys(s.engine.routes)) }

// Truth returns the totals so far. A request is in them before its client has the end of the response.
func (s *Server) Truth() Truth { return s.ledger.totals() }
