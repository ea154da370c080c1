package caches_test

import (
	"fmt"
	"strings"
	"time"
)

// These write requests and responses in each API's own form. No text needs an escape.

func pathOf(api, model string) string {
	return map[string]string{
		"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages", "ollama": "/api/chat",
		"converse": "/model/" + model + "/converse", "gemini": "/v1beta/models/" + model + ":generateContent",
	}[api]
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (g *run) body(q *request) string {
	marker := `,"cache_control":{"type":"ephemeral"` + when(q.lifetime == time.Hour, `,"ttl":"1h"`) + `}`
	if g.api == "converse" {
		marker = `,{"cachePoint":{"type":"default"}}`
	}
	list := make([]string, len(q.messages))
	for i, m := range q.messages {
		list[i] = messageJSON(g.api, m, when(q.marksEnd && i == len(list)-1, marker))
	}
	header := when(q.header > 0, fmt.Sprintf(`billing: %d\n`, q.header))
	system := fmt.Sprintf(`%sYou help.\n%s %d`, header, q.app.system.text, q.clock)
	systemMarker := when(q.marksSystem, marker)
	start := fmt.Sprintf(`{"model":%q,"tools":[{"name":"%s %d"}],`, g.model, q.app.name, q.toolOrder)
	if g.rules.setting != "" {
		start += fmt.Sprintf(g.rules.setting, q.setting) + ","
	}
	messages := strings.Join(list, ",")
	switch g.api {
	case "responses":
		return start + `"instructions":"` + system + `","input":[` + messages + `]}`
	case "messages":
		return start + `"stream":true,"system":[{"type":"text","text":"` + system + `"` + systemMarker + `}],"messages":[` + messages + `]}`
	case "converse":
		return start + `"system":[{"text":"` + system + `"}` + systemMarker + `],"messages":[` + messages + `]}`
	case "gemini":
		return start + `"systemInstruction":{"parts":[{"text":"` + system + `"}]},"contents":[` + messages + `]}`
	}
	first := messageJSON(g.api, message{role: "system", text: system}, systemMarker)
	return start + `"stream":false,"messages":[` + first + "," + messages + `]}`
}

func messageJSON(api string, m message, marker string) string {
	reasons, calls, answers := m.reasoning > 0, m.role == "assistant" && m.call != "", m.role == "tool"
	role := strings.Replace(m.role, "tool", "user", 1)
	text, id := `"`+m.text+`"`, `"`+m.call+`"`
	switch {
	case api == "responses" && answers:
		return `{"type":"function_call_output","call_id":` + id + `,"output":` + text + `}`
	case api == "responses":
		return when(reasons, `{"type":"reasoning","encrypted_content":"e"},`) + `{"role":"` + role + `","content":` + text + `}` +
			when(calls, `,{"type":"function_call","call_id":`+id+`,"name":"f","arguments":"{}"}`)
	case api == "messages" && answers:
		return `{"role":"user","content":[{"type":"tool_result","tool_use_id":` + id + `,"content":` + text + marker + `}]}`
	case api == "messages":
		return `{"role":"` + role + `","content":[` + when(reasons, `{"type":"thinking","thinking":"hmm"},`) +
			`{"type":"text","text":` + text + marker + `}` + when(calls, `,{"type":"tool_use","id":`+id+`,"name":"f","input":{}}`) + `]}`
	case api == "converse" && answers:
		return `{"role":"user","content":[{"toolResult":{"toolUseId":` + id + `,"content":[{"text":` + text + `}]}}` + marker + `]}`
	case api == "converse":
		return `{"role":"` + role + `","content":[` + when(reasons, `{"reasoningContent":{"reasoningText":{"text":"hmm"}}},`) +
			`{"text":` + text + `}` + when(calls, `,{"toolUse":{"toolUseId":`+id+`,"name":"f","input":{}}}`) + marker + `]}`
	case api == "gemini" && answers:
		return `{"role":"user","parts":[{"functionResponse":{"name":"f","response":{"r":` + text + `}}}]}`
	case api == "gemini":
		return `{"role":"` + strings.Replace(role, "assistant", "model", 1) + `","parts":[{"text":` + text +
			when(reasons, `,"thoughtSignature":"s"`) + `}` + when(calls, `,{"functionCall":{"name":"f","args":{}}}`) + `]}`
	case api == "ollama":
		return `{"role":"` + m.role + `","content":` + text + when(reasons, `,"thinking":"hmm"`) +
			when(calls, `,"tool_calls":[{"function":{"name":"f","arguments":{}}}]`) + `}`
	}
	return `{"role":"` + m.role + `","content":[{"type":"text","text":` + text + marker + `}]` + when(reasons, `,"reasoning_content":"hmm"`) +
		when(calls, `,"tool_calls":[{"id":`+id+`,"function":{"name":"f","arguments":"{}"}}]`) + when(answers, `,"tool_call_id":`+id) + `}`
}

// usage is what a server says of one request.
type usage struct {
	prompt, cached, output int
	toolTokens             int // what a tool of its own gave the model to read, in a second pass
	load                   time.Duration
}

func (g *run) response(u usage, marked bool) (contentType, body string) {
	first := u
	ranTool := u.toolTokens > 0
	switch {
	case !ranTool, g.api == "gemini": // which counts it apart
	case g.rules.api == "gemini":
		u.prompt += u.toolTokens
	default:
		if marked || !g.rules.needsMarkers {
			u.cached += g.rules.count(u.prompt)
		}
		u.prompt += u.prompt + u.toolTokens
	}
	count := func(format string) string {
		return when(u.cached > 0 || !g.rules.omitsZero, fmt.Sprintf(format, u.cached))
	}
	switch g.api {
	case "messages":
		const counts = `"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}`
		events := fmt.Sprintf(`data: {"type":"message_start","message":{"model":%q,`+counts+"}}\n\n", g.model, first.prompt-first.cached, first.cached, 1) +
			when(ranTool, `data: {"type":"content_block_start","content_block":{"type":"server_tool_use","id":"s"}}`+"\n\n") +
			`data: {"type":"content_block_delta","delta":{"text":"hi"}}` + "\n\n" +
			fmt.Sprintf(`data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},`+counts+"}\n\n", u.prompt-u.cached, u.cached, u.output)
		return "text/event-stream", events + `data: {"type":"message_stop"}` + "\n\n"
	case "responses":
		body = fmt.Sprintf(`{"model":%q,"status":"completed","output":[%s],"usage":{"input_tokens":%d,"output_tokens":%d%s}}`,
			g.model, when(ranTool, `{"type":"web_search_call"}`), u.prompt, u.output, count(`,"input_tokens_details":{"cached_tokens":%d}`))
	case "converse":
		body = fmt.Sprintf(`{"stopReason":"end_turn","usage":{"inputTokens":%d,"outputTokens":%d%s}}`,
			u.prompt-u.cached, u.output, count(`,"cacheReadInputTokens":%d`))
	case "gemini":
		body = fmt.Sprintf(`{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d%s%s}}`,
			u.prompt, u.output, count(`,"cachedContentTokenCount":%d`), when(ranTool, fmt.Sprintf(`,"toolUsePromptTokenCount":%d`, u.toolTokens)))
	case "ollama":
		body = fmt.Sprintf(`{"model":%q,"done":true,"done_reason":"stop","load_duration":%d,"prompt_eval_count":%d,"eval_count":%d%s}`,
			g.model, u.load, u.prompt, u.output, count(`,"prompt_eval_cached_count":%d`))
	default:
		body = fmt.Sprintf(`{"model":%q,"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d,"completion_tokens":%d%s%s}}`,
			g.model, u.prompt, u.output, count(`,"prompt_tokens_details":{"cached_tokens":%d}`),
			when(ranTool && g.namesTools, `,"server_tool_use_details":{"tool_calls_requested":1}`))
	}
	return "application/json", body
}
