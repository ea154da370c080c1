package analysis

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math/bits"
)

// maxLengths is how many conversations are kept, in about 3 MB. A sample of half as many counts them to within 2%.
const maxLengths = 1 << 16

// lengths finds the highest turn of each conversation. Whenever there are too many, it keeps only half of them.
// A hash of the id decides which, so each is kept whole, and the order of the records does not matter.
type lengths struct {
	highestTurn map[uint64]int
	halvings    int
	longest     int
}

func (l *lengths) add(conversation string, turn int) {
	l.longest = max(l.longest, turn)
	sum := sha256.Sum256([]byte(conversation))
	hash := binary.BigEndian.Uint64(sum[:])
	if !l.keeps(hash) {
		return
	}
	if l.highestTurn == nil {
		l.highestTurn = map[uint64]int{}
	}
	l.highestTurn[hash] = max(l.highestTurn[hash], turn)
	if len(l.highestTurn) > maxLengths {
		l.halvings++
		maps.DeleteFunc(l.highestTurn, func(hash uint64, _ int) bool { return !l.keeps(hash) })
	}
}

func (l *lengths) keeps(hash uint64) bool { return bits.LeadingZeros64(hash) >= l.halvings }

func (l *lengths) count() int { return len(l.highestTurn) << l.halvings }

// distribution is nil without conversations.
func (l *lengths) distribution() *Distribution {
	conversations := map[int]int{} // by length: there are few lengths, so their percentiles need no sketch
	for _, turn := range l.highestTurn {
		conversations[turn]++
	}
	var s samples
	for turn, n := range conversations {
		s.add(float64(turn), n<<l.halvings)
	}
	s.Max = float64(l.longest)
	return s.distribution()
}
