package measure

import (
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

func TestTurnsOfASocket(t *testing.T) {
	type up string // a client's message
	inLane := func(name, message string) string { return With(message, `"stream_id":"`+name+`"`) }
	after := func(id string) up { return up(With(Create("more"), `"previous_response_id":"`+id+`"`)) }
	ask := up(Create("hi"))
	const (
		timing  = `{"type":"responsesapi.websocket_timing","timing_metrics":{"engine_queue_max_ms":4,"engine_service_ttft_total_ms":15,"engine_service_total_ms":35,"num_engine_calls":1}}`
		limited = `{"type":"error","status":429,"error":{"code":"rate_limit_exceeded"}}`
		steered = `{"type":"response.incomplete","response":{"id":"a","status":"incomplete","incomplete_details":{"reason":"steered"}}}`
	)
	// One message comes every 10 ms.
	for name, c := range map[string]struct {
		messages []any
		want     []string
	}{
		"chained turns": {
			[]any{ask, Created("a"), TextDelta("x"), Completed("a", 7, 1), after("a"), Created("b"), `{"type":"codex.rate_limits"}`, TextDelta("x"), Completed("b", 9, 1)},
			[]string{"transport=websocket api=responses status=200 outcome=ok stream=true id=a ttft_ms=20 duration_ms=30 headers_ms= prompt_tokens=7 turn=1", "id=b ttft_ms=30 turn=2 idle_ms=10 changed="},
		},
		"a system prompt that the server keeps": {
			[]any{up(`{"type":"response.create","model":"m","input":[{"role":"developer","content":"Be brief."},{"role":"user","content":"hi"}]}`), Created("a"), Completed("a", 7, 1), after("a"), Completed("b", 9, 1)},
			[]string{"turn=1", "turn=2 changed="},
		},
		"lanes": {
			[]any{up(inLane("1", Create("x"))), up(inLane("2", Create("y"))), inLane("2", Created("b")), inLane("1", Created("a")), inLane("2", TextDelta("x")), inLane("1", TextDelta("x")), inLane("2", Completed("b", 2, 1)), inLane("1", Completed("a", 1, 1))},
			[]string{"id=b ttft_ms=30 prompt_tokens=2 in_flight=2", "id=a ttft_ms=50 prompt_tokens=1"},
		},
		"a lane is first in, first out": {
			[]any{ask, ask, Created("a"), Completed("a", 1, 1), timing, Created("b"), TextDelta("x"), Completed("b", 2, 1)},
			[]string{"id=a duration_ms=30", "id=b ttft_ms=50 claimed.total_ms="},
		},
		"a warm-up": {
			[]any{up(With(Create("hi"), `"generate":false`)), Created("a"), Completed("a", 7, 0), after("a"), Created("b"), Completed("b", 9, 1)},
			[]string{"+warm_up outcome=ok prompt_tokens=7 output_tokens=0 ttft_ms= turn=", "-warm_up turn=1"},
		},
		"the server's timings": {
			[]any{ask, Created("a"), TextDelta("x"), timing, Completed("a", 7, 1)},
			[]string{"claimed.queue_ms=4 claimed.prompt_ms=11 claimed.total_ms=35 unaccounted_ms=5 output_tokens=1"},
		},
		"timings of several calls": {
			[]any{ask, Created("a"), TextDelta("x"), strings.Replace(timing, `calls":1`, `calls":2`, 1), Completed("a", 7, 1)},
			[]string{"claimed.total_ms="},
		},
		"errors": {
			[]any{limited, ask, limited, ask, ask, Created("a"), limited, `{"type":"response.failed","response":{"id":"a"}}`, Created("b"), Completed("b", 1, 1)},
			[]string{"status=429 outcome=http_error", "id=a status=200 outcome=stream_error", "id=b outcome=ok"},
		},
		"steering": {
			[]any{up(With(Create("hi"), `"instructions":"Be brief."`)), Created("a"), up(`{"type":"response.steer"}`), `{"type":"response.steer.failed","error":{"code":"x"}}`, steered, Created("b"), TextDelta("x"), Completed("b", 9, 1)},
			[]string{"id=a outcome=ok turn=1", "id=b request_model=m ttft_ms=20 turn=2 changed="},
		},
		"indented JSON":       {[]any{ask, strings.ReplaceAll(Completed("a", 7, 1), ",", ",\r\n  ")}, []string{"outcome=ok prompt_tokens=7 -parse_error"}},
		"a close in mid-turn": {[]any{ask, Created("a"), TextDelta("x"), "not JSON"}, []string{"outcome=cancelled ttft_ms=20 duration_ms=40 +partial"}},
	} {
		t.Run(name, func(t *testing.T) {
			var records []*accounting.Record
			b := newBench(t, Config{Observers: []Observer{OnEnd(func(r *accounting.Record) { records = append(records, r) })}})
			socket := b.upstream.NewSocket(Request{Path: ResponsesPath, Header: headerOf("X-Request-Id: handshake")})
			now := epoch()
			for _, message := range c.messages {
				if text, fromClient := message.(up); fromClient {
					socket.FromClient([]byte(text), now)
				} else {
					socket.FromEngine([]byte(message.(string)), Stamp{At: now, Kernel: true})
				}
				now = now.Add(10 * time.Millisecond)
			}
			socket.Close(now, Ending{Outcome: accounting.Cancelled})
			if len(records) != len(c.want) {
				t.Fatalf("%d records", len(records))
			}
			for i, r := range records {
				if err := Match(r, c.want[i], Slack{}); err != nil {
					t.Error(err)
				}
			}
		})
	}
}
