package rivals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/bench"
	"github.com/railyard-mpi/railyard/internal/bench/chart"
)

// A sweep measures each power of MinSize up to a given size. MaxSize is the most
// that leaves a job well within its time.
const (
	MinSize = 4
	MaxSize = 16 << 20
)

// A panel is one test on one link, at every size.
type panel struct {
	title, unit, better string
	link                link
	test                string
}

var panels = []panel{
	{"shm latency", "µs", "lower is better", shm, "latency"},
	{"shm bandwidth", "MB/s", "higher is better", shm, "bw"},
	{"tcp latency", "µs", "lower is better", tcp, "latency"},
	{"tcp bandwidth", "MB/s", "higher is better", tcp, "bw"},
}

func (p panel) group(maxSize int) group {
	g := group{name: p.title}
	for size := MinSize; size <= maxSize; size *= MinSize {
		g.rows = append(g.rows, row{p.link, 2, bench.Case{Test: p.test, Size: size}})
	}
	return g
}

// Sweep is Compare for latency and bandwidth at sizes up to maxSize, which is from
// MinSize to MaxSize. It also draws each contestant's best.
func Sweep(ctx context.Context, cfg Config, maxSize int) (Table, *chart.Figure, error) {
	var chosen Selection
	for _, p := range panels {
		chosen.groups = append(chosen.groups, p.group(maxSize))
	}
	table, err := Compare(ctx, cfg, chosen)
	if err != nil {
		return nil, nil, err
	}
	shared := func(l Line) bool { return len(l.Samples[ourName]) > 0 && len(l.Rivals) > 0 }
	if !slices.ContainsFunc(table, func(g Group) bool { return slices.ContainsFunc(g.Lines, shared) }) {
		return nil, nil, errors.New("no size was measured by both Railyard and a rival, so there is nothing to draw")
	}
	return table, draw(table, cfg.Rounds), nil
}

// draw draws a table that has a group for each panel.
func draw(table Table, rounds int) *chart.Figure {
	f := &chart.Figure{
		Title: "Railyard beside C MPI: latency and bandwidth against message size",
		Note: fmt.Sprintf("Two ranks on one machine (%s/%s, %d CPUs), tcp over loopback. Rounds: %d; each point is the best of them.",
			runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), rounds),
	}
	for i, p := range panels {
		curves := []chart.Curve{{Name: ourName}}
		for _, l := range table[i].Lines {
			for name, results := range l.Samples {
				at := slices.IndexFunc(curves, func(c chart.Curve) bool { return c.Name == name })
				if at < 0 {
					at, curves = len(curves), append(curves, chart.Curve{Name: name})
				}
				curves[at].Points = append(curves[at].Points, best(results))
			}
		}
		// A rival's colour must not depend on who won.
		slices.SortFunc(curves[1:], func(a, b chart.Curve) int { return strings.Compare(a.Name, b.Name) })
		f.Panels = append(f.Panels, chart.Panel{Title: p.title + ", " + p.better, Unit: p.unit, Curves: curves})
	}
	return f
}

// best returns the point for the best of one row's samples.
func best(results []bench.Result) chart.Point {
	byValue := func(a, b bench.Result) int { return cmp.Compare(a.Value, b.Value) }
	r := slices.MinFunc(results, byValue)
	if isRate(r.Test) {
		r = slices.MaxFunc(results, byValue)
	}
	return chart.Point{Size: r.Size, Value: r.Value}
}
