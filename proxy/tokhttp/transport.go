// Package tokhttp measures the LLM requests of a Go program, as an [http.RoundTripper].
//
// It does in process what package proxy does as a server: it forces usage, hides that again from the caller, and
// gives each request's record to observers. Give a [Transport] to an SDK's HTTP client, or to an
// [net/http/httputil.ReverseProxy].
//
// A response is read as it arrives, on a goroutine of its own, so its times do not depend on when the caller reads.
// They are taken after each read and not by the kernel, so every record has the note fallback_clock.
package tokhttp

import (
	"cmp"
	"log"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/measure"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
)

// keptUpstreams is how many hosts a transport remembers the engines of.
const keptUpstreams = 256

// Observer has the methods of proxy.Observer, which describes them. The types of package exporter are observers.
type Observer interface {
	Started(r *accounting.Record)
	Arrived(r *accounting.Record, tokens int)
	Ended(r *accounting.Record)
	Unmeasured(upstream, reason string)
	Retried(upstream, reason string)
}

// Options configures a Transport. The zero value of each field is its default.
type Options struct {
	// Engine names the profile to use. Empty or "auto" recognises each host's engine by its responses.
	Engine string
	// Force is what to ask of the engine: "tokens" (the default), "usage" or "off".
	Force string
	// KeepUsage leaves the usage event in, for a server that is set to send it to everyone.
	KeepUsage bool
	// Labels maps the name of a record's label to the request header that holds its value.
	Labels map[string]string
	// Tags maps the name of a record's tag to its source: a constant, "header:NAME", "body:NAME" for a top-level string
	// of the request, or "client" for the client's address. Unlike labels, tags never reach metrics.
	Tags map[string]string
	// NoConversations turns off following conversations, and finding the causes of cache misses.
	NoConversations bool
	// MaxConversations is how many conversations are remembered. The default is 10,000.
	MaxConversations int

	// Observers are called in order, from many requests at once, and must not block.
	Observers []Observer
	// OnEnd, if set, is called with each finished record, after the observers and under their rules.
	// It has been called by the time that the response's body has given its last read, or has been closed.
	OnEnd func(*accounting.Record)
}

// Transport is an [http.RoundTripper] that measures. It may be used by many goroutines, and needs no closing.
type Transport struct {
	base      http.RoundTripper
	core      *measure.Core
	upstreams *lru.Cache[string, *measure.Upstream]
	limits    limits
	// The budgets that all requests share, in bytes.
	bodies, backlogs *semaphore.Weighted
}

// NewTransport returns a transport that sends requests through base, or through [http.DefaultTransport] if that is nil.
func NewTransport(base http.RoundTripper, o Options) (*Transport, error) {
	return newTransport(base, o, defaultLimits())
}

func newTransport(base http.RoundTripper, o Options, l limits) (*Transport, error) {
	cfg := measure.Config{
		Engine:           o.Engine,
		Force:            o.Force,
		KeepUsage:        o.KeepUsage,
		Labels:           o.Labels,
		Tags:             o.Tags,
		NoConversations:  o.NoConversations,
		MaxConversations: o.MaxConversations,
		Panicked:         logPanic,
	}
	for _, observer := range o.Observers {
		cfg.Observers = append(cfg.Observers, observer)
	}
	if o.OnEnd != nil {
		cfg.Observers = append(cfg.Observers, measure.OnEnd(o.OnEnd))
	}
	core, err := measure.New(cfg)
	if err != nil {
		return nil, err
	}
	if base == nil {
		base = http.DefaultTransport
	}
	t := &Transport{base: base, core: core, limits: l}
	t.upstreams, _ = lru.New[string, *measure.Upstream](keptUpstreams) // it fails only for a size below 1
	t.bodies = semaphore.NewWeighted(l.bodies)
	t.backlogs = semaphore.NewWeighted(l.backlogs)
	return t, nil
}

// logPanic uses the standard logger, as net/http does for a handler's panic.
func logPanic(v any) {
	log.Printf("tokhttp: recovered from a panic in an observer, in measuring or in the base: %s\n%s", measure.PanicCause(v), debug.Stack())
}

// RoundTrip implements [http.RoundTripper]. A request to a route that is not measured goes to the base as it is.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		return t.base.RoundTrip(req)
	}
	upstream := t.upstream(req.URL)
	api, resumed := measure.APIOf(req.Method, req.URL.EscapedPath(), req.URL.RawQuery)
	if api == "" {
		upstream.Unmeasured(measure.UnmeasuredRoute)
		return t.base.RoundTrip(req)
	}
	return t.newExchange(req).roundTrip(upstream, api, resumed)
}

// CloseIdleConnections calls the base's method of that name, if it has one. [http.Client] looks for it.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// upstream returns what the requests to a URL's host share. Its name in records leaves out the scheme's own port.
func (t *Transport) upstream(u *url.URL) *measure.Upstream {
	host := strings.ToLower(u.Hostname())
	defaultPort := endpoint.DefaultPort(u.Scheme == "https")
	address := net.JoinHostPort(host, cmp.Or(u.Port(), defaultPort))
	if known, ok := t.upstreams.Get(address); ok {
		return known
	}
	upstream := t.core.NewUpstream(strings.TrimSuffix(address, ":"+defaultPort), address, host)
	if earlier, ok, _ := t.upstreams.PeekOrAdd(address, upstream); ok {
		return earlier
	}
	return upstream
}
