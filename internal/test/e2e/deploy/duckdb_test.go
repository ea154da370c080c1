//go:build unix

package deploy

import (
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// duckDB runs the manual's line on a history of several pieces, each of several frames.
func (d deployment) duckDB(t *testing.T) {
	duckdb := enginetest.Tool(t, "duckdb")
	s := servetest.Serve(t, servetest.Command(d.binary, servetest.Sim(t, sim.Config{TTFT: 1, Pace: 1}), "--history-size", "2MiB"))
	for i := range 400 {
		s.Ask(t, "one two three", 1+i%5)
	}
	s.Signal(t, syscall.SIGTERM)
	s.Wait(t)

	query := regexp.MustCompile(`(?m)^duckdb -c "(.*FROM '\*.*)"$`).FindStringSubmatch(read(t, "../docs/production.md"))
	if query == nil {
		t.Fatal("docs/production.md has no line for DuckDB")
	}
	cmd := exec.Command(duckdb, "-json", "-cmd", "SET autoinstall_known_extensions = false", "-c", query[1])
	cmd.Dir = s.History
	got := gjson.Get(output(t, cmd), "0")
	want := gjson.Parse(output(t, exec.Command(d.binary, "report", s.History, "--format", "json")))
	for _, total := range []string{"requests", "prompt_tokens", "output_tokens"} {
		if got.Get(total).Int() != want.Get(total).Int() || want.Get(total).Int() < 400 {
			t.Errorf("%s: DuckDB has %s, and report %s", total, got.Get(total), want.Get(total))
		}
	}
}
