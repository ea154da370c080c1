package sseparse_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/sseparse"
)

// dialectCase is a stream, as pairs of an event's JSON and what it says.
type dialectCase struct {
	name   string
	api    sseparse.API
	events []string
}

func (c dialectCase) stream() (framing sseparse.Framing, body string, want []string) {
	var items []any
	for pair := range slices.Chunk(c.events, 2) {
		switch c.api {
		case sseparse.BedrockConverse:
			framing = sseparse.AWSFrames
			items = append(items, script.Frame("any", pair[0]))
		case sseparse.BedrockInvoke:
			framing = sseparse.AWSFrames
			items = append(items, script.Chunk(pair[0]))
		default:
			items = append(items, pair[0])
		}
		want = append(want, strings.TrimSpace("data "+pair[1]))
	}
	return framing, script.Of(items...).String(), want
}

func gemini(part, finish, usage string) string {
	return `{"candidates":[{"content":{"parts":[` + part + `]},"finishReason":"` + finish + `"}],"usageMetadata":{` + usage + `}}`
}

// The shapes are from the makers' documentation and source.
func dialectCases() []dialectCase {
	const (
		text    = `{"text":"ab"}`
		metrics = `"amazon-bedrock-invocationMetrics":{"inputTokenCount":3,"cacheReadInputTokenCount":4,"outputTokenCount":5,"invocationLatency":90,"firstByteLatency":40}`
		figures = "prompt=7 cached=4 output=5 prompt_ms=40 done"
	)
	return []dialectCase{
		{"thoughts", sseparse.Gemini, []string{
			gemini(`{"text":"hm","thought":true}`, "", `"promptTokenCount":8,"thoughtsTokenCount":90`), "size=2 reasoning unseen prompt=8 output=90 thought=90",
			gemini(text, "", `"trafficType":"ON_DEMAND"`), "size=2",
			gemini(`{"text":"","thoughtSignature":"AAAA"}`, "MAX_TOKENS",
				`"promptTokenCount":8,"cachedContentTokenCount":6,"toolUsePromptTokenCount":2,"candidatesTokenCount":4,"thoughtsTokenCount":90,"totalTokenCount":104`),
			"length prompt=10 cached=6 output=94 thought=90",
		}},
		{"thoughts among the candidates", sseparse.Gemini, []string{
			gemini(text, "STOP", `"promptTokenCount":8,"candidatesTokenCount":94,"thoughtsTokenCount":90,"totalTokenCount":102`), "size=2 stop prompt=8 output=94 thought=90",
		}},
		{"a function call", sseparse.Gemini, []string{
			gemini(`{"functionCall":{"name":"f"}}`, "", ""), "size=12",
			gemini("", "STOP", ""), "tool_calls",
		}},
		{"a tool of Google's starts the counts again", sseparse.Gemini, []string{
			gemini(`{"executableCode":{"code":"1"}}`, "", `"promptTokenCount":8,"candidatesTokenCount":5`), "size=12 prompt=8 output=5",
			gemini(`{"codeExecutionResult":{"output":"1"}}`, "", `"promptTokenCount":8`), "prompt=8",
			gemini(text, "", `"promptTokenCount":8,"candidatesTokenCount":6`), "size=2 prompt=8 output=11",
			gemini(text, "STOP", `"promptTokenCount":20,"candidatesTokenCount":12`), "size=2 stop prompt=20 output=12",
		}},
		{"two candidates share a count", sseparse.Gemini, []string{
			`{"candidates":[{"finishReason":"STOP"},{"index":1}],"usageMetadata":{"promptTokenCount":8,"candidatesTokenCount":5}}`, "stop index=1 prompt=8",
			`{"candidates":[{"index":1,"finishReason":"SAFETY"}],"usageMetadata":{"candidatesTokenCount":9}}`, "index=1 content_filter output=9",
		}},
		{"failures", sseparse.Gemini, []string{
			`{"promptFeedback":{"blockReason":"OTHER"},"modelVersion":"g"}`, "model=g content_filter",
			`{"error":{"code":503}}`, "error",
		}},

		{"Converse", sseparse.BedrockConverse, []string{
			`{"p":"abc","role":"assistant"}`, "opening",
			`{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"hm"}}}`, "size=2 reasoning unseen",
			`{"contentBlockIndex":0,"delta":{"reasoningContent":{"signature":"AAAA"}}}`, "",
			`{"contentBlockIndex":1,"delta":{"text":"abc"}}`, "size=3",
			`{"contentBlockIndex":2,"start":{"toolUse":{"name":"f","toolUseId":"t1"}}}`, "size=1",
			`{"contentBlockIndex":2,"delta":{"toolUse":{"input":"{}"}}}`, "size=2",
			`{"contentBlockIndex":3,"delta":{"toolResult":[{"text":"42"}]}}`, "",
			`{"stopReason":"tool_use"}`, "tool_calls",
			`{"usage":{"inputTokens":3,"cacheReadInputTokens":4,"cacheReadInputTokenCount":4,"cacheWriteInputTokens":2,"outputTokens":5}}`, "prompt=9 cached=4 output=5 done",
		}},
		{"Converse's other endings", sseparse.BedrockConverse, []string{
			`{"stopReason":"guardrail_intervened"}`, "content_filter",
			`{"stopReason":"malformed_tool_use"}`, "other error",
		}},

		{"Claude", sseparse.BedrockInvoke, []string{
			`{"type":"message_start","message":{"model":"c","usage":{"input_tokens":9,"output_tokens":1}}}`, "model=c opening prompt=9",
			`{"type":"content_block_delta","delta":{"type":"text_delta","text":"ab"}}`, "size=2",
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":6}}`, "stop prompt=9 output=6",
			`{"type":"message_stop",` + metrics + `}`, "prompt_ms=40 done",
		}},
		{"Nova", sseparse.BedrockInvoke, []string{
			`{"messageStart":{"role":"assistant"}}`, "opening",
			`{"contentBlockDelta":{"delta":{"text":"ab"},"contentBlockIndex":0}}`, "size=2",
			`{"messageStop":{"stopReason":"max_tokens"}}`, "length",
			`{"metadata":{"usage":{"inputTokens":3,"cacheReadInputTokenCount":4,"outputTokens":5}},` + metrics + `}`, figures,
		}},
		{"Llama", sseparse.BedrockInvoke, []string{
			`{"generation":"ab","prompt_token_count":7,"generation_token_count":1,"stop_reason":null}`, "size=2 prompt=7 output=1",
			`{"generation":"","prompt_token_count":null,"generation_token_count":5,"stop_reason":"stop",` + metrics + `}`, "stop output=5 prompt_ms=40 done",
		}},
		{"OpenAI's form", sseparse.BedrockInvoke, []string{
			`{"choices":[{"delta":{"content":"ab"}}]}`, "size=2",
			`{"choices":[{"message":{"content":""},"stop_reason":"length"}],` + metrics + `}`, "length " + figures,
		}},
		{"Mistral", sseparse.BedrockInvoke, []string{`{"outputs":[{"text":"ab","stop_reason":"stop"}],` + metrics + `}`, "size=2 stop " + figures}},
		{"Titan", sseparse.BedrockInvoke, []string{`{"outputText":"ab","completionReason":"FINISH",` + metrics + `}`, "size=2 stop " + figures}},
		{"an unknown model", sseparse.BedrockInvoke, []string{`{"new":1,` + metrics + `}`, figures}},

		{"Cohere", sseparse.CohereChat, []string{
			`{"id":"r","type":"message-start","delta":{"message":{"role":"assistant","content":[],"tool_plan":"","tool_calls":[]}}}`, "opening",
			`{"type":"content-delta","index":0,"delta":{"message":{"content":{"thinking":"hm"}}}}`, "size=2 reasoning unseen",
			`{"type":"content-delta","index":1,"delta":{"message":{"content":{"text":"abc"}}}}`, "size=3",
			`{"type":"tool-call-delta","index":2,"delta":{"message":{"tool_calls":{"function":{"arguments":"{}"}}}}}`, "size=2",
			`{"type":"citation-start","delta":{"message":{"citations":{"text":"abc"}}}}`, "",
			`{"type":"message-end","delta":{"finish_reason":"TOOL_CALL","usage":{"billed_units":{"input_tokens":6,"output_tokens":20},"tokens":{"input_tokens":500.0,"output_tokens":23},"cached_tokens":480}}}`,
			"tool_calls prompt=500 cached=480 output=23 done",
		}},
		{"Cohere fails", sseparse.CohereChat, []string{
			`{"type":"message-end","delta":{"finish_reason":"TIMEOUT","usage":{"billed_units":{"input_tokens":6},"cached_tokens":480}}}`, "other prompt=6 done error",
		}},

		{"TGI", sseparse.TGIGenerateStream, []string{
			`{"index":1,"token":{"id":7,"text":"ab","special":false},"generated_text":null,"details":null}`, "size=2 output=1",
			`{"index":2,"token":{"id":2,"text":"</s>","special":true},"generated_text":"ab","details":{"finish_reason":"eos_token","generated_tokens":2,"input_length":8}}`,
			"size=1 unseen stop prompt=8 output=2 done",
			`{"error":"overloaded","error_type":"overloaded"}`, "error",
		}},
		{"vLLM's generate", sseparse.SGLangGenerate, []string{
			`{"request_id":"r","choices":[{"index":0,"token_ids":[5],"finish_reason":"length"}],"usage":{"prompt_tokens":7,"completion_tokens":1}}`,
			"size=1 unseen length prompt=7 output=1",
		}},

		{"transcription", sseparse.Transcriptions, []string{
			`{"type":"transcript.text.delta","delta":"ab"}`, "size=2",
			`{"type":"transcript.text.segment","id":"s","text":"ab"}`, "",
			`{"type":"transcript.text.done","text":"ab","usage":{"type":"tokens","input_tokens":30,"output_tokens":2,"total_tokens":32}}`, "prompt=30 output=2 done",
		}},
		{"segments only", sseparse.Transcriptions, []string{`{"type":"transcript.text.segment","text":"ab"}`, "size=2"}},
		{"Mistral's transcription", sseparse.Transcriptions, []string{`{"type":"transcription.text.delta","text":"ab"}`, "size=2", `{"type":"transcription.done","text":"ab"}`, "done"}},
		{"vLLM's transcription", sseparse.Transcriptions, []string{
			`{"object":"transcription.chunk","model":"w","choices":[{"delta":{"content":"ab"},"finish_reason":"stop"}]}`, "model=w size=2 stop",
		}},
		{"rerank", sseparse.Rerank, []string{
			`{"results":[{"index":2}],"usage":{"prompt_tokens":9,"total_tokens":9}}`, "prompt=9",
			`{"model":"j","usage":{"total_tokens":9}}`, "model=j prompt=9",
			`{"meta":{"billed_units":{"search_units":1}}}`, "",
			`{"meta":{"tokens":{"input_tokens":9}}}`, "prompt=9",
		}},
	}
}

func TestDialects(t *testing.T) {
	for _, c := range dialectCases() {
		framing, body, want := c.stream()
		for _, size := range []func() int{atOnce, byteWise} {
			if got := decode(t, c.api, framing, 0, body, size); !slices.Equal(got, want) {
				t.Errorf("%s:\n got %q\nwant %q", c.name, got, want)
			}
		}
	}
}

func TestDialectsDoNotAllocate(t *testing.T) {
	check := func(name string, d *sseparse.Decoder, body []byte) {
		var e sseparse.Event
		reads := slices.Collect(slices.Chunk(body, 50))
		allocations := testing.AllocsPerRun(3, func() {
			for _, piece := range reads {
				d.Feed(piece)
				drain(d, &e)
			}
		})
		if allocations != 0 {
			t.Errorf("%s allocates", name)
		}
	}
	for _, c := range dialectCases() {
		framing, body, _ := c.stream()
		check(c.name, sseparse.NewDecoder(c.api, framing, 100_000), []byte(body))
	}
	check("an array", sseparse.NewDecoder(sseparse.Gemini, sseparse.JSONArray, 0), []byte(","+gemini(`{"text":"a"}`, "", "")))
}

func TestWholeResponses(t *testing.T) {
	const sglang = `{"text":"a","meta_info":{"prompt_tokens":5,"cached_tokens":1,"completion_tokens":8}}`
	const llama = `{"stop":true,"tokens_evaluated":5,"tokens_predicted":8}`
	bedrockHeader := map[string]string{
		"x-amzn-bedrock-input-token-count": "3", "x-amzn-bedrock-cache-read-input-token-count": "4",
		"x-amzn-bedrock-cache-write-input-token-count": "2", "x-amzn-bedrock-output-token-count": "5",
	}
	for _, c := range []struct {
		api        sseparse.API
		n          int
		header     map[string]string
		body, want string
	}{
		{sseparse.SGLangGenerate, 2, nil, "[" + sglang + "," + sglang + "]", "prompt=5 cached=1 output=16"},
		{sseparse.SGLangGenerate, 0, nil, "[" + sglang + "," + sglang + "]", "prompt=10 cached=2 output=16"},
		{sseparse.LlamaCompletion, 2, nil, "[" + strings.Repeat(llama+",", 3) + llama + "]", "prompt=10 output=32"},
		{sseparse.SGLangGenerate, 0, map[string]string{"x-prompt-tokens": "7", "x-generated-tokens": "3", "x-queue-time": "12"},
			`{"generated_text":"a"}`, "prompt=7 output=3 queue_ms=12"},
		{sseparse.SGLangGenerate, 0, map[string]string{"x-prompt-tokens": "-7", "x-generated-tokens": "many"},
			`{"details":{"finish_reason":"length","generated_tokens":3},"generated_text":"a"}`, "data length output=3"},
		{sseparse.BedrockInvoke, 0, bedrockHeader, `{"results":[{"outputText":"a","completionReason":"LENGTH"}]}`, "length prompt=9 cached=4 output=5"},
		{sseparse.BedrockInvoke, 0, bedrockHeader, `{"type":"message","stop_reason":"end_turn","usage":{"input_tokens":8,"output_tokens":6}}`, "stop prompt=8 cached=4 output=6"},
		{sseparse.Rerank, 0, map[string]string{"x-compute-tokens": "9"}, `[{"index":0,"score":1}]`, "data prompt=9"},
		{sseparse.Gemini, 0, nil, "[" + gemini("", "", `"promptTokenCount":8,"candidatesTokenCount":2`) + "," + gemini("", "STOP", `"candidatesTokenCount":4`) + "]",
			"data stop prompt=8 output=4"},
		{sseparse.Chat, 0, nil, `{"usage":{"prompt_tokens":7}}` + "data: [DONE]\n\n", "prompt=7 usage-only"},
	} {
		r := newReader(c.api, sseparse.Whole, 0)
		r.ChoicesPerPrompt = c.n
		r.ReadHeader(func(name string) string { return c.header[name] })
		r.read(c.body)
		if got := strings.Join(r.end(t, c.body), "|"); !strings.HasSuffix(got, c.want+" done") {
			t.Errorf("%s:\n got %s\nwant %s done", c.body, got, c.want)
		}
	}
}

// Every API finds the same JSON to be malformed as encoding/json does, in base64 too.
func FuzzDialects(f *testing.F) {
	for _, c := range dialectCases() {
		for pair := range slices.Chunk(c.events, 2) {
			f.Add([]byte(pair[0]))
		}
	}
	apis := []sseparse.API{
		sseparse.Gemini, sseparse.BedrockConverse, sseparse.BedrockInvoke, sseparse.CohereChat,
		sseparse.Interactions, sseparse.GeminiEmbed, sseparse.CohereEmbed,
		sseparse.TGIGenerateStream, sseparse.SGLangGenerate, sseparse.Rerank, sseparse.Transcriptions,
	}
	// What strings hold is not checked, so they are emptied for the comparison.
	stringBodies := regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"`)
	f.Fuzz(func(t *testing.T, data []byte) {
		tooDeep := bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > 500
		isSpecial := len(bytes.TrimSpace(data)) == 0 || data[0] == 0xef || bytes.Contains(data, []byte("[DONE]"))
		if tooDeep || isSpecial || len(data) > smallestBound {
			t.Skip()
		}
		valid := json.Valid(stringBodies.ReplaceAll(data, []byte(`""`)))
		check := func(api sseparse.API, framing sseparse.Framing, body string) {
			if got := decode(t, api, framing, 0, body, atOnce); (got[0] != "malformed") != valid {
				t.Fatalf("%s: %v, but encoding/json says valid=%v", api, got, valid)
			}
		}
		for _, api := range apis {
			check(api, sseparse.Whole, string(data))
		}
		check(sseparse.BedrockInvoke, sseparse.AWSFrames, string(script.Chunk(string(data))))
	})
}
