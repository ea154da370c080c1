package measure

import (
	"strings"
	"testing"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

func TestWhatCountsAsARefusal(t *testing.T) {
	const (
		naming   = `{"error":{"message":"unknown field stream_options"}}`
		vague    = `{"error":{"message":"bad request","code":"400"}}`
		busy     = `{"error":{"message":"try later","type":"overloaded_error"}}`
		limited  = `{"error":{"message":"try later","code":429}}`
		response = `{"choices":[{"message":{"content":"stream_options"}}]}`
	)
	for _, c := range []struct {
		name  string
		reply reply
		// The attempts that it takes when every one gets this reply: before forcing has ever worked, and after.
		before, after int
	}{
		{"400", whole(400, vague), 3, 1},
		{"422 that names the options", whole(422, naming), 3, 3},
		{"500", whole(500, vague), 1, 1},
		{"500 that names the options", whole(500, naming), 3, 3},
		{"429", whole(429, naming), 1, 1},
		{"200 with an error", whole(200, vague), 3, 1},
		{"200 with an answer that names the options", whole(200, response), 1, 1},
		{"a first event", stream(vague), 3, 1},
		{"a first event that names the options", stream(naming), 3, 3},
		{"a first event from a busy server", stream(busy), 1, 1},
		{"a first event with a rate limit", stream(limited), 1, 1},
		{"a second event", stream(Role, naming), 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, Config{Engine: "vllm"})
			for _, attempts := range []int{c.before, c.after} {
				res := b.chat(Plain, always(c.reply))
				same(t, "attempts", len(res.sent), attempts)
				same(t, "body", res.got.String(), c.reply.body.String())
				// A request that failed at every level was itself at fault, so the next is forced as ever.
				b.expect(b.chat(Plain, always(stream(Base()))), Of(Texts(), Fin, Done), "forced=tokens")
			}
		})
	}
}

// After a refusal in a first event, the client has the head of a stream, whatever the next attempt gets.
func TestAnswerThatDoesNotFitTheHead(t *testing.T) {
	for _, c := range []struct {
		second reply
		says   string
	}{
		{whole(429, "{\n  \"error\": \"slow down\"\n}"), `data: {"error":"slow down"}` + "\n\n"},
		{whole(502, "<html>"), "with status 502 and no stream"},
		{reply{header: "Content-Type: text/plain", body: Of(Raw("{}"))}, "with status 200 and no stream"},
	} {
		b := newBench(t, Config{})
		res := b.chat(Plain, func(body string) reply {
			if strings.Contains(body, "continuous") {
				return stream(`{"error":"continuous_usage_stats"}`)
			}
			return c.second
		})
		same(t, res.got.String(), strings.Contains(res.got.String(), c.says), true)
		same(t, "record", Match(res.record, "outcome=stream_error status=200 stream=true", Slack{}), nil)
	}
}

func TestClockStartsAgainWithEachAttempt(t *testing.T) {
	b := newBench(t, Config{})
	res := b.chat(Plain, func(body string) reply {
		if strings.Contains(body, "continuous") {
			return stream(900, `{"error":"continuous_usage_stats"}`)
		}
		return stream(Base())
	})
	b.expect(res, Of(Texts(), Fin, Done), BaseRecord+" forced=usage +force_refused")
}
