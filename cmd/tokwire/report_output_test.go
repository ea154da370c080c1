//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/test/servetest"
)

func TestAReportThatFailsLeavesTheOldOutput(t *testing.T) {
	t.Parallel()
	// Enough records that rows of CSV are written before the second input is opened.
	var records strings.Builder
	for i := range 500 {
		fmt.Fprintf(&records, `{"v":1,"time":"2026-01-01T00:00:00.%06dZ","outcome":"ok"}`+"\n", i)
	}
	for _, c := range []struct{ name, setup, inputs, output, words string }{
		{"a full disk", "ulimit -f 0", "r", "o.html", "file too large"},
		{"a mistyped second input", "", "r typo", "o.csv", "typo"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			output := filepath.Join(dir, c.output)
			servetest.Check(t, os.WriteFile(filepath.Join(dir, "r"), []byte(records.String()), 0o600))
			servetest.Check(t, os.WriteFile(output, []byte("old"), 0o600))
			script := c.setup + "\n" + `exec "$0" report ` + c.inputs + " --output " + c.output
			cmd := exec.CommandContext(t.Context(), "sh", "-c", script, binary(t))
			cmd.Dir = dir
			said, err := cmd.CombinedOutput()
			if err == nil || !strings.Contains(string(said), c.words) {
				t.Errorf("it ended with %v, and said %q", err, said)
			}
			if got := contentOf(output); got != "old" {
				t.Errorf("the file now starts with %.20q", got)
			}
		})
	}
}
