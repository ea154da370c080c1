package causes

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/accounting"
)

var (
	loadDir    = flag.String("load", "testdata", "a recording, or a folder of them")
	packDir    = flag.String("pack", "", "write each recording into a folder under this one, compressed and without arrivals")
	listMisses = flag.Bool("misses", false, "list every request that was explained wrongly")
)

func saved(t *testing.T) (all []*Recording) {
	alone, _ := filepath.Glob(filepath.Join(*loadDir, PlanFile))
	plans, _ := filepath.Glob(filepath.Join(*loadDir, "*", PlanFile))
	for _, path := range append(plans, alone...) {
		r := Read(t, filepath.Dir(path))
		r.ListMisses = *listMisses
		all = append(all, r)
		if *packDir != "" {
			r.pack(t, filepath.Dir(path))
		}
	}
	if len(all) == 0 {
		t.Fatalf("%s holds no recording", *loadDir)
	}
	return all
}

func TestSaved(t *testing.T) {
	all := saved(t)
	for _, r := range all {
		if r.Kind == KindMixed {
			all = append(all, r.halved(t))
		}
	}
	Judge(t, all...)
}

// halved is the recording that tokwire would have made if half of the requests had gone around it.
func (r *Recording) halved(t *testing.T) *Recording {
	half := *r
	half.Kind = KindHalf
	random := rand.New(rand.NewPCG(1, 1))
	half.records = slices.DeleteFunc(slices.Clone(r.records), func(*accounting.Record) bool { return random.IntN(2) == 0 })
	half.analyse(t)
	return &half
}

func (r *Recording) pack(t *testing.T, from string) {
	dir := filepath.Join(*packDir, r.name)
	check(t, os.MkdirAll(dir, 0o755))
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	check(t, err)
	var records []byte
	for _, record := range r.records {
		line, err := json.Marshal(record)
		check(t, err)
		records = append(append(records, line...), '\n')
	}
	check(t, os.WriteFile(filepath.Join(dir, RecordsFile+".zst"), encoder.EncodeAll(records, nil), 0o644))
	if truth, err := os.ReadFile(filepath.Join(from, TruthFile)); err == nil {
		check(t, os.WriteFile(filepath.Join(dir, TruthFile+".zst"), encoder.EncodeAll(truth, nil), 0o644))
	}
	plan, err := os.ReadFile(filepath.Join(from, PlanFile))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, PlanFile), plan, 0o644))
}
