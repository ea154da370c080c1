//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

type options struct {
	Parts      []string `short:"p" enum:"${parts}" help:"What to measure: ${parts}. By default, all." placeholder:"NAME"`
	Trial      string   `short:"t" help:"Run only the trials whose name holds this text." placeholder:"TEXT"`
	Contenders []string `short:"c" default:"tokwire" enum:"${contenders}" help:"Whom to set against nginx: ${contenders}. nginx itself shows the method's noise." placeholder:"NAME"`
	Rounds     int      `short:"r" help:"How often each trial is run. By default, three or five times." placeholder:"N"`
	Seconds    float64  `short:"s" help:"How long a timed trial is measured. By default each has its own time." placeholder:"N"`
	Tokwire    string   `type:"existingfile" placeholder:"FILE" help:"The binary to measure. By default it is built from this checkout."`
	Against    string   `type:"existingfile" placeholder:"FILE" help:"Another tokwire binary, to take the place of nginx."`
	Profiles   string   `type:"existingdir" placeholder:"DIR" help:"Save a profile of tokwire for each trial. Profiling itself costs CPU."`

	Relay []string `hidden:"" help:"Be a contender that is written in Go: NAME,LISTEN,UPSTREAM."`
}

// bench is one run of the benchmark.
type bench struct {
	options
	dir         string
	proxyCPU    int
	loadCPU     int
	certificate tls.Certificate // for 127.0.0.1
	largePrompt func() []byte
	results     results
}

func main() {
	var o options
	var names []string
	for _, p := range parts() {
		names = append(names, p.name)
	}
	parsed := kong.Parse(&o, kong.Name("bench"),
		kong.Description("Measures tokwire's cost and error. Tables go to standard output as Markdown, and progress to standard error."),
		kong.Vars{"parts": strings.Join(names, ","), "contenders": strings.Join(append(relays(), tokwire, direct), ",")},
	)
	parsed.FatalIfErrorf(o.run())
}

func (o options) run() error {
	switch {
	case len(o.Relay) == 3:
		return serveHTTPUtil(o.Relay[0], o.Relay[1], o.Relay[2])
	case o.Rounds < 0 || o.Seconds < 0:
		return errors.New("--rounds and --seconds cannot be negative")
	case len(o.chosenParts()) == 0:
		return fmt.Errorf("no trial of these parts has %q in its name", o.Trial)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "tokwire-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	b, err := newBench(o, dir)
	if err != nil {
		return err
	}
	machine := describeMachine()
	if err := b.prepare(ctx); err != nil {
		return err
	}
	fmt.Printf("%s\n\nEach figure is the median of the rounds, with the lowest and highest in brackets. Ratios are to %s.\n", machine, b.yardstick())
	return b.runParts(ctx, os.Stdout)
}

func newBench(o options, dir string) (*bench, error) {
	// This server is wanted only for its certificate.
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	b := &bench{options: o, dir: dir, certificate: certified.TLS.Certificates[0]}
	b.largePrompt = sync.OnceValue(func() []byte { return chatBody(4e6, true) })
	key, err := x509.MarshalPKCS8PrivateKey(b.certificate.PrivateKey)
	if err != nil {
		return nil, err
	}
	text := slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.certificate.Leaf.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	return b, os.WriteFile(b.certificateFile(), text, 0o600)
}

func (b *bench) certificateFile() string { return filepath.Join(b.dir, "certificate.pem") }

// runParts prints each part's results as soon as that part ends, so a run that is cut short loses nothing.
func (b *bench) runParts(ctx context.Context, w io.Writer) error {
	columns := b.Contenders
	if !slices.Contains(columns, b.yardstick()) {
		columns = append(slices.Clone(columns), b.yardstick())
	}
	for _, p := range b.chosenParts() {
		if ctx.Err() != nil {
			break
		}
		start := time.Now()
		b.runPart(ctx, p)
		fmt.Fprintf(w, "\n## %s\n\nRounds: %d. Time taken: %v.\n", p.name, p.rounds, time.Since(start).Round(time.Second))
		b.results.writePart(w, p, columns)
	}
	for _, f := range b.results.failures {
		fmt.Fprintf(w, "\n%v\n", f)
	}
	if len(b.results.failures) > 0 {
		return errors.New("some trials failed")
	}
	return ctx.Err()
}

func (b *bench) prepare(ctx context.Context) error {
	cpus := allowedCPUs()
	if len(cpus) < 2 {
		return errors.New("two cores are needed: one for the proxy and one for the load")
	}
	b.loadCPU = cpus[0]
	b.proxyCPU = cpus[1]
	if b.Tokwire == "" {
		if err := b.buildTokwire(ctx); err != nil {
			return err
		}
	}
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400) // a collection holds up the load
	if err := raiseFileLimit(); err != nil {
		return err
	}
	return process(os.Getpid()).pin(b.loadCPU)
}

// buildTokwire builds without cgo, as a release is built.
func (b *bench) buildTokwire(ctx context.Context) error {
	b.Tokwire = filepath.Join(b.dir, "tokwire")
	build := enginetest.Go(ctx, "build", "-o", b.Tokwire, "./cmd/tokwire")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building tokwire: %w\n%s", err, out)
	}
	return nil
}
