package conversation

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// A message is written "u:text" for the user, "a:text" for the assistant, "s:text" for the system and "t:id:text"
// for a tool's result. Anything else is JSON.
func messageJSON(m string) string {
	kind, text, _ := strings.Cut(m, ":")
	if kind == "t" {
		id, result, _ := strings.Cut(text, ":")
		return fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":%q}`, id, result)
	}
	if role := map[string]string{"u": "user", "a": "assistant", "s": "system"}[kind]; role != "" {
		return fmt.Sprintf(`{"role":%q,"content":%q}`, role, text)
	}
	return m
}

func listOf(messages []string) string {
	all := make([]string, len(messages))
	for i, m := range messages {
		all[i] = messageJSON(m)
	}
	return "[" + strings.Join(all, ",") + "]"
}

func chat(messages ...string) string { return `{"messages":` + listOf(messages) + `}` }

// with adds members to the start of a body.
func with(members, body string) string { return "{" + members + "," + body[1:] }

func call(id, arguments string) string {
	return fmt.Sprintf(`{"role":"assistant","content":null,"tool_calls":[{"id":%q,"type":"function","function":{"name":"f","arguments":%q}}]}`, id, arguments)
}

// step is one request. Each takes a second, and the next begins two seconds after it has ended.
type step struct {
	body            string
	header          []string // names and values
	upstream, model string
	responseID      string
	prompt          int
	cached          *int
	outcome         string
	output          int
	engine          *engines.Profile // vLLM, unless host is set
	host            string
	idle            time.Duration // beyond the two seconds
	load            float64       // what Ollama says that loading took, in milliseconds
	answer          sseparse.Answer
}

type header http.Header

func (h header) Get(name string) []byte { return []byte(http.Header(h).Get(name)) }

// traffic plays requests into a table.
type traffic struct {
	table *Table
	now   time.Time
	names map[string]string // A, B and so on, by conversation
}

func newTraffic(limit int) *traffic {
	return &traffic{table: NewTable(limit), now: time.Unix(1e9, 0), names: map[string]string{}}
}

func (tr *traffic) send(s step) *accounting.Record {
	h := http.Header{}
	for i := 0; i < len(s.header); i += 2 {
		h.Set(s.header[i], s.header[i+1])
	}
	r := &accounting.Record{
		Upstream: s.upstream, RequestModel: s.model, Model: s.model, API: "responses", ResponseID: s.responseID,
		Outcome: cmp.Or(s.outcome, accounting.OK), CachedTokens: s.cached,
	}
	if s.prompt > 0 {
		r.PromptTokens = &s.prompt
	}
	if s.output > 0 {
		r.OutputTokens = &s.output
	}
	if s.load > 0 {
		r.Claimed = &accounting.Claimed{QueueMs: &s.load}
	}
	engine := cmp.Or(s.engine, engines.VLLM)
	if s.host != "" {
		engine = cmp.Or(engines.ByHost(s.host), engines.Generic)
	}
	tr.now = tr.now.Add(s.idle)
	req := Request{
		Prompt: tr.table.Read([]byte(s.body)), Session: tr.table.Session(header(h)),
		Began: tr.now, End: tr.now.Add(time.Second),
		Cache: engines.CacheOf(engine, s.host, sseparse.Chat, s.model), Answer: s.answer,
	}
	tr.now = tr.now.Add(3 * time.Second)
	if req.Prompt != nil {
		tr.table.Follow(&req, r)
	}
	return r
}

// place gives a record as "A2", or "A2:system" if a later turn has changed that part.
func (tr *traffic) place(r *accounting.Record) string {
	if r.Conversation == "" {
		return "-"
	}
	if tr.names[r.Conversation] == "" {
		tr.names[r.Conversation] = string(rune('A' + len(tr.names)))
	}
	place := fmt.Sprint(tr.names[r.Conversation], r.Turn)
	if r.Turn > 1 && r.Changed != "" {
		place += ":" + r.Changed
	}
	return place
}

// story is some requests, each a body or a step, and the place of each.
type story struct {
	name     string
	requests []any
	want     string
}

func expectPlaces(t *testing.T, stories []story) {
	t.Helper()
	for _, s := range stories {
		tr := newTraffic(100)
		var places []string
		for _, request := range s.requests {
			next, isStep := request.(step)
			if !isStep {
				next.body = request.(string)
			}
			places = append(places, tr.place(tr.send(next)))
		}
		if got := strings.Join(places, " "); got != s.want {
			t.Errorf("%s:\n got %s\nwant %s", s.name, got, s.want)
		}
	}
}

func of(requests ...any) []any { return requests }
