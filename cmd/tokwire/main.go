// Command tokwire is a measuring proxy for LLM inference servers.
package main

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/tokwire/tokwire/internal/app/console"
)

// cli lists the commands. Each has a file here with its flags, and a package under internal/app that does its work.
type cli struct {
	Version kong.VersionFlag `help:"Print the version and exit." env:"-"`
	Serve   serveCmd         `cmd:"" help:"Run the proxy."`
	Run     runCmd           `cmd:"" help:"Run a load tool through the proxy, and report on its requests."`
	Report  reportCmd        `cmd:"" help:"Report on saved records."`
	Why     whyCmd           `cmd:"" help:"Say why requests were slow, from saved records."`
	View    viewCmd          `cmd:"" help:"Serve the page of saved records, for any period, filter or grouping."`
	Plan    planCmd          `cmd:"" help:"Predict what more load, more replicas or other settings would do, from saved records."`
	Replay  replayCmd        `cmd:"" help:"Send recorded traffic to an engine again, in made-up text."`
	CA      caCmd            `cmd:"" name:"ca" help:"Make the certificate authority for forward mode."`
	Check   checkCmd         `cmd:"" help:"Say what can be measured on an engine, and whether its own timings are true."`
	Demo    demoCmd          `cmd:"" help:"Show three measuring faults, and the cause of a stall, on simulated engines."`
	Sim     simCmd           `cmd:"" help:"Run a simulated engine with known timing."`

	Completion completionCmd `cmd:"" help:"Print a completion script for a shell."`
}

const description = `A measuring proxy for LLM inference servers: true TTFT, ITL, decode tok/s and prompt tokens, from the wire.

Examples:

	tokwire demo
	tokwire serve --upstream localhost:8000
	tokwire check --upstream localhost:8000
	tokwire run --upstream localhost:8000 -- python load.py --base-url {url}
	tokwire report records.jsonl
	tokwire why --since 15m`

func main() {
	os.Exit(execute(os.Args[1:], &console.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

func newParser(con *console.Streams) *kong.Kong {
	return kong.Must(&cli{},
		kong.Name("tokwire"),
		kong.Description(description),
		kong.Writers(con.Out, con.Err),
		kong.DefaultEnvars("TOKWIRE"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"version": "tokwire " + buildVersion()},
		kong.Bind(con),
	)
}

// execute returns the exit status: 2 for a wrong command line, 1 for any other failure unless the command says otherwise.
func execute(args []string, con *console.Streams) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	ctx, err := newParser(con).Parse(args)
	if err != nil {
		fmt.Fprintf(con.Err, "tokwire: %v (see --help)\n", err)
		return console.StatusUsage
	}
	status, err := console.Status(ctx.Run(givenFlagsOf(ctx)))
	if err != nil {
		fmt.Fprintf(con.Err, "tokwire: %v\n", err)
	}
	return status
}
