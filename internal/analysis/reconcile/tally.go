package reconcile

import (
	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// Tally is the proxy's side. It must see every record of the run, warm-up included, since the engine counts them all.
type Tally struct {
	prompt, cached, output sum // tokens
	ttftMs                 sum
	decodeMs               float64 // the sum of all inter-token latencies
	gaps                   float64 // and their number
	firstTokens            float64 // one for each choice, since no gap comes before it

	// These count requests.
	ok          int
	endedEarly  int
	multiChoice int
	untimed     int // ok, with no TTFT that can be used
	uncounted   int // ok, with no token counts
}

// sum is a total, and how many values went into it.
type sum struct{ total, n float64 }

func add[T int | float64](s *sum, v *T) {
	if v != nil {
		s.total += float64(*v)
		s.n++
	}
}

func (s sum) known() *float64 {
	if s.n == 0 {
		return nil
	}
	return &s.total
}

// Add counts a record.
func (t *Tally) Add(r *accounting.Record) {
	add(&t.prompt, r.PromptTokens)
	add(&t.cached, r.CachedTokens)
	add(&t.output, r.OutputTokens)
	if r.OutputTokens != nil && *r.OutputTokens > 0 {
		t.firstTokens += float64(max(r.Choices, 1))
	}
	if r.Choices > 1 {
		t.multiChoice++
	}
	timed := !r.HasNote(note.SlowClient)
	switch r.Outcome {
	case accounting.OK:
		t.ok++
		if r.PromptTokens == nil && r.OutputTokens == nil {
			t.uncounted++
		}
		if r.TTFTMs == nil || !timed {
			t.untimed++
		}
	case accounting.HTTPError, accounting.Unreachable: // these cost the engine no tokens
	default:
		t.endedEarly++
	}
	if !timed {
		return
	}
	add(&t.ttftMs, r.TTFTMs)
	if r.DecodeTPS != nil && *r.DecodeTPS > 0 {
		t.decodeMs += float64(r.ITLCount) * 1000 / *r.DecodeTPS
		t.gaps += float64(r.ITLCount)
	}
}
