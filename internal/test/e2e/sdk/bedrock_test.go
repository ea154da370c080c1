package sdk_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/aws/smithy-go/eventstream"

	"github.com/tokwire/tokwire/internal/test/script"
)

// profileARN has colons and a slash, which the client escapes and signs.
const profileARN = "arn:aws:bedrock:us-east-1:111122223333:inference-profile/us.tiny-v1:0"

// awsFrame has AWS's own encoder write a frame.
func awsFrame(messageType, name, payload string) string {
	message := eventstream.Message{Payload: []byte(payload)}
	message.Headers.Set(":message-type", eventstream.StringValue(messageType))
	message.Headers.Set(":"+messageType+"-type", eventstream.StringValue(name))
	message.Headers.Set(":content-type", eventstream.StringValue("application/json"))
	var frame bytes.Buffer
	if err := eventstream.NewEncoder().Encode(&frame, message); err != nil {
		panic(err)
	}
	return frame.String()
}

func bedrock(g *rig, w http.ResponseWriter, r *http.Request) {
	body := must(io.ReadAll(r.Body))
	if !signatureHolds(r, body) {
		w.Header().Set("X-Amzn-Errortype", "InvalidSignatureException")
		http.Error(w, `{"message":"the signature does not match"}`, http.StatusForbidden)
		return
	}
	same(g.t, "Host", r.Host, must(url.Parse(g.url)).Host) // tokwire's, under an endpoint override

	const figures = `"usage":{"inputTokens":3,"cacheReadInputTokens":4,"outputTokens":2,"totalTokens":9},"metrics":{"latencyMs":1}`
	delta := func(text string) string {
		return awsFrame("event", "contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":"`+text+`"}}`)
	}
	switch route := path.Base(r.URL.Path); {
	case bytes.Contains(body, []byte("#fail")):
		g.stream(w, script.FramesType, delta("Hello"), awsFrame("exception", "throttlingException", `{"message":"slow down"}`))
	case route == "converse-stream":
		g.stream(w, script.FramesType,
			awsFrame("event", "messageStart", `{"role":"assistant"}`), delta("Hello"), delta(" there"),
			awsFrame("event", "messageStop", `{"stopReason":"end_turn"}`), awsFrame("event", "metadata", "{"+figures+"}"))
	case route == "converse":
		g.stream(w, "application/json", `{"output":{"message":{"role":"assistant","content":[{"text":"Hello"}]}},"stopReason":"max_tokens",`+figures+"}")
	case route == "invoke-with-response-stream":
		var frames []string
		for _, event := range claudeEvents() {
			frames = append(frames, string(script.Chunk(event)))
		}
		g.stream(w, script.FramesType, frames...)
	case route == "invoke":
		w.Header().Set("X-Amzn-Bedrock-Input-Token-Count", "7")
		w.Header().Set("X-Amzn-Bedrock-Output-Token-Count", "2")
		w.Header().Set("X-Amzn-Bedrock-Invocation-Latency", "1")
		g.stream(w, "application/json", `{"outputs":[{"text":"Hello","stop_reason":"stop"}]}`)
	}
}

func claudeEvents() []string {
	return []string{
		`{"type":"message_start","message":{"id":"msg_1","model":"claude-tiny","usage":{"input_tokens":7,"output_tokens":1}}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hello"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}`,
		`{"type":"message_stop","amazon-bedrock-invocationMetrics":{"inputTokenCount":7,"outputTokenCount":2,"invocationLatency":2,"firstByteLatency":1}}`,
	}
}

// plainBodies hides the WriteTo of the client's request bodies. That fails once the response's head has come, and if
// net/http is still looking for the body's end, it drops the connection. A mock answers fast enough for that to
// happen now and then, with or without tokwire.
type plainBodies struct{ client *http.Client }

func (p plainBodies) Do(r *http.Request) (*http.Response, error) {
	r.Body = struct{ io.ReadCloser }{r.Body}
	return p.client.Do(r)
}

// bedrockClient is made without the config package, which is what searches files and the metadata service.
func bedrockClient(t *testing.T, g *rig) *bedrockruntime.Client {
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "")
	return bedrockruntime.New(bedrockruntime.Options{
		Region:       "us-east-1",
		BaseEndpoint: &g.url,
		HTTPClient:   plainBodies{g.client},
		Retryer:      aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: secretKey, SessionToken: "made-up"}, nil
		}),
	})
}

func saying(prompt string) []types.Message {
	return []types.Message{{Role: types.ConversationRoleUser, Content: []types.ContentBlock{&types.ContentBlockMemberText{Value: prompt}}}}
}

func converseStream(t *testing.T, g *rig, prompt string) (string, error) {
	out, err := bedrockClient(t, g).ConverseStream(t.Context(), &bedrockruntime.ConverseStreamInput{ModelId: aws.String(profileARN), Messages: saying(prompt)})
	if err != nil {
		return "", err
	}
	stream := out.GetStream()
	defer stream.Close()
	var text strings.Builder
	for event := range stream.Events() {
		if block, ok := event.(*types.ConverseStreamOutputMemberContentBlockDelta); ok {
			text.WriteString(block.Value.Delta.(*types.ContentBlockDeltaMemberText).Value)
		}
		g.show()
	}
	return text.String(), stream.Err()
}

func TestConverse(t *testing.T) {
	const figures = "api=converse outcome=ok prompt_tokens=7 cached_tokens=4 output_tokens=2 claimed.total_ms=1 model=" + profileARN
	eachWay(t, bedrock, func(t *testing.T, g *rig) {
		same(t, "text", must(converseStream(t, g, "Hi")), "Hello there")
		g.expect(figures + " stream=true finish_reason=stop")

		out := must(bedrockClient(t, g).Converse(t.Context(), &bedrockruntime.ConverseInput{ModelId: aws.String(profileARN), Messages: saying("Hi")}))
		same(t, "total", *out.Usage.TotalTokens, 9)
		g.expect(figures + " stream=false finish_reason=length")

		_, err := converseStream(t, g, "#fail")
		if _, ok := errors.AsType[*types.ThrottlingException](err); !ok {
			t.Errorf("the error is %v", err)
		}
		g.expect("status=200 outcome=stream_error")
	})
}

func TestInvokeModel(t *testing.T) {
	const figures = "api=invoke outcome=ok prompt_tokens=7 output_tokens=2 finish_reason=stop"
	model := aws.String("vendor.tiny-v1:0")
	body := []byte(`{"max_tokens":2}`)
	eachWay(t, bedrock, func(t *testing.T, g *rig) {
		client := bedrockClient(t, g)
		stream := must(client.InvokeModelWithResponseStream(t.Context(), &bedrockruntime.InvokeModelWithResponseStreamInput{ModelId: model, Body: body})).GetStream()
		var got []string
		for event := range stream.Events() {
			got = append(got, string(event.(*types.ResponseStreamMemberChunk).Value.Bytes))
			g.show()
		}
		same(t, "error", stream.Close(), nil)
		same(t, "events", strings.Join(got, "\n"), strings.Join(claudeEvents(), "\n"))
		g.expect(figures + " stream=true model=claude-tiny id=msg_1 claimed.prompt_ms=1 claimed.total_ms=2")

		must(client.InvokeModel(t.Context(), &bedrockruntime.InvokeModelInput{ModelId: model, Body: body}))
		g.expect(figures + " stream=false model=vendor.tiny-v1:0 claimed.total_ms=1")
	})
}

// This also shows that the mock refuses a request that has been changed.
func TestAPathInTheUpstreamBreaksTheSignature(t *testing.T) {
	g := newRig(t, bedrock)
	g.serve(g.mock.URL + "/prefix")
	_, err := converseStream(t, g, "Hi")
	if err == nil || !strings.Contains(err.Error(), "InvalidSignatureException") {
		t.Errorf("the error is %v", err)
	}
	g.expect("status=403 outcome=http_error")
}

func TestAWSClientReadsOurError(t *testing.T) {
	g := newRig(t, hangUp)
	g.overrideEndpoint()
	_, err := converseStream(t, g, "Hi")
	if err == nil || !strings.Contains(err.Error(), "tokwire: the upstream") {
		t.Errorf("the error is %v", err)
	}
	g.expect("status=502 outcome=unreachable api=converse")
}
