package sim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	stop   = "stop"
	length = "length"

	maxBody = 256 << 20

	// Every answer repeats this. Its words are short, as real tokens are.
	sentence = " Each word here is one token and they all come at a known pace so you can time them"
	// shortAnswer is the length, with the end token, of the answer to a prompt that holds #stop.
	shortAnswer = 11
)

// exchange is one request and its answer. All choices get the same words at the same times.
type exchange struct {
	*request
	*wire
	server *Server
	ctx    context.Context

	id      string
	model   string // as JSON
	created int64
	words   []string // of the sentence, each with its leading space

	cached int    // prompt tokens found in the cache
	total  int    // the tokens that each choice will get
	finish string // how each choice will end

	count int // tokens so far, for each choice
	// When the request had been read, and when these steps really ran. Claims are made from them, not from the
	// schedule, so that an honest engine stays honest on a busy machine.
	start, first, segment, previous, last time.Time
}

// step is what one choice gains at one time.
type step struct {
	choice int
	text   string // empty if hidden, or if the step holds only the end token
	count  int    // tokens so far
	hidden bool
	finish string // empty until the last step
}

func (s step) opens() bool { return s.count == 1 }
func (s step) ends() bool  { return s.finish != "" }

// reason is the finish reason as JSON.
func (s step) reason() string {
	if s.ends() {
		return quote(s.finish)
	}
	return "null"
}

func (s *Server) exchange(w http.ResponseWriter, r *http.Request, answer func(*exchange)) {
	out := s.newWire(w)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		out.refuse("the body could not be read")
		return
	}
	start := time.Now()
	req, err := parseRequest(r.URL.Path, body)
	if err != nil {
		out.refuse(err.Error())
		return
	}
	if s.engine.refuse != nil {
		if why := s.engine.refuse(req); why != "" {
			out.refuse(why)
			return
		}
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	out.gone = cancel
	defer out.close()
	x := &exchange{
		request: req, wire: out, server: s, ctx: ctx, start: start,
		id: fmt.Sprintf("%016x", rand.Uint64()), created: start.Unix(),
	}
	x.plan()
	answer(x)
}

// plan settles what the answer will be.
func (x *exchange) plan() {
	x.model = quote(cmp.Or(x.modelName, x.server.cfg.Model))
	if x.engine.oneChoice || x.path != chatPath && x.path != completionsPath {
		x.choices = 1
	}
	for word := range strings.FieldsSeq(sentence) {
		x.words = append(x.words, " "+word)
	}
	x.cached = x.server.cache.lookup(x.prompt)

	x.total, x.finish = x.server.cfg.Tokens, stop
	if slices.ContainsFunc(x.prompt, func(word string) bool { return strings.Contains(word, "#stop") }) {
		x.total = shortAnswer
	}
	if x.limit > 0 && (x.limit <= x.total || x.ignoreEOS) {
		x.total, x.finish = x.limit, length
	}
	const twice = sentence + sentence
	for _, s := range x.stops {
		if at := strings.Index(twice, s); s != "" && at >= 0 {
			if n := strings.Count(twice[:at+len(s)], " "); n <= x.total {
				x.total, x.finish = n, stop
			}
		}
	}
}

// text returns the words of the tokens from one count up to another. The token that ends a stop has none.
func (x *exchange) text(from, to int) string {
	if to == x.total && x.finish == stop {
		to--
	}
	var b strings.Builder
	for i := from; i < to; i++ {
		b.WriteString(x.words[i%len(x.words)])
	}
	return b.String()
}

// steps yields each step at its time, and sends what was written for it. It ends early if the client leaves.
func (x *exchange) steps() iter.Seq[step] {
	return func(yield func(step) bool) {
		cfg, ledger := &x.server.cfg, x.server.ledger
		ledger.begin()
		// Deadlines are absolute, so one late step does not delay the rest.
		due := x.firstDue()
		for i, size := 0, 1; x.count < x.total; i, size = i+1, cfg.TokensPerStep {
			if !x.sleepUntil(due) {
				ledger.abort()
				return
			}
			from := x.count
			x.advance(size)
			if !x.emit(from, i < cfg.Hidden && x.parsed(), yield) {
				return
			}
			if x.count < x.total {
				x.flush()
			}
			due = due.Add(cfg.Pace)
		}
	}
}

func (x *exchange) firstDue() time.Time {
	cfg := &x.server.cfg
	return x.start.Add(cfg.TTFT + cfg.Prefill*time.Duration(len(x.prompt)-x.cached))
}

// sleepUntil returns false, and silences the wire, if the client left.
func (x *exchange) sleepUntil(due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		timer := time.NewTimer(wait)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-x.ctx.Done():
		}
	}
	x.silent = x.ctx.Err() != nil
	return !x.silent
}

func (x *exchange) advance(size int) {
	size = min(size, x.total-x.count)
	x.previous, x.last = x.last, time.Now()
	if x.count == 0 {
		x.first, x.segment, x.previous = x.last, x.last, x.last
	}
	x.count += size
	// Two sevenths of an answer are its second segment, as in one of 200 ms continued for 80 ms.
	if (x.count-1)*7 <= (x.total-1)*5 {
		x.segment = x.last
	}
	x.server.ledger.step(x, size)
	if x.count == x.total {
		x.server.cache.store(x.prompt, x.text(0, x.total))
		x.server.ledger.end(x)
	}
}

// emit yields the tokens after from to every choice.
func (x *exchange) emit(from int, hidden bool, yield func(step) bool) bool {
	size := x.count - from
	if x.engine.eventPerToken {
		size = 1
	}
	for choice := range x.choices {
		for at := from; at < x.count; at += size {
			s := step{choice: choice, count: at + size, hidden: hidden}
			s.text, s.finish = when(!hidden, x.text(at, s.count)), when(s.count == x.total, x.finish)
			if !yield(s) {
				return false
			}
		}
	}
	return true
}

// whole waits for an answer that is not streamed, and returns its text as JSON.
func (x *exchange) whole() string {
	var b strings.Builder
	for s := range x.steps() {
		b.WriteString(when(s.choice == 0, s.text))
	}
	return quote(b.String())
}

// wholeChoices is whole for the APIs with choices. The format's arguments are the index, the text and the reason.
func (x *exchange) wholeChoices(format string) string {
	text, all := x.whole(), make([]string, x.choices)
	for i := range all {
		all[i] = fmt.Sprintf(format, i, text, quote(x.finish))
	}
	return strings.Join(all, ",")
}

// includeUsage reports whether the client's stream_options ask this engine for the usage event.
func (x *exchange) includeUsage() bool {
	asked, given := x.options["include_usage"]
	return asked == true || !given && x.options != nil && x.engine.usageByDefault
}

func (x *exchange) continuousUsage() bool { return x.options["continuous_usage_stats"] == true }

// outputTokens is the sum over the choices.
func (x *exchange) outputTokens() int { return x.count * x.choices }

// head opens a chat or completions object in OpenAI's order of members.
func (x *exchange) head() string {
	prefix, object := "cmpl", "text_completion"
	if x.path == chatPath {
		prefix, object = "chatcmpl", "chat.completion"+when(x.stream, ".chunk")
	}
	return fmt.Sprintf(`{"id":"%s-%s","object":"%s","created":%d,"model":%s`, prefix, x.id, object, x.created, x.model)
}

// pydanticUsage is a usage member in the order of vLLM and the servers that descend from it.
func (x *exchange) pydanticUsage(output int, more string) string {
	return fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"total_tokens":%d,"completion_tokens":%d%s}`,
		len(x.prompt), len(x.prompt)+output, output, more)
}

// openAIUsage is a usage member in OpenAI's order.
func (x *exchange) openAIUsage(more string) string {
	return fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d%s}`,
		len(x.prompt), x.outputTokens(), len(x.prompt)+x.outputTokens(), more)
}

func (x *exchange) cachedDetails() string {
	return fmt.Sprintf(`,"prompt_tokens_details":{"cached_tokens":%d}`, x.cached)
}

func (x *exchange) cachedDetailsOrNull() string {
	if x.cached == 0 {
		return `,"prompt_tokens_details":null`
	}
	return x.cachedDetails()
}

// tokenIDs is a JSON list of ids, which are only the tokens' positions.
func tokenIDs(from, to int) string {
	ids := make([]string, 0, to-from)
	for id := from; id < to; id++ {
		ids = append(ids, strconv.Itoa(id))
	}
	return "[" + strings.Join(ids, ",") + "]"
}
