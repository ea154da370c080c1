// Package why_test makes recordings of real engines, which package causes then judges.
package why_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tokwire/tokwire/internal/test/causes"
	"github.com/tokwire/tokwire/internal/test/enginetest"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

var (
	full      = flag.Bool("full", false, "run the long tests")
	saveDir   = flag.String("save", "", "keep each recording in a folder under this one")
	firstSeed = flag.Int("seed", 701, "the first seed; the analysis was tuned on those up to 700")
	seedCount = flag.Int("seeds", 0, "how many seeds each test plays, if not its usual number")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fromMs(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// newFolder returns an empty folder for a recording.
func newFolder(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(cmp.Or(*saveDir, t.TempDir()), name)
	servetest.Check(t, os.MkdirAll(dir, 0o755))
	for _, file := range []string{causes.PlanFile, causes.RecordsFile, causes.TruthFile} {
		servetest.Check(t, os.RemoveAll(filepath.Join(dir, file)))
	}
	return dir
}

func longTest(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("needs -full")
	}
	enginetest.Alone(t)
}

func seeds(usualCount int) (all []int) {
	for i := range cmp.Or(*seedCount, usualCount) {
		all = append(all, *firstSeed+i)
	}
	return all
}

// recordLoads gives each seed's load an engine of its own, and calls record, which returns the recording's folder.
func recordLoads(t *testing.T, usualCount int, record func(*testing.T, *load, upstream) string) []*causes.Recording {
	// A running engine needs little CPU, but one that is starting takes a whole core and would delay the others.
	const together = 2
	all := seeds(usualCount)
	recordings := make([]*causes.Recording, len(all))
	for batch := range slices.Chunk(all, together) {
		t.Run("batch", func(t *testing.T) {
			for _, seed := range batch {
				l := newLoad(seed, 15*time.Second)
				t.Run(l.folder(), func(t *testing.T) {
					engine := l.startEngine(t)
					t.Parallel() // This waits until the batch's other engines have started.
					recordings[seed-all[0]] = causes.Read(t, record(t, l, engine))
				})
			}
		})
	}
	recordings = slices.DeleteFunc(recordings, func(r *causes.Recording) bool { return r == nil })
	if len(recordings) == 0 {
		t.Skip("nothing was recorded")
	}
	return recordings
}
