package sim

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

func sglangEngine() engine {
	return engine{
		routes: map[string]func(*exchange){
			chatPath: sglangChat, completionsPath: sglangCompletions, embeddingsPath: embeddings, "/generate": sglangGenerate,
		},
		pages:   map[string]string{"/v1/models": modelList("sglang"), "/health": "", "/server_info": sglangSettings},
		headers: map[string]string{"Server": "uvicorn"},
		metrics: metricNames{
			prefix: "sglang:", modelLabel: true,
			running: "num_running_reqs", waiting: "num_queue_reqs", requests: "num_requests_total",
			prompt: "prompt_tokens_total", cached: "cached_tokens_total", output: "generation_tokens_total",
			ttft: "time_to_first_token_seconds", tokenGap: "inter_token_latency_seconds", duration: "e2e_request_latency_seconds",
		},

		refuse:     refuseOptionsType,
		errorBody:  `{"object":"error","message":%s,"type":"BadRequestError","param":null,"code":400}`,
		streamType: eventStreamUTF8,

		usageFlag: true, claims: true,
	}
}

const sglangSettings = `{"model_path":$MODEL,"stream_response_default_include_usage":$ALWAYS_USAGE}`

// sglangEndToken is the id of the token that ends an answer.
const sglangEndToken = "2"

func sglangChat(x *exchange) {
	if !x.stream {
		o := x.wholeOutput()
		message := fmt.Sprintf(`{"role":"assistant","content":%s,"reasoning_content":%s,"tool_calls":%s}`,
			o.contentOrNull(), orNull(quoteAny(o.reasoning)), orNull(x.indexedCalls(o)))
		sglangReply(x, `"message":`+message)
		return
	}
	event := func(choice int, delta, finish, usage string) {
		x.dataf(`%s,"choices":[{"index":%d,"delta":{%s},%s}]%s}`, x.head(), choice, delta, sglangChoiceEnd(x, finish), usage)
	}
	// What has been through the tool parser goes to a serialiser that writes every null.
	parsed := func(s step, content, calls string) {
		event(s.choice, `"role":null,"content":`+content+`,"reasoning_content":null,"tool_calls":`+calls,
			"", sglangRunningUsage(x, s, `,"usage":null`))
	}
	toolParserIsOn := x.server.cfg.Hidden > 0 || len(list(x.fields["tools"])) > 0
	x.open()
	for s := range x.steps() {
		if s.opens() {
			event(s.choice, `"reasoning_content":null,"role":"assistant","content":""`, "", "")
		}
		if s.reasoning != "" {
			event(s.choice, `"reasoning_content":`+quote(s.reasoning), "", sglangRunningUsage(x, s, ""))
		}
		switch {
		case s.hasCall():
			parsed(s, "null", sglangCalls(x, s.output))
		case s.text == "":
		case toolParserIsOn:
			parsed(s, quote(s.text), "null")
		default:
			event(s.choice, `"reasoning_content":null,"content":`+quote(s.text), "", sglangRunningUsage(x, s, ""))
		}
	}
	for choice := range x.choices {
		event(choice, `"reasoning_content":null`, x.finishReason(), "")
	}
	sglangEnd(x, x.cachedDetailsOrNull())
}

func sglangCalls(x *exchange, o output) string {
	if o.opensCall {
		return x.indexedCalls(o)
	}
	return `[{"id":null,"index":0,"type":"function","function":{"name":null,"arguments":` + quote(o.arguments) + `}}]`
}

func sglangCompletions(x *exchange) {
	if !x.stream {
		sglangReply(x, `"text":`+x.whole())
		return
	}
	x.open()
	for s := range x.steps() {
		x.dataf(`%s,"choices":[{"index":%d,"text":%s,%s}]%s}`,
			x.head(), s.choice, quote(s.text), sglangChoiceEnd(x, s.finish), sglangRunningUsage(x, s, `,"usage":null`))
	}
	sglangEnd(x, when(x.cached > 0, x.cachedDetails()))
}

// sglangChoiceEnd is the last members of a choice. finish is "" until the choice has ended.
func sglangChoiceEnd(x *exchange, finish string) string {
	matched := when(finish != "" && finish != length, sglangMatched(x))
	return `"logprobs":null,"finish_reason":` + orNull(quoteAny(finish)) + `,"matched_stop":` + orNull(matched)
}

// sglangMatched is what stopped an answer, as JSON.
func sglangMatched(x *exchange) string { return cmp.Or(quoteAny(x.stopString), sglangEndToken) }

func sglangRunningUsage(x *exchange, s step, unasked string) string {
	if !x.continuousUsage() {
		return unasked
	}
	return x.pydanticUsage(s.count, fmt.Sprintf(`%s,"reasoning_tokens":%d`, x.cachedDetailsOrNull(), x.reasoned(s.count)))
}

func sglangUsage(x *exchange, cacheDetails string) string {
	return x.pydanticUsage(x.outputTokens(), fmt.Sprintf(`%s,"reasoning_tokens":%d`, cacheDetails, x.reasoned(x.count)*x.choices))
}

func sglangEnd(x *exchange, cacheDetails string) {
	if x.includeUsage() || x.server.cfg.AlwaysUsage {
		x.data(x.head(), `,"choices":[]`, sglangUsage(x, cacheDetails), "}")
	}
	x.done()
}

// sglangReply sends a whole answer, whose every choice has this member.
func sglangReply(x *exchange, content string) {
	choices := x.eachChoice(`{"index":%[1]d,%[2]s}`, content+","+sglangChoiceEnd(x, x.finishReason()))
	x.replyf(`%s,"choices":[%s]%s,"metadata":{"weight_version":"default"}}`, x.head(), choices, sglangUsage(x, x.cachedDetailsOrNull()))
}

// sglangGenerate is the native route, whose every event repeats all the text so far.
func sglangGenerate(x *exchange) {
	if !x.stream {
		text := x.whole()
		x.replyf("%s", sglangResult(x, text))
		return
	}
	x.open()
	var text strings.Builder
	for s := range x.steps() {
		text.WriteString(s.text)
		x.data(sglangResult(x, quote(text.String())))
	}
	x.done()
}

func sglangResult(x *exchange, text string) string {
	reason := "null"
	timings := ""
	if x.count == x.total {
		reason = `{"type":"stop","matched":` + sglangMatched(x) + "}"
		if x.finish == length {
			reason = fmt.Sprintf(`{"type":"length","length":%d}`, x.count)
		}
		seconds := func(t time.Time) string { return float(float64(t.UnixMicro()) / 1e6) }
		timings = fmt.Sprintf(`,"e2e_latency":%s,"request_received_ts":%s,"request_finished_ts":%s`,
			float(x.lastStep.Sub(x.start).Seconds()), seconds(x.start), seconds(x.lastStep))
		// The rate is all that it says of its decode time, so a fault must show in the rate.
		timings += when(x.count > 1, `,"decode_throughput":`+float(perSecond(x.count-1, x.claim().decode)))
	}
	return fmt.Sprintf(`{"text":%s,"output_ids":%s,"meta_info":{"id":"%s","finish_reason":%s,"prompt_tokens":%d,`+
		`"weight_version":"default","num_retractions":0,"reasoning_tokens":0,"completion_tokens":%d,"cached_tokens":%d%s}}`,
		text, tokenIDs(0, x.count), x.id, reason, len(x.prompt), x.count, x.cached, timings)
}
