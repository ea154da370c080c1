package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// seen is a turn whose proxy took it for a first one. Each letter of its text is one input of 1,000 tokens.
type seen struct {
	instance, text string
	second, cached int
}

func (s seen) record(i int, loopback bool) *accounting.Record {
	r := accounting.NewRecord(time.Unix(1e9+int64(s.second), 0))
	r.ID, r.Conversation, r.Turn = fmt.Sprint(i), string(rune('A'+i)), 1
	r.Instance, r.Upstream, r.Loopback = s.instance, "vllm", loopback
	r.Engine, r.Outcome, r.DurationMs = "vllm", accounting.OK, new(500.0)
	r.PromptTokens, r.CachedTokens = new(1000*len(s.text)), &s.cached
	r.Fingerprints = &accounting.Fingerprints{Exact: "=" + s.text, Words: s.text}
	if before := s.text[:len(s.text)-1]; before != "" {
		r.Fingerprints.ParentExact, r.Fingerprints.ParentWords = "="+before, before
		r.AddNote(note.Continued)
	}
	return r
}

func TestJoin(t *testing.T) {
	for name, c := range map[string]struct {
		turns     []seen
		oneEngine bool
		want      string
	}{
		"round-robin":          {turns: []seen{{"p", "a", 0, 0}, {"q", "ab", 1, 16}, {"p", "abc", 2, 992}}, want: "A1 A2:moved A3:moved"},
		"a clock 9 s behind":   {turns: []seen{{"q", "ab", -8, 16}, {"p", "a", 0, 0}}, want: "B2:moved B1"},
		"a shared cache":       {turns: []seen{{"p", "a", 0, 16}, {"q", "ab", 1, 992}}, want: "A1 A2"},
		"the same opening":     {turns: []seen{{"p", "a", 0, 16}, {"p", "a", 1, 16}, {"q", "ab", 2, 0}, {"q", "ac", 3, 0}}, want: "A1 B1 B2:moved A2:moved"},
		"a lost parent":        {turns: []seen{{"p", "ab", 0, 16}, {"q", "abc", 1, 0}}, want: "A1:continued A2:moved"},
		"a parent an hour on":  {turns: []seen{{"p", "ab", 0, 16}, {"q", "a", 3600, 0}}, want: "A1:continued B1"},
		"proxies of an engine": {turns: []seen{{"p", "a", 0, 0}, {"q", "ab", 1, 992}, {"p", "abc", 2, 16}}, oneEngine: true, want: "A1 A2 A3:continued"},
	} {
		var sources []history.Source
		for i, s := range c.turns {
			sources = append(sources, history.Of(s.record(i, !c.oneEngine)))
		}
		var got []string
		err := history.NewInput(sources, history.Options{NewJoin: NewJoin}).Scan(history.Period{}, func(e history.Entry) error {
			verdict := cmp.Or(append(slices.Clone(e.Notes), e.CacheMiss)...)
			got = append(got, strings.TrimSuffix(fmt.Sprint(e.Conversation, e.Turn, ":", verdict), ":"))
			return nil
		})
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, %v, want %s", name, got, err, c.want)
		}
	}
}
