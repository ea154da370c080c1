package why_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// These tests check the arithmetic on schedules that are known exactly. Real engines are in internal/test/causes.

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func at(ms float64) time.Time { return noon.Add(time.Duration(ms * float64(time.Millisecond))) }

type job struct {
	id                     string
	atMs                   float64
	prompt, cached, output int
	preemptAfter           int // tokens; it comes back when another job ends

	left     int
	arrivals []accounting.Arrival
}

// machine is an engine whose step takes 10 ms, 1 ms for each stream, and 0.1 ms for each token of a prompt.
type machine struct {
	slots, chunk int     // 0 is no limit
	pauseAtMs    float64 // it stands still for a second
	slowness     float64
	keepArrivals bool
	promptsFirst bool // as in SGLang, a step reads one prompt or decodes
}

func (m machine) run(jobs ...job) (records []*accounting.Record) {
	var coming, running, aside []*job
	for _, j := range jobs {
		j.left = j.prompt - j.cached
		coming = append(coming, &j)
	}
	slices.SortStableFunc(coming, func(a, b *job) int { return cmp.Compare(a.atMs, b.atMs) })
	for now := 0.0; len(coming)+len(running) > 0; {
		if len(running) == 0 {
			now = max(now, coming[0].atMs)
		}
		for len(coming) > 0 && coming[0].atMs <= now && len(running) < cmp.Or(m.slots, math.MaxInt) {
			running, coming = append(running, coming[0]), coming[1:]
		}
		stepping := running
		if i := slices.IndexFunc(running, func(j *job) bool { return j.left > 0 }); m.promptsFirst && i >= 0 {
			stepping = running[i : i+1]
		}
		now += m.step(stepping)
		if m.pauseAtMs > 0 && now > m.pauseAtMs {
			now, m.pauseAtMs = now+1000, 0
		}
		var going []*job
		for _, j := range running {
			if j.left == 0 && slices.Contains(stepping, j) {
				j.arrivals = append(j.arrivals, accounting.Arrival{Ms: math.Round((now-j.atMs)*1000) / 1000, Tokens: 1})
			}
			switch {
			case len(j.arrivals) == j.output:
				records = append(records, j.record())
				if m.keepArrivals {
					records[len(records)-1].Arrivals = j.arrivals
				}
				going, aside = append(going, aside...), nil
			case j.preemptAfter > 0 && len(j.arrivals) == j.preemptAfter && j.left == 0:
				j.left = j.prompt + j.preemptAfter
				aside = append(aside, j)
			default:
				going = append(going, j)
			}
		}
		running = going
	}
	return records
}

func (m machine) step(running []*job) float64 {
	ms, budget := 10.0, cmp.Or(m.chunk, math.MaxInt)
	for _, j := range running {
		if j.left == 0 {
			ms++
		}
		read := min(j.left, budget)
		j.left -= read
		budget -= read
		ms += float64(read) / 10
	}
	return ms * cmp.Or(m.slowness, 1)
}

func (j *job) record() *accounting.Record {
	r := streamRecord(j.id, j.atMs, j.arrivals)
	r.PromptTokens, r.CachedTokens = &j.prompt, &j.cached
	return r
}

func streamRecord(id string, atMs float64, arrivals []accounting.Arrival) *accounting.Record {
	first, last := arrivals[0].Ms, arrivals[len(arrivals)-1].Ms
	r := &accounting.Record{
		V: 1, Time: at(atMs), ID: id, Upstream: "gpu1", Engine: "vllm", Model: "m", Stream: true, Outcome: accounting.OK,
		TTFTMs: &first, DecodeMs: new(last - first), DurationMs: &last, ITLCount: len(arrivals) - 1, OutputTokens: new(len(arrivals)),
		Conversation: id, Arrivals: arrivals,
	}
	r.FindStalls()
	if r.UsualGapMs != nil {
		r.MaxGapMs = new(slices.Max(slices.Collect(r.Gaps())))
	}
	r.Arrivals = nil
	return r
}

// warmUp is a minute of requests that are alone, which ends at 0. They show the engine's pace and its prompts' cost.
func warmUp() (jobs []job) {
	for i, prompt := range []int{50, 100, 200, 300, 500, 800, 1200, 70, 150, 400} {
		jobs = append(jobs, job{id: fmt.Sprint("warm-", i), atMs: float64(i) * 1000, prompt: prompt, output: 20})
	}
	return jobs
}

const sceneMs = 60_000

// scene plays jobs after the warm-up. Their times count from sceneMs.
func (m machine) scene(jobs ...job) []*accounting.Record {
	all := warmUp()
	for _, j := range jobs {
		j.atMs += sceneMs
		all = append(all, j)
	}
	return m.run(all...)
}

// streams are s1, s2 and so on, with small prompts, sent 50 ms apart.
func streams(n, output int) (jobs []job) {
	for i := range n {
		jobs = append(jobs, job{id: fmt.Sprint("s", i+1), atMs: float64(50 * i), prompt: 50, output: output})
	}
	return jobs
}

// randomJobs come at random, so many a second. One in twelve has a long prompt, if those are wanted.
func randomJobs(seed uint64, n int, perSecond float64, longPrompts bool) (jobs []job) {
	random := rand.New(rand.NewPCG(seed, 1))
	now := 0.0
	for i := range n {
		now += random.ExpFloat64() * 1000 / perSecond
		j := job{id: fmt.Sprintf("chatcmpl-%032x", i), atMs: math.Round(now), prompt: 20 + random.IntN(400), output: 10 + random.IntN(120)}
		if longPrompts && random.IntN(12) == 0 {
			j.prompt *= 15
		}
		jobs = append(jobs, j)
	}
	return jobs
}

func analyse(files ...[]*accounting.Record) *why.Analysis {
	a := why.New()
	for i, records := range files {
		a.StartFile(fmt.Sprintf("pod%d.jsonl", i+1))
		for _, r := range records {
			a.Add(r)
		}
	}
	return a
}

// edited changes the records whose ids begin with a prefix.
func edited(records []*accounting.Record, prefix string, edit func(*accounting.Record)) []*accounting.Record {
	for _, r := range records {
		if strings.HasPrefix(r.ID, prefix) {
			edit(r)
		}
	}
	return records
}

func without(records []*accounting.Record, prefix string) []*accounting.Record {
	return slices.DeleteFunc(records, func(r *accounting.Record) bool { return strings.HasPrefix(r.ID, prefix) })
}

func asLastRelease(r *accounting.Record) {
	r.UsualGapMs, r.StallMs, r.Stalls, r.Steps, r.Conversation = nil, nil, nil, nil, ""
}

func unstreamed(r *accounting.Record) {
	r.Stream, r.TTFTMs, r.DecodeMs, r.MaxGapMs, r.ITLCount = false, nil, nil, nil, 0
	r.UsualGapMs, r.StallMs, r.Stalls, r.Steps = nil, nil, nil, nil
}

func givenUpAfter(ms float64) func(*accounting.Record) {
	return func(r *accounting.Record) {
		unstreamed(r)
		r.Stream, r.Outcome, r.DurationMs, r.PromptTokens, r.OutputTokens = true, accounting.Cancelled, &ms, nil, nil
	}
}

func find(t *testing.T, a *why.Analysis, id string) why.Request {
	t.Helper()
	found := a.Find(id)
	if len(found) != 1 {
		t.Fatalf("%d requests have the id %s", len(found), id)
	}
	return found[0]
}
