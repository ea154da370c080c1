package why_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/engines"
)

func ofTeam(name string) func(*accounting.Record) {
	return func(r *accounting.Record) { r.Labels = map[string]string{"team": name} }
}

// crowding is one team that sends 20 requests at once, beside three of another.
func crowding() []*accounting.Record {
	jobs := streams(1, 150)
	for i := range 20 {
		jobs = append(jobs, job{id: fmt.Sprint("eval-", i), atMs: 200, prompt: 50, output: 100 + i})
	}
	jobs = append(jobs, job{id: "s2", atMs: 400, prompt: 50, output: 20}, job{id: "s3", atMs: 500, prompt: 50, output: 20})
	return edited(edited(machine{slots: 4}.scene(jobs...), "", ofTeam("chat")), "eval", ofTeam("evals"))
}

// everyTenth has each stream send only at every tenth of its own tokens.
func everyTenth(jobs []job) (records []*accounting.Record) {
	for _, r := range (machine{keepArrivals: true}).scene(jobs...) {
		arrivals := r.Arrivals[:1:1]
		for i := 10; i < len(r.Arrivals); i += 10 {
			arrivals = append(arrivals, accounting.Arrival{Ms: r.Arrivals[i].Ms, Tokens: 10})
		}
		sparse := streamRecord(r.ID, float64(r.Time.Sub(noon).Milliseconds()), arrivals)
		sparse.PromptTokens, sparse.ITLCount = r.PromptTokens, 10*(len(arrivals)-1)
		records = append(records, sparse)
	}
	return records
}

func TestProblems(t *testing.T) {
	loading := func(ms float64, jobs ...job) []*accounting.Record {
		return edited(machine{}.scene(jobs...), "", func(r *accounting.Record) {
			r.Engine = "ollama"
			if r.ID == "cold" {
				r.TTFTMs, r.DurationMs, r.Steps = new(*r.TTFTMs+ms), new(*r.DurationMs+ms), nil
				r.Claimed, r.Verdict = &accounting.Claimed{QueueMs: new(ms)}, accounting.Agrees
			}
		})
	}
	cold := func(atMs float64) job { return job{id: "cold", atMs: atMs, prompt: 50, output: 20} }
	answered := func(r *accounting.Record) { r.RequestModel = "gpt-4o" }
	aliased := func(r *accounting.Record) { givenUpAfter(2000)(r); r.Model = "gpt-4o" }
	quitters := append(streams(1, 300), slices.Repeat([]job{{id: "q", atMs: 200, prompt: 50, output: 5}}, 4)...)
	late := func(r *accounting.Record) {
		r.TTFTMs, r.DurationMs, r.Steps = new(10_000.0), new(10_000+*r.DecodeMs), nil
	}
	var short []job
	for i := range 400 {
		short = append(short, job{id: fmt.Sprint("short-", i), prompt: 200, output: 1 + i%5})
	}
	long := job{id: "long", atMs: 500, prompt: 12_000, output: 20}
	copiedOut := edited(without(without(longPromptScene(machine{}), "warm"), "long")[:1], "", func(r *accounting.Record) { r.InFlight = 14 })
	var crawl []job
	for i := range 400 {
		crawl = append(crawl, job{id: fmt.Sprint("c", i), atMs: float64(100 * i), prompt: 10, output: 90})
	}

	for name, c := range map[string]struct {
		records []*accounting.Record
		want    []string
	}{
		"a model that is loaded":          {loading(1500, cold(0)), []string{"loading"}},
		"the claims of a model in memory": {loading(400, cold(0), cold(1000), cold(2000)), nil},
		"one slot, held by a long prompt": {machine{slots: 1}.scene(append(streams(4, 20), job{id: "long", atMs: -100, prompt: 30_000, output: 4})...), []string{"queue step_tokens"}},
		"an alias":                        {edited(edited(machine{slots: 1}.scene(quitters...), "", answered), "q", aliased), []string{"queue slots"}},
		"answers of a few tokens":         {machine{slots: 4}.scene(short...), []string{"queue slots"}},
		"a large loss with no cause":      {edited(calm(machine{}, 1), "chatcmpl-0000000000000000000000000000002a", late), []string{"unexplained"}},
		"one record that is copied":       {copiedOut, nil},
		"streams that send now and then":  {everyTenth(append(streams(4, 300), long)), []string{"others_prefill"}},
		"one team fills the queue":        {crowding(), []string{"queue slots team=evals"}},
		"a batch that never lets up":      {machine{}.scene(crawl...), []string{"sharing"}},
	} {
		var got []string
		for _, p := range analyse(c.records).Result(why.Period{}).Problems {
			words := []string{p.Cause.String(), p.Limit.String()}
			for _, b := range p.Blamed {
				words = append(words, b.Name+"="+b.Value)
			}
			got = append(got, strings.TrimSpace(strings.Join(words, " ")))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhoPays(t *testing.T) {
	records := crowding()
	a := analyse(records)
	queue := a.Result(why.Period{}).Incidents[0]
	if !slices.Equal(queue.Victims, []string{"s3", "s2"}) && !slices.Equal(queue.Victims, []string{"s2", "s3"}) {
		t.Errorf("hit hardest: %q", queue.Victims)
	}
	if i := slices.IndexFunc(queue.Culprits, func(id string) bool { return !strings.HasPrefix(id, "eval") }); i >= 0 {
		t.Errorf("the bystander %s is a culprit", queue.Culprits[i])
	}
	if culprit := find(t, a, "eval-12"); culprit.CausedMs[why.Queue] == 0 || len(culprit.Victims) == 0 {
		t.Errorf("a culprit's own account is %+v", culprit)
	}

	// The engine was busy whenever a request was open, and all delay has a culprit.
	var busyMs, until, engineMs, queueMs, causedMs float64
	slices.SortStableFunc(records, func(a, b *accounting.Record) int { return a.Time.Compare(b.Time) })
	for _, r := range records {
		start := float64(r.Time.Sub(noon).Milliseconds())
		busyMs += max(start+*r.DurationMs-max(start, until), 0)
		until = max(until, start+*r.DurationMs)
	}
	groups := analyse(records).Of(func(int) bool { return true }).Groups(func(place int) string { return records[place].Labels["team"] })
	for _, g := range groups {
		engineMs += g.EngineMs
		queueMs += g.PartsMs[why.Queue]
		causedMs += g.CausedMs[why.Queue]
	}
	if groups[0].Value != "evals" || groups[0].Requests != 20 || math.Abs(engineMs/busyMs-1) > 0.01 || math.Abs(causedMs/queueMs-1) > 0.01 {
		t.Errorf("busy for %.0f ms, and the groups are %+v", busyMs, groups)
	}
}

func TestTwoPromptsThatAreNotStreamedShareTheBlame(t *testing.T) {
	jobs := append(streams(3, 300), job{id: "big1", atMs: 500, prompt: 12_000, output: 20}, job{id: "big2", atMs: 1000, prompt: 12_000, output: 20})
	stalled := find(t, analyse(edited(machine{chunk: 2048}.scene(jobs...), "big", unstreamed)), "s1")
	if by := stalled.HeldBy; len(by) != 2 || math.Abs(by[0].Ms-1200) > 60 || math.Abs(by[1].Ms-1200) > 60 {
		t.Errorf("held up by %+v", by)
	}
}

func TestAnOpenCulpritIsNoPause(t *testing.T) {
	for name, ttftMs := range map[string]*float64{"streaming": new(820.0), "not streamed": nil} {
		a := analyse(without(longPromptScene(machine{}), "long"))
		open := &accounting.Record{Time: at(sceneMs + 500), ID: "long", Upstream: "gpu1", Model: "m", Stream: ttftMs != nil, TTFTMs: ttftMs}
		a.AddOpen(open, at(sceneMs+5000))
		if got := find(t, a, "s1"); got.Settled || got.PartsMs[why.Pause]+got.PartsMs[why.Unexplained] > 0 || got.Culprits[0] != "long" {
			t.Errorf("%s: %+v", name, got)
		}
		if !find(t, a, "warm-3").Settled {
			t.Errorf("%s: a request that had ended before is not settled", name)
		}
	}
}

func TestAnOpenRequestWithNoBackendYetMayBeOnAny(t *testing.T) {
	routed := edited(without(longPromptScene(machine{}), "long"), "", func(r *accounting.Record) { r.Backend = "pod1" })
	for backend, wantPending := range map[string]bool{"": true, "pod2": false} {
		a := analyse(routed)
		a.AddOpen(&accounting.Record{Time: at(sceneMs + 500), Upstream: "gpu1", Backend: backend, Model: "m"}, at(sceneMs+5000))
		if got := find(t, a, "s1"); got.Settled == wantPending || (got.PartsMs[why.Pending] > 0) != wantPending {
			t.Errorf("open on %q: %+v", backend, got)
		}
	}
}

func TestRemediesDoNotContradictEachOther(t *testing.T) {
	var jobs []job
	for i := range 200 {
		jobs = append(jobs, job{id: fmt.Sprint("c", i), atMs: float64(i), prompt: 10, output: 100 + i%20})
	}
	advice := map[why.Part]engines.Problem{}
	for _, p := range analyse(machine{slots: 50}.scene(jobs...)).Result(why.Period{}).Problems {
		advice[p.Cause] = p.Worst.Evidence.Advice
	}
	if advice[why.Queue] != engines.FewSlots || advice[why.Sharing] != engines.Torn {
		t.Errorf("the advice is %v", advice)
	}
}

// A long input is analysed window by window, which must not show.
func TestWindowsJoinUp(t *testing.T) {
	records := machine{slots: 8, chunk: 1024}.run(randomJobs(1, 2*model.Tuned().Window+1, 3, true)...)
	whole, middle := analyse(records), analyse(records[1500:2500])
	for _, r := range records[1900:2100] {
		got, want := find(t, whole, r.ID).PartsMs, find(t, middle, r.ID).PartsMs
		if math.Abs(got[why.Queue]-want[why.Queue])+math.Abs(got[why.OthersPrefill]-want[why.OthersPrefill]) > 30 {
			t.Errorf("%s: %v, and %v in one window", r.ID, got, want)
		}
	}
}

// These records are from llama-server with two slots, on a host so busy that many steps have time to spare. A client
// that gave up in the queue must not be taken to have had that time, and with it a third slot.
func TestAQuitterIsNoProofOfASlot(t *testing.T) {
	lines, err := os.ReadFile("testdata/quitter.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var records []*accounting.Record
	for line := range bytes.Lines(lines) {
		records = append(records, new(accounting.Record))
		if err := json.Unmarshal(line, records[len(records)-1]); err != nil {
			t.Fatal(err)
		}
	}
	a := analyse(records)
	if first := a.Result(why.Period{}).Problems[0]; first.Cause != why.Queue || first.Limit != model.Slots {
		t.Errorf("the costliest problem is %v %v", first.Cause, first.Limit)
	}
	if parts := a.Find("1a363c99925a251b")[0].PartsMs; parts[why.Queue] < 11_900 {
		t.Errorf("the 12 s of the quitter went on %v", parts)
	}
}
