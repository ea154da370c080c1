//go:build unix

// Package plan_test replays traffic on real engines, and holds plans against what engines then do.
package plan_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/model"
	"github.com/tokwire/tokwire/internal/analysis/plan"
	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/test/plans"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var (
	full      = flag.Bool("full", false, "run the long tests")
	saveDir   = flag.String("save", "", "keep the records and recordings in this folder, and use the virtual ones that are there")
	firstSeed = flag.Int("seed", 7001, "the first seed; those from 9000 have never been played")
	seconds   = flag.Int("seconds", 180, "how long the traffic on a virtual clock lasts")
	seedCount = flag.Int("seeds", 0, "how many seeds each test plays, if not its usual number")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func longTest(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("needs -full")
	}
}

func seeds(usualCount int) (all []int) {
	for i := range cmp.Or(*seedCount, usualCount) {
		all = append(all, *firstSeed+i)
	}
	return all
}

func folder(t *testing.T) string {
	dir := must(filepath.Abs(cmp.Or(*saveDir, t.TempDir())))
	servetest.Check(t, os.MkdirAll(dir, 0o755))
	return dir
}

// read gives records as tokwire keeps them by default.
func read(t *testing.T, path string) (records []*accounting.Record) {
	t.Helper()
	input := history.NewInput(must(history.Open([]string{path}, nil, nil)), history.Options{})
	servetest.Check(t, input.Scan(history.Period{}, func(e history.Entry) error {
		records = append(records, plan.WithoutArrivals(e.Record))
		return nil
	}))
	return records
}

// usualTimes gives the medians of several takes for a fleet. There, chance decides which turns find their cache, and
// two takes are often further apart than a plan may be.
func usualTimes(c plan.Change, fleetTakes int, recordsOf func(take int) []*accounting.Record) (usual plans.Times) {
	if c.Replicas <= 1 {
		return plans.TimesOf(recordsOf(0))
	}
	var takes [len(usual)][]float64
	for take := range fleetTakes {
		for i, ms := range plans.TimesOf(recordsOf(take)) {
			takes[i] = append(takes[i], ms)
		}
	}
	for i := range usual {
		usual[i] = model.Quantile(takes[i], 0.5)
	}
	return usual
}
