package conversation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/sseparse"
)

// missStory is one conversation that only adds to its history, unless edit changes a turn.
type missStory struct {
	name   string
	on     step   // what all its turns have in common
	counts string // the prompt and cached tokens of each turn, as in 140/0; a dash is no count
	edit   func(turn int, s *step)
	want   string // each later turn's cause, or the part that changed, or a dash
}

func expectMisses(t *testing.T, stories []missStory) {
	t.Helper()
	for _, story := range stories {
		tr := newTraffic(100)
		var got []string
		for i, counts := range strings.Fields(story.counts) {
			s := story.on
			s.body = under("rules", i+1)
			var cached int
			if n, _ := fmt.Sscanf(counts, "%d/%d", &s.prompt, &cached); n == 2 {
				s.cached = &cached
			}
			if story.edit != nil {
				story.edit(i+1, &s)
			}
			r := tr.send(s)
			switch {
			case r.Turn != i+1:
				t.Fatalf("%s: request %d is turn %d", story.name, i+1, r.Turn)
			case r.CacheMiss == accounting.MissChanged:
				got = append(got, r.Changed)
			case i > 0:
				got = append(got, cmp.Or(r.CacheMiss, "-"))
			}
		}
		if all := strings.Join(got, " "); all != story.want {
			t.Errorf("%s:\n got %s\nwant %s", story.name, all, story.want)
		}
	}
}

func inTurn(number int, edit func(*step)) func(int, *step) {
	return func(turn int, s *step) {
		if turn == number {
			edit(s)
		}
	}
}

func member(json string) func(int, *step) {
	return func(_ int, s *step) { s.body = with(json, s.body) }
}

func idleBefore(turn int, idle time.Duration) func(int, *step) {
	return inTurn(turn, func(s *step) { s.idle = idle })
}

func both(first, second func(int, *step)) func(int, *step) {
	return func(turn int, s *step) {
		first(turn, s)
		second(turn, s)
	}
}

func clock(turn int, s *step) { s.body = under(fmt.Sprint("9:0", turn), turn) }

const marker = `"cache_control":{"type":"ephemeral"}`

func TestMissesOnEngines(t *testing.T) {
	llama := step{engine: engines.LlamaCPP}
	expectMisses(t, []missStory{
		{"all is reused", step{}, "612/0 700/640", nil, "-"},
		{"but for a block and the template's end", step{}, "612/16 700/576", nil, "-"},
		{"a changed prefix", llama, "612/0 700/124", clock, "system"},
		{"changed bytes that the engine leaves out", llama, "612/0 700/608", clock, "-"},
		{"an eviction, or a template that renders anew", llama, "612/0 700/124", nil, "not_reused"},
		{"a move", llama, "612/0 700/0", inTurn(2, func(s *step) { s.upstream = "other" }), "moved"},
		{"vLLM leaves out a 0", step{}, "612/16 700/-", nil, "not_reused"},
		{"a block could be longer than this prompt", step{}, "612/0 700/0", nil, "-"},
		{"but not than this one", step{}, "9000/0 9100/0", nil, "not_reused"},
		{"an engine that never reports", llama, "612/- 700/-", nil, "-"},
		{"a request that ended before its usage", llama, "612/0 700/-", inTurn(2, func(s *step) { s.outcome = accounting.Cancelled }), "-"},
		{"a window that has shrunk", llama, "600/0 900/600 300/288", inTurn(3, func(s *step) { s.body = chat(turns("ann", 3)[2:]...) }), "- -"},
		{"an eviction, after changes that did no harm", llama, "612/0 900/608 1200/896 1500/0", clock, "- - not_reused"},
		{"another salt", step{}, "612/16 700/0", inTurn(2, func(s *step) { s.body = with(`"cache_salt":"b"`, s.body) }), "settings"},
		{"caching is turned off", llama, "612/0 700/0", member(`"cache_prompt":false`), "not_requested"},
		{"four ranks in turn", step{output: 40}, "500/0 1000/0 1500/0 2000/0 2500/528 3000/1024 3500/1536 4000/2032", nil, "- - - not_reused moved moved moved"},
		{"evictions that end anywhere", step{output: 40}, "500/16 1000/528 1500/704 2000/1264 2500/800 3000/0", nil, "- not_reused not_reused not_reused not_reused"},
		{"a template drops the reasoning of a tool loop", llama, "500/0 1500/900 2500/1900 2000/497", toolLoop, "- - -"},
		{"but not what came before it", llama, "500/0 1500/900 2500/1900 2000/4", toolLoop, "- - not_reused"},
	})
}

// toolLoop has two calls with reasoning, and then the user's next words.
func toolLoop(turn int, s *step) {
	thinking := func(id string) string { return with(`"reasoning_content":"hmm"`, call(id, "{}")) }
	s.body = chat([]string{"u:fix it", thinking("c1"), "t:c1:one", thinking("c2"), "t:c2:two", "a:done", "u:thanks"}[:2*turn-1]...)
}

// TestCoarseCaches plays thirty healthy turns from the start, and then an eviction.
func TestCoarseCaches(t *testing.T) {
	blocks := func(size, givenUp int) func(int) int {
		return func(shared int) int { return max(shared/size-givenUp, 0) * size }
	}
	gemini := func(shared int) int { return max(shared/8207, 1)*8207 - 23 }
	for _, c := range []struct {
		name          string
		on            step
		first, growth int
		count         func(shared int) int
	}{
		{"blocks of 1,648 and speculation", step{}, 1200, 330, blocks(1648, 1)},
		{"blocks of 64 and speculation", step{}, 1200, 330, blocks(64, 1)},
		{"blocks of 528", step{}, 300, 130, blocks(528, 0)},
		{"blocks of 784", step{}, 300, 130, blocks(784, 0)},
		{"the same behind a gateway", step{host: "gateway"}, 1200, 430, blocks(1648, 1)},
		{"Gemini's steps", step{host: "generativelanguage.googleapis.com", model: "gemini-3-flash-preview"}, 18000, 1000, gemini},
		{"the same under another name", step{host: "gateway"}, 18000, 1000, gemini},
	} {
		c.on.output = 50
		counts := []string{fmt.Sprint(c.first, "/0")}
		for i := range 30 {
			parent := c.first + i*c.growth
			counts = append(counts, fmt.Sprintf("%d/%d", parent+c.growth, c.count(parent+c.on.output-1)))
		}
		counts = append(counts, fmt.Sprint(c.first+31*c.growth, "/0"))
		expectMisses(t, []missStory{{c.name, c.on, strings.Join(counts, " "), nil, strings.Repeat("- ", 30) + "not_reused"}})
	}
}

func TestMissesOnOllama(t *testing.T) {
	ollama, native := step{engine: engines.Ollama}, step{engine: engines.Ollama, load: 80}
	long := func(turn int, s *step) {
		messages := turns("ann", turn)
		for i := range messages {
			messages[i] += strings.Repeat(".", 1000)
		}
		s.body = chat(messages...)
	}
	loads := inTurn(3, func(s *step) { s.load = 1500 })
	expectMisses(t, []missStory{
		{"a history that outgrows the context", ollama, "3001/4 3903/3001 2050/4", nil, "- cut"},
		{"with no count", ollama, "3001/- 3903/- 2050/-", nil, "- cut"},
		{"behind a gateway", step{host: "gateway"}, "3001/4 3903/3001 2050/4", nil, "- cut"},
		{"vLLM cuts only when asked", step{}, "3001/16 3903/2992 2050/16", member(`"truncate_prompt_tokens":4000`), "- cut"},
		{"or else its template has left something out", step{}, "3001/- 3903/- 2050/-", nil, "- -"},
		{"a prompt that grows by less than its history", ollama, "3000/4 3500/3000 3600/4 3900/4", long, "- cut cut"},
		{"the same with no count, where a context may end", ollama, "3200/- 3700/- 3800/-", long, "- cut"},
		{"elsewhere it may be denser text", ollama, "2200/- 2700/- 2800/-", long, "- -"},
		{"an eviction is no cut", ollama, "3000/4 3500/3000 3950/4", long, "- not_reused"},
		{"a load of the model", native, "500/- 600/- 700/- 800/-", loads, "- expired -"},
		{"a long pause on OpenAI's route", ollama, "500/- 600/500 700/-", idleBefore(3, 6*time.Minute), "- expired"},
		{"a model that stayed loaded", native, "500/- 600/500 700/-", idleBefore(3, 6*time.Minute), "- not_reused"},
	})
}

func TestMissesOnHostedAPIs(t *testing.T) {
	claude := step{host: "gateway", model: "anthropic/claude-sonnet-4"}
	openAI := step{host: "api.openai.com", model: "gpt-5.6"}
	marked := member(marker)
	setting := func(json string) func(int, *step) {
		return both(marked, inTurn(2, func(s *step) { s.body = with(json, s.body) }))
	}
	systemMarked := func(turn int, s *step) { s.body = with(`"system":[{"text":"rules",`+marker+`}]`, nth("ann", turn)) }
	lastMarked := func(turn int, s *step) {
		s.body = chat(slices.Replace(turns("ann", turn), 2*turn-2, 2*turn-1, fmt.Sprintf(`{"role":"user","content":[{"text":"ann asks %d",%s}]}`, turn, marker))...)
	}
	ranTool := func(first int) func(int, *step) {
		return both(marked, inTurn(2, func(s *step) { s.answer = sseparse.Answer{SeveralPasses: true, FirstPrompt: first} }))
	}
	// The provider leaves out the first block, which is new in every request.
	header := func(rules, opening string) func(int, *step) {
		return func(turn int, s *step) {
			system, messages := "rules", turns("ann", turn)
			if turn == 4 {
				system += rules
				messages[0] += opening
			}
			s.body = with(fmt.Sprintf(`%s,"system":[{"text":"cch=%d"},{"text":%q}]`, marker, turn, system), chat(messages...))
		}
	}
	const threeHits = "5100/0 5600/5093 6100/5593 6600/0"
	expectMisses(t, []missStory{
		{"below Claude's minimum", claude, "140/0 180/0", nil, "-"},
		{"below any cache's, under another name", step{host: "gateway"}, "140/0 180/0", nil, "-"},
		{"below Haiku's", step{host: "api.anthropic.com", model: "claude-haiku-4-5"}, "1500/0 2200/0 3000/0 3800/0 4400/0", marked, "- - - -"},
		{"below Gemini's", step{host: "gateway", model: "gemini-3.5-flash"}, "1500/0 2200/0 3000/0 3800/0 4400/0", nil, "- - - -"},
		{"a minimum that has fallen", step{host: "gateway", model: "claude-haiku-9"}, "600/0 900/593 1200/0", marked, "- not_reused"},
		{"no marker", claude, "5100/0 5500/0", nil, "not_requested"},
		{"a marker on the system prompt only", claude, "5100/0 5500/4000", systemMarked, "not_requested"},
		{"a marker on the last message", claude, "5100/0 5500/0", lastMarked, "not_reused"},
		{"a gateway that adds the markers", claude, threeHits, nil, "- - not_reused"},
		{"OpenAI's explicit mode", openAI, "5100/0 5500/0", member(`"prompt_cache_options":{"mode":"explicit"}`), "not_requested"},
		{"six minutes on Claude", claude, "5100/0 5500/0", both(marked, idleBefore(2, 6*time.Minute)), "expired"},
		{"with a lifetime of an hour", claude, "5100/0 5500/0", both(member(`"cache_control":{"ttl":"1h"}`), idleBefore(2, 6*time.Minute)), "not_reused"},
		{"six minutes on OpenAI", openAI, "5100/0 5500/0", idleBefore(2, 6*time.Minute), "not_reused"},
		{"forty", openAI, "5100/0 5500/0", idleBefore(2, 40*time.Minute), "expired"},
		{"after it has kept a prefix for longer", openAI, threeHits, both(idleBefore(3, time.Hour), idleBefore(4, 40*time.Minute)), "- - not_reused"},
		{"other thinking", claude, "5100/0 5500/0", setting(`"thinking":{"type":"disabled"}`), "settings"},
		{"another choice of tool", claude, "5100/0 5500/0", setting(`"tool_choice":{"type":"any"}`), "settings"},
		{"another speed", claude, "5100/0 5500/0", setting(`"speed":"fast"`), "settings"},
		{"a sum over two passes", claude, "5000/0 10339/10084 5506/5093", ranTool(5100), "- -"},
		{"with no count of the first", claude, "5000/0 10339/10084 5506/5093", ranTool(0), "- -"},
		{"that a gateway does not announce", claude, "5000/0 10339/10084 5506/5093", marked, "- -"},
		{"or that comes first", claude, "10339/10084 5506/5093", marked, "-"},
		{"a sum below the next prompt", claude, "3000/0 9632/6289 12000/3337", ranTool(3070), "- -"},
		{"a miss after a sum", claude, "5000/0 10339/10084 5506/0", ranTool(5100), "- not_reused"},
		{"a harmless header and an eviction", claude, threeHits, header("", ""), "- - not_reused"},
		{"and a real change of the system prompt", claude, threeHits, header(" changed", ""), "- - system"},
		{"and of a message", claude, threeHits, header("", " changed"), "- - messages[0]"},
	})
}

func TestFiguresFromTheTurnBefore(t *testing.T) {
	tr := newTraffic(100)
	first := tr.send(step{body: nth("ann", 1), prompt: 612})
	second := tr.send(step{body: nth("ann", 2)})
	third := tr.send(step{body: nth("ann", 3), prompt: 900})
	if first.IdleMs != nil || first.ReusableTokens != nil || *second.IdleMs != 2000 || *second.ReusableTokens != 612 || third.ReusableTokens != nil {
		t.Errorf("%+v\n%+v\n%+v", first, second, third)
	}
}
