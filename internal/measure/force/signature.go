package force

import (
	"bytes"
	"strings"
)

// Signature says what a client has signed, or given a checksum of. Any change to that would make the request fail.
// Schemes differ in what they cover, and in doubt it counts as covered.
type Signature struct {
	// Present is set if the body and the headers may be covered.
	Present bool
	// CoversHost is set if the signature names the host too.
	CoversHost bool
}

// AddHeader takes one of a request's headers into account.
func (s *Signature) AddHeader(name, value []byte) {
	switch {
	case hasSuffix(name, "authorization"):
		scheme, _, _ := bytes.Cut(value, []byte(" "))
		if isSigningScheme(scheme) {
			s.Present = true
			s.CoversHost = s.CoversHost || namesHost(value) || hasSuffix(scheme, "hawk") // Hawk always does
		}
	case hasSuffix(name, "signature"), hasSuffix(name, "signature-input"), hasSuffix(name, "signature-256"):
		s.Present = true
		s.CoversHost = s.CoversHost || namesHost(value)
	case hasSuffix(name, "digest"), hasSuffix(name, "content-md5"), hasSuffix(name, "content-sha256"):
		s.Present = true
	}
}

// AddQuery takes a request's query into account, which holds the signature of a presigned URL.
func (s *Signature) AddQuery(query string) {
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		switch {
		case hasSuffix([]byte(name), "signature"):
			s.Present = true
		case hasSuffix([]byte(name), "signedheaders"):
			s.CoversHost = s.CoversHost || namesHost([]byte(value))
		}
	}
}

// isSigningScheme knows AWS4-HMAC-SHA256 and its many relatives by their algorithms, and the others by name.
func isSigningScheme(scheme []byte) bool {
	if hasSuffix(scheme, "bearer") || hasSuffix(scheme, "basic") {
		return false
	}
	// Only whole words count: a bare key has no scheme, and its letters could spell anything.
	words := strings.FieldsFunc(strings.ToLower(string(scheme)), func(r rune) bool { return r == '-' || r == '/' })
	for _, word := range words {
		switch word {
		case "hmac", "ecdsa", "rsa", "signature", "digest", "hawk", "oauth", "bce":
			return true
		}
	}
	return false
}

// namesHost reads a list of signed headers, in the form of AWS, of RFC 9421 or of its drafts.
func namesHost(list []byte) bool {
	for _, name := range [...]string{"=host", ";host", "/host", " host", `"host`, "%3Bhost", ":authority", "@authority", "@target-uri"} {
		if bytes.Contains(list, []byte(name)) {
			return true
		}
	}
	return bytes.HasPrefix(list, []byte("host"))
}

// hasSuffix compares the end of text, in any case, with a string in lower case.
func hasSuffix(text []byte, lower string) bool {
	start := len(text) - len(lower)
	return start >= 0 && bytes.EqualFold(text[start:], []byte(lower))
}
