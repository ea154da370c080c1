package causes

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

func TestTheModelIsRightOrAbsent(t *testing.T) {
	var pace, prompt, slots, stepTokens share
	near := func(got, want float64) bool { return math.Abs(got/want-1) <= 0.1 }
	for _, r := range saved(t) {
		if r.Cost == nil {
			continue
		}
		m := model.Fit(r.records)
		var reread model.Model
		data, err := json.Marshal(m)
		check(t, err)
		check(t, json.Unmarshal(data, &reread))
		if !reflect.DeepEqual(m, &reread) {
			t.Errorf("%s: %+v was saved, and %+v read", r.name, m, reread)
		}
		const tokens = 1000
		if ms, known := m.LoneStepMs(tokens); known {
			pace.add(near(ms, r.Cost["step_ms"]+r.Cost["decode_ms"]+tokens*r.Cost["context_ms"]))
		}
		prompt.add(near(m.PromptMs(0, tokens), tokens*(r.Cost["prompt_ms"]+tokens/2*r.Cost["attention_ms"])))
		if m.Slots > 0 {
			slots.add(m.Slots == r.Settings["slots"])
		}
		if m.StepTokens > 0 {
			stepTokens.add(near(float64(m.StepTokens), float64(r.Settings["step_tokens"])))
		}
	}
	atLeast(t, "the lone pace", pace, 100)
	atLeast(t, "a prompt's time", prompt, 90)
	atLeast(t, "the slots", slots, 100)
	atLeast(t, "a step's tokens", stepTokens, 90)
}

// TestSettledCausesStay cuts each recording at several moments, and leaves the requests that were open as they then were.
func TestSettledCausesStay(t *testing.T) {
	const cuts = 6
	var changed, settled share
	for _, r := range saved(t) {
		if r.Kind != KindMixed && r.Kind != KindPlanted {
			continue
		}
		whole := Span{r.records[0].Time, lifeOf(r.records[len(r.records)-1]).End}
		for cut := 1; cut <= cuts; cut++ {
			now := whole.Start.Add(fromMs(toMs(whole.End.Sub(whole.Start)) * float64(cut) / (cuts + 1)))
			a := why.New()
			var final []why.Request
			for i, record := range r.records {
				switch life := lifeOf(record); {
				case life.End.Before(now):
					a.Add(withoutAnswers(*record))
					final = append(final, r.requests[i])
				case life.Start.Before(now):
					a.AddOpen(asItWas(record, toMs(now.Sub(life.Start))), now)
				}
			}
			for i, got := range a.Requests() {
				settled.add(got.Settled)
				if !got.Settled {
					continue
				}
				differs := got.PartsMs[why.Pending] > 0 || differ(got.PartsMs, final[i].PartsMs)
				changed.add(differs)
				if differs && r.ListMisses {
					t.Logf("%s %s at cut %d:\n\t%s\n\t%s", r.name, got.ID, cut, listParts(got.PartsMs), listParts(final[i].PartsMs))
				}
			}
		}
	}
	atLeast(t, "ended requests that are settled", settled, 50)
	under(t, "settled requests that changed", changed, 1)
}

// differ reports whether a long wait of one is not matched by the other.
func differ(a, b why.Parts) bool {
	for _, part := range []why.Part{why.Queue, why.OthersPrefill, why.Preempted, why.Pause, why.Unexplained, why.LostCache} {
		if max(a[part], b[part]) >= longWaitMs && !matches(a[part], b[part]) {
			return true
		}
	}
	return false
}

// asItWas keeps what the proxy knew of a request so long after its start.
func asItWas(r *accounting.Record, ms float64) *accounting.Record {
	open := &accounting.Record{Time: r.Time, ID: r.ID, Upstream: r.Upstream, Model: r.Model, Stream: r.Stream, ProxyMs: r.ProxyMs}
	if r.TTFTMs != nil && *r.TTFTMs < ms {
		open.TTFTMs = r.TTFTMs
	}
	return open
}
