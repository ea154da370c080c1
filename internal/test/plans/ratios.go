package plans

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/follow"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// JudgeLoadRatios follows each recording as a proxy would, up to the start of its last conversation.
func JudgeLoadRatios(t *testing.T, recordings []*Recording) {
	var errors []float64
	for _, r := range recordings {
		if r.MostPerSecond == 0 {
			continue
		}
		got, want, isKnown := r.loadRatio()
		t.Logf("%s %v: the load is %.2f, and is said to be %.2f (known: %v)", r.Name, r.Limits, want, got, isKnown)
		if isKnown {
			errors = append(errors, math.Abs(got-want))
		}
	}
	t.Logf("%d ratios are known, and off by %.2f in the median and %.2f at worst", len(errors), model.Quantile(errors, 0.5), model.Quantile(errors, 1))
	if len(errors) == 0 || model.Quantile(errors, 0.5) > 0.1 {
		t.Error("no ratio is known, or the median is off by over 0.1")
	}
}

func (r *Recording) loadRatio() (got, want float64, isKnown bool) {
	var now time.Time
	for _, each := range r.Records {
		if each.Turn <= 1 && each.Time.After(now) {
			now = each.Time
		}
	}
	records := slices.SortedFunc(slices.Values(r.Records), func(a, b *accounting.Record) int { return history.End(a).Compare(history.End(b)) })
	period := min(now.Sub(history.End(records[0])), 2*time.Minute)
	f := follow.New(func(*accounting.Record, why.Request) {}, func() {})
	var open []*accounting.Record
	var requests float64
	for _, each := range records {
		switch {
		case each.Time.After(now):
			continue
		case history.End(each).Before(now):
			f.Ended(each)
		default:
			known := &accounting.Record{Time: each.Time, Upstream: each.Upstream, Backend: each.Backend, Model: each.Model, Stream: each.Stream}
			if each.TTFTMs != nil && *each.TTFTMs < float64(now.Sub(each.Time).Milliseconds()) {
				known.TTFTMs = each.TTFTMs
			}
			open = append(open, known)
		}
		if now.Sub(each.Time) <= period {
			requests++
		}
	}
	f.Step(open, now, now)
	got, isKnown = f.Loads(open, now)[records[0].Upstream]
	return got, requests / period.Seconds() / r.MostPerSecond, isKnown
}
