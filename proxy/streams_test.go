package proxy

import (
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

// The figures of these cases are tested exactly in internal/measure. Here, all that does not depend on time must hold.
func TestExchanges(t *testing.T) {
	eachModeAtOnce(t, func(t *testing.T, m mode) {
		for _, c := range Exchanges() {
			t.Run(c.Name, func(t *testing.T) {
				r := start(t, m, Config{Engine: c.Engine}, func(e *call) {
					e.head("Content-Type: " + c.ContentType)
					for _, w := range c.Sends {
						e.send(Raw(w.Data))
					}
					e.end()
				})
				got := r.post(c.Path, c.Request)
				same(t, "error", got.err, nil)
				same(t, "body", got.text, c.Gets.String())
				r.expect(Untimed(c.Want))
			})
		}
	})
}

// The engine notes when it really sent each event, so that its own lateness is no error of ours.
func TestTimesAreTheWires(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		truth := make(chan moment)
		r := start(t, m, Config{}, func(e *call) {
			e.head(sse)
			for i := range 2 {
				time.Sleep(20 * time.Millisecond)
				truth <- e.sendNow(Count(T("a"), 7, i+1))
			}
			e.send(Fin, U(7, 2), Done)
			e.end()
		})
		retryTimes(t, func() error {
			w := r.open(posting(plain))
			w.skip(`"a"`)
			first := await(t, truth)
			w.skip(`"a"`)
			last := await(t, truth)
			record := r.record()
			same(t, "record", Match(record, "outcome=ok output_tokens=2 itl_count=1 attribution=exact", Slack{}), nil)
			slack := time.Millisecond
			if m == portable {
				slack = 8 * time.Millisecond
			}
			return errors.Join(
				first.matches("the first token", record, *record.TTFTMs, slack),
				last.matches("the last token", record, *record.TTFTMs+*record.DecodeMs, slack))
		})
	})
}

// Requests as people send them are changed in stream_options alone, and measured like clean ones.
func TestRequestForms(t *testing.T) {
	const forced = BothOptions
	const odd = `{"tools":[{"z":1,"a":2,"m":3}],"seed":9007199254740993,"temperature":1.0,"x":"<b>","model":"m","stream":true}`
	eachMode(t, func(t *testing.T, m mode) {
		got := make(chan string, 1)
		engine := func(e *call) {
			got <- fmt.Sprint(e.RequestURI, " ", e.text())
			e.stream(T("a"), Fin, U(7, 1), Done)
		}
		for _, c := range []struct{ path, header, body, want string }{
			{chat, "Content-Type: application/json", odd, With(odd, forced)},
			{chat + "/", "Content-Type: application/x-www-form-urlencoded", plain, With(plain, forced)},
			{"/team/a//openai" + chat + "?api-version=1&x=%zz;y", "X: y", "\xef\xbb\xbf" + plain, "\xef\xbb\xbf" + With(plain, forced)},
			{"/completions", "X: y", "{\r\n  \"model\": \"m\",\r\n  \"stream\": true\r\n}\r\n", "{\r\n  \"model\": \"m\",\r\n  \"stream\": true," + forced + "\r\n}\r\n"},
			{chat, "X: y", `{"stream":false,"mod\u0065l":"m","str\u0065am":true}`, `{"stream":false,"mod\u0065l":"m","str\u0065am":true,` + forced + "}"},
		} {
			r := start(t, m, Config{}, engine)
			same(t, "body", r.post(c.path, c.body, c.header).text, Of(T("a"), Fin, Done).String())
			same(t, "request", <-got, c.path+" "+c.want)
			r.expect("model=m output_tokens=1 forced=tokens")
		}
	})
}

func TestNotStreamed(t *testing.T) {
	const body = `{"id":"r1","model":"served","choices":[{"message":{"content":"abc"},"finish_reason":"stop"}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`
	eachMode(t, func(t *testing.T, m mode) {
		r := start(t, m, Config{}, func(e *call) {
			if e.has("stream_options") {
				t.Errorf("the request was changed: %s", e.text())
			}
			e.head("Content-Type: application/json")
			e.send(Raw(body[:20]))
			e.send(Raw(body[20:]))
			e.end()
		})
		for _, request := range []string{`{"model":"m"}`, `{"stream":false}`, `{"stream":null}`, `{"metadata":{"stream":true}}`} {
			same(t, "body", r.post(chat, request).text, body)
			r.expect("id=r1 model=served stream=false outcome=ok prompt_tokens=7 output_tokens=3 finish_reason=stop ttft_ms= decode_tps= attribution=")
		}
	})
}
