package run

import (
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

func TestProgressCountsWaitsAndStalls(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	o := &observer{records: new(history.Store)}
	for _, r := range []*accounting.Record{
		{DurationMs: new(4000.0)},
		{DurationMs: new(2.0)},
		{DurationMs: new(3100.0), TTFTMs: new(100.0), FinalGapMs: new(3000.0)},
	} {
		r.Time = start
		r.Stream = true
		r.Outcome = accounting.Cancelled
		o.Started(r)
		o.Ended(r)
	}
	o.flush()
	const want = "tokwire | 5s | 3 done (3 not ok), 0 open | 1 gave up waiting | 1 stalled | last: TTFT 100 ms"
	if got := o.progress(start.Add(5 * time.Second)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
