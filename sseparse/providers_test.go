package sseparse_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/sseparse"
)

// providerCase is a few events, one a line, in a shape that a provider sends. want describes the last of them.
type providerCase struct{ name, events, want string }

// describeFully adds to describe what only some providers say.
func describeFully(e *sseparse.Event) string {
	text := describe(e)
	if e.Claim.TotalMs.OK {
		text += fmt.Sprint(" total_ms=", e.Claim.TotalMs.V)
	}
	if e.Queued {
		text += " queued"
	}
	if e.CountsContradict {
		text += " contradict"
	}
	if e.Speculative {
		text += " speculative"
	}
	return strings.TrimSpace(strings.TrimPrefix(text, "data"))
}

func checkProviders(t *testing.T, api sseparse.API, cases []providerCase) {
	t.Helper()
	for _, c := range cases {
		var d sseparse.Decoder
		var e sseparse.Event
		body := []byte(c.events + "\n")
		allocations := testing.AllocsPerRun(1, func() {
			d.Reset(api, sseparse.NDJSON, 0)
			d.Feed(body)
			drain(&d, &e)
		})
		if got := describeFully(&e); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
		if allocations != 0 {
			t.Errorf("%s allocates", c.name)
		}
	}
}

func TestSpeculation(t *testing.T) {
	checkProviders(t, sseparse.Chat, []providerCase{
		{"drafts", `{"timings":{"draft_n":4,"draft_n_accepted":0}}`, "speculative"},
		{"no drafts", `{"timings":{"draft_n":0}}`, ""},
	})
	checkProviders(t, sseparse.LlamaCompletion, []providerCase{{"native", `{"timings":{"draft_n":4}}`, "speculative"}})
}

func TestBackgroundResponses(t *testing.T) {
	checkProviders(t, sseparse.Responses, []providerCase{
		{"queued", `{"object":"response","status":"queued","output":[],"usage":null}`, "queued"},
		{"in progress", `{"object":"response","status":"in_progress"}`, "queued"},
		{"completed", `{"object":"response","status":"completed"}`, "stop"},
		{"a stream goes on to the answer", `{"type":"response.queued","response":{"status":"queued"}}`, ""},
	})
}

// usage is a usage event for a prompt of 7 tokens.
func usage(members string) string { return `{"usage":{"prompt_tokens":7,` + members + `}}` }

func reasoningDetails(n int) string {
	return fmt.Sprintf(`"completion_tokens_details":{"reasoning_tokens":%d}`, n)
}

func TestTotals(t *testing.T) {
	const one = `"completion_tokens":1,`
	checkProviders(t, sseparse.Chat, []providerCase{
		{"OpenAI", usage(`"completion_tokens":5,"total_tokens":12,` + reasoningDetails(4)), "prompt=7 output=5 thought=4 usage-only"},
		{"xAI", usage(one + `"total_tokens":12,` + reasoningDetails(4)), "prompt=7 output=5 thought=4 usage-only"},
		{"xAI, with little reasoning", usage(`"completion_tokens":5,"total_tokens":14,` + reasoningDetails(2)), "prompt=7 output=7 thought=2 usage-only"},
		{"Gemini", usage(one + `"total_tokens":12`), "prompt=7 output=5 thought=4 usage-only"},
		{"Gemini, cut off while thinking", usage(`"completion_tokens":0,"total_tokens":12`), "prompt=7 output=5 thought=5 usage-only"},
		{"reasoning over the output, and no total", usage(one + reasoningDetails(4)), "prompt=7 output=5 thought=4 usage-only"},
		{"Portkey", usage(one + `"total_tokens":38,"cache_read_input_tokens":20,"cache_creation_input_tokens":10`), "prompt=37 cached=20 output=1 usage-only"},
		{"both beside", usage(one + `"total_tokens":32,"cached_tokens":20,"reasoning_tokens":4`), "prompt=27 cached=20 output=5 thought=4 usage-only"},
		{"Mistral's audio", usage(one + `"total_tokens":383,"prompt_audio_seconds":9`), "prompt=382 output=1 usage-only"},
		{"a total of zero", usage(one + `"total_tokens":0`), "prompt=7 output=1 usage-only"},
		{"embeddings", usage(`"total_tokens":9`), "prompt=7 usage-only"},
		{"a total that is too small", usage(one + `"total_tokens":7`), "prompt=7 output=1 usage-only contradict"},
		{"a total that nothing explains", usage(one + `"total_tokens":20,` + reasoningDetails(0)), "prompt=7 output=1 thought=0 usage-only contradict"},
		{"reasoning outside the total", usage(one + `"total_tokens":8,"reasoning_tokens":4`), "prompt=7 output=5 thought=4 usage-only"},
		{"reasoning by another tokenizer", usage(`"completion_tokens":20,"total_tokens":27,"reasoning_tokens":23`), "prompt=7 output=20 thought=23 usage-only contradict"},
		{"no prompt", `{"usage":{"prompt_tokens":0,"completion_tokens":1,"total_tokens":8}}`, "prompt=0 output=1 usage-only contradict"},
	})
	checkProviders(t, sseparse.Embeddings, []providerCase{
		{"Voyage", `{"data":[],"usage":{"total_tokens":7}}`, "prompt=7 usage-only"},
		{"a placeholder", `{"data":[],"usage":{"prompt_tokens":0,"total_tokens":0}}`, "usage-only"},
	})
	checkProviders(t, sseparse.Responses, []providerCase{
		{"xAI", `{"usage":{"input_tokens":7,"output_tokens":1,"total_tokens":12,"output_tokens_details":{"reasoning_tokens":4}}}`, "prompt=7 output=5 thought=4"},
	})
}

func TestSpellingsOfCounts(t *testing.T) {
	const cached, standard = "prompt=7 cached=4 usage-only", `"prompt_tokens_details":{"cached_tokens":4}`
	checkProviders(t, sseparse.Chat, []providerCase{
		{"Together", usage(`"cached_tokens":4`), cached},
		{"Mistral", usage(`"num_cached_tokens":4`), cached},
		{"Mistral's details", usage(`"prompt_token_details":{"cached_tokens":4}`), cached},
		{"DeepSeek", usage(`"prompt_cache_hit_tokens":4,"prompt_cache_miss_tokens":3`), cached},
		{"Databricks", usage(`"cache_read_input_tokens":4`), cached},
		{"Bifrost", usage(`"prompt_tokens_details":{"cached_read_tokens":4}`), cached},
		{"the standard name first", usage(standard + `,"cached_tokens":5`), cached},
		{"the standard name last", usage(`"cached_tokens":5,` + standard), cached},
		{"a name left at zero", usage(`"cached_tokens":4,"cache_read_input_tokens":0`), cached},
		{"the standard name for reasoning", usage(reasoningDetails(2) + `,"reasoning_tokens":0`), "prompt=7 thought=2 usage-only"},
		{"floats and strings", `{"usage":{"prompt_tokens":7.0,"completion_tokens": "3","cached_tokens":"4.0","total_tokens":"10"}}`, "prompt=7 cached=4 output=3 usage-only"},
		{"strings that are no counts", usage(`"completion_tokens":"3 or so","cached_tokens":"-1","reasoning_tokens":"1e12","total_tokens":""`), "prompt=7 usage-only"},
		{"Moonshot", `{"choices":[{"finish_reason":"stop","usage":{"prompt_tokens":7,"completion_tokens":3}}]}`, "stop prompt=7 output=3"},
		{"the event's usage over a choice's", `{"usage":{"completion_tokens":6},"choices":[{"usage":{"completion_tokens":3}}]}`, "output=6"},
	})
	checkProviders(t, sseparse.OllamaChat, []providerCase{
		{"Ollama", `{"done":true,"prompt_eval_count":7,"prompt_eval_cached_count":4,"eval_count":3}`, "stop prompt=7 cached=4 output=3 done"},
	})
}

func TestIterations(t *testing.T) {
	const (
		start      = `{"type":"message_start","message":{"usage":{"input_tokens":100,"cache_read_input_tokens":800}}}` + "\n"
		own        = `"input_tokens":7,"cache_read_input_tokens":0,"output_tokens":3`
		message    = `{"type":"message",` + own + `}`
		compaction = `{"input_tokens":100,"cache_read_input_tokens":800,"output_tokens":40,"type":"compaction"}`
		advisor    = `{"type":"advisor_message","input_tokens":50,"output_tokens":9}`
	)
	delta := func(counts, iterations string) string {
		return `{"type":"message_delta","usage":{` + counts + `,"iterations":[` + iterations + `]}}`
	}
	compacted := delta(own, compaction+","+message)
	checkProviders(t, sseparse.Messages, []providerCase{
		{"a compaction", start + compacted, "prompt=907 cached=800 output=43"},
		{"said twice", start + compacted + "\n" + compacted, "prompt=907 cached=800 output=43"},
		{"a compaction alone", delta(`"input_tokens":0,"output_tokens":0`, compaction), "prompt=900 cached=800 output=40"},
		{"an advisor", delta(own, message+","+advisor), "prompt=7 cached=0 output=3"},
	})
}

func TestHiddenOutput(t *testing.T) {
	delta := func(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }
	const thought, mistral = "size=2 reasoning unseen", `{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}`
	checkProviders(t, sseparse.Chat, []providerCase{
		{"Mistral", delta(`"content":[` + mistral + `]`), thought},
		{"thinking, then text", delta(`"content":[` + mistral + `,{"type":"text","text":"yes"}]`), "size=5 reasoning"},
		{"text parts", delta(`"content":[{"type":"text","text":"yes"},"!"]`), "size=4"},
		{"Databricks", delta(`"content":[{"summary":[{"type":"summary_text","text":"hm"}],"type":"reasoning"}]`), thought},
		{"Copilot", delta(`"reasoning_text":"hm"`), thought},
		{"OpenRouter", delta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"AA"}]`), thought},
		{"LiteLLM", delta(`"thinking_blocks":[{"type":"redacted_thinking","data":"AA"}]`), thought},
		{"LiteLLM, under two names", delta(`"reasoning_content":"hm","thinking_blocks":[{"thinking":"hm"}]`), thought},
		{"Portkey's thinking", delta(`"content_blocks":[{"index":0,"delta":{"thinking":"hm"}}]`), thought},
		{"Portkey's text", delta(`"content":"yes","content_blocks":[{"index":1,"delta":{"text":"yes"}}]`), "size=3"},
	})
	checkProviders(t, sseparse.Messages, []providerCase{
		{"redacted thinking", `{"type":"content_block_start","content_block":{"type":"redacted_thinking","data":"AA"}}`, thought},
		{"a compaction", `{"type":"content_block_delta","delta":{"type":"compaction_delta","content":"so far"}}`, "size=6 unseen"},
		{"a tool's result", `{"type":"content_block_start","content_block":{"type":"mcp_tool_result","content":"42"}}`, ""},
	})
	checkProviders(t, sseparse.Responses, []providerCase{
		{"reasoning is announced", item("added", `"type":"reasoning","encrypted_content":"AA"`), ""},
		{"reasoning is over", item("done", `"type":"reasoning","encrypted_content":"AA"`), ""},
		{"a call with no deltas", item("done", `"type":"computer_call","action":{"x":1}`), "size=7"},
		{"a call that had deltas", item("done", `"type":"function_call","name":"f","arguments":"{}"`), ""},
		{"a patch's file", item("added", `"type":"apply_patch_call","operation":{"type":"delete_file","path":"a.go"}`), "size=4"},
	})
}

func item(stage, members string) string {
	return `{"type":"response.output_item.` + stage + `","item":{` + members + `}}`
}

func TestFinishReasons(t *testing.T) {
	for want, words := range map[string][]string{
		"":               {"", "null", "NULL", "FINISH_REASON_UNSPECIFIED"},
		"stop":           {"STOP", "Stop", "eos", "COMPLETE"},
		"length":         {"MAX_TOKENS", "model_length", "ERROR_LIMIT"},
		"tool_calls":     {"TOOL_CALL", "tool_use"},
		"content_filter": {"sensitive", "SAFETY", "guardrail_intervened", "ERROR_TOXIC", "MODEL_ARMOR", "content_filter: RECITATION"},
		"other":          {"pause_turn", "repetition", strings.Repeat("x", 100)},
		"other error": {"ERROR", "aborted", "insufficient_system_resource", "network_error", "overloaded_error", "timeout",
			"function_call_filter: MALFORMED_FUNCTION_CALL", "malformed_tool_use", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE"},
	} {
		for _, word := range words {
			checkProviders(t, sseparse.Chat, []providerCase{{word, `{"choices":[{"finish_reason":"` + word + `"}]}`, want}})
			checkProviders(t, sseparse.BedrockInvoke, []providerCase{{word, `{"finish_reason":"` + word + `"}`, want}})
			checkProviders(t, sseparse.Messages, []providerCase{{word, `{"delta":{"stop_reason":"` + word + `"}}`, want}})
		}
	}
}

func TestFailures(t *testing.T) {
	checkProviders(t, sseparse.Chat, []providerCase{
		{"OpenRouter's provider", `{"choices":[{"native_finish_reason":"network_error","finish_reason":"stop"}]}`, "other error"},
		{"OpenRouter's own word", `{"choices":[{"finish_reason":"tool_calls","native_finish_reason":"STOP"}]}`, "tool_calls"},
		{"OpenRouter's choice", `{"choices":[{"error":{"code":502}}]}`, "error"},
		{"MiniMax", `{"choices":null,"base_resp":{"status_code":1002,"status_msg":"busy"}}`, "error"},
		{"MiniMax, when all is well", `{"base_resp":{"status_code":0,"status_msg":""}}`, ""},
		{"Databricks", `{"error_code":"INTERNAL_ERROR","message":"no"}`, "error"},
		{"an error code of zero", `{"error_code":0}`, ""},
	})
	checkProviders(t, sseparse.OllamaChat, []providerCase{{"Ollama", `{"done":true,"done_reason":"error"}`, "other done error"}})
	checkProviders(t, sseparse.Responses, []providerCase{
		{"failed", `{"status":"failed"}`, "error"},
		{"cancelled", `{"status":"cancelled"}`, "error"},
		{"failed, in an event that says otherwise", `{"type":"response.completed","response":{"status":"failed"}}`, "done error"},
		{"filtered", `{"status":"incomplete","incomplete_details":{"reason":"content_filter"}}`, "content_filter"},
	})
}

func TestWhoRunsATool(t *testing.T) {
	for members, want := range map[string]string{
		`"type":"function_call"`:                                           "tool_calls",
		`"type":"custom_tool_call","call_id":"call_1"`:                     "tool_calls",
		`"type":"local_shell_call"`:                                        "tool_calls",
		`"type":"apply_patch_call"`:                                        "tool_calls",
		`"type":"computer_call"`:                                           "tool_calls",
		`"type":"shell_call","environment":null`:                           "tool_calls",
		`"type":"shell_call","environment":{"type":"local"}`:               "tool_calls",
		`"execution":"client","type":"tool_search_call"`:                   "tool_calls",
		`"type":"shell_call","environment":{"type":"container_reference"}`: "stop",
		`"type":"tool_search_call","execution":"server"`:                   "stop",
		`"type":"custom_tool_call","call_id":"xs_call_1"`:                  "stop",
		`"type":"web_search_call"`:                                         "stop",
		`"type":"mcp_call"`:                                                "stop",
	} {
		checkProviders(t, sseparse.Responses, []providerCase{
			{members, item("added", members) + "\n" + `{"type":"response.completed"}`, want + " done"},
			{members, item("added", members) + "\n" + `{"type":"response.done"}`, want + " done"},
			{members, `{"output":[{` + members + `}],"status":"completed"}`, want},
		})
	}
}

func TestProvidersTimings(t *testing.T) {
	const (
		phases   = `"queue_time":0.25,"prompt_time":0.125,"completion_time":0.5`
		groq     = `"usage":{"prompt_tokens":7,` + phases + `,"total_time":0.625}`
		phasesMs = "queue_ms=250 prompt_ms=125 decode_ms=500"
	)
	checkProviders(t, sseparse.Chat, []providerCase{
		{"Groq", `{` + groq + `}`, "prompt=7 " + phasesMs + " usage-only total_ms=875"},
		{"x_groq", `{"x_groq":{` + groq + `}}`, "prompt=7 " + phasesMs + " total_ms=875"},
		{"Groq with several models", `{"x_groq":{` + groq + `,"usage_breakdown":{"models":[]}}}`, "prompt=7"},
		{"Groq with one", `{"x_groq":{` + groq + `,"usage_breakdown":null}}`, "prompt=7 " + phasesMs + " total_ms=875"},
		{"Groq after its own tool", `{"choices":[{"delta":{"executed_tools":[{}]}}]}` + "\n" + `{"x_groq":{` + groq + `}}`, "prompt=7"},
		{"Cerebras", `{"time_info":{` + phases + `,"total_time":1,"created":1700000000.5}}`, phasesMs + " total_ms=1000"},
		{"SambaNova", usage(`"time_to_first_token":0.25,"total_latency":1,"completion_tokens_per_sec":9`), "prompt=7 prompt_ms=250 decode_ms=750 usage-only total_ms=1000"},
		{"Fireworks", `{"perf_metrics":{"server-time-to-first-token":"0.25","server-processing-time":1}}`, "prompt_ms=250 decode_ms=750 total_ms=1000"},
		{"LM Studio", `{"stats":{"tokens_per_second":50,"time_to_first_token":0.25,"generation_time":1}}`, "prompt_ms=250 tps=50"},
		{"LocalAI", usage(`"timing_prompt_processing":30,"timing_token_generation":90`), "prompt=7 prompt_ms=30 decode_ms=90 usage-only"},
		{"TabbyAPI", `{"timings":{"prompt_ms":124,"predicted_ms":503},"usage":{"prompt_tokens":7,"prompt_time":0.12,"completion_time":0.5}}`,
			"prompt=7 prompt_ms=124 decode_ms=503 usage-only"},
		{"placeholders", usage(`"queue_time":0,"prompt_time":0,"completion_time":0,"total_time":0`), "prompt=7 usage-only"},
	})
}
