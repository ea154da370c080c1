//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/capture"
	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// newBench leaves the test process unpinned.
func newBench(t *testing.T) *bench {
	t.Helper()
	cpu := allowedCPUs()[0]
	b := &bench{options: options{Seconds: 0.2}, dir: t.TempDir(), proxyCPU: cpu, spareCPU: cpu}
	var err error
	if b.engine, err = startEngine(b.dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.engine.close)
	return b
}

func TestEngineSpeaksAsVLLM(t *testing.T) {
	s, err := newBench(t).startSubject(t.Context(), direct, setup{})
	if err != nil {
		t.Fatal(err)
	}
	c, err := s.dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	varying := regexp.MustCompile(`chatcmpl-\w{32}|"created":\d+|"content":"[^"]+"`)
	for _, name := range []string{"chat-plain", "chat-usage", "chat-usage-continuous", "chat-nonstream"} {
		for _, pace := range []time.Duration{0, time.Millisecond} {
			want := capture.Get("vllm/" + name)
			var got []byte
			err := c.fetch(s.request(chatPath, name, script{tokens: 8, pace: pace}, want.Request), func(body io.Reader) (err error) {
				got, err = io.ReadAll(body)
				return err
			})
			if err != nil || string(varying.ReplaceAll(got, nil)) != string(varying.ReplaceAll(want.Body, nil)) {
				t.Errorf("%s at a pace of %v: %v\n%s\nwant\n%s", name, pace, err, got, want.Body)
			}
		}
	}
}

// Each contender's configuration, and each kind of load, must still work. The figures themselves are not judged here.
func TestTrialsRun(t *testing.T) {
	enginetest.Tool(t, "taskset")
	enginetest.Alone(t)
	b := newBench(t)
	b.Tokwire = enginetest.Tokwire(t)
	b.Also = map[string]string{"old": b.Tokwire}
	few := streams{count: 10, rate: 50}
	for _, tr := range []struct {
		trial
		counted string // a figure that is above 0 however slow the machine is
	}{
		{trial{name: "tokens", contenders: []string{"old", haproxy, caddy}, run: tokenCost(few)}, tokensEach},
		{trial{name: "in step", contenders: ours(), run: allFinish(streams{count: 10, rate: 50, inStep: true})}, recordedTokens},
		{trial{name: "delay", contenders: []string{direct}, run: delay}, requestCount},
		{trial{name: "neighbours", contenders: []string{direct}, run: neighbours(2, 1<<20)}, unreadMiB},
		{trial{name: "short", contenders: pair(), run: shortRequests(false), setup: setup{accessLog: true}}, perSecond},
		{trial{name: "prompt", contenders: ours(), run: largePrompt}, cpuPerRequest},
		{trial{name: "forward", contenders: ours(), run: tokenCost(few), setup: setup{forward: true}}, tokensEach},
		{trial{name: "HTTP/2", contenders: pair(), run: delay, setup: setup{transport: overHTTP2}}, requestCount},
		{trial{name: "WebSocket", contenders: pair(), run: tokenCost(few), setup: setup{transport: overDeflate}}, tokensEach},
		{trial{name: "error", contenders: ours(), run: timingError(2, 100), setup: setup{args: []string{"--arrivals", "--fallback-clock"}}}, arrivalError},
	} {
		for _, name := range tr.contenders {
			t.Run(tr.name+"/"+name, func(t *testing.T) {
				if name != direct && !b.isTokwire(name) {
					enginetest.Tool(t, name)
				}
				got, err := b.runTrial(t.Context(), tr.trial, name, 0)
				counted := slices.ContainsFunc(got, func(f figure) bool { return f.name == tr.counted && f.value > 0 })
				if err != nil || !counted {
					t.Errorf("%v, %v", got, err)
				}
			})
		}
	}
}

func TestProcessCPU(t *testing.T) {
	self := process(os.Getpid())
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	for start := self.cpu(); self.cpu()-start < 10*time.Millisecond; {
		if ctx.Err() != nil {
			t.Fatal("spinning takes no CPU")
		}
	}
}

func TestHugeEventsAreWhole(t *testing.T) {
	const size = hugePiece + 5
	s, err := newBench(t).startSubject(t.Context(), direct, setup{})
	if err != nil {
		t.Fatal(err)
	}
	var body []byte
	err = s.fetchOnce(t.Context(), "huge", script{tokens: 3, eventSize: size}, func(r io.Reader) (err error) {
		body, err = io.ReadAll(r)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	var sizes []int
	for event := range bytes.SplitSeq(bytes.TrimSuffix(body, []byte("\n\n"+doneEvent+"\n\n")), []byte("\n\n")) {
		var chunk struct {
			Choices [1]struct{ Delta struct{ Content string } }
		}
		if err := json.Unmarshal(bytes.TrimPrefix(event, []byte("data: ")), &chunk); err != nil {
			t.Fatal(err)
		}
		sizes = append(sizes, len(chunk.Choices[0].Delta.Content))
	}
	// The role comes first, and an ordinary token is a time of 19 digits.
	if want := []int{0, 19, size, 19}; !slices.Equal(sizes, want) {
		t.Errorf("got tokens of %v bytes, want %v", sizes, want)
	}
}

func TestGaps(t *testing.T) {
	at := func(sent, received instant) token { return token{sent * 1e6, received * 1e6} }
	var one, other gaps
	one.add(at(0, 1), at(20, 41))         // just in time
	one.add(at(20, 41), at(40, 100))      // held by the proxy
	other.add(at(21, 42), at(41, 101))    // by the same pause
	other.add(at(500, 501), at(570, 571)) // sent late
	one.merge(other)
	got := heldStreams{gaps: one}.gapFigures("")[:5]
	want := figures{{lateShare, 75}, {lateCount, 3}, {lateAsSent, 1}, {pauseCount, 2}, {worstGap, 70}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSearch(t *testing.T) {
	for _, tt := range []struct{ limit, good, bad int }{{0, 0, 50}, {230, 200, 250}, {800, 800, 850}, {1999, 1950, 2000}, {9000, 4050, 0}} {
		good, bad, err := search(func(count int) (bool, error) { return count <= tt.limit, nil })
		if good != tt.good || bad != tt.bad || err != nil {
			t.Errorf("%+v: got %d, %d, %v", tt, good, bad, err)
		}
	}
}

func TestTurns(t *testing.T) {
	b := bench{options: options{Others: 1, Also: map[string]string{"old": "file"}}, available: contenders()}
	tr := trial{contenders: pair(), others: []string{caddy}}
	for round, want := range []string{"old tokwire nginx caddy", "nginx tokwire old", "old tokwire nginx"} {
		if got := strings.Join(b.turns(tr, round), " "); got != want {
			t.Errorf("round %d: got %s, want %s", round, got, want)
		}
	}
}

func TestReport(t *testing.T) {
	var r results
	// The ratio of the medians is 1, but the median of the ratios is not.
	for round, v := range [][2]float64{{22, 20}, {30, 25}, {25, 50}} {
		r.add(streams200, tokwire, round, figures{{cpuPerToken, v[0]}, {loadShare, 40}})
		r.add(streams200, nginx, round, figures{{cpuPerToken, v[1]}, {loadShare, 95}})
		r.add(oneCore, tokwire, round, figures{{mostStreams, 1000}, tally(loadLimited, round == 0)})
		r.add(oneCore, nginx, round, figures{{mostStreams, 1100}})
	}
	r.add(streams200, stdlib, 1, figures{{cpuPerToken, 40}})
	r.add(badNeighbours, tokwire, 0, figures{{neighbourP99, 5}})
	r.add(open9000, tokwire, 0, figures{{finishedCount, 9000}})
	r.fail(open9000, tokwire, errors.New("a stream was cut"))
	var text strings.Builder
	for _, p := range parts() {
		r.writePart(&text, p)
	}
	for _, want := range []string{
		"| 25 (22–30) | 25 (20–50) † | 40 | 1.10 (0.50–1.20) |",
		"| at most 1.05 × nginx | 1.10 (0.50–1.20) | 3 | **missed** † |",
		"| under 1 × httputil | 0.75 | 1 | met |",
		"| at least 0.9 × nginx | 0.91 | 3 | met |",
		"| 1 of 3 |",
		"| under 5 | 5 | 1 | **missed** |",
		"| at least 9,000 | 9,000 | 1 | **failed** |",
		"a stream was cut",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
	var svg struct {
		Panels []struct{} `xml:"g"`
	}
	if err := xml.Unmarshal(plot(&r), &svg); err != nil || len(svg.Panels) != 1 {
		t.Errorf("the plot has %d panels: %v", len(svg.Panels), err)
	}
}
