package why_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/note"
	"github.com/tokwire/tokwire/internal/present"
)

func summaries(result *why.Result) (lines []string) {
	for _, in := range present.NewCauses(result).Incidents {
		lines = append(lines, fmt.Sprintf("%s %v %v: %s", in.Upstream, in.Cause, in.Culprits, in.Text))
	}
	return append(lines, present.NewCauses(result).Limits...)
}

// turns are ten requests that hit the cache, and then six that do not.
func turns(missed func(*accounting.Record)) []*accounting.Record {
	var jobs []job
	for i := range 16 {
		j := job{id: fmt.Sprint("hit-", i), atMs: float64(1000 * i), prompt: 4000, cached: 3920, output: 20}
		if i >= 10 {
			j.id, j.cached = fmt.Sprint("miss-", i), 120
		}
		jobs = append(jobs, j)
	}
	return edited(machine{}.scene(jobs...), "miss", missed)
}

func missedFor(cause, changed string) func(*accounting.Record) {
	return func(r *accounting.Record) { r.ReusableTokens, r.CacheMiss, r.Changed = new(3920), cause, changed }
}

func named(upstream string, records []*accounting.Record) []*accounting.Record {
	return edited(records, "", func(r *accounting.Record) { r.Upstream = upstream })
}

func calm(m machine, seed uint64) []*accounting.Record {
	return m.run(randomJobs(seed, 300, 1, false)...)
}

// readingIn gives requests that are alone, with prompts of one size that take this long.
func readingIn(ms float64) []*accounting.Record {
	var jobs []job
	for i := range 12 {
		jobs = append(jobs, job{atMs: float64(2000 * i), prompt: 900, output: 20})
	}
	return edited(machine{}.run(jobs...), "", func(r *accounting.Record) { r.TTFTMs, r.DurationMs, r.Steps = &ms, new(ms+*r.DecodeMs), nil })
}

func TestIncidents(t *testing.T) {
	type files = [][]*accounting.Record
	tagged := func(r *accounting.Record) { r.Tags = map[string]string{"user": "batch\x1b", "run": "1"} }
	readLate := func(r *accounting.Record) { r.MaxGapMs, r.Notes = new(1012.0), []string{note.LateRead} }
	flat := func(r *accounting.Record) { r.TTFTMs, r.DurationMs, r.Steps = new(100.0), new(100+*r.DecodeMs), nil }
	quitters := []job{{id: "q1", atMs: 200, prompt: 50, output: 5}, {id: "q2", atMs: 300, prompt: 50, output: 5}}
	timedOut := func(r *accounting.Record) { r.DurationMs, r.Outcome = new(*r.DurationMs+5000), accounting.Timeout }
	slowShort := job{id: "short", atMs: 500, prompt: 4000, output: 20}
	sixtyTokens := func(r *accounting.Record) { r.PromptTokens = new(60) }
	onLlama := func(r *accounting.Record) { r.Engine = "llamacpp" }
	preempting := append(streams(2, 100), job{id: "last", atMs: 100, prompt: 500, output: 60, preemptAfter: 20})
	crowd := slices.Concat(calm(machine{}, 1), machine{}.run(slices.Repeat([]job{{atMs: 900_000, prompt: 10, output: 100}}, 30)...))
	busyHost := slices.Concat(calm(machine{}, 1), machine{slowness: 3}.run(slices.Repeat([]job{{atMs: 900_000, prompt: 10, output: 100}}, 4)...))
	moreSlots := slices.Concat(machine{slots: 2}.scene(streams(6, 100)...), machine{}.run(slices.Repeat([]job{{atMs: 900_000, prompt: 10, output: 100}}, 6)...))
	var behindSetup []job
	for i := range 12 {
		behindSetup = append(behindSetup, job{id: fmt.Sprint("app-", i), atMs: float64(-40_000 + 2000*i), prompt: 5050 + 100*i, cached: 5000, output: 20})
	}
	behindSetup = slices.Concat(behindSetup, streams(3, 200), []job{{id: "long", atMs: 500, prompt: 13_000, cached: 5000, output: 20}})
	hidingHits := func(r *accounting.Record) {
		r.SetupShare, r.CachedTokens = float64(*r.CachedTokens)/float64(*r.PromptTokens-1), nil
	}
	const stalled = "gpu1 others_prefill [long]: long (8,000 uncached tokens) stalled 3 streams for 800 ms."
	const fell = "gpu1 lost_cache []: 6 requests had 3% cached, where 98% could have been, costing 380 ms each. " // 3,800 tokens at 0.1 ms

	for name, c := range map[string]struct {
		files files
		want  []string // the start of each incident, and then of each limit
	}{
		"no records": {nil, nil},
		"calm":       {files{calm(machine{}, 1)}, nil},
		"a queue": {files{machine{slots: 2}.scene(streams(6, 100)...)},
			[]string{"gpu1 queue [s2 s1 s3 s4]: 4 requests waited 1.7 s each (2.2 s at worst). The engine runs at most 2 at once, and up to 6 were open."}},
		"the same before a restart with more slots": {files{moreSlots},
			[]string{"gpu1 queue [s2 s1 s3 s4]: 4 requests waited 1.7 s each (2.2 s at worst). The engine runs at most 2 at once"}},
		"a queue that all give up": {files{edited(machine{slots: 2}.scene(append(streams(2, 300), quitters...)...), "q", givenUpAfter(2000))},
			[]string{"gpu1 queue [s1 s2]: 2 requests waited 2.0 s each, and 2 gave up. The engine runs at most 2 at once"}},
		"a freeze": {files{edited(machine{}.scene(job{id: "s1", prompt: 50, output: 50}, job{id: "s2", prompt: 50, output: 50}), "s", timedOut)},
			[]string{"gpu1 pause []: All streams were silent for 5.0 s, which held up 2 requests."}},
		"a long prompt": {files{edited(longPromptScene(machine{}), "long", tagged)},
			[]string{"gpu1 others_prefill [long]: long (user=batch\\x1b, 8,000 uncached tokens) stalled 3 streams for 800 ms."}},
		"one whose hit is not reported": {files{edited(machine{}.scene(behindSetup...), "", hidingHits)},
			[]string{"gpu1 others_prefill [long]: long (about 8,000 uncached tokens) stalled 3 streams for 800 ms."}},
		"a short prompt that is slow for once": {files{edited(edited(machine{}.scene(append(streams(3, 200), slowShort)...), "short", sixtyTokens), "", onLlama)}, nil},
		"a preemption":                         {files{machine{}.scene(preempting...)}, []string{"gpu1 preempted [s2 s1]: 1 request stood still for 9"}},
		"no preemption on llama-server":        {files{edited(machine{}.scene(preempting...), "", onLlama)}, nil},
		"a pause": {files{machine{pauseAtMs: sceneMs + 500}.scene(streams(2, 100)...)},
			[]string{"gpu1 pause []: All streams were silent for 1.0 s, which held up 2 requests."}},
		"tokwire's own pause": {files{edited(machine{}.scene(streams(2, 200)...), "s", readLate)},
			[]string{"gpu1 unexplained []: tokwire itself read 2 streams up to 1.0 s late"}},
		"a surge":                 {files{crowd}, []string{"gpu1 sharing []: Up to 30 requests ran at once. A token took 40 ms, against 11 ms alone"}},
		"a busy host is no surge": {files{busyHost}, nil},

		"a changing system prompt": {files{turns(missedFor(accounting.MissChanged, "system"))}, []string{fell + `"system" changed in every turn.`}},
		"the same in first turns":  {files{turns(func(r *accounting.Record) { r.Changed = "system" })}, []string{fell + `"system" changed in every turn.`}},
		"the same in old records":  {files{turns(func(r *accounting.Record) { r.Conversation = "" })}, []string{fell + "These records do not say"}},
		"evictions":                {files{turns(missedFor(accounting.MissNotReused, ""))}, []string{fell + "That is because the engine that answered lacked the prefix"}},
		"moved turns":              {files{turns(missedFor(accounting.MissMoved, ""))}, []string{fell + "That is because the turn before went to another"}},
		"no markers":               {files{turns(missedFor(accounting.MissNotRequested, ""))}, []string{fell + "That is because the API caches only on request"}},
		"long pauses":              {files{turns(missedFor(accounting.MissExpired, ""))}, []string{fell + "That is because the client was idle"}},
		"a miss that cost no time": {files{edited(turns(missedFor(accounting.MissChanged, "system")), "", flat)}, nil},
		"new prompts lose nothing": {files{turns(func(*accounting.Record) {})}, nil},
		"nor after later turns":    {files{edited(turns(func(r *accounting.Record) { r.Changed = "system" }), "hit", missedFor("", ""))}, nil},

		"a culprit in another file":  {files{without(longPromptScene(machine{}), "long"), without(without(longPromptScene(machine{}), "s"), "warm")}, []string{stalled}},
		"a culprit of another model": {files{edited(longPromptScene(machine{}), "long", func(r *accounting.Record) { r.Model = "lora" })}, []string{stalled}},
		"equal peers":                {files{calm(machine{}, 1), named("gpu2", calm(machine{}, 2))}, nil},
		"a slow peer": {files{calm(machine{}, 1), named("gpu2", calm(machine{slowness: 2}, 2)), named("gpu3", calm(machine{}, 3))},
			[]string{"gpu2 decode []: A token took 2"}},
		"a peer that reads slowly": {files{readingIn(100), named("gpu2", readingIn(600))}, []string{"gpu2 prefill []: A prompt took 589 ms here and at most 89 ms"}},
		"a slow sidecar":           {files{calm(machine{}, 1), calm(machine{slowness: 2}, 2)}, []string{"gpu1 decode []: A token took 2"}},

		"nothing streamed": {files{edited(calm(machine{}, 1), "", unstreamed)}, []string{"300 requests had no first token to time"}},
		"old records":      {files{edited(longPromptScene(machine{}), "", asLastRelease)}, []string{stalled[:60], "14 streams had no steps listed"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := summaries(analyse(c.files...).Result(why.Period{}))
			if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestTheRemedyOfAMissFitsWhoRunsTheCache(t *testing.T) {
	for _, c := range []struct{ upstream, engine, model, cause, want string }{
		{"api.openai.com:443", "openai", "gpt-5.2", accounting.MissNotReused, "prompt_cache_key"},
		{"api.openai.com:443", "openai", "gpt-5.2", accounting.MissExpired, "prompt_cache_retention"},
		{"gateway:4000", "generic", "anthropic/claude-sonnet-4", accounting.MissNotRequested, "cache_control"},
		{"gateway:4000", "generic", "anthropic/claude-sonnet-4", accounting.MissExpired, `"ttl": "1h"`},
		{"gateway:4000", "generic", "default", accounting.MissNotReused, "who runs this cache"},
		{"api.x.ai:443", "generic", "latest", accounting.MissNotReused, "x-grok-conv-id"},
		{"openrouter.ai:443", "passive", "qwen/qwen3", accounting.MissNotReused, "The provider runs this cache"},
		{"gpu1", "vllm", "claude-sonnet-4", accounting.MissNotReused, "--gpu-memory-utilization"},
		{"gpu1", "vllm", "qwen", accounting.MissMoved, "X-data-parallel-rank"},
		{"gpu1", "vllm", "qwen", accounting.MissCut, "longer context"},
		{"gpu1", "ollama", "qwen", accounting.MissCut, "OLLAMA_CONTEXT_LENGTH"},
		{"gpu1", "ollama", "qwen", accounting.MissExpired, "OLLAMA_KEEP_ALIVE"},
	} {
		records := edited(turns(missedFor(c.cause, "")), "", func(r *accounting.Record) {
			r.Upstream, r.Engine, r.Model = c.upstream, c.engine, c.model
		})
		incidents := present.NewCauses(analyse(records).Result(why.Period{})).Incidents
		if len(incidents) != 1 || !strings.Contains(incidents[0].Remedy, c.want) {
			t.Errorf("%v: %+v", c, incidents)
		} else if c.upstream != "gpu1" && strings.Contains(incidents[0].Remedy, "memory") {
			t.Errorf("%v is told %q", c, incidents[0].Remedy)
		}
	}
}

func TestCutsStandOutWithNoCountOfTheCache(t *testing.T) {
	records := edited(turns(missedFor(accounting.MissCut, "")), "", func(r *accounting.Record) {
		r.Engine, r.CachedTokens = "ollama", nil
	})
	got := summaries(analyse(records).Result(why.Period{}))
	if len(got) != 1 || !strings.Contains(got[0], "6 requests had to be read anew") {
		t.Errorf("%q", got)
	}
}

func TestAPeriodKeepsItsCulprits(t *testing.T) {
	a := analyse(longPromptScene(machine{}))
	for _, c := range []struct {
		period              why.Period
		requests, incidents int
	}{
		{why.Period{}, 14, 1},
		{why.Period{Until: at(sceneMs)}, 10, 0},
		{why.Period{Since: at(sceneMs)}, 4, 1},
		{why.Period{Since: at(sceneMs + 1000)}, 0, 1},
		{why.Period{Since: at(sceneMs + 2000)}, 0, 0},
	} {
		if got := a.Result(c.period); got.Requests != c.requests || len(got.Incidents) != c.incidents {
			t.Errorf("%v: %d requests and %q, want %d and %d", c.period, got.Requests, summaries(got), c.requests, c.incidents)
		}
	}
}

// hosted gives streams that have nothing to do with each other: each has a random TTFT and random stalls.
func hosted(seed uint64, perSecond float64) (records []*accounting.Record) {
	random := rand.New(rand.NewPCG(seed, 3))
	for _, j := range randomJobs(seed, []int{6, 100, 400}[seed%3], perSecond, true) {
		ms := 400*math.Exp(0.6*random.NormFloat64()) + float64(j.prompt)/50
		for range j.output {
			j.arrivals = append(j.arrivals, accounting.Arrival{Ms: ms, Tokens: 1})
			ms += 15 + 10*random.Float64()
			if random.IntN(100) == 0 {
				ms += 200 * random.ExpFloat64()
			}
		}
		records = append(records, j.record())
	}
	return edited(records, "", func(r *accounting.Record) { r.Engine = "openai" })
}

func TestNothingIsBlamedWithoutOneSchedule(t *testing.T) {
	for seed := range uint64(48) {
		perSecond := []float64{0.2, 1, 5, 40}[seed%4]
		result := analyse(hosted(seed, perSecond)).Result(why.Period{})
		p := result.PartsMs
		if p[why.Queue]+p[why.OthersPrefill]+p[why.Preempted]+p[why.Pause] > 0 {
			t.Errorf("seed %d, %v a second: the parts are %v", seed, perSecond, p)
		}
		if i := slices.IndexFunc(result.Incidents, func(in why.Incident) bool { return in.Cause != why.Unexplained }); i >= 0 {
			t.Errorf("seed %d: %+v", seed, result.Incidents[i])
		}
	}
}

func TestUnseenPromptsAreNoPauses(t *testing.T) {
	records := machine{}.run(randomJobs(1, 400, 4, true)...)
	records = slices.DeleteFunc(records, func(r *accounting.Record) bool { return *r.PromptTokens > 420 })
	result := analyse(records).Result(why.Period{})
	if result.PartsMs[why.Pause] > 0 || len(present.NewCauses(result).Limits) != 1 || !strings.Contains(present.NewCauses(result).Limits[0], "does not pass through tokwire") {
		t.Errorf("%v ms of pause, and %q", result.PartsMs[why.Pause], summaries(result))
	}
}

func TestARouterShowsNoPreemptions(t *testing.T) {
	records := slices.Concat(machine{}.run(randomJobs(1, 400, 4, true)...), machine{}.run(randomJobs(2, 400, 4, true)...))
	result := analyse(records).Result(why.Period{})
	if p := result.PartsMs; p[why.Preempted]+p[why.Pause] > 0 || len(present.NewCauses(result).Limits) != 1 || !strings.Contains(present.NewCauses(result).Limits[0], "several engines") {
		t.Errorf("the parts are %v, and the limits %q", p, present.NewCauses(result).Limits)
	}
}

// The tests in internal/test/e2e/advice show that these remedies work.
func TestRemediesFitTheEngineAndTheQueue(t *testing.T) {
	behind := func(prompt int) []*accounting.Record {
		jobs := []job{{id: "stream", prompt: 50, output: 400}, {id: "long", atMs: 300, prompt: 20_000, output: 10}}
		for i := range 4 {
			jobs = append(jobs, job{id: fmt.Sprint("late-", i), atMs: float64(400 + 100*i), prompt: prompt, output: 10})
		}
		return machine{chunk: 2048}.scene(jobs...)
	}
	full := func() []*accounting.Record { return machine{slots: 2}.scene(streams(6, 100)...) }
	for _, tc := range []struct {
		engine      string
		records     []*accounting.Record
		want, wrong string
	}{
		{"vllm", behind(50), "--long-prefill-token-threshold", "Lower"},
		{"vllm", behind(15_000), "Add a replica", "--"},
		{"llamacpp", behind(50), "an engine of their own", "--batch-size"},
		{"sglang", behind(50), "an engine of their own", "--"},
		{"vllm", full(), "Raise --max-num-seqs", "memory"},
		{"llamacpp", full(), "--kv-unified", "Lower"},
		{"ollama", full(), "Some models ignore it", "Lower"},
		{"tgi", full(), "add a replica", "--"},
	} {
		records := edited(tc.records, "", func(r *accounting.Record) { r.Engine = tc.engine })
		incidents := present.NewCauses(analyse(records).Result(why.Period{})).Incidents
		got := incidents[slices.IndexFunc(incidents, func(in present.Incident) bool { return in.Cause == why.Queue })].Remedy
		if !strings.Contains(got, tc.want) || strings.Contains(got, tc.wrong) {
			t.Errorf("%s: got %q, want %q and no %q", tc.engine, got, tc.want, tc.wrong)
		}
	}
}

// BenchmarkAnalysis takes an engine that is always busy, with about 30 streams, nearly all of which list 8 stalls.
func BenchmarkAnalysis(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		records := machine{slots: 64}.run(randomJobs(1, n, 6.5, true)...)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				analyse(records).Result(why.Period{})
			}
		})
	}
}
