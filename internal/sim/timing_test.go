package sim

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	profiles "github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/internal/test/apart"
	testscript "github.com/tokwire/tokwire/internal/test/script"
	"github.com/tokwire/tokwire/sseparse"
)

// Each table here runs twice. On the fake clock every figure is exact. Through the proxy the times are real.

// measureOnFakeClock measures a stream with the engine's profile, as the proxy would.
func measureOnFakeClock(t *testing.T, cfg Config, path, prompt string, limit int) *accounting.Record {
	t.Helper()
	return playOnFakeClock(t, cfg, path, prompt, limit).measure(cfg, path)
}

// playOnFakeClock returns a client that has asked for all the usage that the engine can give.
func playOnFakeClock(t *testing.T, cfg Config, path, prompt string, limit int) *fakeClient {
	t.Helper()
	options := `,"timings_per_token":true,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`
	if cfg.Engine == "openai" {
		options = `,"stream_options":{"include_usage":true}`
	}
	client := new(fakeClient)
	client.send(t, cfg, path, ask(path, prompt, limit, true, options))
	return client
}

func (c *fakeClient) measure(cfg Config, path string) *accounting.Record {
	api := sseparse.APIOf(path)
	framing, _ := sseparse.FramingOf(c.Header().Get("Content-Type"))
	d := sseparse.NewDecoder(api, framing, 0)
	var m accounting.Meter
	p := profiles.Named(strings.TrimSuffix(cfg.Engine, "-new"))
	p.Describe(api, &m.Options)
	var e sseparse.Event
	for i, data := range c.writes {
		d.Feed([]byte(data))
		for d.Next(&e) {
			m.Add(c.times[i], &e)
		}
	}
	r := new(accounting.Record)
	m.Finish(r)
	return r
}

// eventLog is a listener that notes when the events of the latest answer were really written, from its request on.
type eventLog struct {
	net.Listener
	mu     sync.Mutex
	asked  time.Time
	writes []time.Duration
}

type loggedConn struct {
	net.Conn
	log *eventLog
}

func (l *eventLog) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return loggedConn{conn, l}, err
}

func (l *eventLog) times() []time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writes
}

func (c loggedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	if bytes.HasPrefix(p[:n], []byte("POST ")) {
		c.log.asked = time.Now()
		c.log.writes = nil
	}
	return n, err
}

func (c loggedConn) Write(p []byte) (int, error) {
	c.log.mu.Lock()
	if bytes.Contains(p, []byte("data: {")) {
		c.log.writes = append(c.log.writes, time.Since(c.log.asked))
	}
	c.log.mu.Unlock()
	return c.Conn.Write(p)
}

// measureTimes sends a request through the proxy, and has judge hold its record against the times of the engine's
// writes. Only an ErrTime gets another try. The outcome and the count must be right every time.
func measureTimes(t *testing.T, cfg Config, path, body string, tokens int, judge func(*accounting.Record, []time.Duration) error) {
	t.Helper()
	s, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(s)
	log := &eventLog{Listener: apart.Listener(server.Listener)}
	server.Listener = log
	server.Start()
	t.Cleanup(server.Close)
	engine := running{Server: s, url: server.URL, client: server.Client()}
	err = testscript.RetryTimes(func() error {
		// Each try has a new proxy, so that none gains from what another has learnt.
		_, r := engine.behindProxy(t).measure(t, path, body)
		if r.Outcome != accounting.OK || number(r.OutputTokens) != tokens || slices.Contains(r.Findings, note.TokenCount) {
			return fmt.Errorf("%s with %d tokens, want %d; findings %v", r.Outcome, number(r.OutputTokens), tokens, r.Findings)
		}
		return judge(r, log.times())
	})
	if err != nil {
		t.Error(err)
	}
}

// runTogether runs subtests that mostly sleep, several at a time. With t.Parallel there would be one for each core.
func runTogether[C fmt.Stringer](t *testing.T, cases []C, test func(*testing.T, C)) {
	t.Helper()
	var wg sync.WaitGroup
	running := make(chan struct{}, 12)
	for _, c := range cases {
		running <- struct{}{}
		wg.Go(func() {
			defer func() { <-running }()
			t.Run(c.String(), func(t *testing.T) { test(t, c) })
		})
	}
	wg.Wait()
}

type auditCase struct {
	cfg           Config
	path          string
	limit, tokens int
	verdict       string
}

func (c auditCase) String() string {
	return fmt.Sprintf("%s%s fault=%s limit=%d", c.cfg.Engine, c.path, c.cfg.Fault, c.limit)
}

func auditCases() (cases []auditCase) {
	for engine, paths := range map[string][]string{
		"llamacpp": {chatPath, completionsPath, "/completion"},
		"vllm-new": {chatPath, completionsPath},
		"ollama":   {"/api/chat", "/api/generate"},
		"strata":   {chatPath},
		"sglang":   {"/generate"},
	} {
		for _, fault := range []string{"", LastStep, LastSegment, WrongUnits} {
			cfg := Config{Engine: engine, Fault: fault, TTFT: 10 * time.Millisecond, Pace: 15 * time.Millisecond}
			atStop, atLimit := accounting.Disagrees, accounting.Disagrees
			switch fault {
			case "":
				atStop, atLimit = accounting.Agrees, accounting.Agrees
			case LastStep:
				atLimit = accounting.Agrees
			}
			for _, path := range paths {
				cases = append(cases,
					auditCase{cfg: cfg, path: path, limit: 10, tokens: 10, verdict: atLimit},
					auditCase{cfg: cfg, path: path, limit: 64, tokens: shortAnswer, verdict: atStop})
			}
		}
	}
	return cases
}

func TestTheAuditPassesHonestEnginesAndCatchesEachFault(t *testing.T) {
	t.Parallel()
	for _, c := range auditCases() {
		if r := measureOnFakeClock(t, c.cfg, c.path, "#stop", c.limit); r.Verdict != c.verdict {
			t.Errorf("%s: %s %v, want %s", c, r.Verdict, r.Findings, c.verdict)
		}
	}
}

func TestTheAuditThroughTheProxy(t *testing.T) {
	runTogether(t, auditCases(), func(t *testing.T, c auditCase) {
		measureTimes(t, c.cfg, c.path, ask(c.path, "#stop", c.limit, true, ""), c.tokens, func(r *accounting.Record, _ []time.Duration) error {
			if r.Claimed == nil || r.Claimed.DecodeMs == nil {
				return errors.New("the engine's timings were not read")
			}
			// The verdict compares the engine's times with the wire's, so it is a check of time.
			if r.Verdict != c.verdict {
				return fmt.Errorf("%w: %s %v, want %s", testscript.ErrTime, r.Verdict, r.Findings, c.verdict)
			}
			return nil
		})
	})
}

// hiddenCase is an answer of 22 tokens at 50 tok/s, of which a parser hides the first 8.
type hiddenCase struct {
	cfg        Config
	ttftMs     float64
	upperBound bool
}

const hiddenCaseTokens = 22

func (c hiddenCase) String() string { return c.cfg.Engine }

// The rate is the true one on every engine. Only some show when a hidden first token came.
func hiddenCases() (cases []hiddenCase) {
	const pace = 20 * time.Millisecond
	for _, engine := range Engines() {
		c := hiddenCase{cfg: Config{Engine: engine, TTFT: pace, Pace: pace, Hidden: 8}, ttftMs: 20}
		if slices.Contains([]string{"ollama", "strata", "openai"}, engine) {
			c.ttftMs = 180
			c.upperBound = true
		}
		cases = append(cases, c)
	}
	return cases
}

func TestHiddenTokensAreTimed(t *testing.T) {
	t.Parallel()
	for _, c := range hiddenCases() {
		r := measureOnFakeClock(t, c.cfg, chatPath, "hi", hiddenCaseTokens)
		if number(r.TTFTMs) != c.ttftMs || number(r.DecodeTPS) != 50 || r.HasNote(note.TTFTUpperBound) != c.upperBound {
			t.Errorf("%s: TTFT %v, want %v; %v tok/s, want 50; notes %v", c, number(r.TTFTMs), c.ttftMs, number(r.DecodeTPS), r.Notes)
		}
	}
}

// A busy machine delays the engine's steps. So the figures must be those that TestHiddenTokensAreTimed would get,
// had the steps come when they really did.
func TestHiddenTokensThroughTheProxy(t *testing.T) {
	runTogether(t, hiddenCases(), func(t *testing.T, c hiddenCase) {
		replay := playOnFakeClock(t, c.cfg, chatPath, "hi", hiddenCaseTokens)
		judge := func(r *accounting.Record, writes []time.Duration) error {
			if len(writes) != len(replay.writes) {
				return fmt.Errorf("the engine made %d writes, and %d on the fake clock", len(writes), len(replay.writes))
			}
			replay.times = writes
			want := replay.measure(c.cfg, chatPath)
			late := number(r.TTFTMs) - number(want.TTFTMs)
			rateFits := math.Abs(number(r.DecodeTPS)/number(want.DecodeTPS)-1) < 0.16
			// The note follows from the times too: it says whether the first tokens came together.
			if late < -1 || late >= 60 || !rateFits || r.HasNote(note.TTFTUpperBound) != want.HasNote(note.TTFTUpperBound) {
				return fmt.Errorf("%w: TTFT %v, want %v; %v tok/s, want %v; notes %v, want %v", testscript.ErrTime,
					number(r.TTFTMs), number(want.TTFTMs), number(r.DecodeTPS), number(want.DecodeTPS), r.Notes, want.Notes)
			}
			return nil
		}
		measureTimes(t, c.cfg, chatPath, ask(chatPath, "hi", hiddenCaseTokens, true, ""), hiddenCaseTokens, judge)
	})
}
