package main

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/tokwire/tokwire/internal/app/check"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/proxy"
)

type checkCmd struct {
	Upstream  string        `required:"" placeholder:"URL" help:"The engine: host:port, an http or https URL, or unix:///path."`
	Model     string        `placeholder:"NAME" help:"The model to ask. The default is the first that the engine lists."`
	APIKeyEnv string        `name:"api-key-env" default:"TOKWIRE_API_KEY" placeholder:"NAME" help:"The variable that holds the API key. The default is TOKWIRE_API_KEY."`
	Format    string        `default:"text" enum:"text,json" env:"TOKWIRE_CHECK_FORMAT" help:"text or json."`
	Timeout   time.Duration `default:"5m" help:"The longest wait for one answer, which may include loading the model."`

	Engine    string `default:"auto" placeholder:"NAME" group:"The proxy under test, as in serve" help:"The engine's profile. The default, auto, recognises it."`
	Force     string `default:"tokens" enum:"tokens,usage,off" placeholder:"LEVEL" group:"The proxy under test, as in serve" help:"What to ask of the engine: tokens (the default), usage or off."`
	KeepUsage bool   `group:"The proxy under test, as in serve" help:"Leave the usage event in."`

	Reach upstreamFlags `embed:""`
}

func (*checkCmd) Help() string {
	return `Sends a few short requests, alone and in pairs, directly and through a proxy of its own. Exits 1 if the engine's timings disagree with the wire, clients would get other bytes or a buffer holds tokens back, and 2 if it could not run. A typical check takes 200 to 450 output tokens. Timings that cannot be checked do not fail it.

Examples:

	tokwire check --upstream localhost:8000
	tokwire check --upstream localhost:11434 --model qwen3 --format json
	tokwire check --upstream https://llm.example.com --api-key-env OPENAI_API_KEY`
}

func (c *checkCmd) Run(con *console.Streams) error {
	if c.Timeout < 0 {
		return console.Exit(console.StatusUsage, errors.New("--timeout cannot be negative: use 0 for no limit"))
	}
	cfg := check.Config{
		Upstream: c.Upstream,
		Model:    c.Model,
		APIKey:   strings.TrimSpace(os.Getenv(c.APIKeyEnv)),
		Timeout:  c.Timeout,
		Proxy:    proxy.Config{Engine: c.Engine, Force: c.Force, KeepUsage: c.KeepUsage},
	}
	if err := c.Reach.apply(&cfg.Proxy); err != nil {
		return console.Exit(check.StatusNotChecked, err)
	}
	return check.Command(con.Out, cfg, c.Format)
}
