package explain

import (
	"testing"

	"github.com/tokwire/tokwire/accounting"
)

func TestDisagreement(t *testing.T) {
	r := accounting.Record{
		FinishReason: "stop", ExpectedDecodeMs: new(2467.8), TTFTMs: new(100.0), UnaccountedMs: new(-150.0),
		PromptTokens: new(9), OutputTokens: new(134),
		Claimed: &accounting.Claimed{DecodeMs: new(18.4), DecodeTokens: new(135), DecodeTPS: new(54.3)},
	}
	for finding, want := range map[string]string{
		"decode_time": "18.4 ms to decode 135 tokens, but on the wire they took 2467.8 ms",
		"own_rate":    "54.3 tok/s, but its own 135 tokens in 18.4 ms make 7337.0 tok/s",
		"prompt_time": "250.0 ms of queue and prompt time, but the first token came after 100.0 ms",
		"token_count": "no prompt and 135 output tokens in its timings, but 9 and 134 in its usage",
	} {
		r.Findings = []string{finding}
		if got := Disagreement(&r); got != `On a request that ended in "stop", the engine claimed `+want+"." {
			t.Errorf("%s: %s", finding, got)
		}
	}
	if got := Disagreement(&accounting.Record{Findings: []string{"decode_time"}}); got != "" {
		t.Errorf("without figures: %s", got)
	}
}

func TestPrintable(t *testing.T) {
	if got, want := Printable("世 a\x1b[2J\n\u202e\xff"), `世 a\x1b[2J\n\u202e`+"\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
