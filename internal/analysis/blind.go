package analysis

import (
	"time"

	"github.com/tokwire/tokwire/internal/history"
	"github.com/tokwire/tokwire/internal/note"
)

// blindTurns are the first turns of records with no instance. Their proxy wrote no note on a turn that began elsewhere.
type blindTurns struct {
	count int
	ends  map[int]*history.Period // by source
}

func (b *blindTurns) add(e history.Entry) {
	if e.Instance != "" || e.HasNote(note.Continued) {
		return
	}
	end := history.End(e.Record)
	at(&b.ends, e.Source).Include(history.Period{Since: end, Until: end})
	b.count++
}

// unjudged counts them only if their sources ran side by side, since conversations may then have gone back and forth.
func (b *blindTurns) unjudged() int {
	var all history.Period
	var sum time.Duration
	for _, ends := range b.ends {
		all.Include(*ends)
		sum += ends.Length()
	}
	if sum > all.Length() {
		return b.count
	}
	return 0
}
