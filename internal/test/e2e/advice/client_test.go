//go:build unix

package advice

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/internal/test/enginetest"
)

// victimPrefix begins the ids of the requests in which a trouble is measured.
const victimPrefix = "victim-"

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// call is a streamed chat request.
type call struct {
	messages   []message
	tools      []any
	tokens     int // of the answer
	victim     bool
	user, turn int
	begun      func() // called at the first token, if it is set
}

// ask is a call with a new prompt of about so many tokens.
func ask(prompt, answer int) call {
	return call{messages: []message{{"user", text(prompt)}}, tokens: answer}
}

// text is new each time, so that no cache has it. These engines spend a token on each of its bytes.
func text(tokens int) string {
	var b strings.Builder
	for b.Len() < tokens {
		b.WriteString(rand.Text())
	}
	return b.String()[:tokens]
}

func (c call) asVictim(user int) call {
	c.victim = true
	c.user = user
	return c
}

// The ways to spread calls over two engines.

func byUser(c call) int { return c.user % 2 }
func byTurn(c call) int { return c.turn % 2 }

func longApart(c call) int {
	if len(c.messages[0].Content) >= 1000 {
		return 1
	}
	return 0
}

type client struct {
	t       *testing.T
	urls    []string
	route   func(call) int
	engines []*enginetest.Engine
	// ownFigure is set by traffic that measures its trouble itself.
	ownFigure float64
	open      sync.WaitGroup
}

// start does not wait for the answer.
func (c *client) start(q call) { c.open.Go(func() { c.send(q) }) }

// send returns the answer, and fails the test unless all of it came.
func (c *client) send(q call) string {
	res, err := c.post(q)
	if err != nil {
		c.t.Error(err)
		return ""
	}
	defer res.Body.Close()
	var answer strings.Builder
	var last string
	finished := false
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		if lines.Text() == "" {
			continue
		}
		last = lines.Text()
		choice := gjson.Get(strings.TrimPrefix(last, "data: "), "choices.0")
		answer.WriteString(choice.Get("delta.content").Str)
		finished = finished || choice.Get("finish_reason").Str == "length"
		if answer.Len() > 0 && q.begun != nil {
			q.begun()
			q.begun = nil
		}
	}
	if !finished {
		c.t.Errorf("a request failed with %d: %.300s", res.StatusCode, last)
	}
	return answer.String()
}

func (c *client) post(q call) (*http.Response, error) {
	fields := map[string]any{"model": enginetest.Model, "stream": true, "temperature": 0, "max_tokens": q.tokens, "messages": q.messages}
	if q.tools != nil {
		fields["tools"] = q.tools
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	url := c.urls[0]
	if c.route != nil {
		url = c.urls[c.route(q)]
	}
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, url+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	id := rand.Text()
	if q.victim {
		id = victimPrefix + id
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "X-Request-Id": {id}}
	req.Close = true // llama-server closes its connections unannounced
	return (&http.Client{Timeout: 2 * time.Minute}).Do(req)
}
