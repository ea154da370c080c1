package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tokwire/tokwire/accounting"
	"github.com/tokwire/tokwire/internal/history"
)

const (
	// timePrefix starts the name that splits the figures into intervals, as in time:1m.
	timePrefix = "time:"
	// maxIntervalGroups leaves room for a few groups in each of MaxNames intervals.
	maxIntervalGroups = 1000
)

// Group is the summary of the requests that share one value of each name in Report.By.
type Group struct {
	Name   string   `json:"name"`             // the values, with commas between them; the start of an interval is in RFC 3339
	Values []string `json:"values,omitempty"` // one for each name in Report.By, if it has several
	Summary
}

// By names what requests are grouped by: what history.Value takes, and at most one time:DURATION.
type By []string

// ParseBy takes lists of names with commas between them, and keeps each name once.
func ParseBy(lists ...string) (By, error) {
	var by By
	for name := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		name = strings.TrimSpace(name)
		_, isInterval := intervalStep(name)
		switch {
		case name == "" || slices.Contains(by, name):
			continue
		case isTime(name) && !isInterval:
			return nil, fmt.Errorf("%q needs a duration of at least 1ms, as in time:10s, time:1m or time:1d", name)
		case isInterval && by.HasTime():
			return nil, errors.New("time can be split in only one way: give one time:DURATION")
		}
		by = append(by, name)
	}
	return by, nil
}

// HasTime reports whether the groups are intervals.
func (by By) HasTime() bool { return by.timePosition() >= 0 }

func (by By) timePosition() int { return slices.IndexFunc(by, isTime) }

func isTime(name string) bool { return strings.HasPrefix(name, timePrefix) }

// Names lists those that records must have, which is all but time:DURATION.
func (by By) Names() []string { return slices.DeleteFunc(slices.Clone(by), isTime) }

// MarshalText gives the names with commas between them.
func (by By) MarshalText() ([]byte, error) { return []byte(strings.Join(by, ",")), nil }

// Group is the name of the record's group.
func (by By) Group(r *accounting.Record) string { return groupName(by.values(r)) }

func (by By) values(r *accounting.Record) []string {
	values := make([]string, len(by))
	for i, name := range by {
		if step, ok := intervalStep(name); ok && history.HasTime(r) {
			values[i] = intervalName(r.Time, step)
		} else {
			values[i] = history.Value(r, name)
		}
	}
	return values
}

func groupName(values []string) string { return strings.Join(values, ", ") }

// grouping has a tally for each of the first combinations of values, and one for all the rest.
type grouping struct {
	limit      int
	groups     map[string]*group
	overflowed bool
}

type group struct {
	values []string // nil for the rest
	tally
	interval history.Period // zero unless the groups are intervals
	during   activity
}

func (g *grouping) at(values []string) *group {
	own := strings.Join(values, "\x00")
	key := bounded(g.groups, own, g.limit, Other)
	one := at(&g.groups, key)
	if key == own {
		one.values = values
	} else {
		g.overflowed = true
	}
	return one
}

func (g *grouping) result(summarise func(*group) Summary) []Group {
	var groups []Group
	for _, one := range slices.SortedFunc(maps.Values(g.groups), compareGroups) {
		result := Group{Name: cmp.Or(groupName(one.values), Other), Summary: summarise(one)}
		if len(one.values) > 1 {
			result.Values = one.values
		}
		groups = append(groups, result)
	}
	return groups
}

// compareGroups puts the group of all the rest last.
func compareGroups(a, b *group) int {
	return cmp.Or(cmp.Compare(len(b.values), len(a.values)), slices.CompareFunc(a.values, b.values, compareValues))
}

// compareValues puts numbers first, in their own order, and then text.
func compareValues(a, b string) int {
	return cmp.Or(cmp.Compare(sortingNumber(a), sortingNumber(b)), cmp.Compare(a, b))
}

func sortingNumber(value string) float64 {
	n, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(n) {
		return math.Inf(1)
	}
	return n
}
