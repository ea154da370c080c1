package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/apart"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// wantGolden compares got with a file, or rewrites the file under -update.
func wantGolden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		servetest.Check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	servetest.Check(t, err)
	if got == string(want) {
		return
	}
	gotLines := strings.SplitAfter(got, "\n")
	wantLines := strings.SplitAfter(string(want), "\n")
	i := 0
	for gotLines[i] == wantLines[i] {
		i++
	}
	t.Errorf("%s differs at line %d; if that is meant, run the test with -update\ngot  %q\nwant %q", path, i+1, gotLines[i], wantLines[i])
}

// Users' scripts and manifests depend on every line of this file, so it may only gain lines.
func TestFlagsAreAsReleased(t *testing.T) {
	t.Parallel()
	var b strings.Builder
	root := newParser(&console.Streams{}).Model.Node
	for _, command := range append([]*kong.Node{root}, root.Children...) {
		for _, arg := range command.Positional {
			fmt.Fprintf(&b, "%s <%s>%s\n", command.Name, arg.Name, describeValue(arg))
		}
		for _, f := range command.Flags {
			fmt.Fprintf(&b, "%s --%s%s%s\n", command.Name, f.Name, describeValue(f.Value), describeNames(f))
		}
	}
	wantGolden(t, "testdata/flags.golden", b.String())
}

func describeValue(v *kong.Value) string {
	text := " " + v.Target.Kind().String()
	if v.Required {
		text += " required"
	}
	if v.HasDefault {
		text += " default=" + v.Default
	}
	if v.Enum != "" {
		text += " enum=" + v.Enum
	}
	return text
}

func describeNames(f *kong.Flag) string {
	var b strings.Builder
	if f.Short != 0 {
		fmt.Fprintf(&b, " alias=-%c", f.Short)
	}
	for _, alias := range f.Aliases {
		fmt.Fprintf(&b, " alias=--%s", alias)
	}
	if f.Tag.Negatable != "" {
		b.WriteString(" negatable")
	}
	for _, name := range f.Envs {
		fmt.Fprintf(&b, " env=%s", name)
	}
	return b.String()
}

// output returns what a command prints, and expects an exit status.
func output(t *testing.T, status int, args string) string {
	t.Helper()
	var out, errs bytes.Buffer
	if got := execute(strings.Fields(args), &console.Streams{Out: &out, Err: &errs}); got != status {
		t.Fatalf("%s: status %d, want %d: %s%s", args, got, status, &out, &errs)
	}
	return out.String()
}

func TestReportFormatsAreAsReleased(t *testing.T) {
	t.Parallel()
	const slo = " --slo ttft=150ms,first_content=1s,tpot=12ms,max_gap=100ms,duration=5s"
	for golden, flags := range map[string]string{
		"report.json":          "--format json",
		"report-baseline.json": "--format json --by team --skip 1ms --baseline testdata/baseline.jsonl" + slo,
		"report.csv":           "--format csv",
		"report-slo.csv":       "--format csv --by team" + slo,
	} {
		wantGolden(t, "testdata/"+golden, output(t, 0, "report testdata/records.jsonl "+flags))
	}
}

func testCheckJSONIsAsReleased(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		golden string
		engine sim.Config
		flags  string
		status int
	}{
		{"check-no-timings.json", sim.Config{Engine: "vllm"}, "", 0},
		{"check-other-bytes.json", sim.Config{Engine: "vllm"}, "--keep-usage ", 1},
		{"check-false-timings.json", sim.Config{Engine: "llamacpp", Fault: sim.WrongUnits}, "", 1},
	} {
		t.Run(c.golden, func(t *testing.T) {
			t.Parallel()
			c.engine.TTFT = 5 * time.Millisecond
			c.engine.Pace = 10 * time.Millisecond
			engine, err := sim.New(c.engine)
			servetest.Check(t, err)
			got := output(t, c.status, "check "+c.flags+"--format json --upstream sim="+apart.Serve(t, engine).Listener.Addr().String())
			wantGolden(t, "testdata/"+c.golden, maskTimes(got))
		})
	}
}

// maskTimes blanks measured times, and the rates that come from them.
func maskTimes(report string) string {
	report = regexp.MustCompile(`(_ms": )[-+.\de]+`).ReplaceAllString(report, "${1}0")
	return regexp.MustCompile(`[\d.]+ (ms|tok/s)`).ReplaceAllString(report, "0 $1")
}
