//go:build unix

package plan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/plans"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// liveLoad is traffic for a real server, and the changes to try on it.
type liveLoad struct {
	name    string
	limits  plan.Change
	changes []plan.Change
	start   func(t *testing.T, limits plan.Change) *enginetest.Engine
	apartMs float64 // the mean time between conversations
	seconds float64
	dice    *rand.Rand
	scale   float64 // of the prompts; answers grow with its root

	tokwire, dir string
	unchanged    string   // the address of the engine
	changed      []string // and of those for each change
}

func (l *liveLoad) size(median, spread float64) int {
	return int(median*math.Exp(spread*min(l.dice.NormFloat64(), 2))) + 8
}

// write makes up chats with one system prompt, long prompts and agents.
func (l *liveLoad) write(t *testing.T, path string) {
	file := must(os.Create(path))
	defer file.Close()
	system := int(160 * l.scale)
	for i, ms := 0, 0.0; ms < 1000*l.seconds; i, ms = i+1, ms+l.apartMs*l.dice.ExpFloat64() {
		prompt, cached, turns := system+l.size(150*l.scale, 0.8), min(i, 1)*system, 1
		switch kind := l.dice.Float64(); {
		case kind < 0.12:
			prompt, cached = l.size(1200*l.scale, 0.5), 0
		case kind < 0.24:
			turns = 3
		}
		for turn := 1; turn <= turns; turn++ {
			output := l.size(30*math.Sqrt(l.scale), 0.7)
			servetest.Check(t, json.NewEncoder(file).Encode(accounting.Record{
				V: 1, Time: time.UnixMilli(1e12 + int64(ms) + int64(turn)), ID: fmt.Sprint(i, "-", turn), Stream: true, Outcome: accounting.OK,
				DurationMs: new(0.5), Conversation: strconv.Itoa(i), Turn: turn, IdleMs: new(400.0),
				PromptTokens: new(prompt), CachedTokens: new(cached), OutputTokens: new(output),
			}))
			prompt, cached = prompt+output+l.size(150*l.scale, 0.5), prompt+output-1
		}
	}
}

// serve starts the engines of a change, and returns their one address.
func (l *liveLoad) serve(t *testing.T, c plan.Change) (addr string) {
	limits := l.limits
	servetest.Check(t, json.Unmarshal(must(json.Marshal(c)), &limits)) // It lays the change over them.
	fleet := []*enginetest.Engine{l.start(t, limits)}
	for len(fleet) < c.Replicas {
		fleet = append(fleet, l.start(t, limits))
	}
	if len(fleet) == 1 {
		return fleet[0].Addr
	}
	return enginetest.Balancer(t, "", fleet...)
}

func (l *liveLoad) path(run string) string { return filepath.Join(l.dir, l.name+"-"+run+".jsonl") }

// replay returns the comparison with the original.
func (l *liveLoad) replay(t *testing.T, from, to, addr string, load float64) gjson.Result {
	if err := os.RemoveAll(l.path(to)); err != nil {
		t.Error(err)
	}
	cmd := exec.Command(l.tokwire, "replay", l.path(from), "--upstream", addr, "--load", fmt.Sprint(load), "--format", "json", "--records", l.path(to))
	report, err := cmd.Output()
	if err != nil {
		t.Errorf("%s: %v", to, err)
	}
	return gjson.GetBytes(report, "replay")
}

// prepare starts every engine beforehand, since one that is starting would delay the others.
func (l *liveLoad) prepare(t *testing.T) {
	l.tokwire, l.dir = enginetest.Tokwire(t), folder(t)
	l.write(t, l.path("script"))
	l.unchanged = l.serve(t, plan.Change{})
	for _, c := range l.changes {
		addr := l.unchanged
		if c != (plan.Change{Load: c.Load}) {
			addr = l.serve(t, c)
		}
		l.changed = append(l.changed, addr)
	}
}

// begin replays made-up traffic on an unchanged engine. Those records are the base of every other replay.
func (l *liveLoad) begin(t *testing.T) *plans.Recording {
	l.replay(t, "script", "base", l.unchanged, 1)
	return &plans.Recording{Name: l.name, Limits: l.limits, Records: read(t, l.path("base"))}
}

// sweep finds the most load by replays.
func (l *liveLoad) sweep(t *testing.T) *plans.Recording {
	r := l.begin(t)
	r.Sweep(analysis.SLO{"ttft_ms": 1000, "tpot_ms": 100}, 0.9, 0.55, 1.8, func(load float64) []*accounting.Record {
		l.replay(t, "base", "swept", l.unchanged, load)
		return read(t, l.path("swept"))
	})
	if len(r.Sweeps) == 0 {
		t.Skip("the most load is outside the sweep")
	}
	return r
}

// change replays the base unchanged, and then after each change.
func (l *liveLoad) change(t *testing.T) *plans.Recording {
	r := l.begin(t)
	l.repeat(t)
	r.Changes = make([]plans.Change, len(l.changes))
	try := func(i int) {
		c := l.changes[i]
		r.Changes[i].Change = c
		r.Changes[i].Truth = usualTimes(c, 3, func(take int) []*accounting.Record {
			run := fmt.Sprint(i, "-", take)
			l.replay(t, "base", run, l.changed[i], cmp.Or(c.Load, 1))
			return read(t, l.path(run))
		})
	}
	var fleets sync.WaitGroup // Their takes last about as long as all the others.
	for i, c := range l.changes {
		if c.Replicas > 1 {
			fleets.Go(func() { try(i) })
		}
	}
	for i, c := range l.changes {
		if c.Replicas <= 1 {
			try(i)
		}
	}
	fleets.Wait()
	return r
}

// repeat holds a replay on unchanged settings to its original. Counts must agree every time. Times get three tries, each
// a replay of the run before, since a median that lies where a queue begins moves by 10% for a few requests.
func (l *liveLoad) repeat(t *testing.T) {
	const tries = 3
	from := "base"
	for try := range tries {
		to := fmt.Sprint("same-", try)
		replay := l.replay(t, from, to, l.unchanged, 1)
		if !repeats(t, replay, map[string]float64{"prompt_tokens": 0.02, "output_tokens": 0.02, "cache_hit_rate": 0.03}) {
			t.Error("an unchanged replay has other counts")
		}
		if repeats(t, replay, map[string]float64{"ttft_ms.p50": 0.05, "tpot_ms.p50": 0.05}) {
			return
		}
		from = to
	}
	t.Errorf("%d unchanged replays in a row had other times", tries)
}

// repeats takes how far each figure may be off.
func repeats(t *testing.T, replay gjson.Result, mostOff map[string]float64) bool {
	all := true
	for figure, most := range mostOff {
		original, again := replay.Get(figure+".original").Float(), replay.Get(figure+".replayed").Float()
		off := again - original
		if figure != "cache_hit_rate" {
			off /= original
		}
		t.Logf("unchanged: %s went from %.5g to %.5g, by %+.1f%%", figure, original, again, 100*off)
		all = all && math.Abs(off) <= most
	}
	return all
}

func vllmLoad(seed int) *liveLoad {
	dice := rand.New(rand.NewPCG(uint64(seed), 0))
	between := func(low, high float64) float64 { return low + (high-low)*dice.Float64() }
	stepMs, decodeMs, promptMs := between(16, 26), between(0.2, 0.8), between(0.06, 0.14)
	flags := strings.Fields(fmt.Sprintf("--max-model-len 4096 --step-ms %g --decode-ms %g --prompt-ms %g --context-ms %g --attention-ms %g",
		stepMs, decodeMs, promptMs, between(1e-4, 4e-4), promptMs/between(5e3, 3e4)))
	l := &liveLoad{
		name: fmt.Sprint("vllm-", seed), dice: dice, scale: 1, seconds: 120, apartMs: 47*(stepMs/6+decodeMs) + 450*promptMs,
		limits:  plan.Change{Slots: 8, StepTokens: 1024, CacheTokens: 65536},
		changes: []plan.Change{{Load: 1.3}, {Slots: 16}, {StepTokens: 256}, {CacheTokens: 4608}, {Load: 2, Replicas: 2}},
	}
	if seed%2 == 1 {
		l.limits = plan.Change{Slots: 64, StepTokens: 512, CacheTokens: 4608}
		l.changes = []plan.Change{{Load: 0.7}, {Slots: 5}, {StepTokens: 2048}, {CacheTokens: 16384}, {Replicas: 2}}
	}
	l.start = func(t *testing.T, limits plan.Change) *enginetest.Engine {
		return enginetest.ScheduledVLLM(t, append(flags, "--max-num-seqs", strconv.Itoa(limits.Slots),
			"--max-num-batched-tokens", strconv.Itoa(limits.StepTokens), "--num-gpu-blocks-override", strconv.Itoa(limits.CacheTokens/16))...)
	}
	return l
}

func sweptLoad(seed int) *liveLoad {
	l := vllmLoad(seed)
	l.name, l.seconds, l.changes = fmt.Sprint("sweep-", seed), 30, nil
	return l
}

func llamaLoad(seed int) *liveLoad {
	return &liveLoad{
		name: fmt.Sprint("paced-", seed), dice: rand.New(rand.NewPCG(uint64(seed), 0)), scale: 0.25, seconds: 75, apartMs: 400,
		limits:  plan.Change{Slots: 2, StepTokens: 512},
		changes: []plan.Change{{Load: 1.3}, {Load: 0.8}, {Slots: 4}, {Slots: 1}, {StepTokens: 64}},
		start: func(t *testing.T, limits plan.Change) *enginetest.Engine {
			return enginetest.PacedLlama(t, "--parallel", strconv.Itoa(limits.Slots), "--batch-size", strconv.Itoa(limits.StepTokens))
		},
	}
}

// TestLiveChanges checks plans by real replays. It needs an idle machine.
func TestLiveChanges(t *testing.T) {
	longTest(t)
	enginetest.Alone(t)
	for name, each := range map[string]struct {
		newLoad func(seed int) *liveLoad
		record  func(*liveLoad, *testing.T) *plans.Recording
		seeds   int
	}{"vllm": {vllmLoad, (*liveLoad).change, 4}, "sweep": {sweptLoad, (*liveLoad).sweep, 2}, "llama": {llamaLoad, (*liveLoad).change, 1}} {
		t.Run(name, func(t *testing.T) {
			var loads []*liveLoad
			for _, seed := range seeds(each.seeds) {
				l := each.newLoad(seed)
				l.prepare(t)
				loads = append(loads, l)
			}
			// The loads run side by side, since a scripted model only sleeps.
			recordings := make([]*plans.Recording, len(loads))
			var running sync.WaitGroup
			for i, l := range loads {
				running.Go(func() {
					t.Run(l.name, func(t *testing.T) {
						recordings[i] = each.record(l, t)
						recordings[i].Save(t, l.dir)
					})
				})
			}
			running.Wait()
			plans.Judge(t, slices.DeleteFunc(recordings, func(r *plans.Recording) bool { return r == nil }))
		})
	}
}
