package proxy

import (
	"bufio"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tokwire/tokwire/internal/test/script"
)

// diffUsualCases is enough for every kind of exchange to come up several times.
const diffUsualCases = 420

var (
	diffSeed  = flag.Uint64("diff-seed", 1, "the seed of TestDifferential")
	diffCases = flag.Int("diff-cases", diffUsualCases, "how many cases TestDifferential plays")
	diffOnly  = flag.Int("diff-case", -1, "the one case that TestDifferential plays")
)

// TestDifferential plays generated cases directly and through the proxy. The client and the engine must see the same
// both times, apart from the changes that docs/production.md lists. This file states those changes.
func TestDifferential(t *testing.T) {
	if *diffOnly >= 0 {
		diffCheck(t, *diffOnly)
		return
	}
	var next atomic.Int64
	var players sync.WaitGroup
	var mu sync.Mutex
	covered := map[string]int{}
	for range 4 {
		players.Go(func() {
			for i := int(next.Add(1)) - 1; i < *diffCases && !t.Failed(); i = int(next.Add(1)) - 1 {
				kinds := diffCheck(t, i).kinds()
				mu.Lock()
				for _, kind := range kinds {
					covered[kind]++
				}
				mu.Unlock()
			}
		})
	}
	players.Wait()
	if t.Failed() || *diffCases < diffUsualCases {
		return
	}
	t.Logf("%d cases, with %d exchanges", *diffCases, covered["exchange"])
	for _, kind := range diffRequiredKinds() {
		if covered[kind] == 0 {
			t.Errorf("no case had this: %s", kind)
		}
	}
}

func (c *diffCase) kinds() []string {
	kinds := []string{fmt.Sprintf("%+v", c.path)}
	for _, talk := range c.conversations {
		exchanges := talk.exchanges[:len(talk.exchanges)-1]
		if len(exchanges) > 1 {
			kinds = append(kinds, "keep-alive, pipelined: "+strconv.FormatBool(talk.pipelined))
		}
		for _, x := range exchanges {
			kinds = append(append(kinds, "exchange"), x.kinds()...)
			if !x.held && x.measured && c.limits.Bodies > 0 {
				kinds = append(kinds, "over the budget")
			}
		}
	}
	return kinds
}

func diffRequiredKinds() []string {
	kinds := slices.Collect(maps.Keys(new(diffExchange).traits()))
	kinds = append(kinds, "keep-alive, pipelined: true", "keep-alive, pipelined: false", "over the budget", "response: until close")
	for _, framing := range []diffFraming{diffNoBody, diffLength, diffChunked} {
		kinds = append(kinds, "request: "+string(framing), "response: "+string(framing))
	}
	for _, twist := range diffTwists {
		kinds = append(kinds, string(twist))
	}
	for _, path := range diffPaths() {
		kinds = append(kinds, fmt.Sprintf("%+v", path))
	}
	return kinds
}

func diffCheck(t *testing.T, index int) *diffCase {
	t.Helper()
	c := diffGenerate(*diffSeed, index)
	direct, directErr := diffPlayCase(c, true)
	proxied, proxiedErr := diffPlayCase(c, false)
	faults := []error{directErr, proxiedErr}
	for id, turn := range proxied.turns {
		comparison := diffComparison{turn.diffExchange, c, direct.turns[id], turn, direct.engine, proxied.engine}
		if err := comparison.check(); err != nil {
			faults = append(faults, fmt.Errorf("exchange %d: %w", id, err))
		}
	}
	if err := errors.Join(faults...); err != nil {
		t.Errorf("%v\n\n%v\nTo play it again: go test ./proxy -run TestDifferential -diff-seed %d -diff-case %d", err, c, *diffSeed, index)
	}
	return c
}

func (c *diffCase) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "path %+v, body limit %d, bodies limit %d, no retry %t\n", c.path, c.limits.Body, c.limits.Bodies, c.noRetry)
	for _, talk := range c.conversations {
		fmt.Fprintf(&text, "a connection, pipelined %t\n", talk.pipelined)
		for _, x := range talk.exchanges[:len(talk.exchanges)-1] {
			fmt.Fprintf(&text, "  %v\n", x)
		}
	}
	return text.String()
}

// diffComparison has both plays of one exchange.
type diffComparison struct {
	*diffExchange
	in                      *diffCase
	direct, proxied         *diffTurn
	directHost, proxiedHost string // each play has an engine of its own
}

func (c *diffComparison) check() error {
	if c.is(diffProbe) {
		return c.checkProbe()
	}
	if c.proxied.leftOpen {
		return errors.New("the client left, and the engine's connection stayed open")
	}
	return errors.Join(c.checkRequest(), c.checkResponse())
}

func diffCompare(who string, got, want, direct *diffView) error {
	equal := got.line == want.line && got.body == want.body && got.ending == want.ending &&
		slices.Equal(got.interim, want.interim) && slices.Equal(got.fields, want.fields) && slices.Equal(got.trailers, want.trailers)
	if equal && got.ending != diffHung && got.ending != diffMalformed {
		return nil
	}
	return fmt.Errorf("the %s saw\n     got %v\n    want %v\ndirectly %v", who, got, want, direct)
}

func (c *diffComparison) checkRequest() error {
	seen := c.proxied.engineSaw
	times := len(c.direct.engineSaw)
	switch {
	case c.is(diffLeavesInBody) && c.held:
		times = 0 // a body that is held goes on only when it is whole
	case len(seen) == 2 && !c.in.noRetry && c.sentNothing():
		times = 2 // a reused connection that fails before any response byte gets one retry
	}
	if len(seen) != times {
		return fmt.Errorf("the engine got the request %d times, and not %d", len(seen), times)
	}
	for _, got := range seen {
		direct := c.direct.engineSaw[0]
		// The kernel makes a reset of the proxy's close if the engine's 100 or its TLS tickets are still unread.
		mayBeUnread := got.index("expect") >= 0 || c.in.path.engineTLS
		if got.ending == diffReset && c.is(diffLeavesInBody) && mayBeUnread {
			got.ending = diffCut
		}
		if err := diffCompare("engine", got, c.wantedRequest(*direct), direct); err != nil {
			return err
		}
	}
	return nil
}

// sentNothing reports whether the engine ends its connection without a byte of the response.
func (c *diffComparison) sentNothing() bool {
	sent, _ := c.responseBytes(c.direct.engineSaw[0])
	return sent == "" || c.is(diffCutAnywhere) && c.direct.cutAt(sent) == 0
}

func (v *diffView) remove(names ...string) {
	v.fields = slices.DeleteFunc(slices.Clone(v.fields), func(field string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return diffIsField(field, name) })
	})
}

// set changes the value of a field, if there is one, and keeps its place and its spelling.
func (v *diffView) set(name, value string) {
	if i := v.index(name); i >= 0 {
		v.fields[i] = v.fields[i][:len(name)] + ": " + value
	}
}

func (v *diffView) removeHopByHop() {
	v.remove(append(strings.Split(v.get("connection"), ", "), "connection", "keep-alive")...)
}

// wantedRequest applies the documented changes to a request as the engine saw it directly.
func (c *diffComparison) wantedRequest(v diffView) *diffView {
	// The engine is spoken to in HTTP/1.1, with Host first and no hop-by-hop headers but TE: trailers.
	v.line = strings.Replace(v.line, "HTTP/1.0", "HTTP/1.1", 1)
	v.removeHopByHop()
	host := strings.Replace(v.get("host"), c.directHost, c.proxiedHost, 1)
	v.remove("host")
	v.fields = slices.Insert(v.fields, 0, "Host: "+host)
	if i := v.index("te"); i >= 0 {
		v.fields = slices.Replace(v.fields, i, i+1, "TE: trailers", "Connection: TE")
	}
	// A client's reset reaches the engine as a close.
	if v.ending == diffReset {
		v.ending = diffCut
	}
	if c.signed {
		return &v
	}

	v.remove("expect")
	if c.measured {
		v.set("accept-encoding", "identity")
	}
	size := len(c.request.body)
	if c.forced() {
		v.body = script.With(strings.Replace(v.body, ","+diffUsageOption, "", 1), script.BothOptions)
		size = len(v.body)
		v.set("content-length", strconv.Itoa(size))
	}
	if c.held && c.request.framing == diffChunked && len(c.request.trailers) == 0 {
		v.remove("transfer-encoding")
		v.fields = append(v.fields, diffFramingField(diffLength, size))
	}
	return &v
}

func (c *diffComparison) checkResponse() error {
	got := c.proxied.clientSaw
	direct := c.direct.clientSaw
	switch {
	case c.is(diffLeavesInHead, diffLeavesInBody):
		return diffCompare("client", got, &diffView{interim: c.wantedInterim(), ending: diffAbsent}, direct)
	case direct.ending == diffAbsent:
		// Where the engine gives no head, the proxy answers for it.
		explains := strings.Contains(got.body, `"tokwire: the upstream `) || c.method == "HEAD"
		if got.status() != http.StatusBadGateway || got.ending != diffComplete || !explains || !slices.Equal(got.interim, c.wantedInterim()) {
			return fmt.Errorf("the client saw %v, and not a 502 of the proxy's", got)
		}
		return nil
	}
	return diffCompare("client", got, c.wantedResponse(*direct), direct)
}

// wantedInterim has the proxy's own 100 in place of any of the engine's.
func (c *diffComparison) wantedInterim() (heads []string) {
	if c.expects && !c.is(diffLeavesInHead) {
		heads = append(heads, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	for _, head := range c.direct.clientSaw.interim {
		if !strings.HasPrefix(head, "HTTP/1.1 100 ") {
			heads = append(heads, head)
		}
	}
	return heads
}

// wantedResponse applies the documented changes to a response as the client saw it directly.
func (c *diffComparison) wantedResponse(v diffView) *diffView {
	v.interim = c.wantedInterim()
	v.line = strings.Replace(v.line, "HTTP/1.0", "HTTP/1.1", 1)
	v.removeHopByHop()
	// A stream that has usage taken out is decoded, and loses its length.
	if c.rewritten() {
		v.remove("content-length", "content-encoding")
	}
	if c.rewritten() && c.gzip {
		plain, err := io.ReadAll(must(gzip.NewReader(strings.NewReader(v.body))))
		v.body = string(plain)
		if err != nil && v.ending == diffComplete {
			v.ending = diffCut // the client would have found the gzip cut short
		}
	}
	// A body of unknown length is chunked for a client that can take that.
	if c.lengthUnknown() && !c.request.http10 && v.index("transfer-encoding") < 0 {
		v.fields = append(v.fields, diffFramingField(diffChunked, 0))
	}
	// A client that cannot take a stream's chunks may be nginx, which is told not to buffer it.
	mayStream := v.get("content-type") != "application/json" || c.streams && c.held
	if c.request.http10 && c.response.framing == diffChunked && !c.bodiless() && mayStream {
		v.fields = append(v.fields, "X-Accel-Buffering: no")
	}
	// A cut is a close, unless only a reset can show it.
	if v.ending == diffCut || v.ending == diffReset {
		v.ending = diffCut
		if c.lengthUnknown() && c.request.http10 {
			v.ending = diffReset
		}
	}
	switch {
	case c.announcesClose():
		v.fields = append(v.fields, "Connection: close")
	case c.request.http10:
		v.fields = append(v.fields, "Connection: keep-alive")
	}
	return &v
}

func (x *diffExchange) lengthUnknown() bool {
	return !x.bodiless() && (x.response.framing != diffLength || x.rewritten())
}

// announcesClose reports whether the proxy ends the client's connection with the engine's response.
func (x *diffExchange) announcesClose() bool {
	engineCloses := x.response.closes || x.response.framing == diffUntilClose && !x.bodiless()
	stillSending := x.early() && !x.held
	return x.request.closes || x.request.http10 && x.lengthUnknown() || engineCloses && stillSending
}

// checkProbe compares what became of the connection after the exchange before the probe.
func (c *diffComparison) checkProbe() error {
	last := c.proxied.previous
	answered := c.direct.previous.clientSaw.ending != diffAbsent
	usable := c.direct.clientSaw.body == c.response.body
	switch {
	case last.clientSaw.ending != diffComplete:
		usable = false // and checkResponse has held that ending to the direct one
	case last.request.closes, answered && last.announcesClose():
		usable = false
	case c.direct.previous.endedByEngine():
		usable = true // the client's connection outlives the engine's, and gets none of its stray bytes
	}
	want := &diffView{ending: diffAbsent}
	if usable {
		sent, _ := c.responseBytes(new(diffView))
		reader := bufio.NewReader(strings.NewReader(sent))
		want = diffReadHead(reader)
		want.readBody(reader, false, func(int) {})
	} else if len(c.proxied.engineSaw) > 0 {
		return errors.New("the engine got a request from a connection that had ended")
	}
	return diffCompare("client, in its next request,", c.proxied.clientSaw, want, c.direct.clientSaw)
}

// endedByEngine reports whether the engine closes or spoils its connection in this exchange.
func (turn *diffTurn) endedByEngine() bool {
	return turn.clientSaw.get("connection") == "close" ||
		turn.is(diffClosesAfter, diffStrayWith, diffStrayRecord, diffStrayLate, diffCutHead, diffCutBody, diffCutAnywhere)
}
