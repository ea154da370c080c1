//go:build linux || darwin

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// job is tokwire run as a shell starts it: the leader of a process group, here with its output in a pipe.
type job struct {
	*exec.Cmd
	out *os.File
	log bytes.Buffer
}

// startJob runs setup in the shell that becomes tokwire. The command sends a request and then runs script.
// It returns once script has written a byte.
func startJob(t *testing.T, setup, flags, script string) *job {
	enginetest.Tool(t, "curl")
	url := runUpstream(t, simHandler(t, sim.Config{}))
	args := append([]string{"-c", setup + "\n" + `exec "$@"`, "-", binary(t)}, strings.Fields("run --upstream "+url+" "+flags)...)
	args = append(args, "--", "sh", "-c", runCurl+"{url}/v1/chat/completions; "+script)
	out, in, err := os.Pipe()
	servetest.Check(t, err)
	defer in.Close()
	j := &job{Cmd: exec.CommandContext(t.Context(), "sh", args...), out: out}
	j.Dir = t.TempDir()
	j.Stdout = in
	j.Stderr = &j.log
	j.WaitDelay = time.Second
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	servetest.Check(t, j.Start())
	t.Cleanup(func() { out.Close() })
	_, err = out.Read(make([]byte, 1))
	servetest.Check(t, err)
	return j
}

// finish fails the test if any process keeps the output open after tokwire has ended.
func (j *job) finish(t *testing.T) finished {
	_ = j.Wait()
	_ = j.out.SetReadDeadline(time.Now().Add(10 * time.Second))
	text, err := io.ReadAll(j.out)
	if os.IsTimeout(err) {
		t.Error("a process of the command still runs")
		_ = syscall.Kill(-j.Process.Pid, syscall.SIGKILL)
	}
	return finished{j.ProcessState.ExitCode(), string(text), j.log.String()}
}

func TestRunEndsWhatTheCommandStarted(t *testing.T) {
	t.Parallel()
	const stranger = `(sh -c 'until [ -e stopping ]; do sleep 0.05; done; sleep 0.5; echo spared' 2>&1 &)`
	for _, c := range []struct{ name, setup, script, words string }{
		{"but no orphan of another", stranger, `trap 'touch stopping; exit 143' TERM; sleep 60 & echo; wait`, "spared"},
		{"a grandchild", "", `sh -c 'sleep 60 & echo; wait'; true`, "1 ok"},
		{"an orphan", "", `(sleep 60 &); echo; exec sleep 60`, "1 ok"},
		{"one with results to write", "", `sh -c 'trap "sleep 0.3; echo saved; exit" TERM; echo; while :; do sleep 0.1; done'; true`, "saved"},
		{"one that will not stop", "", `sh -c 'trap "" TERM; echo; exec sleep 60'; true`, "1 ok"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			j := startJob(t, c.setup, "", c.script)
			servetest.Check(t, j.Process.Signal(syscall.SIGTERM))
			j.finish(t).want(t, 143, c.words)
		})
	}
}

func TestRunReportsWhenCtrlCEndsItsPipeline(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "--output r.json"} {
		j := startJob(t, "", flags, "echo; exec sleep 60")
		j.out.Close()
		servetest.Check(t, j.Process.Signal(os.Interrupt))
		j.finish(t).want(t, 130, "Requests 1 1 ok")
		if flags != "" && (finished{out: contentOf(filepath.Join(j.Dir, "r.json"))}).figure(t, "requests") != 1 {
			t.Error("the file does not hold the request")
		}
	}
}

func TestRunOutlivesAHangUpUnderNohup(t *testing.T) {
	t.Parallel()
	j := startJob(t, "trap '' HUP", "--repeat 2", "echo; until [ -e hung-up ]; do sleep 0.05; done")
	servetest.Check(t, syscall.Kill(-j.Process.Pid, syscall.SIGHUP))
	servetest.Check(t, os.WriteFile(filepath.Join(j.Dir, "hung-up"), nil, 0o600))
	j.finish(t).want(t, 0, "2 ok")
}

func TestRunFailsIfRecordsAreLost(t *testing.T) {
	t.Parallel()
	const fullDisk = "ulimit -f 0"
	startJob(t, fullDisk, "--records r --repeat 2", "echo").finish(t).want(t, 1, "2 ok", "r lacks 2 of the records")
}
