package conversation

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

func TestTurnsAfterUnseenOnesAreContinued(t *testing.T) {
	history := []string{"u:one", "a:1", "u:two", "a:2", "u:three", "a:3", "u:four", "a:4", "u:five"}
	turn := func(n int) string { return chat(history[:2*n-1]...) }
	for name, c := range map[string]struct {
		bodies []string
		want   string // c for each that is continued
	}{
		"all here":         {[]string{turn(1), turn(2), turn(3)}, "---"},
		"every other":      {[]string{turn(1), turn(3), turn(5)}, "-cc"},
		"began elsewhere":  {[]string{turn(2), turn(3), turn(5)}, "c-c"},
		"a retry":          {[]string{turn(2), turn(2)}, "cc"},
		"few-shot prompts": {[]string{turn(2), chat("u:one", "a:1", "u:six"), chat("u:one", "a:1", "u:ten")}, "c--"},
		"a stored history": {[]string{`{"previous_response_id":"r1","input":"hi"}`}, "c"},
	} {
		tr := newTraffic(10)
		var got strings.Builder
		for i, body := range c.bodies {
			r := tr.send(step{body: body, prompt: 1000 * (i + 1), cached: new(16)})
			got.WriteString(map[bool]string{true: "c", false: "-"}[r.HasNote(note.Continued)])
			if r.HasNote(note.Continued) && (r.IdleMs != nil || r.ReusableTokens != nil || r.CacheMiss != "") {
				t.Errorf("%s: request %d was judged: %+v", name, i, r)
			}
		}
		if got.String() != c.want {
			t.Errorf("%s: got %s, want %s", name, &got, c.want)
		}
	}
}

func sendWithKey(key, session string, messages ...string) *accounting.Record {
	tr := newTraffic(10)
	if key != "" {
		tr.table.Share([]byte(key))
	}
	return tr.send(step{body: chat(messages...), header: []string{"X-Session-Id", session}})
}

// Somebody who guesses the very prompt and session, and runs our own code on them, gets no value that is in the record.
func TestOnlyTheKeyConfirmsAGuess(t *testing.T) {
	prompt := []string{"s:be brief", "u:one", "a:1", "u:two"}
	for _, key := range []string{"", "the fleet's key"} {
		stored, _ := json.Marshal(sendWithKey(key, "ann", prompt...))
		for _, guessersKey := range []string{"", "the fleet's kez", "the fleet's key"} {
			guess := sendWithKey(guessersKey, "ann", prompt...)
			values := []string{guess.Conversation}
			if f := guess.Fingerprints; f != nil {
				values = append(values, f.Exact, f.Words, f.ParentExact, f.ParentWords)
			}
			for i, value := range values {
				if want := i > 0 && guessersKey == key; strings.Contains(string(stored), value) != want {
					t.Errorf("keys %q and %q: value %d, %s, against %s", key, guessersKey, i, value, stored)
				}
			}
		}
		// Nothing else in a record depends on the text or the session.
		right, wrong := sendWithKey(key, "ann", prompt...), sendWithKey(key, "bob", "s:be terse", "u:six", "a:6", "u:ten")
		wrong.Conversation, wrong.Fingerprints = right.Conversation, right.Fingerprints
		a, _ := json.Marshal(right)
		b, _ := json.Marshal(wrong)
		if string(a) != string(b) {
			t.Errorf("%s differs from %s", a, b)
		}
	}
}

// Proxies of two releases join their conversations only while these values stay.
func TestFingerprintsAgreeAcrossProxies(t *testing.T) {
	first := sendWithKey("key", "ann", "s:noon", "u:one").Fingerprints
	if want := (accounting.Fingerprints{Exact: "934949ae8aea9fcc", Words: "86c6a919299cb48f"}); *first != want {
		t.Errorf("got %+v, want %+v", first, want)
	}
	for name, c := range map[string]struct {
		session, system string
		exact, words    bool
	}{
		"the next turn":         {"ann", "s:noon", true, true},
		"another system prompt": {"ann", "s:night", false, true},
		"another session":       {"bob", "s:noon", false, false},
	} {
		next := sendWithKey("key", c.session, c.system, "u:one", "a:1", "u:two").Fingerprints
		if (next.ParentExact == first.Exact) != c.exact || (next.ParentWords == first.Words) != c.words {
			t.Errorf("%s: %+v after %+v", name, next, first)
		}
	}
}
