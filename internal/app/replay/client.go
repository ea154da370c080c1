package replay

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/explain"
)

// mostLine bounds an event, or an answer that is not streamed.
const mostLine = 16 << 20

// client speaks the chat API to our own proxy, which has only the one upstream.
type client struct {
	http       *http.Client
	url        string
	key, model string
}

func newClient(key, model string) *client {
	return &client{key: key, model: model, http: &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// question is a request in the form of the chat API.
type question struct {
	Model         string          `json:"model"`
	Messages      []chatMessage   `json:"messages"`
	MaxTokens     int             `json:"max_tokens"`
	IgnoreEOS     bool            `json:"ignore_eos"`
	N             int             `json:"n,omitempty"`
	Stream        bool            `json:"stream"`
	StreamOptions map[string]bool `json:"stream_options,omitempty"`
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// reply is a whole response or one event of it.
type reply struct {
	Choices []struct {
		Index          int
		Message, Delta chatMessage
	}
	Usage struct {
		PromptTokens int `json:"prompt_tokens"`
	}
}

func (c *client) body(messages []message, q question) []byte {
	q.Model, q.IgnoreEOS = c.model, true
	if q.Stream {
		q.StreamOptions = map[string]bool{"include_usage": true}
	}
	for _, m := range messages {
		q.Messages = append(q.Messages, chatMessage{m.role, m.text()})
	}
	body, _ := json.Marshal(q) // It has only strings and whole numbers.
	return body
}

func (c *client) do(ctx context.Context, method, path, id string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if id != "" {
		request.Header.Set("X-Request-Id", id)
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		said, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, explain.Printable(strings.TrimSpace(string(said))))
	}
	return response.Body, nil
}

// chat returns as much of the first choice's text as came, and the count of the prompt if the response has one.
func (c *client) chat(ctx context.Context, id string, body []byte, stream bool) (answer string, promptTokens int, err error) {
	response, err := c.do(ctx, http.MethodPost, "/v1/chat/completions", id, body)
	if err != nil {
		return "", 0, err
	}
	defer response.Close()
	var text strings.Builder
	take := func(data []byte) {
		var r reply
		_ = json.Unmarshal(data, &r) // The proxy judges the response. Only its text is needed here.
		promptTokens = max(promptTokens, r.Usage.PromptTokens)
		for _, choice := range r.Choices {
			if choice.Index == 0 {
				text.WriteString(choice.Message.Content + choice.Delta.Content)
			}
		}
	}
	if !stream {
		data, err := io.ReadAll(io.LimitReader(response, mostLine))
		take(data)
		return text.String(), promptTokens, err
	}
	lines := bufio.NewScanner(response)
	lines.Buffer(nil, mostLine)
	for lines.Scan() {
		if data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:")); isData {
			take(data)
		}
	}
	return text.String(), promptTokens, lines.Err()
}

// chooseModel keeps the recorded name, unless the engine lists just one model, and that has another.
func (c *client) chooseModel(ctx context.Context, recorded string) {
	c.model = recorded
	response, err := c.do(ctx, http.MethodGet, "/v1/models", "", nil)
	if err != nil {
		return // The first chat will say what is wrong.
	}
	defer response.Close()
	var list struct{ Data []struct{ ID string } }
	if json.NewDecoder(io.LimitReader(response, mostLine)).Decode(&list) == nil && len(list.Data) == 1 {
		c.model = list.Data[0].ID
	}
}

// learnRuler sends three short prompts, and reads the server's counts of them.
func (c *client) learnRuler(ctx context.Context) (ruler, error) {
	const few, many = 8, 208
	short := []message{userMessage(few)}
	answered := slices.Concat(short, []message{{role: "assistant", runs: userMessage(few).runs}, userMessage(few)})
	var counts []float64
	for _, messages := range [][]message{short, {userMessage(many)}, answered} {
		_, tokens, err := c.chat(ctx, "", c.body(messages, question{MaxTokens: 1}), false)
		if err != nil {
			return ruler{}, err
		}
		counts = append(counts, float64(tokens))
	}
	if counts[0] <= 0 || counts[1] <= counts[0] {
		return ruler{}, errors.New("its answers do not count the prompt's tokens, so no prompt can be given its size")
	}
	r := ruler{perWord: (counts[1] - counts[0]) / (many - few), words: many, perAnswered: 1}
	r.perMessage = (counts[2]-counts[0])/2 - few*r.perWord
	r.perPrompt = counts[0] - r.perMessage - few*r.perWord
	return r, nil
}
