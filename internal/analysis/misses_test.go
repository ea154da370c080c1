package analysis

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// prefillEngine has a known cost for each token, which doubles at the position doublesAt.
type prefillEngine struct {
	fixedMs, tokenMs, doublesAt float64
	noise                       float64 // as a share of the time
	queued, queueMs             float64 // the share of requests that wait, and their mean wait
	missEvery                   int
}

func (e prefillEngine) readMs(from, to int) float64 {
	ms := 0.0
	for position := from; position < to; position += 10 {
		ms += 10 * e.tokenMs * (1 + float64(position+5)/e.doublesAt)
	}
	return ms
}

// play holds 20 conversations of 10 turns, and returns their misses with the true cost.
func (e prefillEngine) play(seed uint64) (estimate Miss, trueMs float64) {
	random := rand.New(rand.NewPCG(seed, 1))
	var records []*accounting.Record
	now := time.Unix(1_800_000_000, 0)
	for range 20 {
		before := 0
		for n := range 10 {
			prompt := before + 10*(2+random.IntN(60))
			r := &accounting.Record{
				Time: now, Stream: true, Outcome: accounting.OK, Conversation: "c", Turn: n + 1,
				PromptTokens: &prompt, CachedTokens: new(before), ReusableTokens: new(before),
			}
			if n > 0 && random.IntN(e.missEvery) == 0 {
				r.CacheMiss = accounting.MissNotReused
				r.CachedTokens = nil
				trueMs += e.readMs(0, before)
			}
			ms := (e.fixedMs + e.readMs(OrZero(r.CachedTokens), prompt)) * (1 + e.noise*(2*random.Float64()-1))
			if random.Float64() < e.queued {
				ms += e.queueMs * random.ExpFloat64()
			}
			r.TTFTMs = &ms
			r.DurationMs = &ms
			records = append(records, r)
			now = now.Add(time.Minute)
			before = prompt
		}
	}
	in := history.NewInput([]history.Source{history.Of(records...)}, history.Options{})
	report, _ := Analyse(in, Options{}, NewCauses(history.Period{}), nil)
	estimate = report.Conversations.Misses[0]
	if lostMs := report.Why.PartsMs[why.LostCache]; math.Abs(OrZero(estimate.EstimatedLostMs)-lostMs) > 0.1 {
		panic("a miss has two prices")
	}
	return estimate, trueMs
}

func TestThePriceOfMisses(t *testing.T) {
	for name, c := range map[string]struct {
		engine      prefillEngine
		tolerance   float64
		leastPriced int // of 20 runs
	}{
		"linear":            {prefillEngine{30, 0.2, math.Inf(1), 0, 0, 0, 5}, 0.001, 20},
		"steeply bent":      {prefillEngine{30, 0.4, 1300, 0, 0, 0, 5}, 0.05, 20},
		"every turn missed": {prefillEngine{30, 0.4, 3000, 0.05, 0, 0, 1}, 0.1, 20},
		"noisy":             {prefillEngine{30, 0.4, 3000, 0.1, 0, 0, 5}, 0.1, 20},
		"a third queued":    {prefillEngine{30, 0.4, 3000, 0.05, 0.33, 3000, 5}, 0.1, 20},
		"most queued":       {prefillEngine{30, 0.4, 3000, 0.05, 0.8, 3000, 5}, 0.25, 0},
		"all queued":        {prefillEngine{30, 0.4, 3000, 0.05, 1, 3000, 5}, 0.25, 0},
		"lost in the noise": {prefillEngine{600, 0.01, math.Inf(1), 0.15, 0, 0, 5}, 0.25, 0},
	} {
		priced := 0
		worst := 0.0
		for seed := range uint64(20) {
			if miss, trueMs := c.engine.play(seed); miss.EstimatedLostMs != nil {
				priced++
				worst = max(worst, math.Abs(*miss.EstimatedLostMs/trueMs-1))
			}
		}
		t.Logf("%s: %d runs priced, at worst %.1f%% off", name, priced, 100*worst)
		if priced < c.leastPriced || worst > c.tolerance {
			t.Errorf("%s: want %d runs priced, within %v", name, c.leastPriced, c.tolerance)
		}
	}
}
