package present

import (
	"math"
	"slices"
	"strings"

	"github.com/tokwire/tokwire/internal/analysis"
	"github.com/tokwire/tokwire/internal/analysis/sweep"
)

const (
	widePanel, narrowPanel      = 480, 340
	panelHeight                 = 340
	lineHeight                  = 22
	plotLeft, plotRight         = 68, 28 // the margins of a panel
	plotTop, plotBottom         = 36, 56
	dotRadius, capacityRadius   = 4, 9
	labelHeight, labelClearance = 14, 12
)

// Curve draws a sweep's throughput against TTFT, TPOT and any other figure with an objective. The result is an SVG
// image that needs nothing else, and follows the reader's light or dark scheme. A page can show it as a data URL.
func (s *Sweep) Curve() string {
	c := &canvas{width: 2 * widePanel}
	c.text(position{20, 30}, ink, heading, s.Headline)
	return s.drawCurve(c, 30+lineHeight, 2)
}

// stackedCurve fits a phone. It has no room for the headline, which the page has above it.
func (s *Sweep) stackedCurve() string { return s.drawCurve(&canvas{width: narrowPanel}, lineHeight, 1) }

func (s *Sweep) drawCurve(c *canvas, top float64, columns int) string {
	panels := panelsOf(s)
	if len(panels) == 0 {
		c.text(position{20, top}, quiet, left, "No request was timed, so there is no curve.")
		return c.image(top+lineHeight, s.Headline, s.Text)
	}
	top = drawLegend(c, s, top) + lineHeight
	width := c.width / float64(columns)
	for i, p := range panels {
		p.draw(c, position{float64(i%columns) * width, top + float64(i/columns*panelHeight)}, width)
	}
	rows := (len(panels) + columns - 1) / columns
	return c.image(top+float64(rows*panelHeight), s.Headline, s.Text)
}

// drawLegend returns where its last line lies.
func drawLegend(c *canvas, s *Sweep, top float64) float64 {
	at := position{20, top}
	entry := func(words string, mark func(centre position)) {
		if at.x+26+textWidth(words) > c.width {
			at = position{20, at.y + lineHeight}
		}
		mark(position{at.x + 10, at.y})
		c.text(position{at.x + 26, at.y + 4}, quiet, left, words)
		at.x += 26 + textWidth(words) + 14
	}
	stroke := func(k colour, style string) func(position) {
		return func(p position) { c.line(k, style, position{p.x - 10, p.y}, position{p.x + 10, p.y}) }
	}
	entry("p99", stroke(blue, solid))
	entry("median", stroke(quiet, dotted))
	if len(s.SLO) > 0 {
		entry("objective", stroke(red, dashed))
		entry("passes", func(p position) { c.dot(p, blue, dotRadius) })
		entry("fails", func(p position) { c.cross(p, red) })
	}
	if len(s.SLO) > 0 && slices.ContainsFunc(s.Points, func(p sweep.Point) bool { return p.Met == nil }) {
		entry("not judged", func(p position) { c.ring(p, quiet, dotRadius) })
	}
	if s.Capacity != "" {
		entry("capacity", func(p position) { c.ring(p, green, capacityRadius-2) })
	}
	return at.y
}

// panel is the chart of one figure.
type panel struct {
	sweep   *Sweep
	figure  analysis.Figure
	samples []sample
	x, y    axis
}

// sample is a point that has both a throughput and the panel's figure.
type sample struct {
	sweep.Point
	rate, p50, p99 float64
}

func panelsOf(s *Sweep) []*panel {
	var panels []*panel
	for _, f := range s.shownFigures() {
		if samples := samplesOf(s, f); len(samples) > 0 {
			panels = append(panels, &panel{sweep: s, figure: f, samples: samples})
		}
	}
	return panels
}

func samplesOf(s *Sweep, f analysis.Figure) []sample {
	rate, _ := s.rate()
	var samples []sample
	for _, p := range s.Points {
		p50 := p.Summary.Value(f, analysis.P50).Number
		p99 := p.Summary.Value(f, analysis.P99).Number
		if rate(p) != nil && p50 != nil && p99 != nil {
			samples = append(samples, sample{p, *rate(p), *p50, *p99})
		}
	}
	return samples
}

func (p *panel) draw(c *canvas, corner position, width float64) {
	limit, bounded := p.sweep.SLO[p.figure.Bound()]
	var times []float64
	highestRate := 0.0
	for _, s := range p.samples {
		times = append(times, s.p50, s.p99)
		highestRate = max(highestRate, s.rate)
	}
	if bounded {
		times = append(times, limit)
	}
	p.x = linearAxis(highestRate, corner.x+plotLeft, corner.x+width-plotRight)
	p.y = timeAxis(times, corner.y+panelHeight-plotBottom, corner.y+plotTop)

	p.drawAxes(c, corner)
	if bounded {
		y := p.y.at(limit)
		c.line(red, dashed, position{p.x.from, y}, position{p.x.to, y})
		c.text(position{p.x.from + 4, y - 6}, red, left, limitInWords(limit))
	}
	p.drawSamples(c)
	p.drawLabels(c)
}

func (p *panel) drawAxes(c *canvas, corner position) {
	title := figureTitle(p.figure, "")
	if p.y.logarithmic {
		title += ", on a log scale"
	}
	c.text(position{corner.x + 20, corner.y + 18}, ink, heading, title)
	for _, tick := range p.y.ticks {
		y := p.y.at(tick)
		c.line(grid, thin, position{p.x.from, y}, position{p.x.to, y})
		c.text(position{p.x.from - 8, y + 4}, quiet, right, rounded(tick))
	}
	for _, tick := range p.x.ticks {
		c.text(position{p.x.at(tick), p.y.from + 18}, quiet, centred, rounded(tick))
	}
	_, rateName := p.sweep.rate()
	c.text(position{(p.x.from + p.x.to) / 2, p.y.from + 38}, quiet, centred, rateName)
}

func (p *panel) place(s sample) position { return position{p.x.at(s.rate), p.y.at(s.p99)} }

func (p *panel) drawSamples(c *canvas) {
	var medians, tails []position
	for _, s := range p.samples {
		medians = append(medians, position{p.x.at(s.rate), p.y.at(s.p50)})
		tails = append(tails, p.place(s))
	}
	c.line(quiet, dotted, medians...)
	c.line(blue, solid, tails...)
	for i, s := range p.samples {
		c.dot(medians[i], quiet, 2)
		switch {
		case s.Met == nil && len(p.sweep.SLO) > 0:
			c.ring(tails[i], quiet, dotRadius)
		case s.Met == nil || *s.Met:
			c.dot(tails[i], blue, dotRadius)
		default:
			c.cross(tails[i], red)
		}
		if s.Value == p.sweep.Capacity {
			c.ring(tails[i], green, capacityRadius)
		}
	}
}

func (p *panel) drawLabels(c *canvas) {
	for _, l := range p.labels() {
		c.text(position{l.end, l.at.y - labelClearance}, ink, right, l.words)
	}
}

// label names the samples at one place. Past saturation, several values can have the same throughput and TPOT.
type label struct {
	at     position
	values []string
	falls  bool // the curve comes down to it

	words string
	end   float64 // of the words, on the x axis
}

// labels joins those that would overlap.
func (p *panel) labels() []label {
	var labels []label
	for i, s := range p.samples {
		l := label{at: p.place(s), values: []string{string(s.Value)}}
		l.falls = i > 0 && p.place(p.samples[i-1]).y < l.at.y-labelHeight
		p.layOut(&l)
		for slices.ContainsFunc(labels, l.overlaps) {
			earlier := slices.IndexFunc(labels, l.overlaps)
			l = labels[earlier].joined(l)
			p.layOut(&l)
			labels = slices.Delete(labels, earlier, earlier+1)
		}
		labels = append(labels, l)
	}
	return labels
}

// layOut puts the words to the left, where a rising curve leaves room, unless the curve falls there.
func (p *panel) layOut(l *label) {
	shown := l.values
	if len(shown) > 4 {
		shown = []string{shown[0], "…", shown[len(shown)-1]}
	}
	l.words = p.sweep.Name + "=" + strings.Join(shown, ", ")
	width := textWidth(l.words)
	l.end = l.at.x - labelClearance/2
	if l.falls {
		l.end = l.at.x + width
	}
	l.end = min(max(l.end, p.x.from+width), p.x.to+plotRight/2)
}

func (l label) overlaps(other label) bool {
	apart := l.end < other.end-textWidth(other.words) || other.end < l.end-textWidth(l.words)
	return !apart && math.Abs(l.at.y-other.at.y) < labelHeight
}

func (l label) joined(later label) label {
	at := position{max(l.at.x, later.at.x), min(l.at.y, later.at.y)}
	return label{at: at, values: slices.Concat(l.values, later.values), falls: l.falls}
}
