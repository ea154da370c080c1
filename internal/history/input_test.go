package history

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

func entriesOf(t *testing.T, in *Input, during Period) (entries []Entry) {
	t.Helper()
	err := in.Scan(during, func(e Entry) error {
		e.Time = e.Time.UTC()
		entries = append(entries, e)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func inRun(tag string, second int) *accounting.Record {
	r := request(second)
	r.Tags = map[string]string{RunTag: tag}
	return r
}

func TestEachRunHasItsOwnWarmUpAndACopyCountsOnce(t *testing.T) {
	for _, c := range []struct {
		sources        []Source
		sourcesAreRuns bool
		warmUp         string
		copies         int
	}{
		{[]Source{Of(inRun("a", 5), inRun("a", 0), inRun("b", 100), inRun("b", 101), inRun("b", 102))}, false, "[false true true true false]", 0},
		{[]Source{Of(request(0), request(5)), Of(request(100))}, false, "[true false false]", 0},
		{[]Source{Of(request(0), request(5)), Of(request(100))}, true, "[true false true]", 0},
		{[]Source{Of(request(0), request(5), request(0)), Of(request(5))}, false, "[true false]", 2},
	} {
		in := NewInput(c.sources, Options{Skip: 2 * time.Second, SourcesAreRuns: c.sourcesAreRuns})
		var warmUp []bool
		for _, e := range entriesOf(t, in, Period{}) {
			warmUp = append(warmUp, e.WarmUp)
		}
		if fmt.Sprint(warmUp) != c.warmUp || in.Copies != c.copies {
			t.Errorf("got %v and %d copies, want %s and %d", warmUp, in.Copies, c.warmUp, c.copies)
		}
	}
}

func TestARequestWithNoAnswerIsOfTheModelThatAnsweredItsAlias(t *testing.T) {
	for name, c := range map[string]struct {
		answers []string
		asks    string
		want    string
	}{
		"an alias":              {[]string{"m.gguf"}, "m", "m.gguf"},
		"another name":          {[]string{"m.gguf"}, "typo", "typo"},
		"a router's choice":     {[]string{"a", "b"}, "m", "m"},
		"a model was replaced":  {[]string{"a", "b", "b"}, "m", "b"},
		"no longer is an alias": {[]string{"a", "m", "m"}, "m", "m"},
	} {
		var records []*accounting.Record
		for second, model := range append(c.answers, c.asks) {
			records = append(records, request(second))
			records[second].RequestModel, records[second].Model = "m", model
		}
		last := records[len(c.answers)]
		last.RequestModel, last.Outcome = c.asks, accounting.Cancelled
		entries := entriesOf(t, NewInput([]Source{Of(records...)}, Options{}), Period{})
		if got := entries[len(c.answers)].Model; got != c.want || last.Model != c.asks {
			t.Errorf("%s: got %s, and the source has %s", name, got, last.Model)
		}
	}
}

func TestAKeptPipeGivesTheSameEntriesAndReadsOnlyAPeriodsBlocks(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		text.WriteString(lineOf(request(i)) + "\n")
	}
	open := func() *Input {
		pipe, _ := Open([]string{"-"}, strings.NewReader(text.String()), nil)
		return NewInput([]Source{Of(request(-1)), pipe[0]}, Options{})
	}
	want := entriesOf(t, open(), Period{})
	kept := open()
	if covered, err := kept.Survey(); err != nil || covered.Length() != 5001*time.Second || !reflect.DeepEqual(entriesOf(t, kept, Period{}), want) {
		t.Fatalf("the kept entries differ, over %v: %v", covered, err)
	}
	store := new(Store)
	for _, e := range want {
		must(t, store.Add(e.Record))
	}
	store.Seal()
	kept.kept = store // Keep compresses only a far larger input.
	some := entriesOf(t, kept, Period{Since: request(3000).Time, Until: request(3001).Time})
	first := some[0].Place
	if len(some) > 3 || first > 3001 || first+len(some) <= 3001 || !reflect.DeepEqual(some, want[first:first+len(some)]) {
		t.Errorf("got %d entries from place %d", len(some), first)
	}
}

func TestAnyFieldLabelOrTagHasAValue(t *testing.T) {
	r := request(0)
	r.Turn = 2
	r.Labels = map[string]string{"team": "a", "model": "mine", "status": "gold"}
	r.Tags = map[string]string{"team": "b", "user": "ann"}
	for name, want := range map[string]string{
		"team": "a", "user": "ann", "model": "m", "status": "gold", "turn": "2", "stream": "true", "prompt_tokens": "0",
		"claimed_prompt_ms": "103.5", "cached_tokens": None, "arrivals": None, "nothing": None,
	} {
		where, err := ParseWhere([]string{name + "=other", name + "=" + want})
		if got := Value(r, name); got != want || err != nil || !where.Holds(r) {
			t.Errorf("%s is %q, want %q: %v", name, got, want, err)
		}
	}
}

func FuzzParseWhere(f *testing.F) {
	for _, seed := range []string{"team=a", " a = b=c", "=", "team"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, condition string) {
		where, err := ParseWhere([]string{condition})
		if err != nil || len(condition) > 200 {
			return
		}
		if again, err := ParseWhere(where.Conditions()); err != nil || !reflect.DeepEqual(again, where) {
			t.Errorf("%q gives %v, and then %v, %v", condition, where, again, err)
		}
	})
}

func TestOnlyTheSurroundingsOfAPeriodOrAnIDAreDecoded(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		text.WriteString(lineOf(numbered(i)) + "\n")
	}
	text.WriteString(`{"v":1,"time":"2020-01-01T00:00:00Z","level":"info"}` + "\n")
	path := filepath.Join(t.TempDir(), "records.jsonl")
	must(t, os.WriteFile(path, []byte(text.String()), 0o600))
	for _, narrow := range []func(*Input){
		func(in *Input) { in.Narrow(Period{request(3000).Time, request(3001).Time}) },
		func(in *Input) { must(t, in.NarrowTo("r3000")) },
	} {
		sources, _ := Open([]string{path}, nil, nil)
		in := NewInput(sources, Options{})
		covered, err := in.Extent()
		must(t, err)
		narrow(in)
		wantSeconds(t, in, seconds(2399, 3602))
		if in.Unread != 5000-in.Records || in.Skips[0].Total() != 1 || covered.Length() != 5000*time.Second || in.Covered != covered {
			t.Errorf("%d unread and %v skipped, over %v and %v", in.Unread, in.Skips, covered, in.Covered)
		}
	}
}
