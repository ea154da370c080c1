package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// This file plays a case of TestDifferential. It has a parser of its own, so that it shares no mistake with the proxy.

// diffEnding is how a message ended for its reader.
type diffEnding string

const (
	diffAbsent    diffEnding = "no head came"
	diffComplete  diffEnding = "complete"
	diffCut       diffEnding = "cut by a close"
	diffReset     diffEnding = "cut by a reset"
	diffAbandoned diffEnding = "not read to its end"
	diffHung      diffEnding = "still waiting"
	diffMalformed diffEnding = "malformed"
)

var errDiffMalformed = errors.New("the message is malformed")

func diffEndingOf(err error) diffEnding {
	switch {
	case err == nil:
		return diffComplete
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return diffCut
	case errors.Is(err, os.ErrDeadlineExceeded):
		return diffHung
	case errors.Is(err, net.ErrClosed):
		return diffAbandoned
	case errors.Is(err, errDiffMalformed):
		return diffMalformed
	}
	return diffReset
}

// diffView is a message as its reader saw it.
type diffView struct {
	interim  []string // whole heads
	line     string
	fields   []string
	body     string
	trailers []string
	ending   diffEnding
}

func diffIsField(field, name string) bool {
	return len(field) > len(name) && strings.EqualFold(field[:len(name)+1], name+":")
}

func (v *diffView) index(name string) int {
	return slices.IndexFunc(v.fields, func(field string) bool { return diffIsField(field, name) })
}

func (v *diffView) get(name string) string {
	if i := v.index(name); i >= 0 {
		return strings.TrimSpace(v.fields[i][len(name)+1:])
	}
	return ""
}

func (v *diffView) status() int {
	_, rest, _ := strings.Cut(v.line, " ")
	code, _, _ := strings.Cut(rest, " ")
	status, _ := strconv.Atoi(code)
	return status
}

func (v *diffView) String() string {
	return fmt.Sprintf("%q %q %q body %s trailers %q: %s", v.interim, v.line, v.fields, diffAbridge(v.body), v.trailers, v.ending)
}

func diffReadLine(r *bufio.Reader) (string, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return "", err
	}
	line, ok := strings.CutSuffix(line, "\r\n")
	if !ok {
		return "", errDiffMalformed
	}
	return line, nil
}

func diffReadFields(r *bufio.Reader) (fields []string, err error) {
	for {
		line, err := diffReadLine(r)
		if err != nil {
			return nil, err
		}
		if line == "" {
			return fields, nil
		}
		fields = append(fields, line)
	}
}

// diffReadHead returns a view that has no ending yet, unless no head came.
func diffReadHead(r *bufio.Reader) *diffView {
	v := new(diffView)
	var err error
	for v.line == "" && err == nil {
		v.line, err = diffReadLine(r)
	}
	if err == nil {
		v.fields, err = diffReadFields(r)
	}
	switch ending := diffEndingOf(err); ending {
	case diffComplete:
		return v
	case diffHung, diffMalformed:
		return &diffView{ending: ending}
	}
	return &diffView{ending: diffAbsent}
}

// diffSink gathers a body, and tells its size from the start.
type diffSink struct {
	body     []byte
	progress func(size int)
}

func (s *diffSink) Write(p []byte) (int, error) {
	s.body = append(s.body, p...)
	s.progress(len(s.body))
	return len(p), nil
}

// readBody completes the view. untilClose says what a head without framing means.
func (v *diffView) readBody(r *bufio.Reader, untilClose bool, progress func(size int)) {
	sink := &diffSink{progress: progress}
	progress(0)
	var err error
	switch length := v.get("content-length"); {
	case v.get("transfer-encoding") == "chunked":
		v.trailers, err = diffReadChunks(r, sink)
	case length != "":
		err = diffCopy(sink, r, must(strconv.Atoi(length)))
	case untilClose:
		_, err = io.Copy(sink, struct{ io.Reader }{r})
	}
	v.body = string(sink.body)
	v.ending = diffEndingOf(err)
}

func diffCopy(sink *diffSink, r *bufio.Reader, size int) error {
	for size > 0 {
		if _, err := r.Peek(1); err != nil {
			return err
		}
		data, _ := r.Peek(min(size, r.Buffered()))
		_, _ = sink.Write(data)
		_, _ = r.Discard(len(data))
		size -= len(data)
	}
	return nil
}

func diffReadChunks(r *bufio.Reader, sink *diffSink) (trailers []string, err error) {
	for {
		line, err := diffReadLine(r)
		if err != nil {
			return nil, err
		}
		digits, _, _ := strings.Cut(line, ";")
		size, err := strconv.ParseUint(digits, 16, 31)
		if err != nil {
			return nil, errDiffMalformed
		}
		if size == 0 {
			return diffReadFields(r)
		}
		if err := diffCopy(sink, r, int(size)); err != nil {
			return nil, err
		}
		line, err = diffReadLine(r)
		if err != nil {
			return nil, err
		}
		if line != "" {
			return nil, errDiffMalformed
		}
	}
}

// diffEvent is something that one side waits for the other to have done.
type diffEvent struct {
	context.Context
	fire context.CancelFunc
}

// diffTurn is one exchange in one play.
type diffTurn struct {
	*diffExchange
	previous *diffTurn // on the same connection

	continued diffEvent // the client has a 100
	uploaded  diffEvent // the engine has all that the client sends before it leaves
	delivered diffEvent // the client has all that the engine sends before it breaks off
	answered  diffEvent // the client has read what it will of the response
	served    diffEvent // the engine has done its part

	clientSaw *diffView
	engineSaw []*diffView // one for each time that the request came
	// leftOpen is set if the engine's connection stayed open after the client had left.
	leftOpen bool
}

// diffPlay plays a case once, directly or through a proxy.
type diffPlay struct {
	ctx     context.Context // ends when the play has taken too long
	path    diffPath
	direct  bool
	address string // where the client connects
	engine  string
	turns   []*diffTurn // by id

	mu    sync.Mutex
	conns []*diffConn // the engine's
}

func (p *diffPlay) newEvent() diffEvent {
	ctx, fire := context.WithCancel(p.ctx)
	return diffEvent{ctx, fire}
}

// diffPlayCase returns what each side saw of each exchange.
func diffPlayCase(c *diffCase, direct bool) (*diffPlay, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	p := &diffPlay{ctx: ctx, path: c.path, direct: direct}
	var talks [][]*diffTurn
	for _, talk := range c.conversations {
		var previous *diffTurn
		for _, x := range talk.exchanges {
			previous = &diffTurn{
				diffExchange: x, previous: previous, clientSaw: &diffView{ending: diffAbsent},
				continued: p.newEvent(), uploaded: p.newEvent(), delivered: p.newEvent(), answered: p.newEvent(), served: p.newEvent(),
			}
			p.turns = append(p.turns, previous)
		}
		talks = append(talks, p.turns[len(p.turns)-len(talk.exchanges):])
	}

	stop, err := p.start(c)
	for i := 0; i < len(talks) && err == nil; i++ {
		err = p.converse(talks[i], c.conversations[i].pipelined)
	}
	err = errors.Join(err, ctx.Err())
	cancel()
	stop()
	return p, err
}

// start starts the engine, and the proxy if there is to be one.
func (p *diffPlay) start(c *diffCase) (stop func(), err error) {
	ln := diffListener{listen(), c.path.engineTLS}
	p.engine = ln.Addr().String()
	var accepting, serving sync.WaitGroup
	accepting.Go(func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			p.conns = append(p.conns, conn.(*diffConn))
			serving.Go(func() { p.serveConn(conn.(*diffConn)) })
		}
	})
	stopEngine := func() {
		_ = ln.Close()
		accepting.Wait()
		for _, conn := range p.conns {
			conn.reset()
		}
		serving.Wait()
	}
	if p.direct {
		p.path = diffPath{clientTLS: c.path.engineTLS}
		p.address = p.engine
		return stopEngine, nil
	}
	proxy := must(New(c.path.configure(Config{Engine: alwaysForced, Limits: c.limits, NoRetry: c.noRetry})))
	p.address, err = c.path.serve(proxy, p.engine)
	return func() {
		stopEngine()
		_ = proxy.Shutdown(p.ctx)
	}, err
}

// converse plays the client on one connection.
func (p *diffPlay) converse(turns []*diffTurn, pipelined bool) error {
	conn, err := p.path.dial(p.address, p.engine)
	if err != nil {
		return err
	}
	var writing sync.WaitGroup
	writing.Go(func() {
		for _, turn := range turns {
			p.awaitTurn(turn, pipelined)
			p.sendRequest(conn, turn)
		}
	})
	reader := bufio.NewReader(conn)
	for _, turn := range turns {
		p.readResponse(conn, reader, turn)
		turn.answered.fire()
	}
	writing.Wait()
	for _, turn := range turns {
		p.awaitEngine(turn)
	}
	conn.reset()
	return nil
}

// awaitTurn waits until a request may be sent.
func (p *diffPlay) awaitTurn(turn *diffTurn, pipelined bool) {
	previous := turn.previous
	switch {
	case previous == nil:
	case pipelined && previous.is(diffNoTwist) && !turn.is(diffLeavesInHead, diffLeavesInBody):
	default:
		<-previous.answered.Done()
		p.awaitEngine(previous)
	}
}

// awaitEngine waits for the engine to be done with an exchange, if that reaches it.
func (p *diffPlay) awaitEngine(turn *diffTurn) {
	if !turn.is(diffProbe) && p.reachesEngine(turn) {
		<-turn.served.Done()
	}
}

func (p *diffPlay) reachesEngine(turn *diffTurn) bool {
	if turn.is(diffLeavesInBody) {
		return !p.holds(turn)
	}
	return !turn.is(diffLeavesInHead)
}

func (p *diffPlay) holds(turn *diffTurn) bool { return turn.held && !p.direct }

func (p *diffPlay) sendRequest(conn *diffConn, turn *diffTurn) {
	origin := ""
	if p.path.forward && !p.path.tunnel {
		origin = "http://" + p.engine
	}
	head, body := turn.requestBytes(p.engine, origin)
	r := diffNewRandom(turn.seed, 2)
	if turn.is(diffLeavesInHead) {
		conn.send(head[:int(turn.where*float64(len(head)))])
		turn.leave(conn)
		return
	}
	if turn.expects {
		conn.send(r.split(head)...)
		<-turn.continued.Done()
		head = ""
	}
	pause := turn.pauseAt(body)
	switch {
	case turn.is(diffLeavesInBody):
		conn.send(r.split(head + body[:pause])...)
		if p.reachesEngine(turn) {
			<-turn.uploaded.Done()
		}
		turn.leave(conn)
	case turn.early() && !p.holds(turn):
		conn.send(r.split(head + body[:pause])...)
		<-turn.answered.Done()
		conn.send(body[pause:])
	case turn.blankLine:
		conn.send(r.split(head + body + "\r\n")...)
	default:
		conn.send(r.split(head + body)...)
	}
}

func (turn *diffTurn) leave(conn *diffConn) {
	if turn.reset {
		conn.reset()
	} else {
		_ = conn.socket.Close() // without TLS's goodbye, since an answer to that could still be read
	}
}

func (p *diffPlay) readResponse(conn *diffConn, reader *bufio.Reader, turn *diffTurn) {
	defer turn.continued.fire()
	var interim []string
	v := diffReadHead(reader)
	for ; v.status()/100 == 1; v = diffReadHead(reader) {
		interim = append(interim, diffHead(v.line, v.fields))
		turn.continued.fire()
	}
	v.interim = interim
	turn.clientSaw = v
	switch {
	case v.ending != "":
		return
	case turn.method == "HEAD", v.status() == http.StatusNoContent, v.status() == http.StatusNotModified:
		v.ending = diffComplete
		return
	}
	_, beforeCut := turn.content(turn.request.body)
	v.readBody(reader, true, func(size int) {
		if size != len(beforeCut) {
			return
		}
		turn.delivered.fire()
		if turn.is(diffLeavesInResponse) {
			turn.leave(conn)
		}
	})
}

// serveConn plays the engine on one connection.
func (p *diffPlay) serveConn(conn *diffConn) {
	defer conn.reset()
	_ = conn.SetDeadline(time.Now().Add(patience))
	reader := bufio.NewReader(conn)
	for open := true; open; {
		v := diffReadHead(reader)
		id, err := strconv.Atoi(v.get("x-exchange"))
		if err != nil {
			break
		}
		turn := p.turns[id]
		p.mu.Lock()
		turn.engineSaw = append(turn.engineSaw, v)
		p.mu.Unlock()
		open = p.serveRequest(conn, reader, turn, v)
		turn.served.fire()
	}
	// A close on unread bytes would be a reset.
	_, _ = io.Copy(io.Discard, reader)
}

// serveRequest reports whether the engine will take another request on the connection.
func (p *diffPlay) serveRequest(conn *diffConn, reader *bufio.Reader, turn *diffTurn, v *diffView) (open bool) {
	if v.get("expect") != "" {
		conn.send("HTTP/1.1 100 Continue\r\n\r\n")
	}
	if !turn.early() {
		turn.readRequestBody(reader, v)
		if v.ending != diffComplete {
			return false
		}
	}
	sent, closes := turn.responseBytes(v)
	if turn.is(diffCutAnywhere) {
		sent = sent[:turn.cutAt(sent)]
	}
	if turn.tokens > 0 {
		sent = conn.sendPacedStart(sent)
	}
	switch turn.twist {
	case diffStrayWith:
		turn.sendWithTail(conn, sent, func(tail string) { conn.sendTogether(tail + diffStray) })
	case diffStrayRecord:
		turn.sendWithTail(conn, sent, func(tail string) { conn.sendTogether(tail, diffStray) })
	default:
		conn.send(diffNewRandom(turn.seed, 3).split(sent)...)
	}

	switch turn.twist {
	case diffStrayLate:
		<-turn.answered.Done()
		conn.send(diffStray)
	case diffEarlyCloses:
		<-turn.answered.Done()
		v.ending = diffAbandoned
		conn.reset()
	case diffLeavesInResponse:
		_, err := io.Copy(io.Discard, reader)
		turn.leftOpen = diffEndingOf(err) == diffHung
		return false
	case diffCutHead, diffCutBody:
		turn.cut(conn, v)
		return false
	case diffCutAnywhere, diffClosesAfter:
		closes = true
	}
	if closes {
		turn.finish(conn, reader, v)
		return false
	}
	if turn.is(diffEarlyReadsOn) {
		turn.readRequestBody(reader, v)
	}
	return true
}

// finish closes the engine's side after a response. An engine that reads on does so first, unless only the
// closing can end its response.
func (turn *diffTurn) finish(conn *diffConn, reader *bufio.Reader, v *diffView) {
	framing := turn.response.framing
	toHTTP10 := strings.HasSuffix(v.line, "HTTP/1.0")
	if !turn.bodiless() && (framing == diffUntilClose || framing == diffChunked && toHTTP10) {
		conn.closeWrite()
	}
	if turn.is(diffEarlyReadsOn) {
		turn.readRequestBody(reader, v)
	}
	conn.closeWrite()
}

// cutAt favours the two ends of a response, where its framing is.
func (turn *diffTurn) cutAt(sent string) int {
	near := int(turn.where * float64(min(len(sent), 150)))
	return []int{near, len(sent) - 1 - near/4, int(turn.where * float64(len(sent)))}[turn.seed%3]
}

// sendWithTail sends all but the end of a response, and leaves that to sendTail. It is short enough for one packet.
func (turn *diffTurn) sendWithTail(conn *diffConn, sent string, sendTail func(string)) {
	start := len(sent) - 1 - int(turn.where*float64(min(len(sent), 1000)))
	conn.send(sent[:start])
	sendTail(sent[start:])
}

func (turn *diffTurn) readRequestBody(reader *bufio.Reader, v *diffView) {
	beforeLeaving := -1
	if turn.is(diffLeavesInBody) {
		_, framed := turn.requestBytes("", "")
		part := diffView{fields: turn.request.fields}
		part.readBody(bufio.NewReader(strings.NewReader(framed[:turn.pauseAt(framed)])), false, func(int) {})
		beforeLeaving = len(part.body)
	}
	v.readBody(reader, false, func(size int) {
		if size == beforeLeaving {
			turn.uploaded.fire()
		}
	})
}

// cut ends the engine's connection in mid-response.
func (turn *diffTurn) cut(conn *diffConn, request *diffView) {
	switch {
	case turn.awaitsDelivery():
		<-turn.delivered.Done()
	case turn.previous != nil:
		<-turn.previous.answered.Done()
	}
	if turn.expects {
		<-turn.continued.Done()
	}
	// In place of a missing last chunk, an HTTP/1.0 client needs a reset.
	lostChunks := turn.response.framing == diffChunked && strings.HasSuffix(request.line, "HTTP/1.0")
	if turn.reset || lostChunks {
		conn.reset()
	} else {
		conn.closeWrite()
	}
}
