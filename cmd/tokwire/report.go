package main

import (
	"time"

	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
)

type reportCmd struct {
	Files  []string    `arg:"" optional:"" name:"source" help:"Records: a file of JSON, plain, gzip or zstd, a folder, the admin address of a running tokwire such as http://host:8411, or - for standard input. The default is the history that serve keeps."`
	Report reportFlags `embed:""`
	Behind []string    `placeholder:"FILE" sep:"none" group:"Report" help:"The records of a tokwire behind a gateway, to say what the gateway adds. Repeatable."`
	Period periodFlags `embed:""`
	Choice choiceFlags `embed:""`
}

// periodFlags are for every command that reads sources.
type periodFlags struct {
	Since string `placeholder:"TIME" group:"Requests" help:"Only the requests that began at or after this time: RFC 3339, a time of day in the records such as 14:05 (UTC, unless it has an offset as in 14:05+02:00), or an age such as 15m, 2h or 1d."`
	Until string `placeholder:"TIME" group:"Requests" help:"Only the requests that began before this time, in the same forms."`
}

// choiceFlags are for those commands and for run.
type choiceFlags struct {
	Where []string      `placeholder:"NAME=VALUE" sep:"none" group:"Requests" help:"Only the requests with this value of a label, a tag or a field of the record, as in team=search or outcome=ok. The value none stands for requests without one. Repeat it for more names, or for more values of one."`
	Skip  time.Duration `placeholder:"DURATION" group:"Requests" help:"Leave out the requests that start within this time of their run's first, as warm-up."`
}

func (c choiceFlags) options(period periodFlags) answer.Options {
	return answer.Options{Since: period.Since, Until: period.Until, Where: c.Where, Skip: c.Skip}
}

// reportFlags are what report and run share.
type reportFlags struct {
	By         []string `placeholder:"FIELD" group:"Report" help:"Also split the figures by a label, a tag, a field of the record such as model, upstream, outcome, turn or cache_miss, or intervals of time as in time:1m. Give several with commas, or repeat the flag."`
	SLO        string   `name:"slo" placeholder:"BOUNDS" group:"Report" help:"Count goodput against bounds on ttft, first_content, tpot, max_gap and duration, such as ttft=500ms,tpot=50ms."`
	MinGoodput string   `placeholder:"SHARE" group:"Report" help:"Exit with status 3 if fewer requests meet --slo: a share such as 99%, or a rate such as 20/s."`
	Baseline   []string `placeholder:"FILE" sep:"none" group:"Report" help:"The records of an earlier run, to compare with. Repeat it for several runs."`
	FailIf     []string `placeholder:"RULE" group:"Report" help:"Exit with status 3 if a figure is shown to be worse than the baseline's by more than a percentage, as in 'tpot.p50>5%', or if requests newly fail. Repeatable."`
	Format     string   `placeholder:"FORMAT" group:"Report" help:"text, markdown, json, csv (a row for each request, or each value of a sweep), html, svg (a sweep's curve), or in report mooncake (a trace for load tools). The default follows the extension of --output, else text."`
	Output     string   `short:"o" placeholder:"FILE" group:"Report" help:"Write the report to this file instead of standard output."`
}

// addTo returns the options with these flags in them.
func (f *reportFlags) addTo(o answer.Options) answer.Options {
	o.By = f.By
	o.SLO = f.SLO
	o.MinGoodput = f.MinGoodput
	o.Baseline = f.Baseline
	o.FailIf = f.FailIf
	o.Format = f.Format
	o.Output = f.Output
	return o
}

func (c *reportCmd) options() answer.Options {
	o := c.Report.addTo(c.Choice.options(c.Period))
	o.Behind = c.Behind
	return o
}

// Validate is called by kong.
func (c *reportCmd) Validate() error { return c.options().Validate(false) }

func (*reportCmd) Help() string {
	return `Lines that are not records, such as log lines, are skipped and counted. Standard error says which and why. ITL percentiles and token timelines need records that were made with --arrivals, or by "tokwire run".

Examples:

	tokwire report records.jsonl
	tokwire report records.jsonl --by model --skip 10s
	tokwire report records.jsonl --by model,turn --where team=search
	tokwire report records.jsonl --since 14:00 --until 15:00 --by time:1m
	tokwire report new.jsonl --baseline old.jsonl --format markdown
	tokwire report new.jsonl --baseline old.jsonl --fail-if 'tpot.p50>5%'
	tokwire report outer.jsonl --behind inner.jsonl
	tokwire report records.jsonl --slo ttft=500ms,tpot=50ms --min-goodput 99%
	tokwire report records.jsonl.gz --output report.html`
}

func (c *reportCmd) Run(con *console.Streams) error { return answer.Report(con, c.Files, c.options()) }
