package accounting_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/measure/force"
	"github.com/tokwire/tokwire/internal/test/capture"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

func measure(engine string, api sseparse.API, framing sseparse.Framing, options accounting.Options, s Stream) *accounting.Record {
	p := engines.Named(cmp.Or(engine, "generic"))
	m := accounting.Meter{Options: options}
	p.Describe(api, &m.Options)
	d := sseparse.NewDecoder(api, framing, 0)
	var e sseparse.Event
	for i, w := range s {
		d.Feed([]byte(w.Data))
		if i == len(s)-1 {
			d.End()
		}
		for d.Next(&e) {
			if framing == sseparse.Whole {
				m.AddWhole(&e)
			} else {
				m.Add(w.At, &e)
			}
		}
	}
	r := new(accounting.Record)
	m.Finish(r)
	return r
}

func chat(engine string, s Stream) *accounting.Record {
	return measure(engine, sseparse.Chat, sseparse.SSE, accounting.Options{}, s)
}

type row Case

func run(t *testing.T, rows []row) {
	t.Helper()
	for _, c := range rows {
		if err := Match(chat(c.Engine, c.Stream), c.Want, Slack{}); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
	}
}

func letter(int) string { return T("a") }

func TestWorkedCases(t *testing.T) {
	for _, c := range Worked() {
		run(t, []row{row(c)})
	}
}

func TestAttribution(t *testing.T) {
	long := T("fifteen bytes..")
	length := strings.Replace(Fin, "stop", "length", 1)
	hiccup := Of(Paced(100, 20, 10, letter), Paced(360, 20, 10, letter), length, U(7, 23))
	run(t, []row{
		{"the end token", "", Of(100, T("a"), 120, T("b"), 140, Fin, U(7, 3)), "itl_count=2 decode_ms=40 attribution=exact"},
		{"no end token at the limit", "", Of(100, T("a"), 120, T("b"), length, U(7, 3)), "itl_count=1 attribution=estimated +ttft_upper_bound"},
		{"one step in two events", "", Of(100, counted(1), 120, T("b"), counted(2), 140, counted(3), counted(3)), "itl_count=2 decode_tps=50 attribution=exact"},
		{"a gap is filled", "", Of(100, T("a"), 120, T("a"), 180, T("a"), 200, T("a"), length, U(7, 6)), "itl_count=5 decode_tps=50 +ttft_upper_bound"},
		{"a hiccup may hold hidden first tokens", "", hiccup, "ttft_ms=100 attribution=estimated +ttft_upper_bound"},
		{"even after an opening event", "vllm", Of(40, Role, hiccup), "ttft_ms=100 +ttft_upper_bound"},
		{"a later estimate leaves the first token exact", "", Of(100, counted(1), 120, T("a"), 180, T("a"), length, U(7, 5)), "attribution=estimated -ttft_upper_bound"},
		{"a stall does not take the end token", "", Of(100, T("a"), 120, T("a"), 620, T("a"), 640, T("a"), 680, Fin, U(7, 6)), "decode_ms=580 max_gap_ms=500"},
		{"shared by size", "", Of(100, T(strings.Repeat("x", 10)), 120, T(strings.Repeat("x", 30)), length, U(7, 8)), "itl_count=6"},
		{"long events from an engine with one token in each", "ollama", Of(100, long, 120, long, length, U(7, 8)), "itl_count=1"},
		{"reasoning that was never streamed", "openai", Of(Paced(900, 20, 6, letter), length,
			`{"usage":{"completion_tokens":70,"completion_tokens_details":{"reasoning_tokens":64}}}`),
			"reasoning_tokens=64 itl_count=5 decode_tps=50 attribution=estimated +ttft_upper_bound"},
		{"no count, short events", "", Of(Paced(100, 20, 3, letter), Fin), "decode_tps=50 attribution=estimated output_tokens= +no_usage +ttft_upper_bound"},
		{"no count, long events", "", Of(100, long, 120, long, Fin), "ttft_ms=100 decode_tps= attribution= +uncounted_output +ttft_upper_bound"},
		{"5,000 tok/s", "", Of(Paced(100, 0.2, 1000, counted), Fin), "ttft_ms=100 decode_tps=5000 -ttft_upper_bound"},
		{"a burst, split", "", Of(100, counted(1), 120, counted(2), 120.3, counted(3), 120.6, counted(4), Fin), "itl_count=3 max_gap_ms=20.6"},
		{"a count falls", "", Of(100, counted(1), 120, counted(3), 140, counted(2), 160, counted(4), Fin), "output_tokens=4 itl_count=3 +count_fell"},
		{"an echoed prompt", "vllm", Of(99, Count(long, 7, 0), 100, counted(1), 120, counted(2), Fin), "ttft_ms=100 decode_tps=50 attribution=exact"},
		{"text under a zero count", "", Of(Paced(100, 20, 3, func(int) string { return counted(0) }), Fin, U(7, 3)), "ttft_ms=100 decode_tps=50"},
		{"an opening event vouches for a first step of three", "vllm", Of(20, Role, 20.2, counted(3), 40.2, counted(6), Fin), "ttft_ms=20.2 decode_tps=150 -ttft_upper_bound"},
		{"an opening event before the queue", "strata", Of(1, Role, 100, counted(3), 120, counted(4), Fin), "ttft_ms=100 +ttft_upper_bound"},
		{"a progress event opens nothing", "llamacpp", Of(1, With(Role, `"prompt_progress":{"total":9}`), 100, counted(3), Fin), "ttft_ms=100"},
		{"two choices, one token an event", "", Of(100, T("a"), Second(T("a")), 120, T("b"), Second(T("b")), Fin, Second(Fin), U(7, 4)),
			"choices=2 output_tokens=4 itl_count=2 decode_tps=50 attribution=exact"},
		{"two choices and a sum that fits neither", "", Of(100, T("a"), Second(T("a")), 120, T("b"), Fin, Count(Second(Fin), 7, 9)),
			"output_tokens=9 prompt_tokens=7 itl_count=1 attribution=estimated +untimed_tokens"},
		{"two choices, one unfinished", "", Of(T("a"), Second(T("a")), Fin), "outcome=truncated"},
	})
}

func TestSummariesOfReasoning(t *testing.T) {
	delta := func(kind string) func(int) string {
		return func(int) string { return `{"type":"response.` + kind + `.delta","delta":"word"}` }
	}
	summary := func(atMs float64) Stream { return Of(Paced(atMs, 4, 15, delta("reasoning_summary_text"))) }
	text := func(atMs float64, n int) Stream { return Of(Paced(atMs, 20, n, delta("output_text"))) }
	end := func(output, reasoning int) string {
		const event = `{"type":"response.completed","response":{"usage":{"input_tokens":7,"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d}}}}`
		return fmt.Sprintf(event, output, reasoning)
	}
	for _, c := range []row{
		{"then text", "", Of(summary(1000), text(1060, 12), end(62, 50)), "ttft_ms=1000 first_content_ms=1060 decode_tps=50 itl_count=11 +ttft_upper_bound"},
		{"of reasoning that is not counted", "", Of(summary(1000), text(1060, 12), end(12, 0)), "ttft_ms=1000 decode_tps=50"},
		{"between texts", "", Of(summary(1000), text(1060, 4), summary(2000), text(2060, 12), end(116, 100)), "ttft_ms=1000 decode_tps=50"},
		{"then one token", "", Of(summary(1000), text(1060, 1), end(51, 50)), "ttft_ms=1000 decode_tps="},
		{"alone", "", Of(summary(1000), end(50, 50)), "ttft_ms=1000 decode_tps= output_tokens=50"},
		{"in a stream that is cut", "", Of(summary(1000), text(1060, 12)), "ttft_ms=1000 decode_tps=50 +ttft_upper_bound"},
		{"that are the reasoning itself", "ollama", Of(summary(1000), end(17, 0)), "decode_tps=250"},
	} {
		if err := Match(measure(c.Engine, sseparse.Responses, sseparse.SSE, accounting.Options{}, c.Stream), c.Want, Slack{}); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
	}
}

func TestAudit(t *testing.T) {
	answer := func(tokens int, ms float64, finish, timings string) Stream {
		end := With(Count(strings.Replace(Fin, "stop", finish, 1), 900, tokens), `"timings":{"predicted_n":`+strconv.Itoa(tokens)+","+timings+"}")
		return Of(Paced(3800, ms/float64(tokens-1), tokens, letter), end, Done)
	}
	segments := func(claim string) Stream {
		return Of(Paced(100, 10, 21, letter), Paced(310, 10, 8, letter), With(Count(Fin, 9, 29), `"timings":{"predicted_n":29,"predicted_ms":`+claim+"}"))
	}
	estimated := func(claim string) Stream {
		return Of(Paced(100, 20, 11, func(int) string { return T("fifteen bytes..") }), With(Count(Fin, 9, 33), `"timings":{"predicted_ms":`+claim+"}"))
	}
	run(t, []row{
		{"Strata's fault", "strata", answer(135, 134_000/54.3, "stop", `"prompt_ms":3794.7,"predicted_ms":18.4,"predicted_per_second":54.3`),
			"verdict=disagrees findings=decode_time,own_rate claimed.decode_ms=18.4 claimed.decode_tokens=135 decode_tps=54.299992 unaccounted_ms=5.3"},
		{"Strata at the limit", "strata", answer(256, 7925.5, "length", `"predicted_ms":7925.5,"predicted_per_second":32.3`), "verdict=agrees findings="},
		{"a short answer", "strata", answer(30, 714, "stop", `"predicted_ms":714,"predicted_per_second":42`), "verdict=agrees"},
		{"a rate of n - 1", "", answer(3, 100, "stop", `"predicted_ms":100,"predicted_per_second":20`), "verdict=agrees"},
		{"the last segment", "", segments("80"), "findings=decode_time expected_decode_ms=280"},
		{"both segments", "", segments("280"), "verdict=agrees"},
		{"just within 10%", "", segments("307"), "verdict=agrees"},
		{"just beyond 10%", "", segments("309"), "verdict=disagrees"},
		{"Ollama leaves out the time between steps", "ollama", answer(101, 1000, "stop", `"predicted_ms":750`), "verdict=agrees"},
		{"but not a third of all", "ollama", answer(101, 1000, "stop", `"predicted_ms":660`), "verdict=disagrees"},
		{"and adds nothing", "ollama", answer(101, 1000, "stop", `"predicted_ms":1150`), "verdict=disagrees"},
		{"seconds for milliseconds", "", answer(101, 1000, "stop", `"predicted_ms":0.001`), "findings=decode_time decode_tps=100"},
		{"estimated, within a factor of 2", "", estimated("120"), "attribution=estimated verdict=agrees"},
		{"estimated, beyond it", "", estimated("100"), "verdict=disagrees"},
		{"an unreported queue", "", answer(101, 1000, "stop", `"prompt_ms":250,"predicted_ms":1000`), "verdict=agrees unaccounted_ms=3550"},
		{"too long a prompt time", "", answer(101, 1000, "stop", `"prompt_ms":4200,"predicted_ms":1000`), "findings=prompt_time"},
		{"prompt_n without the cache", "", answer(3, 40, "stop", `"cache_n":800,"prompt_n":100`), "verdict=unchecked prompt_tokens=900 cached_tokens=800"},
		{"prompt_n with the cache", "", answer(3, 40, "stop", `"cache_n":800,"prompt_n":900`), "findings=token_count prompt_tokens=900"},
		{"one more step after a stop", "", answer(5, 80, "stop", `"predicted_ms":100,"predicted_per_second":60`), "verdict=agrees"},
		{"but not at the limit", "", answer(5, 80, "length", `"predicted_ms":100,"predicted_per_second":60`), "findings=own_rate"},
		{"hidden tokens are no step of speculation", "", Of(Paced(100, 20, 6, func(i int) string { return Count(T("a"), 7, 20+i) }),
			With(Count(Fin, 7, 26), `"timings":{"predicted_ms":100}`)), "findings=decode_time expected_decode_ms=500"},
		{"a cut stream", "", Of(100, T("a"), 120, With(T("b"), `"timings":{"predicted_n":2,"predicted_ms":900}`)), "outcome=truncated verdict=unchecked"},
	})
}

func TestMergedArrivalsKeepTotalsAndRate(t *testing.T) {
	for _, event := range []func(int) string{letter, func(i int) string { return Count(T("a"), 7, i) }} {
		r := measure("", sseparse.Chat, sseparse.SSE, accounting.Options{MaxArrivals: 64}, Of(Paced(100, 20, 5001, event), Fin, U(7, 5001)))
		if err := Match(r, "ttft_ms=100 itl_count=5000 decode_tps=50 attribution=exact +arrivals_merged", Slack{}); err != nil || len(r.Arrivals) > 64 {
			t.Error(err, len(r.Arrivals))
		}
	}
}

// Whatever is hidden, grouped or left uncounted, the arrivals hold every token once, in order.
func TestArrivalsAddUp(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var items []any
		at := 0.0
		tokens := 0
		for range 1 + random.IntN(30) {
			at += random.ExpFloat64() * 5
			tokens += random.IntN(4)
			event := T(strings.Repeat("x", random.IntN(12)))
			if random.IntN(3) == 0 {
				event = Count(event, 7, tokens)
			}
			items = append(items, at, event)
		}
		s := Of(0, Role, Of(items...), at+random.Float64()*40, Fin, U(7, tokens+1))
		r := chat([]string{"vllm", "ollama", "generic"}[random.IntN(3)], s)
		var arrived, samples int
		var sum float64
		for _, a := range r.Arrivals {
			arrived += a.Tokens
		}
		for gap, n := range r.ITL() {
			samples += n
			sum += gap * float64(n)
			if gap <= 0 {
				t.Fatalf("a gap of %v in %v", gap, r.Arrivals)
			}
		}
		sumIsOff := samples > 0 && math.Abs(sum-*r.DecodeMs) > 0.01
		if arrived != tokens+1 || samples != r.ITLCount || sumIsOff || *r.TTFTMs > r.Arrivals[0].Ms {
			t.Fatalf("%d tokens, and %+v from\n%v", tokens+1, r, s)
		}
	}
}

func replay(c capture.Case) *accounting.Record {
	var s Stream
	for _, chunk := range c.Chunks {
		s = append(s, Write{At: chunk.At, Data: string(chunk.Data)})
	}
	request, _ := force.ReadRequest(c.API(), c.Request)
	return measure(c.Engine(), c.API(), c.Framing(), accounting.Options{ChoicesPerPrompt: request.Choices}, s)
}

func TestCaptures(t *testing.T) {
	for name, want := range map[string]string{
		"vllm/chat-tool-usage-continuous":            "ttft_ms=28 first_content_ms=228 itl_count=21 decode_tps=50 finish_reason=tool_calls attribution=exact",
		"vllm/chat-spec-usage-continuous":            "output_tokens=11 -ttft_upper_bound",
		"vllm/chat-n2-usage-continuous":              "choices=2 prompt_tokens=24 itl_count=6 output_tokens=8 decode_tps=50",
		"vllm/error-midstream":                       "outcome=stream_error",
		"llama-server/chat-tool-all":                 "ttft_ms=10 itl_count=16 attribution=exact verdict=agrees",
		"llama-server/messages-tool":                 "ttft_ms=17.9 itl_count=16 prompt_tokens=158 cached_tokens=157 finish_reason=tool_calls",
		"llama-server/responses-tool":                "ttft_ms=18.3 itl_count=16 prompt_tokens=158 cached_tokens=157 finish_reason=tool_calls",
		"llama-server/chat-n2-usage":                 "choices=2 prompt_tokens=23 output_tokens=16 verdict=agrees",
		"llama-server/completions-two-prompts-usage": "choices=2 prompt_tokens=9 cached_tokens=5 output_tokens=8",
		"llama-server/chat-turn2-cached":             "prompt_tokens=864 cached_tokens=839",
		"llama-server/chat-spec-draft-all":           "itl_count=23 verdict=agrees",
		"llama-server/native-completion":             "prompt_tokens=6 cached_tokens=5 output_tokens=8 finish_reason=length",
		"llama-server/error-midstream":               "outcome=stream_error",
		"llama-server/error-killed":                  "outcome=truncated",
		"llama-server/embeddings":                    "prompt_tokens=5 output_tokens=",
		"llama-server-b5649/chat-all":                "prompt_tokens=22 cached_tokens= verdict=agrees",
		"litellm/chat-all":                           "prompt_tokens=23 cached_tokens=22 output_tokens=8",
		"fastdeploy/chat-async-n2-usage-continuous":  "output_tokens=16 itl_count=14 decode_tps=50 attribution=estimated +counts_contradict",
		"fastdeploy/chat-async-cached-usage":         "prompt_tokens=34 cached_tokens= +counts_contradict",
		"fastdeploy/completions-cached-usage":        "cached_tokens= -counts_contradict",
		"sglang/chat-tool-spec-usage-continuous":     "output_tokens=21 decode_tps=150 attribution=estimated",
		"sglang/native-generate-spec-metrics":        "verdict=agrees expected_decode_ms=60",
		"strata/chat-stopstring":                     "verdict=agrees",
		"ollama/messages":                            "prompt_tokens=19 output_tokens=11 cached_tokens=",
		"ollama/responses":                           "prompt_tokens=19 output_tokens=11 cached_tokens=",
		"ollama/native-chat-tool":                    "output_tokens=17 finish_reason=tool_calls decode_tps= verdict=unchecked +ttft_upper_bound",
		"ollama/native-chat-think":                   "output_tokens=16 verdict=agrees",
		"ollama/native-generate-load-only":           "outcome=ok ttft_ms= output_tokens=",
		"ollama/error-runner-killed":                 "outcome=truncated",
		"ollama/native-error-runner-killed":          "outcome=stream_error",
	} {
		if err := Match(replay(capture.Get(name)), want, Slack{Ms: 0.6, Share: 0.01}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestHonestEnginesRaiseNoFinding(t *testing.T) {
	// A second reading of the counts, which shares nothing with the decoder.
	count := regexp.MustCompile(`"(?:completion_tokens|output_tokens|eval_count|predicted_n)": ?(\d+)`)
	findings := map[string]string{
		// Strata's fault, which the audit must find.
		"strata/chat-bug-stop-slot":           "decode_time,own_rate",
		"strata/chat-bug-length-promoted":     "decode_time,own_rate,token_count",
		"strata/chat-bug-nonstream-stop-slot": "own_rate",
		"strata/chat-stopstring-slot":         "decode_time,own_rate", // it claims 18.5 ms for 8 tokens that took 140
	}
	var claims, texts, agreed int
	for _, c := range capture.Answers() {
		r := replay(c)
		if (r.Outcome != accounting.OK) != c.Fails() || strings.Join(r.Findings, ",") != findings[c.String()] {
			t.Errorf("%s: %s %v", c, r.Outcome, r.Findings)
		}
		if found := count.FindAllSubmatch(c.Body, -1); r.Choices == 1 && r.Outcome == accounting.OK && len(found) > 0 {
			if err := Match(r, "output_tokens="+string(found[len(found)-1][1]), Slack{}); err != nil {
				t.Errorf("%s: %v", c, err)
			}
		}
		if r.Claimed != nil {
			claims++
		}
		if r.Claimed != nil && r.TTFTMs != nil && r.FinishReason != "tool_calls" && r.Outcome == accounting.OK && *r.OutputTokens >= 8 {
			texts++
			if r.Verdict == accounting.Agrees {
				agreed++
			}
		}
	}
	t.Logf("%d captures with claims; %d of %d streamed text answers agree", claims, agreed, texts)
	if texts < 50 || agreed*10 < texts*9 {
		t.Error("too few agree")
	}
}

func TestArrivalJSON(t *testing.T) {
	const stored = `[[1.5,2],[3,1,4]]`
	var arrivals []accounting.Arrival
	err := json.Unmarshal([]byte(stored), &arrivals)
	if again, _ := json.Marshal(arrivals); err != nil || string(again) != stored || arrivals[1].Choice != 4 {
		t.Errorf("%v: %s", err, again)
	}
}

func FuzzMeter(f *testing.F) {
	for _, c := range Worked() {
		f.Add(c.Stream.String(), uint64(0))
	}
	f.Add(string(capture.Get("llama-server/completions-two-prompts-usage").Body), uint64(1))
	f.Fuzz(func(t *testing.T, body string, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		var s Stream
		var at time.Duration
		for line := range strings.Lines(body) {
			at += time.Duration(random.IntN(3) * random.IntN(2_000_000))
			s = append(s, Write{At: at, Data: line})
		}
		engine := engines.Names()[seed%uint64(len(engines.Names()))]
		// NaN and infinity do not marshal.
		if _, err := json.Marshal(measure(engine, sseparse.Chat, sseparse.SSE, accounting.Options{MaxArrivals: 4 << (seed % 8)}, s)); err != nil {
			t.Fatal(err)
		}
	})
}
