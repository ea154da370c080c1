package proxy

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
)

// This file is the differential test and the chaos test of HTTP/2 and of WebSockets. A case is made from its number,
// by the client and by the engine alike.

func TestDifferentialOnOtherTransports(t *testing.T) {
	for i, path := range diffPaths() {
		run := startTransports(t, path)
		for n := range *diffCases / 3 / len(diffPaths()) {
			run.play(i<<20 + n)
		}
	}
}

func TestChaosOnOtherTransports(t *testing.T) {
	_ = listen().Close() // the runtime's poller takes its descriptors at the first socket
	before := chaosResourcesNow()
	t.Run("serving", func(t *testing.T) {
		var workers sync.WaitGroup
		var runs []*transportsRun
		for i, path := range []diffPath{{}, {portable: true, clientTLS: true}, {forward: true, tunnel: true, clientTLS: true, engineTLS: true}} {
			run := startTransports(t, path)
			runs = append(runs, run)
			for worker := range chaosWorkers {
				workers.Go(func() {
					for n := worker; n < *chaosRequests/30 && !t.Failed(); n += chaosWorkers {
						run.play(int(*chaosSeed)<<28 + i<<24 + n)
					}
				})
			}
		}
		workers.Wait()
		for _, run := range runs {
			eventually(t, "the budgets", run.budgetsAreWhole)
		}
	})
	chaosSettle(t, "after shutdown", before, func() bool { return true })
}

// transportsRun is one path's engine and proxy. All its streams of HTTP/2 share a connection.
type transportsRun struct {
	*rig
	path          diffPath
	direct, http2 *http.Client
	pending       sync.Map // of ids, to a channel that takes one record
	seen          sync.Map // of ids, to what the engine got
}

func startTransports(t *testing.T, path diffPath) *transportsRun {
	run := &transportsRun{path: path}
	ln := listen()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel) // after the proxy's own
	t.Cleanup(serveEngine(diffListener{ln, path.engineTLS}, run.answer))
	run.rig = newRig(t, path.configure(Config{Engine: "generic", Limits: Limits{Body: 256 << 10}}))
	run.engine = ln.Addr().String()
	run.addr = must(path.serve(run.proxy, run.engine))
	run.http2 = http2Client(t, func() (net.Conn, error) {
		conn, err := path.dialHTTP2(run.addr, run.engine)
		if err == nil {
			err = conn.SetDeadline(time.Time{})
		}
		return conn, err
	})
	dial := func(context.Context, string, string) (net.Conn, error) {
		return diffPath{clientTLS: path.engineTLS}.dial(run.engine, "")
	}
	run.direct = &http.Client{Transport: &http.Transport{DialContext: dial, DisableCompression: true, DisableKeepAlives: true}}
	go run.takeRecords(ctx)
	return run
}

func (run *transportsRun) takeRecords(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-run.records:
			if waiter, ok := run.pending.LoadAndDelete(r.ID); ok {
				waiter.(chan *accounting.Record) <- r
			} else {
				run.t.Errorf("a record too many: %+v\n%s", r, run.log)
			}
		}
	}
}

// expectRecord returns a function that waits for a record, and checks it.
func (run *transportsRun) expectRecord(id, want string) (check func()) {
	waiter := make(chan *accounting.Record, 1)
	run.pending.Store(id, waiter)
	return func() {
		select {
		case r := <-waiter:
			if err := Match(r, want, Slack{}); err != nil {
				run.t.Errorf("%+v: %v", run.path, err)
			}
		case <-time.After(patience):
			run.t.Errorf("%+v: %s has no record", run.path, id)
		}
	}
}

func (run *transportsRun) play(n int) {
	run.playSocket(n)
	if run.path.tunnel || !run.path.forward { // a plain proxy request is HTTP/1's
		run.playStream(n)
	}
}

func (run *transportsRun) answer(e *call) {
	n, _ := strconv.Atoi(e.Header.Get("X-Case"))
	if e.Header.Get("Upgrade") != "" {
		run.answerSocket(e, newSocketCase(n))
	} else {
		run.answerStream(e, newStreamCase(n))
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// streamCase is one request over HTTP/2.
type streamCase struct {
	id, method, path, body string
	unsized                bool // the request states no length, and has a trailer
	fate                   string
	response               string // its body
}

func newStreamCase(n int) *streamCase {
	random := rand.New(rand.NewPCG(*diffSeed, uint64(n)))
	c := &streamCase{id: fmt.Sprint("stream", n), method: "POST", path: pick(random, chat, chat, "/other/a%2Fb?c=%20&d")}
	c.body = With(strings.Replace(plain, `"m"`, `"`+c.id+`"`, 1), `"pad":"`+strings.Repeat(".", pick(random, 0, 0, 40<<10, 300<<10))+`"`)
	c.unsized = random.IntN(3) == 0
	c.fate = pick(random, "stream", "stream", "sized", "until close", "interim", "no content", "error", "refusal", "cut", "reset")
	if c.path != chat && random.IntN(2) == 0 {
		c.method = pick(random, "GET", "HEAD", "DELETE")
		c.body = ""
		c.unsized = false
		c.fate = "sized"
	}
	c.response = Of(T(c.id), T(strings.Repeat("a", pick(random, 1, 100<<10)))).String()
	if c.fate != "cut" && c.fate != "reset" {
		c.response += Of(Fin, Done).String()
	}
	return c
}

func (run *transportsRun) answerStream(e *call, c *streamCase) {
	body := strings.Replace(strings.Replace(e.text(), ","+BothOptions, "", 1), `,"stream_options":{"include_usage":true}`, "", 1)
	run.seen.Store(c.id, fmt.Sprint(e.Method, e.RequestURI, e.Host, e.Header["X-Twice"], e.Header["Cookie"], e.Trailer, body))
	const fields = sse + "\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nX-Empty:"
	switch {
	case c.fate == "refusal" && body != e.text():
		e.reply(400, chaosRefusal)
	case c.fate == "error":
		e.reply(503, c.id)
	case c.fate == "no content":
		e.raw("HTTP/1.1 204 X\r\n\r\n")
	case c.method == "HEAD":
		e.raw("HTTP/1.1 200 X\r\nContent-Length: 7\r\n\r\n")
	case c.fate == "sized":
		e.reply(200, c.response, fields)
	case c.fate == "until close":
		e.raw("HTTP/1.1 200 X\r\n" + fields + "\r\n\r\n" + c.response)
		e.hangUp()
	case c.fate == "cut", c.fate == "reset":
		e.head(fields)
		e.send(Raw(c.response))
		if c.fate == "reset" {
			e.closed()
		}
		e.hangUp()
	default:
		if c.fate == "interim" {
			e.raw("HTTP/1.1 103 X\r\nLink: early\r\n\r\n")
		}
		e.head(fields)
		e.send(Raw(c.response[:20]), Raw(c.response[20:]))
		e.raw("0\r\nX-Sum: 1\r\n\r\n")
	}
}

// send returns what the client and the engine have seen.
func (c *streamCase) send(run *transportsRun, client *http.Client) string {
	req := run.request(c.method, c.path, strings.NewReader(c.body),
		"X-Case: "+strings.TrimPrefix(c.id, "stream"), "X-Request-Id: "+c.id, "X-Twice: a", "X-Twice: b", "Cookie: a=1; b=2")
	if c.unsized {
		req.ContentLength = -1
		req.Trailer = http.Header{"X-Sum": {"2"}}
	}
	resp, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	var source io.Reader = resp.Body
	if c.fate == "reset" {
		source = io.LimitReader(source, int64(len(c.response)))
	}
	body, err := io.ReadAll(source)
	if c.path == chat {
		resp.Header.Del("Content-Length") // forcing may change it
	}
	seen, _ := run.seen.LoadAndDelete(c.id)
	return fmt.Sprint(resp.StatusCode, resp.Header, resp.Trailer, err == nil, len(body), seen, string(body))
}

func (run *transportsRun) playStream(n int) {
	c := newStreamCase(n)
	if c.path == chat {
		outcome := map[string]string{"error": "http_error", "cut": "truncated", "reset": "cancelled"}[c.fate]
		if outcome == "" {
			outcome = "ok"
		}
		defer run.expectRecord(c.id, "transport=http2 outcome="+outcome)()
	}
	what := fmt.Sprintf("%+v: %s, %s", run.path, c.id, c.fate)
	same(run.t, what, c.send(run, run.http2), c.send(run, run.direct))
}

// socketCase is one WebSocket. In each round the client opens a turn in each lane, and the engine mixes their events.
type socketCase struct {
	random     *rand.Rand
	extensions string
	up, down   []string          // the bytes of each round
	records    map[string]string // by id
	ending     string
}

func newSocketCase(n int) *socketCase {
	random := rand.New(rand.NewPCG(*diffSeed, uint64(n)))
	c := &socketCase{random: random, extensions: pick(random, "", "permessage-deflate"), records: map[string]string{}}
	c.ending = pick(random, "", "", "client closes", "client resets", "engine closes", "engine resets")
	frameUp, frameDown := c.framer(true), c.framer(false)
	rounds, lanes := 1+random.IntN(3), 1+random.IntN(3)
	for round := range rounds {
		var up, down string
		events := make([][]string, lanes)
		for lane := range lanes {
			id := func(round int) string { return fmt.Sprintf("socket%d-%d-%d", n, lane, round) }
			inLane := func(message string) string { return With(message, fmt.Sprintf(`"stream_id":"%d"`, lane)) }
			create := Create(id(round) + strings.Repeat(".", pick(random, 0, 200, 70<<10)))
			if round > 0 {
				create = With(create, `"previous_response_id":"`+id(round-1)+`"`)
			}
			up += frameUp(inLane(create))
			events[lane] = []string{inLane(Created(id(round))), inLane(TextDelta(strings.Repeat("a", pick(random, 1, 20<<10))))}
			want := fmt.Sprintf("transport=websocket turn=%d ", round+1)
			switch {
			case round < rounds-1 || c.ending == "":
				events[lane] = append(events[lane], inLane(Completed(id(round), 10+round, 1+lane)))
				want += fmt.Sprintf("outcome=ok prompt_tokens=%d output_tokens=%d", 10+round, 1+lane)
			case strings.HasPrefix(c.ending, "client"):
				want += "outcome=cancelled +partial"
			default:
				want += "outcome=truncated +partial"
			}
			c.records[id(round)] = want
		}
		for len(events) > 0 {
			lane := random.IntN(len(events))
			down += frameDown(events[lane][0])
			events[lane] = events[lane][1:]
			events = slices.DeleteFunc(events, func(left []string) bool { return len(left) == 0 })
		}
		c.up = append(c.up, up)
		c.down = append(c.down, down)
	}
	return c
}

// framer returns a function that may compress a message, cut it into fragments, and put pings among those.
func (c *socketCase) framer(masked bool) func(string) string {
	deflater := sync.OnceValue(newDeflater)
	return func(message string) (frames string) {
		first := byte(TextFrame)
		if c.extensions != "" && c.random.IntN(4) > 0 {
			message = deflater()(message)
			first |= Deflated
		}
		for c.random.IntN(3) == 0 {
			cut := c.random.IntN(len(message) + 1)
			frames += SocketFrame(first, message[:cut], masked) + SocketFrame(Final|PingFrame, "ping", masked)
			message = message[cut:]
			first = Continuation
		}
		return frames + SocketFrame(Final|first, message, masked)
	}
}

// write cuts frames anywhere.
func (c *socketCase) write(w io.Writer, frames string) {
	for len(frames) > 0 {
		n := min(pick(c.random, 1, 3, 100, 1<<20), len(frames))
		io.WriteString(w, frames[:n])
		frames = frames[n:]
	}
}

func (run *transportsRun) receive(from io.Reader, want string) {
	got := make([]byte, len(want))
	n, _ := io.ReadFull(from, got)
	same(run.t, fmt.Sprintf("%+v: frames", run.path), string(got[:n]), want)
}

func (run *transportsRun) answerSocket(e *call, c *socketCase) {
	defer e.hangUp()
	e.raw(socketHead(c.extensions))
	for round := range c.up {
		run.receive(e.reader, c.up[round])
		c.write(e.Conn, c.down[round])
	}
	switch c.ending {
	case "engine resets":
		run.receive(e.reader, SocketFrame(Final|PingFrame, "", true)) // the client has all, so a reset destroys nothing
		e.Conn.(*diffConn).reset()
		return
	case "engine closes":
		e.raw(SocketFrame(Final|CloseFrame, "", false))
	case "client closes":
		run.receive(e.reader, SocketFrame(Final|CloseFrame, "", true))
		return
	}
	rest, _ := io.ReadAll(e.reader)
	same(run.t, "the client's last bytes", string(rest), "")
}

func (run *transportsRun) playSocket(n int) {
	c := newSocketCase(n)
	for id, want := range c.records {
		defer run.expectRecord(id, want)()
	}
	conn := must(run.path.dial(run.addr, run.engine))
	defer conn.reset()
	target := ResponsesPath
	if run.path.forward && !run.path.tunnel {
		target = "http://" + run.engine + target
	}
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nX-Case: %d\r\n\r\n", target, run.engine, n)
	run.receive(conn, "HTTP/1.1 101 Switching Protocols\r\nSec-WebSocket-Extensions: "+c.extensions+"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	for round := range c.up {
		c.write(conn, c.up[round])
		run.receive(conn, c.down[round])
	}
	switch c.ending {
	case "client resets":
		return
	case "engine resets":
		conn.send(SocketFrame(Final|PingFrame, "", true))
	case "client closes":
		conn.send(SocketFrame(Final|CloseFrame, "", true))
	case "engine closes":
		run.receive(conn, SocketFrame(Final|CloseFrame, "", false))
		conn.closeWrite()
	default:
		conn.closeWrite()
	}
	rest, _ := io.ReadAll(conn)
	same(run.t, "the engine's last bytes", string(rest), "")
}
