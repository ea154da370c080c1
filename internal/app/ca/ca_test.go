package ca

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sign makes a server's certificate as whoever holds the key could, whatever the constraints say.
func sign(authority *tls.Certificate, host string) tls.Certificate {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: authority.Leaf.NotBefore, NotAfter: authority.Leaf.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.Subject.Organization = []string{"test"}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	other := must(New([]string{"unused"})) // for its key
	der := must(x509.CreateCertificate(nil, template, authority.Leaf, other.Leaf.PublicKey, authority.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: other.PrivateKey, Leaf: must(x509.ParseCertificate(der))}
}

func vouchesFor(authority *tls.Certificate, host string) bool {
	roots := x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	_, err := sign(authority, host).Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: authority.Leaf.NotBefore})
	return err == nil
}

func TestConstraints(t *testing.T) {
	for _, c := range []struct{ hosts, good, bad string }{
		{"API.example.com.:443", "api.example.com", "example.com a.api.example.com xapi.example.com example.org 127.0.0.1 ::1"},
		{"*.example.com", "a.example.com a.b.example.com", "example.com aexample.com 10.0.0.1"},
		{"example.com *.example.com", "example.com a.example.com", "example.org"},
		{"example.com a.example.com", "example.com a.example.com", "b.a.example.com"},
		{"a.example.com *.example.com", "a.example.com b.a.example.com", "example.com"},
		{"127.0.0.1:8443", "127.0.0.1", "127.0.0.2 ::1 localhost example.com"},
		{"[::1]:443 localhost", "::1 localhost", "::2 127.0.0.1 example.com"},
		{"::1 [::2]", "::1 ::2", "::3"},
	} {
		authority := must(New(strings.Fields(c.hosts)))
		for host := range strings.FieldsSeq(c.good + " " + c.bad) {
			if want := slices.Contains(strings.Fields(c.good), host); vouchesFor(authority, host) != want {
				t.Errorf("a CA for %s vouches for %s: %v, want %v", c.hosts, host, !want, want)
			}
		}
	}
}

func TestBadHosts(t *testing.T) {
	for _, host := range []string{"", "*", "*.", ".com", "a.*.com", "https://example.com", "example.com/v1", "example.com:https", "a b", "10.0.0.0/8"} {
		if _, err := New([]string{host}); err == nil {
			t.Errorf("%q was accepted", host)
		}
	}
	if _, err := New(nil); err == nil {
		t.Error("a CA for no host was made")
	}
}

func TestSaveNeverOverwrites(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	first := must(New([]string{"example.com"}))
	if err := Save(first, dir); err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(filepath.Join(dir, KeyFile))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key's mode is %v", mode)
	}
	if err := Save(must(New([]string{"example.org"})), dir); err == nil {
		t.Error("a second CA was saved over the first")
	}
	if !must(Load(dir)).Leaf.Equal(first.Leaf) {
		t.Error("Load does not give the first CA")
	}
}

// The stored CA was made by the first release, for reserved names only. Users keep theirs across upgrades.
func TestLoadStored(t *testing.T) {
	authority := must(load("testdata", time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)))
	for host, want := range map[string]bool{"tokwire.invalid": true, "a.tokwire.test": true, "192.0.2.1": true, "example.com": false} {
		if vouchesFor(authority, host) != want {
			t.Errorf("vouches for %s: %v, want %v", host, !want, want)
		}
	}
}

func TestLoadErrors(t *testing.T) {
	authority := must(New([]string{"example.com"}))
	server := sign(authority, "example.com")
	mismatched := *authority
	mismatched.PrivateKey = server.PrivateKey
	stored := func(c *tls.Certificate) string {
		dir := t.TempDir()
		if err := Save(c, dir); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	for want, dir := range map[string]string{
		"holds no CA": t.TempDir(), "is not a CA": stored(&server), "cannot be read": stored(&mismatched), "expired": stored(authority),
	} {
		if _, err := load(dir, time.Now().Add(lifetime+time.Hour)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTrustReplacesEachClientsOwnBundle(t *testing.T) {
	dir := t.TempDir()
	env := must(Trust(must(New([]string{"example.com"})), dir))
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"} {
		if !slices.Contains(env, name+"="+filepath.Join(dir, BundleFile)) {
			t.Errorf("%s is not set in %v", name, env)
		}
	}
}

func TestBundleKeepsWhatWasTrusted(t *testing.T) {
	authority := must(New([]string{"example.com"}))
	company := must(New([]string{"example.org"}))
	dir := t.TempDir()
	if err := Save(company, dir); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NODE_EXTRA_CA_CERTS", filepath.Join(dir, CertFile))
	t.Setenv("CURL_CA_BUNDLE", filepath.Join(dir, KeyFile)) // a key must not be copied
	must(Trust(authority, dir))

	text := must(os.ReadFile(filepath.Join(dir, BundleFile)))
	for _, root := range [][]byte{authority.Certificate[0], company.Certificate[0], systemRoots()[0]} {
		if n := bytes.Count(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})); n != 1 {
			t.Errorf("%s is in the bundle %d times", must(x509.ParseCertificate(root)).Subject, n)
		}
	}
	if bytes.Contains(text, []byte("PRIVATE")) {
		t.Error("the bundle holds a key")
	}
}
