package rivals

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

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

func (p panel) rows(maxSize int) (all []row) {
	for size := MinSize; size <= maxSize; size *= MinSize {
		all = append(all, row{name: p.title + ", " + chart.Bytes(size), link: p.link, ranks: 2, test: p.test, size: size})
	}
	return all
}

// Sweep is Compare for latency and bandwidth at sizes up to maxSize, which is from
// MinSize to MaxSize. It also draws each contestant's best.
func Sweep(ctx context.Context, cfg Config, maxSize int) (Table, *chart.Figure, error) {
	var groups [][]row
	for _, p := range panels {
		groups = append(groups, p.rows(maxSize))
	}
	table, err := contest(ctx, cfg, groups)
	if err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(table, func(l Line) bool { return l.Ratio > 0 }) {
		return nil, nil, errors.New("no size was measured by both Railyard and a rival, so there is nothing to draw")
	}
	return table, figure(table, maxSize, cfg.Rounds), nil
}

// figure draws a table that has the rows of every panel, in order.
func figure(table Table, maxSize, rounds int) *chart.Figure {
	f := &chart.Figure{
		Title: "Railyard beside C MPI: latency and bandwidth against message size",
		Note: fmt.Sprintf("Two ranks on one machine (%s/%s, %d CPUs), tcp over loopback. Rounds: %d; each point is the best of them.",
			runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), rounds),
	}
	for _, p := range panels {
		curves := []chart.Curve{{Name: ourName}}
		for _, r := range p.rows(maxSize) {
			scores := table[0].Rivals
			if ours := table[0].Ours; ours != nil {
				scores = append(slices.Clip(scores), *ours)
			}
			for _, s := range scores {
				i := slices.IndexFunc(curves, func(c chart.Curve) bool { return c.Name == s.Name })
				if i < 0 {
					i, curves = len(curves), append(curves, chart.Curve{Name: s.Name})
				}
				curves[i].Points = append(curves[i].Points, chart.Point{Size: r.size, Value: s.Best})
			}
			table = table[1:]
		}
		// A rival's colour must not depend on who won.
		slices.SortFunc(curves[1:], func(a, b chart.Curve) int { return strings.Compare(a.Name, b.Name) })
		f.Panels = append(f.Panels, chart.Panel{Title: p.title + ", " + p.better, Unit: p.unit, Curves: curves})
	}
	return f
}
