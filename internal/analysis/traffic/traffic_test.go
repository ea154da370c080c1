package traffic

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

// records are a second apart, and have these members.
func records(t *testing.T, members ...string) (all []*accounting.Record) {
	for i, own := range members {
		r := &accounting.Record{Time: time.Unix(int64(1e9+i), 0), Outcome: accounting.OK, OutputTokens: new(100), DurationMs: new(500.0)}
		if err := json.Unmarshal([]byte("{"+own+"}"), r); err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

func TestWhatAPromptRepeats(t *testing.T) {
	const first, second = `"conversation":"a","turn":1,"prompt_tokens":1000`, `"conversation":"a","turn":2,"idle_ms":500,"prompt_tokens":1500,`
	for members, want := range map[string][3]int{ // After, From and Kept
		second + `"cached_tokens":1088`:                                  {0, 0, 1100},
		second + `"cached_tokens":992`:                                   {0, 0, 1000},
		second + `"cached_tokens":0,"cache_miss":"not_reused"`:           {0, 0, 1100},
		second + `"cached_tokens":160,"changed":"system"`:                {0, 0, 160},
		`"prompt_tokens":900,"cached_tokens":800`:                        {None, 0, 800},
		`"prompt_tokens":900,"cached_tokens":800,"labels":{"team":"b"}`:  {None, None, 0},
		`"prompt_tokens":900,"conversation":"b","turn":2,"idle_ms":5000`: {None, None, 0},
	} {
		r := New(records(t, first, members)).Requests[1]
		if got := [3]int{r.After, r.From, r.Kept}; got != want {
			t.Errorf("%s: got %v, want %v", members, got, want)
		}
	}
}

func TestMooncakeSharesOnlyWholeBlocks(t *testing.T) {
	got := New(records(t,
		`"conversation":"a","turn":1,"prompt_tokens":1000`,
		`"conversation":"a","turn":2,"prompt_tokens":1536,"cached_tokens":1088`,
		`"conversation":"a","turn":3,"prompt_tokens":1700`,
		`"outcome":"http_error"`,
		`"outcome":"cancelled","output_tokens":null,"labels":{"team":"b"}`,
		`"prompt_tokens":600,"cached_tokens":512`,
		`"prompt_tokens":99999999`,
	))
	const want = "[{0 1000 100 [0 1]} {1000 1536 100 [0 2 3]} {2000 1700 100 [0 2 3 4]} {5000 600 100 [0 8]}]"
	if rows := fmt.Sprint(slices.Collect(got.Mooncake())); rows != want || got.LeftOut != 2 || got.Guessed != 1 {
		t.Errorf("got %s with %d left out and %d guessed, want %s with 2 and 1", rows, got.LeftOut, got.Guessed, want)
	}
}
