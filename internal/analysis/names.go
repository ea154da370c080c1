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

// boundedKey returns the key under which m holds name: Other, if m has no room for it.
func boundedKey[V any](m map[string]V, name string) string {
	name = history.Clip(name)
	if _, ok := m[name]; !ok && len(m) >= MaxNames {
		return Other
	}
	return name
}

// entry returns the value for a name, and makes it on first use.
func entry[V any](m map[string]*V, name string) *V {
	name = boundedKey(m, name)
	if m[name] == nil {
		m[name] = new(V)
	}
	return m[name]
}

// names counts how often each name occurs.
type names map[string]int

func (n *names) add(name string) {
	if name == "" {
		return
	}
	if *n == nil {
		*n = names{}
	}
	(*n)[boundedKey(*n, name)]++
}

// CommonestFirst lists the keys of counts.
func CommonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}
