package sweep

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

func TestOnlySomePartsBearOnABound(t *testing.T) {
	r := request{ttftMs: 400, maxGapMs: 90, gaps: 10}
	all := why.Parts{why.Queue: 300, why.Prefill: 60, why.Decode: 500, why.Sharing: 200, why.Preempted: 80, why.Unexplained: 60}
	for bound, want := range map[analysis.Figure]why.Parts{
		analysis.TTFT:     {why.Queue: 300, why.Prefill: 60, why.Unexplained: 40},
		analysis.TPOT:     {why.Decode: 50, why.Sharing: 20, why.Preempted: 8, why.Unexplained: 2},
		analysis.MaxGap:   {why.Preempted: 80, why.Unexplained: 10},
		analysis.Duration: all,
	} {
		if got := r.bearingOn(bound, all); got != want {
			t.Errorf("%s: got %v, want %v", bound, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"c=1,2,4":                       "c 1 2 4",
		"max-rate = 0.5, inf":           "max-rate 0.5 inf",
		"d=a=b":                         "d a=b",
		"1,2,4":                         "give a name",
		"c=":                            "give a name",
		"=1":                            "cannot be a name",
		"{c}=1":                         "cannot be a name",
		"c=1,":                          "is empty",
		"c=1..8":                        "list each value",
		"c=1,2,1":                       "--repeat",
		"c=\x1b":                        "printable",
		"c=" + strings.Repeat("9", 101): "at most 100 bytes",
	} {
		spec, err := Parse(text)
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
		if err == nil && spec.Name+" "+strings.Join(spec.Values, " ") != want {
			t.Errorf("%q: got %v, want %s", text, spec, want)
		}
	}
}

// What is accepted reads the same when it is written again, and is valid in JSON.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"c=1,2,4,8", "rate = 0.5, inf", "x=-0,1e3,\"", "c=1..8", "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(spec.Name + "=" + strings.Join(spec.Values, ","))
		if err != nil || again.Name != spec.Name || !slices.Equal(again.Values, spec.Values) {
			t.Errorf("%q gives %v, and then %v, %v", text, spec, again, err)
		}
		for _, value := range spec.Values {
			if _, err := json.Marshal(Value(value)); err != nil {
				t.Error(err)
			}
		}
	})
}
