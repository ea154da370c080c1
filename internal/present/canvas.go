package present

import (
	"fmt"
	"html"
	"strings"

	"github.com/tokwire/tokwire/internal/explain"
)

// colour is one of the HTML report's. The light one is an attribute, so that the image is whole where styles are
// stripped. The dark one comes from a style for the class of that name.
type colour struct{ name, light, dark string }

var (
	paper = colour{"paper", "#ffffff", "#181c24"}
	grid  = colour{"grid", "#e2e5ea", "#2a303b"}
	ink   = colour{"ink", "#171b22", "#e7eaf0"}
	quiet = colour{"quiet", "#5f6877", "#99a2b2"}
	blue  = colour{"blue", "#2f6fed", "#6199ff"}
	green = colour{"green", "#0a8062", "#2fc79e"}
	red   = colour{"red", "#d93448", "#ff6b7b"}
)

const (
	solid  = `stroke-width="2"`
	thin   = `stroke-width="1"`
	dashed = `stroke-width="1.5" stroke-dasharray="6 4"`
	dotted = `stroke-width="1.5" stroke-dasharray="2 3"`

	left    = `text-anchor="start"`
	centred = `text-anchor="middle"`
	right   = `text-anchor="end"`
	heading = `font-size="14" font-weight="600"`

	// letterWidth is a little more than the mean, so that labels keep apart in any font.
	letterWidth = 7.0
)

type position struct{ x, y float64 }

// canvas gathers the elements of an SVG image.
type canvas struct {
	strings.Builder
	width float64
}

// image puts the elements on their background.
func (c *canvas) image(height float64, title, description string) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="system-ui, sans-serif" font-size="12">`+"\n", c.width, height)
	fmt.Fprintf(&svg, "<title>%s</title>\n<desc>%s</desc>\n", escapeXML(title), escapeXML(description))
	svg.WriteString("<style>@media (prefers-color-scheme: dark) {\n")
	for _, k := range []colour{paper, grid, ink, quiet, blue, green, red} {
		fmt.Fprintf(&svg, ".fill-%s { fill: %s } .stroke-%[1]s { stroke: %[2]s }\n", k.name, k.dark)
	}
	svg.WriteString("}</style>\n")
	fmt.Fprintf(&svg, `<rect width="%g" height="%g" rx="10" %s/>`+"\n", c.width, height, paper.fill())
	return svg.String() + c.String() + "</svg>\n"
}

func (k colour) fill() string { return fmt.Sprintf(`class="fill-%s" fill="%s"`, k.name, k.light) }

func (k colour) stroke() string {
	return fmt.Sprintf(`class="stroke-%s" stroke="%s" fill="none"`, k.name, k.light)
}

func (c *canvas) text(at position, k colour, style, words string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s %s>%s</text>`+"\n", at.x, at.y, k.fill(), style, escapeXML(words))
}

func (c *canvas) line(k colour, style string, through ...position) {
	var points []string
	for _, p := range through {
		points = append(points, fmt.Sprintf("%.1f,%.1f", p.x, p.y))
	}
	fmt.Fprintf(c, `<polyline points="%s" %s %s/>`+"\n", strings.Join(points, " "), k.stroke(), style)
}

func (c *canvas) dot(at position, k colour, radius float64) {
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="%g" %s/>`+"\n", at.x, at.y, radius, k.fill())
}

func (c *canvas) ring(at position, k colour, radius float64) {
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="%g" %s %s/>`+"\n", at.x, at.y, radius, k.stroke(), solid)
}

func (c *canvas) cross(at position, k colour) {
	const arm = 4
	c.line(k, solid, position{at.x - arm, at.y - arm}, position{at.x + arm, at.y + arm})
	c.line(k, solid, position{at.x - arm, at.y + arm}, position{at.x + arm, at.y - arm})
}

func escapeXML(words string) string { return html.EscapeString(explain.Printable(words)) }

func textWidth(words string) float64 { return letterWidth * float64(len([]rune(words))) }
