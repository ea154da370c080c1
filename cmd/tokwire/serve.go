package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/serve"
	"github.com/tokwire/tokwire/internal/app/stack"
	"github.com/tokwire/tokwire/internal/history"
)

type serveCmd struct {
	Upstream []string `placeholder:"[NAME=]URL" help:"The engine: host:port, an http or https URL, or unix:///path. A URL may end in /v1, which is never doubled. NAME replaces the address in records and metrics. Repeat it with --listen for several."`
	Listen   []string `placeholder:"ADDR" help:"Where clients connect, one for each --upstream, in order. Every path there, /metrics too, belongs to the engine. The default for one engine is 127.0.0.1:8410."`

	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"Serve https on every --listen with this PEM certificate chain. SIGHUP reads it again."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM key."`

	Records  string `default:"-" placeholder:"FILE" group:"Output" help:"Append one JSON line for each request. The default, -, is standard output, where a terminal gets readable lines. Use off for none."`
	Arrivals bool   `group:"Output" help:"Add the time and tokens of every arrival to each record. A report needs them for ITL percentiles."`

	History     historyFlags  `embed:""`
	Web         webFlags      `embed:""`
	ExternalURL *url.URL      `name:"web.external-url" placeholder:"URL" group:"Admin address" help:"The address at which people open the page, if it is another. Alerts link to it."`
	Proxy       proxyFlags    `embed:""`
	Reach       upstreamFlags `embed:""`
	Forward     forwardFlags  `embed:""`

	DrainDelay   time.Duration `default:"0s" group:"Stopping" help:"After SIGTERM, keep accepting for this long with /readyz false, so that a load balancer can notice. Each response closes its connection."`
	DrainTimeout time.Duration `default:"60s" group:"Stopping" help:"Then wait this long for open requests. A second signal stops at once."`
	// Kubernetes would set TOKWIRE_REUSE_PORT for a Service named tokwire-reuse.
	ReusePort bool `env:"TOKWIRE_REUSEPORT" group:"Stopping" help:"Share every address with another tokwire that has this flag, so that it can take over while this one drains. Not on Windows."`
}

type historyFlags struct {
	Dir    string   `name:"history" placeholder:"DIR" group:"History" help:"Keep the records here, for the page and for the other commands. The default is tokwire in XDG_STATE_HOME, or else in ~/.local/state."`
	Size   byteSize `name:"history-size" default:"1GiB" group:"History" help:"The most that the folder may hold. The oldest records go first."`
	Age    string   `name:"history-age" default:"30d" placeholder:"DURATION" group:"History" help:"How long records are kept."`
	Upload string   `name:"history-upload" placeholder:"s3://BUCKET/PREFIX" group:"History" help:"Copy each closed piece to an S3 store, and the open one at a stop. It uses AWS's usual credentials, and AWS_ENDPOINT_URL for another store."`
	Off    bool     `name:"no-history" group:"History" help:"Keep only the latest records, in memory."`
}

func (f *historyFlags) config() (stack.History, error) {
	age, _ := history.ParseLength(f.Age)
	switch {
	case age <= 0:
		return stack.History{}, fmt.Errorf("--history-age: %q is not a time above zero: use a form such as 12h or 30d", f.Age)
	case f.Size < history.LeastSize:
		return stack.History{}, errors.New("--history-size must be at least 64KiB: use --no-history to keep none")
	case f.Upload != "" && (f.Off || f.Dir == "off"):
		return stack.History{}, errors.New("--history-upload copies the history, which is turned off")
	}
	return stack.History{On: !f.Off && f.Dir != "off", Dir: f.Dir, Size: int64(f.Size), Age: age, Upload: f.Upload}, nil
}

type forwardFlags struct {
	Intercept       []string `placeholder:"HOST[:PORT]" group:"Forward mode" help:"Act as HTTPS_PROXY, and decrypt and measure this host. Repeatable; *.example.com is allowed."`
	Tunnel          []string `placeholder:"HOST[:PORT]" group:"Forward mode" help:"Relay this host unread. Repeatable; * is every host. All others get 403."`
	Listen          string   `name:"forward-listen" placeholder:"ADDR" group:"Forward mode" help:"Where those clients connect. The default is 127.0.0.1:8412; beyond loopback it needs credentials."`
	CADir           string   `name:"ca-dir" placeholder:"DIR" group:"Forward mode" help:"The certificate authority from \"tokwire ca\". Without it only plain http can be measured."`
	CredentialsFile string   `name:"forward-credentials-file" placeholder:"FILE" group:"Forward mode" help:"Holds the user:password that clients must send. Or put that in TOKWIRE_FORWARD_CREDENTIALS."`
}

func (*serveCmd) Help() string {
	return `Point clients at --listen instead of the engine, and change nothing else. Metrics and the live page are on --web.listen-address.

Examples:

	tokwire serve --upstream localhost:8000
	tokwire serve --upstream localhost:8000 --listen :8410 --records records.jsonl --label team=X-Team
	tokwire serve --upstream small=gpu1:8000 --listen :9001 --upstream big=gpu2:8000 --listen :9002
	tokwire serve --intercept api.example.com --ca-dir ./ca`
}

// Validate is called by kong.
func (c *serveCmd) Validate() error {
	if len(c.Upstream) == 1 && len(c.Listen) == 0 {
		c.Listen = []string{"127.0.0.1:8410"}
	}
	switch {
	case len(c.Upstream) == 0 && len(c.Forward.Intercept) == 0:
		return errors.New("nothing to measure: name an engine with --upstream, such as --upstream localhost:8000, or a host with --intercept")
	case len(c.Upstream) != len(c.Listen):
		return fmt.Errorf("%d --upstream but %d --listen: give each engine its own address, in the same order", len(c.Upstream), len(c.Listen))
	case len(c.Upstream) == 0 && c.TLSCert != "":
		return errors.New("--tls-cert is for --listen, and there is no --upstream: forward mode uses --ca-dir")
	case min(c.DrainDelay, c.DrainTimeout) < 0:
		return errors.New("--drain-delay and --drain-timeout cannot be negative")
	case c.ExternalURL != nil && (c.ExternalURL.Host == "" || c.ExternalURL.User != nil || !strings.HasPrefix(c.ExternalURL.Scheme, "http")):
		return errors.New("--web.external-url needs a form such as https://tokwire.example.com/gpu1, with no password")
	}
	_, err := c.History.config()
	return err
}

func (c *serveCmd) Run(con *console.Streams, given givenFlags) error {
	cfg, err := c.config(given)
	if err != nil {
		return err
	}
	if c.History.Off && c.Records == "-" && console.IsTerminal(con.Out) {
		cfg.Stack.Warnings = append(cfg.Stack.Warnings, given.ignored("while records go to a terminal", "arrivals")...)
	}
	return serve.Run(con, cfg)
}

func (c *serveCmd) config(given givenFlags) (serve.Config, error) {
	cfg, err := stackConfig(&c.Proxy, &c.Reach, &c.Web, given)
	if err != nil {
		return serve.Config{}, err
	}
	for i, upstream := range c.Upstream {
		cfg.Routes = append(cfg.Routes, stack.Route{Listen: c.Listen[i], Upstream: upstream})
	}
	if cfg.History, err = c.History.config(); err != nil {
		return serve.Config{}, err
	}
	cfg.Web.ExternalURL = c.ExternalURL
	cfg.ReusePort = c.ReusePort
	cfg.Records = unlessOff(c.Records)
	cfg.Arrivals = c.Arrivals
	cfg.Warnings = append(cfg.Warnings, c.warnings(given)...)
	return serve.Config{
		Stack:        cfg,
		Forward:      serve.Forward(c.Forward),
		CertFile:     c.TLSCert,
		KeyFile:      c.TLSKey,
		DrainDelay:   c.DrainDelay,
		DrainTimeout: c.DrainTimeout,
	}, nil
}

func (c *serveCmd) warnings(given givenFlags) []string {
	var warnings []string
	if c.History.Off {
		warnings = append(warnings, given.ignored("with --no-history", "history-size", "history-age")...)
	}
	if c.History.Off && unlessOff(c.Records) == "" {
		warnings = append(warnings, given.ignored("with --records off and --no-history", "arrivals")...)
	}
	if len(c.Forward.Intercept) == 0 {
		warnings = append(warnings, given.ignored("without --intercept", "ca-dir", "forward-credentials-file")...)
		warnings = append(warnings, c.Reach.warnings(given, c.Upstream...)...)
	}
	return warnings
}
