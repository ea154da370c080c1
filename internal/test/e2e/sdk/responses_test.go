package sdk_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/script"
)

// firstTokenAfter is the scripted TTFT of every turn.
const firstTokenAfter = 60 * time.Millisecond

// responsesMock serves the Responses API over a WebSocket, and over HTTP.
type responsesMock struct {
	noSocket bool
	// output returns the item that answers a thread's turn, which is counted from 1.
	output func(thread string, turn int, request []byte) string

	mu    sync.Mutex
	turns map[string]int // by thread
	plays map[string]*play
}

// play is one response, as the mock has made it.
type play struct {
	thread     string
	turn       int // 0 for a warm-up
	compressed bool
	// The first token was written between these two times after the request had come.
	earliest, latest time.Duration
}

func (p *play) promptTokens() int { return 1000 + 100*p.turn }

func newResponsesRig(t *testing.T, m *responsesMock) *rig {
	m.turns = map[string]int{}
	m.plays = map[string]*play{}
	g := &rig{t: t, mock: httptest.NewTLSServer(m), records: make(chan *accounting.Record, 64)}
	t.Cleanup(g.mock.Close)
	return g
}

func (m *responsesMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path != script.ResponsesPath:
		http.NotFound(w, r)
	case r.Method == http.MethodPost:
		m.serveStream(w, r)
	case m.noSocket:
		w.WriteHeader(http.StatusUpgradeRequired)
	default:
		m.serveSocket(w, r)
	}
}

func (m *responsesMock) serveStream(w http.ResponseWriter, r *http.Request) {
	came := time.Now()
	p := &play{thread: r.Header.Get("Thread-Id"), compressed: r.Header.Get("Content-Encoding") == "zstd"}
	body := must(io.ReadAll(r.Body))
	if p.compressed {
		body = must(must(zstd.NewReader(nil)).DecodeAll(body, nil))
	}
	w.Header().Set("Content-Type", "text/event-stream")
	m.respond(p, body, came, func(event string) {
		fmt.Fprintf(w, "data: %s\n\n", event)
		http.NewResponseController(w).Flush()
	})
}

func (m *responsesMock) serveSocket(w http.ResponseWriter, r *http.Request) {
	socket := must(websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1}))
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1)
	for {
		_, message, err := socket.Reader(r.Context())
		if err != nil {
			return
		}
		came := time.Now()
		p := &play{thread: r.Header.Get("Thread-Id"), compressed: w.Header().Get("Sec-WebSocket-Extensions") != ""}
		body, _ := io.ReadAll(message)
		m.respond(p, body, came, func(event string) { _ = socket.Write(r.Context(), websocket.MessageText, []byte(event)) })
	}
}

func (m *responsesMock) respond(p *play, request []byte, came time.Time, send func(event string)) {
	isWarmUp := bytes.Contains(request, []byte(`"generate":false`))
	m.mu.Lock()
	if !isWarmUp {
		m.turns[p.thread]++
		p.turn = m.turns[p.thread]
	}
	id := fmt.Sprint("resp_", len(m.plays))
	m.plays[id] = p
	m.mu.Unlock()

	send(script.Created(id))
	if isWarmUp {
		send(script.Completed(id, p.promptTokens(), 0))
		return
	}
	item := m.output(p.thread, p.turn, request)
	added := `{"type":"response.output_item.added","item":` + item + `}`
	first := []string{added}
	if strings.Contains(item, `"output_text"`) {
		first = append(first, script.TextDelta("Done."))
	}
	time.Sleep(time.Until(came.Add(firstTokenAfter)))
	earliest := time.Since(came)
	for _, event := range first {
		send(event)
	}
	m.mu.Lock()
	p.earliest, p.latest = earliest, time.Since(came)
	m.mu.Unlock()
	time.Sleep(10 * time.Millisecond)
	send(`{"type":"response.output_item.done","item":` + item + `}`)
	send(script.Completed(id, p.promptTokens(), 10+p.turn))
}

const finalMessage = `{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`

func toolCall(namespace, name string, arguments any) string {
	call := map[string]any{"type": "function_call", "call_id": "call_" + name, "name": name, "arguments": string(must(json.Marshal(arguments)))}
	if namespace != "" {
		call["namespace"] = namespace
	}
	return string(must(json.Marshal(call)))
}

// check holds a record against each play of a client that has ended. It returns a script.ErrTime if only a TTFT is off.
func (m *responsesMock) check(g *rig, want string) (timeErr error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	conversations := map[string]string{} // by thread
	threads := map[string]string{}       // by conversation
	for range m.plays {
		r := g.record()
		p := m.plays[r.ResponseID]
		words := fmt.Sprintf("%s api=responses outcome=ok status=200 -fallback_clock prompt_tokens=%d ", want, p.promptTokens())
		if p.turn == 0 {
			words += "+warm_up turn= ttft_ms= output_tokens=0"
		} else {
			words += fmt.Sprintf("turn=%d output_tokens=%d", p.turn, 10+p.turn)
		}
		if p.turn > 1 {
			words += " changed="
		}
		if err := script.Match(r, words, script.Slack{}); err != nil {
			g.t.Fatal(err)
		}
		same(g.t, "compressed", p.compressed, true)
		if p.turn == 0 {
			continue
		}
		if p.turn == 1 {
			same(g.t, "the thread that had this conversation before", threads[r.Conversation], "")
			conversations[p.thread] = r.Conversation
			threads[r.Conversation] = p.thread
		}
		same(g.t, "conversation", r.Conversation, conversations[p.thread])
		ttft := time.Duration(*r.TTFTMs * float64(time.Millisecond))
		off := max(p.earliest-ttft, ttft-p.latest, 0)
		g.t.Logf("turn %d: TTFT %v, which is %v off", p.turn, ttft, off)
		if off > 5*time.Millisecond {
			timeErr = fmt.Errorf("%w: the TTFT of turn %d is %v off", script.ErrTime, p.turn, off)
		}
	}
	return timeErr
}

func TestOpenAINodeClientOverWebSocket(t *testing.T) {
	const twoTurns = `
		const OpenAI = require("openai");
		const { ResponsesWS } = require("openai/resources/responses/ws");
		const socket = new ResponsesWS(new OpenAI({ apiKey: "made-up", baseURL: process.argv[1] }));
		let turns = 0;
		const ask = (more) => socket.send({ type: "response.create", model: "m", input: "turn " + ++turns, ...more });
		socket.on("response.output_text.delta", (event) => console.log(event.delta));
		socket.on("response.completed", (event) => (turns < 2 ? ask({ previous_response_id: event.response.id }) : socket.close()));
		ask();`
	enginetest.Alone(t)
	err := script.RetryTimes(func() error {
		m := &responsesMock{output: func(string, int, []byte) string { return finalMessage }}
		g := newResponsesRig(t, m)
		g.overrideEndpoint()
		node := enginetest.Node(t, "-e", twoTurns, g.url+"/v1")
		node.Stderr = t.Output()
		same(t, "text", string(must(node.Output())), "Done.\nDone.\n")
		return m.check(g, "transport=websocket request_model=m")
	})
	if err != nil {
		t.Error(err)
	}
}
