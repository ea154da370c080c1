//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type figure struct {
	name  string
	value float64
}

// figures are the outcome of one trial of one contender.
type figures []figure

func (f figures) String() string {
	var parts []string
	for _, x := range f {
		parts = append(parts, x.name+": "+number(x.value))
	}
	return strings.Join(parts, "; ")
}

// relative names the ratio of a figure to the yardstick's.
func relative(name string) string {
	withoutUnit, _, _ := strings.Cut(name, ",")
	return withoutUnit + ", ratio"
}

// against adds the ratios of costs to the yardstick's, which are in the same order.
func (f figures) against(theirs figures) figures {
	costs := []string{cpuPerToken, perCPUSecond, cpuPerRequest, resident}
	for i, their := range theirs {
		if slices.Contains(costs, their.name) {
			f = append(f, figure{relative(their.name), f[i].value / their.value})
		}
	}
	return f
}

// row names one figure of one trial.
type row struct{ trial, figure string }

// series names one contender's values of a row.
type series struct {
	row
	contender string
}

// results holds every round's figures.
type results struct {
	rows     []row // in the order in which they were first measured
	values   map[series][]float64
	failures []failure
}

type failure struct {
	trial, contender string
	err              error
}

func (f failure) String() string {
	return fmt.Sprintf("%s, %s: %s", f.trial, f.contender, strings.Join(strings.Fields(f.err.Error()), " "))
}

func (r *results) add(trial, contender string, f figures) {
	if r.values == nil {
		r.values = map[series][]float64{}
	}
	for _, x := range f {
		if math.IsNaN(x.value) || math.IsInf(x.value, 0) {
			continue
		}
		at := series{row{trial, x.name}, contender}
		if !slices.Contains(r.rows, at.row) {
			r.rows = append(r.rows, at.row)
		}
		r.values[at] = append(r.values[at], x.value)
	}
}

func (r *results) fail(trial, contender string, err error) {
	r.failures = append(r.failures, failure{trial, contender, err})
}

// quantile is NaN if there are no values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	i := int(whole)
	return sorted[i] + part*(sorted[min(i+1, len(sorted)-1)]-sorted[i])
}
