package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tokwire/tokwire/internal/history"
)

const (
	// MaxNames bounds every table whose keys come from records.
	MaxNames = 200
	// Other stands for the names beyond that bound.
	Other = "other"
)

// bounded returns the key under which m holds a value: rest, if m has no room for another.
func bounded[K comparable, V any](m map[K]V, key K, most int, rest K) K {
	if len(m) < most {
		return key
	}
	if _, isHeld := m[key]; isHeld {
		return key
	}
	return rest
}

// at returns the value under a key, and makes it on first use.
func at[M ~map[K]*V, K comparable, V any](m *M, key K) *V {
	if *m == nil {
		*m = M{}
	}
	value := (*m)[key]
	if value == nil {
		value = new(V)
		(*m)[key] = value
	}
	return value
}

// entry is at for a name that comes from records.
func entry[M ~map[string]*V, V any](m *M, name string) *V {
	return at(m, bounded(*m, history.Clip(name), MaxNames, Other))
}

// names counts how often each name occurs.
type names map[string]int

func (n *names) add(name string) { n.addMany(name, 1) }

func (n *names) addMany(name string, count int) {
	if name == "" {
		return
	}
	if *n == nil {
		*n = names{}
	}
	(*n)[bounded(*n, history.Clip(name), MaxNames, Other)] += count
}

func (n *names) merge(other names) {
	for name, count := range other {
		n.addMany(name, count)
	}
}

// CommonestFirst lists the keys of counts.
func CommonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}
