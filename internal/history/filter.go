package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/accounting"
)

// Filter chooses the requests that an answer is about. The zero value chooses all but the warm-up.
type Filter struct {
	Period Period // in which they began
	Where  Where
}

// Matches reports whether the filter would choose the entry, if it had no period.
func (f Filter) Matches(e Entry) bool { return !e.WarmUp && f.Where.Holds(e.Record) }

// Chooses reports whether the entry is one of the answer's requests.
func (f Filter) Chooses(e Entry) bool { return f.Period.Holds(e.Time) && f.Matches(e) }

// Where holds the values that each name may have. A record must have one of them for every name.
type Where map[string][]string

// ParseWhere reads conditions of the form NAME=VALUE.
func ParseWhere(conditions []string) (Where, error) {
	where := Where{}
	for _, condition := range conditions {
		name, value, _ := strings.Cut(condition, "=")
		name = strings.TrimSpace(name)
		if name == "" || value == "" {
			return nil, fmt.Errorf("%q is not NAME=VALUE, as in model=llama, or team=%s for the requests without one", condition, None)
		}
		where[name] = append(where[name], Clip(value))
	}
	return where, nil
}

// Holds reports whether the record meets the conditions.
func (w Where) Holds(r *accounting.Record) bool {
	for name, values := range w {
		// An upstream's name stands for all the replicas behind it.
		isBehind := name == OwnReplica && slices.Contains(values, Clip(r.Upstream))
		if !isBehind && !slices.Contains(values, Value(r, name)) {
			return false
		}
	}
	return true
}

// Conditions lists them as ParseWhere reads them, in order.
func (w Where) Conditions() []string {
	var conditions []string
	for _, name := range slices.Sorted(maps.Keys(w)) {
		for _, value := range w[name] {
			conditions = append(conditions, name+"="+value)
		}
	}
	return conditions
}
