package run

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis/reconcile"
	"github.com/tokwire/tokwire/proxy"
)

func TestEngineMetricsAreFound(t *testing.T) {
	for _, c := range []struct{ given, served string }{
		{"http://HOST/v1/metrics", "/v1/metrics"},
		{"http://HOST/metrics?model=org/m:Q4&autoload=false", "/metrics?model=org/m:Q4&autoload=false"},
		{"HOST?model=my model", "/metrics?model=my%20model"},
		{"HOST/prometheus/a%2Fb/", "/prometheus/a%2Fb/"},
		{"name=http://HOST/stats", "/stats"},

		// The path is a base, as in --upstream.
		{"HOST", "/metrics"},
		{"http://HOST/", "/metrics"},
		{"http://HOST/v1", "/metrics"},
		{"http://HOST/v1/metrics", "/metrics"},
		{"http://HOST/metrics/", "/metrics"},
		{"http://HOST/llm/v1/", "/llm/metrics"},
		{"http://HOST/empty", "/empty/metrics"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.RequestURI {
			case c.served:
				fmt.Fprintln(w, "vllm:generation_tokens_total 1")
			case "/empty":
			default:
				http.NotFound(w, r)
			}
		}))
		counters, err := newEngineCounters(strings.Replace(c.given, "HOST", server.Listener.Addr().String(), 1), nil, &proxy.Config{})
		if err != nil {
			t.Fatal(err)
		}
		counters.start()
		if r := counters.compare(&reconcile.Tally{}); r.Engine != "vllm" {
			t.Errorf("%s did not lead to %s: %v", c.given, c.served, r.Caveats)
		}
		server.Close()
	}
}

func TestEngineMetricsOnASocket(t *testing.T) {
	server, urls, err := parseMetricsSpec("unix:///run/llm.sock/metrics?model=m")
	if got := fmt.Sprint(server.Address, urls, err); got != "/run/llm.sock[http://localhost/metrics?model=m] <nil>" {
		t.Error(got)
	}
}

// No path or query leads to another server than the one that was named.
func FuzzParseMetricsSpec(f *testing.F) {
	for _, seed := range []string{"a.invalid/v1/metrics?model=m", "n=https://a.invalid//b.invalid/../%2F", "unix:/a?b", "[::1]:1/x://y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		server, urls, _ := parseMetricsSpec(spec)
		for _, address := range urls {
			if u, err := url.Parse(address); err == nil && u.Host != server.Host {
				t.Errorf("%q gives %s, which is not on %s", spec, address, server.Host)
			}
		}
	})
}
