//go:build unix

package fleet

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/crypto/bcrypt"

	"github.com/tokwire/tokwire/internal/app/s3"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

const bucketAddress = "s3://" + enginetest.Bucket + "/fleet"

// startStore also points this process at it.
func startStore(t testing.TB) (*enginetest.Engine, history.Bucket) {
	store := enginetest.SeaweedFS(t)
	for _, variable := range enginetest.S3Env(store.Addr) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	bucket, err := s3.Open(bucketAddress)
	servetest.Check(t, err)
	return store, bucket
}

func recordsIn(pattern string) (n int) {
	files, _ := filepath.Glob(pattern)
	for _, file := range files {
		text, _ := os.ReadFile(file) // It may just have been closed.
		n += strings.Count(string(text), "\n")
	}
	return n
}

func TestHistoryOutlivesItsSidecars(t *testing.T) {
	const each = 100 // requests to a sidecar in each half
	store, bucket := startStore(t)
	g := newRig(t)
	var sidecars []*servetest.Server
	for i := range 3 {
		// This size makes pieces of about 50 records.
		sidecars = append(sidecars, g.serve(servetest.Sim(t, sim.Config{}),
			"--instance", fmt.Sprint("pod-", i), "--history-upload", bucketAddress, "--history-size", "512KiB"))
	}
	killed, stopped, running := sidecars[0], sidecars[1], sidecars[2]
	ask := func() {
		for _, s := range sidecars {
			for range each {
				s.Ask(t, "hi", 3)
			}
		}
	}
	ask()
	servetest.Check(t, syscall.Kill(store.PID, syscall.SIGSTOP))
	downSince := time.Now()
	ask() // They end while the store is stopped, so they have not waited for it.
	if *full {
		time.Sleep(time.Minute - time.Since(downSince))
		killed.WaitLog(t, "history cannot be uploaded")
	}
	servetest.Check(t, syscall.Kill(store.PID, syscall.SIGCONT))
	t.Logf("the store was down for %s", time.Since(downSince))

	inBucket := func(instance string) int {
		out, _, _ := g.try("report", bucketAddress, "--format", "json", "--where", "instance="+instance)
		return int(gjson.Get(out, "requests").Int())
	}
	var lost int
	servetest.Eventually(t, "the upload to catch up", func() bool {
		open, _ := filepath.Glob(killed.History + "/open_*")
		lost = recordsIn(killed.History + "/open_*")
		return len(open) == 1 && inBucket("pod-0")+lost == 2*each
	})
	killed.Signal(t, syscall.SIGKILL)
	killed.Wait(t)
	g.stop(stopped)
	report := gjson.Parse(g.run("report", "--format", "json", "--by", "instance", bucketAddress, "http://"+killed.Web, "http://"+running.Web))
	t.Logf("the killed sidecar's open piece had %d of its %d records", lost, 2*each)
	if got, want := report.Get("groups.#.requests").Raw, fmt.Sprintf("[%d,%d,%d]", 2*each-lost, 2*each, 2*each); got != want || lost >= each {
		t.Errorf("the instances have %s requests, want %s", got, want)
	}
	if got := report.Get("missing_sources.#.source").Raw; got != `["http://`+killed.Web+`"]` {
		t.Errorf("the missing sources are %s", got)
	}
	g.stop(running)
	queryCopy(t, bucket, fmt.Sprintf("pod-0,%d pod-1,%d pod-2,%d", 2*each-lost, 2*each, 2*each))
}

// queryCopy runs the manual's query on a copy of the bucket, and checks the first two columns.
func queryCopy(t *testing.T, bucket history.Bucket, want string) {
	dir := t.TempDir()
	servetest.Check(t, bucket.List(t.Context(), func(name string, _ int64) {
		object, err := bucket.Get(t.Context(), name)
		servetest.Check(t, err)
		defer object.Close()
		data, err := io.ReadAll(object)
		servetest.Check(t, err)
		servetest.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}))
	manual, err := os.ReadFile(filepath.Join(enginetest.Root(), "docs", "production.md"))
	servetest.Check(t, err)
	query := regexp.MustCompile("(?s)```sql\n(.*?s3://.*?)```").FindSubmatch(manual)
	if query == nil {
		t.Fatal("the manual has no query")
	}
	local := regexp.MustCompile(`s3://[^*]*`).ReplaceAllLiteralString(string(query[1]), dir+"/")
	cmd := exec.CommandContext(t.Context(), enginetest.Tool(t, "duckdb"), "-csv", "-noheader", "-c", "SET autoinstall_known_extensions = false; "+local)
	out, err := cmd.CombinedOutput()
	got := regexp.MustCompile(`(?m)^[^,\n]+,\d+`).FindAllString(string(out), -1)
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("DuckDB gave %v: %s, want %s", err, out, want)
	}
}

func TestSourceWithPasswordAndTLS(t *testing.T) {
	g := newRig(t)
	cert, key := certificate(g)
	g.env = append(g.env, "SSL_CERT_FILE="+cert)
	config := fmt.Sprintf("tls_server_config: {cert_file: %q, key_file: %q}\nbasic_auth_users: {ann: %q}\n", cert, key, hashed(t, "open-sesame"))
	s := g.serve(servetest.Sim(t, sim.Config{}), "--web.config.file", g.file(config))
	s.Ask(t, "hi", 3)
	servetest.Eventually(t, "the record", func() bool {
		out, _, _ := g.try("report", "--format", "json", "https://ann:open-sesame@"+s.Web)
		return gjson.Get(out, "requests").Int() == 1
	})
	if _, message, err := g.try("report", "https://ann:guess@"+s.Web); err == nil || !strings.Contains(message, "password") || strings.Contains(message, "guess") {
		t.Errorf("a wrong password gave %v: %s", err, message)
	}
}

// certificate returns the files of one for 127.0.0.1.
func certificate(g *rig) (cert, key string) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	servetest.Check(g, err)
	encode := func(kind string, der []byte) string {
		return g.file(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return encode("CERTIFICATE", server.Certificate().Raw), encode("PRIVATE KEY", der)
}

func hashed(t *testing.T, password string) []byte {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	servetest.Check(t, err)
	return hash
}

func TestPublicPackagesDoNotLinkAWS(t *testing.T) {
	linked, err := enginetest.Go(t.Context(), "list", "-deps", "./proxy/...", "./exporter", "./accounting", "./sseparse").Output()
	if err != nil || !strings.Contains(string(linked), "fasthttp") || strings.Contains(string(linked), "github.com/aws/") {
		t.Errorf("%v: %s", err, linked)
	}
}
