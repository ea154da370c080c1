package analysis

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

const (
	// DigestError is the greatest relative error of a percentile that comes from digests. Counts and sums are exact.
	DigestError = 0.01
	binRatio    = (1 + DigestError) / (1 - DigestError)
	// mostCells bounds the size of a digest. Beyond it, the name with the most values is no longer told apart.
	mostCells = 32
	// Up to finePeriod a digest's series is by seconds, and else by minutes. Every longer step is a multiple of both.
	finePeriod = 2 * time.Minute
)

// Digest sums up some requests in a form that can be stored and added to others. A [Rollup] makes a report of many, at a
// cost that does not grow with the requests. It lacks the conversations, the objectives and the audit's medians.
type Digest struct {
	Covered history.Period
	Step    time.Duration
	Blurred []string // names by which the requests are not told apart
	Cells   []Cell
}

// Cell holds the requests that agree in replica, model, API, labels and tags. Its lists follow those of digested.
type Cell struct {
	Upstream, Replica, Model, API string
	Labels, Tags                  map[string]string

	Covered history.Period
	Peak    int
	Counts  []int
	Sums    []float64
	Totals  []*int
	Names   []names
	Bins    [][]byte
	Caches  []cellCache
	Audits  map[string][2]names
	Series  []byte
	During  struct {
		Answers                            int
		OpenMs, PromptTokens, OutputTokens float64
	} // the period, whenever the requests began
	Causes []float64 // follows causeSums
}

type cellCache struct {
	Upstream, Model                string
	Prompt, Reusable, MissedTokens int
	Cached                         *int
	Missed                         bool
}

// digested lists what a digest keeps of a tally.
type digested struct {
	counts  []*int
	sums    []*float64
	totals  []*total
	names   []*names
	samples []*samples
}

func (t *tally) digested() digested {
	d := digested{
		counts:  []*int{&t.requests, &t.answers, &t.streams},
		sums:    []*float64{&t.openMs, &t.gapsMs, &t.gaps},
		totals:  []*total{&t.prompt, &t.cached, &t.output, &t.reasoning},
		names:   []*names{&t.outcomes, &t.statuses, &t.notes, &t.upstreams, &t.engines, &t.models},
		samples: []*samples{&t.contentWaits},
	}
	for _, c := range []*Coverage{&t.cacheCoverage, &t.itlCoverage, &t.exactTTFT, &t.exactDecode} {
		d.counts = append(d.counts, &c.Requests, &c.Of)
	}
	for _, w := range []*waits{&t.abandoned, &t.abandonedUnstreamed, &t.finalStalls} {
		d.names = append(d.names, &w.outcomes)
		d.samples = append(d.samples, &w.ms)
	}
	for f := range t.figures {
		d.samples = append(d.samples, &t.figures[f])
	}
	return d
}

// causeSums lists what a digest keeps of the causes.
func causeSums(cost *why.Cost) []*float64 {
	sums := []*float64{&cost.EngineMs}
	for part := range cost.PartsMs {
		sums = append(sums, &cost.PartsMs[part], &cost.CausedMs[part])
	}
	return sums
}

// Key is a record that has only what the cell's requests agree in.
func (c *Cell) Key() *accounting.Record {
	return &accounting.Record{Upstream: c.Upstream, Backend: c.Replica, Model: c.Model, API: c.API, Labels: c.Labels, Tags: c.Tags}
}

// Requests is how many began in the digest's period.
func (c *Cell) Requests() int { return c.Counts[0] }

// IsCurrent reports whether a stored digest has the lists that this version expects.
func (d *Digest) IsCurrent() bool {
	want := new(tally).digested()
	causes := len(causeSums(new(why.Cost)))
	return !slices.ContainsFunc(d.Cells, func(c Cell) bool {
		return len(c.Counts) != len(want.counts) || len(c.Sums) != len(want.sums) || len(c.Totals) != len(want.totals) ||
			len(c.Names) != len(want.names) || len(c.Bins) != len(want.samples) || len(c.Causes) != causes
	})
}

// NewDigest sums up the records that began in the period, and puts all of them in its series. The causes have them in the
// same order, before any others.
func NewDigest(records []*accounting.Record, period history.Period, causes *Causes) *Digest {
	d := &Digest{Step: time.Second}
	for _, r := range records {
		d.Covered.Extend(r)
	}
	if d.Covered.Length() > finePeriod {
		d.Step = time.Minute
	}
	d.Covered = d.Covered.Within(period)

	keys, cells := d.cellsOf(records)
	tallies := make([]tally, len(keys))
	costs := make([]why.Cost, len(keys))
	during := make([]activity, len(keys))
	lines := make([]*series, len(keys))
	for i := range lines {
		lines[i] = &series{grid{d.Covered, d.Step}, map[int64]*pointSums{}}
	}
	for i, r := range records {
		lines[cells[i]].addActivity(r)
		during[cells[i]].addDuring(r, period, nil)
		if period.Holds(r.Time) {
			tallies[cells[i]].add(r, nil)
			lines[cells[i]].addStart(r)
		}
	}
	began := causes.Of(func(place int) bool { return place < len(records) && period.Holds(records[place].Time) })
	for _, g := range began.Groups(func(place int) string { return strconv.Itoa(cells[place]) }) {
		cell, _ := strconv.Atoi(g.Value)
		costs[cell] = g.Cost
	}
	for i, cell := range keys {
		cell.fill(&tallies[i])
		cell.During.Answers = during[i].answers
		cell.During.OpenMs = during[i].openMs
		cell.During.PromptTokens = during[i].promptTokens
		cell.During.OutputTokens = during[i].outputTokens
		cell.Series = packSeries(lines[i], tallies[i].caches)
		for _, ms := range causeSums(&costs[i]) {
			cell.Causes = append(cell.Causes, *ms)
		}
		d.Cells = append(d.Cells, cell)
	}
	return d
}

// cellsOf returns the empty cells, and the index of each record's. It blurs names until they are few enough.
func (d *Digest) cellsOf(records []*accounting.Record) (keys []Cell, cells []int) {
	values := map[string]map[string]bool{}
	for _, r := range records {
		own := slices.AppendSeq(slices.AppendSeq([]string{"upstream", history.OwnReplica, "model", "api"}, maps.Keys(r.Labels)), maps.Keys(r.Tags))
		for _, name := range own {
			if values[name] == nil {
				values[name] = map[string]bool{}
			}
			values[name][history.Value(r, name)] = true
		}
	}
	kept := By(slices.Sorted(maps.Keys(values)))
	slices.SortStableFunc(kept, func(a, b string) int { return len(values[a]) - len(values[b]) })
	for {
		keys, cells = cellsBy(records, kept)
		if len(keys) <= mostCells {
			return keys, cells
		}
		d.Blurred = append(d.Blurred, kept[len(kept)-1])
		kept = kept[:len(kept)-1]
	}
}

// cellsBy stops once there are too many.
func cellsBy(records []*accounting.Record, kept By) (keys []Cell, cells []int) {
	only := func(set map[string]string) map[string]string {
		set = maps.Clone(set)
		maps.DeleteFunc(set, func(name, _ string) bool { return !slices.Contains(kept, name) })
		return set
	}
	indexes := map[string]int{}
	for _, r := range records {
		key := strings.Join(kept.values(r), "\x00")
		if _, found := indexes[key]; !found {
			indexes[key] = len(keys)
			fields := only(map[string]string{
				"upstream": history.Clip(r.Upstream), history.OwnReplica: history.Clip(history.Replica(r)), "model": history.Clip(r.Model), "api": r.API,
			})
			keys = append(keys, Cell{
				Upstream: fields["upstream"], Replica: fields[history.OwnReplica], Model: fields["model"], API: fields["api"],
				Labels: only(r.Labels), Tags: only(r.Tags),
			})
		}
		if len(keys) > mostCells {
			break
		}
		cells = append(cells, indexes[key])
	}
	return keys, cells
}

func (c *Cell) fill(t *tally) {
	c.Covered = t.covered
	c.Peak = t.peakInFlight
	d := t.digested()
	for _, n := range d.counts {
		c.Counts = append(c.Counts, *n)
	}
	for _, sum := range d.sums {
		c.Sums = append(c.Sums, *sum)
	}
	for _, sum := range d.totals {
		c.Totals = append(c.Totals, sum.result())
	}
	for _, counts := range d.names {
		c.Names = append(c.Names, *counts)
	}
	for _, s := range d.samples {
		c.Bins = append(c.Bins, packSamples(s))
	}
	for from, one := range t.caches {
		c.Caches = append(c.Caches, cellCache{from.upstream, from.model, one.prompt, one.reusable, one.missedTokens, one.cached.result(), one.missed})
	}
	c.Audits = map[string][2]names{}
	for reason, a := range t.audits {
		c.Audits[reason] = [2]names{a.verdicts, a.findings}
	}
}

// binOf counts from 1, since bin 0 is for zero.
func binOf(value float64) int {
	if value < leastSample {
		return 0
	}
	return 1 + int(math.Log(value/leastSample)/math.Log(binRatio))
}

func valueOfBin(bin int) float64 {
	if bin == 0 {
		return 0
	}
	return leastSample * math.Pow(binRatio, float64(bin-1)) * (1 + DigestError)
}

// packSamples gives the sum, the least and the most, and then the distance to each bin in use, with its count. Most of a
// digest is bins and series, and JSON would take ten times as long to read.
func packSamples(s *samples) (packed []byte) {
	d := s.distribution(fractional)
	if d == nil {
		return nil
	}
	for _, v := range []float64{s.sum, s.min, s.max} {
		packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(v))
	}
	counts := map[int]int{}
	for _, sample := range d.sorted {
		counts[binOf(sample.Value)] += sample.Count
	}
	last := 0
	for _, bin := range slices.Sorted(maps.Keys(counts)) {
		packed = binary.AppendUvarint(packed, uint64(bin-last))
		packed = binary.AppendUvarint(packed, uint64(counts[bin]))
		last = bin
	}
	return packed
}

// packedPoint is one interval of a cell's series.
type packedPoint [10]float32

// packSeries gives the start of each interval in seconds, and its numbers.
func packSeries(s *series, all caches) (packed []byte) {
	for startMs, p := range s.sums {
		var prompt, cached int
		for from, sums := range p.caches {
			if all[from].reported() {
				prompt += sums.prompt
				cached += sums.cached.sum
			}
		}
		packed = binary.AppendVarint(packed, startMs/1000)
		for _, v := range (packedPoint{
			float32(p.outputTokens), float32(p.openMs), float32(p.gaps), float32(p.gapsMs), float32(p.failures),
			float32(p.ttfts), float32(p.ttftsMs), float32(p.maxTTFTMs), float32(prompt), float32(cached),
		}) {
			packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(v))
		}
	}
	return packed
}

func (p *pointSums) addPacked(more *packedPoint) {
	p.outputTokens += float64(more[0])
	p.openMs += float64(more[1])
	p.gaps += float64(more[2])
	p.gapsMs += float64(more[3])
	p.failures += int(more[4])
	p.ttfts += int(more[5])
	p.ttftsMs += float64(more[6])
	p.maxTTFTMs = max(p.maxTTFTMs, float64(more[7]))
	if more[8] > 0 {
		p.caches.merge(cellCache{Prompt: int(more[8]), Cached: new(int(more[9]))})
	}
}
