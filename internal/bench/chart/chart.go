// Package chart draws values against message size as SVG, on logarithmic axes.
//
// A picture needs no script, font or other file. It follows the reader's choice of
// light or dark, and tells its curves apart by shape as well as by colour.
package chart

import (
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A Figure is panels in rows of two, with one legend.
type Figure struct {
	// Title and Note are shown, and are also what a screen reader is told.
	Title, Note string
	Panels      []Panel
}

// A Panel is one pair of axes.
type Panel struct {
	Title, Unit string
	Curves      []Curve
}

// A Curve has the same look in every panel in which its name appears. The figure's
// first name is drawn boldest, and on top.
type Curve struct {
	Name string
	// Points are in order of size. Those that a logarithmic axis has no place for are left out.
	Points []Point
}

// A Point is a value at a size in bytes.
type Point struct {
	Size  int
	Value float64
}

// The layout, in pixels.
const (
	columns                  = 2
	panelWidth, panelHeight  = 460, 310
	header, margin           = 88, 16
	left, right, top, bottom = 62, 30, 30, 52 // around a panel's axes
	plotWidth, plotHeight    = panelWidth - left - right, panelHeight - top - bottom
	legendStep               = 130
)

// markers are the curves' shapes, around the origin. The style has a colour for each.
var markers = []string{
	"m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
	"m-3-3h6v6h-6z",
	"m0-4l4 7h-8z",
	"m0-4l4 4l-4 4l-4-4z",
}

const style = `svg{font:13px system-ui,"DejaVu Sans",sans-serif}
.page{fill:#fff}text{fill:#1f2328}.faint{fill:#59636e;font-size:12px}.head{font-weight:600}.title{font-size:17px}
.grid{stroke:#d1d9e0;fill:none}.minor{stroke-opacity:.4}
.line{fill:none;stroke:currentColor;stroke-width:1.5;stroke-linejoin:round}.mark{fill:currentColor}.first .line{stroke-width:3}
.c0{color:#c2410c}.c1{color:#0072b2}.c2{color:#00845f}.c3{color:#8250df}
@media (prefers-color-scheme:dark){
.page{fill:#0d1117}text{fill:#f0f6fc}.faint{fill:#9198a1}.grid{stroke:#3d444d}
.c0{color:#fb8f44}.c1{color:#56b4e9}.c2{color:#2fc48f}.c3{color:#d2a8ff}
}`

// A drawing is a figure's SVG as far as it has been written.
type drawing struct {
	strings.Builder
	names []string // of the curves, in the order of the legend
}

// line writes a line of SVG. Every string among the arguments is escaped.
func (d *drawing) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			var b strings.Builder
			_ = xml.EscapeText(&b, []byte(text)) // a Builder takes everything
			args[i] = b.String()
		}
	}
	fmt.Fprintf(d, format+"\n", args...)
}

// SVG returns the figure as a document.
func (f *Figure) SVG() string {
	var d drawing
	var titles []string
	for _, p := range f.Panels {
		titles = append(titles, p.Title)
		for _, c := range p.Curves {
			if !slices.Contains(d.names, c.Name) {
				d.names = append(d.names, c.Name)
			}
		}
	}
	width, height := columns*panelWidth, header+(len(f.Panels)+columns-1)/columns*panelHeight
	d.line(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`role="img" aria-labelledby="title" aria-describedby="desc">`, width, height)
	d.line(`<title id="title">%s</title>`, f.Title)
	d.line(`<desc id="desc">%s Curves: %s. Panels, against message size on logarithmic axes: %s.</desc>`,
		f.Note, strings.Join(d.names, ", "), strings.Join(titles, "; "))
	d.WriteString("<style>\n" + style + "\n</style>\n")
	d.line(`<rect class="page" width="100%%" height="100%%"/>`)
	d.line(`<text class="head title" x="%d" y="28">%s</text>`, margin, f.Title)
	d.line(`<text class="faint" x="%d" y="48">%s</text>`, margin, f.Note)
	for i, name := range d.names {
		d.line(`<g class="%s" transform="translate(%d 70)"><path class="line" d="M0 0h32"/><path class="mark" d="M16 0%s"/>`+
			`<text x="40" y="4">%s</text></g>`, classOf(i), margin+i*legendStep, markers[i%len(markers)], name)
	}
	for i, p := range f.Panels {
		d.line(`<g transform="translate(%d %d)">`, i%columns*panelWidth+left, header+i/columns*panelHeight+top)
		d.panel(p)
		d.line(`</g>`)
	}
	d.line(`</svg>`)
	return d.String()
}

func classOf(curve int) string {
	if curve == 0 {
		return "c0 first"
	}
	return fmt.Sprint("c", curve%len(markers))
}

// panel draws with the origin at the top left of the axes.
func (d *drawing) panel(p Panel) {
	d.line(`<text class="head" y="-10">%s</text>`, p.Title)
	curves := make([][]Point, len(d.names))
	var sizes, values []float64
	for _, c := range p.Curves {
		i := slices.Index(d.names, c.Name)
		for _, pt := range c.Points {
			if pt.Size > 0 && pt.Value > 0 && !math.IsInf(pt.Value, 0) {
				curves[i], sizes, values = append(curves[i], pt), append(sizes, float64(pt.Size)), append(values, pt.Value)
			}
		}
	}
	if len(values) == 0 {
		d.line(`<text class="faint" y="20">nothing was measured</text>`)
		return
	}
	x, y := axisFor(4, sizes, 0, plotWidth), axisFor(10, values, plotHeight, 0)
	d.grid(x, y, p.Unit)
	for i, points := range slices.Backward(curves) {
		if len(points) > 0 {
			d.curve(i, points, x, y, p.Unit)
		}
	}
}

func (d *drawing) grid(x, y axis, unit string) {
	for i, size := range slices.Backward(x.ticks()) {
		d.line(`<path class="grid" d="M%.1f 0v%d"/>`, x.at(size), plotHeight)
		if every := len(x.ticks())/7 + 1; (len(x.ticks())-1-i)%every == 0 { // more would not fit
			d.line(`<text class="faint" x="%.1f" y="%d" text-anchor="middle">%s</text>`, x.at(size), plotHeight+17, Bytes(int(size)))
		}
	}
	for i, value := range y.ticks() {
		d.line(`<path class="grid" d="M0 %.1fh%d"/>`, y.at(value), plotWidth)
		d.line(`<text class="faint" x="-6" y="%.1f" text-anchor="end">%s</text>`, y.at(value)+4, number(value))
		for times := 2.0; i > 0 && times < y.base; times++ {
			d.line(`<path class="grid minor" d="M0 %.1fh%d"/>`, y.at(value/y.base*times), plotWidth)
		}
	}
	d.line(`<text class="faint" x="%d" y="%d" text-anchor="middle">message size</text>`, plotWidth/2, plotHeight+35)
	d.line(`<text class="faint" transform="translate(%d %d) rotate(-90)" text-anchor="middle">%s</text>`, margin-left, plotHeight/2, unit)
}

func (d *drawing) curve(i int, points []Point, x, y axis, unit string) {
	places := make([]string, len(points))
	for j, pt := range points {
		places[j] = fmt.Sprintf("%.1f,%.1f", x.at(float64(pt.Size)), y.at(pt.Value))
	}
	d.line(`<g class="%s"><polyline class="line" points="%s"/>`, classOf(i), strings.Join(places, " "))
	for j, pt := range points {
		d.line(`<path class="mark" d="M%s%s"><title>%s, %s: %s %s</title></path>`,
			places[j], markers[i%len(markers)], d.names[i], Bytes(pt.Size), number(pt.Value), unit)
	}
	d.line(`</g>`)
}
