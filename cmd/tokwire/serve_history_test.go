//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// user has a state folder, and an engine.
type user struct {
	child
	engine string
}

func newUser(t *testing.T) user {
	env := []string{"XDG_STATE_HOME=" + t.TempDir(), "TOKWIRE_HISTORY="}
	return user{child{env: env}, servetest.Sim(t, sim.Config{Engine: "vllm"})}
}

func (u user) serve(t *testing.T, args ...string) *servetest.Server {
	cmd := servetest.Command(binary(t), u.engine, args...)
	cmd.Env = append(os.Environ(), u.env...)
	return servetest.Serve(t, cmd)
}

func (u user) waitForRequests(t *testing.T, want int, sources ...string) {
	t.Helper()
	servetest.Eventually(t, fmt.Sprint(want, " requests in ", sources), func() bool {
		got := u.invoke(t, append([]string{"report", "--format", "json"}, sources...)...)
		return gjson.Get(got.out, "requests").Int() == int64(want)
	})
}

func ask(t *testing.T, s *servetest.Server, requests int) {
	for range requests {
		s.Ask(t, "hello", 2)
	}
}

func TestHistoryOutlastsAKill(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	if got := u.invoke(t, "why"); got.status != 1 || !strings.Contains(got.err, "has kept no history in") {
		t.Errorf("without a history: %+v", got)
	}
	killed := u.serve(t)
	ask(t, killed, 3)
	u.waitForRequests(t, 3)
	killed.Signal(t, syscall.SIGKILL)
	killed.Wait(t)

	s := u.serve(t)
	ask(t, s, 2)
	u.waitForRequests(t, 5, "http://"+s.Web, "--since", "1h")
	u.waitForRequests(t, 5, "http://"+s.Web, s.History)
	id := gjson.Get(killed.Out.String(), "id").Str
	for args, want := range map[string]string{
		"why --id " + id:                            id,
		"why --id nobody":                           "no request in",
		"why --until 2001-01-01":                    "the records run from 20",
		"why http://" + s.Listen[0]:                 "offers no history",
		"why http://u:secret@" + s.Web + "/nothing": "offers no history",
	} {
		if got := u.invoke(t, strings.Fields(args)...); !strings.Contains(got.out+got.err, want) || strings.Contains(got.err, "secret") {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

// Pieces are small here, so that the kill may also come while one is being closed.
func TestAKillUnderLoadLosesAtMostTheLastSecond(t *testing.T) {
	t.Parallel()
	servetest.ThreeTries(t, func() (mistimed []string) {
		u := newUser(t)
		u.engine = servetest.Sim(t, sim.Config{TTFT: 1, Pace: 1})
		s := u.serve(t, "--history-size", "512KiB")
		var answered []time.Time
		kill := time.AfterFunc(1500*time.Millisecond, func() { s.Signal(t, syscall.SIGKILL) })
		defer kill.Stop()
		for ; ; time.Sleep(2 * time.Millisecond) {
			if _, _, err := servetest.Do(http.DefaultClient, servetest.Chat("http://"+s.Listen[0], "hello", 2)); err != nil {
				break
			}
			answered = append(answered, time.Now())
		}
		due, _ := slices.BinarySearchFunc(answered, time.Now().Add(-time.Second), time.Time.Compare)
		s.Wait(t)
		report := u.invoke(t, "report", "--format", "json")
		kept := int(gjson.Get(report.out, "requests").Int())
		if kept > len(answered)+1 || gjson.Get(report.out, "repeated").Exists() || gjson.Get(report.out, "skipped_lines").Exists() {
			t.Errorf("%d were answered: %+v", len(answered), report)
		}
		if kept < max(due, 1) {
			mistimed = append(mistimed, fmt.Sprintf("kept %d records, and %d had ended a second before the kill", kept, due))
		}
		return mistimed
	})
}

func TestWithoutAFolderTheLatestRecordsStayInMemory(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for flags, warnings := range map[string]int{"--no-history": 0, "--history=/proc/tokwire": 1} {
		s := u.serve(t, flags)
		ask(t, s, 3)
		u.waitForRequests(t, 3, "http://"+s.Web)
		s.Signal(t, syscall.SIGTERM)
		if s.Wait(t) != 0 || strings.Count(s.Log.String(), "history cannot be written") != warnings || u.invoke(t, "report").status != 1 {
			t.Errorf("%s: %s", flags, &s.Log)
		}
	}
}

// A limit on the size of a process's files fails a write midway, as a full disk does.
func TestAFullDiskFailsNoRequestAndLosesNoRecordThatFitsInMemory(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	cmd := servetest.Command(binary(t), u.engine)
	s := servetest.Serve(t, cmd)
	limitFiles := func(size uint64) {
		servetest.Check(t, unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	limitFiles(2000)
	ask(t, s, 10)
	s.WaitLog(t, "history cannot be written")
	u.waitForRequests(t, 10, "http://"+s.Web)
	limitFiles(unix.RLIM_INFINITY)
	s.Signal(t, syscall.SIGTERM)
	s.Wait(t)
	u.waitForRequests(t, 10, s.History)
}

func TestATakeoverKeepsBothProcessesRecords(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	old := u.serve(t, "--reuse-port")
	ask(t, old, 3)
	successor := servetest.Serve(t, exec.Command(binary(t), "serve", "--reuse-port", "--upstream", u.engine,
		"--listen", old.Listen[0], "--web.listen-address", old.Web, "--history", old.History))
	ask(t, old, 3)
	old.Signal(t, syscall.SIGTERM)
	old.Wait(t)
	ask(t, successor, 3)
	successor.Signal(t, syscall.SIGTERM)
	successor.Wait(t)
	u.waitForRequests(t, 9)
	if open, _ := filepath.Glob(filepath.Join(old.History, "open*")); open != nil {
		t.Errorf("%v stayed open", open)
	}
}

func TestOnLoopbackTheRecordsAnswerOnlyToKnownHosts(t *testing.T) {
	t.Parallel()
	s := newUser(t).serve(t, "--web.external-url", "https://tokwire.example.com/gpu1")
	for target, want := range map[string]int{
		"localhost/history/": 200, "tokwire.example.com/history/": 200, "tokwire.example.com/": 200,
		"other.example.com/history/": 403, "other.example.com/": 403, "other.example.com/metrics": 200,
		"localhost/history/..%2fx": 404,
	} {
		host, path, _ := strings.Cut(target, "/")
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.Web+"/"+path, nil)
		servetest.Check(t, err)
		req.Host = host
		if status, _, err := servetest.Do(http.DefaultClient, req); status != want {
			t.Errorf("%s: %d, %v; want %d", target, status, err, want)
		}
	}
}
