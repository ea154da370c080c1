package browser_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

func inFirefox(t *testing.T) {
	t.Parallel()
	firefox := startFirefox(t)
	checks := []func(*browser){checkLivePage, checkNothingIsCut}
	if *full {
		checks = append(checks, checkReport, checkOddRecords, checkEachUpstream, checkStaleData, checkRestart, checkStalls,
			checkNarrowing, checkSavedNarrowing, checkConversation, checkIncident, checkSweep)
	}
	for _, check := range checks {
		t.Run(nameOf(check), func(t *testing.T) { check(&browser{t, firefox}) })
	}
}

// firefoxTab speaks WebDriver BiDi, which Firefox serves itself.
type firefoxTab struct {
	ctx      context.Context
	conn     *websocket.Conn
	id       string
	commands int
}

type object = map[string]any

// offline keeps Firefox from calling home: no name is looked up, and the pages are on a loopback address.
const offline = `user_pref("network.dns.disabled", true);`

func startFirefox(t *testing.T) *firefoxTab {
	program := enginetest.Tool(t, "firefox-esr")
	profile := t.TempDir()
	servetest.Check(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(offline), 0o600))
	cmd := exec.Command(program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "about:blank")
	cmd.Env = append(os.Environ(), "HOME="+profile)
	process := servetest.Start(t, cmd)
	address := regexp.MustCompile(`listening on (ws://\S+)\s`)
	servetest.Eventually(t, "Firefox listens", func() bool { return address.MatchString(process.Log.String()) })

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, address.FindStringSubmatch(process.Log.String())[1]+"/session", nil) //nolint:bodyclose // Dial does
	servetest.Check(t, err)
	conn.SetReadLimit(-1)
	f := &firefoxTab{ctx: ctx, conn: conn}
	t.Cleanup(func() {
		_, _ = f.call("browser.close", object{}) // it may close the connection before it answers
		_ = conn.CloseNow()
		process.Wait(t) // until then it writes to its profile, which could not be removed
	})
	_, err = f.call("session.new", object{"capabilities": object{}})
	servetest.Check(t, err)
	tree, err := f.call("browsingContext.getTree", object{})
	servetest.Check(t, err)
	f.id = tree.Get("contexts.0.context").String()
	servetest.Check(t, f.resize(wide))
	return f
}

// call takes the next message for its answer, since no events were asked for.
func (f *firefoxTab) call(method string, params object) (gjson.Result, error) {
	f.commands++
	if err := wsjson.Write(f.ctx, f.conn, object{"id": f.commands, "method": method, "params": params}); err != nil {
		return gjson.Result{}, err
	}
	var answer json.RawMessage
	if err := wsjson.Read(f.ctx, f.conn, &answer); err != nil {
		return gjson.Result{}, err
	}
	if gjson.GetBytes(answer, "type").String() != "success" {
		return gjson.Result{}, fmt.Errorf("%s: %s", method, answer)
	}
	return gjson.GetBytes(answer, "result"), nil
}

func (f *firefoxTab) navigate(url string) error {
	_, err := f.call("browsingContext.navigate", object{"context": f.id, "url": url, "wait": "complete"})
	return err
}

func (f *firefoxTab) resize(width int) error {
	_, err := f.call("browsingContext.setViewport", object{"context": f.id, "viewport": object{"width": width, "height": 900}})
	return err
}

func (f *firefoxTab) evaluate(expression string) (string, error) {
	result, err := f.call("script.evaluate", object{"expression": expression, "target": object{"context": f.id}, "awaitPromise": true})
	if exception := result.Get("exceptionDetails.text"); exception.Exists() {
		return "", errors.New(exception.String())
	}
	return result.Get("result.value").String(), err
}
