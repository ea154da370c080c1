package causes

import (
	"encoding/json"
	"math"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

func TestTheModelIsRightOrAbsent(t *testing.T) {
	var pace, batches, prompt, slots, stepTokens share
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
		for _, bend := range m.Bends {
			batch := float64(bend.Batch)
			trueMs := r.Cost["step_ms"] + batch*(r.Cost["decode_ms"]+tokens*r.Cost["context_ms"])
			if batch > r.Cost["jump_batch"] {
				trueMs += r.Cost["jump_ms"]
			}
			batches.add(near(m.StepMs(bend.Batch, batch*tokens), trueMs))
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
	atLeast(t, "the pace of each batch", batches, 99.9)
	atLeast(t, "a prompt's time", prompt, 90)
	atLeast(t, "the slots", slots, 100)
	atLeast(t, "a step's tokens", stepTokens, 90)
}

func TestALongBusyTimeShowsNoLackOfMemory(t *testing.T) {
	records := Read(t, filepath.Join("testdata", "release-mixed")).records
	for times := 1; times <= 6; times++ {
		if tokens := model.Fit(repeated(records, times*len(records))).CacheTokens; tokens > 0 {
			t.Errorf("%d times over, it shows a cache of %d tokens", times, tokens)
		}
	}
}

func TestUnseenTrafficIsNoticed(t *testing.T) {
	for name, want := range map[string]bool{
		"half-110-all-unchunked": true, // by its stalls
		"half-141-slots":         true, // by its queue
		"mixed-14":               false,
		"live-1001":              false,
	} {
		if got := model.Fit(Read(t, filepath.Join("testdata", name)).records).Bypassed; got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// TestSettledCausesStay cuts each recording at many moments, and leaves the requests that were open as they then were.
func TestSettledCausesStay(t *testing.T) {
	const cuts = 20
	var settled, moved, stayed share
	for _, r := range saved(t) {
		if r.Kind != KindMixed && r.Kind != KindPlanted {
			continue
		}
		start := r.records[0].Time
		length := lifeOf(r.records[len(r.records)-1]).End.Sub(start)
		for cut := range cuts {
			a, final := r.cutAt(start.Add(length * time.Duration(cut+1) / (cuts + 1)))
			for i, got := range a.Requests() {
				settled.add(got.Settled)
				if !got.Settled {
					continue
				}
				hasMoved, hasChanged := compare(got.PartsMs, final[i].PartsMs)
				moved.add(hasMoved)
				stayed.add(!hasChanged)
				if (hasMoved || hasChanged) && r.ListMisses {
					t.Logf("%s %s at cut %d:\n\t%s\n\t%s", r.name, got.ID, cut+1, listParts(got.PartsMs), listParts(final[i].PartsMs))
				}
			}
		}
	}
	atLeast(t, "ended requests that are settled", settled, 50)
	under(t, "settled waits that moved", moved, 0.2)
	atLeast(t, "settled causes that stayed", stayed, 100)
}

// cutAt also returns what was made in the end of the requests that had ended by now.
func (r *Recording) cutAt(now time.Time) (a *why.Analysis, final []why.Request) {
	a = why.New()
	for i, record := range r.records {
		switch life := lifeOf(record); {
		case life.End.Before(now):
			a.Add(withoutAnswers(*record))
			final = append(final, r.requests[i])
		case life.Start.Before(now):
			a.AddOpen(asItWas(record, toMs(now.Sub(life.Start))), now)
		}
	}
	return a, final
}

// compare reports whether a long wait of one is not matched by the other, and whether the other has under half of a cause.
func compare(early, final why.Parts) (moved, changed bool) {
	for _, part := range []why.Part{why.Queue, why.OthersPrefill, why.Preempted, why.Pause, why.Unexplained, why.LostCache} {
		if longer := max(early[part], final[part]); longer >= longWaitMs {
			moved = moved || !matches(early[part], final[part])
			changed = changed || (part != why.Unexplained && min(early[part], final[part]) < longer/2)
		}
	}
	return moved, changed || early[why.Pending] > 0
}

// asItWas keeps what the proxy knew of a request so long after its start.
func asItWas(r *accounting.Record, ms float64) *accounting.Record {
	open := &accounting.Record{
		Time: r.Time, ID: r.ID, Instance: r.Instance, Upstream: r.Upstream, Loopback: r.Loopback,
		Model: r.Model, RequestModel: r.RequestModel, Stream: r.Stream, ProxyMs: r.ProxyMs,
	}
	if r.TTFTMs != nil && *r.TTFTMs < ms {
		open.TTFTMs = r.TTFTMs
	}
	return open
}
