//go:build unix

package advice

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// fleet starts engines of one kind as trials need them. It keeps them until its test ends, since a start takes seconds.
type fleet struct {
	t       *testing.T
	binary  string
	start   func(enginetest.T, settings) *enginetest.Engine
	running map[string]*enginetest.Engine
}

func newFleet(t *testing.T, start func(enginetest.T, settings) *enginetest.Engine) *fleet {
	return &fleet{t: t, binary: enginetest.Tokwire(t), start: start, running: map[string]*enginetest.Engine{}}
}

// lasting is a subtest whose engines and folders last as long as its parent.
type lasting struct {
	*testing.T
	subtest *testing.T
}

func (l lasting) Fatal(args ...any) { l.subtest.Fatal(args...) }
func (l lasting) Skip(args ...any)  { l.subtest.Skip(args...) }

func (f *fleet) engine(t *testing.T, s settings, replica int) *enginetest.Engine {
	key := fmt.Sprint(s, replica)
	if f.running[key] == nil {
		engine := f.start(lasting{f.t, t}, s)
		// An engine's first answer loads code or a model.
		(&client{t: t, urls: []string{engine.URL}}).send(ask(10, 2))
		f.running[key] = engine
	}
	return f.running[key]
}

// withFlags starts an engine whose settings are flags.
func withFlags(start func(enginetest.T, ...string) *enginetest.Engine) func(enginetest.T, settings) *enginetest.Engine {
	return func(t enginetest.T, s settings) *enginetest.Engine {
		var flags []string
		for name, value := range s {
			flags = append(flags, strings.Fields(name+" "+value)...)
		}
		return start(t, flags...)
	}
}

// played is what some traffic has left behind.
type played struct {
	binary, file string
	ownFigure    float64
	victims      []*accounting.Record
	truth        map[string]gjson.Result // the account that vLLM's scheduler keeps, by the response's id
}

// play sends traffic through "tokwire serve". A request that fails ends the test.
func (f *fleet) play(t *testing.T, s setup, traffic func(*client)) *played {
	engines := []*enginetest.Engine{f.engine(t, s.settings, 0)}
	if s.route != nil {
		engines = append(engines, f.engine(t, s.settings, 1))
	}
	p := &played{binary: f.binary, file: filepath.Join(t.TempDir(), "records.jsonl"), truth: map[string]gjson.Result{}}
	args := []string{"serve", "--web.listen-address", "off", "--records", p.file}
	for _, engine := range engines {
		args = append(args, "--upstream", engine.Addr, "--listen", enginetest.FreeAddr(t))
	}
	proxy := servetest.Serve(t, exec.Command(f.binary, args...))
	c := &client{t: t, route: s.route, engines: engines}
	for _, addr := range proxy.Listen {
		c.urls = append(c.urls, "http://"+addr)
	}
	traffic(c)
	c.open.Wait()
	proxy.Signal(t, syscall.SIGTERM)
	if status := proxy.Wait(t); status != 0 || t.Failed() {
		t.Fatalf("the traffic was not served with %v, and tokwire exited with %d", s.settings, status)
	}
	p.ownFigure = c.ownFigure
	p.read(t, engines)
	return p
}

func (p *played) read(t *testing.T, engines []*enginetest.Engine) {
	for line := range strings.Lines(readFile(t, p.file)) {
		var r accounting.Record
		servetest.Check(t, json.Unmarshal([]byte(line), &r))
		if strings.HasPrefix(r.ID, victimPrefix) {
			p.victims = append(p.victims, &r)
		}
	}
	if len(p.victims) == 0 {
		t.Fatal("the traffic has no victims")
	}
	for _, engine := range engines {
		if engine.Truth == "" {
			continue
		}
		for line := range strings.Lines(readFile(t, engine.Truth)) {
			p.truth[gjson.Get(line, "id").Str] = gjson.Parse(line)
		}
	}
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	servetest.Check(t, err)
	return string(data)
}

func (p *played) why(t *testing.T, format string) string {
	out, err := exec.Command(p.binary, "why", p.file, "--format", format).Output()
	servetest.Check(t, err)
	return string(out)
}

// remedyFor returns the remedy of the costliest incident that has this cause, if there is one.
func (p *played) remedyFor(t *testing.T, cause string) string {
	incident := gjson.Get(p.why(t, "json"), fmt.Sprintf("incidents.#(cause==%q)", cause))
	t.Log(t.Name()+":", cmp.Or(incident.Get("text").Str, "tokwire named no such incident"))
	return incident.Get("remedy").Str
}
