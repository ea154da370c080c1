package measure

import (
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/test/capture"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

func TestLiteLLMKeepsItsTimings(t *testing.T) {
	unasked := capture.Get("litellm/chat-plain")
	engine := func(body string) reply {
		c := unasked
		if strings.Contains(body, "include_usage") {
			c = capture.Get("litellm/chat-usage")
		}
		return reply{header: string(c.Head), body: Of(Raw(c.Body))}
	}
	b := newBench(t, Config{})
	b.chat(Plain, engine)
	for range 2 {
		b.expect(b.chat(Plain, engine), Of(Raw(unasked.Body)), "forced=off output_tokens=8")
	}
}

func TestNothingIsForcedWhileResponsesCannotBeRead(t *testing.T) {
	b := newBench(t, Config{Engine: "vllm"})
	compressed := reply{header: "Content-Encoding: br", body: Of(Raw("x"))}
	readable := stream(Texts(), Fin, Done)
	for _, step := range []struct {
		reply  reply
		forced string
	}{{compressed, "tokens"}, {compressed, "off"}, {readable, "off"}, {readable, "tokens"}} {
		same(t, "forced", b.chat(Plain, always(step.reply)).record.Forced, step.forced)
	}
}

// With --engine, as in forward mode and in tokhttp, no probe finds the new server.
func TestServerThatComesBackWithItsFlag(t *testing.T) {
	b := newBench(t, Config{Engine: "vllm"})
	b.upstream.Learn(engines.Probed{})
	b.chat(Plain, always(stream(T("a"), Fin, U(7, 1), Done)))
	b.open(ChatPath, Plain).Close(epoch(), Ending{Outcome: accounting.Unreachable})
	toAll := Of(Count(T("a"), 7, 1), Count(Fin, 7, 1), U(7, 1), Done)
	b.expect(b.chat(Plain, always(reply{body: toAll})), toAll, "output_tokens=1")
}

func TestFingerprintIsConfirmedAfterAPause(t *testing.T) {
	b := newBench(t, Config{Engine: "vllm"})
	stamp := func(release string) string { return `"system_fingerprint":"vllm-` + release + `"` }
	for _, step := range []struct {
		after         time.Duration
		sends, gets   string
		usageMs, atMs int
	}{
		{0, "1", "1", 5, 5},
		{time.Second, "1", "1", 5, 0},
		{time.Minute, "2", "2", 5, 5},
		{time.Minute, "2", "2", 50, 20}, // the usage event is late, so the remembered value stands in
	} {
		b.now = b.now.Add(step.after)
		res := b.chat(Plain, always(stream(Fin, step.usageMs, With(U(7, 1), stamp(step.sends)), Done)))
		same(t, "body", res.got.String(), Of(With(Fin, stamp(step.gets)), Done).String())
		same(t, "the time of the finish event", res.got[0].At, time.Duration(step.atMs)*time.Millisecond)
	}
}
