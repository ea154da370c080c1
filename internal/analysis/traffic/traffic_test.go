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
		second + `"cached_tokens":1081`:                                  {0, 0, 1081},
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

func TestABeginningThatMayHaveBeenEvictedIsStillShared(t *testing.T) {
	const first, hit, missed = `"prompt_tokens":900`, `"prompt_tokens":900,"cached_tokens":800,`, `"prompt_tokens":1000`
	for name, c := range map[string]struct {
		members []string
		evicts  bool
		want    int
	}{
		"nothing held it":          {[]string{first, hit + `"duration_ms":500`, missed}, true, 800},
		"a running request did":    {[]string{first, hit + `"duration_ms":5000`, missed}, true, 0},
		"nothing was ever evicted": {[]string{first, hit + `"duration_ms":500`, missed}, false, 0},
		"not all begin alike":      {[]string{first, hit + `"duration_ms":1500`, missed, hit + `"duration_ms":500`, missed}, true, 0},
	} {
		last := len(c.members) - 1
		all := records(t, c.members...)
		if c.evicts {
			all[0].CacheMiss = accounting.MissNotReused
		}
		if got := New(all).Requests[last].Kept; got != c.want {
			t.Errorf("%s: it repeats %d tokens, want %d", name, got, c.want)
		}
	}
}

func TestClientsThatStayedAreAsPatientAsTheirLike(t *testing.T) {
	const quick, slow, leaves = `"prompt_tokens":9`, `"prompt_tokens":9,"duration_ms":3000`, `"outcome":"cancelled","duration_ms":2000`
	members := slices.Repeat([]string{quick, slow, slow, slow, leaves, quick + `,"labels":{"team":"b"}`}, 400)
	var leavers [6]int
	for i, r := range New(records(t, members...)).Requests {
		if r.LikelyPatienceMs == 2000 {
			leavers[i%6]++
		}
	}
	// A quarter of those who had to wait for 2 s left.
	if leavers[0] < 90 || leavers[0] > 110 || [5]int(leavers[1:]) != [5]int{0, 0, 0, 400, 0} {
		t.Errorf("of 400 of each kind, %v would leave", leavers)
	}
}
