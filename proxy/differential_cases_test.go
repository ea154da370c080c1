package proxy

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tokwire/tokwire/internal/test/script"
)

// This file generates the cases of TestDifferential.

const (
	// The small limits. No generated body is near either, so its size alone says whether it is held.
	diffBodyLimit   = 2 << 10
	diffBodiesLimit = 32 << 10
	// diffUnmeasuredLimit is the largest body that the proxy holds on a route that it does not measure.
	diffUnmeasuredLimit = 64 << 10
	// diffHost stands for the engine's address, which is not known until a case is played.
	diffHost = "ENGINE"
	// diffStray would pass for the next response.
	diffStray = "HTTP/1.1 200 Stray\r\nContent-Length: 5\r\n\r\nstray"
)

// diffCase is a proxy's settings, and what is said on each of a client's connections, one after the other.
type diffCase struct {
	path          diffPath
	limits        Limits
	noRetry       bool
	conversations []diffConversation
}

// diffConversation is one connection. Its last exchange is a probe, which shows whether the connection is still of use.
// Only the exchange before that may end the connection.
type diffConversation struct {
	pipelined bool
	exchanges []*diffExchange
}

type diffFraming string

const (
	diffNoBody     diffFraming = "no body"
	diffLength     diffFraming = "length"
	diffChunked    diffFraming = "chunked"
	diffUntilClose diffFraming = "until close"
)

// diffTwist is what befalls an exchange.
type diffTwist string

const (
	diffNoTwist diffTwist = "no twist"
	diffProbe   diffTwist = "probe"

	diffEarlyReadsOn diffTwist = "engine answers early and reads on"
	diffEarlyCloses  diffTwist = "engine answers early and closes"
	diffClosesAfter  diffTwist = "engine closes unannounced"
	diffStrayWith    diffTwist = "stray bytes with the response"
	diffStrayRecord  diffTwist = "stray bytes in a write of their own"
	diffStrayLate    diffTwist = "stray bytes on the idle connection"
	diffCutHead      diffTwist = "engine cuts its head"
	diffCutBody      diffTwist = "engine cuts its body"
	diffCutAnywhere  diffTwist = "engine cuts at any byte"

	diffLeavesInHead     diffTwist = "client leaves in its head"
	diffLeavesInBody     diffTwist = "client leaves in its body"
	diffLeavesInResponse diffTwist = "client leaves in the response"
)

var diffTwists = []diffTwist{
	diffEarlyReadsOn, diffEarlyCloses, diffClosesAfter, diffStrayWith, diffStrayRecord, diffStrayLate,
	diffCutHead, diffCutBody, diffCutAnywhere, diffLeavesInHead, diffLeavesInBody, diffLeavesInResponse,
}

// diffMessage is what requests and responses have in common.
type diffMessage struct {
	http10   bool
	closes   bool // it says that its connection will close
	fields   []string
	framing  diffFraming
	body     string
	trailers []string
}

type diffExchange struct {
	id    int
	seed  uint64 // of the sizes of chunks and writes
	twist diffTwist
	reset bool    // whoever cuts or leaves does so with a reset
	where float64 // how far into its message the twist comes, from 0 to 1

	method, target string
	request        diffMessage
	measured       bool // the route is one that the proxy measures
	streams        bool // the request asks for a stream
	asksUsage      bool
	signed         bool
	expects        bool // Expect: 100-continue
	held           bool // the proxy holds the whole body before it sends any
	blankLine      bool // a needless CRLF follows the request

	interim  []string // the status lines of 1xx responses
	status   string
	response diffMessage
	tokens   int // if not zero, the body is a stream of this many, with the usage that the engine is asked for
	gzip     bool
}

func (x *diffExchange) is(twists ...diffTwist) bool { return slices.Contains(twists, x.twist) }
func (x *diffExchange) early() bool                 { return x.is(diffEarlyReadsOn, diffEarlyCloses) }
func (x *diffExchange) forced() bool                { return x.streams && x.held && !x.signed }

// rewritten reports whether the proxy has forced usage to take out of the response.
func (x *diffExchange) rewritten() bool { return x.forced() && x.tokens > 0 }

func (x *diffExchange) bodiless() bool {
	return x.method == "HEAD" || strings.HasPrefix(x.status, "204") || strings.HasPrefix(x.status, "304")
}

type diffRandom struct{ *rand.Rand }

func diffNewRandom(seed, stream uint64) diffRandom {
	return diffRandom{rand.New(rand.NewPCG(seed, stream))}
}

func (r diffRandom) oneIn(n int) bool          { return r.IntN(n) == 0 }
func (r diffRandom) between(low, high int) int { return low + r.IntN(high-low+1) }

func diffPick[T any](r diffRandom, choices ...T) T { return choices[r.IntN(len(choices))] }

// size is mostly small. The rare huge one is more than the sockets on its way can take.
func (r diffRandom) size() int {
	switch n := r.IntN(500); {
	case n < 280:
		return r.between(1, 1000)
	case n < 440:
		return r.between(3000, 12_000)
	case n < 499:
		return r.between(70_000, 200_000)
	}
	return 5 << 20
}

// text is made of pieces that look like framing, unless it must fit in a JSON string.
func (r diffRandom) text(size int, inJSON bool) string {
	var unit strings.Builder
	for unit.Len() < min(size, 4099) {
		unit.WriteString(strconv.Itoa(r.IntN(1e6)))
		if !inJSON {
			unit.WriteString(diffPick(r, " ", "\r\n", "\r\n0\r\n\r\n", "\n\n", "\x00\xff", "data: "))
		}
	}
	return strings.Repeat(unit.String(), size/unit.Len()+1)[:size]
}

// spell returns a field in one of the spellings that clients and engines use.
func (r diffRandom) spell(field string) string {
	if r.oneIn(3) {
		name, value, _ := strings.Cut(field, ":")
		return strings.ToLower(name) + ":" + value
	}
	return field
}

// some returns each of the fields with a chance of one in four.
func (r diffRandom) some(fields ...string) (chosen []string) {
	for _, field := range fields {
		if r.oneIn(4) {
			chosen = append(chosen, r.spell(field))
		}
	}
	return chosen
}

func diffGenerate(seed uint64, index int) *diffCase {
	r := diffNewRandom(seed, uint64(index))
	c := &diffCase{
		path:    diffPaths()[index%len(diffPaths())],
		limits:  diffPick(r, Limits{}, Limits{Body: diffBodyLimit}, Limits{Bodies: diffBodiesLimit}),
		noRetry: r.oneIn(4),
	}
	id := 0
	for range r.between(1, 3) {
		talk := diffConversation{pipelined: r.oneIn(3)}
		for left := r.between(1, 3); left > 0; left-- {
			talk.exchanges = append(talk.exchanges, r.exchange(id, c.limits, left == 1))
			id++
		}
		talk.exchanges = append(talk.exchanges, diffNewProbe(id))
		id++
		c.conversations = append(c.conversations, talk)
	}
	return c
}

func diffNewProbe(id int) *diffExchange {
	return &diffExchange{
		id: id, twist: diffProbe, method: "GET", target: "/probe", held: true, status: "200 OK",
		request:  diffMessage{framing: diffNoBody, fields: []string{"Host: " + diffHost, "X-Exchange: " + strconv.Itoa(id)}},
		response: diffMessage{framing: diffLength, body: "probe " + strconv.Itoa(id)},
	}
}

func (r diffRandom) exchange(id int, limits Limits, mayEnd bool) *diffExchange {
	x := &diffExchange{id: id, seed: r.Uint64(), twist: diffNoTwist, where: r.Float64()}
	switch {
	case mayEnd && !r.oneIn(4):
		x.twist = diffPick(r, diffTwists...)
	case r.oneIn(6):
		x.twist = diffEarlyReadsOn
	}
	x.reset = x.is(diffCutHead, diffCutBody, diffLeavesInHead, diffLeavesInBody, diffLeavesInResponse) && r.oneIn(2)
	r.requestBody(x)
	x.held = diffHolds(x, limits)
	r.requestHead(x, mayEnd)
	r.responseBody(x)
	r.responseHead(x, mayEnd)
	return x
}

func (r diffRandom) requestBody(x *diffExchange) {
	m := &x.request
	m.framing = diffPick(r, diffLength, diffLength, diffChunked)
	needsBody := x.early() || x.is(diffLeavesInBody)
	x.measured = r.oneIn(2)
	switch {
	case x.measured:
		x.method = "POST"
		x.target = script.ChatPath + diffPick(r, "", "", "?api-version=1")
		// These twists need a response whose bytes do not depend on what is forced.
		x.streams = !x.early() && !x.is(diffCutAnywhere) && !r.oneIn(4)
		x.asksUsage = x.streams && r.oneIn(3)
		m.body = fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":"%s"}],"stream":%t}`, r.text(r.size(), true), x.streams)
		if x.asksUsage {
			m.body = script.With(m.body, diffUsageOption)
		}
	case needsBody || r.oneIn(2):
		x.method = diffPick(r, "POST", "PUT", "PATCH")
		x.target = diffPick(r, "/upload", "/v1/files?purpose=a%20b", "//a/../b")
		if needsBody || !r.oneIn(8) {
			m.body = r.text(r.size(), false)
		}
	default:
		x.method = diffPick(r, "GET", "GET", "DELETE", "OPTIONS", "POST", "HEAD", "HEAD")
		x.target = diffPick(r, "/", "/v1/models", "/a%2Fb?q=%zz&&")
		m.framing = diffNoBody
	}
	if x.method == "HEAD" && x.is(diffCutBody, diffLeavesInResponse) {
		x.method = "GET"
	}
	if m.framing == diffChunked {
		m.trailers = r.some("X-Checksum: 1", "X-Last: a, b")
	}
}

// diffHolds says which bodies the proxy holds, as docs/production.md does.
func diffHolds(x *diffExchange, limits Limits) bool {
	size := len(x.request.body)
	switch {
	case limits.Body > 0 && size > limits.Body, limits.Bodies > 0 && size > limits.Bodies:
		return false
	case x.measured:
		return true
	}
	return x.request.framing != diffChunked && size <= diffUnmeasuredLimit
}

func (r diffRandom) requestHead(x *diffExchange, mayEnd bool) {
	m := &x.request
	// The engine's head depends on these two, and a cut at a given byte needs the same head in both plays.
	m.http10 = m.framing != diffChunked && !x.is(diffCutAnywhere) && r.oneIn(5)
	m.closes = mayEnd && !x.is(diffCutAnywhere) && r.oneIn(5)
	x.signed = r.oneIn(6)
	x.expects = !m.http10 && m.body != "" && r.oneIn(5)
	x.blankLine = x.is(diffNoTwist) && r.oneIn(10)

	m.fields = r.some("Accept: */*", "Accept-Encoding: gzip, br", "Authorization: Bearer k", "X-Twice: 1", "X-Twice: 2",
		"X-Empty: ", "Cookie: a=1; b=2", "User-Agent: a  b", "Keep-Alive: timeout=5", "X-Forwarded-For: 192.0.2.1")
	add := func(field string) { m.fields = append(m.fields, r.spell(field)) }
	add("X-Exchange: " + strconv.Itoa(x.id))
	add("Host: " + diffHost)
	switch {
	case m.closes && (!m.http10 || r.oneIn(2)):
		add("Connection: " + diffPick(r, "close", "Close"))
	case m.closes:
	case m.http10:
		add("Connection: " + diffPick(r, "keep-alive", "Keep-Alive"))
	case r.oneIn(6):
		add("Connection: keep-alive, X-Hop")
		add("X-Hop: 1")
	case r.oneIn(5):
		add("TE: trailers")
	}
	if x.signed {
		add(diffPick(r, "Content-Digest: sha-256=:AAAA:", "X-Amz-Content-Sha256: 00", `Signature-Input: s=("@authority")`))
	}
	if x.expects {
		add("Expect: 100-continue")
	}
	if m.framing != diffNoBody {
		add(diffFramingField(m.framing, len(m.body)))
	}
	r.Shuffle(len(m.fields), func(i, j int) { m.fields[i], m.fields[j] = m.fields[j], m.fields[i] })
}

func (r diffRandom) responseBody(x *diffExchange) {
	needsBody := x.is(diffCutBody, diffLeavesInResponse)
	switch {
	case x.streams && (needsBody || !r.oneIn(8)):
		x.status = "200 OK"
		x.tokens = r.between(1, 40)
		x.response.body = r.text(r.between(1, 200), true)
	case x.streams:
		x.status = "429 Too Many Requests"
		x.response.body = `{"error":{"message":"later"}}`
	case !needsBody && r.oneIn(6):
		x.status = diffPick(r, "204 No Content", "304 Not Modified")
	default:
		x.status = diffPick(r, "200 OK", "200 OK", "200 ", "202 Accepted", "400 Bad Request", "401 Who?", "500 Oops")
		if needsBody || !r.oneIn(10) {
			x.response.body = r.text(r.size(), false)
		}
	}
	if x.early() {
		// A client that is still sending could not take more.
		x.response.body = x.response.body[:min(len(x.response.body), 4000)]
	}
	x.gzip = x.response.body != "" && len(x.response.body) < 20_000 && !x.awaitsDelivery() && r.oneIn(5)
}

// awaitsDelivery reports whether the response breaks off only once the client has all that was sent.
// A reset destroys what is still on its way.
func (x *diffExchange) awaitsDelivery() bool {
	return x.is(diffLeavesInResponse) || x.is(diffCutBody) && (x.reset || x.request.http10)
}

func (r diffRandom) responseHead(x *diffExchange, mayEnd bool) {
	m := &x.response
	mustFrame := !mayEnd || x.is(diffEarlyCloses, diffClosesAfter, diffStrayWith, diffStrayRecord, diffStrayLate)
	m.framing = diffPick(r, diffLength, diffLength, diffChunked, diffChunked, diffUntilClose)
	if mustFrame && (m.framing == diffUntilClose || x.request.http10) {
		m.framing = diffLength
	}
	if !mayEnd && x.request.http10 && x.rewritten() {
		x.tokens = 0 // an HTTP/1.0 client's connection would end with a stream that is rewritten
		x.status = "503 Busy"
	}
	if strings.HasPrefix(x.status, "204") {
		m.framing = diffNoBody
	}
	m.http10 = m.framing != diffChunked && r.oneIn(6)
	m.closes = x.is(diffEarlyCloses) || !mustFrame && r.oneIn(4)
	if m.framing == diffChunked {
		m.trailers = r.some("X-Checksum: 2", "Server-Timing: total;dur=1")
	}
	if r.oneIn(6) {
		x.interim = diffPick(r, []string{"103 Early Hints"}, []string{"102 Processing", "103 Early Hints"}, []string{"100 Continue"})
	}
	m.fields = r.some("Server: engine", "Set-Cookie: a=1", "Set-Cookie: b=2", "X-Empty: ", "Keep-Alive: timeout=5", `ETag: "1"`)
	m.fields = append(m.fields, "X-Exchange: "+strconv.Itoa(x.id))
	if x.tokens > 0 {
		m.fields = append(m.fields, r.spell("Content-Type: text/event-stream"))
	} else {
		m.fields = append(m.fields, r.some("Content-Type: application/json")...)
	}
	if x.gzip {
		m.fields = append(m.fields, r.spell("Content-Encoding: gzip"))
	}
}

func diffFramingField(framing diffFraming, size int) string {
	if framing == diffChunked {
		return "Transfer-Encoding: chunked"
	}
	return "Content-Length: " + strconv.Itoa(size)
}

func diffHead(line string, fields []string) string {
	return strings.Join(slices.Concat([]string{line}, fields, []string{"\r\n"}), "\r\n")
}

func diffVersion(http10 bool) string {
	if http10 {
		return "HTTP/1.0"
	}
	return "HTTP/1.1"
}

// split cuts text into pieces of odd sizes, some of them single bytes.
func (r diffRandom) split(text string) (pieces []string) {
	largest := diffPick(r, len(text), len(text), len(text)/3, len(text)/10)
	for text != "" {
		n := min(len(text), 1+r.IntN(diffPick(r, 3, largest+1, 2*largest+1)))
		pieces = append(pieces, text[:n])
		text = text[n:]
	}
	return pieces
}

// chunks frames a body, without the last chunk.
func (r diffRandom) chunks(body string) string {
	var framed strings.Builder
	for _, piece := range r.split(body) {
		fmt.Fprintf(&framed, diffPick(r, "%x", "%x", "%X", "00%x", "%x;a=1", `%x;a="b c";d`)+"\r\n%s\r\n", len(piece), piece)
	}
	return framed.String()
}

func (r diffRandom) lastChunk(trailers []string) string {
	return diffHead(diffPick(r, "0", "0", "000", "0;last"), trailers)
}

// requestBytes returns the head and the framed body. A client that speaks to a forward proxy gives an origin.
func (x *diffExchange) requestBytes(host, origin string) (head, body string) {
	m := &x.request
	head = diffHead(x.method+" "+origin+x.target+" "+diffVersion(m.http10), m.fields)
	body = m.body
	if m.framing == diffChunked {
		r := diffNewRandom(x.seed, 0)
		body = r.chunks(body) + r.lastChunk(m.trailers)
	}
	return strings.Replace(head, diffHost, host, 1), body
}

// pauseAt is how much of a framed body the client sends before it leaves, or waits for an early answer.
func (x *diffExchange) pauseAt(framed string) int {
	// The proxy may hold the start of a body before it finds that too large, so some pauses must come late.
	const lastPart = 500
	span := min(len(framed), lastPart)
	if !x.measured && x.request.framing == diffChunked {
		span = len(framed)
	}
	return len(framed) - 1 - int(x.where*float64(span))
}

const diffUsageOption = `"stream_options":{"include_usage":true}`

// content returns the body that the engine gives a request with this body, and the part that is sent before a cut.
func (x *diffExchange) content(requestBody string) (whole, beforeCut string) {
	if x.tokens == 0 {
		whole = x.response.body
		return whole, whole[:int(x.where*float64(len(whole)))]
	}
	_, options, _ := strings.Cut(requestBody[max(0, len(requestBody)-200):], `"stream_options"`)
	token := script.T(x.response.body)
	var stream strings.Builder
	for i := range x.tokens {
		if i == int(x.where*float64(x.tokens)) {
			beforeCut = stream.String()
		}
		event := token
		if strings.Contains(options, `"continuous_usage_stats":true`) {
			event = script.Count(token, 7, i+1)
		}
		stream.WriteString("data: " + event + "\n\n")
	}
	if !x.awaitsDelivery() {
		beforeCut += ("data: " + token)[:x.seed%uint64(len(token))] // part of an event, short of its usage
	}
	stream.WriteString(script.Of(script.Fin).String())
	if strings.Contains(options, `"include_usage":true`) {
		stream.WriteString(script.Of(script.U(7, x.tokens)).String())
	}
	return stream.String() + script.Of(script.Done).String(), beforeCut
}

// diffGzip compresses text. Unless it is whole, all of it can be read but the end is missing.
func diffGzip(text string, whole bool) string {
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, gzip.HuffmanOnly))
	_, _ = w.Write([]byte(text))
	_ = w.Flush()
	if whole {
		_ = w.Close()
	}
	return packed.String()
}

// responseBytes returns all that the engine sends in answer to a request, and whether it then closes its connection.
// Like a real server, it follows the request's version and its Connection header.
func (x *diffExchange) responseBytes(request *diffView) (sent string, closes bool) {
	r := diffNewRandom(x.seed, 1)
	m := x.response
	toHTTP10 := strings.HasSuffix(request.line, "HTTP/1.0")
	if toHTTP10 && m.framing == diffChunked {
		m.framing = diffUntilClose
	}
	asked := strings.ToLower(request.get("connection"))
	closes = m.closes || asked == "close" || toHTTP10 && asked != "keep-alive" || m.framing == diffUntilClose && !x.bodiless()

	whole, beforeCut := x.content(request.body)
	if x.gzip {
		whole = diffGzip(whole, true)
		beforeCut = diffGzip(beforeCut, false)
	}
	fields := slices.Clone(m.fields)
	if closes {
		fields = append(fields, "Connection: close")
	} else if toHTTP10 || m.http10 {
		fields = append(fields, "Connection: keep-alive")
	}
	if m.framing == diffLength || m.framing == diffChunked {
		fields = slices.Insert(fields, int(x.seed%uint64(len(m.fields)+1)), r.spell(diffFramingField(m.framing, len(whole))))
	}
	if !toHTTP10 {
		for _, status := range x.interim {
			sent += diffHead("HTTP/1.1 "+status, []string{"Link: </a>"})
		}
	}
	head := diffHead(diffVersion(m.http10)+" "+x.status, fields)
	breaksOff := x.is(diffCutBody, diffLeavesInResponse)
	switch {
	case x.is(diffCutHead):
		return head[:max(0, int(x.where*30)-15)], true
	case x.bodiless():
		sent += head
	case breaksOff && m.framing == diffChunked:
		sent += head + r.chunks(beforeCut)
	case breaksOff:
		sent += head + beforeCut
	case m.framing == diffChunked:
		sent += head + r.chunks(whole) + r.lastChunk(m.trailers)
	default:
		sent += head + whole
	}
	return sent, closes
}

// kinds names what the exchange covers.
func (x *diffExchange) kinds() []string {
	kinds := []string{string(x.twist), "request: " + string(x.request.framing), "response: " + string(x.response.framing)}
	for kind, applies := range x.traits() {
		if applies {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (x *diffExchange) traits() map[string]bool {
	return map[string]bool{
		"held":                      x.held && x.request.body != "",
		"not held, measured":        !x.held && x.measured,
		"not held, unmeasured":      !x.held && !x.measured,
		"early answer, held":        x.early() && x.held,
		"early answer, not held":    x.early() && !x.held,
		"forced":                    x.rewritten() && !x.asksUsage,
		"forced, with usage asked":  x.rewritten() && x.asksUsage,
		"forced and chunked":        x.rewritten() && x.request.framing == diffChunked,
		"forced and cut":            x.rewritten() && x.is(diffCutBody),
		"forced, with gzip":         x.rewritten() && x.gzip,
		"gzip that passes":          !x.rewritten() && x.gzip,
		"signed stream":             x.signed && x.streams,
		"Expect":                    x.expects,
		"1xx":                       len(x.interim) > 0,
		"HEAD":                      x.method == "HEAD",
		"204":                       strings.HasPrefix(x.status, "204"),
		"304":                       strings.HasPrefix(x.status, "304"),
		"HTTP/1.0 client":           x.request.http10 && x.request.closes,
		"HTTP/1.0 client, kept":     x.request.http10 && !x.request.closes,
		"HTTP/1.0 engine":           x.response.http10,
		"request trailers":          len(x.request.trailers) > 0,
		"response trailers":         len(x.response.trailers) > 0,
		"reset":                     x.reset,
		"blank line after request":  x.blankLine,
		"engine announces closing":  x.response.closes,
		"HTTP/1.0 client, body cut": x.request.http10 && x.is(diffCutBody),
	}
}

func (x *diffExchange) String() string {
	short := *x
	short.request.body = diffAbridge(x.request.body)
	short.response.body = diffAbridge(x.response.body)
	return fmt.Sprintf("%+v", short)
}

func diffAbridge(text string) string {
	const kept = 100
	if len(text) <= 2*kept {
		return strconv.Quote(text)
	}
	return fmt.Sprintf("%q...%q (%d bytes)", text[:kept], text[len(text)-kept:], len(text))
}
