//go:build unix

package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/app/s3"
	"github.com/tokwire/tokwire/internal/sim"
	"github.com/tokwire/tokwire/internal/test/servetest"
)

// BenchmarkLastHour times "tokwire view" on a bucket's last hour, from its start to its first view. Each instance has 5,000
// records of one day, in a piece for each hour, and every turn but the first of ten must be joined.
func BenchmarkLastHour(b *testing.B) {
	startStore(b)
	g := newRig(b)
	s := g.serve(servetest.Sim(b, sim.Config{Pace: 5 * time.Millisecond}), "--fleet-key-file", g.file(strings.Repeat("k", 32)))
	s.Ask(b, "hi", 100)
	g.stop(s)
	var record accounting.Record
	servetest.Check(b, json.Unmarshal([]byte(s.Out.String()), &record))
	for _, instances := range []int{20, 200} {
		address := fmt.Sprint(bucketAddress, instances)
		for instance := range instances {
			fill(b, address, record, instance, instances)
		}
		b.Run(fmt.Sprint(instances, " instances"), func(b *testing.B) {
			for b.Loop() {
				p, cmd, _ := (&rig{b, g.binary, g.env}).view(address, "--since", "2026-03-01T23:00:00Z")
				b.StopTimer()
				p.Signal(b, syscall.SIGTERM)
				p.Wait(b)
				b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
				b.StartTimer()
			}
		})
	}
}

func fill(b *testing.B, address string, r accounting.Record, instance, instances int) {
	const hours, perHour, turns = 24, 209, 10
	bucket, err := s3.Open(address)
	servetest.Check(b, err)
	encoder, _ := zstd.NewWriter(io.Discard, zstd.WithEncoderLevel(zstd.SpeedFastest))
	defer encoder.Close()
	r.Instance = fmt.Sprint("pod-", instance)
	for hour := range hours {
		since := time.Date(2026, 3, 1, hour, 0, 0, 0, time.UTC)
		var lines bytes.Buffer
		for n := hour * perHour; n < (hour+1)*perHour; n++ {
			conversation := (instance + n) % instances
			own, parent := fmt.Sprintf("%08x%08x", conversation, n), fmt.Sprintf("%08x%08x", conversation, n-1)
			r.Time = since.Add(time.Duration(n%perHour)*time.Hour/perHour + rand.N(time.Second))
			r.ID = fmt.Sprintf("chatcmpl-%016x", rand.Uint64())
			r.Conversation = own
			r.PromptTokens = new(500 * (1 + n%turns))
			r.CachedTokens = new(16 * rand.IntN(20))
			r.Fingerprints = &accounting.Fingerprints{Exact: "e" + own[1:], Words: own}
			r.Notes = nil
			if n%turns > 0 {
				r.Fingerprints.ParentExact, r.Fingerprints.ParentWords = "e"+parent[1:], parent
				r.Notes = []string{"continued"}
			}
			servetest.Check(b, json.NewEncoder(&lines).Encode(&r))
		}
		const layout = "20060102T150405Z"
		name := fmt.Sprintf("%s_%s_%d_%s.8410_%d-%012x.jsonl.zst",
			since.Add(time.Hour).Format(layout), since.Format(layout), perHour, r.Instance, hour+1, rand.Uint64()>>16)
		servetest.Check(b, bucket.Put(b.Context(), name, encoder.EncodeAll(lines.Bytes(), nil)))
	}
}
