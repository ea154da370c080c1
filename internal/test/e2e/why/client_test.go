package why_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// call is a chat request.
type call struct {
	id, user string
	messages []message
	tokens   int           // of the answer
	whole    bool          // it is not streamed
	patience time.Duration // after which its client gives up, if not 0
}

// send returns the answer. Each call has its own connection, because llama-server closes them unannounced.
func (c call) send(t *testing.T, url string) string {
	body := must(json.Marshal(map[string]any{
		"model": enginetest.Model, "stream": !c.whole, "temperature": 0, "max_tokens": c.tokens, "messages": c.messages,
	}))
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/chat/completions", bytes.NewReader(body)))
	req.Header = http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {c.id}, "X-User": {c.user}, "X-Team": {c.user}}
	req.Close = true
	status, stream, err := servetest.Do(&http.Client{Timeout: cmp.Or(c.patience, 2*time.Minute)}, req)
	if c.patience > 0 && err != nil {
		return ""
	}
	if c.whole && err == nil && status == http.StatusOK {
		return gjson.Get(stream, "choices.0.message.content").Str
	}
	if err != nil || status != http.StatusOK || !strings.HasSuffix(stream, "data: [DONE]\n\n") {
		t.Errorf("%s: got %d, %v, %.300q", c.id, status, err, stream)
	}
	var answer strings.Builder
	for line := range strings.Lines(stream) {
		answer.WriteString(gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.delta.content").Str)
	}
	return answer.String()
}

// dice makes the choices of one seed. It is not safe for use by several goroutines.
type dice struct{ *rand.Rand }

func newDice(seed, stream int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), uint64(stream)))} }

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func (d dice) chance(p float64) bool { return d.Float64() < p }

// size is spread evenly on a logarithmic scale, so that small sizes are the common ones.
func (d dice) size(low, high int) int {
	return int(float64(low) * math.Pow(float64(high)/float64(low), d.Float64()))
}

// wait is the time between the events of a Poisson process.
func (d dice) wait(mean time.Duration) time.Duration {
	return time.Duration(d.ExpFloat64() * float64(mean))
}

// text is new each time. These engines spend about a token on each of its bytes, and never more.
func (d dice) text(bytes int) string {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	text := make([]byte, bytes)
	for i := range text {
		text[i] = letters[d.IntN(len(letters))]
	}
	return string(text)
}

func (d dice) user() string { return pick(d, "ana", "ben", "chen", "dev") }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
