//go:build unix

package advice

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// Only Ollama's own API reports the time to load a model, and the trials speak OpenAI's.
func TestAModelThatIsKeptLoaded(t *testing.T) {
	loadingWith := func(keepAlive string) gjson.Result {
		// The model is so small that only the memory of many slots makes its load take over a second.
		engine := enginetest.Ollama(t, "OLLAMA_KEEP_ALIVE="+keepAlive, "OLLAMA_NUM_PARALLEL=24")
		p := &played{binary: enginetest.Tokwire(t), file: filepath.Join(t.TempDir(), "records.jsonl")}
		proxy := servetest.Serve(t, exec.Command(p.binary,
			"serve", "--web.listen-address", "off", "--records", p.file, "--upstream", engine.Addr, "--listen", enginetest.FreeAddr(t)))
		for _, addr := range []string{engine.Addr, proxy.Listen[0], proxy.Listen[0], proxy.Listen[0], proxy.Listen[0]} {
			body := `{"model":"tiny","prompt":"hello","options":{"num_predict":8}}`
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+addr+"/api/generate", strings.NewReader(body))
			servetest.Check(t, err)
			if status, answer, err := servetest.Do(&http.Client{Timeout: time.Minute}, req); err != nil || status != http.StatusOK {
				t.Fatal(status, answer, err)
			}
			time.Sleep(300 * time.Millisecond) // in which it is unloaded
		}
		proxy.Signal(t, syscall.SIGTERM)
		proxy.Wait(t)
		t.Log(p.why(t, "text"))
		return gjson.Get(p.why(t, "json"), `problems.#(cause=="loading")`)
	}
	servetest.ThreeTries(t, func() (mistimed []string) {
		if before := loadingWith("0"); !strings.Contains(before.Get("remedy").Str, "OLLAMA_KEEP_ALIVE") {
			return []string{"the loading is not named: " + before.Raw}
		}
		if after := loadingWith("-1"); after.Exists() {
			return []string{"the remedy did not help: " + after.Raw}
		}
		return nil
	})
}
