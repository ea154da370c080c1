package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
	"github.com/tokwire/tokwire/internal/app/answer"
	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/app/run"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
)

type runCmd struct {
	Upstream  []string `placeholder:"[NAME=]URL" sep:"none" help:"The engine: host:port, an http or https URL, or unix:///path. Give two, with --repeat, to compare the second with the first."`
	Intercept []string `placeholder:"HOST[:PORT]" help:"Measure this host through HTTPS_PROXY, for a command whose address cannot be changed. Repeatable; *.example.com is allowed."`
	Listen    string   `default:"127.0.0.1:0" placeholder:"ADDR" help:"Where the command reaches the engine. The default is a free port on 127.0.0.1."`
	Repeat    *int     `placeholder:"N" help:"Run the command this many times for each upstream, or each value of --sweep. The runs alternate."`
	Sweep     []string `placeholder:"NAME=VALUES" sep:"none" help:"Find the capacity: run the command for each value, as in c=1,2,4,8, from the lightest load to the heaviest. The value replaces {c} in its arguments."`

	Report reportFlags    `embed:""`
	Output runOutputFlags `embed:""`
	Choice choiceFlags    `embed:""`

	Proxy proxyFlags    `embed:""`
	Reach upstreamFlags `embed:""`

	Command []string `arg:"" passthrough:"partial" help:"The load tool and its arguments, after --. No shell is involved."`

	sweep *sweep.Spec // Sweep, once it has been validated
}

// runOutputFlags are what run and replay share.
type runOutputFlags struct {
	EngineMetrics string `placeholder:"URL" group:"Report" help:"The engine's Prometheus metrics, to compare with. The path and query are used as given. The default is /metrics on --upstream. Use off for none."`

	Records    string `placeholder:"FILE" group:"Output" help:"Also append one JSON line for each request to this file."`
	Arrivals   bool   `default:"true" negatable:"" group:"Output" help:"Keep every arrival in --records, for ITL percentiles and timelines. On by default."`
	NoProgress bool   `group:"Output" help:"Do not show progress on the terminal's last line."`
	Web        string `name:"web.listen-address" placeholder:"ADDR" group:"Output" help:"Serve the live page and /metrics here while the load runs."`
}

func (f *runOutputFlags) config(proxy *proxyFlags, reach *upstreamFlags, given givenFlags) (run.Config, error) {
	cfg, err := stackConfig(proxy, reach, &webFlags{ListenAddress: f.Web}, given)
	cfg.Records = unlessOff(f.Records)
	cfg.Arrivals = f.Arrivals
	return run.Config{Stack: cfg, EngineMetrics: f.EngineMetrics, Progress: !f.NoProgress}, err
}

func (*runCmd) Help() string {
	return `In the command's arguments, {url}, {host} and {port} become the proxy's. OPENAI_BASE_URL, ANTHROPIC_BASE_URL and OLLAMA_HOST point at it too. Ctrl-C stops the command and still reports. If the command fails, its exit status is tokwire's.

Examples:

	tokwire run --upstream localhost:8000 -- vllm bench serve --base-url {url} --model MODEL
	tokwire run --upstream localhost:8080 -- hey -n 100 -c 4 -m POST -D body.json {url}/v1/chat/completions
	tokwire run --upstream localhost:8000 --records run.jsonl --output run.html -- python app.py
	tokwire run --upstream localhost:8000 --sweep c=1,2,4,8 --slo ttft=500ms -- python load.py --users {c} {url}
	tokwire run --upstream old=gpu1:8000 --upstream new=gpu2:8000 --repeat 5 -- python load.py {url}
	tokwire run --intercept api.example.com -- python agent.py`
}

// Validate is called by kong.
func (c *runCmd) Validate() error {
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	switch {
	case len(c.upstreams()) == 0 && len(c.Intercept) == 0:
		return errors.New("nothing to measure: name an engine with --upstream, such as --upstream localhost:8000, or a host with --intercept")
	case len(c.Command) == 0:
		return errors.New("no command to run: put it after --, as in: tokwire run --upstream localhost:8000 -- python load.py {url}")
	case len(c.upstreams()) == 0 && run.HasPlaceholder(c.Command):
		return errors.New("{url}, {host} and {port} need --upstream: with --intercept the command keeps its own address")
	}
	if err := c.validateSweep(); err != nil { // It sets c.sweep, which the others read.
		return err
	}
	return cmp.Or(c.validateRepeat(), c.validateComparison(), c.validateNames())
}

// upstreams returns those to run against. Without --repeat a later one overrides an earlier, as with any other flag.
func (c *runCmd) upstreams() []string {
	given := c.Upstream
	if c.Repeat == nil && len(given) > 1 {
		given = given[len(given)-1:]
	}
	return withoutEmpty(given)
}

// withoutEmpty drops the values with which a script or a variable says that there is none.
func withoutEmpty(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
}

func (c *runCmd) repeat() int {
	if c.Repeat == nil {
		return 1
	}
	return *c.Repeat
}

// declares reports whether a --label or a --tag has this name.
func (c *runCmd) declares(name string) bool {
	hasName := func(spec string) bool { return strings.HasPrefix(spec, name+"=") }
	return slices.ContainsFunc(slices.Concat(c.Proxy.Label, c.Proxy.Tag), hasName)
}

func (c *runCmd) validateSweep() error {
	sweeps := withoutEmpty(c.Sweep)
	if len(sweeps) > 1 {
		return errors.New("--sweep varies one thing at a time: give it once, and run tokwire again for each value of the other")
	}
	if err := c.options().ValidateRun(len(sweeps) > 0); err != nil || len(sweeps) == 0 {
		return err
	}
	var err error
	if c.sweep, err = sweep.Parse(sweeps[0]); err != nil {
		return fmt.Errorf("--sweep: %w", err)
	}
	name := c.sweep.Name
	placeholder := c.sweep.Placeholder()
	switch {
	case name == history.RunTag || run.HasPlaceholder([]string{placeholder}):
		return fmt.Errorf("--sweep: tokwire has its own use for %s: choose another name", name)
	case c.declares(name):
		return fmt.Errorf("--sweep: its values become the tag %s, which a --tag or --label has too: choose another name", name)
	case !slices.ContainsFunc(c.Command[1:], func(arg string) bool { return strings.Contains(arg, placeholder) }):
		return fmt.Errorf("--sweep: the command has no %s in its arguments: put it where the value goes, or start the command with env %s=%[1]s",
			placeholder, strings.ToUpper(name))
	case len(c.upstreams()) > 1:
		return errors.New("--sweep takes one --upstream: sweep each in turn")
	}
	return nil
}

func (c *runCmd) validateRepeat() error {
	const most = 10_000
	switch {
	case c.Repeat == nil && c.sweep == nil:
		return nil
	case c.repeat() < 1 || c.repeat() > most:
		return fmt.Errorf("--repeat must be from 1 to %d", most)
	case c.declares(history.RunTag):
		return errors.New("--repeat and --sweep need the tag run to tell their runs apart: give your --tag or --label another name")
	}
	return nil
}

func (c *runCmd) validateComparison() error {
	upstreams := c.upstreams()
	switch {
	case len(upstreams) < 2:
		return nil
	case len(upstreams) > 2:
		return fmt.Errorf("--repeat compares two upstreams, and there are %d: give the baseline first, and then one other", len(upstreams))
	case strings.Join(c.Report.Baseline, "") != "":
		return errors.New("with two upstreams the first is the baseline: leave out --baseline, or one --upstream")
	}
	a, errA := endpoint.Parse(upstreams[0])
	b, errB := endpoint.Parse(upstreams[1])
	if errA == nil && errB == nil && a.Name == b.Name {
		return fmt.Errorf("both upstreams are called %q: name them, as in --upstream a=URL --upstream b=URL", a.Name)
	}
	return nil
}

func (c *runCmd) options() answer.Options { return c.Report.addTo(c.Choice.options(periodFlags{})) }

// validateNames fails before the run for a name in --by or --where that no record of it could have.
func (c *runCmd) validateNames() error {
	by, _ := analysis.ParseBy(c.Report.By...) // Both have been validated.
	where, _ := history.ParseWhere(c.Choice.Where)
	for flag, names := range map[string][]string{"--by": by.Names(), "--where": slices.Sorted(maps.Keys(where))} {
		for _, name := range names {
			isSwept := c.sweep != nil && name == c.sweep.Name
			switch {
			case name == history.RunTag || isSwept || c.declares(name):
			case !history.IsField(name):
				return fmt.Errorf("%s: there is no label or tag %q: use %s, or add --label %[2]s=HEADER or --tag %[2]s=SOURCE", flag, name, answer.Fields)
			case c.Proxy.NoConversations && slices.Contains([]string{"conversation", "turn", "cache_miss"}, name):
				return fmt.Errorf("%s %s needs conversations: leave out --no-conversations", flag, name)
			}
		}
	}
	return nil
}

func (c *runCmd) Run(con *console.Streams, given givenFlags) error {
	cfg, err := c.Output.config(&c.Proxy, &c.Reach, given)
	if err != nil {
		return err
	}
	cfg.Stack.Warnings = append(cfg.Stack.Warnings, c.warnings(given)...)
	cfg.Command = c.Command
	cfg.Upstreams = c.upstreams()
	cfg.Repeat = c.repeat()
	cfg.Sweep = c.sweep
	cfg.Listen = c.Listen
	cfg.Intercept = c.Intercept
	cfg.Report = c.options()
	return run.Run(con, cfg)
}

func (c *runCmd) warnings(given givenFlags) []string {
	var warnings []string
	upstreams := c.upstreams()
	if len(upstreams) == 0 {
		warnings = append(warnings, given.ignored("without --upstream", "listen")...)
	}
	if c.Repeat == nil && len(c.Upstream) > 1 {
		warnings = append(warnings, "only the last --upstream is used: to compare two, add --repeat, such as --repeat 5")
	}
	if len(upstreams) > 1 && unlessOff(c.Output.EngineMetrics) != "" {
		warnings = append(warnings, given.ignored("with two upstreams", "engine-metrics")...)
	}
	if unlessOff(c.Output.Records) == "" {
		warnings = append(warnings, given.ignored("without --records", "arrivals")...)
	}
	if len(c.Intercept) == 0 {
		metricsServer, _, _ := strings.Cut(unlessOff(c.Output.EngineMetrics), "?")
		warnings = append(warnings, c.Reach.warnings(given, append(upstreams, metricsServer)...)...)
	}
	return warnings
}
