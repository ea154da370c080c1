package causes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
)

// TestABusyMinuteBeforeAQuietNight holds the mixed loads to their floors when they are a small part of the records.
func TestABusyMinuteBeforeAQuietNight(t *testing.T) {
	const nightly = 1500
	var all []*Recording
	for _, r := range saved(t) {
		if r.Kind != KindMixed {
			continue
		}
		busy := len(r.records)
		r.records = slices.Concat(r.records, r.loneRequests(nightly))
		r.analyse(t)
		r.records, r.requests = r.records[:busy], r.requests[:busy]
		all = append(all, r)
	}
	Judge(t, all...)
}

// loneRequests come one a minute after the recording, and take what its engine's costs say.
func (r *Recording) loneRequests(n int) (records []*accounting.Record) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		prompt, output := 200+random.IntN(600), 20+random.IntN(200)
		ms := r.Cost["step_ms"] + float64(prompt)*(r.Cost["prompt_ms"]+float64(prompt)/2*r.Cost["attention_ms"])
		var arrivals []accounting.Arrival
		for made := range output {
			arrivals = append(arrivals, accounting.Arrival{Ms: ms, Tokens: 1})
			ms += r.Cost["step_ms"] + r.Cost["decode_ms"] + float64(prompt+made)*r.Cost["context_ms"]
		}
		like, first, last := r.records[0], arrivals[0].Ms, arrivals[output-1].Ms
		record := &accounting.Record{
			Time: like.Time.Add(time.Hour + time.Duration(i)*time.Minute), ID: fmt.Sprint("night", i),
			Upstream: like.Upstream, Engine: like.Engine, Model: like.Model, Stream: true, Outcome: accounting.OK,
			TTFTMs: &first, DecodeMs: new(last - first), DurationMs: &last, ITLCount: output - 1,
			PromptTokens: &prompt, OutputTokens: &output, Arrivals: arrivals,
		}
		record.FindStalls()
		record.Arrivals = nil
		records = append(records, record)
	}
	return records
}
