// Package servetest runs "tokwire serve" as a real process, for tests.
package servetest

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/script"
)

// RunManyAtOnce is for the TestMain of a package whose parallel tests mostly wait. Unless -parallel says otherwise, n of
// them run at once, however few cores there are.
func RunManyAtOnce(m *testing.M, n int) {
	_ = flag.Set("test.parallel", strconv.Itoa(n)) // Run parses the command line after this.
	m.Run()
}

// ThreeTries passes if a check of time does in one of three tries, since a busy machine can delay anything. The check
// returns what was mistimed, and must fail the test itself for anything else, so that no other fault is tried again.
func ThreeTries(t testing.TB, check func() (mistimed []string)) {
	t.Helper()
	try := 0
	err := script.RetryTimes(func() error {
		try++
		mistimed := check()
		if len(mistimed) == 0 || t.Failed() {
			return nil
		}
		t.Logf("try %d: %s", try, strings.Join(mistimed, "; "))
		return script.ErrTime
	})
	if err != nil {
		t.Error("times were wrong in three tries")
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition, for longer than a busy machine needs.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Buffer can be read while a process writes to it.
type Buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Process is a running program. It is killed when its test ends.
type Process struct {
	Out, Log Buffer // standard output and error, unless the command had its own

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts any command. Unless the test has chosen a state folder for it, it gets one of its own, so that no history
// reaches that of whoever runs the tests.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	const state = "XDG_STATE_HOME="
	isChosen := func(variable string) bool {
		return strings.HasPrefix(variable, state) && !slices.Contains(os.Environ(), variable)
	}
	if !slices.ContainsFunc(cmd.Env, isChosen) {
		dir, err := os.MkdirTemp("", "state") //nolint:usetesting // t.TempDir would put the test's name in the log, which tests search
		Check(t, err)
		t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
		cmd.Env = append(cmd.Environ(), state+dir, "TOKWIRE_HISTORY=")
	}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Out
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Log
	}
	Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait gives the status.
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have exited.
		<-p.exited
		if t.Failed() {
			t.Logf("%s:\n%.4000s", cmd, &p.Log)
		}
	})
	return p
}

// Signal sends a signal.
func (p *Process) Signal(t testing.TB, sig os.Signal) {
	t.Helper()
	Check(t, p.cmd.Process.Signal(sig))
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	Eventually(t, "the process to exit", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// WaitLog waits for text on standard error.
func (p *Process) WaitLog(t testing.TB, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%q in the log", text), func() bool {
		exited := p.Exited()
		return strings.Contains(p.Log.String(), text) || exited
	})
	if !strings.Contains(p.Log.String(), text) {
		t.Fatalf("it exited without logging %q", text)
	}
}

// Server is a running "tokwire serve", with the addresses from its start-up line.
type Server struct {
	*Process
	Listen       []string
	Forward, Web string
	History      string
}

// Serve starts a command that is "tokwire serve", and waits until it listens.
func Serve(t testing.TB, cmd *exec.Cmd) *Server {
	t.Helper()
	const listening = `"message":"listening"}`
	s := &Server{Process: Start(t, cmd)}
	s.WaitLog(t, listening)
	for line := range strings.Lines(s.Log.String()) {
		if strings.Contains(line, listening) {
			Check(t, json.Unmarshal([]byte(line), s))
		}
	}
	return s
}

// Command is "tokwire serve" for one upstream, on free ports.
func Command(binary, upstream string, args ...string) *exec.Cmd {
	base := []string{"serve", "--upstream", upstream, "--listen", "127.0.0.1:0", "--web.listen-address", "127.0.0.1:0"}
	return exec.Command(binary, append(base, args...)...)
}

// Admin gets a path of the admin address.
func (s *Server) Admin(t testing.TB, path string) (status int, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.Web+path, nil)
	Check(t, err)
	status, body, err = Do(http.DefaultClient, req)
	Check(t, err)
	return status, body
}

// Ask streams one answer through the first listener, and expects all of it.
func (s *Server) Ask(t testing.TB, prompt string, tokens int) string {
	t.Helper()
	status, body, err := Do(http.DefaultClient, Chat("http://"+s.Listen[0], prompt, tokens))
	if err != nil || status != http.StatusOK || !strings.HasSuffix(body, "data: [DONE]\n\n") {
		t.Errorf("got %d, %v, %.200q", status, err, body)
	}
	return body
}

// Chat is a streaming request for the model sim.
func Chat(baseURL, prompt string, tokens int) *http.Request {
	body := fmt.Sprintf(`{"model":"sim","stream":true,"max_tokens":%d,"messages":[{"role":"user","content":%q}]}`, tokens, prompt)
	req, err := http.NewRequest(http.MethodPost, baseURL+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Content-Type", "application/json")
	return req
}

// Do sends a request and reads the whole response.
func Do(client *http.Client, req *http.Request) (status int, body string, err error) {
	res, err := client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	return res.StatusCode, string(data), err
}

// Sim starts a simulated engine, and returns its host:port.
func Sim(t testing.TB, cfg sim.Config) string {
	t.Helper()
	engine, err := sim.New(cfg)
	Check(t, err)
	return Listen(t, engine)
}

// Listen serves a handler until the test ends, and returns its host:port.
func Listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
