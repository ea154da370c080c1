// Package plans judges what "tokwire plan" predicts against what an engine then did.
//
// Its own tests judge saved recordings. Those in internal/test/e2e/plan make new ones.
package plans

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/plan"
)

const suffix = ".json.zst"

// Recording is some traffic on an engine, and what became of the same traffic after some changes.
type Recording struct {
	Name    string
	Limits  plan.Change // the engine's own
	Records []*accounting.Record
	Changes []Change
	Sweeps  []Sweep
	// MostPerSecond is how many such requests the engine can carry, if that was measured.
	MostPerSecond float64
}

// Change is a question and its true answer.
type Change struct {
	plan.Change
	Truth Times
}

// Sweep is the highest load at which a share of the requests met an SLO.
type Sweep struct {
	SLO        analysis.SLO
	MinGoodput float64
	MaxLoad    float64
}

// Sweep adds the most load, to within 2%, unless that is not between the least and the most that it may try.
func (r *Recording) Sweep(slo analysis.SLO, minGoodput, least, most float64, recordsAt func(load float64) []*accounting.Record) {
	passed, failed := least, most
	for failed > 1.04*passed {
		load := math.Round(1000*math.Sqrt(passed*failed)) / 1000
		if goodput(recordsAt(load), slo) >= minGoodput {
			passed = load
		} else {
			failed = load
		}
	}
	if passed > least && failed < most {
		r.Sweeps = append(r.Sweeps, Sweep{slo, minGoodput, math.Sqrt(passed * failed)})
	}
}

// goodput counts a client that left only if it had waited too long by then.
func goodput(records []*accounting.Record, slo analysis.SLO) float64 {
	var good, judged float64
	for _, r := range records {
		waitedMs := *r.DurationMs
		if r.TTFTMs != nil {
			waitedMs = *r.TTFTMs
		}
		switch {
		case r.Stream && (waitedMs > slo["ttft_ms"] || analysis.OrZero(analysis.TPOTMs(r)) > slo["tpot_ms"]):
			judged++
		case r.Outcome == accounting.OK:
			judged++
			good++
		}
	}
	return good / judged
}

// The times that are judged.
const (
	TTFTP50 = iota
	TPOTP50
	TTFTP99
	TPOTP99
	times
)

// Times are in milliseconds.
type Times [times]float64

// TimesOf measures some records.
func TimesOf(records []*accounting.Record) Times {
	var ttfts, tpots []float64
	for _, r := range records {
		if r.TTFTMs != nil {
			ttfts = append(ttfts, *r.TTFTMs)
		}
		if ms := analysis.TPOTMs(r); ms != nil {
			tpots = append(tpots, *ms)
		}
	}
	return Times{model.Quantile(ttfts, 0.5), model.Quantile(tpots, 0.5), model.Quantile(ttfts, 0.99), model.Quantile(tpots, 0.99)}
}

// Save writes the recording into a folder.
func (r *Recording) Save(t *testing.T, dir string) {
	data, err := json.Marshal(r)
	check(t, err)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, r.Name+suffix), encoder.EncodeAll(data, nil), 0o644))
}

// Load reads the recordings that a pattern names.
func Load(t *testing.T, pattern string) (all []*Recording) {
	paths, _ := filepath.Glob(pattern + suffix)
	if len(paths) == 0 {
		t.Fatalf("there is no %s%s", pattern, suffix)
	}
	for _, path := range paths {
		packed, err := os.ReadFile(path)
		check(t, err)
		data, err := zstd.DecodeTo(nil, packed)
		check(t, err)
		r := &Recording{}
		check(t, json.Unmarshal(data, r))
		all = append(all, r)
	}
	return all
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
