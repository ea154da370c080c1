package admin

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/crypto/bcrypt"

	"github.com/tokwire/tokwire/internal/app/aside"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, cfg Config) (*Server, string) {
	t.Helper()
	cfg.Metrics = prometheus.NewRegistry()
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	cfg.Jobs = new(aside.Jobs)
	s := must(New(ln, cfg))
	go s.Serve()
	t.Cleanup(s.Close)
	return s, ln.Addr().String()
}

func status(client *http.Client, url string) int {
	res, err := client.Get(url)
	if err != nil {
		return 0
	}
	res.Body.Close()
	return res.StatusCode
}

func TestRoutes(t *testing.T) {
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	_, plain := start(t, Config{Page: page})
	s, profiled := start(t, Config{Profiling: true})
	s.SetReady(true)
	for url, want := range map[string]int{
		plain + "/metrics":                200,
		plain + "/healthz":                200,
		plain + "/readyz":                 503,
		plain + "/":                       202,
		plain + "/debug/pprof/heap":       404,
		profiled + "/readyz":              200,
		profiled + "/debug/pprof/heap":    200,
		profiled + "/debug/pprof/cmdline": 404,
	} {
		if got := status(http.DefaultClient, "http://"+url); got != want {
			t.Errorf("%s: got %d, want %d", url, got, want)
		}
	}
}

func TestTLSAndPasswords(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate, and of a client that trusts it
	defer lender.Close()
	path := filepath.Join(t.TempDir(), "web.yml")
	if err := os.WriteFile(path, webConfig(lender.TLS.Certificates[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	_, addr := start(t, Config{ConfigFile: path})
	for prefix, want := range map[string]int{"https://ann:right@": 200, "https://ann:wrong@": 401, "https://": 401, "http://ann:right@": 400} {
		if got := status(lender.Client(), prefix+addr+"/metrics"); got != want {
			t.Errorf("%s: got %d, want %d", prefix, got, want)
		}
	}
}

func webConfig(cert tls.Certificate) []byte {
	return fmt.Appendf(nil, "tls_server_config: {cert: %q, key: %q}\nbasic_auth_users: {ann: %q}\n",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey))}),
		must(bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)))
}
