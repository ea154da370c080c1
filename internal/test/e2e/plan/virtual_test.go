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
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/plans"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// virtual is vLLM's scheduler on a virtual clock, so that a busy machine does not matter.
type virtual struct {
	t       *testing.T
	dir     string
	scripts func() (*json.Encoder, *json.Decoder)
}

// question is a line for changes.py.
type question struct {
	Seed    int         `json:"seed"`
	Change  plan.Change `json:"change"`
	Clock   bool        `json:"clock"` // the agents' prompts begin with the time
	Flood   bool        `json:"flood"`
	Take    int         `json:"take"` // of the same traffic, with other jitter
	Seconds int         `json:"seconds"`
	Path    string      `json:"path"`
}

// machine is the engine of a seed.
type machine struct {
	Family   string // what it is short of
	Batch    int    // about how many requests run
	Settings plan.Change
	Cost     map[string]float64
}

func newVirtual(t *testing.T) *virtual {
	return &virtual{t, folder(t), sync.OnceValues(func() (*json.Encoder, *json.Decoder) {
		cmd := exec.Command(enginetest.VLLMPython(t), "-B", filepath.Join(enginetest.Root(), "internal", "test", "enginetest", "changes.py"))
		answers, theirEnd, err := os.Pipe()
		servetest.Check(t, err)
		defer theirEnd.Close()
		cmd.Dir, cmd.Stderr, cmd.ExtraFiles = t.TempDir(), t.Output(), []*os.File{theirEnd}
		questions := must(cmd.StdinPipe())
		servetest.Check(t, cmd.Start())
		t.Cleanup(func() {
			questions.Close()
			servetest.Check(t, cmd.Wait())
			answers.Close()
		})
		return json.NewEncoder(questions), json.NewDecoder(answers)
	})}
}

// play returns the path of the records.
func (v *virtual) play(q question) (path string, m machine) {
	q.Seconds = cmp.Or(q.Seconds, *seconds)
	name := filepath.Join(v.dir, strings.NewReplacer(" ", "_", "{", "", "}", "").Replace(fmt.Sprint(q)))
	q.Path = name + ".jsonl"
	about, err := os.ReadFile(name + ".json")
	if err != nil {
		questions, answers := v.scripts()
		servetest.Check(v.t, questions.Encode(q))
		servetest.Check(v.t, answers.Decode((*json.RawMessage)(&about)))
		servetest.Check(v.t, os.WriteFile(name+".json", about, 0o644))
	}
	servetest.Check(v.t, json.Unmarshal(about, &m))
	return q.Path, m
}

func (v *virtual) records(q question) []*accounting.Record {
	path, _ := v.play(q)
	return read(v.t, path)
}

func (v *virtual) usualTimes(seed int, c plan.Change) plans.Times {
	return usualTimes(c, 5, func(take int) []*accounting.Record { return v.records(question{Seed: seed, Change: c, Take: take}) })
}

// changes has one of each kind.
func (m machine) changes(seed int) []plan.Change {
	dice := rand.New(rand.NewPCG(uint64(seed), 0))
	slots, stepTokens, cacheTokens := max(m.Batch*2/3, 3), 512, 16*max(1000, 70*m.Batch)
	if strings.Contains(m.Family, "slots") {
		slots = 2 * m.Settings.Slots
	}
	if strings.Contains(m.Family, "step-tokens") {
		stepTokens = 4096
	}
	if strings.Contains(m.Family, "memory") {
		cacheTokens = 2 * m.Settings.CacheTokens
	}
	return []plan.Change{
		{Load: []float64{0.7, 1.3, 1.3, 2}[dice.IntN(4)]},
		{Load: float64(1 + dice.IntN(3)), Replicas: 2 + dice.IntN(2)},
		{Slots: slots},
		{StepTokens: stepTokens},
		{CacheTokens: cacheTokens},
	}
}

func TestVirtualChanges(t *testing.T) {
	longTest(t)
	v := newVirtual(t)
	var recordings []*plans.Recording
	for _, seed := range seeds(12) {
		path, m := v.play(question{Seed: seed})
		r := &plans.Recording{Name: fmt.Sprint("virtual-", seed), Limits: m.Settings, Records: read(t, path)}
		for _, change := range m.changes(seed) {
			r.Changes = append(r.Changes, plans.Change{Change: change, Truth: v.usualTimes(seed, change)})
		}
		r.Save(t, v.dir)
		recordings = append(recordings, r)
	}
	plans.Judge(t, recordings)
}

func TestVirtualCapacity(t *testing.T) {
	longTest(t)
	v := newVirtual(t)
	var recordings []*plans.Recording
	for _, seed := range seeds(12) {
		path, m := v.play(question{Seed: seed})
		r := &plans.Recording{Name: fmt.Sprint("capacity-", seed), Limits: m.Settings, Records: read(t, path), MostPerSecond: v.mostPerSecond(seed)}
		// The SLOs come from a light load, since the seed's own may be too much for the engine.
		recordsAt := func(load float64) []*accounting.Record {
			return v.records(question{Seed: seed, Change: plan.Change{Load: load}})
		}
		light := plans.TimesOf(recordsAt(0.5))
		for _, each := range []struct{ ttft, tpot, minGoodput float64 }{{2.5, 2, 0.99}, {1, 1.3, 0.9}} {
			slo := analysis.SLO{"ttft_ms": math.Round(each.ttft * light[plans.TTFTP99]), "tpot_ms": math.Round(each.tpot * light[plans.TPOTP99])}
			r.Sweep(slo, each.minGoodput, 0.5, 4, recordsAt)
		}
		r.Save(t, v.dir)
		recordings = append(recordings, r)
	}
	plans.Judge(t, recordings)
	plans.JudgeLoadRatios(t, recordings)
}

func TestVirtualFleets(t *testing.T) {
	longTest(t)
	v := newVirtual(t)
	var recordings []*plans.Recording
	for _, seed := range seeds(6) {
		records := v.records(question{Seed: seed, Change: plan.Change{Load: 2, Replicas: 2}})
		r := &plans.Recording{Name: fmt.Sprint("fleet-", seed), Records: records, Changes: []plans.Change{
			{Change: plan.Change{Load: 1.25}, Truth: v.usualTimes(seed, plan.Change{Load: 2.5, Replicas: 2})},
			{Change: plan.Change{Replicas: 3}, Truth: v.usualTimes(seed, plan.Change{Load: 2, Replicas: 3})},
		}}
		r.Save(t, v.dir)
		recordings = append(recordings, r)
	}
	plans.Judge(t, recordings)
}

// mostPerSecond takes the most that an engine can carry from the middle of a flood, by the first tokens that it gives.
func (v *virtual) mostPerSecond(seed int) float64 {
	const from, to = 0.3, 0.9
	var firsts []float64
	for _, r := range v.records(question{Seed: seed, Seconds: 400, Flood: true, Change: plan.Change{Load: 20}}) {
		firsts = append(firsts, analysis.EpochMs(r)+waitMs(r))
	}
	return 1000 * (to - from) * float64(len(firsts)) / (model.Quantile(firsts, to) - model.Quantile(firsts, from))
}

// waitMs is the true time to the first token, streamed or not.
func waitMs(r *accounting.Record) float64 { return must(strconv.ParseFloat(r.Tags["first_ms"], 64)) }
