//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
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

// testBench leaves the test process unpinned.
func testBench(t *testing.T) *bench {
	t.Helper()
	b, err := newBench(options{Seconds: 0.2}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	b.proxyCPU = allowedCPUs()[0]
	return b
}

func bareEngine(t *testing.T) *subject {
	t.Helper()
	s, err := testBench(t).startSubject(t.Context(), direct, setup{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.remove)
	return s
}

func TestEngineSpeaksAsVLLM(t *testing.T) {
	s := bareEngine(t)
	c, err := s.dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	varying := regexp.MustCompile(`chatcmpl-\w{32}|"created":\d+|"content":"[^"]+"`)
	for _, name := range []string{"chat-plain", "chat-usage", "chat-usage-continuous", "chat-nonstream"} {
		for _, pace := range []time.Duration{0, time.Millisecond} {
			want := capture.Get("vllm/" + name)
			var got []byte
			err := c.fetch(s.request(name, script{tokens: 8, pace: pace}, want.Request), func(body io.Reader) (err error) {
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
	for _, tool := range []string{nginx, haproxy, caddy} {
		enginetest.Tool(t, tool)
	}
	b := testBench(t)
	b.Tokwire = enginetest.Tokwire(t)
	few := streams{count: 10, rate: 50}
	for _, tr := range []struct {
		trial
		contender string
		counted   string // a figure that is above 0 however slow the machine is
	}{
		{trial{name: "HAProxy", run: tokenCost(few)}, haproxy, tokenCount},
		{trial{name: "Caddy", run: memory(few, 2)}, caddy, resident},
		{trial{name: "short", method: together, run: shortRequests(false), setup: setup{accessLog: true}}, tokwire, relative(perCPUSecond)},
		{trial{name: "prompts", run: largePrompts}, tokwire, cpuPerRequest},
		{trial{name: "forward", method: together, run: tokenCost(few), setup: setup{secureEngine: true, forward: true}}, tokwire, relative(cpuPerToken)},
		{trial{name: "HTTP/2", method: inTurn, run: delay, setup: setup{transport: overHTTP2}}, tokwire, requestCount},
		{trial{name: "WebSocket", method: together, run: tokenCost(few), setup: setup{transport: overDeflate}}, tokwire, tokenCount},
		{trial{name: "history", run: disturbed(readDay), setup: setup{past: 1000}}, tokwire, disturbanceTime},
		{trial{name: "unread", run: unreadPolls(2)}, tokwire, peak},
		{trial{name: "error", run: timingError(2, 100), setup: setup{args: []string{"--arrivals", "--fallback-clock"}}}, tokwire, arrivalError},
	} {
		t.Run(tr.name, func(t *testing.T) {
			ours, theirs, err := b.runRound(t.Context(), tr.trial, tr.contender, 1)
			if err != nil {
				t.Fatal(err)
			}
			got := ours.against(theirs)
			if !slices.ContainsFunc(got, func(f figure) bool { return f.name == tr.counted && f.value > 0 }) {
				t.Error(got)
			}
		})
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
	s := bareEngine(t)
	var body []byte
	err := s.fetchOnce(t.Context(), s.request("huge", script{tokens: 3, eventSize: size}, chatBody(0, true)), func(r io.Reader) (err error) {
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

func TestReport(t *testing.T) {
	var r results
	p := part{trials: slices.Concat(cpuTrials(), requestTrials())}
	// The ratio of the medians is 1, but the median of the ratios is not.
	for _, v := range [][2]float64{{23, 20}, {30, 25}, {25, 50}} {
		for i, name := range []string{cpuPerToken, cpuPerToken, perCPUSecond} {
			theirs := figures{{name, v[1]}}
			r.add(p.trials[i].name, tokwire, figures{{name, v[0]}}.against(theirs))
			r.add(p.trials[i].name, nginx, theirs)
		}
	}
	r.fail(p.trials[1].name, tokwire, errors.New("a stream was cut"))
	var text strings.Builder
	r.writePart(&text, p, []string{tokwire, nginx})
	for _, want := range []string{
		"| 25.0 (23.0–30.0) | 25.0 (20.0–50.0) |",
		"| 1.15 (0.50–1.20) |  | at most 1.1: **missed** |",
		"| at most 1.1: **failed** |",
		"| at least 0.5: met |",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
}
