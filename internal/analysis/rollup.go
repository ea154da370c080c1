package analysis

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// Rollup adds up digests. Its options' period must be the one that they were made for, or hold all their requests.
type Rollup struct {
	builder *Builder
	bins    map[*samples]*binned
	costs   map[string]*why.Group
	// Blurred are the names in the options by which some digest cannot tell requests apart. With any, the report is wrong.
	Blurred []string
}

// NewRollup takes options whose names are replica, model, api, labels or tags. Its series is no finer than the step.
func NewRollup(options Options, step time.Duration) *Rollup {
	r := &Rollup{builder: NewBuilder(options), bins: map[*samples]*binned{}, costs: map[string]*why.Group{}}
	if options.Series {
		r.builder.series.step = widenedStep(max(step, time.Second), options.Covered, mostPoints)
	}
	return r
}

// Add takes a digest, and does not change it.
func (r *Rollup) Add(d *Digest) {
	b := r.builder
	for _, name := range d.Blurred {
		_, filters := b.options.Filter.Where[name]
		if (filters || slices.Contains(b.by, name)) && !slices.Contains(r.Blurred, name) {
			r.Blurred = append(r.Blurred, name)
		}
	}
	for i := range d.Cells {
		c := &d.Cells[i]
		key := c.Key()
		if !b.options.Filter.Where.Holds(key) {
			continue
		}
		if b.series != nil {
			b.series.addPacked(c.Series)
		}
		b.matchedTime = b.options.Covered
		b.inPeriod.answers += c.During.Answers
		b.inPeriod.openMs += c.During.OpenMs
		b.inPeriod.promptTokens += c.During.PromptTokens
		b.inPeriod.outputTokens += c.During.OutputTokens
		if c.Requests() == 0 {
			continue
		}
		r.addCell(&b.all, c)
		if len(b.by) > 0 {
			r.addCell(&b.groups.at(b.by.values(key)).tally, c)
		}
		g := entry(r.costs, b.by.Group(key))
		g.Requests += c.Requests()
		for i, ms := range causeSums(&g.Cost) {
			*ms += c.Causes[i]
		}
	}
}

func (r *Rollup) addCell(t *tally, c *Cell) {
	t.covered.Include(c.Covered)
	t.peakInFlight = max(t.peakInFlight, c.Peak)
	d := t.digested()
	for i, n := range d.counts {
		*n += c.Counts[i]
	}
	for i, sum := range d.sums {
		*sum += c.Sums[i]
	}
	for i, sum := range d.totals {
		sum.add(c.Totals[i])
	}
	for i, counts := range d.names {
		counts.merge(c.Names[i])
	}
	for i, s := range d.samples {
		if len(c.Bins[i]) == 0 {
			continue
		}
		if r.bins[s] == nil {
			r.bins[s] = &binned{min: math.Inf(1), counts: make([]int, binOf(history.MaxFigure)+1)}
		}
		r.bins[s].addPacked(c.Bins[i])
	}
	for _, one := range c.Caches {
		t.caches.merge(one)
	}
	for reason, counts := range c.Audits {
		if t.audits == nil {
			t.audits = map[string]*audit{}
		}
		a := entry(t.audits, reason)
		a.verdicts.merge(counts[0])
		a.findings.merge(counts[1])
	}
}

// Report has the parts and the groups in its Why, and no incidents.
func (r *Rollup) Report() *Report {
	for s, b := range r.bins {
		*s = samples{sum: b.sum, min: b.min, max: b.max, error: DigestError}
		for bin, count := range b.counts {
			if count > 0 {
				s.count += count
				s.exact = append(s.exact, Sample{min(max(valueOfBin(bin), b.min), b.max), count})
			}
		}
	}
	report := r.builder.Report(nil)
	report.UnknownNames = nil
	report.Why = &why.Result{Requests: report.Requests}
	for value, g := range r.costs {
		g.Value = value
		report.Why.Groups = append(report.Why.Groups, *g)
		for part, ms := range g.PartsMs {
			report.Why.PartsMs[part] += ms
		}
	}
	slices.SortFunc(report.Why.Groups, func(a, b why.Group) int {
		return cmp.Or(cmp.Compare(b.EngineMs, a.EngineMs), cmp.Compare(a.Value, b.Value))
	})
	return report
}

// binned adds up packed samples.
type binned struct {
	sum, min, max float64
	counts        []int
}

func (b *binned) addPacked(packed []byte) {
	const head = 3 * 8
	if len(packed) < head {
		return
	}
	number := func(i int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(packed[8*i:])) }
	b.sum += number(0)
	b.min = min(b.min, number(1))
	b.max = max(b.max, number(2))
	var bin uint64
	for rest := packed[head:]; len(rest) > 0; {
		distance, n := binary.Uvarint(rest)
		count, m := binary.Uvarint(rest[max(n, 0):])
		bin += distance
		if n <= 0 || m <= 0 || bin >= uint64(len(b.counts)) {
			return
		}
		b.counts[bin] += int(count)
		rest = rest[n+m:]
	}
}

func (s *series) addPacked(packed []byte) {
	var point packedPoint
	for {
		second, n := binary.Varint(packed)
		if n <= 0 || len(packed) < n+4*len(point) {
			return
		}
		for i := range point {
			point[i] = math.Float32frombits(binary.LittleEndian.Uint32(packed[n+4*i:]))
		}
		s.at(time.Unix(second, 0)).addPacked(&point)
		packed = packed[n+4*len(point):]
	}
}

func (n *names) merge(more names) {
	for name, count := range more {
		if *n == nil {
			*n = names{}
		}
		(*n)[boundedKey(*n, name)] += count
	}
}

func (c *caches) merge(more cellCache) {
	sums := c.at(served{more.Upstream, more.Model})
	sums.prompt += more.Prompt
	sums.reusable += more.Reusable
	sums.missedTokens += more.MissedTokens
	sums.cached.add(more.Cached)
	sums.missed = sums.missed || more.Missed
}
