package analysis

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

// Occupancy knows how many requests were open on each upstream at any time. It keeps 48 bytes for each request.
type Occupancy struct {
	edges  map[string][]edge
	summed bool
}

// edge is where a request starts or ends. Its open is first the change in the count, and then the count after it.
// Its area is the integral of the count so far.
type edge struct{ ms, open, area float64 }

// EpochMs is the record's time in milliseconds since 1970, or 0 if it has none.
func EpochMs(r *accounting.Record) float64 {
	if !history.HasTime(r) {
		return 0
	}
	return float64(r.Time.UnixMicro()) / 1000
}

// Add must take every request before WhileDecoding is asked of any.
func (c *Occupancy) Add(r *accounting.Record) {
	if c.edges == nil {
		c.edges = map[string][]edge{}
	}
	replica := history.Replica(r)
	c.edges[replica] = append(c.edges[replica], edge{ms: EpochMs(r), open: 1}, edge{ms: EpochMs(r) + history.OpenMs(r), open: -1})
}

// WhileDecoding is the mean number of requests that were open on the record's upstream after its first token.
// The count at its start would mislead: the first requests of a burst would have 1, 2 and 3, though all run together.
func (c *Occupancy) WhileDecoding(r *accounting.Record) *float64 {
	if r.TTFTMs == nil || !history.HasTime(r) {
		return nil
	}
	c.sum()
	edges := c.edges[history.Replica(r)]
	area := func(ms float64) float64 {
		i, _ := slices.BinarySearchFunc(edges, ms, func(e edge, ms float64) int { return cmp.Compare(e.ms, ms) })
		e := edges[max(i-1, 0)]
		return e.area + e.open*(ms-e.ms)
	}
	from := EpochMs(r) + OrZero(r.ProxyMs) + *r.TTFTMs
	to := EpochMs(r) + history.OpenMs(r)
	return Ratio(area(to)-area(from), to-from)
}

func (c *Occupancy) sum() {
	if c.summed {
		return
	}
	c.summed = true
	for _, edges := range c.edges {
		slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.ms, b.ms) })
		for i := 1; i < len(edges); i++ {
			edges[i].area = edges[i-1].area + edges[i-1].open*(edges[i].ms-edges[i-1].ms)
			edges[i].open += edges[i-1].open
		}
	}
}
