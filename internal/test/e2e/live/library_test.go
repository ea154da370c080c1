package live_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/openai/openai-go/v3/option"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/exporter"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/recordtest"
	"github.com/tokwire/tokwire/internal/test/servetest"
	"github.com/tokwire/tokwire/proxy/tokhttp"
)

// inProcess returns a rig whose client measures with tokhttp, and speaks straight to the engine.
func inProcess(t *testing.T, g *rig, observers ...tokhttp.Observer) *rig {
	q := make(records, 4096)
	transport := must(tokhttp.NewTransport(new(http.Transport), tokhttp.Options{Observers: observers, OnEnd: q.add}))
	t.Cleanup(transport.CloseIdleConnections)
	return &rig{records: q, engine: g.engine, url: g.engine.URL, client: &http.Client{Transport: transport}}
}

// behindGateway returns a rig that reaches the engine through a ReverseProxy that measures with tokhttp.
func behindGateway(t *testing.T, g *rig) *rig {
	measuring := inProcess(t, g)
	gateway := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(must(url.Parse(g.engine.URL))) },
		Transport: measuring.client.Transport,
	})
	t.Cleanup(gateway.Close)
	return &rig{records: measuring.records, engine: g.engine, url: gateway.URL, client: gateway.Client()}
}

// withTokhttp runs a check on tokhttp in place of the proxy.
func withTokhttp(run func(*testing.T, *rig)) func(*testing.T, *rig) {
	return func(t *testing.T, g *rig) { run(t, inProcess(t, g)) }
}

// toolCall streams vLLM's tool call with openai-go, and returns the bytes that the SDK read.
func toolCall(t *testing.T, g *rig) string {
	var body bytes.Buffer
	keep := option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		resp, err := next(req)
		if err == nil {
			resp.Body = struct {
				io.Reader
				io.Closer
			}{io.TeeReader(resp.Body, &body), resp.Body}
		}
		return resp, err
	})
	client := openAIClient(g.url, option.WithHTTPClient(g.client), keep)
	stream := client.Chat.Completions.NewStreaming(t.Context(), chatParams(t, "#tool"))
	defer stream.Close()
	for stream.Next() {
		stream.Current()
	}
	if err := stream.Err(); err != nil {
		t.Fatal(err)
	}
	return withoutVarying(body.String())
}

// ttftError is how far a client's TTFT lies outside the time in which the proxy passed the first token on. That began
// when the kernel got the token, and lasted for at most the proxy's own wait for a CPU.
func ttftError(client, byProxy *accounting.Record) float64 {
	later := figure(client.TTFTMs) - figure(byProxy.TTFTMs)
	if later < 0 || byProxy.RelayLagMs == nil {
		return later
	}
	return max(later-*byProxy.RelayLagMs, 0)
}

// tokhttpAgreesWithTheProxy uses the call whose first 10 of 22 tokens a parser hides.
func tokhttpAgreesWithTheProxy(t *testing.T, g *rig) {
	var file bytes.Buffer
	saved := must(exporter.NewRecords(exporter.RecordsOptions{Writer: &file}))
	want := toolCall(t, &rig{url: g.engine.URL, client: http.DefaultClient})
	call := func(name string, way *rig) *accounting.Record {
		got := toolCall(t, way)
		r := way.next(t)
		if got != want || *r.OutputTokens != 22 || r.Engine != "vllm" {
			t.Fatalf("%s: the record is %s, and the SDK read\n%s\nin place of\n%s", name, show(r), got, want)
		}
		return r
	}
	call("client", inProcess(t, g))
	call("gateway", behindGateway(t, g))

	// The engine's TTFT varies from one request to the next, so the two are compared on the same request.
	proxied := &rig{engine: &enginetest.Engine{URL: g.url}}
	ways := map[string]*rig{"client": inProcess(t, proxied, saved), "gateway": behindGateway(t, proxied)}
	const rounds = 7
	sent := map[string]int{}
	for name, way := range ways {
		// tokhttp has no kernel timestamps, so a busy machine makes its times late.
		servetest.ThreeTries(t, func() []string {
			var rates, ttftErrors []float64
			for range rounds {
				r := call(name, way)
				byProxy := g.next(t)
				sent[name]++
				rates = append(rates, figure(r.DecodeTPS))
				ttftErrors = append(ttftErrors, ttftError(r, byProxy))
			}
			mistimed := checkMedian(t, name+": TTFT less the proxy's", ttftErrors, -3, 3)
			return append(mistimed, checkMedian(t, name+": tok/s", rates, 48.5, 51.5)...)
		})
	}

	if err := saved.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	if read, err := recordtest.Read("-", &file); len(read) != sent["client"] || err != nil {
		t.Errorf("the report read %d records: %v", len(read), err)
	}
}
