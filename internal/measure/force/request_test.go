package force

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

func force(engine string, api sseparse.API, level engines.Level, body []byte) (string, engines.Options) {
	r, _ := ReadRequest(api, body)
	added := r.Additions(&engines.Named(engine).Forcing, level, "/v1/x")
	return string(bytes.Join(r.Splice(nil, body, added), nil)), added
}

func TestSplice(t *testing.T) {
	spell := strings.NewReplacer("OPTIONS", `"stream_options"`, "FINAL", `"include_usage"`, "RUNNING", `"continuous_usage_stats"`)
	for _, c := range []struct {
		engine        string
		level         engines.Level
		members, want string // an empty want is no change
	}{
		{"vllm", engines.Tokens, `"a":1`, `"a":1,OPTIONS:{FINAL:true,RUNNING:true}`},
		{"vllm", engines.Usage, `"a":1 `, `"a":1,OPTIONS:{FINAL:true} `},
		{"vllm", engines.Off, `"a":1`, ""},
		{"vllm", engines.Tokens, `OPTIONS : null,"a":1`, `OPTIONS : {FINAL:true,RUNNING:true},"a":1`},
		{"vllm", engines.Tokens, `OPTIONS:{ }`, `OPTIONS:{FINAL:true,RUNNING:true }`},
		{"vllm", engines.Tokens, `OPTIONS:{"include_obfuscation":false}`, `OPTIONS:{"include_obfuscation":false,FINAL:true,RUNNING:true}`},
		{"vllm", engines.Tokens, `OPTIONS:{RUNNING:false, FINAL:null}`, `OPTIONS:{RUNNING:true, FINAL:true}`},
		{"vllm", engines.Tokens, `OPTIONS:{RUNNING:false}`, `OPTIONS:{RUNNING:true,FINAL:true}`},
		{"vllm", engines.Tokens, `OPTIONS:{FINAL:true},OPTIONS:null`, `OPTIONS:{FINAL:true},OPTIONS:{FINAL:true,RUNNING:true}`},
		{"vllm", engines.Tokens, `OPTIONS:{FINAL:true,RUNNING:true}`, ""},
		{"vllm", engines.Tokens, `OPTIONS:"yes"`, ""},
		{"vllm", engines.Tokens, `OPTIONS:{FINAL:1}`, ""},
		{"vllm", engines.Tokens, `"stream":false`, ""},
		{"ollama", engines.Tokens, `"a":1`, `"a":1,OPTIONS:{FINAL:true}`},
		{"llamacpp", engines.Tokens, `"stop":[]`, `"stop":[],"timings_per_token":true`},
		{"llamacpp", engines.Tokens, `"timings_per_token":false`, `"timings_per_token":true`},
		{"llamacpp", engines.Tokens, `"stop":["x"]`, ""},
		{"llamacpp", engines.Usage, `"a":1`, ""},
		{"tensorrt", engines.Tokens, `OPTIONS:{FINAL:true}`, ""},
		{"tensorrt", engines.Tokens, `OPTIONS:{FINAL:true,RUNNING:false}`, `OPTIONS:{FINAL:true,RUNNING:true}`},
		{"strata", engines.Tokens, `"a":1`, ""},
		{"passive", engines.Tokens, `"a":1`, ""},
	} {
		body := func(members string) string { return spell.Replace(`{"stream":true,` + members + "}") }
		if c.want == "" {
			c.want = c.members
		}
		if got, _ := force(c.engine, sseparse.Chat, c.level, []byte(body(c.members))); got != body(c.want) {
			t.Errorf("%s at %s:\n got %s\nwant %s", c.engine, c.level, got, body(c.want))
		}
	}
	for api, want := range map[sseparse.API]engines.Options{sseparse.Completions: engines.Final, sseparse.Responses: 0, sseparse.Messages: 0} {
		if _, added := force("fastdeploy", api, engines.Tokens, []byte(streaming)); added != want {
			t.Errorf("%s: added %b", api, added)
		}
	}
}

func FuzzSplice(f *testing.F) {
	f.Add([]byte(`{"model":"m\n","stream":true,"stream_options":{"include_usage":false,"a":[1]},"n":2}`), true)
	f.Add([]byte(`{"stream_options":null,"timings_per_token":null,"str\u0065am":true}`), false)
	f.Fuzz(func(t *testing.T, body []byte, generic bool) {
		engine := "llamacpp"
		if generic {
			engine = "generic"
		}
		spliced, added := force(engine, sseparse.Chat, engines.Tokens, body)
		var want, got map[string]any
		if added == 0 && spliced != string(body) {
			t.Fatalf("changed to %s", spliced)
		}
		if json.Unmarshal(body, &want) != nil || added == 0 {
			return
		}
		options, _ := want[optionsName].(map[string]any)
		if !generic {
			want[timingsName] = true
		} else {
			if options == nil {
				options = map[string]any{}
			}
			options[finalName], options[runningName], want[optionsName] = true, true, options
		}
		if err := json.Unmarshal([]byte(spliced), &got); err != nil || !reflect.DeepEqual(got, want) || want["stream"] != true {
			t.Fatalf("%v: %s", err, spliced)
		}
	})
}

func BenchmarkReadRequest(b *testing.B) {
	body := []byte(`{"messages":[{"content":"` + strings.Repeat(`A line of a prompt, with a \"quote\" now and then. `+strings.Repeat("words ", 40)+`\n`, 14_000) + `"}],"stream":true}`)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		ReadRequest(sseparse.Chat, body)
	}
}
