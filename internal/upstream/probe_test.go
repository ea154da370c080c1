package upstream

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/test/capture"
	"github.com/tokwire/tokwire/internal/wire/endpoint"
)

func TestProbe(t *testing.T) {
	body := func(name string) string { return string(capture.Get(name).Body) }
	for _, c := range []struct {
		models, version, settings, header string
		want                              string // for the models a and b
	}{
		{models: body("vllm/models"), want: "vllm vllm"},
		{models: body("llama-server/models"), want: "llamacpp llamacpp"},
		{models: body("sglang/models"), want: "sglang sglang"},
		{models: body("fastdeploy/models"), want: "fastdeploy fastdeploy"},
		{models: body("strata/models"), version: `{"version":"1"}`, want: "strata strata"},
		{models: body("ollama/models"), version: body("ollama/version"), want: "ollama ollama"},
		{header: "Server: llama.cpp", want: "llamacpp llamacpp"},
		{models: `{"data":[{"id":"a","owned_by":"sglang"},{"id":"b","owned_by":"FastDeploy"}]}`, want: "sglang fastdeploy"},
		{models: `{"data":[{"id":"a","owned_by":"openai"},{"id":"b","owned_by":"tensorrt_llm"}]}`, want: "generic tensorrt"},
		// The list of models needs a key.
		{settings: `{"version":"0.29.0","rust_frontend_version":"0.1.0"}`, want: "vllm-rs vllm-rs"},
		{settings: body("vllm/version"), want: "generic generic"},
		// Open WebUI is not Ollama.
		{models: "<html>", version: `{"version":"0.6.5"}`, want: "generic generic"},
		{version: `{"version":"0.6.5"}`, want: "generic generic"},
		{models: `{"data":[]}`, version: `{"version":"0.6.40","deployment_id":""}`, want: "generic generic"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if name, value, ok := strings.Cut(c.header, ": "); ok {
				w.Header().Set(name, value)
			}
			page, harmless := map[string]string{
				"/v1/models": c.models, "/api/version": c.version, "/version": c.settings, "/server_info": "", "/get_server_info": c.settings,
			}[r.URL.Path]
			if !harmless {
				t.Errorf("the probe asked for %s", r.URL.Path)
			}
			if page == "" {
				w.WriteHeader(http.StatusUnauthorized)
			}
			io.WriteString(w, page)
		}))
		ep, _ := endpoint.Parse(server.URL)
		probed, err := (&Upstream{Endpoint: ep, dialer: new(Dialer)}).probe(t.Context())
		server.Close()
		engineOf := func(model string) string { return cmp.Or(probed.Models[model], probed.Engine, engines.Generic).Name }
		if got := engineOf("a") + " " + engineOf("b"); err != nil || got != c.want {
			t.Errorf("%.80v: %s, %v", c, got, err)
		}
	}
}
