package plan

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/traffic"
)

// evenEngine takes 10 ms a step, 1 ms for each request that decodes, and 0.1 ms for each prompt token.
func evenEngine() Engine {
	return Engine{Model: model.Model{FixedMs: 10, RequestMs: 1, PromptTokenMs: 0.1}}
}

func asking(atMs float64, prompt, output int) traffic.Request {
	record := &accounting.Record{Stream: true}
	return traffic.Request{Record: record, AtMs: atMs, Prompt: prompt, Output: output, After: traffic.None, From: traffic.None}
}

// The expected times are worked out from evenEngine's costs.
func TestPlays(t *testing.T) {
	two := []traffic.Request{asking(0, 100, 11), asking(25, 200, 11)}
	turn := asking(999, 150, 1)
	turn.After, turn.IdleMs, turn.From, turn.Kept = 0, 50, 0, 111
	talk := []traffic.Request{two[0], turn}
	crowdedTalk := []traffic.Request{two[0], asking(140, 140, 1), turn}
	impatient := two[0]
	impatient.LikelyPatienceMs = 45
	for name, c := range map[string]struct {
		requests []traffic.Request
		change   func(*scenario)
		want     string // each request's first token, end and cached tokens
	}{
		"a prompt stalls a stream": {two, func(*scenario) {}, "20 158 0, 62 180 0, "},
		"one slot":                 {two, func(s *scenario) { s.Slots = 1 }, "20 130 0, 160 270 0, "},
		"small steps":              {two, func(s *scenario) { s.StepTokens = 101 }, "20 157 0, 73 190 0, "},
		"a cost of reading":        {two, func(s *scenario) { s.ReadingMs = 5 }, "25 169 0, 61 180 0, "},
		"small chunks":             {two, func(s *scenario) { s.ChunkTokens = 50 }, "30 166 0, 94 210 0, "},
		"no memory for both":       {two, func(s *scenario) { s.CacheTokens = 250 }, "20 130 0, 160 270 0, "},
		"two replicas":             {two, func(s *scenario) { s.replicas = 2 }, "20 130 0, 55 165 0, "},
		"a tenth of the load":      {two, func(s *scenario) { s.load = 0.1 }, "20 130 0, 280 390 0, "},
		"a turn waits and hits":    {talk, func(*scenario) {}, "20 130 0, 194 194 111, "},
		"round-robin misses":       {talk, func(s *scenario) { s.replicas = 2 }, "20 130 0, 205 205 0, "},
		"routing by conversation":  {talk, func(s *scenario) { s.replicas, s.routing = 2, byConversation }, "20 130 0, 194 194 111, "},
		"the end is evicted first": {crowdedTalk, func(s *scenario) { s.CacheTokens = 201 }, "20 130 0, 164 164 0, 199 199 61, "},
		"a client frees its slot":  {[]traffic.Request{impatient, two[1]}, func(s *scenario) { s.Slots = 1 }, "20 45 0, 83 193 0, "},
	} {
		s := scenario{Engine: evenEngine(), load: 1, replicas: 1}
		c.change(&s)
		var got strings.Builder
		for _, j := range newWorkload(&traffic.Traffic{Requests: c.requests, ShowsCache: true}).play(s).jobs {
			fmt.Fprintf(&got, "%.0f %.0f %d, ", j.first, j.end, j.cached)
		}
		if got.String() != c.want {
			t.Errorf("%s: got %s want %s", name, &got, c.want)
		}
	}
}

// randomRecords have conversations, shared beginnings and clients that leave, and the times of a play on an engine.
func randomRecords(seed uint64, count int, e Engine) (records []*accounting.Record) {
	dice := rand.New(rand.NewPCG(seed, 0))
	at := time.Unix(1e9, 0)
	for i := range count {
		at = at.Add(time.Duration(dice.ExpFloat64() * float64(300*time.Millisecond)))
		r := &accounting.Record{
			Time: at, Engine: "vllm", Stream: true, Outcome: accounting.OK, Conversation: fmt.Sprint(i), Turn: 1,
			PromptTokens: new(200 + dice.IntN(800)), CachedTokens: new(100 * dice.IntN(2)), OutputTokens: new(1 + dice.IntN(200)),
		}
		switch kind := dice.IntN(20); {
		case kind == 0:
			r.Outcome, r.DurationMs = accounting.Cancelled, new(1+1000*dice.Float64())
		case kind < 5 && i > 20:
			before := records[i-1-dice.IntN(20)]
			r.Conversation, r.Turn, r.IdleMs = before.Conversation, before.Turn+1, new(500.0)
			*r.PromptTokens += *before.PromptTokens
		}
		records = append(records, r)
	}
	w := newWorkload(traffic.New(records))
	for i := range w.requests {
		w.requests[i].LikelyPatienceMs = w.requests[i].PatienceMs
	}
	played := w.play(scenario{Engine: e, load: 1, replicas: 1})
	for i, r := range records {
		o := played.played(i)
		r.Time = time.Unix(1e9, int64(o.sent*1e6))
		r.DurationMs, r.CachedTokens = new(o.end-o.sent), new(o.cached)
		if o.tpotMs > 0 {
			r.TTFTMs, r.DecodeTPS, r.DecodeMs = new(o.ttftMs), new(1000/o.tpotMs), new(o.end-o.sent-o.ttftMs)
		}
	}
	return records
}

func TestEveryPlayEndsWithNothingHeld(t *testing.T) {
	for seed := range uint64(40) {
		dice := rand.New(rand.NewPCG(seed, 1))
		s := scenario{Engine: evenEngine(), load: 4 * dice.ExpFloat64(), replicas: 1 + dice.IntN(3), routing: routing(seed % 2)}
		s.ChunkTokens = 100 * dice.IntN(3)
		s.AdmitsEarly = seed%4 < 2
		s.Slots, s.StepTokens, s.CacheTokens, s.PlansAhead = dice.IntN(60), leastStepTokens+dice.IntN(900), dice.IntN(9000), seed%3 == 0
		p := newWorkload(traffic.New(randomRecords(seed, 200, evenEngine()))).play(s)
		for _, j := range p.jobs {
			if j.state != ended || j.end < j.sent || (!j.gaveUp && j.made != j.output) {
				t.Fatalf("seed %d: request %d was left as %+v", seed, j.index, j)
			}
		}
		for _, r := range p.fleet {
			if r.cache.pinned != 0 || r.grown != 0 || r.context != 0 {
				t.Errorf("seed %d: a replica still has %d, %d and %d tokens", seed, r.cache.pinned, r.grown, r.context)
			}
		}
	}
}

func TestDeclines(t *testing.T) {
	for want, c := range map[Reason]struct {
		count  int
		change Change
		edit   func(i int, r *accounting.Record)
	}{
		FewRequests:    {count: 20},
		SeveralEngines: {count: 200, edit: func(_ int, r *accounting.Record) { r.Engine = "openai" }},
		UnseenWork:     {count: 200, edit: func(i int, r *accounting.Record) { r.Choices = 1 + i%2 }},
		LargerBatch:    {count: 200, change: Change{Load: 50}},
		SmallCache:     {count: 200, change: Change{CacheTokens: 500}},
	} {
		records := randomRecords(1, c.count, evenEngine())
		for i, r := range records {
			if c.edit != nil {
				c.edit(i, r)
			}
		}
		if got := OfChosen(records, nil, Question{Change: c.change}); got.Declined == nil || got.Declined.Reason != want || got.Predicted != nil {
			t.Errorf("got %+v, want %s and no prediction", got.Declined, want)
		}
	}
}

func TestTheEnginesOfAFleet(t *testing.T) {
	for name, c := range map[string]struct {
		second   Engine
		model    string
		replicas int
	}{
		"are replicas if they are alike": {evenEngine(), "", 2},
		"are not, on other hardware":     {evenEngine().slowed(1.6, 1), "", 1},
		"nor with another model":         {evenEngine(), "other", 1},
	} {
		records := randomRecords(1, 300, evenEngine())
		for _, r := range randomRecords(2, 200, c.second) {
			r.Upstream, r.Model, r.Conversation = "second", c.model, "second"+r.Conversation
			records = append(records, r)
		}
		p := OfChosen(records, nil, Question{})
		if p.Declined != nil || len(p.Engines) != c.replicas || len(p.LeftOut) != 2-c.replicas || p.Change.Replicas != c.replicas {
			t.Fatalf("%s: got %+v", name, p)
		}
		if off := p.Predicted.TPOTMs.P50.Value/p.Recorded.TPOTMs.P50 - 1; math.Abs(off) > 0.03 {
			t.Errorf("%s: TPOT is off by %.2f", name, off)
		}
	}
}

func TestAReplicaWithNothingToFitAddsNoLimit(t *testing.T) {
	records := append(randomRecords(1, 300, evenEngine()), &accounting.Record{Time: time.Unix(1e9, 0), Upstream: "second", OutputTokens: new(5)})
	if p := OfChosen(records, nil, Question{}); p.Declined != nil || p.Model.Slots != 0 {
		t.Errorf("it declines with %+v, and has the model %+v", p.Declined, p.Model)
	}
}

func TestOnlyARoundRobinFleetIsRoutedAnew(t *testing.T) {
	for inARow, keepsRouting := range map[int]bool{1: false, 2: true} {
		records := randomRecords(1, 300, evenEngine())
		slices.SortStableFunc(records, func(a, b *accounting.Record) int { return a.Time.Compare(b.Time) })
		for i, r := range records {
			r.Backend = fmt.Sprint(i / inARow % 2)
		}
		f, p := splitByEngine(records), &Planner{engine: evenEngine(), scope: Scope{Engines: make([]Part, 2)}}
		p.playUnchanged(f, f.traffic())
		if got := p.inquire(Question{}).asked().routing == asRecorded; got != keepsRouting {
			t.Errorf("with %d in a row for each engine, it keeps the routing: %v", inARow, got)
		}
	}
}

func TestHalfOfAFleetIsNotPlannedIfTurnsMove(t *testing.T) {
	records := randomRecords(1, 300, evenEngine())
	for _, r := range records {
		if r.Turn%2 == 0 && r.DecodeTPS != nil {
			r.Upstream = "second"
			*r.DecodeTPS /= 2
		}
	}
	if p := OfChosen(records, nil, Question{Change: Change{Replicas: 3}}); p.Declined == nil || p.Declined.Reason != PoorFit {
		t.Errorf("it plans %+v, and declines with %+v", p.Engines, p.Declined)
	}
}

func TestAGapIsPromisedOnlyIfThePlayHasTheRecordedOnes(t *testing.T) {
	limited := evenEngine()
	limited.StepTokens = 512
	records := randomRecords(1, 300, limited)
	for _, r := range records {
		r.MaxGapMs = new(5000.0) // as after a pause of the engine, which no remedy shortens
	}
	if trial := NewPlanner(records).Try(Remedy{SmallerChunks, Gap}); trial != nil {
		t.Errorf("got %+v", trial)
	}
}

func TestARequestThatGotNoAnswerIsPlannedWithItsEngine(t *testing.T) {
	records := randomRecords(1, 300, evenEngine())
	for i, r := range records {
		r.Model, r.RequestModel = "tiny.gguf", "tiny"
		if i%30 == 0 {
			r.Model, r.Outcome = "tiny", accounting.Cancelled
		}
	}
	if p := OfChosen(records[1:], records[:1], Question{}); len(p.LeftOut) > 0 || p.Engines[0].Requests != len(records) {
		t.Errorf("it plans %+v, and leaves out %+v", p.Engines, p.LeftOut)
	}
}

func TestARangeWidensWithTheDistance(t *testing.T) {
	records := randomRecords(2, 300, evenEngine())
	var before float64
	for _, load := range []float64{1, 1.3, 1.7} {
		e := OfChosen(records, nil, Question{Change: Change{Load: load}}).Predicted.TPOTMs.P50
		width := (e.High - e.Low) / e.Value
		if width <= before || math.IsNaN(width) {
			t.Errorf("at load %v the range is %+v, and no wider than %.3f", load, e, before)
		}
		before = width
	}
}

func BenchmarkPlanOf100000Requests(b *testing.B) {
	records := randomRecords(1, 100_000, evenEngine())
	for name, slo := range map[string]analysis.SLO{"change": nil, "slo": {"ttft_ms": 1000, "tpot_ms": 60}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if p := OfChosen(records, nil, Question{Change: Change{Load: 1.3}, SLO: slo, MinGoodput: 0.99}); p.Declined != nil {
					b.Fatal(p.Declined.Reason)
				}
			}
		})
	}
}
