package causes

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
)

// BenchmarkCauses repeats a recording with later times. Run it with -cpu 1 for the CPU time of a record.
func BenchmarkCauses(b *testing.B) {
	for _, c := range []struct {
		name             string
		engines, records int
	}{{"release-mixed", 1, 100_000}, {"mixed-1", 1, 100_000}, {"calm-llama", 1, 100_000}, {"mixed-1", 200, 200}} {
		records := repeated(Read(b, filepath.Join("testdata", c.name)).records, c.records)
		b.Run(fmt.Sprint(c.name, "/", c.engines), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				a := why.New()
				for engine := range c.engines {
					upstream := fmt.Sprint("gpu", engine)
					for _, r := range records {
						r.Upstream = upstream
						a.Add(r)
					}
				}
				a.Result(why.Period{})
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*c.engines*c.records), "µs/record")
		})
	}
}

func repeated(records []*accounting.Record, count int) (all []*accounting.Record) {
	length := lifeOf(records[len(records)-1]).End.Sub(records[0].Time) + 10*time.Second
	for i := range count {
		r := *records[i%len(records)]
		r.ID = fmt.Sprint("req-", i)
		r.Time = r.Time.Add(length * time.Duration(i/len(records)))
		all = append(all, &r)
	}
	return all
}
