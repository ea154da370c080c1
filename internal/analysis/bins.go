package analysis

import "math"

// Bins counts the samples between edges that are evenly spaced, on a logarithmic scale if their range is wide.
// The distribution must have a sample above zero.
func (d *Distribution) Bins() (edges []float64, counts []int, log bool) {
	const bins = 41
	// A narrow range would show a steady engine's jitter as if it were spread.
	from, to := min(d.sorted[0].Value, d.P50*0.8), max(d.Max, d.P50*1.2)
	scale := func(v float64) float64 { return v }
	unscale := scale
	if floor := max(from, to/1e5); to > 10*floor {
		from = floor
		log = true
		scale, unscale = math.Log, math.Exp
	}
	width := (scale(to) - scale(from)) / bins
	for i := range bins + 1 {
		edges = append(edges, unscale(scale(from)+float64(i)*width))
	}
	counts = make([]int, bins)
	for _, s := range d.sorted {
		counts[min(int((scale(max(s.Value, from))-scale(from))/width), bins-1)] += s.Count
	}
	return edges, counts, log
}
