package main

import (
	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
)

type viewCmd struct {
	Files         []string    `arg:"" optional:"" name:"source" help:"Records, in any form that report reads."`
	ListenAddress string      `name:"web.listen-address" default:"127.0.0.1:0" help:"Where to serve the page. Port 0 is any that is free."`
	By            []string    `placeholder:"FIELD" help:"The grouping that the page opens with, as in report."`
	SLO           string      `name:"slo" placeholder:"BOUNDS" help:"Count goodput against these bounds, as in report."`
	Period        periodFlags `embed:""`
	Choice        choiceFlags `embed:""`
}

func (*viewCmd) Help() string {
	return `It reads the records into memory, and prints the page's address. Any period, filter or grouping that you choose there has the figures that report would give. Running tokwires and buckets are read again when the page is loaded.

Examples:

	tokwire view records.jsonl
	tokwire view http://tokwire-peers:8411 s3://bucket/fleet --since 1h
	tokwire view gpu1.jsonl gpu2.jsonl --since 14:00 --where team=search --slo ttft=500ms`
}

func (c *viewCmd) options() answer.Options {
	o := c.Choice.options(c.Period)
	o.By = c.By
	o.SLO = c.SLO
	return o
}

// Validate is called by kong.
func (c *viewCmd) Validate() error { return c.options().Validate(false) }

func (c *viewCmd) Run(con *console.Streams) error {
	return answer.View(con, c.Files, c.ListenAddress, c.options())
}
