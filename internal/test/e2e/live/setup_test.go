// Package live_test runs real engines and real clients through the proxy.
package live_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/capture"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/proxy"
)

var full = flag.Bool("full", false, "send the full number of requests in the long tests")

// howMany returns the second number under -full.
func howMany(usual, all int) int {
	if *full {
		return all
	}
	return usual
}

const (
	chatPath = "/v1/chat/completions"
	patience = time.Minute // for what must happen, on the busiest machine
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// records queues the records of requests that have ended.
type records chan *accounting.Record

func (q records) add(r *accounting.Record) { q <- r }

func (q records) take(t *testing.T) *accounting.Record {
	t.Helper()
	select {
	case r := <-q:
		return r
	case <-time.After(patience):
		t.Fatal("no record came")
		return nil
	}
}

// next returns the next record, which must be of a request that went well.
func (q records) next(t *testing.T) *accounting.Record {
	t.Helper()
	r := q.take(t)
	if r.Outcome != accounting.OK || r.PromptTokens == nil || r.OutputTokens == nil {
		t.Fatalf("the record is %s", show(r))
	}
	return r
}

func startProxy(t *testing.T, cfg proxy.Config) (*proxy.Proxy, net.Listener, records) {
	t.Helper()
	q := make(records, 4096)
	cfg.Observers = append(cfg.Observers, proxy.OnEnd(q.add))
	p := must(proxy.New(cfg))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
		defer cancel()
		if err := p.Shutdown(ctx); err != nil {
			t.Errorf("shutting down: %v", err)
		}
	})
	return p, must(net.Listen("tcp", "127.0.0.1:0")), q
}

// rig is a proxy, with its defaults, in front of an engine.
type rig struct {
	records
	engine *enginetest.Engine
	url    string
	client *http.Client // keeps its connections, as real clients do
}

func newRig(t *testing.T, engine *enginetest.Engine, observers ...proxy.Observer) *rig {
	t.Helper()
	p, ln, q := startProxy(t, proxy.Config{Observers: observers})
	if err := p.Serve(ln, engine.Addr); err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}, Timeout: 2 * time.Minute}
	t.Cleanup(client.CloseIdleConnections)
	return &rig{records: q, engine: engine, url: "http://" + ln.Addr().String(), client: client}
}

func post(t *testing.T, client *http.Client, url, body string) string {
	t.Helper()
	resp, err := client.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return ""
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Errorf("%s: %v\n%s", resp.Status, err, text)
	}
	return string(text)
}

// direct goes round the proxy, on a new connection, since llama-server closes them unannounced.
func (g *rig) direct(t *testing.T, path, body string) string {
	t.Helper()
	return post(t, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, g.engine.URL+path, body)
}

func (g *rig) through(t *testing.T, path, body string) (string, *accounting.Record) {
	t.Helper()
	text := post(t, g.client, g.url+path, body)
	return text, g.next(t)
}

// recorded returns the request of a capture, with some members set.
func recorded(name string, pathsAndValues ...any) string {
	return with(string(capture.Get(name).Request), pathsAndValues...)
}

func with(body string, pathsAndValues ...any) string {
	for pair := range slices.Chunk(pathsAndValues, 2) {
		body = must(sjson.Set(body, pair[0].(string), pair[1]))
	}
	return body
}

// chat is a streamed request that asks for no usage.
func chat(prompt string, maxTokens int) string {
	name := "vllm/chat-plain"
	if strings.Contains(prompt, "#tool") {
		name = "vllm/chat-tool"
	}
	return recorded(name, "messages.0.content", prompt, "max_tokens", maxTokens)
}

// events returns the JSON events of a stream.
func events(stream string) (all []gjson.Result) {
	for line := range strings.Lines(stream) {
		if data, ok := strings.CutPrefix(line, "data: {"); ok {
			all = append(all, gjson.Parse("{"+data))
		}
	}
	return all
}

// last returns a member of the last event that has it.
func last(stream, path string) (member gjson.Result) {
	for _, event := range events(stream) {
		if m := event.Get(path); m.Exists() {
			member = m
		}
	}
	return member
}

func show(r *accounting.Record) []byte { return must(json.Marshal(r)) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// checkMedian says what is mistimed if the median of some figures is not between two bounds.
func checkMedian(t *testing.T, what string, values []float64, low, high float64) (mistimed []string) {
	t.Helper()
	t.Logf("%s: %.3f", what, median(values))
	if median(values) >= low && median(values) <= high { // false for NaN too
		return nil
	}
	return []string{fmt.Sprintf("%s: the median of %.3f is not between %v and %v", what, values, low, high)}
}

// figure is NaN if it is absent, which fails every comparison.
func figure(v *float64) float64 {
	if v == nil {
		return math.NaN()
	}
	return *v
}
