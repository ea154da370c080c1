package present

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
)

// turn has 100 prompt tokens for each turn so far, and finds those of the turn before in the cache.
// It takes 300 ms in the model, after 900 ms in the client.
func turn(conversation string, n int) *accounting.Record {
	r := request(0, 100, 20, 11)
	r.Conversation = conversation
	r.Turn = n
	r.PromptTokens = new(100 * n)
	r.CachedTokens = new(100 * (n - 1))
	if n > 1 {
		r.ReusableTokens = new(100 * (n - 1))
		r.IdleMs = new(900.0)
	}
	return r
}

// missedTurn leaves out its cached count, as vLLM does for 0.
func missedTurn(n int, cause, changed string) *accounting.Record {
	r := turn("a", n)
	r.CachedTokens = nil
	r.CacheMiss = cause
	r.Changed = changed
	return r
}

func withPromptTime(r *accounting.Record, ms float64, verdict string) *accounting.Record {
	r.Claimed = &accounting.Claimed{PromptMs: &ms}
	r.UnaccountedMs = new(*r.TTFTMs - ms)
	r.Verdict = verdict
	return r
}

func TestConversations(t *testing.T) {
	type records = []*accounting.Record
	opening := missedTurn(1, "", "system")
	for name, c := range map[string]struct {
		records records
		json    string
		text    []string
	}{
		"a retry, a one-off request, and a conversation that began before the records": {
			records: records{turn("a", 2), turn("a", 1), turn("a", 2), turn("once", 1), turn("twice", 1), turn("b", 7), turn("b", 8)},
			json: "count=2 turns.p50=5 turns.max=8 sampled= model_ms.count=4 client_ms.mean=900 reusable_tokens=1500 missed_tokens=0 misses= " +
				"by_turn.#=3 by_turn.1.requests=2 by_turn.1.cache_hit_rate=0.5 by_turn.2.from=6 by_turn.2.to=8",
			text: []string{"model (s) 1.20 25%", "client (s) 3.60 75%, median 900.0 ms", "6-8 2 750 86.7% 0 100.00 900.00", "no second turn followed"},
		},
		"misses by cause, too few to price": {
			records: records{
				missedTurn(2, "changed", "system"), missedTurn(3, "moved", ""), missedTurn(4, "not_reused", ""),
				missedTurn(5, "changed", "messages[1]"), missedTurn(6, "changed", "messages[3]"), missedTurn(7, "changed", "messages[3]"),
			},
			json: "missed_tokens=2100 misses.#=4 misses.0.part=messages misses.0.tokens=1500 misses.0.requests=3 misses.0.estimated_lost_ms= " +
				"misses.1.cause=not_reused misses.3.part=system by_turn.0.cache_hit_rate=0",
			text: []string{
				"changed: messages 3 1,500 - -", "most often messages[3]. Only append", `"system" changed in 1 turn. Keep`,
				"Route all turns", "lacked the prefix", "unknown for 6 of 6 requests",
			},
		},
		"one miss is priced by an audited prompt time, and never by a false one": {
			records: records{
				withPromptTime(missedTurn(4, "changed", "tools"), 80, accounting.Agrees),
				withPromptTime(missedTurn(2, "moved", ""), 80, accounting.Disagrees),
			},
			json: "misses.0.estimated_lost_ms=60 misses.0.priced_requests=1 misses.1.estimated_lost_ms= misses.1.priced_requests=0",
			text: []string{"changed: tools 1 300 ~0.060 ~60", "~ marks an estimate"},
		},
		"a change is no miss where the cache is not reported": {
			records: records{missedTurn(2, "", "tools")},
			json:    "reusable_tokens= missed_tokens= misses= changed_in_later_turns.tools=1",
			text:    []string{"Misses cannot be seen", `"tools" changed in 1 turn`},
		},
		"new conversations share no prefix": {
			records: append(slices.Repeat(records{opening}, 5), turn("a", 2)),
			text:    []string{`In 5 of 5 first turns, "system" was unlike`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := formats(t, build(analysis.Options{}, c.records...), analysis.Options{}, c.records)
			wantJSON(t, gjson.Get(out["json"], "conversations"), c.json)
			wantWords(t, out["text"], c.text...)
		})
	}
}

func TestFirstTurnsAloneAreNoConversations(t *testing.T) {
	for format, text := range formats(t, build(analysis.Options{}, turn("a", 1), turn("b", 1)), analysis.Options{}, nil) {
		if strings.Contains(strings.ToLower(text), "conversation") {
			t.Errorf("%s:\n%s", format, text)
		}
	}
}

func TestMissesAgainstABaseline(t *testing.T) {
	r := against(build(analysis.Options{}, missedTurn(2, "moved", "")), build(analysis.Options{}, turn("a", 2)))
	wantWords(t, formats(t, r, analysis.Options{}, nil)["text"], "Reusable tokens missed 100% 0% -100.0 pt")
}
