// Package enginetest gives tests real engines and outside programs. docs/dev/testing.md describes both.
//
// A test that needs something that is not installed is skipped, or fails if CI=true.
package enginetest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
)

// T is the part of testing.TB that is needed, which the benchmark can provide too.
type T interface {
	Cleanup(func())
	Context() context.Context
	Fatal(args ...any)
	Helper()
	Skip(args ...any)
	TempDir() string
}

// toolsDir is where .ci/install puts what is not a Debian package, one folder each.
func toolsDir() string {
	if dir := os.Getenv("TOKWIRE_TEST_TOOLS"); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir() // without one, nothing is found
	return filepath.Join(cache, "tokwire")
}

func notInstalled(name string) error {
	return fmt.Errorf("%s is not installed: run `bash .ci/install`, or set TOKWIRE_TEST_TOOLS (now %s)", name, toolsDir())
}

// Find returns the path of a program, from PATH or the tools folder.
func Find(name string) (string, error) {
	installed, _ := filepath.Glob(filepath.Join(toolsDir(), "*", "bin", name))
	// Debian puts servers in a folder that only root has on PATH.
	for _, candidate := range append([]string{name, "/usr/sbin/" + name}, installed...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", notInstalled(name)
}

// missing skips the test, or fails it in CI.
func missing(t T, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(err)
	}
	t.Skip(err)
}

// Tool is Find for a test.
func Tool(t T, name string) string {
	t.Helper()
	path, err := Find(name)
	if err != nil {
		missing(t, err)
	}
	return path
}

// pinned returns a path in the tools folder. It ignores PATH, because tests expect the behaviour of one version.
func pinned(t T, name string) string {
	t.Helper()
	path := filepath.Join(toolsDir(), name)
	if _, err := os.Stat(path); err != nil {
		missing(t, notInstalled(name))
	}
	return path
}

// Node returns a command that runs a CommonJS script, which may require the packages of .ci/clients.
func Node(t T, script string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Tool(t, "node"), append([]string{script}, args...)...)
	cmd.Env = append(os.Environ(), "NODE_PATH="+pinned(t, "clients/node_modules"))
	return cmd
}

func mustRun(t T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatal(fmt.Sprintf("%s: %v\n%s", cmd, err, out))
	}
}

// Alone waits until no other test that called it is running, in any package, and keeps them waiting until t ends.
// It is for tests that measure time and tests that load the machine. A test and its subtests call it once in all.
func Alone(t T) {
	t.Helper()
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("tokwire-test-%d.lock", os.Getuid())))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lock.Unlock() })
}

// VLLMPython returns the path of the Python that has vLLM.
func VLLMPython(t T) string {
	t.Helper()
	return pinned(t, "vllm/bin/python")
}
