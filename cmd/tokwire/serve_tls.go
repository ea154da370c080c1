package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
)

// listenerTLS is the certificate of reverse mode's listeners, which can be replaced while they serve.
type listenerTLS struct {
	Cert string `name:"tls-cert" placeholder:"FILE" help:"Serve https on --listen with this PEM certificate chain. SIGHUP reads it again."`
	Key  string `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM key."`

	current atomic.Pointer[tls.Certificate]
}

// config returns nil if TLS was not asked for.
func (t *listenerTLS) config() (*tls.Config, error) {
	if (t.Cert == "") != (t.Key == "") {
		return nil, errors.New("--tls-cert and --tls-key go together: give both")
	}
	if err := t.load(); err != nil || t.Cert == "" {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return t.current.Load(), nil },
	}, nil
}

func (t *listenerTLS) load() error {
	if t.Cert == "" {
		return nil
	}
	cert, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	t.current.Store(&cert)
	return nil
}
