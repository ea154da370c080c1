package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"golang.org/x/net/http/httpguts"

	"github.com/tokwire/tokwire/internal/app/stack"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
	"github.com/tokwire/tokwire/proxy"
)

// upstreamFlags say how to reach an upstream.
type upstreamFlags struct {
	UpstreamCA    string `name:"upstream-ca" placeholder:"FILE" group:"Reaching the upstream" help:"PEM certificates to trust for https upstreams, beside the system's. An https upstream is always verified."`
	UpstreamProxy string `placeholder:"URL" group:"Reaching the upstream" help:"An outer http or https proxy. HTTP_PROXY and HTTPS_PROXY are not used, except by \"tokwire run\" with --intercept. Give a URL with a password through this flag's variable."`
}

func (f *upstreamFlags) apply(cfg *proxy.Config) (err error) {
	if cfg.UpstreamCAs, err = stack.LoadRoots(f.UpstreamCA); err != nil {
		return err
	}
	cfg.OuterProxy, err = stack.ParseOuterProxy(f.UpstreamProxy)
	return err
}

// warnings is for a command that connects to these upstreams only.
func (f *upstreamFlags) warnings(given givenFlags, upstreams ...string) []string {
	usesTLS := strings.HasPrefix(strings.ToLower(f.UpstreamProxy), "https:")
	usesTCP := false
	for _, spec := range upstreams {
		if upstream, err := endpoint.Parse(spec); err == nil {
			usesTLS = usesTLS || upstream.TLS
			usesTCP = usesTCP || upstream.Network == "tcp"
		}
	}
	var warnings []string
	if !usesTLS {
		warnings = append(warnings, given.ignored("without an https upstream", "upstream-ca")...)
	}
	if !usesTCP {
		warnings = append(warnings, given.ignored("on a unix socket", "upstream-proxy")...)
	}
	return warnings
}

// proxyFlags are what serve and run share.
type proxyFlags struct {
	Engine          string   `default:"auto" placeholder:"NAME" group:"Measuring" help:"The engine's profile, such as vllm, sglang, llamacpp, ollama or generic. It applies to every upstream. The default, auto, recognises each one."`
	Force           string   `default:"tokens" enum:"tokens,usage,off" placeholder:"LEVEL" group:"Measuring" help:"What to ask of the engine, and hide again from the client: tokens (final usage and a running count; the default), usage (final usage only) or off (change nothing)."`
	KeepUsage       bool     `group:"Measuring" help:"Leave the usage event in, for a server that is set to send it to everyone."`
	Label           []string `placeholder:"NAME=HEADER" group:"Measuring" help:"Make a request header a metric label and record field, as in team=X-Team. Repeatable. Names of credentials are refused."`
	Tag             []string `placeholder:"NAME=SOURCE" sep:"none" group:"Measuring" help:"Add a value to each record, but not to the metrics. SOURCE is a constant, header:X-User, body:user (a top-level string that is no prompt) or client (its address). Repeatable."`
	NoConversations bool     `group:"Measuring" help:"Do not follow conversations, or look for the causes of cache misses."`
	FallbackClock   bool     `hidden:"" group:"Measuring" help:"Take times after each read, as on macOS and Windows, instead of from the Linux kernel."`

	Fleet fleetFlags `embed:""`

	ConnectTimeout time.Duration `default:"30s" group:"Reaching the upstream" help:"The time to connect, TLS included."`
	HeadersTimeout time.Duration `placeholder:"DURATION" group:"Reaching the upstream" help:"The longest wait for response headers. A response that is not streamed has none until it is complete. No limit by default."`
	SilenceTimeout time.Duration `placeholder:"DURATION" group:"Reaching the upstream" help:"The longest wait for more of a response. No limit by default."`
	NoRetry        bool          `group:"Reaching the upstream" help:"Do not retry a request whose reused connection failed before any response."`
	ForwardedFor   bool          `group:"Reaching the upstream" help:"Add the client's address to X-Forwarded-For, for an engine that needs it."`

	MaxBody          byteSize      `default:"64MiB" group:"Limits" help:"A larger request body is streamed through, and usage is not forced."`
	MaxBodies        byteSize      `default:"512MiB" group:"Limits" help:"The same, for all request bodies that are held at once. The default grows to fit --max-body."`
	MaxEvent         byteSize      `default:"16MiB" group:"Limits" help:"A larger event, or response that is not streamed, is relayed unread."`
	MaxEvents        byteSize      `default:"128MiB" group:"Limits" help:"The same, for all events and responses that are held at once. The default grows to fit --max-event."`
	MaxBacklog       byteSize      `default:"4MiB" group:"Limits" help:"With this much waiting for a slow client, reading from the engine pauses."`
	MaxBacklogs      byteSize      `default:"256MiB" group:"Limits" help:"The same, for all slow clients together. The default grows to fit --max-backlog."`
	MaxArrivals      int           `hidden:"" default:"131072" group:"Limits" help:"Arrivals kept for one request. Past it, neighbours are merged."`
	MaxConversations int           `default:"10000" group:"Limits" help:"Conversations that are remembered. Past it, those that have waited longest are forgotten."`
	MaxHeader        byteSize      `default:"32KiB" group:"Limits" help:"Larger request headers get 431."`
	MaxHeaderTime    time.Duration `default:"30s" group:"Limits" help:"Slower request headers get 408."`
	ClientTimeout    time.Duration `default:"2m" group:"Limits" help:"The longest that a client may send no more of its body, or take no more of a response."`
	MaxLabelSets     int           `default:"200" group:"Limits" help:"Combinations of upstream, API, model and --label values in the metrics. The rest are \"other\"."`

	LogLevel string `default:"info" enum:"debug,info,warn,error" aliases:"log.level" placeholder:"LEVEL" group:"Output" help:"The least level to log on standard error: debug, info (the default), warn or error. The log is JSON, except on a terminal."`
}

// Validate is called by kong.
func (f *proxyFlags) Validate() error {
	switch {
	case min(f.ConnectTimeout, f.MaxHeaderTime) <= 0:
		return errors.New("--connect-timeout and --max-header-time must be more than 0")
	case f.ClientTimeout <= 0:
		return errors.New("--client-timeout must be more than 0")
	case min(f.HeadersTimeout, f.SilenceTimeout) < 0:
		return errors.New("--headers-timeout and --silence-timeout cannot be negative: use 0 for no limit")
	case f.MaxArrivals < 2:
		return errors.New("--max-arrivals must be at least 2, or there is no gap to time")
	case f.MaxConversations < 1:
		return errors.New("--max-conversations must be at least 1: use --no-conversations for none")
	case f.MaxLabelSets < 1:
		return errors.New("--max-label-sets must be at least 1")
	}
	return nil
}

// stackConfig returns the part of a stack's configuration that serve and run decide with the same flags.
func stackConfig(f *proxyFlags, reach *upstreamFlags, web *webFlags, given givenFlags) (stack.Config, error) {
	labels, err := f.labels()
	if err != nil {
		return stack.Config{}, err
	}
	tags, err := f.tags()
	if err != nil {
		return stack.Config{}, err
	}
	cfg := stack.Config{
		Proxy: proxy.Config{
			Engine:          f.Engine,
			Force:           f.Force,
			KeepUsage:       f.KeepUsage,
			Labels:          labels,
			Tags:            tags,
			NoConversations: f.NoConversations,
			ConnectTimeout:  f.ConnectTimeout,
			HeadersTimeout:  f.HeadersTimeout,
			SilenceTimeout:  f.SilenceTimeout,
			ClientTimeout:   f.ClientTimeout,
			ForwardedFor:    f.ForwardedFor,
			NoRetry:         f.NoRetry,
			Portable:        f.FallbackClock,
			Limits:          f.limits(given),
		},
		Web:      web.config(),
		Version:  buildVersion(),
		LogLevel: f.LogLevel,
		Warnings: slices.Concat(f.warnings(given), web.warnings(given)),
	}
	cfg.Web.MaxLabelSets = f.MaxLabelSets
	err = cmp.Or(f.Fleet.apply(&cfg.Proxy), reach.apply(&cfg.Proxy))
	return cfg, err
}

func (f *proxyFlags) limits(given givenFlags) proxy.Limits {
	// A shared budget that was not given stays 0, so that the proxy can raise it to fit the limit for one request.
	budget := func(name string, size byteSize) int {
		if !given[name] {
			return 0
		}
		return int(size)
	}
	return proxy.Limits{
		Body:          int(f.MaxBody),
		Bodies:        budget("max-bodies", f.MaxBodies),
		Event:         int(f.MaxEvent),
		Events:        budget("max-events", f.MaxEvents),
		Backlog:       int(f.MaxBacklog),
		Backlogs:      budget("max-backlogs", f.MaxBacklogs),
		Arrivals:      f.MaxArrivals,
		Conversations: f.MaxConversations,
		Header:        int(f.MaxHeader),
		HeaderTimeout: f.MaxHeaderTime,
	}
}

func (f *proxyFlags) warnings(given givenFlags) []string {
	var warnings []string
	if f.Force == "off" {
		warnings = append(warnings, given.ignored("with --force off", "keep-usage")...)
	}
	if f.NoConversations {
		warnings = append(warnings, given.ignored("with --no-conversations", "max-conversations")...)
	}
	for _, limit := range []struct {
		name, budgetName string
		size, budget     byteSize
	}{
		{"max-body", "max-bodies", f.MaxBody, f.MaxBodies},
		{"max-event", "max-events", f.MaxEvent, f.MaxEvents},
		{"max-backlog", "max-backlogs", f.MaxBacklog, f.MaxBacklogs},
	} {
		if given[limit.budgetName] && limit.size > limit.budget {
			warnings = append(warnings, given.ignored("above --"+limit.budgetName, limit.name)...)
		}
	}
	return warnings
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

func (f *proxyFlags) tags() (map[string]string, error) {
	tags := map[string]string{}
	for _, spec := range f.Tag {
		name, source, _ := strings.Cut(spec, "=")
		if name == "" || source == "" {
			return nil, fmt.Errorf("--tag %q: use NAME=SOURCE, such as user=header:X-User, user=body:user, from=client or run=baseline", spec)
		}
		if _, twice := tags[name]; twice {
			return nil, fmt.Errorf("--tag: %q is given twice: choose another name", name)
		}
		tags[name] = source
	}
	return tags, nil
}

// webFlags configure the admin address.
type webFlags struct {
	ListenAddress string `name:"web.listen-address" default:"127.0.0.1:8411" group:"Admin address" help:"Serves /metrics, /healthz, /readyz and the live page. Use off for none."`
	ConfigFile    string `name:"web.config.file" placeholder:"FILE" group:"Admin address" help:"TLS and passwords for it, in the format of Prometheus exporters."`
	Profiling     bool   `name:"web.profiling" group:"Admin address" help:"Serve Go's profiles under /debug/pprof/."`
}

func (f *webFlags) config() stack.Web {
	return stack.Web{Listen: unlessOff(f.ListenAddress), ConfigFile: f.ConfigFile, Profiling: f.Profiling}
}

func (f *webFlags) warnings(given givenFlags) []string {
	if unlessOff(f.ListenAddress) != "" {
		return nil
	}
	return given.ignored("without an admin address (--web.listen-address)", "web.config.file", "web.profiling", "max-label-sets")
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

// unlessOff returns the value of a flag that names a file or address, or nothing if it asks for none.
func unlessOff(value string) string {
	if value == "off" {
		return ""
	}
	return value
}

// givenFlags holds the names of the flags that were set, on the command line or through their variables.
type givenFlags map[string]bool

func commandLineFlags(ctx *kong.Context) givenFlags {
	given := givenFlags{}
	for _, step := range ctx.Path {
		if step.Flag != nil {
			given[step.Flag.Name] = true
		}
	}
	return given
}

func givenFlagsOf(ctx *kong.Context) givenFlags {
	given := commandLineFlags(ctx)
	for _, flag := range ctx.Flags() {
		inEnvironment := slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" })
		// A variable that switches something off, as a template may write it, asks for nothing.
		if inEnvironment && !flag.Target.IsZero() {
			given[flag.Name] = true
		}
	}
	return given
}

// ignored returns a warning for each of the named flags that was given, although it can do nothing.
// It is no error, because one set of variables may serve several commands.
func (g givenFlags) ignored(when string, names ...string) []string {
	var warnings []string
	for _, name := range names {
		if g[name] {
			warnings = append(warnings, fmt.Sprintf("--%s has no effect %s", name, when))
		}
	}
	return warnings
}
