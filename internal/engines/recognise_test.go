package engines

import (
	"strings"
	"testing"

	"github.com/tokwire/tokwire/sseparse"
)

func nameOf(p *Profile) string {
	if p == nil {
		return ""
	}
	return p.Name
}

// headers is a list of names, or name=value, with spaces between.
type headers string

func (h headers) Get(name string) []byte {
	for field := range strings.FieldsSeq(string(h)) {
		if key, value, _ := strings.Cut(field, "="); key == name {
			return append([]byte{}, value...)
		}
	}
	return nil
}

func TestByHeader(t *testing.T) {
	for h, want := range map[headers]string{
		"openai-version": "openai", "openai-version apim-request-id": "generic", "x-litellm-version openai-version": "generic",
		"x-compute-type": "tgi", "server=llama.cpp": "llamacpp", "server=uvicorn": "",
		"x-generation-id": "passive", "fireworks-server-time-to-first-token": "passive",
		"x-inference-provider=together": "passive", "x-inference-provider=other": "",
	} {
		if got := nameOf(ByHeader(h)); got != want {
			t.Errorf("%s: %q, want %q", h, got, want)
		}
	}
}

func TestByEvent(t *testing.T) {
	for data, want := range map[string]string{
		`{"choices":[{"matched_stop":null}]}`:              "sglang",
		`{"choices":[{"arrival_time":0.1}]}`:               "fastdeploy",
		`{"system_fingerprint":"vllm-1"}`:                  "vllm",
		`{"x_groq":{}}`:                                    "passive",
		`{"sla_metrics":{}}`:                               "passive",
		`{"citations":[],"usage":{"completion_tokens":1}}`: "passive",
		`{"citations":[]}`:                                 "",
		`{"choices":[{"text":"\"matched_stop\":"}]}`:       "",
	} {
		var d sseparse.Decoder
		var e sseparse.Event
		d.Reset(sseparse.Chat, sseparse.NDJSON, 0)
		d.Feed([]byte(data + "\n"))
		d.Next(&e)
		if got := nameOf(ByEvent(Generic, &e)); got != want {
			t.Errorf("%s: %q, want %q", data, got, want)
		}
	}
}

func TestByHost(t *testing.T) {
	for host, want := range map[string]string{
		"api.openai.com": "openai", "api.perplexity.ai": "passive", "API.Together.xyz.": "passive", "example.com": "",
		"api.cerebras.ai": "passive", "api.deepseek.com": "passive",
	} {
		if got := nameOf(ByHost(host)); got != want {
			t.Errorf("%s: %q, want %q", host, got, want)
		}
	}
}

func TestVLLMsRustFrontEndStaysRecognised(t *testing.T) {
	probed := ByModelList(headers(""), []ListedModel{{ID: "m", OwnedBy: "vllm-frontend-rs"}})
	if probed.Engine != vllmRust {
		t.Fatalf("the probe found %q", nameOf(probed.Engine))
	}
	d := sseparse.NewDecoder(sseparse.Chat, sseparse.NDJSON, 0)
	var e sseparse.Event
	d.Feed([]byte(`{"choices":[],"prompt_token_ids":[1]}` + "\n"))
	d.Next(&e)
	if got := ByEvent(vllmRust, &e); got != vllmRust {
		t.Errorf("an event made it %q", nameOf(got))
	}
}
