package measure

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

func TestAPIOf(t *testing.T) {
	for request, want := range map[string]string{
		"POST /v1/responses/compact":                              "responses false",
		"GET /v1/responses/resp_1?stream=true&starting_after=4":   "responses true",
		"GET /v1beta/interactions/v1_a?alt=sse&stream=true":       "interactions true",
		"GET /v1/responses/resp_1":                                " false",
		"GET /v1/responses/resp_1?stream=false":                   " false",
		"GET /v1/responses/resp_1/input_items?stream=true":        " false",
		"POST /v1/responses/resp_1/cancel":                        " false",
		"POST /discord/interactions":                              " false",
		"POST /v1beta/models/gemini-embedding:batchEmbedContents": "gemini/embed false",
	} {
		method, target, _ := strings.Cut(request, " ")
		path, query, _ := strings.Cut(target, "?")
		api, resumed := APIOf(method, path, query)
		same(t, request, fmt.Sprintf("%s %t", api, resumed), want)
	}
}

func TestResumedStreamHasCountsAndNoTimes(t *testing.T) {
	b := newBench(t, Config{})
	var s Session
	s.Open(b.upstream, &Request{Began: b.now, API: sseparse.Responses, Header: HeaderMap{}, Resumed: true})
	s.Sent(b.now)
	respond(&s, stream(10, TextDelta("a"), 20, TextDelta("b"), Completed("r", 7, 9)), new(Stream))
	s.Close(b.now, Ending{})
	if err := Match(b.record, "+resumed -body_not_json outcome=ok stream=true output_tokens=9 ttft_ms= decode_tps= turn=", Slack{}); err != nil {
		t.Error(err)
	}
}

func TestNewerRoutes(t *testing.T) {
	const (
		interactions = "/v1beta/interactions"
		usage        = `"usage":{"total_tokens":530,"total_input_tokens":62,"total_cached_tokens":8,"total_output_tokens":171,"total_thought_tokens":297}`
		counts       = " prompt_tokens=62 cached_tokens=8 output_tokens=468 reasoning_tokens=297"
	)
	b := newBench(t, Config{})
	for _, c := range []struct {
		path, request string
		reply         reply
		want          string
	}{
		{interactions, `{"model":"g","input":"hi","stream":true}`, stream(
			`{"interaction":{"id":"v1_a","status":"in_progress","model":"g3"},"event_type":"interaction.created"}`,
			10, `{"index":0,"delta":{"signature":"EvEF","type":"thought_signature"},"event_type":"step.delta"}`,
			20, `{"index":0,"delta":{"content":{"type":"text","text":"Hm"},"type":"thought_summary"},"event_type":"step.delta"}`,
			30, `{"index":1,"delta":{"text":"AI","type":"text"},"event_type":"step.delta"}`,
			40, `{"interaction":{"id":"v1_a","status":"completed",`+usage+`},"event_type":"interaction.completed"}`, Done,
		), "api=interactions model=g3 outcome=ok finish_reason=stop ttft_ms=20 first_content_ms=30 turn=1" + counts},
		{interactions, `{"model":"g","input":"more","previous_interaction_id":"v1_a"}`, whole(200, `{"id":"v1_b","status":"requires_action","steps":[],`+usage+`}`), "finish_reason=tool_calls turn=2" + counts},
		{interactions, `{"model":"g","input":"x","background":true}`, whole(200, `{"id":"v1_c","status":"in_progress"}`), "+background duration_ms="},
		{interactions, `{"model":"g","input":"y","stream":true}`, stream(`{"event_type":"error","error":{"message":"no"}}`), "outcome=stream_error"},
		{interactions, `{"model":"g","input":[{"type":"user_input","content":"Why?"}]}`, whole(200, `{"status":"completed"}`), "turn=1"},
		{interactions, `{"model":"g","input":[{"type":"user_input","content":"Why?"},{"type":"model_output","content":"So."},{"type":"user_input","content":"And?"}]}`, whole(200, `{"status":"completed"}`), "turn=2 changed="},
		{"/v1/responses/compact", Create("hi"), whole(200, `{"id":"r","object":"response.compaction","output":[{"type":"compaction"}],"usage":{"input_tokens":9,"output_tokens":4,"total_tokens":13}}`), "api=responses outcome=ok prompt_tokens=9 output_tokens=4"},
		{"/v1beta/models/e:embedContent", `{}`, whole(200, `{"embedding":{"values":[1]},"usageMetadata":{"promptTokenCount":5}}`), "api=gemini/embed model=e outcome=ok prompt_tokens=5 output_tokens="},
		{"/v1beta/models/e:batchEmbedContents", `{}`, whole(200, `{"embeddings":[{"values":[1]}]}`), "outcome=ok prompt_tokens= +no_usage"},
		{"/v2/embed", `{"model":"e"}`, whole(200, `{"id":"i","embeddings":{"float":[[1]]},"meta":{"billed_units":{"input_tokens":2}}}`), "api=v2/embed model=e outcome=ok prompt_tokens=2"},
	} {
		if err := Match(b.play(c.path, c.request, func(string) reply { return c.reply }).record, c.want, Slack{}); err != nil {
			t.Errorf("%s: %v", c.path, err)
		}
	}
}

func TestInferenceRoute(t *testing.T) {
	for _, c := range []struct{ path, body, want string }{
		{"/v1/realtime", "", "/realtime"},
		{"/v1/projects/p/endpoints/1:predict", "", ":predict"},
		{"/secret/v1/chat", Plain, "/chat"},
		{"/hook/sk-12345", Plain, ""},
		{"/v1/messages/count_tokens", Plain, ""},
		{"/apply-template", Plain, ""},
		{"/api/show", `{"model":"m"}`, ""},
		{"*", "", ""},
	} {
		same(t, c.path, InferenceRoute(c.path, []byte(c.body)), c.want)
	}
}
