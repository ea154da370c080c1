//go:build unix

package browser_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// TestAnAlertLeadsToItsCauseAfterAKill is an incident at night that somebody looks into in the morning.
func TestAnAlertLeadsToItsCauseAfterAKill(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	enginetest.Alone(t)
	binary := enginetest.Tokwire(t)
	engine := enginetest.Llama(t, "-np", "3", "-c", "12288")
	quick := servetest.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`)
	}))
	args := []string{
		"serve", "--upstream", "gpu1=" + engine.Addr, "--listen", enginetest.FreeAddr(t), "--upstream", "quick=" + quick, "--listen", enginetest.FreeAddr(t),
		"--web.listen-address", enginetest.FreeAddr(t), "--tag", "user=header:X-User",
	}
	env := append(os.Environ(), "XDG_STATE_HOME="+t.TempDir(), "TOKWIRE_HISTORY=")
	tokwire := func(args ...string) *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Env = env
		return cmd
	}
	g := &engineRig{t, servetest.Serve(t, tokwire(args...)), letters(0, 400)}
	link := startAlerting(t, g.server.Web)

	g.talk("chen", 8, 50, never)
	g.calmly("warm", func() { g.ask("dev-warm", 20, g.system, "Hello") })
	g.calmly("queue", g.plantQueue)
	g.calmly("prompt", g.plantLongPrompt)
	links := []string{link()}
	flood(t, "http://"+g.server.Listen[1], 50_000)
	links = append(links, link()) // Its period holds those too, and so is summed up.
	g.server.Signal(t, syscall.SIGKILL)
	g.server.Wait(t)
	servetest.Serve(t, tokwire(args...))

	b := startChromium(t).use(t)
	for _, link := range links {
		b.open("about:blank")
		b.open(link + "&incidents=all")
		b.shows("#incidents .queue", "user=batch")
		b.shows("#incidents .others_prefill", "batch-long", "user=batch")
		t.Log(link, "\n", b.value(element("#incidents")+".innerText"))
		b.checkWidths()
		b.click("#incidents .others_prefill .links a", "batch-long")
		b.shows("dialog", "Where its time went", "user=batch")

		_, hash, _ := strings.Cut(link, "#")
		choices, _ := url.ParseQuery(hash)
		out, err := tokwire("why", "--since", choices.Get("from"), "--until", choices.Get("to"), "--where", "upstream=gpu1").CombinedOutput()
		for _, want := range []string{"queue", "batch-long", "user=batch"} {
			if err != nil || !strings.Contains(string(out), want) {
				t.Errorf("why lacks %q: %v\n%s", want, err, out)
			}
		}
	}
}

func flood(t *testing.T, base string, requests int) {
	const clients = 4
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			for range requests / clients {
				req, _ := http.NewRequest(http.MethodPost, base+"/v1/chat/completions", strings.NewReader(`{"model":"m","messages":[]}`))
				if status, _, err := servetest.Do(client, req); status != http.StatusOK {
					t.Errorf("status %d, %v", status, err)
					return
				}
			}
		})
	}
	group.Wait()
}

// startAlerting runs a Prometheus with an alert that fires at once, and has the link of our own alerts. It returns a
// function that gives the link as of now.
func startAlerting(t *testing.T, target string) (link func() string) {
	var ours struct {
		Groups []struct {
			Rules []struct{ Annotations map[string]string }
		}
	}
	text, err := os.ReadFile(filepath.Join(enginetest.Root(), "deploy/helm/tokwire/files/rules.yml"))
	servetest.Check(t, err)
	servetest.Check(t, yaml.Unmarshal(text, &ours))
	dir := t.TempDir()
	for name, text := range map[string]string{
		"rules.yml": fmt.Sprintf(`groups: [{name: g, rules: [{alert: A, expr: 'sum by (upstream) (tokwire_requests_total{upstream="gpu1"})', annotations: {page: %q}}]}]`,
			ours.Groups[1].Rules[1].Annotations["page"]),
		"prometheus.yml": fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [rules.yml], `+
			`scrape_configs: [{job_name: tokwire, static_configs: [{targets: [%q]}]}]}`, target),
	} {
		servetest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	addr := enginetest.FreeAddr(t)
	servetest.Start(t, exec.Command(enginetest.Tool(t, "prometheus"), "--config.file", filepath.Join(dir, "prometheus.yml"),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", addr)).WaitLog(t, "Server is ready")
	return func() (page string) {
		now := time.Now().UTC().Format(time.RFC3339)
		servetest.Eventually(t, "the alert", func() bool {
			req, _ := http.NewRequest(http.MethodGet, "http://"+addr+"/api/v1/alerts", nil)
			_, body, _ := servetest.Do(http.DefaultClient, req)
			page = gjson.Get(body, "data.alerts.0.annotations.page").Str
			_, to, _ := strings.Cut(page, "&to=")
			to, _, _ = strings.Cut(to, "&")
			return to > now
		})
		return page
	}
}
