package why_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

func longPromptScene(m machine) []*accounting.Record {
	return m.scene(append(streams(3, 200), job{id: "long", atMs: 500, prompt: 8000, output: 20})...)
}

func TestPartsOfOneRequest(t *testing.T) {
	long := job{id: "long", atMs: 500, prompt: 8000, output: 20}
	behind := func() []*accounting.Record {
		return machine{}.scene(append(streams(1, 200), long, job{id: "small", atMs: 700, prompt: 50, output: 20})...)
	}
	twoLong := func() []*accounting.Record {
		return machine{promptsFirst: true}.scene(append(streams(2, 200), job{id: "first", atMs: 490, prompt: 3000, output: 20}, long)...)
	}
	pausedAtOnce := machine{pauseAtMs: sceneMs + 515}.scene(append(streams(2, 200), job{id: "small", atMs: 500, prompt: 50, output: 20})...)
	generic := func(r *accounting.Record) { r.Engine = "generic" }
	uncounted := func(r *accounting.Record) { r.PromptTokens, r.CachedTokens = nil, nil }
	oneSlot := func() []*accounting.Record { return machine{slots: 1}.scene(streams(3, 100)...) }
	preempting := machine{}.scene(append(streams(2, 100), job{id: "last", atMs: 100, prompt: 500, output: 60, preemptAfter: 20})...)
	missing := func(r *accounting.Record) { r.ReusableTokens, r.CacheMiss = new(3000), accounting.MissNotReused }
	claiming := func(r *accounting.Record) {
		r.Claimed = &accounting.Claimed{QueueMs: new(600.0), PromptMs: new(200.0), DecodeMs: r.DecodeMs}
		r.Verdict, r.UnaccountedMs = accounting.Agrees, new(10.0)
	}
	disagreeing := func(r *accounting.Record) { claiming(r); r.Verdict = accounting.Disagrees }
	lonely := func() []*accounting.Record { return machine{}.scene(long) }
	small := func(r *accounting.Record) { r.PromptTokens = new(100) }
	hanging := func(r *accounting.Record) { r.DurationMs, r.Outcome = new(*r.DurationMs+5000), accounting.Timeout }

	for name, c := range map[string]struct {
		records []*accounting.Record
		id      string
		want    why.Parts // all but those under 100 ms
		culprit string
	}{
		"alone":                                {lonely(), "long", why.Parts{why.Prefill: 810, why.Decode: 209}, ""},
		"alone and slow":                       {edited(lonely(), "long", small), "long", why.Parts{why.Decode: 209, why.Unexplained: 780}, ""},
		"a batch":                              {machine{}.scene(streams(3, 200)...), "s2", why.Parts{why.Decode: 2189, why.Sharing: 390}, ""},
		"a long prompt":                        {longPromptScene(machine{}), "s2", why.Parts{why.Decode: 2189, why.Sharing: 410, why.OthersPrefill: 805}, "long"},
		"one in chunks":                        {longPromptScene(machine{chunk: 500}), "s2", why.Parts{why.Decode: 2189, why.Sharing: 410, why.OthersPrefill: 805}, "long"},
		"in the last release":                  {edited(longPromptScene(machine{}), "", asLastRelease), "s2", why.Parts{why.Decode: 2189, why.Sharing: 410, why.OthersPrefill: 805}, "long"},
		"one not streamed":                     {edited(longPromptScene(machine{}), "long", unstreamed), "s2", why.Parts{why.Decode: 2189, why.Sharing: 410, why.OthersPrefill: 805}, "long"},
		"one given up":                         {edited(longPromptScene(machine{}), "long", givenUpAfter(300)), "s2", why.Parts{why.Decode: 2189, why.Sharing: 410, why.OthersPrefill: 805}, "long"},
		"prompts before decoding":              {twoLong(), "s2", why.Parts{why.Decode: 2189, why.Sharing: 240, why.OthersPrefill: 1120}, "long"},
		"the second of those":                  {twoLong(), "long", why.Parts{why.Queue: 300, why.Prefill: 810, why.Decode: 209}, "first"},
		"behind one in chunks, with no stream": {machine{chunk: 3000}.run(long, job{id: "small", atMs: 700, prompt: 50, output: 20}), "small", why.Parts{why.Queue: 630, why.Decode: 209}, "long"},
		"one stream of an unknown engine":      {edited(behind(), "", generic), "s1", why.Parts{why.Decode: 2189, why.OthersPrefill: 805}, "long"},
		"a long prompt with no counts":         {edited(behind(), "", uncounted), "s1", why.Parts{why.Decode: 2189, why.OthersPrefill: 805}, "long"},
		"a slot with no counts":                {edited(oneSlot(), "", uncounted), "s3", why.Parts{why.Queue: 2108, why.Decode: 1089}, "s2"},
		"given up while it was read":           {edited(longPromptScene(machine{}), "long", givenUpAfter(300)), "long", why.Parts{why.Prefill: 300}, ""},
		"a pause in a small prefill":           {pausedAtOnce, "s1", why.Parts{why.Decode: 2189, why.Sharing: 230, why.Pause: 1000}, ""},
		"behind a long prompt":                 {behind(), "small", why.Parts{why.Queue: 620, why.Decode: 209}, "long"},
		"waiting for a slot":                   {oneSlot(), "s2", why.Parts{why.Queue: 1054, why.Decode: 1089}, "s1"},
		"the same, in the last":                {edited(oneSlot(), "", asLastRelease), "s3", why.Parts{why.Queue: 2108, why.Decode: 1089}, "s2"},
		"given up in a queue":                  {edited(oneSlot(), "s3", givenUpAfter(1500)), "s3", why.Parts{why.Queue: 1500}, "s1"},
		"preempted":                            {preempting, "last", why.Parts{why.Decode: 649, why.Preempted: 940}, ""},
		"a pause":                              {machine{pauseAtMs: sceneMs + 500}.scene(streams(2, 100)...), "s1", why.Parts{why.Decode: 1089, why.Pause: 1000}, ""},
		"a cache miss":                         {edited(lonely(), "long", missing), "long", why.Parts{why.Prefill: 510, why.LostCache: 300, why.Decode: 209}, ""},
		"the engine's timings":                 {edited(lonely(), "long", claiming), "long", why.Parts{why.Queue: 600, why.Prefill: 210, why.Decode: 209}, ""},
		"timings that disagree":                {edited(lonely(), "long", disagreeing), "long", why.Parts{why.Prefill: 810, why.Decode: 209}, ""},
		"not streamed":                         {edited(lonely(), "long", unstreamed), "long", why.Parts{why.Prefill: 810, why.Decode: 209}, ""},
		"a hang":                               {edited(lonely(), "long", hanging), "long", why.Parts{why.Prefill: 810, why.Decode: 209, why.Unexplained: 5000}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := find(t, analyse(c.records), c.id)
			for part, ms := range got.PartsMs {
				if want := c.want[part]; (want > 0 && math.Abs(ms-want) > 25) || (want == 0 && ms >= 100) {
					t.Errorf("%v is %v ms, want %v, in %v", why.Part(part), ms, want, got.PartsMs)
				}
			}
			if first := append(got.Culprits, "")[0]; first != c.culprit {
				t.Errorf("the culprits are %q, want %q first", got.Culprits, c.culprit)
			}
		})
	}
}

// damage changes one field to a value that a reader of records accepts, but that no engine would give.
func damage(r *accounting.Record, random *rand.Rand) {
	odd := []float64{0, 0.001, 3, 250, 1e5, 1e12}[random.IntN(6)]
	switch random.IntN(16) {
	case 0:
		r.DurationMs = &odd
	case 1:
		r.TTFTMs = &odd
	case 2:
		r.DecodeMs = &odd
	case 3:
		r.PromptTokens = new(int(odd))
	case 4:
		r.CachedTokens, r.ReusableTokens, r.CacheMiss = new(int(odd)), new(500), accounting.MissChanged
	case 5:
		r.UsualGapMs, r.StallMs = &odd, new(random.Float64()*odd)
	case 6:
		r.Stalls = append(r.Stalls, accounting.Stall{StartMs: 300, EndMs: odd, Gaps: random.IntN(3), LostMs: odd})
	case 7:
		r.Claimed = &accounting.Claimed{QueueMs: &odd, PromptMs: new(200 - odd), DecodeMs: new(50.0)}
		r.Verdict, r.UnaccountedMs = accounting.Agrees, &odd
	case 8:
		r.ITLCount, r.MaxGapMs = int(odd), &odd
	case 9:
		r.ProxyMs, r.HeadersMs, r.RelayLagMs = new(min(odd, 1e5)), &odd, &odd
	case 10:
		unstreamed(r)
	case 11:
		givenUpAfter(odd)(r)
	case 12:
		asLastRelease(r)
	case 13:
		r.PromptTokens = nil
	case 14:
		r.Time = noon
	case 15:
		r.Model = "other"
	}
}

func checkParts(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 2))
	m := machine{slots: random.IntN(6), chunk: 256 * random.IntN(4), pauseAtMs: 3000}
	jobs := randomJobs(seed, 1+random.IntN(60), 8, true)
	jobs[random.IntN(len(jobs))].preemptAfter = 5
	records := m.run(jobs...)
	damagedShare := []float64{0, 0.1, 1}[seed%3]
	for _, r := range records {
		for range 2 {
			if random.Float64() < damagedShare {
				damage(r, random)
			}
		}
	}

	a := analyse(records)
	explained := 0
	for place, r := range a.Requests() {
		explained++
		durationMs := *records[place].DurationMs
		if !(math.Abs(r.PartsMs.Total()-durationMs) <= 0.002 && slices.Min(r.PartsMs[:]) >= 0) {
			t.Fatalf("seed %d: the parts of %s are %v, and it took %v ms", seed, r.ID, r.PartsMs, durationMs)
		}
	}
	if result := a.Result(why.Period{}); explained != len(records) || result.Requests != len(records) {
		t.Fatalf("seed %d: %d and %d of %d requests are explained", seed, explained, result.Requests, len(records))
	}
}

func TestPartsAddUpToTheDuration(t *testing.T) {
	for seed := range uint64(300) {
		checkParts(t, seed)
	}
}

func FuzzParts(f *testing.F) {
	f.Add(uint64(1000))
	f.Fuzz(checkParts)
}

func TestTheOrderOfRecordsAndOfCallsChangesNothing(t *testing.T) {
	records := machine{slots: 4, chunk: 512}.run(randomJobs(1, 200, 5, true)...)
	want := analyse(records).Result(why.Period{})

	rand.New(rand.NewPCG(1, 1)).Shuffle(len(records)-1, func(i, j int) { records[i+1], records[j+1] = records[j+1], records[i+1] })
	a := analyse(records[:100])
	a.Result(why.Period{})
	for _, r := range records[100:] {
		a.Add(r)
	}
	if got := a.Result(why.Period{}); len(want.Incidents) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
