package sdk_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/script"
)

// codexConfig turns off all that Codex would send anywhere but to its model.
const codexConfig = `
model = "mock-model"
openai_base_url = "%[1]s/v1"
chatgpt_base_url = "%[1]s/backend-api"
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", metrics_exporter = "none", trace_exporter = "none" }
`

// codexLogin is a made-up login to ChatGPT, with which Codex compresses its requests.
func codexLogin() string {
	const claims = `{"exp":4102444800,"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"made-up"}}`
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".e30"
	const login = `{"auth_mode":"chatgpt","last_refresh":%q,"tokens":{"id_token":%q,"access_token":%[2]q,"refresh_token":"made-up","account_id":"made-up"}}`
	return fmt.Sprintf(login, time.Now().Format(time.RFC3339), token)
}

// agentLoop has the first thread run a command, start a sub-agent and wait for it. That runs a command too.
func agentLoop() func(thread string, turn int, request []byte) string {
	var once sync.Once
	var root string
	agentID := regexp.MustCompile(`agent_id\\":\\"([\w-]+)`)
	return func(thread string, turn int, request []byte) string {
		once.Do(func() { root = thread })
		switch {
		case turn == 1:
			return toolCall("", "exec_command", map[string]any{"cmd": "echo hello", "login": false})
		case thread == root && turn == 2:
			return toolCall("multi_agent_v1", "spawn_agent", map[string]any{"message": "Say hello."})
		case thread == root && turn == 3 && agentID.Match(request):
			return toolCall("multi_agent_v1", "wait_agent", map[string]any{"targets": []string{string(agentID.FindSubmatch(request)[1])}})
		}
		return finalMessage
	}
}

func TestCodexRunsAToolLoopWithASubAgent(t *testing.T) {
	if !enginetest.Isolated(t) {
		return
	}
	enginetest.Alone(t)
	for _, c := range []struct {
		name     string
		connect  func(*rig)
		noSocket bool
		want     string
	}{
		{"WebSocket", (*rig).overrideEndpoint, false, "transport=websocket"},
		{"WebSocket in forward mode", (*rig).intercept, false, "transport=websocket"},
		{"HTTP", (*rig).overrideEndpoint, true, "transport= +body_compressed -body_unread"},
		{"HTTP in forward mode", (*rig).intercept, true, "transport= +body_compressed -body_unread"},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := script.RetryTimes(func() error {
				m := &responsesMock{noSocket: c.noSocket, output: agentLoop()}
				g := newResponsesRig(t, m)
				c.connect(g)
				runCodex(t, g)
				turns := 0
				for _, n := range m.turns {
					turns += n
				}
				same(t, "threads and turns", [2]int{len(m.turns), turns}, [2]int{2, 6})
				return m.check(g, c.want+" request_model=mock-model")
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func runCodex(t *testing.T, g *rig) {
	home := t.TempDir()
	for name, text := range map[string]string{
		"config.toml": fmt.Sprintf(codexConfig, g.url),
		"auth.json":   codexLogin(),
		"ca.pem":      string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.root})),
	} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	codex := enginetest.Codex(t, "exec", "--skip-git-repo-check", "Have a helper say hello.")
	codex.Dir = t.TempDir()
	codex.Env = append(codex.Env, "HOME="+home, "CODEX_HOME="+home)
	if g.root != nil {
		codex.Env = append(codex.Env, "HTTPS_PROXY="+g.proxyURL, "SSL_CERT_FILE="+filepath.Join(home, "ca.pem"))
	}
	var log strings.Builder
	codex.Stderr = &log
	defer time.AfterFunc(patience, func() { _ = codex.Process.Signal(os.Interrupt) }).Stop()
	if answer, err := codex.Output(); err != nil || string(answer) != "Done.\n" {
		t.Fatalf("Codex answered %q: %v\n%s", answer, err, &log)
	}
}
