package analysis

import (
	"cmp"
	"slices"

	"github.com/tokwire/tokwire/internal/history"
)

// Top keeps the entries with the highest values. Of equal ones it keeps the first.
type Top struct {
	Limit   int
	Offered int

	kept    []ranked
	trimmed bool // kept then begins with the best Limit, in order
}

type ranked struct {
	value float64
	entry history.Entry
}

// Offer takes an entry and its value.
func (t *Top) Offer(e history.Entry, value float64) {
	t.Offered++
	if t.trimmed && value <= t.kept[t.Limit-1].value {
		return
	}
	t.kept = append(t.kept, ranked{value, e})
	if len(t.kept) >= 2*t.Limit {
		t.trim()
	}
}

func (t *Top) trim() {
	slices.SortFunc(t.kept, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.value, a.value), a.entry.Place-b.entry.Place) })
	t.kept = t.kept[:min(len(t.kept), t.Limit)]
	t.trimmed = len(t.kept) == t.Limit
}

// Entries has the highest first.
func (t *Top) Entries() []history.Entry {
	t.trim()
	entries := make([]history.Entry, len(t.kept))
	for i, r := range t.kept {
		entries[i] = r.entry
	}
	return entries
}
