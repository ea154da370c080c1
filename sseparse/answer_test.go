package sseparse

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnswer(t *testing.T) {
	const start = `{"type":"message_start","message":{"id":"m","usage":{"input_tokens":7,"cache_read_input_tokens":5093}}}`
	block := func(kind string) string {
		return `{"type":"content_block_start","content_block":{"type":"` + kind + `","id":"c1"}}`
	}
	item := func(kind string) string { return `{"output":[{"id":"i1","type":"` + kind + `","call_id":"c1"}]}` }
	for _, c := range []struct {
		api    API
		events []string
		want   string // the call's id, whether there were several passes, and the first count
	}{
		{Chat, []string{`{"choices":[{"delta":{"content":"hi"}}],"usage":{"prompt_tokens":9,"server_tool_use":{"web_search_requests":0}}}`}, " false 0"},
		{Chat, []string{`{"choices":[{"delta":{"tool_calls":[{"id":"c1"},{"id":"c2"}]}}]}`, `{"choices":[{"delta":{"tool_calls":[{"id":"c3"}]}}]}`}, "c1 false 0"},
		{Chat, []string{`{"choices":[{"delta":{"executed_tools":[{}]}}]}`}, " true 0"},
		{Chat, []string{`{"usage":{"prompt_tokens":9,"server_tool_use_details":{"tool_calls_requested":1}}}`}, " true 0"},
		{Chat, []string{`{"usage":{"prompt_tokens":9,"server_tool_use":{"web_search_requests":1}}}`}, " true 0"},
		{Messages, []string{start, block("tool_use")}, "c1 false 5100"},
		{Messages, []string{start, block("server_tool_use"), `{"type":"message_delta","usage":{"input_tokens":255}}`}, "c1 true 5100"},
		{Messages, []string{`{"content":[{"type":"text","text":"hi"},{"type":"tool_use","id":"c1"}],"usage":{"input_tokens":9}}`}, "c1 false 0"},
		{Messages, []string{`{"content":[{"type":"code_execution_tool_result"}],"usage":{"input_tokens":9}}`}, " true 0"},
		{Responses, []string{item("function_call")}, "c1 false 0"},
		{Responses, []string{item("web_search_call")}, " true 0"},
		{Gemini, []string{`{"usageMetadata":{"promptTokenCount":9,"toolUsePromptTokenCount":0}}`}, " false 0"},
		{Gemini, []string{`{"usageMetadata":{"promptTokenCount":9,"toolUsePromptTokenCount":70}}`}, " true 0"},
	} {
		d := NewDecoder(c.api, SSE, 0)
		d.Feed([]byte("data: " + strings.Join(c.events, "\n\ndata: ") + "\n\n"))
		for e := new(Event); d.Next(e); {
			if e.Kind != Data {
				t.Errorf("%s was not read", e.Raw)
			}
		}
		a := d.Answer()
		if got := fmt.Sprintf("%s %v %d", a.CallID, a.SeveralPasses, a.FirstPrompt); got != c.want {
			t.Errorf("%s: %q, want %q", c.events, got, c.want)
		}
	}
}
