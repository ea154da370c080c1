package ca

import (
	"crypto/tls"
	"encoding/pem"
	"os"
	"path/filepath"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// trustVariables are the variables through which clients are told what to trust.
func trustVariables() []string {
	return []string{
		"SSL_CERT_FILE",       // OpenSSL, Python's ssl and httpx, Go
		"CURL_CA_BUNDLE",      // curl
		"REQUESTS_CA_BUNDLE",  // Python's requests
		"AWS_CA_BUNDLE",       // boto3, where it outranks the one above, and AWS's Go client
		"NODE_EXTRA_CA_CERTS", // Node
	}
}

// Trust writes BundleFile in dir, and returns the NAME=VALUE settings that make clients use it. It writes no key.
//
// Most of the variables replace a client's roots, so beside the CA the bundle holds the system's roots
// and whatever the variables name now.
func Trust(authority *tls.Certificate, dir string) (env []string, err error) {
	path, err := filepath.Abs(filepath.Join(dir, BundleFile))
	if err != nil {
		return nil, err
	}
	roots := append([][]byte{authority.Certificate[0]}, systemRoots()...)
	for _, name := range trustVariables() {
		roots = append(roots, readCertificates(os.Getenv(name))...)
		env = append(env, name+"="+path)
	}
	var text []byte
	seen := map[string]bool{}
	for _, root := range roots {
		if !seen[string(root)] {
			seen[string(root)] = true
			text = append(text, encode(root)...)
		}
	}
	return env, create(path, text, 0o644)
}

// systemRoots reads the system's file, since crypto/x509 does not give its roots back.
func systemRoots() (roots [][]byte) {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", // Debian, Alpine, Arch
		"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora
		"/etc/ssl/ca-bundle.pem",             // SUSE
		"/etc/ssl/cert.pem",                  // macOS, the BSDs
	} {
		if found := readCertificates(path); len(found) > 0 {
			return found
		}
	}
	// Windows has no such file. Mozilla's roots stand in, less those with conditions that PEM cannot carry.
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, root.Certificate)
		}
	}
	return roots
}

func readCertificates(path string) (certificates [][]byte) {
	text, _ := os.ReadFile(path) // a file that cannot be read vouches for nothing
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}
