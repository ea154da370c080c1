// Package causes judges what "tokwire why" says of a recording against what really happened in the engine.
// What is true comes from vLLM's scheduler, from llama-server's own timings and from what a test planted.
//
// Its own tests judge saved recordings. Those in internal/test/e2e/why make new ones.
package causes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// The files of a recording. Those of JSON Lines may be compressed, and then end in .zst.
const (
	RecordsFile = "records.jsonl"
	TruthFile   = "truth.jsonl" // only from vLLM's scheduler
	PlanFile    = "plan.json"
)

// The kinds of recording, each of which has its judge.
const (
	KindMixed     = "mixed"     // production traffic on vLLM's scheduler, on a virtual clock
	KindDay       = "day"       // the same among long quiet times, and again after a restart with other settings
	KindShift     = "shift"     // chats that fill the slots, and then documents that fill the memory
	KindChunked   = "chunked"   // prompts are read side by side, so their wait and their reading are hard to tell apart
	KindUncounted = "uncounted" // the engine does not report cached tokens, so its evictions do not show
	KindLive      = "live"      // mixed traffic through tokwire, where a busy machine blurs the times
	KindLoad      = "load"      // streams on a scheduler that is short of one thing or another
	KindRelease   = "release"   // production traffic in records that list stalls and no steps
	KindHalf      = "half"
	KindPlanted   = "planted"
	KindCalm      = "calm"
	KindFleet     = "fleet"
)

// Plan says how a recording was made.
type Plan struct {
	Kind     string              `json:"kind"` // which judge it is for
	About    string              `json:"about,omitempty"`
	Settings map[string]int      `json:"settings,omitempty"` // of a virtual engine
	Cost     map[string]float64  `json:"cost,omitempty"`     // of its steps, as scheduled.py names them
	Flags    map[string][]string `json:"flags"`              // of each upstream's engine
	Planted  []Planted           `json:"planted,omitempty"`
	Slow     string              `json:"slow,omitempty"` // the upstream that was made slower than its peers
	Pauses   []Span              `json:"machine_pauses,omitempty"`
}

// Planted is an incident that a test caused.
type Planted struct {
	What string `json:"what"`
	Span
	IDs []string `json:"ids,omitempty"` // the requests that caused it
}

// Span is a stretch of time.
type Span struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

func (s Span) overlap(other Span) time.Duration {
	start := max(s.Start.UnixNano(), other.Start.UnixNano())
	end := min(s.End.UnixNano(), other.End.UnixNano())
	return time.Duration(max(0, end-start))
}

// touches is true of a span without length too.
func (s Span) touches(other Span) bool { return !s.Start.After(other.End) && !other.Start.After(s.End) }

func spanOf(incident why.Incident) Span { return Span{incident.Start, incident.End} }

// lifeOf is the time for which the engine had a request.
func lifeOf(r *accounting.Record) Span {
	start := r.Time.Add(fromMs(analysis.OrZero(r.ProxyMs)))
	return Span{start, start.Add(fromMs(*r.DurationMs))}
}

func fromMs(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

func toMs(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Recording is what happened, and what the analysis made of it.
type Recording struct {
	Plan
	// ListMisses has the judges log every request that was explained wrongly.
	ListMisses bool

	name      string
	records   []*accounting.Record // without their arrivals
	truths    map[string]truth     // by the id of the request
	requests  []why.Request        // one for each record
	incidents []why.Incident
	problems  []why.Problem
}

// Read analyses the recording in a folder.
func Read(t testing.TB, dir string) *Recording {
	t.Helper()
	r := &Recording{name: filepath.Base(dir), truths: map[string]truth{}}
	plan, err := os.ReadFile(filepath.Join(dir, PlanFile))
	check(t, err)
	check(t, json.Unmarshal(plan, &r.Plan))
	r.records = readLines[*accounting.Record](t, filepath.Join(dir, RecordsFile))
	if len(r.records) == 0 {
		t.Fatalf("%s has no records", dir)
	}
	for _, record := range r.records {
		if record.Steps == nil {
			record.FindStalls()
		}
		record.Arrivals = nil
	}
	for _, line := range readLines[truth](t, filepath.Join(dir, TruthFile)) {
		r.truths[strings.TrimPrefix(line.ID, responsePrefix)] = line
	}
	r.analyse(t)
	return r
}

// Judge holds the recordings of each kind, together, to that kind's floors.
func Judge(t *testing.T, recordings ...*Recording) {
	byKind := map[string][]*Recording{}
	for _, r := range recordings {
		byKind[r.Kind] = append(byKind[r.Kind], r)
	}
	judges := map[string]func(*testing.T, []*Recording){
		KindMixed: judgeMixed, KindDay: judgeChanging, KindShift: judgeChanging, KindLoad: judgeLoads, KindLive: judgeBlurred, KindChunked: judgeBlurred, KindUncounted: judgeBlurred, KindRelease: judgeRelease,
		KindHalf: judgeHalves, KindPlanted: judgePlanted, KindCalm: judgeCalm, KindFleet: judgeFleets,
	}
	for kind, recordings := range byKind {
		judge, ok := judges[kind]
		if !ok {
			t.Fatalf("%s is of the unknown kind %q", recordings[0].name, kind)
		}
		t.Run(kind, func(t *testing.T) { judge(t, recordings) })
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readLines returns nothing if there is no such file.
func readLines[T any](t testing.TB, path string) (all []T) {
	t.Helper()
	data, _ := os.ReadFile(path)
	if packed, err := os.ReadFile(path + ".zst"); err == nil {
		data, err = zstd.DecodeTo(nil, packed)
		check(t, err)
	}
	for line := range bytes.Lines(data) {
		var v T
		check(t, json.Unmarshal(line, &v))
		all = append(all, v)
	}
	return all
}

// analyse gives each upstream's records as a file of its own, as a fleet would keep them.
func (r *Recording) analyse(t testing.TB) {
	t.Helper()
	slices.SortStableFunc(r.records, func(a, b *accounting.Record) int { return cmp.Compare(a.Upstream, b.Upstream) })
	a := why.New()
	for i, record := range r.records {
		if i == 0 || record.Upstream != r.records[i-1].Upstream {
			a.StartFile(record.Upstream + ".jsonl")
		}
		a.Add(withoutAnswers(*record))
	}
	result := a.Result(why.Period{})
	r.incidents, r.problems = result.Incidents, result.Problems
	r.requests = make([]why.Request, len(r.records))
	for i, request := range a.Requests() {
		r.requests[i] = request
	}
	for i, request := range r.requests {
		record := r.records[i]
		overcharges := slices.ContainsFunc(request.HeldBy, func(s why.Share) bool { return s.Ms > *record.DurationMs })
		if request.ID != record.ID || math.Abs(request.PartsMs.Total()-*record.DurationMs) > 0.1 || overcharges {
			t.Fatalf("%s: %s took %v ms, and is explained as %+v", r.name, record.ID, *record.DurationMs, request)
		}
	}
}

// withoutAnswers removes the engine's own timings, which are the truth here.
func withoutAnswers(r accounting.Record) *accounting.Record {
	r.Claimed = nil
	r.Verdict = accounting.Unchecked
	return &r
}

func (r *Recording) logIncidents(t *testing.T) {
	t.Helper()
	for _, incident := range r.incidents {
		t.Logf("%s: %s", r.name, describe(incident))
	}
}

func describe(i why.Incident) string {
	const clock = "15:04:05.0"
	return fmt.Sprintf("%s to %s %s %s %s: %d lost %.0f ms to %q",
		i.Start.UTC().Format(clock), i.End.UTC().Format(clock), i.Upstream, i.Cause, i.Limit, i.Requests, i.LostMs, i.Culprits)
}
