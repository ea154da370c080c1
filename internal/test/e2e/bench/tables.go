//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// number has three significant digits, or all those before the point.
func number(v float64) string {
	decimals := 0
	switch {
	case v < 10:
		decimals = 2
	case v < 100:
		decimals = 1
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// spread gives the median, and then the lowest and the highest.
func spread(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	text := number(quantile(values, 0.5))
	if low, high := number(slices.Min(values)), number(slices.Max(values)); low != high {
		text += " (" + low + "–" + high + ")"
	}
	return text
}

// writePart prints Markdown, with a column for each contender.
func (r *results) writePart(w io.Writer, p part, contenders []string) {
	fmt.Fprintf(w, "\n| Trial | Figure | %s | Goal |\n|%s\n", strings.Join(contenders, " | "), strings.Repeat("---|", len(contenders)+3))
	for _, t := range p.trials {
		title := t.name
		for _, at := range r.rows {
			if at.trial != t.name {
				continue
			}
			fmt.Fprintf(w, "| %s | %s |", title, at.figure)
			title = ""
			for _, name := range contenders {
				fmt.Fprintf(w, " %s |", spread(r.values[series{at, name}]))
			}
			fmt.Fprintf(w, " %s |\n", r.verdict(t, at))
		}
	}
}

// verdict is empty for a figure that has no goal.
func (r *results) verdict(t trial, at row) string {
	values := r.values[series{at, tokwire}]
	i := slices.IndexFunc(t.goals, func(g goal) bool { return g.figure == at.figure })
	if i < 0 || len(values) == 0 {
		return ""
	}
	g := t.goals[i]
	median := quantile(values, 0.5)
	bound, isMet := "at most", median <= g.limit
	if g.atLeast {
		bound, isMet = "at least", median >= g.limit
	}
	result := "**missed**"
	switch {
	case slices.ContainsFunc(r.failures, func(f failure) bool { return f.trial == t.name && f.contender == tokwire }):
		result = "**failed**"
	case isMet:
		result = "met"
	}
	return fmt.Sprintf("%s %g: %s", bound, g.limit, result)
}
