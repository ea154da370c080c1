package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tokwire/tokwire/internal/app/aside"
)

// pipes is a listener in memory, so that these tests can run on synctest's clock. Its connections have no buffer.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p.conns <- server
	return client, nil
}

// stall sends a request, or part of one, and reads nothing.
func (p *pipes) stall(t *testing.T, request string) net.Conn {
	conn := must(p.dial(t.Context(), "", ""))
	t.Cleanup(func() { conn.Close() })
	io.WriteString(conn, request)
	return conn
}

func (p *pipes) client() *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext:        p.dial,
		DisableCompression: true,
		TLSClientConfig:    &tls.Config{InsecureSkipVerify: true},
		ForceAttemptHTTP2:  true,
		HTTP2:              &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10},
	}}
}

const largeSize = 256 << 10

// startOnPipes serves large metrics and a large page.
func startOnPipes(t *testing.T, configFile string) *pipes {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "large", Help: strings.Repeat("x", largeSize)}))
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write(make([]byte, largeSize)) })
	ln := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	s := must(New(ln, Config{Jobs: new(aside.Jobs), Metrics: registry, Page: page, Profiling: true, ConfigFile: configFile}))
	go s.Serve()
	t.Cleanup(s.Close)
	return ln
}

// inBothProtocols runs a test over plain HTTP/1.1, and over HTTP/2, where a client can stall one response of a connection.
func inBothProtocols(t *testing.T, test func(t *testing.T, client *http.Client, url string)) {
	lender := httptest.NewTLSServer(nil) // of a certificate
	lender.Close()
	path := filepath.Join(t.TempDir(), "web.yml")
	if err := os.WriteFile(path, webConfig(lender.TLS.Certificates[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	for url, configFile := range map[string]string{"http://admin": "", "https://ann:right@admin": path} {
		synctest.Test(t, func(t *testing.T) {
			test(t, startOnPipes(t, configFile).client(), url)
		})
	}
}

func TestScrapersThatNeverReadAreFewAndLoseTheirPlaces(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *http.Client, url string) {
		admitted := 0
		for range 3 * maxScrapes {
			res, err := client.Get(url + "/metrics")
			if err != nil {
				t.Fatal(err)
			}
			defer res.Body.Close()
			if res.StatusCode == http.StatusOK {
				admitted++
			}
		}
		time.Sleep(stallLimit + time.Second)
		if got := status(client, url+"/metrics"); admitted != maxScrapes || got != http.StatusOK {
			t.Errorf("%s: %d were admitted, and a later scrape got %d", url, admitted, got)
		}
	})
}

func TestEveryStallEnds(t *testing.T) {
	get := func(path string) string { return fmt.Sprintf("GET %s HTTP/1.1\r\nHost: a\r\n\r\n", path) }
	for _, request := range []string{
		get("/metrics"), get("/healthz"), get("/"), get("/debug/pprof/"),
		"GET /hea",
		"nonsense\r\n\r\n",
		"POST /debug/pprof/symbol HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			conn := startOnPipes(t, "").stall(t, request)
			time.Sleep(2*stallLimit + time.Second) // one limit for the request, and one for the response
			conn.SetReadDeadline(time.Now().Add(time.Second))
			if n, err := conn.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
				t.Errorf("%q: the connection is still open", request)
			}
		})
	}
}

func TestAProfileMayOutlastTheLimit(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, client *http.Client, url string) {
		if got := status(client, url+"/debug/pprof/heap?seconds=120"); got != http.StatusOK {
			t.Errorf("%s: got %d", url, got)
		}
	})
}
