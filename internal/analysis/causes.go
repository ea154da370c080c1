package analysis

import (
	"github.com/tokwire/tokwire/internal/analysis/why"
	"github.com/tokwire/tokwire/internal/history"
)

// Causes splits the time of an input's requests. It takes every entry once, in order, since any may be a culprit and
// shows how fast its engine is. Any number of reports can then draw on it, one at a time. Its places are the entries'.
type Causes struct {
	*why.Analysis
	sourceName string
}

// NewCauses takes the period that matters most, should the input be too large to be analysed whole.
func NewCauses(near history.Period) *Causes {
	c := &Causes{Analysis: why.New()}
	c.Near = why.Period(near)
	return c
}

// Add takes an entry, and does not keep it.
func (c *Causes) Add(e history.Entry) {
	if e.SourceName != c.sourceName {
		c.sourceName = e.SourceName
		c.StartFile(e.SourceName)
	}
	c.Analysis.Add(e.Record)
}

// lostCacheMs is the price of a request's cache miss. It is 0 if that is not known, as it is without causes.
func (c *Causes) lostCacheMs(place int) float64 {
	if c == nil {
		return 0
	}
	parts, _ := c.PartsAt(place)
	return parts[why.LostCache]
}

// places is a set of entries, in a bit for each.
type places []uint64

func (p *places) add(place int) {
	for place/64 >= len(*p) {
		*p = append(*p, 0)
	}
	(*p)[place/64] |= 1 << (place % 64)
}

func (p places) has(place int) bool { return place/64 < len(p) && p[place/64]&(1<<(place%64)) != 0 }
