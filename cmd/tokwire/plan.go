package main

import (
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
)

type planCmd struct {
	Files []string `arg:"" optional:"" name:"source" help:"Records of an engine or a fleet, in any form that report reads."`

	Load        float64  `default:"1" placeholder:"TIMES" group:"What if" help:"Requests arrive this many times as fast."`
	Replicas    *int     `placeholder:"N" group:"What if" help:"So many engines like this one share the traffic. The default is as many as in the records."`
	Slots       *int     `placeholder:"N" group:"What if" help:"Each runs at most this many requests at once, as with vLLM's --max-num-seqs or llama-server's --parallel."`
	StepTokens  *int     `placeholder:"N" group:"What if" help:"Each reads at most this many tokens in a step, as with --max-num-batched-tokens or --batch-size."`
	ChunkTokens *int     `placeholder:"N" group:"What if" help:"And at most this many of any one prompt, as with --long-prefill-token-threshold."`
	CacheTokens *int     `placeholder:"N" group:"What if" help:"The KV cache of each holds this many tokens."`
	Traffic     []string `placeholder:"SOURCE" sep:"none" group:"What if" help:"Play the arrivals and sizes of all these records instead, which may be another engine's. Repeatable."`

	By         []string `placeholder:"FIELD" group:"Answer" help:"Also predict for each value of a label, a tag or a field of the record."`
	SLO        string   `name:"slo" placeholder:"BOUNDS" group:"Answer" help:"Find the most load, and the replicas that --load takes, for bounds on ttft, tpot and duration, such as ttft=500ms,tpot=50ms."`
	MinGoodput string   `placeholder:"SHARE" group:"Answer" help:"The share of the requests that must meet --slo. The default is 99%."`
	Format     string   `placeholder:"FORMAT" group:"Answer" help:"text, markdown or json. The default follows the extension of --output, else text."`
	Output     string   `short:"o" placeholder:"FILE" group:"Answer" help:"Write to this file instead of standard output."`

	Period periodFlags `embed:""`
	Choice choiceFlags `embed:""`
}

func (*planCmd) Help() string {
	return `It fits a model of the engine to the records, and plays their traffic through it with the changes. It sends nothing. Give it a busy time: it declines what the records cannot tell. With --where, the figures are of the chosen requests, and their engine's other requests are played too.

Examples:

	tokwire plan records.jsonl --slots 32 --by team
	tokwire plan --since 1h --load 2 --slo ttft=500ms,tpot=50ms
	tokwire plan records.jsonl --load 3 --replicas 2 --format json`
}

func (c *planCmd) options() answer.Options {
	o := c.Choice.options(c.Period)
	o.By = c.By
	o.SLO = c.SLO
	o.MinGoodput = c.MinGoodput
	o.Format = c.Format
	o.Output = c.Output
	return o
}

// Validate is called by kong.
func (c *planCmd) Validate() error {
	for _, count := range []*int{c.Replicas, c.Slots, c.StepTokens, c.ChunkTokens, c.CacheTokens} {
		if count != nil && *count == 0 {
			*count = -1 // A change takes 0 for "as it is", and refuses this.
		}
	}
	return c.options().ValidatePlan(c.change())
}

func (c *planCmd) change() plan.Change {
	return plan.Change{
		Load: c.Load, Replicas: analysis.OrZero(c.Replicas), Slots: analysis.OrZero(c.Slots),
		StepTokens: analysis.OrZero(c.StepTokens), ChunkTokens: analysis.OrZero(c.ChunkTokens), CacheTokens: analysis.OrZero(c.CacheTokens),
	}
}

func (c *planCmd) Run(con *console.Streams) error {
	return answer.Plan(con, c.Files, c.Traffic, c.change(), c.options())
}
