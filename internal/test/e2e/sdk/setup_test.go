// Package sdk_test runs Google's, AWS's and OpenAI's own clients through tokwire, against mocks on loopback.
// The clients get made-up credentials and an HTTP client of ours, so they never look for either elsewhere.
package sdk_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/app/ca"
	"github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/proxy"
	"github.com/tokwire/tokwire/proxy/tokhttp"
)

const patience = time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig is a mock provider, and a way to reach it through tokwire.
type rig struct {
	t      *testing.T
	mock   *httptest.Server
	url    string // the client's base URL
	client *http.Client

	// These are for a client in another process.
	proxyURL string
	root     []byte // the CA of forward mode

	records chan *accounting.Record
	shown   chan struct{} // the client has had an event
}

func newRig(t *testing.T, handle func(*rig, http.ResponseWriter, *http.Request)) *rig {
	g := &rig{t: t, records: make(chan *accounting.Record, 16), shown: make(chan struct{}, 16)}
	g.mock = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r) // tokwire's probe
			return
		}
		handle(g, w, r)
	}))
	t.Cleanup(g.mock.Close)
	return g
}

// eachWay runs a test once for each way of putting tokwire between a client and its provider.
func eachWay(t *testing.T, handle func(*rig, http.ResponseWriter, *http.Request), test func(*testing.T, *rig)) {
	for name, connect := range map[string]func(*rig){
		"endpoint override": (*rig).overrideEndpoint,
		"forward mode":      (*rig).intercept,
		"tokhttp":           (*rig).useTokhttp,
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, handle)
			connect(g)
			test(t, g)
		})
	}
}

func (g *rig) overrideEndpoint() { g.serve(g.mock.URL) }

func (g *rig) serve(upstream string) {
	p, ln := g.newProxy()
	if err := p.Serve(ln, upstream); err != nil {
		g.t.Fatal(err)
	}
	g.url = "http://" + ln.Addr().String()
	g.client = &http.Client{Transport: g.transport(g.mock.Certificate())}
}

func (g *rig) intercept() {
	hosts := []string{g.mock.Listener.Addr().String()}
	authority := must(ca.New(hosts))
	p, ln := g.newProxy()
	if err := p.ServeForward(ln, proxy.Forward{Intercept: hosts, CA: authority}); err != nil {
		g.t.Fatal(err)
	}
	// Go ignores HTTPS_PROXY for loopback servers, so the transport is told.
	transport := g.transport(authority.Leaf)
	g.root = authority.Leaf.Raw
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: ln.Addr().String()})
	g.url = g.mock.URL
	g.client = &http.Client{Transport: transport}
}

func (g *rig) useTokhttp() {
	g.url = g.mock.URL
	g.client = &http.Client{Transport: must(tokhttp.NewTransport(g.transport(g.mock.Certificate()), tokhttp.Options{OnEnd: g.add}))}
}

func (g *rig) add(r *accounting.Record) { g.records <- r }

func (g *rig) newProxy() (*proxy.Proxy, net.Listener) {
	p := must(proxy.New(proxy.Config{UpstreamCAs: pool(g.mock.Certificate()), Observers: []proxy.Observer{proxy.OnEnd(g.add)}}))
	g.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(g.t.Context()), patience)
		defer cancel()
		if err := p.Shutdown(ctx); err != nil {
			g.t.Errorf("shutting down: %v", err)
		}
	})
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	g.proxyURL = "http://" + ln.Addr().String()
	return p, ln
}

// transport offers HTTP/2, as the clients' own do, and dials nothing but loopback.
func (g *rig) transport(root *x509.Certificate) *http.Transport {
	transport := &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: pool(root)},
		ForceAttemptHTTP2: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
				return nil, fmt.Errorf("%s is not on loopback", address)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	g.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

func pool(root *x509.Certificate) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(root)
	return roots
}

// stream sends no event until the client has shown the one before, so a buffer on the way fails the test.
func (g *rig) stream(w http.ResponseWriter, contentType string, events ...string) {
	w.Header().Set("Content-Type", contentType)
	for i, event := range events {
		if i > 0 {
			select {
			case <-g.shown:
			case <-time.After(patience):
				g.t.Errorf("event %d was held up", i)
				return
			}
		}
		io.WriteString(w, event)
		http.NewResponseController(w).Flush()
	}
}

// show tells the mock that the client has had an event.
func (g *rig) show() { g.shown <- struct{}{} }

func (g *rig) record() *accounting.Record {
	g.t.Helper()
	select {
	case r := <-g.records:
		return r
	case <-time.After(patience):
		g.t.Fatal("no record came")
		return nil
	}
}

// expect checks the next record, which ends a request.
func (g *rig) expect(want string) {
	g.t.Helper()
	r := g.record()
	if err := script.Match(r, want+" forced=off -parse_error", script.Slack{}); err != nil {
		g.t.Error(err)
	}
	if r.Stream && r.Status == http.StatusOK && r.TTFTMs == nil {
		g.t.Errorf("the stream has no TTFT: %+v", r)
	}
	for len(g.shown) > 0 {
		<-g.shown
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %v, want %v", what, got, want)
	}
}

// hangUp is a provider that closes the connection with no answer, so that tokwire must give its own.
func hangUp(*rig, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
