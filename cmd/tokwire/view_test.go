package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/test/servetest"
)

func TestViewCommand(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "records.jsonl")
	servetest.Check(t, os.WriteFile(path, []byte(`{"v":1,"time":"2027-01-01T10:00:00Z","id":"early","outcome":"ok","labels":{"team":"a"}}
{"v":1,"time":"2027-01-01T11:00:00Z","id":"wanted","outcome":"ok","labels":{"team":"a"}}
{"v":1,"time":"2027-01-01T11:00:01Z","id":"another","outcome":"ok","labels":{"team":"b"}}
`), 0o600))
	invoke(t, nil, "view", path, "--where", "team=c").want(t, 1, "none of the 3 requests")
	invoke(t, nil, "view", path, "--since", "soon").want(t, 2, "--since")
	invoke(t, nil, "view", path, "--web.listen-address", "8412").want(t, 1, "is not an address")

	urls, interrupt := untilInterrupted(t, "Ctrl-C", "view", path, "--since", "10:30", "--where", "team=a")
	defer interrupt()
	req, _ := http.NewRequest(http.MethodGet, urls[0]+"?ask=list", nil)
	_, body, err := servetest.Do(http.DefaultClient, req)
	if err != nil || !strings.Contains(body, "wanted") || !strings.Contains(body, "1 of 1 shown") {
		t.Errorf("%v: %s", err, body)
	}
	req.Host = "example.com"
	if status, _, _ := servetest.Do(http.DefaultClient, req); status != http.StatusForbidden {
		t.Errorf("a foreign host got status %d", status)
	}
}
