//go:build unix

// Package fleet tests several tokwires together, with real routers, engines and stores.
package fleet

import (
	"bytes"
	"encoding/csv"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var full = flag.Bool("full", false, "use vLLM's scheduler and LiteLLM, and stop the store for a whole minute")

// rig runs the binary, with the same variables each time.
type rig struct {
	testing.TB
	binary string
	env    []string
}

func newRig(t testing.TB, env ...string) *rig {
	return &rig{t, enginetest.Tokwire(t), slices.Concat(os.Environ(), env)}
}

func (g *rig) serve(upstream string, args ...string) *servetest.Server {
	g.Helper()
	cmd := servetest.Command(g.binary, upstream, append(args, "--history", g.TempDir())...)
	cmd.Env = g.env
	return servetest.Serve(g, cmd)
}

// stop returns a file with the server's records.
func (g *rig) stop(s *servetest.Server) string {
	g.Helper()
	s.Signal(g, syscall.SIGTERM)
	s.Wait(g)
	return g.file(s.Out.String())
}

func (g *rig) file(content string) string {
	path := filepath.Join(g.TempDir(), "file")
	servetest.Check(g, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (g *rig) try(args ...string) (out, errors string, err error) {
	cmd := exec.CommandContext(g.Context(), g.binary, args...)
	cmd.Env = g.env
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	return string(stdout), stderr.String(), err
}

func (g *rig) run(args ...string) string {
	g.Helper()
	out, errors, err := g.try(args...)
	if err != nil {
		g.Fatalf("%v: %v\n%s", args, err, errors)
	}
	return out
}

// rows has what report makes of each request, by id and by column.
func (g *rig) rows(sources ...string) map[string]map[string]string {
	g.Helper()
	lines, err := csv.NewReader(bytes.NewBufferString(g.run(append([]string{"report", "--format", "csv"}, sources...)...))).ReadAll()
	servetest.Check(g, err)
	rows := map[string]map[string]string{}
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows[row["id"]] = row
	}
	return rows
}
