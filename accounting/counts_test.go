package accounting_test

import (
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	. "github.com/tokwire/tokwire/internal/test/script" //nolint:revive // it is a notation
	"github.com/tokwire/tokwire/sseparse"
)

func counted(n int) string { return Count(T("a"), 7, n) }

func finish(reason string) string { return strings.Replace(Fin, "stop", reason, 1) }

func usage(members string) string { return `{"choices":[],"usage":{` + members + `}}` }

func TestCountsThatContradictEachOther(t *testing.T) {
	const noted = " attribution=estimated +counts_contradict"
	sharing := Of(100, counted(1), Second(counted(2)), 120, counted(3), Second(counted(4)), 140, counted(5), Second(counted(6)))
	twoOfThree := Of(100, counted(1), Second(counted(1)), 120, counted(2), Second(counted(2)), 140, counted(3), Second(counted(3)), Fin, Second(Fin))
	doubled := Paced(100, 20, 5, func(i int) string { return counted(2 * i) })
	run(t, []row{
		{"a shared count, choices of unequal length", "", Of(sharing, Fin, 160, Second(counted(7)), 180, Second(counted(8)), Second(Fin), U(7, 8)),
			"output_tokens=8 itl_count=6 decode_tps=50 -ttft_upper_bound" + noted},
		{"a shared count that each finish repeats", "", Of(
			100, counted(1), Second(counted(2)), 120, counted(3), Second(counted(4)), Count(Fin, 7, 4), Count(Second(Fin), 7, 4), U(7, 4)),
			"output_tokens=4 decode_tps=50" + noted},
		{"a shared count with no final usage", "", sharing, "output_tokens=6 decode_tps=50" + noted},
		{"a count for each choice", "", Of(twoOfThree, U(7, 6)), "output_tokens=6 attribution=exact -counts_contradict"},
		{"a usage event for each choice", "", Of(twoOfThree, U(7, 3), U(7, 3)), "output_tokens=6 attribution=exact -counts_contradict"},
		{"final usage below the choices' sum", "", Of(twoOfThree, U(7, 4)), "output_tokens=4" + noted},
		{"final usage below the running count", "", Of(doubled, Fin, U(7, 5)), "output_tokens=5 decode_tps=50 -count_fell" + noted},
		{"the same on the finish event", "", Of(doubled, Count(Fin, 7, 5)), "output_tokens=5 decode_tps=50" + noted},
		{"a closing zero is a placeholder", "", Of(doubled, Fin, U(7, 0)), "output_tokens=10 attribution=estimated +count_fell"},
		{"no tokens for all that text", "", Of(Texts(), Fin, U(7, 0)), "prompt_tokens=7 output_tokens= ttft_ms=100" + noted},
		{"an echo of no tokens", "", Of(100, T("the prompt"), finish("length"), U(7, 0)), "output_tokens=0 -counts_contradict"},
		{"more cached than sent", "", Of(Texts(), Fin, usage(`"prompt_tokens":7,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":8}`)),
			"prompt_tokens=7 cached_tokens=" + noted},
		{"all cached", "", Of(Texts(), Fin, usage(`"prompt_tokens":7,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":7}`)),
			"cached_tokens=7 attribution=exact -counts_contradict"},
		{"more reasoning than output", "", Of(Texts(), Fin, usage(`"prompt_tokens":7,"completion_tokens":3,"total_tokens":10,"reasoning_tokens":4`)),
			"output_tokens=3 reasoning_tokens=" + noted},
	})
}

func TestZeroCachedTokensFromOllama(t *testing.T) {
	cached := func(n string) Stream {
		return Of(Texts(), Fin, usage(`"prompt_tokens":7,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":`+n+`}`))
	}
	run(t, []row{
		{"a hit", "ollama", cached("4"), "cached_tokens=4"},
		{"the constant of older releases", "ollama", cached("0"), "cached_tokens="},
	})
}

func TestUsageOnEachFinishEvent(t *testing.T) {
	both := Of(100, T("a"), Second(T("a")), 120, T("a"), Second(T("a")), 140, T("a"), Second(T("a")))
	rest := Of(160, Second(T("a")), 180, Second(T("a")))
	for _, c := range []row{
		{"each prompt's own", "tgi", Of(both, Count(Fin, 20, 3), rest, Count(Second(Fin), 10, 5)), "prompt_tokens=30 output_tokens=8 attribution=exact"},
		{"the same from an unknown server", "", Of(both, Count(Fin, 20, 3), rest, Count(Second(Fin), 10, 5)), "prompt_tokens=30 output_tokens=8 attribution=exact"},
		{"the sum so far", "", Of(both, Count(Fin, 30, 6), rest, Count(Second(Fin), 30, 8)), "prompt_tokens=30 output_tokens=8 attribution=exact"},
	} {
		r := measure(c.Engine, sseparse.Completions, sseparse.SSE, accounting.Options{}, c.Stream)
		if err := Match(r, c.Want, Slack{}); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
	}
}

func TestFinishReasons(t *testing.T) {
	stopping := strings.Replace(T("a"), "null", `"stop"`, 1)
	run(t, []row{
		{"a stop before the tokens", "", Of(5, Fin, Texts(), finish("length"), Done), "finish_reason=length outcome=ok"},
		{"and then an early end", "", Of(5, Fin, Texts()), "finish_reason= outcome=truncated"},
		{"and then only the protocol's ending", "", Of(5, Fin, Texts(), Done), "finish_reason=stop outcome=ok"},
		{"a stop on every event", "", Of(100, stopping, 120, stopping, 140, stopping, U(7, 3)), "finish_reason=stop outcome=ok decode_tps=50"},
		{"a filter objects after the stop", "", Of(Texts(), Fin, finish("content_filter"), Done), "finish_reason=content_filter"},
		{"or after the limit", "", Of(Texts(), finish("length"), finish("content_filter"), Done), "finish_reason=content_filter"},
		{"a stop beside the usage", "", Of(Texts(), finish("tool_calls"), Count(Fin, 7, 3), Done), "finish_reason=tool_calls"},
	})
}

func TestUsageThatComesLongAfterTheFinish(t *testing.T) {
	text := Paced(100, 10, 20, letter)
	late := Of(600, `{"choices":[{"index":0,"content_filter_results":{}}]}`, U(7, 21), Done)
	const want = "decode_tps=100 max_gap_ms=10 final_gap_ms=0 output_tokens=21"
	run(t, []row{
		{"the finish has its own step", "", Of(text, 300, Fin, late), want + " attribution=exact"},
		{"it comes with the last text", "", Of(text, Fin, late), want + " attribution=estimated"},
		{"the usage is only a step later", "", Of(text, Fin, 300, U(7, 21)), want + " attribution=exact"},
	})
}

func TestTotalTime(t *testing.T) {
	for _, c := range []struct {
		claimed float64
		want    string
	}{
		{130, "verdict=agrees"},
		{170, "findings=total_time"}, // the exchange took 140 ms
		{30, "findings=total_time"},  // the tokens took 40 ms
	} {
		var m accounting.Meter
		for _, w := range Texts() {
			m.Add(w.At, &sseparse.Event{Choices: []sseparse.Choice{{Size: 1}}})
		}
		m.Add(Texts()[2].At, &sseparse.Event{Done: true, Claim: sseparse.Claim{TotalMs: sseparse.Maybe[float64]{V: c.claimed, OK: true}}})
		r := accounting.Record{DurationMs: new(140.0)}
		m.Finish(&r)
		if err := Match(&r, c.want, Slack{}); err != nil {
			t.Errorf("%v ms: %v", c.claimed, err)
		}
	}
}
