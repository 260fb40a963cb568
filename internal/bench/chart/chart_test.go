package chart

import (
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A picture is what the tests read of a figure's SVG.
type picture struct {
	Title  string `xml:"title"`
	Groups []struct {
		Texts  []string `xml:"text"`
		Curves []struct {
			Class string `xml:"class,attr"`
			Line  struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
			Tips []string `xml:"path>title"`
		} `xml:"g"`
	} `xml:"g"` // the legend's entries, and then the panels
}

func draw(t *testing.T, f Figure) (p picture) {
	t.Helper()
	if err := xml.Unmarshal([]byte(f.SVG()), &p); err != nil {
		t.Fatalf("%v in:\n%s", err, f.SVG())
	}
	return p
}

func TestEqualRatiosAreEqualDistances(t *testing.T) {
	points := []Point{{16, 0.1}, {1 << 10, 10}, {64 << 10, 1000}}
	panel := draw(t, Figure{Panels: []Panel{{"latency", "µs", []Curve{{"ours", points}}}}}).Groups[1]
	if got, want := panel.Curves[0].Line.Points, "0.0,228.0 184.0,114.0 368.0,0.0"; strings.ReplaceAll(got, "-0.0", "0.0") != want {
		t.Errorf("the points are at %s, and not %s", got, want)
	}
	labels := []string{"latency", "64 KiB", "4 KiB", "256 B", "16 B", "0.1", "1", "10", "100", "1k", "message size", "µs"}
	if diff := cmp.Diff(labels, panel.Texts); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"ours, 16 B: 0.1 µs", "ours, 1 KiB: 10 µs", "ours, 64 KiB: 1k µs"}, panel.Curves[0].Tips); diff != "" {
		t.Error(diff)
	}
}

func TestACurveKeepsItsLookAndTheFirstIsOnTop(t *testing.T) {
	one := []Point{{8, 1}}
	p := draw(t, Figure{Panels: []Panel{{Curves: []Curve{{"a", one}, {"b", one}}}, {Curves: []Curve{{"c", one}, {"a", one}}}}})
	var classes []string
	for _, g := range p.Groups {
		for _, c := range g.Curves {
			classes = append(classes, c.Class)
		}
	}
	if diff := cmp.Diff([]string{"c1", "c0 first", "c2", "c0 first"}, classes); diff != "" {
		t.Error(diff)
	}
}

func TestWhatHasNoLogarithmIsLeftOut(t *testing.T) {
	bad := []Point{{0, 1}, {4, 0}, {4, -1}, {4, math.NaN()}, {4, math.Inf(1)}}
	p := draw(t, Figure{Panels: []Panel{{Curves: []Curve{{"a", append(bad, Point{16, 3})}}}, {Curves: []Curve{{"a", bad}}}}})
	if tips := p.Groups[1].Curves[0].Tips; !slices.Equal(tips, []string{"a, 16 B: 3 "}) {
		t.Errorf("it drew %q", tips)
	}
	if texts := p.Groups[2].Texts; !slices.Contains(texts, "nothing was measured") {
		t.Errorf("an empty panel says %q", texts)
	}
}

func TestTextStaysText(t *testing.T) {
	const text = `</text><script>"a" & 'b' %s ]]>`
	f := Figure{text, text + "\x00\xff", []Panel{{text, text, []Curve{{text, []Point{{8, 1}}}}}}}
	p := draw(t, f)
	if p.Title != text || p.Groups[0].Texts[0] != text || p.Groups[1].Texts[0] != text || strings.Contains(f.SVG(), "<script") {
		t.Errorf("the text was changed, or became markup:\n%s", f.SVG())
	}
}
