package main

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/replay"
)

type replayCmd struct {
	Files     []string `arg:"" optional:"" name:"source" help:"Records, in any form that report reads."`
	Upstream  string   `required:"" env:"-" placeholder:"[NAME=]URL" help:"The engine to send to: host:port, an http or https URL, or unix:///path. The records' own upstream is never used."`
	Load      float64  `default:"1" placeholder:"TIMES" help:"Let the requests arrive this many times as fast."`
	Model     string   `placeholder:"NAME" help:"The model to ask for. The default is the engine's only one, else that of the first record."`
	APIKeyEnv string   `name:"api-key-env" default:"TOKWIRE_API_KEY" placeholder:"NAME" help:"The variable that holds the API key. The default is TOKWIRE_API_KEY."`

	Period periodFlags    `embed:""`
	Choice choiceFlags    `embed:""`
	Report reportFlags    `embed:""`
	Output runOutputFlags `embed:""`

	Proxy proxyFlags    `embed:""`
	Reach upstreamFlags `embed:""`
}

func (*replayCmd) Help() string {
	return `It sends the recorded arrivals, sizes, conversations and shared prefixes in made-up text, over the chat API, and compares each request with its original. Three short requests come first, to learn how the engine counts tokens. --since, --until, --where and --skip choose what is sent. Ctrl-C stops it and still reports.

Examples:

	tokwire replay records.jsonl --upstream localhost:8000
	tokwire replay --since 14:00 --until 14:10 --upstream staging:8000 --load 2 --slo ttft=500ms`
}

// Validate is called by kong.
func (c *replayCmd) Validate() error {
	if c.Upstream == "" {
		return errors.New("name the engine to send to with --upstream, such as --upstream localhost:8000")
	}
	return cmp.Or(validateLoad(c.Load), c.Report.addTo(c.Choice.options(c.Period)).ValidateRun(false))
}

func validateLoad(load float64) error {
	if load >= 0.01 && load <= 1000 {
		return nil
	}
	return errors.New("--load must be from 0.01 to 1000, as in --load 2 for twice the traffic")
}

func (c *replayCmd) Run(con *console.Streams, given givenFlags) error {
	cfg, err := c.Output.config(&c.Proxy, &c.Reach, given)
	if err != nil {
		return err
	}
	recorded, err := answer.Traffic(con, c.Files, c.Choice.options(c.Period))
	if err != nil {
		return err
	}
	cfg.Upstreams = []string{c.Upstream}
	cfg.Listen = "127.0.0.1:0"
	cfg.Repeat = 1
	cfg.Report = c.Report.addTo(answer.Options{})
	cfg.Sources = c.Files
	return replay.Run(con, replay.Config{Traffic: recorded, Load: c.Load, Model: c.Model, APIKey: strings.TrimSpace(os.Getenv(c.APIKeyEnv)), Run: cfg})
}
