package analysis

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

const (
	// mostCells bounds the size of a digest. Beyond it, the name with the most values is no longer told apart.
	mostCells = 32
	// Up to finePeriod a digest's series is by seconds, and else by minutes. Every longer step is a multiple of both.
	finePeriod = 2 * time.Minute
)

// Digest sums up some requests in a form that can be stored and added to others. A [Rollup] makes a report of many, at a
// cost that does not grow with the requests. It lacks the conversations, the objectives and the audit's medians.
type Digest struct {
	Layout  uint32
	Covered history.Period
	Step    time.Duration
	Blurred []string // names by which the requests are not told apart
	Cells   []Cell
}

// Cell holds the requests that agree in replica, model, API, labels and tags.
type Cell struct {
	Upstream, Replica, Model, API string
	Labels, Tags                  map[string]string

	Began  tally     // in the period
	During activity  // the period, whenever the requests began
	Series []byte    // its packedPoints, which JSON would take ten times as long to read
	Causes []float64 // follows causeSums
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
func (c *Cell) Requests() int { return c.Began.Requests }

// layout changes with the members that a digest stores. Nothing writes to it.
var layout = crc32.ChecksumIEEE(fmt.Appendf(nil, "%+v", []any{Cell{}, cache{}, audit{}, packedPoint{}, len(causeSums(new(why.Cost)))}))

// IsCurrent reports whether a stored digest has the members that this version expects.
func (d *Digest) IsCurrent() bool { return d.Layout == layout }

// NewDigest sums up the records that began in the period, and puts all of them in its series. The causes have them in the
// same order, before any others.
func NewDigest(records []*accounting.Record, period history.Period, causes *Causes) *Digest {
	d := &Digest{Layout: layout, Step: time.Second}
	for _, r := range records {
		d.Covered.Extend(r)
	}
	if d.Covered.Length() > finePeriod {
		d.Step = time.Minute
	}
	d.Covered = d.Covered.Within(period)

	var cellOf []int
	d.Cells, cellOf = d.cellsOf(records)
	lines := slices.Repeat([]series{{grid: grid{d.Covered, d.Step}}}, len(d.Cells))
	for i, r := range records {
		cell, line := &d.Cells[cellOf[i]], &lines[cellOf[i]]
		line.addActivity(r)
		cell.During.addDuring(r, period, nil)
		if period.Holds(r.Time) {
			cell.Began.add(r, nil)
			line.addStart(r)
		}
	}
	began := causes.Of(func(place int) bool { return place < len(records) && period.Holds(records[place].Time) })
	for _, g := range began.Groups(func(place int) string { return strconv.Itoa(cellOf[place]) }) {
		i, _ := strconv.Atoi(g.Value)
		for _, ms := range causeSums(&g.Cost) {
			d.Cells[i].Causes = append(d.Cells[i].Causes, *ms)
		}
	}
	for i := range d.Cells {
		d.Cells[i].pack(&lines[i])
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

// packedPoint is one interval of a cell's series.
type packedPoint struct {
	StartMs                                      int64
	OutputTokens, OpenMs, Gaps, GapsMs, Failures float32
	TTFTs, TTFTsMs, MaxTTFTMs, Prompt, Cached    float32
}

func (c *Cell) pack(line *series) {
	for f := range c.Began.Figures {
		c.Began.Figures[f].pack()
	}
	for kind := range c.Began.Waits {
		c.Began.Waits[kind].Ms.pack()
	}
	for startMs, p := range line.sums {
		cache := p.caches.reported(c.Began.Caches)
		c.Series, _ = binary.Append(c.Series, binary.LittleEndian, packedPoint{ // It fails only for a type of no fixed size.
			startMs, float32(p.OutputTokens), float32(p.OpenMs), float32(p.Gaps), float32(p.GapsMs), float32(p.failures),
			float32(p.ttfts), float32(p.ttftsMs), float32(p.maxTTFTMs), float32(cache.Prompt), float32(cache.Cached),
		})
	}
}

func (s *series) addPacked(packed []byte) {
	points := make([]packedPoint, len(packed)/binary.Size(packedPoint{}))
	_, _ = binary.Decode(packed, binary.LittleEndian, points) // They fit.
	for _, p := range points {
		sums := s.at(time.UnixMilli(p.StartMs))
		sums.merge(&activity{
			OutputTokens: float64(p.OutputTokens), OpenMs: float64(p.OpenMs), Gaps: float64(p.Gaps), GapsMs: float64(p.GapsMs), failures: int(p.Failures),
		})
		sums.ttfts += int(p.TTFTs)
		sums.ttftsMs += float64(p.TTFTsMs)
		sums.maxTTFTMs = max(sums.maxTTFTMs, float64(p.MaxTTFTMs))
		at(&sums.caches, "").merge(cache{Prompt: int(p.Prompt), Cached: int(p.Cached), IsReported: true})
	}
}
