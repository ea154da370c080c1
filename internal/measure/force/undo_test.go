package force

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/test/capture"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

const streaming = `{"stream":true}`

func configured(engine string, api sseparse.API, request string, added engines.Options) *Undo {
	r, _ := ReadRequest(api, []byte(request))
	u := new(Undo)
	u.Configure(&engines.ModelState{Profile: engines.Named(engine)}, &r, added, false)
	return u
}

// undo feeds the body in pieces of at most size bytes.
func undo(u *Undo, body string, size int) string {
	random := rand.New(rand.NewPCG(uint64(size), 0))
	var d sseparse.Decoder
	var e sseparse.Event
	var out []byte
	d.Reset(u.api, sseparse.SSE, 0)
	for rest := []byte(body); len(rest) > 0; {
		n := min(size-random.IntN(size)/2, len(rest))
		d.Feed(rest[:n])
		if n == len(rest) {
			d.End()
		}
		for rest = rest[n:]; d.Next(&e); {
			out = u.Apply(out, &e)
		}
	}
	return string(u.End(out))
}

var varying = regexp.MustCompile(`"id": ?"[^"]*"|"created": ?\d+|"(cache_n|prompt_n|cached_tokens|arrival_time|(prompt|predicted)_(ms|per_token_ms|per_second))":[^,}]+`)

// masked hides what differs from run to run, and sorts the events by choice.
func masked(body string) string {
	events := strings.SplitAfter(varying.ReplaceAllString(body, "$1~"), "\n\n")
	choice := func(e string) int { return strings.Count(e, `"index":1`) + 2*strings.Count(e, "[DONE]") }
	if strings.Contains(body, `"choices":[]`) { // a usage event has no index, and follows its choice
		return strings.Join(events, "")
	}
	slices.SortStableFunc(events, func(a, b string) int { return choice(a) - choice(b) })
	return strings.Join(events, "")
}

// pairs finds every two captures whose requests differ only in what can be added.
func pairs(t *testing.T, visit func(asked, unasked capture.Case, added engines.Options)) {
	t.Helper()
	rest := func(c capture.Case) (v map[string]any) {
		_ = json.Unmarshal(c.Request, &v)
		delete(v, optionsName)
		delete(v, timingsName)
		return v
	}
	// Native routes are never forced, and for the rest the server had other flags or another state.
	apart := regexp.MustCompile(`native|forced|turn|cold|error|truncated|unknown-model`)
	setup := regexp.MustCompile(`draft|async|old`) // both of a pair come from the same server
	all := slices.DeleteFunc(capture.Answers(), func(c capture.Case) bool { return c.Framing() != sseparse.SSE || apart.MatchString(c.Name) })
	for _, asked := range all {
		for _, unasked := range all {
			more, _ := ReadRequest(asked.API(), asked.Request)
			less, _ := ReadRequest(unasked.API(), unasked.Request)
			added := more.on &^ less.on
			// A splice leaves every other member as it was, so the options must be what one would make.
			var spliced, sent any
			_ = json.Unmarshal(bytes.Join(less.Splice(nil, unasked.Request, added), nil), &spliced)
			_ = json.Unmarshal(asked.Request, &sent)
			if asked.Server == unasked.Server && asked.Path == unasked.Path && added != 0 && !less.badOptionType &&
				reflect.DeepEqual(rest(asked), rest(unasked)) && reflect.DeepEqual(spliced, sent) &&
				setup.FindString(asked.Name) == setup.FindString(unasked.Name) {
				visit(asked, unasked, added)
			}
		}
	}
}

func TestCapturedPairs(t *testing.T) {
	lostTimings, n := regexp.MustCompile(`,"timings":{[^}]*}`), 0
	pairs(t, func(asked, unasked capture.Case, added engines.Options) {
		n++
		want := string(unasked.Body)
		for _, size := range []int{1 << 20, 1, 7, 300} {
			got := string(asked.Body)
			// The proxy adds timings_per_token or stream_options, never both, so each is undone in turn.
			if added&engines.Timings != 0 && asked.Engine() != "ollama" {
				got = undo(configured("llamacpp", asked.API(), streaming, engines.Timings), got, size)
			}
			got = undo(configured(asked.Engine(), asked.API(), string(unasked.Request), added&^engines.Timings), got, size)
			if asked.Server == "litellm" {
				want = lostTimings.ReplaceAllString(want, "")
			}
			if masked(got) != masked(want) {
				t.Fatalf("%s undone is not %s:\n%s\nwant\n%s", asked, unasked.Name, masked(got), masked(want))
			}
		}
	})
	t.Log(n, "pairs")
	if n < 138 {
		t.Error("too few pairs were found")
	}
}

// No capture shows these. The streams follow the source or the documentation of their engines.
func TestUndo(t *testing.T) {
	const both, null, stamp = engines.Final | engines.Running, `"usage":null`, `"system_fingerprint":"vllm-1"`
	tool := D(`{"tool_calls":[{"function":{"name":"f"}}]}`)
	spaced := func(s Stream) Stream {
		return Of(Raw(strings.NewReplacer(",", ", ", `":`, `": `, "}\n", "} \n").Replace(s.String())))
	}
	for _, c := range []struct {
		name, engine, request string
		added                 engines.Options
		sent, want            Stream
	}{
		{"SGLang's two serialisers", "sglang", streaming, both,
			Of(Role, Count(T("a"), 9, 1), Count(tool, 9, 2), Fin, U(9, 3), Done), Of(Role, T("a"), With(tool, null), Fin, Done)},
		{"SGLang with nulls everywhere", "sglang", streaming, both,
			Of(With(Role, null), Count(T("a"), 9, 1), With(Fin, null), U(9, 1)), Of(With(Role, null), With(T("a"), null), With(Fin, null))},
		{"SGLang's extension event", "sglang", `{"stream":true,"stream_options":{}}`, both,
			Of(Fin, `{"choices":[],"usage":null,"sglext":{}}`, U(9, 1)), Of(Fin, `{"choices":[],"usage":null,"sglext":{}}`)},
		{"vLLM's fingerprint", "vllm", streaming, both,
			Of(With(Count(Fin, 9, 1), `"x":1`), With(U(9, 1), stamp), Done), Of(With(Fin, stamp+`,"x":1`), Done)},
		{"FastDeploy's empty steps", "fastdeploy", `{"stream":true,"stream_options":{}}`, both,
			spaced(Of(Count(D("{}"), 9, 1), Count(Fin, 9, 2), U(9, 2))), spaced(Of(Fin, U(9, 2)))},
		{"TensorRT's own empty steps", "tensorrt", streaming, engines.Final, Of(Count(D("{}"), 9, 1), Count(Fin, 9, 2), U(9, 2)), Of(D("{}"), Fin)},
		{"TensorRT's running count by default", "tensorrt", `{"stream":true,"stream_options":{"include_usage":true}}`, engines.Running,
			Of(Count(Fin, 9, 2), U(9, 2)), Of(Count(Fin, 9, 2), U(9, 2))},
		{"OpenAI's nulls", "openai", streaming, engines.Final,
			Of(With(T("a"), null+`,"obfuscation":"x"`), `{"usage":{"prompt_tokens":9},"choices":[]}`), Of(With(T("a"), `"obfuscation":"x"`))},
		{"TGI's own nulls", "tgi", streaming, engines.Final, Of(With(Fin, null), U(9, 1)), Of(With(Fin, null))},
		{"Azure's filter event", "generic", streaming, both, Of(`{"usage":null, "choices":[]}`, Fin, U(9, 1)), Of(`{"choices":[]}`, Fin)},
		{"nulls that the client asked for", "generic", `{"stream":true,"stream_options":{"include_usage":true}}`, engines.Running,
			Of(With(Fin, null), U(9, 1)), Of(With(Fin, null), U(9, 1))},
		{"OpenRouter, found out too late", "passive", streaming, both, Of(Fin, U(9, 1)), Of(Fin, U(9, 1))},
		{"Ollama folds keys", "ollama", `{"stream":true,"Stream_Options":{"INCLUDE_USAGE":true},"stream_options":{}}`, engines.Final, Of(Fin, U(9, 1)), Of(Fin, U(9, 1))},
		{"data on several lines", "vllm", streaming, both,
			Of(Raw("data: {\"choices\":[{\"text\":\"a\"}],\r\ndata: \"usage\":{\"prompt_tokens\":9}\r\ndata: }\r\n\r\n")),
			Of(Raw("data: {\"choices\":[{\"text\":\"a\"}]\r\ndata: }\r\n\r\n"))},
	} {
		for _, size := range []int{1 << 20, 1} {
			if got := undo(configured(c.engine, sseparse.Chat, c.request, c.added), c.sent.String(), size); got != c.want.String() {
				t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
			}
		}
	}
}

func TestKeepUsage(t *testing.T) {
	r, _ := ReadRequest(sseparse.Chat, []byte(streaming))
	var u Undo
	u.Configure(&engines.ModelState{Profile: engines.VLLM}, &r, engines.Final|engines.Running, true)
	if got, want := undo(&u, Of(Count(Fin, 9, 1), U(9, 1)).String(), 9), Of(Fin, U(9, 1)).String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFinishEventWaitsOnlyUntilTheEngineIsKnown(t *testing.T) {
	const stamp = `"system_fingerprint":"vllm-1"`
	for trailer, want := range map[string]string{U(9, 1): Fin, With(U(9, 1), stamp): With(Fin, stamp)} {
		first, second := configured("vllm", sseparse.Chat, streaming, engines.Final), configured("vllm", sseparse.Chat, streaming, engines.Final)
		undo(first, Of(Fin, trailer).String(), 9)
		second.Moved = first.Moved
		var d sseparse.Decoder
		var e sseparse.Event
		d.Reset(sseparse.Chat, sseparse.SSE, 0)
		d.Feed([]byte(Of(Fin).String()))
		d.Next(&e)
		if got := string(second.Apply(nil, &e)); got != Of(want).String() {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzUndo(f *testing.F) {
	f.Add(Of(Role, Count(T("a"), 9, 1), With(Fin, `"usage":null`), With(U(9, 1), `"timings":{},"system_fingerprint":"vllm-1"`), Done).String(), uint8(10), uint8(3))
	f.Add("data: {\"usage\":{},\r\ndata:\"choices\":[{\"finish_reason\":\"stop\"}]}\r\n\r\n:\rdata: {\"timings\":1}\r\r", uint8(3), uint8(4))
	// Each event's data is JSON after the undo if it was before.
	valid := func(body string) bool {
		data := ""
		for _, line := range regexp.MustCompile("\r\n|\r|\n").Split(body+"\n\n", -1) {
			if value, ok := strings.CutPrefix(line, "data:"); ok {
				data += value + "\n"
			} else if line == "" && data != "" {
				if !json.Valid([]byte(data)) && data != " [DONE]\n" {
					return false
				}
				data = ""
			}
		}
		return true
	}
	f.Fuzz(func(t *testing.T, body string, engine, added uint8) {
		name := engines.Names()[int(engine)%len(engines.Names())]
		if got := undo(configured(name, sseparse.Chat, streaming, 0), body, 5); got != body {
			t.Fatalf("with nothing to undo: %q", got)
		}
		a := []engines.Options{engines.Final, engines.Running, engines.Final | engines.Running, engines.Timings}[added%4]
		whole, split := undo(configured(name, sseparse.Chat, streaming, a), body, 1<<20), undo(configured(name, sseparse.Chat, streaming, a), body, 3)
		if whole != split || valid(body) && !strings.HasPrefix(body, "\xef") && !valid(whole) {
			t.Fatalf("whole %q, split %q", whole, split)
		}
	})
}
