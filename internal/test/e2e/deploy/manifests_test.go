//go:build unix

// Package deploy runs the files in the repository's deploy folder through the tools that read them.
package deploy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

const (
	chart         = "helm/tokwire"
	rulesFile     = chart + "/files/rules.yml"
	dashboardFile = chart + "/files/dashboard.json"
)

func TestMain(m *testing.M) {
	if err := os.Chdir("../../../../deploy"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// deployment holds the tests that need the binary, which is built once for them all.
type deployment struct{ binary string }

func TestDeployment(t *testing.T) {
	d := deployment{enginetest.Tokwire(t)}
	t.Run("helm", d.helm)
	t.Run("kustomize", d.kustomize)
	t.Run("compose", d.compose)
	t.Run("systemd", d.systemd)
	t.Run("duckdb", d.duckDB)
	t.Run("causes", d.causes)
	t.Run("fleet", d.fleet)
}

func TestReleaseConfig(t *testing.T) {
	tool(t, "goreleaser", "check", "../.goreleaser.yaml")
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	servetest.Check(t, err)
	return string(data)
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	servetest.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	return output(t, exec.Command(enginetest.Tool(t, name), args...))
}

// documents turns YAML documents into one JSON array, to be searched.
func documents(t *testing.T, text string) gjson.Result {
	t.Helper()
	var all []any
	d := yaml.NewDecoder(strings.NewReader(text))
	for {
		var doc any
		err := d.Decode(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		servetest.Check(t, err)
		all = append(all, doc)
	}
	data, err := json.Marshal(all)
	servetest.Check(t, err)
	return gjson.ParseBytes(data)
}

func texts(list gjson.Result) (out []string) {
	for _, item := range list.Array() {
		out = append(out, item.String())
	}
	return out
}

// command is the binary as the image would run it, but on free loopback ports and with these upstreams swapped in.
func (d deployment) command(t *testing.T, args, env []string, swap ...string) *exec.Cmd {
	t.Helper()
	image := regexp.MustCompile(`(?m)^ENV (.*)`).FindStringSubmatch(read(t, "Dockerfile"))[1]
	swap = append(swap, "=/state", "="+t.TempDir(), "=/var/lib/tokwire", "="+t.TempDir())
	local := func(values []string) (out []string) {
		for _, v := range values {
			v = strings.NewReplacer(swap...).Replace(v)
			out = append(out, regexp.MustCompile(`=(127.0.0.1)?:8\d{3}$`).ReplaceAllString(v, "=127.0.0.1:0"))
		}
		return out
	}
	cmd := exec.Command(d.binary, local(args)...)
	cmd.Env = local(append(strings.Fields(image), env...))
	return cmd
}

// runContainer starts a Kubernetes container whose upstream is engine, and expects its probes and a request to pass.
func (d deployment) runContainer(t *testing.T, container gjson.Result, engine string) {
	t.Helper()
	// What a Service named tokwire leaves in every pod.
	env := []string{"TOKWIRE_PORT=tcp://127.0.0.1:1", "TOKWIRE_SERVICE_HOST=127.0.0.1", "TOKWIRE_SERVICE_PORT=1", "TOKWIRE_PORT_1_TCP_PROTO=tcp"}
	for _, v := range container.Get("env").Array() {
		if v.Get("value").Exists() {
			env = append(env, v.Get("name").String()+"="+v.Get("value").String())
		}
	}
	d.wantMemoryToAddUp(t, container)
	if !container.Get(`volumeMounts.#(mountPath=="/state")`).Exists() {
		t.Errorf("the read-only container has no place for its history: %s", container)
	}
	s := servetest.Serve(t, d.command(t, texts(container.Get("args")), env, engine, servetest.Sim(t, sim.Config{})))
	for _, probe := range []string{"livenessProbe", "readinessProbe"} {
		path := container.Get(probe + ".httpGet.path").String()
		if status, _ := s.Admin(t, path); path == "" || status != http.StatusOK {
			t.Errorf("%s %s: %d", probe, path, status)
		}
	}
	wantHistory(t, s)
}

func wantHistory(t *testing.T, s *servetest.Server) {
	t.Helper()
	s.Ask(t, "hi", 3)
	servetest.Eventually(t, "a record in "+s.History, func() bool {
		open, _ := filepath.Glob(filepath.Join(s.History, "open_*"))
		return len(open) == 1 && read(t, open[0]) != ""
	})
}

// wantMemoryToAddUp holds a container's limits against the default budgets, as the binary's help gives them.
func (d deployment) wantMemoryToAddUp(t *testing.T, container gjson.Result) {
	t.Helper()
	size := func(text string) uint64 {
		n, err := humanize.ParseBytes(text)
		servetest.Check(t, err)
		return n
	}
	help := output(t, exec.Command(d.binary, "serve", "--help"))
	budget := func(name string) uint64 { return size(regexp.MustCompile(name + `=(\w+)`).FindStringSubmatch(help)[1]) }
	limit := size(container.Get("resources.limits.memory").String())
	heap := size(container.Get(`env.#(name=="GOMEMLIMIT").value`).String())
	offHeap := budget("--max-bodies") + budget("--max-backlogs")
	if heap+offHeap >= limit || heap < 2*budget("--max-events") {
		t.Errorf("a limit of %d MiB does not suit GOMEMLIMIT=%dMiB and %d MiB outside the heap", limit>>20, heap>>20, offHeap>>20)
	}
}

// wantOneTmp expects a container to have one volume on /tmp, which its pod declares as an emptyDir.
func wantOneTmp(t *testing.T, pod, container gjson.Result) {
	t.Helper()
	names := texts(container.Get(`volumeMounts.#(mountPath=="/tmp")#.name`))
	if len(names) != 1 || !pod.Get(`volumes.#(name=="`+names[0]+`").emptyDir`).IsObject() {
		t.Errorf("want one emptyDir on /tmp: %s", pod)
	}
}

func TestChartOptions(t *testing.T) {
	const least = "image.repository=tokwire,image.tag=dev,upstream=engine.invalid,podMonitor.enabled=true"
	const volume = ",extraVolumes[0].name=own,extraVolumes[0].emptyDir.medium=Memory,extraVolumeMounts[0].name=own,extraVolumeMounts[0].mountPath="
	for _, c := range []struct{ values, mounts, classic string }{
		{",history.enabled=false", "[tokwire-tmp]", "true"},
		{volume + "/data", "[own tokwire-tmp tokwire-history]", "true"},
		{volume + "/tmp", "[own tokwire-history]", "true"},
		{",podMonitor.scrapeClassicHistograms=false", "[tokwire-tmp tokwire-history]", ""},
		{",podMonitor.scrapeClassicHistograms=null,extraVolumes=null,history=null", "[tokwire-tmp tokwire-history]", "true"},
	} {
		docs := documents(t, tool(t, "helm", "template", "wire", chart, "--set", least+c.values))
		pod := docs.Get(`#(kind=="Deployment").spec.template.spec`)
		wantOneTmp(t, pod, pod.Get("containers.0"))
		mounts := fmt.Sprint(texts(pod.Get("containers.0.volumeMounts.#.name")))
		classic := docs.Get(`#(kind=="PodMonitor").spec.scrapeClassicHistograms`).String()
		if mounts != c.mounts || classic != c.classic {
			t.Errorf("%q: mounts %s and scrapeClassicHistograms %q, want %s and %q", c.values, mounts, classic, c.mounts, c.classic)
		}
	}
}

func (d deployment) helm(t *testing.T) {
	const least = "image.repository=tokwire,image.tag=dev,upstream=llama=http://engine.invalid"
	const most = least + ",engine=vllm,force=false,records=false,labels.team=X-Team,extraArgs={--arrivals},drain.timeoutSeconds=600," +
		"history.size=2GiB,history.volume.persistentVolumeClaim.claimName=kept,externalURL=https://page.invalid," +
		"extraEnv[0].name=TOKWIRE_MAX_BODY,extraEnv[0].value=1MiB,podMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true"
	var docs gjson.Result
	for _, values := range []string{least, most} {
		tool(t, "helm", "lint", "--strict", chart, "--set", values)
		docs = documents(t, tool(t, "helm", "template", "wire", chart, "--set", values))
		d.runContainer(t, docs.Get(`#(kind=="Deployment").spec.template.spec.containers.0`), "engine.invalid")
	}
	for path, want := range map[string]string{
		`#(kind=="Deployment").spec.template.spec.terminationGracePeriodSeconds`: "615",
		`#(kind=="Deployment").spec.template.spec.volumes.1|@ugly`:               `{"name":"tokwire-history","persistentVolumeClaim":{"claimName":"kept"}}`,
		`#(kind=="PodMonitor").spec.selector`:                                    docs.Get(`#(kind=="Deployment").spec.selector`).Raw,
		`#(kind=="PrometheusRule").spec`:                                         documents(t, read(t, rulesFile)).Get("0").Raw,
		`#(kind=="ConfigMap").data.tokwire\.json`:                                read(t, dashboardFile),
	} {
		if got := docs.Get(path).String(); got != want {
			t.Errorf("%s: got %.200q, want %.200q", path, got, want)
		}
	}
}

func (d deployment) kustomize(t *testing.T) {
	docs := documents(t, tool(t, "kubectl", "kustomize", "kustomize/example"))
	monitor := documents(t, read(t, "kustomize/podmonitor.yaml")).Get("0.spec")
	if !monitor.Get("scrapeClassicHistograms").Bool() {
		t.Errorf("the PodMonitor would lose the _bucket series: %s", monitor)
	}
	for name, engine := range map[string]string{"vllm": "127.0.0.1:8000", "sglang": "127.0.0.1:30000"} {
		own := docs.Get(`#(metadata.name=="` + name + `")#`)
		pod := own.Get(`#(kind=="Deployment").spec.template`)
		sidecar := pod.Get(`spec.initContainers.#(name=="tokwire")`)
		if sidecar.Get("restartPolicy").String() != "Always" || pod.Get("spec.containers.0.name").String() != name ||
			!slices.Contains(texts(sidecar.Get("args")), "--listen=:"+own.Get(`#(kind=="Service").spec.ports.0.targetPort`).String()) ||
			!slices.Contains(texts(sidecar.Get("ports.#.name")), monitor.Get("podMetricsEndpoints.0.port").String()) ||
			pod.Get("metadata.labels.tokwire").String() != monitor.Get("selector.matchLabels.tokwire").String() {
			t.Errorf("%s is not wired up: %s", name, own)
		}
		if probe := pod.Get("spec.containers.0.readinessProbe"); probe.Get("timeoutSeconds").Int() < 5 {
			t.Errorf("a busy %s would fail its probe: %s", name, probe)
		}
		wantOneTmp(t, pod.Get("spec"), sidecar)
		d.runContainer(t, sidecar, engine)
	}
}

func (d deployment) compose(t *testing.T) {
	services := gjson.Get(tool(t, "docker-compose", "-f", "compose/compose.yaml", "config", "--format", "json"), "services")
	for _, source := range texts(services.Get(`@values.#.volumes.#(type=="bind")#.source|@flatten`)) {
		read(t, source)
	}
	if !slices.Contains(texts(services.Get("tokwire.tmpfs")), "/tmp") {
		t.Errorf("the read-only container has no /tmp to write to: %s", services.Get("tokwire"))
	}
	if services.Get(`tokwire.volumes.#(target=="/state").type`).String() != "volume" {
		t.Errorf("the history has no volume: %s", services.Get("tokwire"))
	}
	tool(t, "promtool", "check", "config", "--syntax-only", "compose/prometheus.yml")

	var engines []string
	for _, name := range []string{"vllm", "strata"} {
		p := servetest.Start(t, d.command(t, texts(services.Get(name+".command")), nil))
		servetest.Eventually(t, name, func() bool { return strings.HasSuffix(p.Out.String(), "\n") })
		_, addr, _ := strings.Cut(strings.TrimSpace(p.Out.String()), "http://")
		engines = append(engines, name+":8000", addr)
	}
	s := servetest.Serve(t, d.command(t, texts(services.Get("tokwire.command")), nil, engines...))
	traffic := exec.Command("sh", "compose/traffic.sh", "http://"+s.Listen[0], "http://"+s.Listen[1])
	traffic.Env = []string{"ROUNDS=1", "PATH=" + filepath.Dir(enginetest.Tool(t, "curl")) + ":" + os.Getenv("PATH")}
	output(t, traffic)
	s.Signal(t, syscall.SIGTERM)
	s.Wait(t)
	if out := s.Out.String(); strings.Count(out, `"outcome":"ok"`) != 4 || !strings.Contains(out, `"disagrees"`) || !strings.Contains(out, `"cached_tokens":9`) {
		t.Errorf("want four requests, with a cache hit and a disagreement, got %s", out)
	}
}

func (d deployment) systemd(t *testing.T) {
	unit := read(t, "systemd/tokwire.service")
	installed := write(t, "tokwire.service", strings.ReplaceAll(unit, "/usr/local/bin/tokwire", d.binary))
	// It only warns about a setting that it does not know.
	if out, err := exec.Command(enginetest.Tool(t, "systemd-analyze"), "verify", installed).CombinedOutput(); err != nil || bytes.Contains(out, []byte("tokwire")) {
		t.Errorf("%v: %s", err, out)
	}
	env := regexp.MustCompile(`TOKWIRE_\w+=.*`).FindAllString(unit+read(t, "systemd/tokwire.env"), -1)
	args := strings.Fields(regexp.MustCompile(`ExecStart=\S+(.*)`).FindStringSubmatch(unit)[1])
	logs := t.TempDir()
	s := servetest.Serve(t, d.command(t, args, env, "127.0.0.1:8000", servetest.Sim(t, sim.Config{}), "/var/log/tokwire", logs))
	wantHistory(t, s)
	servetest.Eventually(t, "a record", func() bool { return read(t, filepath.Join(logs, "records.jsonl")) != "" })
}
