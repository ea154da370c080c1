//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"

	"github.com/tokwire/tokwire/internal/app/ca"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/proxy/tokhttp"
)

const (
	direct     = "direct"
	tokwire    = "tokwire"
	nginx      = "nginx"
	haproxy    = "haproxy"
	caddy      = "caddy"
	stdlib     = "httputil"
	inProcess  = "tokhttp" // httputil, with tokwire's transport
	otherBuild = "other"   // of tokwire
)

func (o options) yardstick() string {
	if o.Against != "" {
		return otherBuild
	}
	return nginx
}

func (s *subject) isTokwire() bool { return s.name == tokwire || s.name == otherBuild }

// Each peer is set up as its manual advises for streams: kept-alive upstream connections and no buffering.
// The arguments are the address to listen on, the upstream, a working folder, and for nginx its access log, its
// protocol, its headers, the upstream's scheme and the certificate.
const (
	// nginx runs with no master process, so that one process does all the work that is measured.
	nginxConfig = `
daemon off;
master_process off;
pid %[3]s/nginx.pid;
events { worker_connections 12000; }
http {
	log_format json escape=json '{"time":"$time_iso8601","remote_addr":"$remote_addr","request_id":"$http_x_request_id",'
		'"method":"$request_method","uri":"$request_uri","protocol":"$server_protocol","host":"$host","status":$status,'
		'"request_length":$request_length,"bytes_sent":$bytes_sent,"request_time":$request_time,"user_agent":"$http_user_agent",'
		'"upstream_addr":"$upstream_addr","upstream_status":"$upstream_status","upstream_connect_time":"$upstream_connect_time",'
		'"upstream_header_time":"$upstream_header_time","upstream_response_time":"$upstream_response_time"}';
	access_log %[4]s;
	client_body_temp_path %[3]s; proxy_temp_path %[3]s; fastcgi_temp_path %[3]s; uwsgi_temp_path %[3]s; scgi_temp_path %[3]s;
	client_max_body_size 0;
	client_body_buffer_size 64k;
	keepalive_requests 100000000;
	upstream engine { server %[2]s; keepalive 1024; keepalive_requests 100000000; }
	server {
		listen %[1]s backlog=4096 %[5]s;
		ssl_certificate %[8]s; ssl_certificate_key %[8]s; ssl_protocols TLSv1.3; proxy_ssl_protocols TLSv1.3;
		location / {
			proxy_pass %[7]s://engine;
			proxy_http_version 1.1;
			%[6]s
			proxy_buffering off;
			proxy_request_buffering off;
		}
	}
}
`
	haproxyConfig = `
global
	maxconn 5500
listen relay
	mode http
	bind %[1]s
	option http-no-delay
	http-reuse always
	timeout connect 10s
	timeout client 5m
	timeout server 5m
	server engine %[2]s
`
	caddyConfig = `{
	"admin": {"disabled": true, "config": {"persist": false}},
	"storage": {"module": "file_system", "root": "%[3]s"},
	"apps": {"http": {"servers": {"relay": {
		"listen": ["%[1]s"],
		"automatic_https": {"disable": true},
		"routes": [{"handle": [{
			"handler": "reverse_proxy",
			"upstreams": [{"dial": "%[2]s"}],
			"transport": {"protocol": "http", "compression": false, "keep_alive": {"max_idle_conns_per_host": 1024}}
		}]}]
	}}}}
}`
)

func serveHTTPUtil(name, listen, upstream string) (err error) {
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream})
	relay.Transport = &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	if name == inProcess {
		if relay.Transport, err = tokhttp.NewTransport(relay.Transport, tokhttp.Options{}); err != nil {
			return err
		}
	}
	return http.ListenAndServe(listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Without this, an answer that starts at once can close the request's body under the transport, which cuts the stream.
		_ = http.NewResponseController(w).EnableFullDuplex()
		relay.ServeHTTP(w, r)
	}))
}

func (b *bench) program(name string) (string, error) {
	switch name {
	case tokwire:
		return b.Tokwire, nil
	case otherBuild:
		return b.Against, nil
	case stdlib, inProcess:
		return os.Executable()
	}
	return enginetest.Find(name)
}

// arguments returns a contender's arguments, and writes the files that they name.
func (s *subject) arguments() ([]string, error) {
	file := filepath.Join(s.dir, "config")
	accessLog := "off"
	if s.accessLog {
		accessLog = s.accessLogFile() + " json"
	}
	protocol, headers := "", `proxy_set_header Connection "";`
	switch s.transport {
	case overHTTP1:
	case overHTTP2:
		protocol = "http2"
	case overSocket, overDeflate:
		headers = "proxy_set_header Connection upgrade; proxy_set_header Upgrade $http_upgrade;"
	}
	scheme := "http"
	if s.secureEngine {
		scheme = "https"
	}
	if s.forward {
		protocol = "ssl"
		s.tls = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
		s.tls.RootCAs.AddCert(s.certificate.Leaf)
	}
	configure := func(config string, args ...string) ([]string, error) {
		return args, os.WriteFile(file, fmt.Appendf(nil, config, s.addr, s.upstream, s.dir, accessLog, protocol, headers, scheme, s.certificateFile()), 0o600)
	}
	switch s.name {
	case nginx:
		return configure(nginxConfig, "-e", "stderr", "-c", file)
	case haproxy:
		return configure(haproxyConfig, "-db", "-f", file)
	case caddy:
		return configure(caddyConfig, "run", "--config", file)
	case stdlib, inProcess:
		return []string{"--relay", s.name + "," + s.addr + "," + s.upstream}, nil
	}
	return s.tokwireArguments(scheme)
}

func (s *subject) tokwireArguments(scheme string) ([]string, error) {
	args := append([]string{"serve", "--web.listen-address", s.admin}, s.args...)
	if s.Profiles != "" {
		args = append(args, "--web.profiling")
	}
	if s.secureEngine {
		args = append(args, "--upstream-ca", s.certificateFile())
	}
	if !s.forward {
		return append(args, "--listen", s.addr, "--upstream", scheme+"://"+s.upstream), nil
	}
	authority, err := ca.New([]string{s.upstream})
	if err != nil {
		return nil, err
	}
	s.tls.RootCAs.AddCert(authority.Leaf)
	return append(args, "--forward-listen", s.addr, "--intercept", s.upstream, "--ca-dir", s.dir), ca.Save(authority, s.dir)
}
