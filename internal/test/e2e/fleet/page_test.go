//go:build unix

package fleet

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// view starts "tokwire view", and returns its first view.
func (g *rig) view(args ...string) (*servetest.Process, *exec.Cmd, gjson.Result) {
	g.Helper()
	cmd := exec.Command(g.binary, append([]string{"view"}, args...)...)
	cmd.Env = g.env
	p := servetest.Start(g, cmd)
	servetest.Eventually(g, "the page", func() bool { return p.Exited() || strings.HasSuffix(p.Out.String(), "\n") })
	req, err := http.NewRequestWithContext(g.Context(), http.MethodGet, regexp.MustCompile(`http://\S+`).FindString(p.Out.String())+"?ask=view", nil)
	servetest.Check(g, err)
	_, view, err := servetest.Do(http.DefaultClient, req)
	if err != nil || !gjson.Get(view, "figures").Exists() {
		g.Fatalf("%v: %.300s %s", err, view, &p.Log)
	}
	return p, cmd, gjson.Parse(view)
}

func TestOnePageShowsTheFleet(t *testing.T) {
	g := newRig(t)
	key := g.file(strings.Repeat("k", 32))
	down := "http://" + servetest.Listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	sources := []string{down}
	var targets []*enginetest.Engine
	for i, paceMs := range []int{1, 1, 20, 1} {
		engine := servetest.Sim(t, sim.Config{PrefixCache: true, Pace: time.Duration(paceMs) * time.Millisecond})
		s := g.serve("vllm="+engine, "--instance", fmt.Sprint("pod-", i), "--fleet-key-file", key)
		targets = append(targets, &enginetest.Engine{Addr: s.Listen[0]})
		sources = append(sources, "http://"+s.Web)
	}
	playAgents(t, enginetest.Balancer(t, "", targets...), 4)
	_, _, view := g.view(sources...)
	figures := view.Get("figures")
	for part, want := range map[string]string{
		"groups":        `pod-0/vllm.*pod-1/vllm.*pod-2/vllm.*pod-3/vllm`,
		"incidents":     `"cause":"decode"[^}]*"upstream":"pod-2/vllm"`,
		"conversations": `"moved"`,
		"alerts":        `1 source did not answer.*` + down,
	} {
		if got := figures.Get(part).Raw; !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s lacks %s: %.2500s", part, want, got)
		}
	}
}
