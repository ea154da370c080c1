package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/app/console"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// TestMain lets this binary stand in for tokwire, which saves building that.
func TestMain(m *testing.M) {
	const asTokwire = "TOKWIRE_TEST_RUN_MAIN"
	if os.Getenv(asTokwire) != "" {
		main()
	}
	_ = os.Setenv(asTokwire, "1")
	_ = os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0") // or each child would wait a second
	servetest.RunManyAtOnce(m, 12)
}

// binary is a program that acts as tokwire.
func binary(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	servetest.Check(t, err)
	return path
}

// finished is what a command left behind.
type finished struct {
	status   int
	out, err string
}

// invoke runs tokwire in this process. Its outputs are files, which a child process can share.
func invoke(t *testing.T, in io.Reader, args ...string) finished {
	dir := t.TempDir()
	out, _ := os.Create(filepath.Join(dir, "out"))
	defer out.Close()
	errs, _ := os.Create(filepath.Join(dir, "err"))
	defer errs.Close()
	status := execute(args, &console.Streams{In: in, Out: out, Err: errs})
	return finished{status, contentOf(out.Name()), contentOf(errs.Name())}
}

// child runs tokwire as a process, for parallel tests that need their own folder or variables.
type child struct {
	dir string
	env []string
}

func (c child) invoke(t *testing.T, args ...string) finished {
	t.Helper()
	cmd := exec.Command(binary(t), args...)
	cmd.Dir = c.dir
	cmd.Env = append(os.Environ(), c.env...)
	p := servetest.Start(t, cmd)
	status := p.Wait(t)
	return finished{status, p.Out.String(), p.Log.String()}
}

func contentOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// want checks the status, and words that must be in either output.
func (f finished) want(t *testing.T, status int, words ...string) {
	t.Helper()
	all := strings.Join(strings.Fields(f.out+f.err), " ")
	for _, w := range words {
		if !strings.Contains(all, w) {
			t.Errorf("no %q in:\n%s%s", w, f.out, f.err)
		}
	}
	if f.status != status {
		t.Errorf("status %d, want %d:\n%s%s", f.status, status, f.out, f.err)
	}
}

// figure returns a number of the JSON report on standard output.
func (f finished) figure(t *testing.T, path string) float64 {
	t.Helper()
	v := gjson.Get(f.out, path)
	if !gjson.Valid(f.out) || v.Type != gjson.Number {
		t.Fatalf("no %s in:\n%s%s", path, f.out, f.err)
	}
	return v.Float()
}

// The nested module has the test of what real shells offer with these scripts.
func TestCompletionScriptsHaveEveryFlag(t *testing.T) {
	t.Parallel()
	for shell, prefix := range map[string]string{"bash": " --", "zsh": "*--", "fish": " -l "} {
		script := invoke(t, nil, "completion", shell)
		for _, command := range newParser(&console.Streams{}).Model.Children {
			for _, flag := range command.Flags {
				if script.status != 0 || strings.Contains(script.out, prefix+flag.Name) == flag.Hidden {
					t.Errorf("%s is wrong about %s --%s: %s", shell, command.Name, flag.Name, script.err)
				}
			}
		}
	}
}
