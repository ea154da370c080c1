package present

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/explain"
	"github.com/tokwire/tokwire/internal/history"
)

// absent stands in a table for what is not known.
const absent = "-"

// format shows a value that may not be known.
type format func(*float64) string

func formatOf(f analysis.Figure) format {
	if f.IsCount() {
		return tokens
	}
	return number
}

func mark(limit analysis.Limit) string {
	return map[analysis.Limit]string{analysis.AtLeast: "≥", analysis.AtMost: "≤", analysis.Roughly: "~"}[limit]
}

func marked(v analysis.Value, show format) string {
	if v.Number == nil {
		return absent
	}
	return mark(v.Limit) + show(v.Number)
}

// cell shows a statistic of a figure, with its mark.
func cell(s *analysis.Summary, f analysis.Figure, statistic analysis.Statistic) string {
	return marked(s.Value(f, statistic), formatOf(f))
}

// number shows two decimals, fewer for large values, and more where a small value would read as zero.
func number(v *float64) string {
	switch {
	case v == nil:
		return absent
	case math.Abs(*v) >= 1000:
		return decimals(*v, 0)
	case math.Abs(*v) >= 0.1 || *v == 0:
		return decimals(*v, 2)
	}
	return decimals(*v, min(1-int(math.Floor(math.Log10(math.Abs(*v)))), 6))
}

// tokens shows a count, or a statistic of counts, without needless decimals.
func tokens(v *float64) string {
	if v == nil {
		return absent
	}
	if math.Abs(*v) >= 1000 {
		return decimals(*v, 0)
	}
	return strings.TrimSuffix(decimals(*v, 1), ".0")
}

func whole(n int) string { return decimals(float64(n), 0) }

// percent shows a share. It never rounds one to 100% or to 0%.
func percent(share *float64) string {
	switch {
	case share == nil:
		return absent
	case *share > 0.9995 && *share < 1:
		return ">99.9%"
	case *share > 0 && *share < 0.0005:
		return "<0.1%"
	}
	return strings.TrimSuffix(decimals(*share*100, 1), ".0") + "%"
}

// decimals shows a number with this many places, and with commas between thousands.
func decimals(v float64, places int) string {
	s := strconv.FormatFloat(math.Abs(v), 'f', places, 64)
	for i := strings.IndexByte(s+".", '.') - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	if v < 0 {
		return "-" + s
	}
	return s
}

// changeInPercent is how far to lies from from. A change from zero has no percentage, so it is given as it is.
func changeInPercent(from, to *float64) string {
	switch {
	case from == nil || to == nil:
		return absent
	case *from == *to:
		return "0"
	case *from == 0:
		return signed(*to)
	}
	return signedPercent(*to / *from - 1)
}

func signedPercent(share float64) string { return signed(share*100) + "%" }

// changeInPoints is the difference of two shares, in percentage points.
func changeInPoints(from, to *float64) string {
	switch {
	case from == nil || to == nil:
		return absent
	case *from == *to:
		return "0"
	}
	return signed((*to-*from)*100) + " pt"
}

// signed gives no sign to what it would show as zero.
func signed(v float64) string {
	places := 1
	switch {
	case math.Abs(v) < 0.005:
		return "0"
	case math.Abs(v) < 1:
		places = 2
	}
	if v > 0 {
		return "+" + decimals(v, places)
	}
	return decimals(v, places)
}

// rounded keeps three digits, or all those before the point.
func rounded(v float64) string {
	if v <= 0 {
		return "0"
	}
	scale := math.Pow(10, max(2-math.Floor(math.Log10(v)), 0))
	return humanize.Commaf(math.Round(v*scale) / scale)
}

// limitInWords gives a bound with no more digits than the user gave it.
func limitInWords(ms float64) string { return humanize.Commaf(ms) + " ms" }

// longDuration is explain.Duration for sums, which may reach days.
func longDuration(ms float64) string {
	switch {
	case ms >= 2*3600e3:
		return decimals(ms/3600e3, 1) + " h"
	case ms >= 600e3:
		return decimals(ms/60e3, 1) + " min"
	}
	return explain.Duration(ms)
}

func conditions(where history.Where) string { return strings.Join(where.Conditions(), ", ") }

func outOf(n, requests int) string { return whole(n) + " of " + plural(requests, "request") }

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return whole(n) + " " + noun
}

// counted lists counts as "40 ok, 1 cancelled".
func counted(counts map[string]int) string {
	var parts []string
	for _, name := range analysis.CommonestFirst(counts) {
		parts = append(parts, whole(counts[name])+" "+name)
	}
	return strings.Join(parts, ", ")
}

// few lists the first names, and says how many more there are, unless that is only one.
func few(names []string, most int) string {
	if len(names) > most+1 {
		return strings.Join(names[:most], ", ") + " and " + whole(len(names)-most) + " more"
	}
	return strings.Join(names, ", ")
}

func asFloat(n *int) *float64 {
	if n == nil {
		return nil
	}
	return new(float64(*n))
}
