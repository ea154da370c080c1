package analysis

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

// Each figure has one value, so a digest's percentiles are exact too.
func TestStoredDigestsAddUpToTheSummaryOfTheirRecords(t *testing.T) {
	const tokens = `"prompt_tokens":700,"cached_tokens":0,"output_tokens":3,"reasoning_tokens":1,"ttft_ms":10.5,"first_content_ms":10.5,
		"decode_ms":20,"decode_tps":100,"itl_count":2,"max_gap_ms":10,"final_gap_ms":900,"arrivals":[[10.5,1],[20.5,1],[30.5,1]],`
	kinds := []string{
		tokens + `"stream":true,"outcome":"ok","attribution":"exact","verdict":"agrees","finish_reason":"stop","in_flight":4`,
		tokens + `"stream":true,"outcome":"truncated","notes":["ttft_upper_bound"],"verdict":"unchecked"`,
		`"stream":true,"outcome":"cancelled"`,
		`"outcome":"timeout"`,
		`"outcome":"http_error","status":429`,
	}
	whole := NewBuilder(Options{})
	rollup := NewRollup(Options{Covered: history.Period{Since: time.Unix(0, 0), Until: time.Unix(10, 0)}}, time.Second)
	for piece := range 2 {
		var records []*accounting.Record
		causes := NewCauses(history.Period{})
		for i, members := range kinds {
			r := &accounting.Record{Time: time.Unix(int64(piece*len(kinds)+i), 0), Upstream: "u", Engine: "vllm", Model: "m", DurationMs: new(1000.0)}
			if err := json.Unmarshal([]byte("{"+members+"}"), r); err != nil {
				t.Fatal(err)
			}
			records = append(records, r)
			causes.Add(history.Entry{Record: r})
			whole.Add(history.Entry{Record: r})
		}
		var stored Digest
		text, _ := json.Marshal(NewDigest(records, history.Period{}, causes))
		if err := json.Unmarshal(text, &stored); err != nil || !stored.IsCurrent() || new(Digest).IsCurrent() {
			t.Fatalf("%v in %s", err, text)
		}
		rollup.Add(&stored)
	}
	got, _ := json.Marshal(rollup.Report().Summary)
	got = bytes.ReplaceAll(got, []byte(`,"percentile_error":0.01`), nil)
	if want, _ := json.Marshal(whole.Report(nil).Summary); string(got) != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
