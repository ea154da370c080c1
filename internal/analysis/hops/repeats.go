package hops

import (
	"hash/fnv"
	"maps"
	"math"
	"math/bits"

	"github.com/tokwire/tokwire/internal/engines"
	"github.com/tokwire/tokwire/internal/history"
)

// mostIDs bounds the memory of Repeats, to about 20 MB.
const mostIDs = 1 << 17

// Repeats finds requests that are in more than one file, in bounded memory. Once it holds mostIDs, it keeps only a
// sample of the ids, chosen by their hash so that every file has the same sample.
type Repeats struct {
	seen     map[uint64]sighting
	halvings int // only hashes with this many trailing zeros are in the sample
	found    Repeated
	// Of so many ids that were drawn from a few, so many came again in another file at the same moment.
	drawn, coincident int
}

// Repeated counts the records whose request had come before: in a copy of the record, or in another file under one of its
// ids, as on the two sides of a gateway.
type Repeated struct {
	Requests int `json:"requests"`
	Copies   int `json:"copies"` // those that are the very same record; they count once in every figure, and the others twice
	// Doubtful are those that share only an id that two runs could both have, and that were not open at the same time.
	Doubtful int  `json:"doubtful,omitempty"`
	Sampled  bool `json:"sampled,omitempty"` // there may be more than were counted
}

// likeness is how sure it is that two records are of one request.
type likeness int

const (
	different likeness = iota
	coincident
	doubtful
	same
)

type sighting struct {
	period
	sizes
	run  uint64 // the hash of the run's tag, or 0
	file int
}

// Add takes one of a report's requests.
func (p *Repeats) Add(e history.Entry) {
	if p.seen == nil {
		p.seen = map[uint64]sighting{}
	}
	now := sighting{period: periodOf(e.Record), sizes: sizesOf(e.Record), file: e.Source}
	if e.Run.Tag != "" {
		now.run = hash(e.Run.Tag)
	}
	found := different
	for kind, id := range idsOf(e.Record) {
		if id != "" {
			found = max(found, p.sight(id, now, isUnique(idKind(kind), id)))
		}
	}
	switch found {
	case coincident:
		p.coincident++
	case doubtful:
		p.found.Requests++
		p.found.Doubtful++
	case same:
		p.found.Requests++
	}
	for len(p.seen) > mostIDs {
		p.halvings++
		maps.DeleteFunc(p.seen, func(key uint64, _ sighting) bool { return !p.inSample(key) })
	}
}

// sight notes an id, and says whether an earlier file had it for the same request.
func (p *Repeats) sight(id string, now sighting, unique bool) likeness {
	key := hash(id)
	if !p.inSample(key) {
		return different
	}
	before, found := p.seen[key]
	isDrawn := !unique && engines.MayBeDrawn(id)
	if !found {
		p.seen[key] = now
		if isDrawn {
			p.drawn++
		}
		return different
	}
	likeness := before.likeness(now, unique)
	switch {
	case !isDrawn:
		return likeness
	case likeness == same && math.Abs(before.end-now.end) <= slackMs:
		return coincident
	}
	return different
}

func (p *Repeats) inSample(key uint64) bool { return bits.TrailingZeros64(key) >= p.halvings }

// likeness is for two sightings of one id. Load tools number their requests from 1 in every run.
func (s sighting) likeness(other sighting, uniqueID bool) likeness {
	ofTwoRuns := s.run != 0 && other.run != 0 && s.run != other.run
	together := s.overlaps(other.period, 0)
	switch {
	case s.file == other.file, ofTwoRuns && !together:
		return different
	case uniqueID:
		return same
	case !s.agree(other.sizes):
		return different
	case together:
		return same
	}
	return doubtful // It is another run, or another clock.
}

// Result takes the number of copies that the input left out. It is nil if no request came twice.
func (p *Repeats) Result(copies int) *Repeated {
	found := p.found
	found.Copies = copies
	found.Requests += copies
	found.Sampled = p.halvings > 0
	// Chance makes a few coincide on replicas that ran side by side. A gateway makes the first use of every id coincide.
	if p.coincident > p.drawn/10 {
		found.Requests += p.coincident
		found.Sampled = true
	}
	if found.Requests == 0 {
		return nil
	}
	return &found
}

// hash is the same in every process, so that a report is too.
func hash(id string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(id)) // a hash cannot fail
	sum := h.Sum64()
	return sum ^ sum>>32 // the low bits of FNV alone are poorly mixed
}
