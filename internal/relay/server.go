// Package relay moves HTTP between clients and engines unchanged, and pushes what it moves into internal/measure.
//
// A request goes through these files, on one goroutine at a time:
//
//	listener.go  accepts the connection, when there are descriptors for it
//	fasthttp.go  has fasthttp read the request's head
//	handle.go    finds the upstream and the API
//	exchange.go  runs the rest: it holds the body (body.go), and has the core drive its attempts
//	attempts.go  sends it (send.go), and waits (wait.go)
//	response.go  takes each read from the engine, has it measured, and writes it to the client
//	park.go      leaves that to a shared loop, while the stream is steady or queued
//	ending.go    says how the request ended, for its record and for an error reply of our own
//
// http2.go makes such a request of each stream of HTTP/2. upgrade.go takes over after a 101, and socket.go reads
// a WebSocket on the side.
package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/upstream"
	"github.com/tokwire/tokwire/internal/wire/buffers"
	"github.com/tokwire/tokwire/internal/wire/sock"
	"github.com/tokwire/tokwire/internal/wire/websocket"
)

// Config configures a Server. It has no defaults: package proxy describes the settings, and fills them in.
type Config struct {
	Core    *measure.Core
	Dialer  *upstream.Dialer
	Sockets *sock.System
	Log     zerolog.Logger
	// TrafficLog takes the lines that traffic can cause, and so limits their rate.
	TrafficLog zerolog.Logger

	MaxBody, MaxBodies      int
	MaxBacklog, MaxBacklogs int
	MaxHead                 int

	HeadTimeout    time.Duration // for a request's head
	ClientTimeout  time.Duration
	HeadersTimeout time.Duration // for a response's head
	SilenceTimeout time.Duration

	ForwardedFor bool
}

// Server serves any number of listeners.
type Server struct {
	cfg      Config
	heads    *headReader
	clients  clientSet
	bodies   *buffers.Store
	backlogs *buffers.Store

	exchanges, inputs, requestHeads, responseHeads sync.Pool

	// alive ends when Shutdown has waited long enough.
	alive    context.Context
	kill     context.CancelFunc
	draining atomic.Bool // responses close their connections
	// serving ends when Shutdown begins.
	serving context.Context
	stop    context.CancelFunc
	// uploads counts the request bodies that are still being sent after their client has had its answer.
	uploads   atomic.Int64
	inflaters websocket.Inflaters

	mu        sync.Mutex
	listeners []net.Listener
	accepting sync.WaitGroup
}

// NewServer returns a server. Shutdown releases it.
func NewServer(cfg Config) *Server {
	s := &Server{cfg: cfg, bodies: buffers.NewStore(cfg.MaxBodies), backlogs: buffers.NewStore(cfg.MaxBacklogs)}
	s.heads = newHeadReader(s)
	s.clients.init(sock.DescriptorLimit() - cfg.Sockets.Loops())
	s.alive, s.kill = context.WithCancel(context.Background())
	s.serving, s.stop = context.WithCancel(context.Background())
	return s
}

func (s *Server) stopping() bool { return s.serving.Err() != nil }

// Serve starts accepting on ln, and speaks TLS there if it is given a configuration. It does not block.
// The server owns ln until Shutdown.
func (s *Server) Serve(ln net.Listener, router Router, secure *tls.Config) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping() {
		return errors.New("the proxy has been shut down")
	}
	if secure != nil {
		secure = offerHTTP1(secure)
	}
	s.listeners = append(s.listeners, ln)
	s.accepting.Go(func() { s.heads.serve(&listener{Listener: ln, server: s, router: router, tls: secure}) })
	return nil
}

// Drain makes every response from now on close its connection.
func (s *Server) Drain() { s.draining.Store(true) }

// Shutdown closes the listeners and waits for open requests. When ctx ends it cuts them off and returns its error.
// Either way, every request has its record by the time it returns.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	s.closeListeners()

	var err error
	pause := 100 * time.Microsecond
	for s.clients.count() > 0 || s.uploads.Load() > 0 {
		if ctx.Err() == nil {
			s.clients.dismissIdle(time.Now().Add(-idleGrace))
		} else {
			cutAny := s.uploads.Load() > 0
			s.kill()
			if s.clients.cutAll() || cutAny {
				err = ctx.Err()
			}
		}
		time.Sleep(pause)
		pause = min(2*pause, 20*time.Millisecond)
	}
	s.kill()
	s.cfg.Core.AwaitRecords()
	return err
}

// closeListeners returns once no more clients can come. A listener's Close may take a moment to hand over
// the connections that wait in it, and those are served.
func (s *Server) closeListeners() {
	s.mu.Lock()
	s.stop()
	listeners := s.listeners
	s.listeners = nil
	s.mu.Unlock()

	var closing sync.WaitGroup
	for _, ln := range listeners {
		closing.Go(func() { _ = ln.Close() })
	}
	closing.Wait()
	s.accepting.Wait()
}

// Idle reports whether no request holds any of the shared budgets. Tests use it to find leaks.
func (s *Server) Idle() bool {
	bodies, _ := s.bodies.Usage()
	backlogs, _ := s.backlogs.Usage()
	return bodies == 0 && backlogs == 0 && s.cfg.Core.Idle()
}

// LogPanic logs a panic that was recovered from on this goroutine.
func LogPanic(log *zerolog.Logger, v any) {
	log.Error().Str("cause", measure.PanicCause(v)).Bytes("stack", debug.Stack()).Msg("recovered from a panic; please report this")
}

// borrow takes a value from a pool, or makes one.
func borrow[T any](pool *sync.Pool) *T {
	if v, ok := pool.Get().(*T); ok {
		return v
	}
	return new(T)
}
