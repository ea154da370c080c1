package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"time"

	"github.com/rs/zerolog"
)

// Config configures a Proxy. The zero value of each field is its default.
type Config struct {
	// Observers are called in order.
	Observers []Observer
	// Log never receives prompts, output, credentials or query strings. Its writer must not block.
	Log zerolog.Logger

	// Engine names the profile to use. Empty or "auto" recognises it.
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
	// Instance names this proxy in its records.
	Instance string
	// BackendHeader is the response header in which a router names its engine. LiteLLM's and SMG's need no setting.
	BackendHeader string
	// FleetKey makes records hold fingerprints, by which conversations are joined across the proxies that share it.
	// Its holder can confirm a guess at a prompt. It must have at least 16 bytes.
	FleetKey []byte

	// TLS, if set, is spoken on the listeners given to Serve.
	TLS *tls.Config
	// UpstreamCAs verifies https upstreams. Nil means the system's roots.
	UpstreamCAs *x509.CertPool
	// OuterProxy is an http or https proxy through which TCP upstreams are reached.
	OuterProxy *url.URL
	// NoProxy, if set, names by host:port the upstreams that are dialled directly all the same.
	NoProxy func(address string) bool
	// OwnAddrs are the program's other listeners, which are never dialled, like the proxy's own.
	OwnAddrs []net.Addr

	// ConnectTimeout bounds connecting to an upstream, TLS included. The default is 30 s.
	ConnectTimeout time.Duration
	// HeadersTimeout bounds the wait for an upstream's response headers, from when it last took some of the request.
	// The default is no limit. Limits.HeaderTimeout is the client's.
	HeadersTimeout time.Duration
	// SilenceTimeout bounds each wait for more of a response's body. The default is no limit.
	SilenceTimeout time.Duration
	// ClientTimeout bounds each wait for a client to send more of a request's body, or to take more of a response.
	// The default is 2 minutes.
	ClientTimeout time.Duration
	// ForwardedFor adds the client's address to X-Forwarded-For.
	ForwardedFor bool
	// NoRetry turns off the one retry of a request whose reused connection failed at once.
	NoRetry bool
	// Portable uses the socket code of other systems on Linux too. Times then come from the fallback clock.
	Portable bool

	Limits Limits
}

// Limits bounds the proxy's memory. Sizes are in bytes. Only the two for headers can fail a request.
//
// A name in the singular bounds one request, and its plural all requests together. A plural that is left at zero
// grows beyond its default if the singular needs that.
type Limits struct {
	Body          int           // a request body that is held; default 64 MiB
	Bodies        int           // all of those; default 512 MiB
	Event         int           // one event, or a response that is not streamed; default 16 MiB
	Events        int           // all of those; default 128 MiB
	Backlog       int           // waiting for one slow client; default 4 MiB
	Backlogs      int           // waiting for all slow clients; default 256 MiB
	Arrivals      int           // arrivals kept for one request; default 131,072
	Conversations int           // conversations that are remembered; default 10,000
	Header        int           // a request's headers; default 32 KiB
	HeaderTimeout time.Duration // the time that a client has to send them; default 30 s
}

// Forward configures a forward-mode listener.
// A host pattern is a name, an IP address or *.example.com, with :PORT to allow that port only.
type Forward struct {
	// Intercept names the hosts that are decrypted and measured.
	Intercept []string
	// Tunnel names the hosts that are relayed unread. A lone * is every host. All others are refused.
	Tunnel []string
	// CA signs the certificates of intercepted hosts. Without it only plain HTTP can be measured.
	CA *tls.Certificate
	// Credentials is the user:password that clients must send. It is required unless the listener is on loopback.
	Credentials string
}
