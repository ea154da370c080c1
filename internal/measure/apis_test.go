package measure

import (
	"bytes"
	"cmp"
	"fmt"
	"mime/multipart"
	"strings"
	"testing"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

func TestAPIsThatAreOnlyRead(t *testing.T) {
	const (
		isJSON    = "Content-Type: application/json"
		isFrames  = "Content-Type: " + FramesType
		streaming = `{"stream":true}`
		counts    = " outcome=ok prompt_tokens=7 output_tokens=3 -parse_error"
		paced     = counts + " stream=true ttft_ms=100 decode_tps=50 attribution=exact"
		billed    = `"meta":{"billed_units":{"input_tokens":7,"output_tokens":3}}`
		guardrail = `"amazon-bedrock-guardrailAction":"INTERVENED"`
		guarded   = "outcome=ok finish_reason=content_filter"
	)
	gemini := func(n int, finish string) string {
		return fmt.Sprintf(`{"candidates":[{"content":{"parts":[{"text":"a"}]}%s}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":%d},`+
			`"modelVersion":"g-001","responseId":"r1"}`, finish, n)
	}
	geminiEnd := gemini(3, `,"finishReason":"STOP"`)
	delta := Frame("contentBlockDelta", `{"delta":{"text":"a"}}`)
	const converseFigures = `"usage":{"inputTokens":7,"outputTokens":3},"metrics":{"latencyMs":135}`
	converseEnd := Frame("messageStop", `{"stopReason":"end_turn"}`) + Frame("metadata", "{"+converseFigures+"}")
	claude := Chunk(`{"type":"content_block_delta","delta":{"text":"a"}}`)
	tgi := func(n int) string { return fmt.Sprintf(`{"index":%d,"token":{"text":"a"}}`, n) }
	generated := Raw(`{"text":"a","is_finished":false}` + "\n")
	cohere := `{"type":"content-delta","delta":{"message":{"content":{"text":"a"}}}}`

	for _, c := range []struct {
		path, request, header string
		body                  Stream
		want                  string
	}{
		{"/v1beta/models/g:streamGenerateContent", "", "", Of(100, gemini(1, ""), 120, gemini(2, ""), 140, geminiEnd),
			"api=gemini model=g-001 id=r1 finish_reason=stop" + paced},
		{"/v1beta/models/g:streamGenerateContent", "", isJSON,
			Of(100, Raw("["+gemini(1, "")), 120, Raw(",\r\n"+gemini(2, "")), 140, Raw(",\r\n"+geminiEnd), 150, Raw("]")), paced},
		{"/v1beta/models/g:streamGenerateContent", "", isJSON, Of(100, Raw("["+gemini(1, "")+"]")), "outcome=truncated"},
		{"/v1beta/models/g:streamGenerateContent", "", "", Of(100, gemini(1, ""), Raw("{\n \"error\": {\n \"code\": 503\n }\n}\n")), "outcome=stream_error"},
		{"/v1beta/models/g:generateContent", "", isJSON, Of(Raw(geminiEnd)), "stream=false" + counts},
		{"/v1beta/models/g:streamGenerateContent", `{"generationConfig":{"candidateCount":2}}`, "", Of(
			100, `{"candidates":[{"content":{"parts":[{"text":"a"}]}},{"index":1,"content":{"parts":[{"text":"a"}]}}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":2}}`,
			120, `{"candidates":[{"content":{"parts":[{"text":"a"}]},"finishReason":"STOP"},{"index":1,"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3}}`,
		), "choices=2 itl_count=1" + counts},

		{"/model/m%3A0/converse-stream", "", isFrames, Of(100, delta, 120, delta, 140, delta, converseEnd), "api=converse model=m:0 claimed.total_ms=135" + paced},
		{"/model/m/converse-stream", "", "Content-Type: application/octet-stream", Of(100, delta, 120, delta, 140, delta, converseEnd), paced},
		{"/model/m/converse-stream", "", isFrames, Of(100, delta, Exception("modelStreamErrorException")), "outcome=stream_error status=200"},
		{"/model/m/converse-stream", "", isFrames, Of(100, delta, Prelude(1<<32-1, 0), converseEnd), "outcome=truncated +parse_error"},
		{"/model/m/converse-stream", "", isFrames, Of(100, delta, 120, delta, 340, delta, converseEnd), "verdict=agrees"}, // a packet is sent again
		{"/model/m/converse-stream", "", isFrames, Of(100, delta, 400, delta, 700, delta, converseEnd), "verdict=disagrees"},
		{"/model/m/converse", "", isJSON, Of(140, Raw(`{"output":{"message":{"role":"assistant"}},"stopReason":"max_tokens",`+converseFigures+"}")),
			"finish_reason=length claimed.total_ms=135" + counts},
		{"/model/m/invoke", "", isJSON + "\nX-Amzn-Bedrock-Input-Token-Count: 7\nX-Amzn-Bedrock-Invocation-Latency: 20", Of(25, Raw(`{"embedding":[1]}`)),
			"api=invoke prompt_tokens=7 output_tokens= choices= claimed.total_ms=20"},
		{"/model/m/invoke-with-response-stream", "", isFrames, Of(100, claude, 120, claude, 140, claude,
			Chunk(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":3}}`),
			Chunk(`{"type":"message_stop","amazon-bedrock-invocationMetrics":{"inputTokenCount":7,"outputTokenCount":3,"invocationLatency":135,"firstByteLatency":95}}`),
		), "claimed.prompt_ms=95 claimed.total_ms=135 unaccounted_ms=5" + paced},

		{"/v1/projects/p/locations/l/publishers/anthropic/models/c@1:streamRawPredict", streaming, "",
			Of(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":7,"output_tokens":3}}`), "api=messages model=c@1" + counts},
		{"/v2/chat", streaming, "", Of(100, cohere, 120, cohere, 140, cohere,
			`{"type":"message-end","delta":{"finish_reason":"COMPLETE","usage":{"tokens":{"input_tokens":7,"output_tokens":3}}}}`), paced},
		{"/generate_stream", "", "", Of(100, tgi(1), 120, tgi(2), 140, With(tgi(3), `"generated_text":"aaa"`)),
			"outcome=ok output_tokens=3 prompt_tokens= finish_reason= decode_tps=50"},
		{"/generate", "", isJSON + "\nx-prompt-tokens: 7\nx-generated-tokens: 3\nx-total-time: 90\nx-queue-time: 4", Of(95, Raw(`{"generated_text":"aaa"}`)),
			"claimed.total_ms=90 claimed.queue_ms=4 -no_usage" + counts},
		{"/inference/v1/generate", "", isJSON, Of(Raw(Count(`{"request_id":"r","choices":[{"token_ids":[1,2,3],"finish_reason":"stop"}]}`, 7, 3))), counts},
		{"/v1/generate", "", isJSON, Of(Raw(`{"id":"g","generations":[{"text":"aaa","finish_reason":"MAX_TOKENS"}],` + billed + "}")), "finish_reason=length" + counts},
		{"/v1/generate", streaming, "Content-Type: application/stream+json", Of(100, generated, 120, generated, 140, generated,
			Raw(`{"is_finished":true,"finish_reason":"COMPLETE","response":{"generations":[{"text":"aaa"}],`+billed+"}}\n")), "finish_reason=stop" + paced},
		{"/model/m/invoke-with-response-stream", "", isFrames, Of(Chunk(`{"outputText":"No.","completionReason":null,` + guardrail + "}")), guarded},
		{"/model/m/invoke-with-response-stream", "", isFrames, Of(claude,
			Chunk(`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`), Chunk(`{"type":"message_stop",`+guardrail+"}")), guarded},
		{"/v1/messages", streaming, "", Of(`{"type":"message_start","message":{"model":"first"}}`,
			`{"type":"content_block_start","content_block":{"type":"fallback","from":{"model":"first"},"to":{"model":"second"}}}`,
			`{"type":"message_stop"}`), "outcome=ok model=second"},
		{"/v1/rerank", "", isJSON, Of(Raw(`{"results":[],"usage":{"total_tokens":7}}`)), "api=rerank outcome=ok prompt_tokens=7 output_tokens="},
	} {
		t.Run(c.path, func(t *testing.T) {
			request := cmp.Or(c.request, "{}")
			for _, body := range []Stream{c.body, cutUp(c.body, 1)} {
				b := newBench(t, Config{})
				res := b.play(c.path, request, always(reply{header: c.header, body: body}))
				b.expect(res, c.body, c.want+" forced=off")
				same(t, "what was sent", strings.Join(res.sent, "|"), request)
			}
		})
	}
}

// audioForm has the file first, as some clients send it, and a decoy inside that.
func audioForm(file, model, stream string) (contentType string, body []byte) {
	var buffer bytes.Buffer
	w := multipart.NewWriter(&buffer)
	part, _ := w.CreateFormFile("file", "a.wav")
	fmt.Fprint(part, "\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\ndecoy", file)
	_ = w.WriteField("model", model)
	_ = w.WriteField("stream", stream)
	w.Close()
	return w.FormDataContentType(), buffer.Bytes()
}

func TestTranscription(t *testing.T) {
	const path = "/v1/audio/transcriptions"
	const delta = `{"type":"transcript.text.delta","delta":"a"}`
	const usage = `"usage":{"type":"tokens","input_tokens":30,"output_tokens":2}`
	for _, c := range []struct {
		stream, label string
		body          Stream
		want          string
	}{
		{"false", "application/json", Of(Raw(`{"text":"a",` + usage + "}")), "prompt_tokens=30 output_tokens=2 stream=false"},
		{"false", "application/json", Of(Raw(`{"text":"a","usage":{"type":"duration","seconds":3}}`)), "prompt_tokens= +no_usage"},
		{"true", "application/json", Of(Raw(`{"text":"whisper-1 never streams"}`)), "stream=false"},
		{"false", "text/plain", Of(Raw("every day\n")), "stream=false"},
		{"false", "text/plain", Of(Raw("[Music]\n")), "stream=false"},
		{"false", "text/plain", Of(Raw("error: that is what it said\n")), "stream=false"},
		{"false", "text/plain", Of(Raw("id")), "stream=false"},
		{"false", "text/plain", Of(Raw("\n")), "stream=false"},
		{"true", "text/event-stream", Of(100, delta, 120, delta, `{"type":"transcript.text.done",`+usage+"}"), "output_tokens=2 ttft_ms=100 decode_tps=50"},
	} {
		b := newBench(t, Config{})
		contentType, form := audioForm("RIFF", "whisper", c.stream)
		var s Session
		s.Open(b.upstream, &Request{Began: epoch(), API: sseparse.APIOf(path), Path: path, Header: HeaderMap{"Content-Type": {contentType}}, Body: form})
		same(t, "it asks for a stream", fmt.Sprint(s.Streams()), c.stream)
		same(t, "what is sent", string(bytes.Join(s.Body(nil, form), nil)), string(form))
		s.Sent(epoch())
		var got Stream
		respond(&s, reply{header: "Content-Type: " + c.label, body: c.body}, &got)
		s.Close(epoch(), Ending{})
		b.expect(result{got: got, record: b.record}, c.body, c.want+" outcome=ok model=whisper -body_not_json -parse_error")
	}
}

func TestFormsOfOtherWriters(t *testing.T) {
	const formType = `multipart/form-data; boundary="b"`
	for body, want := range map[string]string{
		"--b\r\ncontent-type: text/plain\r\ncontent-disposition: form-data; name=model\r\n\r\nm\r\n--b--": "m",
		"--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nm\r\n--b\r\nthe start of a file":    "m",
		"--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nhalf a na":                          "",
		"--b\r\nContent-Disposition: form-data; name=\"model\"; filename=\"m\"\r\n\r\nm\r\n--b--":         "",
	} {
		f, _ := parseForm(formType, []byte(body))
		same(t, body, string(f.model), want)
	}
}

func FuzzForm(f *testing.F) {
	f.Add("RIFF\r\n--", "whisper", true)
	f.Fuzz(func(t *testing.T, file, model string, stream bool) {
		parseForm("multipart/form-data; boundary=b", []byte(file))
		model = model[:min(len(model), maxText)]
		got, isForm := parseForm(audioForm(file, model, fmt.Sprint(stream)))
		if !isForm || string(got.model) != model || got.stream != stream {
			t.Fatalf("got %q and %t", got.model, got.stream)
		}
	})
}
