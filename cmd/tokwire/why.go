package main

import (
	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
)

type whyCmd struct {
	Files  []string    `arg:"" optional:"" name:"source" help:"Records, in any form that report reads. Several files are one fleet."`
	ID     string      `name:"id" placeholder:"ID" help:"Explain one request, by the id or response_id of its record."`
	By     []string    `placeholder:"FIELD" help:"Also say who used the engine and who delayed whom, by a label, a tag or a field of the record, as in report."`
	Format string      `placeholder:"FORMAT" help:"text, markdown or json. The default follows the extension of --output, else text."`
	Output string      `short:"o" placeholder:"FILE" help:"Write to this file instead of standard output."`
	Period periodFlags `embed:""`
	Choice choiceFlags `embed:""`
}

func (*whyCmd) Help() string {
	return `It splits the time of requests into its causes, and lists the problems, the costliest first, each with its evidence, who is to blame and a remedy. It needs only default records. Give it all the records of an engine, and cut out a period with --since and --until, because the request that is to blame may have begun earlier.

Examples:

	tokwire why --since 03:00 --until 03:30
	tokwire why http://gpu1:8411 --since 1h
	tokwire why records.jsonl --since 14:00 --until 14:10
	tokwire why gpu1.jsonl gpu2.jsonl --since 15m
	tokwire why --since 1d --by team
	tokwire why records.jsonl --id chatcmpl-81 --format json`
}

func (c *whyCmd) options() answer.Options {
	o := c.Choice.options(c.Period)
	if c.ID == "" {
		o.By = c.By
	}
	o.Format = c.Format
	o.Output = c.Output
	return o
}

// Validate is called by kong.
func (c *whyCmd) Validate() error { return c.options().ValidateWhy() }

func (c *whyCmd) Run(con *console.Streams) error { return answer.Why(con, c.Files, c.ID, c.options()) }
