package run

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tokwire/tokwire/internal/app/console"
)

// The statuses that a shell gives.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

// orphanWait is how long the processes of a tool that was stopped may outlive it, to write their own results.
const orphanWait = 5 * time.Second

// loadTool is the command of tokwire run. It shares our terminal and process group, so that it behaves as if run directly.
type loadTool struct {
	cmd    *exec.Cmd
	signal os.Signal // the first that came while it ran
}

func findProgram(name string) error {
	if _, err := exec.LookPath(name); err != nil {
		return cannotRun(name, err)
	}
	return nil
}

func newLoadTool(con *console.Streams, command []string) *loadTool {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = con.In
	cmd.Stdout = con.Out
	cmd.Stderr = con.Err
	cmd.Env = os.Environ()
	cmd.WaitDelay = lingerWait
	return &loadTool{cmd: cmd}
}

func cannotRun(name string, err error) error {
	switch {
	case !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, fs.ErrNotExist):
		return console.Exit(statusCannotRun, fmt.Errorf("cannot run the command: %w", err))
	case strings.ContainsAny(name, " ="):
		return console.Exit(statusNotFound, fmt.Errorf("there is no program %q: no shell is involved, so give each argument apart, or use sh -c", name))
	}
	return console.Exit(statusNotFound, fmt.Errorf("there is no program %q", name))
}

// setenv takes NAME=VALUE settings. The last of a name wins.
func (t *loadTool) setenv(settings ...string) { t.cmd.Env = append(t.cmd.Env, settings...) }

// HasPlaceholder reports whether a command asks for the proxy's address in one of its arguments.
func HasPlaceholder(command []string) bool {
	return slices.ContainsFunc(command, func(arg string) bool {
		return strings.Contains(arg, "{url}") || strings.Contains(arg, "{host}") || strings.Contains(arg, "{port}")
	})
}

// pointAt gives the tool the address of reverse mode, in the form that each client expects.
func (t *loadTool) pointAt(host, port string) {
	url := "http://" + net.JoinHostPort(host, port)
	fill := strings.NewReplacer("{url}", url, "{host}", host, "{port}", port)
	for i := 1; i < len(t.cmd.Args); i++ {
		t.cmd.Args[i] = fill.Replace(t.cmd.Args[i])
	}
	t.setenv(
		"OPENAI_BASE_URL="+url+"/v1",
		"OPENAI_API_BASE="+url+"/v1", // the older name, which would win in some clients if it were inherited
		"ANTHROPIC_BASE_URL="+url,
		"OLLAMA_HOST="+url,
	)
}

// run waits for the tool while moving its records into the store. A first signal asks the tool to stop, and a second kills it.
func (t *loadTool) run(signals <-chan os.Signal, seen *observer, progress *progressLine) error {
	t.signal = pending(signals)
	if t.signal != nil {
		return console.Exit(console.SignalStatus(t.signal), errors.New("the command was not started"))
	}
	progress.show(seen.progress(time.Now()))
	defer progress.remove()
	started, err := startFamily(t.cmd)
	if err != nil {
		return cannotRun(t.cmd.Args[0], err)
	}
	return t.wait(started, signals, func(now time.Time) {
		seen.flush()
		progress.show(seen.progress(now))
	})
}

// wait returns when the tool has ended. After a signal it also waits for the processes that the tool has started.
func (t *loadTool) wait(started *family, signals <-chan os.Signal, onTick func(time.Time)) error {
	ended := make(chan error, 1)
	go func() { ended <- t.cmd.Wait() }()
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	var passOn, overdue <-chan time.Time
	var failure error
	for running := true; running || t.signal != nil && len(started.members) > 0; {
		var sig os.Signal
		select {
		case err := <-ended:
			running = false
			failure = t.failure(err)
			overdue = time.After(orphanWait)
			sig = pending(signals)
		case now := <-tick.C:
			onTick(now)
		case sig = <-signals:
		case <-passOn:
			started.signal(t.signal)
		case <-overdue:
			started.signal(os.Kill)
			return failure
		}
		if sig != nil && t.signal != nil {
			started.signal(os.Kill)
		} else if sig != nil {
			t.signal = sig
			passOn = time.After(t.signalDelay(sig))
		}
		if t.signal != nil {
			started.look()
		}
	}
	return failure
}

// signalDelay is how long to wait before passing a signal on. A terminal has sent its Ctrl-C to the tool already,
// and many tools take a second one as an order to drop their own results.
func (t *loadTool) signalDelay(sig os.Signal) time.Duration {
	onTerminal := console.IsTerminal(t.cmd.Stdin) || console.IsTerminal(t.cmd.Stderr)
	if sig == os.Interrupt && onTerminal {
		return 5 * time.Second
	}
	return 0
}

// failure turns the result of Wait into an error with the tool's exit status, or nil if the tool succeeded.
func (t *loadTool) failure(err error) error {
	state := t.cmd.ProcessState
	if state == nil {
		return err
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return console.Exit(console.SignalStatus(status.Signal()), fmt.Errorf("the command was stopped (%v)", status.Signal()))
	}
	if !state.Success() {
		return console.Exit(state.ExitCode(), fmt.Errorf("the command failed with status %d", state.ExitCode()))
	}
	return nil
}
