package compare

import (
	"strings"
	"testing"
)

func TestWrongRulesSayWhatIsRight(t *testing.T) {
	for rule, want := range map[string]string{
		"tpot>5%":                  "ttft, tpot, duration, itl, max_gap, arrival_gap, final_gap, first_content, decode_tps, ",
		"tpot.p51>5%":              "followed by one of .p50, .p90",
		"speed>5%":                 "goodput, output_tokens_per_second, requests_per_second",
		"tpot.p50":                 "with the quotes",
		"tpot.p50>=5%":             "without =",
		"tpot.p50>5":               "needs a percentage",
		"tpot.p50>50ms":            "--slo takes bounds",
		"tpot.p50>-5%":             "0 or more",
		"tpot.p50>NaN%":            "0 or more",
		"requests_per_second<-5%":  "means worse by more than",
		"requests_per_second>100%": "could never fail",
	} {
		if _, err := ParseGate(rule); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rule, err, want)
		}
	}
}

func FuzzParseGate(f *testing.F) {
	for _, rule := range []string{"tpot.p50>5%", " TTFT_ms.p99 > 0.5 % ", "goodput>-0%", "itl.mean>1e9%", ">", "a<b"} {
		f.Add(rule)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		gate, err := ParseGate(rule)
		if err != nil {
			return
		}
		if again, err := ParseGate(gate.String()); err != nil || again != gate {
			t.Errorf("%q was written as %q, which reads as %q, %v", rule, gate, again, err)
		}
	})
}
