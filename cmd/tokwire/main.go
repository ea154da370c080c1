// Command tokwire is a measuring proxy for LLM inference servers.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"
)

// cli lists the commands, each of which has its own file.
type cli struct {
	Version kong.VersionFlag `help:"Print the version and exit." env:"-"`
	Serve   serveCmd         `cmd:"" help:"Run the proxy."`
	Run     runCmd           `cmd:"" help:"Run a load tool through the proxy, and report on its requests."`
	Report  reportCmd        `cmd:"" help:"Report on saved records."`
	CA      caCmd            `cmd:"" name:"ca" help:"Make the certificate authority for forward mode."`
	Check   checkCmd         `cmd:"" help:"Say what can be measured on an engine, and whether its own timings are true."`
	Demo    demoCmd          `cmd:"" help:"Show three measuring faults on simulated engines."`
	Sim     simCmd           `cmd:"" help:"Run a simulated engine with known timing."`

	Completion completionCmd `cmd:"" help:"Print a completion script for a shell."`
}

// console is where a command reads and writes. It is passed to every Run method.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// exitError is an error with its own exit status. With a nil err, nothing is printed.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

const description = `A measuring proxy for LLM inference servers: true TTFT, ITL, decode tok/s and prompt tokens, from the wire.

Examples:

	tokwire demo
	tokwire serve --upstream localhost:8000
	tokwire check --upstream localhost:8000
	tokwire run --upstream localhost:8000 -- python load.py --base-url {url}
	tokwire report records.jsonl`

func main() {
	os.Exit(run(os.Args[1:], &console{in: os.Stdin, out: os.Stdout, err: os.Stderr}))
}

func newParser(con *console) *kong.Kong {
	return kong.Must(&cli{},
		kong.Name("tokwire"),
		kong.Description(description),
		kong.Writers(con.out, con.err),
		kong.DefaultEnvars("TOKWIRE"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"version": "tokwire " + buildVersion()},
		kong.Bind(con),
	)
}

// run returns the exit status: 2 for a wrong command line, 1 for any other failure unless the command says otherwise.
func run(args []string, con *console) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	ctx, err := newParser(con).Parse(args)
	if err != nil {
		fmt.Fprintf(con.err, "tokwire: %v (see --help)\n", err)
		return 2
	}
	exit := exitError{status: 1, err: ctx.Run()}
	if exit.err == nil {
		return 0
	}
	errors.As(exit.err, &exit)
	if exit.err != nil {
		fmt.Fprintf(con.err, "tokwire: %v\n", exit.err)
	}
	return exit.status
}
