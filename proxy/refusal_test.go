package proxy

import (
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

func TestStepDown(t *testing.T) {
	for _, c := range []struct {
		refuses         string
		status, retries int
		want            string
	}{
		{"stream_options", 422, 2, "forced=off output_tokens= +no_usage"},
		{"continuous_usage_stats", 400, 1, "forced=usage output_tokens=3"},
	} {
		eachMode(t, func(t *testing.T, m mode) {
			r := start(t, m, Config{Engine: alwaysForced}, func(e *call) {
				switch {
				case e.has(c.refuses):
					e.reply(c.status, `{"detail":"not allowed"}`)
				case e.has("include_usage"):
					e.stream(T("a"), Fin, U(7, 3), Done)
				default:
					same(t, "request", e.text(), plain)
					e.stream(T("a"), Fin, Done)
				}
			})
			for _, remembered := range []string{" +force_refused", " -force_refused"} {
				same(t, "body", r.post(chat, plain).text, Of(T("a"), Fin, Done).String())
				r.expect("outcome=ok status=200 " + c.want + remembered)
				same(t, "retries", r.count("refusal"), c.retries)
			}
		})
	}
}

func TestErrorsOfTheClientsOwn(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		var calls atomic.Int32
		r := start(t, m, Config{Engine: alwaysForced}, func(e *call) {
			calls.Add(1)
			switch {
			case e.has("quote"): // as vLLM does
				e.reply(400, e.text())
			case e.has("unframed"):
				e.raw("HTTP/1.0 400 X\r\n\r\nbad")
				e.hangUp()
			case e.has("wrong"):
				e.raw("HTTP/1.1 400 X\r\nTransfer-Encoding: chunked\r\n\r\n")
				e.send(Raw("b"), 5, Raw("ad"))
				e.end()
			default:
				e.stream(T("a"), Fin, U(7, 1), Done)
			}
		})
		wrong, quoted, long := With(plain, `"wrong":1`), With(plain, `"quote":1`), With(plain, `"quote":"`+strings.Repeat("x", 512<<10)+`"`)
		for _, c := range []struct {
			request, body string
			calls         int32
			want          string
		}{
			{wrong, "bad", 3, "outcome=http_error status=400 forced=off"},
			{plain, Of(T("a"), Fin, Done).String(), 1, "outcome=ok forced=tokens"},
			{wrong, "bad", 1, "outcome=http_error status=400"},
			{With(plain, `"unframed":1`), "bad", 1, "outcome=http_error status=400"},
			{quoted, quoted, 3, "outcome=http_error"},
			{long, long, 3, "outcome=http_error"},
			{plain, Of(T("a"), Fin, Done).String(), 1, "outcome=ok forced=tokens"},
		} {
			calls.Store(0)
			same(t, "body", r.post(chat, c.request).text, c.body)
			same(t, "calls", calls.Load(), c.calls)
			r.expect(c.want)
		}
	})
}

func TestRefusalsWithOtherStatuses(t *testing.T) {
	const refusal = `{"error":{"message":"unknown field continuous_usage_stats","code":400}}`
	for name, refuse := range map[string]func(*call){
		"as the first event": func(e *call) { e.stream(refusal, Done) },
		"after a keep-alive": func(e *call) { e.stream(Raw(":\n"), 5, refusal, Done) },
		"with no name in it": func(e *call) { e.stream(`{"error":"bad request"}`) },
		"as a body with 200": func(e *call) { e.reply(200, refusal, "Content-Type: application/json") },
		"with 500":           func(e *call) { e.reply(500, refusal) },
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, m mode) {
				r := start(t, m, Config{Engine: alwaysForced}, func(e *call) {
					if e.has("continuous_usage_stats") {
						refuse(e)
					} else {
						e.stream(T("a"), Fin, U(7, 3), Done)
					}
				})
				for _, remembered := range []string{" +force_refused", " -force_refused"} {
					got := r.post(chat, plain)
					same(t, "error", got.err, nil)
					same(t, "body", strings.TrimPrefix(got.text, ":\n"), Of(T("a"), Fin, Done).String())
					r.expect("outcome=ok status=200 forced=usage output_tokens=3" + remembered)
					same(t, "retries", r.count("refusal"), 1)
				}
			})
		})
	}
}

func TestClientsOwnErrorIsNoRefusalWithAFullBudget(t *testing.T) {
	text := strings.Repeat("x", 12<<10)
	r := start(t, reverse, Config{Limits: Limits{Bodies: 1}}, func(e *call) {
		if e.has("wrong") {
			e.reply(400, text)
		} else {
			e.stream(T("a"), Fin, U(7, 1), Done)
		}
	})
	r.post(chat, plain)
	r.record()
	same(t, "body", r.post(chat, With(plain, `"wrong":1`)).text, text)
	same(t, "retries", r.count("refusal"), 0)
}
