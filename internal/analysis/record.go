package analysis

import (
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/note"
)

// Timed reports whether the record's timings are the engine's, and not set by a slow client.
func Timed(r *accounting.Record) bool { return !r.HasNote(note.SlowClient) }

// answered reports whether the request got its whole answer, and was not only queued for one.
func answered(r *accounting.Record) bool {
	return r.Outcome == accounting.OK && !note.MakesNoAnswer(r.Notes)
}

// TPOTMs is the request's mean inter-token latency, or nil.
func TPOTMs(r *accounting.Record) *float64 {
	if OrZero(r.DecodeTPS) < leastSample {
		return nil
	}
	return new(1000 / *r.DecodeTPS)
}

// OrZero is for a sum or a comparison in which an unknown value must add nothing.
func OrZero[T int | float64](v *T) T {
	if v == nil {
		return 0
	}
	return *v
}

func msBetween(from, to time.Time) float64 { return float64(to.Sub(from)) / float64(time.Millisecond) }
