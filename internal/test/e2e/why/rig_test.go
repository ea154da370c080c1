package why_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/causes"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// upstream is an engine that has been warmed up.
type upstream struct {
	*enginetest.Engine
	name  string
	flags []string
}

type starter func(t enginetest.T, flags ...string) *enginetest.Engine

func startUpstream(t *testing.T, name string, start starter, flags ...string) upstream {
	t.Helper()
	engine := start(t, flags...)
	// An engine's first answer loads code or a model.
	call{id: "warm-up", messages: []message{{"user", "hello"}}, tokens: 4}.send(t, engine.URL)
	return upstream{engine, name, flags}
}

// rig is "tokwire serve" in front of some engines, making one recording.
type rig struct {
	dir       string
	upstreams []upstream
	server    *servetest.Server
	pauses    func() []causes.Span
}

func newRig(t *testing.T, name string, upstreams ...upstream) *rig {
	t.Helper()
	g := &rig{dir: newFolder(t, name), upstreams: upstreams}
	args := []string{
		"serve", "--web.listen-address", "off", "--tag", "user=header:X-User", "--label", "team=X-Team",
		"--arrivals", "--records", filepath.Join(g.dir, causes.RecordsFile),
	}
	for _, u := range upstreams {
		args = append(args, "--upstream", u.name+"="+u.Addr, "--listen", enginetest.FreeAddr(t))
	}
	g.server = servetest.Serve(t, exec.Command(enginetest.Tokwire(t), args...))
	g.pauses = watchMachine(t.Context())
	return g
}

// url is the proxy's address for an upstream.
func (g *rig) url(upstream int) string { return "http://" + g.server.Listen[upstream] }

// finish stops the proxy, completes the recording and returns its folder.
func (g *rig) finish(t *testing.T, p causes.Plan) string {
	t.Helper()
	p.Pauses = g.pauses()
	g.server.Signal(t, syscall.SIGTERM)
	if status := g.server.Wait(t); status != 0 {
		t.Fatalf("tokwire exited with %d", status)
	}
	p.Flags = map[string][]string{}
	var truth []byte
	for _, u := range g.upstreams {
		p.Flags[u.name] = u.flags
		if u.Truth != "" {
			truth = append(truth, must(os.ReadFile(u.Truth))...)
		}
	}
	if truth != nil {
		servetest.Check(t, os.WriteFile(filepath.Join(g.dir, causes.TruthFile), truth, 0o644))
	}
	servetest.Check(t, os.WriteFile(filepath.Join(g.dir, causes.PlanFile), must(json.MarshalIndent(p, "", "  ")), 0o644))
	return g.dir
}

// watchMachine notes the times in which this process could not run. The function that it returns ends the watch.
func watchMachine(ctx context.Context) func() []causes.Span {
	const tick, pause = 10 * time.Millisecond, 100 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	var pauses []causes.Span
	var watching sync.WaitGroup
	watching.Go(func() {
		for before := time.Now(); ctx.Err() == nil; {
			time.Sleep(tick)
			now := time.Now()
			if now.Sub(before) >= pause {
				pauses = append(pauses, causes.Span{Start: before, End: now})
			}
			before = now
		}
	})
	return func() []causes.Span {
		cancel()
		watching.Wait()
		return pauses
	}
}
