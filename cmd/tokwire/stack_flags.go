package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"golang.org/x/net/http/httpguts"

	"github.com/tokwire/tokwire/proxy"
)

// upstreamFlags say how to reach an upstream.
type upstreamFlags struct {
	UpstreamCA    string `name:"upstream-ca" placeholder:"FILE" group:"Reaching the upstream" help:"PEM certificates to trust for https upstreams, beside the system's."`
	UpstreamProxy string `placeholder:"URL" group:"Reaching the upstream" help:"An outer http or https proxy. HTTP_PROXY and HTTPS_PROXY are never used."`
}

// load returns the roots to trust, nil for the system's, and the outer proxy, nil for none.
func (f *upstreamFlags) load() (roots *x509.CertPool, outer *url.URL, err error) {
	if f.UpstreamCA != "" {
		data, err := os.ReadFile(f.UpstreamCA)
		if err != nil {
			return nil, nil, fmt.Errorf("--upstream-ca: %w", err)
		}
		if roots, err = x509.SystemCertPool(); err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(data) {
			return nil, nil, fmt.Errorf("--upstream-ca: %s holds no certificate: give a PEM file", f.UpstreamCA)
		}
	}
	if spec := f.UpstreamProxy; spec != "" {
		if !strings.Contains(spec, "://") {
			spec = "http://" + spec
		}
		// The parser's own error would quote the password.
		outer, err = url.Parse(spec)
		if err != nil || outer.Hostname() == "" || outer.Scheme != "http" && outer.Scheme != "https" {
			return nil, nil, errors.New("--upstream-proxy is not an http or https URL: use http://[user:password@]host:port")
		}
	}
	return roots, outer, nil
}

// proxyFlags are what serve and run share. The zero value means the defaults.
type proxyFlags struct {
	Engine        string   `default:"auto" placeholder:"NAME" group:"Measuring" help:"The engine's profile, such as vllm, sglang, llamacpp, ollama or generic. The default, auto, recognises it."`
	Force         string   `default:"tokens" enum:"tokens,usage,off" placeholder:"LEVEL" group:"Measuring" help:"What to ask of the engine: tokens (final usage and a running count; the default), usage (final usage only) or off."`
	KeepUsage     bool     `group:"Measuring" help:"Leave the usage event in, for a server that is set to send it to everyone."`
	Label         []string `placeholder:"NAME=HEADER" group:"Measuring" help:"Make a request header a metric label and record field. Repeatable."`
	FallbackClock bool     `group:"Measuring" help:"Take times after each read, as on macOS and Windows, instead of from the Linux kernel."`

	ConnectTimeout time.Duration `default:"30s" group:"Reaching the upstream" help:"The time to connect, TLS included."`
	HeadersTimeout time.Duration `placeholder:"DURATION" group:"Reaching the upstream" help:"The longest wait for response headers. No limit by default."`
	SilenceTimeout time.Duration `placeholder:"DURATION" group:"Reaching the upstream" help:"The longest wait for more of a response. No limit by default."`
	NoRetry        bool          `group:"Reaching the upstream" help:"Do not retry a request whose reused connection failed before any response."`

	MaxBody       byteSize      `default:"64MiB" group:"Limits" help:"A larger request body is streamed through, and usage is not forced."`
	MaxBodies     byteSize      `default:"512MiB" group:"Limits" help:"The same, for all request bodies that are held at once."`
	MaxEvent      byteSize      `default:"16MiB" group:"Limits" help:"A larger event, or response that is not streamed, is relayed unread."`
	MaxBacklog    byteSize      `default:"4MiB" group:"Limits" help:"With this much waiting for a slow client, reading from the engine pauses."`
	MaxBacklogs   byteSize      `default:"256MiB" group:"Limits" help:"The same, for all slow clients together."`
	MaxArrivals   int           `default:"131072" group:"Limits" help:"Arrivals kept for one request. Past it, neighbours are merged."`
	MaxHeader     byteSize      `default:"32KiB" group:"Limits" help:"Larger request headers get 431."`
	MaxHeaderTime time.Duration `default:"30s" group:"Limits" help:"Slower request headers get 408."`
	MaxLabelSets  int           `default:"200" group:"Limits" help:"Combinations of upstream, API, model and --label values in the metrics. The rest are \"other\"."`

	LogLevel string `default:"info" enum:"debug,info,warn,error" aliases:"log.level" placeholder:"LEVEL" group:"Output" help:"The least level to log on standard error: debug, info (the default), warn or error."`
}

// Validate is called by kong.
func (f *proxyFlags) Validate() error {
	switch {
	case min(f.ConnectTimeout, f.MaxHeaderTime) <= 0:
		return errors.New("--connect-timeout and --max-header-time must be more than 0")
	case min(f.HeadersTimeout, f.SilenceTimeout) < 0:
		return errors.New("--headers-timeout and --silence-timeout cannot be negative: use 0 for no limit")
	case f.MaxArrivals < 2:
		return errors.New("--max-arrivals must be at least 2, or there is no gap to time")
	case f.MaxLabelSets < 1:
		return errors.New("--max-label-sets must be at least 1")
	}
	return nil
}

// config returns the part of the proxy's configuration that these flags decide.
func (f *proxyFlags) config() (proxy.Config, error) {
	labels, err := f.labels()
	return proxy.Config{
		Engine:         f.Engine,
		Force:          f.Force,
		KeepUsage:      f.KeepUsage,
		Labels:         labels,
		ConnectTimeout: f.ConnectTimeout,
		HeadersTimeout: f.HeadersTimeout,
		SilenceTimeout: f.SilenceTimeout,
		NoRetry:        f.NoRetry,
		Portable:       f.FallbackClock,
		Limits: proxy.Limits{
			Body:          int(f.MaxBody),
			Bodies:        int(f.MaxBodies),
			Event:         int(f.MaxEvent),
			Backlog:       int(f.MaxBacklog),
			Backlogs:      int(f.MaxBacklogs),
			Arrivals:      f.MaxArrivals,
			Header:        int(f.MaxHeader),
			HeaderTimeout: f.MaxHeaderTime,
		},
	}, err
}

func (f *proxyFlags) labels() (map[string]string, error) {
	if len(f.Label) == 0 {
		return nil, nil
	}
	labels := map[string]string{}
	for _, spec := range f.Label {
		name, header, _ := strings.Cut(spec, "=")
		if name == "" || !httpguts.ValidHeaderFieldName(header) {
			return nil, fmt.Errorf("--label %q: use NAME=HEADER, such as team=X-Team", spec)
		}
		if _, twice := labels[name]; twice {
			return nil, fmt.Errorf("--label: %q is given twice: choose another name", name)
		}
		labels[name] = header
	}
	return labels, nil
}

// webFlags configure the admin address. With the zero value there is none.
type webFlags struct {
	WebListenAddress string `name:"web.listen-address" default:"127.0.0.1:8411" group:"Admin address" help:"Serves /metrics, /healthz, /readyz and the live page. Use off for none."`
	WebConfigFile    string `name:"web.config.file" placeholder:"FILE" group:"Admin address" help:"TLS and passwords for it, in the format of Prometheus exporters."`
	WebProfiling     bool   `name:"web.profiling" group:"Admin address" help:"Serve Go's profiles under /debug/pprof/."`
}

// byteSize is a flag's value such as 64MiB.
type byteSize int

// Decode implements kong.MapperValue.
func (s *byteSize) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("size", &text); err != nil {
		return err
	}
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt {
		return fmt.Errorf("%q is not a size above zero: use a form such as 512KiB or 64MiB", text)
	}
	*s = byteSize(n)
	return nil
}

// switchedOff reports whether the value of a flag that names a file or address asks for none.
func switchedOff(value string) bool { return value == "" || value == "off" }
