package proxy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/elazarl/goproxy"
	lru "github.com/hashicorp/golang-lru/v2"
)

// leafLife is how long a certificate is used. It is valid for much longer.
const leafLife = 24 * time.Hour

// signer has goproxy sign certificates with the user's CA, and keeps them for a while.
type signer struct {
	sign   func(host string, ctx *goproxy.ProxyCtx) (*tls.Config, error)
	leaves *lru.Cache[string, leaf]
}

type leaf struct {
	cert   *tls.Certificate
	signed time.Time
}

// newSigner fails if a client that trusts the CA would refuse its certificate for any of the hosts.
func newSigner(ca *tls.Certificate, hosts hostPatterns) (*signer, error) {
	if len(ca.Certificate) == 0 {
		return nil, errors.New("the CA has no certificate")
	}
	if bytes.Equal(ca.Certificate[0], goproxy.GoproxyCa.Certificate[0]) {
		return nil, errors.New("the key of goproxy's own CA is public: make a CA with tokwire ca")
	}
	root, err := x509.ParseCertificate(ca.Certificate[0])
	if err != nil {
		return nil, fmt.Errorf("the CA's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(root)
	s := &signer{sign: goproxy.TLSConfigFromCA(ca)}
	s.leaves, _ = lru.New[string, leaf](keptHosts)
	for _, pattern := range hosts {
		host, shown := pattern.host, pattern.host
		if pattern.below {
			host, shown = "any-name."+host, "*."+host
		}
		cert, err := s.certificate(host, time.Now())
		if err == nil {
			_, err = cert.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
		}
		if err != nil {
			return nil, fmt.Errorf("the CA cannot sign for %s: make another with tokwire ca --host %[1]s (%w)", shown, err)
		}
	}
	return s, nil
}

func (s *signer) certificate(host string, now time.Time) (*tls.Certificate, error) {
	if kept, ok := s.leaves.Get(host); ok && now.Sub(kept.signed) < leafLife {
		return kept.cert, nil
	}
	cfg, err := s.sign(net.JoinHostPort(host, "443"), &goproxy.ProxyCtx{Proxy: &goproxy.ProxyHttpServer{Logger: silent{}}})
	if err != nil {
		return nil, err
	}
	s.leaves.Add(host, leaf{&cfg.Certificates[0], now})
	return &cfg.Certificates[0], nil
}

// config serves the tunnel's host, whatever name the client's hello asks for.
func (s *signer) config(host string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		// A ticket would be sealed with a key that only this connection has.
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate(host, time.Now()) },
	}
}
