package proxy

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

const nullUsage = `"usage":null`

// alwaysForced is an engine that gets both options in every chat request, since it has no flag to be found out.
const alwaysForced = "fastdeploy"

// Servers that place usage in ways of their own. Each gives its stream for a request with these options.
type server func(final, running bool) Stream

func (s server) answer(request string) Stream {
	return s(strings.Contains(request, `"include_usage":true`), strings.Contains(request, `"continuous_usage_stats":true`))
}

func uncounted() Stream { return Of(T("a"), T("b"), Fin, Done) }

func countsEverywhere(bool, bool) Stream {
	return Of(Count(T("a"), 7, 1), Count(T("b"), 7, 2), Count(Fin, 7, 3), Done)
}

func nullsThenCount(bool, bool) Stream {
	return Of(With(T("a"), nullUsage), With(T("b"), nullUsage), Count(Fin, 7, 3), Done)
}

func usageAfterTheFinish(bool, bool) Stream {
	return Of(T("a"), T("b"), Fin, Count(Role, 7, 3), Done)
}

// standard is a server that follows the options, and may be set to act as if they were on.
func standard(finalToAll, runningToAll bool) server {
	return func(final, running bool) Stream {
		answer := Of(T("a"), T("b"), Fin)
		if running || runningToAll {
			answer = Of(Count(T("a"), 7, 1), Count(T("b"), 7, 2), Count(Fin, 7, 3))
		}
		if final || finalToAll {
			return Of(answer, U(7, 3), Done)
		}
		return Of(answer, Done)
	}
}

// onlyWhenAsked makes a server send a stream with no usage unless include_usage is set.
func onlyWhenAsked(s server, otherwise Stream) server {
	return func(final, running bool) Stream {
		if final {
			return s(final, running)
		}
		return otherwise
	}
}

// marked adds a member to each event.
func marked(s server, member string) server {
	return func(final, running bool) Stream {
		return Of(Raw(strings.ReplaceAll(s(final, running).String(), `data: {`, `data: {`+member+",")))
	}
}

func TestClientsGetWhatTheyWouldDirectly(t *testing.T) {
	const counts = "prompt_tokens=7 output_tokens=3 "
	const forced, unchanged, trial = counts + "forced=tokens", counts + "forced=off -unforced_trial", "forced=off +unforced_trial "
	type step struct {
		request, want string
		// differs is set where the response came too early to be undone exactly.
		differs bool
	}
	for _, c := range []struct {
		name, header string
		cfg          Config
		server       server
		steps        []step
	}{
		{name: "counts on every event, for everyone", server: countsEverywhere, steps: []step{
			{plain, forced, true}, {asking, unchanged, false}, {plain, trial + counts, false}, {plain, unchanged, false},
		}},
		{name: "nulls and a count on the finish, for everyone", server: nullsThenCount, steps: []step{
			{plain, forced, true}, {plain, trial + counts, false}, {plain, unchanged, false}, {asking, unchanged, false},
		}},
		{name: "usage after the finish, for everyone", server: usageAfterTheFinish, steps: []step{
			{asking, forced, false}, {plain, trial + counts, false}, {plain, unchanged, false},
		}},
		{name: "usage after the finish, when asked", server: onlyWhenAsked(usageAfterTheFinish, uncounted()), steps: []step{
			{plain, forced, false}, {plain, trial + "output_tokens=", false}, {plain, forced, false}, {asking, unchanged, false},
		}},
		{name: "counts on every event, when asked", cfg: Config{Force: "usage"}, server: onlyWhenAsked(countsEverywhere, uncounted()), steps: []step{
			{plain, counts + "forced=usage", false}, {plain, trial, false}, {plain, counts + "forced=usage", false}, {asking, unchanged, false},
		}},
		{name: "nulls for everyone, and a count on the finish when asked",
			server: onlyWhenAsked(nullsThenCount, Of(With(T("a"), nullUsage), With(T("b"), nullUsage), With(Fin, nullUsage), Done)),
			steps:  []step{{plain, forced, true}, {plain, trial, false}, {plain, forced, false}}},
		{name: "a server that follows the options", server: standard(false, false), steps: []step{
			{plain, forced, false}, {plain, trial + "output_tokens=", false}, {plain, forced, false},
			{asking, unchanged, false}, {asking, forced, false},
		}},
		{name: "a usage event for everyone", server: standard(true, false), steps: []step{
			{plain, forced, true}, {plain, trial + counts, false}, {plain, unchanged, false},
			{asking, unchanged, false}, {asking, forced, false},
		}},
		{name: "a running count for everyone, and only clients that ask for usage", server: standard(true, true), steps: []step{
			{asking, forced, true}, {asking, unchanged, false}, {asking, unchanged, false},
		}},
		{name: "--keep-usage needs no trial", cfg: Config{KeepUsage: true}, server: standard(true, false),
			steps: []step{{plain, forced, false}, {plain, forced, false}}},
		{name: "vLLM of an unknown release", cfg: Config{Engine: "vllm"}, server: standard(false, false),
			steps: []step{{plain, counts + "forced=usage", false}, {plain, forced, false}, {plain, forced, false}}},
		{name: "vLLM of an unknown release, with its flag", cfg: Config{Engine: "vllm"}, server: standard(true, true),
			steps: []step{{plain, counts + "forced=usage", false}, {plain, unchanged, false}, {asking, unchanged, false}}},
		{name: "SGLang with its flag, and no page of settings", cfg: Config{Engine: "sglang"}, server: standard(true, false),
			steps: []step{{plain, forced, true}, {plain, trial + counts, false}, {plain, forced, false}, {asking, forced, false}}},

		{name: "Perplexity, by its events", server: marked(countsEverywhere, `"citations":[]`),
			steps: []step{{plain, forced + " engine=passive", false}, {plain, unchanged, false}}},
		{name: "Novita, by its events", server: marked(func(bool, bool) Stream { return Of(T("a"), Fin, U(7, 3), Done) }, `"sla_metrics":{}`),
			steps: []step{{plain, forced + " engine=passive", false}, {plain, unchanged, false}}},
		{name: "Fireworks, by its header", header: "Fireworks-Server-Time-To-First-Token: 0.1", server: nullsThenCount,
			steps: []step{{plain, forced + " engine=passive", false}, {plain, unchanged, false}}},

		{name: "TensorRT-LLM with no running count by default", cfg: Config{Engine: "tensorrt"},
			server: func(_, running bool) Stream {
				if running {
					return Of(Count(T("a"), 7, 2), Count(Fin, 7, 3), U(7, 3), Done)
				}
				return Of(T("a"), Fin, U(7, 3), Done)
			},
			steps: []step{{asking, unchanged, false}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := start(t, reverse, c.cfg, func(e *call) {
				e.head(sse, cmp.Or(c.header, "X: y"))
				e.send(c.server.answer(e.text()))
				e.end()
			})
			for i, s := range c.steps {
				got := r.post(chat, s.request).text
				if !s.differs {
					same(t, fmt.Sprint("response ", i+1), got, c.server.answer(s.request).String())
				}
				r.expect("outcome=ok " + s.want)
			}
		})
	}
}

func TestClientThatAskedGetsTheFinalUsage(t *testing.T) {
	const named = `"id":"r1","model":"m"`
	ownEvent := `{` + named + `,"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3,"total_tokens":10}}`
	for _, c := range []struct {
		name, engine string
		sends, gets  Stream
	}{
		{"on the finish event", "", countsEverywhere(true, true), Of(T("a"), T("b"), Count(Fin, 7, 3), Done)},
		{"on the finish event, with no sentinel", "", Of(Count(T("a"), 7, 1), Count(Fin, 7, 3)), Of(T("a"), Count(Fin, 7, 3))},
		{"on the last output", "", Of(With(Count(T("a"), 7, 3), named), Fin, Done), Of(With(T("a"), named), Fin, ownEvent, Done)},
		{"from an engine that should have sent a usage event", alwaysForced,
			Of(With(Count(Fin, 7, 3), named), Done), Of(With(Fin, named), ownEvent, Done)},
		{"after the finish", alwaysForced, Of(Count(T("a"), 7, 2), Fin, Count(Role, 7, 3), Done), Of(T("a"), Fin, Count(Role, 7, 3), Done)},
	} {
		r := start(t, reverse, Config{Engine: c.engine}, func(e *call) { e.stream(c.sends) })
		same(t, c.name, r.post(chat, asking).text, c.gets.String())
		r.expect("outcome=ok forced=tokens output_tokens=3")
	}
}

func TestClientThatAskedGetsTheUsageOnAnError(t *testing.T) {
	failure := Count(With(Role, `"error":{"code":400,"message":"too long"}`), 7, 3)
	r := start(t, reverse, Config{}, func(e *call) { e.stream(T("a"), Fin, failure, Done) })
	same(t, "body", r.post(chat, asking).text, Of(T("a"), Fin, failure, Done).String())
	r.expect("outcome=stream_error output_tokens=3")
}

// The engine stands in for an outer proxy, so that no host's name is ever resolved.
func TestHostedAPIsAreLeftAlone(t *testing.T) {
	ln := listen()
	stream := marked(nullsThenCount, `"prompt_token_ids":null`)(false, false) // as from a provider that runs vLLM
	defer serveEngine(ln, func(e *call) {
		same(t, "request", e.text(), plain)
		e.stream(stream)
	})()
	for _, host := range []string{"api.perplexity.ai", "api.novita.ai", "api.together.xyz", "api.fireworks.ai"} {
		r := newRig(t, Config{OuterProxy: &url.URL{Scheme: "http", Host: ln.Addr().String()}})
		front := listen()
		r.addr = front.Addr().String()
		r.engine = host
		same(t, "error", r.proxy.Serve(front, "http://"+host), nil)
		for range 2 {
			same(t, host, r.post(chat, plain).text, stream.String())
			r.expect("engine=passive forced=off output_tokens=3")
		}
	}
}

func TestSignedRequestsGoOnUnchanged(t *testing.T) {
	sign := func(parts ...any) string {
		mac := hmac.New(sha256.New, []byte("key"))
		fmt.Fprint(mac, parts...)
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	signature := sign(plain, "gzip, br", "100-continue", []string{"chunked"}, "203.0.113.1")
	eachMode(t, func(t *testing.T, m mode) {
		r := start(t, m, Config{ForwardedFor: true}, func(e *call) {
			h := e.Header
			if sign(e.text(), h.Get("Accept-Encoding"), h.Get("Expect"), e.TransferEncoding, h.Get("X-Forwarded-For")) != signature {
				e.reply(403, "the signature does not match")
				return
			}
			e.stream(uncounted())
		})
		for _, c := range []struct{ query, header string }{
			{"", "Authorization: AWS4-HMAC-SHA256 Credential=k/1, SignedHeaders=accept-encoding;host, Signature=" + signature},
			{"", `Authorization: Signature version="1",keyId="k",headers="date x-content-sha256",signature="` + signature + `"`},
			{"", "Signature: sig1=:" + signature + ":"},
			{"", "Content-Digest: sha-256=:" + signature + ":"},
			{"?X-Amz-SignedHeaders=host&X-Amz-Signature=" + signature, "X: y"},
		} {
			w := r.open(fmt.Sprintf("POST %s HTTP/1.1\nHost: HOST\n%s\nAccept-Encoding: gzip, br\nExpect: 100-continue\n"+
				"X-Forwarded-For: 203.0.113.1\nTransfer-Encoding: chunked\n\n%x\n%s\n0\n\n", chat+c.query, c.header, len(plain), plain))
			same(t, "interim", w.answer().StatusCode, 100)
			same(t, c.header, w.answer().text, uncounted().String())
			r.expect("outcome=ok forced=off +signed")
		}
	})
}

func TestProbesCauseNoInference(t *testing.T) {
	var asked atomic.Int32
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked.Add(1)
		// LiteLLM, SGLang and TGI all answer this by running the model.
		if strings.Contains(req.URL.Path, "health") || req.Method != http.MethodGet {
			t.Errorf("the probe sent %s %s", req.Method, req.URL)
		}
		fmt.Fprint(w, `{"data":[{"id":"m","owned_by":"openai"}]}`)
	}))
	defer engine.Close()
	r := newRig(t, Config{})
	same(t, "error", r.proxy.Serve(listen(), engine.URL), nil)
	eventually(t, "the probes", func() bool { return asked.Load() >= 2 })
}
