// Package why_test checks the causes that "tokwire why" names against what really happened in an engine.
// What is true comes from vLLM's scheduler, from llama-server's own timings and from what the tests planted.
package why_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var (
	full         = flag.Bool("full", false, "run the long tests")
	saveDir      = flag.String("save", "", "keep each recording in a folder under this one")
	loadDir      = flag.String("load", "testdata", "for TestSaved: a recording, or a folder of them")
	keepArrivals = flag.Bool("arrivals", false, "show the analysis the arrivals, which production does not keep")
	listMisses   = flag.Bool("misses", false, "list every request that was explained wrongly")
)

// The files of a recording.
const (
	recordsFile = "records.jsonl"
	truthFile   = "truth.jsonl" // only from vLLM's scheduler
	planFile    = "plan.json"
)

// plan says how a recording was made.
type plan struct {
	Kind    string              `json:"kind"` // which judge it is for
	About   string              `json:"about,omitempty"`
	Flags   map[string][]string `json:"flags"` // of each upstream's engine
	Planted []planted           `json:"planted,omitempty"`
	Slow    string              `json:"slow,omitempty"` // the upstream that was made slower than its peers
	Pauses  []span              `json:"machine_pauses,omitempty"`
}

// planted is an incident that a test caused.
type planted struct {
	What string `json:"what"`
	span
	IDs []string `json:"ids,omitempty"` // the requests that caused it
}

type span struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

func (s span) overlap(other span) time.Duration {
	start := max(s.Start.UnixNano(), other.Start.UnixNano())
	end := min(s.End.UnixNano(), other.End.UnixNano())
	return time.Duration(max(0, end-start))
}

// touches is true of a span without length too.
func (s span) touches(other span) bool { return !s.Start.After(other.End) && !other.Start.After(s.End) }

func spanOf(incident why.Incident) span { return span{incident.Start, incident.End} }

// lifeOf is the time for which the engine had a request.
func lifeOf(r *accounting.Record) span {
	start := r.Time.Add(fromMs(*r.ProxyMs))
	return span{start, start.Add(fromMs(*r.DurationMs))}
}

func fromMs(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

func toMs(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func asJSON(v any) string { return string(must(json.Marshal(v))) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newFolder returns an empty folder for a recording.
func newFolder(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(cmp.Or(*saveDir, t.TempDir()), name)
	servetest.Check(t, os.MkdirAll(dir, 0o755))
	for _, file := range []string{planFile, recordsFile, truthFile} {
		servetest.Check(t, os.RemoveAll(filepath.Join(dir, file)))
	}
	return dir
}

func (p plan) write(t *testing.T, dir string) {
	t.Helper()
	servetest.Check(t, os.WriteFile(filepath.Join(dir, planFile), must(json.MarshalIndent(p, "", "  ")), 0o644))
}

// recording is what happened, and what the analysis made of it.
type recording struct {
	plan
	name      string
	records   []*accounting.Record // whole
	truths    map[string]truth     // by the id of the request
	requests  []why.Request        // one for each record
	incidents []why.Incident
}

func readRecording(t *testing.T, dir string) *recording {
	t.Helper()
	r := &recording{name: filepath.Base(dir), truths: map[string]truth{}}
	servetest.Check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, planFile))), &r.plan))
	r.records = readLines[*accounting.Record](t, filepath.Join(dir, recordsFile))
	if len(r.records) == 0 {
		t.Fatalf("%s has no records", dir)
	}
	for _, record := range r.records {
		if record.Outcome != accounting.OK {
			t.Fatalf("%s: %s ended as %s", dir, record.ID, record.Outcome)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, truthFile)); err == nil {
		for _, line := range readLines[truth](t, filepath.Join(dir, truthFile)) {
			r.truths[strings.TrimPrefix(line.ID, responsePrefix)] = line
		}
	}
	r.analyse(t)
	return r
}

func readLines[T any](t *testing.T, path string) []T {
	t.Helper()
	var all []T
	for line := range bytes.Lines(must(os.ReadFile(path))) {
		var v T
		servetest.Check(t, json.Unmarshal(line, &v))
		all = append(all, v)
	}
	return all
}

// analyse gives each upstream's records as a file of its own, as a fleet would keep them.
func (r *recording) analyse(t *testing.T) {
	t.Helper()
	slices.SortStableFunc(r.records, func(a, b *accounting.Record) int { return cmp.Compare(a.Upstream, b.Upstream) })
	analysis := why.New()
	for i, record := range r.records {
		if i == 0 || record.Upstream != r.records[i-1].Upstream {
			analysis.StartFile(record.Upstream + ".jsonl")
		}
		analysis.Add(withoutAnswers(*record))
	}
	r.incidents = analysis.Result(why.Period{}).Incidents
	r.requests = make([]why.Request, len(r.records))
	for i, request := range analysis.Requests() {
		r.requests[i] = request
	}
	for i, request := range r.requests {
		record := r.records[i]
		addsUp := math.Abs(request.PartsMs.Total()-*record.DurationMs) < 0.1
		if request.ID != record.ID || !addsUp {
			t.Fatalf("%s: %s took %v ms, and is explained as %s", r.name, record.ID, *record.DurationMs, asJSON(request))
		}
	}
}

// withoutAnswers removes what production does not keep, and the engine's own timings, which are the truth here.
func withoutAnswers(r accounting.Record) *accounting.Record {
	if !*keepArrivals {
		r.Arrivals = nil
	}
	r.Claimed = nil
	r.ExpectedDecodeMs = nil
	r.UnaccountedMs = nil
	r.Verdict = accounting.Unchecked
	r.Findings = nil
	return &r
}

func (r *recording) logIncidents(t *testing.T) {
	t.Helper()
	for _, incident := range r.incidents {
		t.Logf("%s: %s", r.name, describe(incident))
	}
}

func describe(i why.Incident) string {
	const clock = "15:04:05.0"
	return fmt.Sprintf("%s to %s %s %s, %.0f ms: %s",
		i.Start.UTC().Format(clock), i.End.UTC().Format(clock), i.Upstream, i.Cause, i.LostMs, i.Text)
}
