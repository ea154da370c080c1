package main

import (
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/demo"
	"github.com/tokwire/tokwire/internal/app/stack"
)

type demoCmd struct {
	Serve   bool     `help:"Then keep the simulators, the proxy and light traffic running, for the live page and /metrics."`
	Listen  []string `placeholder:"ADDR" env:"TOKWIRE_DEMO_LISTEN" help:"With --serve, the proxy's address for each of the four simulators, in order. The default is free loopback ports."`
	Records string   `placeholder:"FILE" env:"TOKWIRE_DEMO_RECORDS" help:"With --serve, append one JSON line for each request, arrivals included. Use - for standard output."`
	Web     webFlags `embed:""`
}

func (*demoCmd) Help() string {
	return `Needs no engine, model or network. It shows a decode rate that hidden first tokens inflate, a cache hit rate from the wrong prompt length, and false timings of an engine, each as a naive tool measures it, as tokwire does, and as it really was. Then a long prompt stalls three chats, and the analysis of "tokwire why" names it. On a very busy machine that stall may stay unexplained.

Examples:

	tokwire demo
	tokwire demo --serve
	tokwire demo --serve --web.listen-address :8411 --records demo.jsonl`
}

// Validate is called by kong.
func (c *demoCmd) Validate() error {
	needsServe := len(c.Listen) > 0 || c.Records != ""
	if needsServe && !c.Serve {
		return errors.New("--listen and --records need --serve")
	}
	return nil
}

func (c *demoCmd) Run(con *console.Streams, ctx *kong.Context, given givenFlags) error {
	warn := func(warnings []string) {
		for _, warning := range warnings {
			fmt.Fprintln(con.Err, "tokwire:", warning)
		}
	}
	if !c.Serve {
		// These flags' variables get no warning, since the container image sets one for serve.
		warn(commandLineFlags(ctx).ignored("without --serve", "web.listen-address", "web.config.file", "web.profiling"))
		return demo.Run(con.Out)
	}
	warn(c.Web.warnings(given))
	return demo.Serve(con, stack.Config{Web: c.Web.config(), Records: unlessOff(c.Records), Version: buildVersion()}, c.Listen)
}
