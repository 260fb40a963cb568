package rivals

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/internal/bench"
	"github.com/railyard-mpi/railyard/internal/bench/chart"
)

func TestTheFigureHasEachContestantsBest(t *testing.T) {
	const maxSize = 20 // 4 and 16
	both := []link{shm, tcp}
	ours, slow, fast := &contestant{name: ourName, ours: true, links: both}, &contestant{name: "A", links: both[:1]}, &contestant{name: "B", links: both}
	c := newContest(Config{Rounds: 2}, []*contestant{ours, slow, fast}, nil)
	var groups []group
	for _, p := range panels {
		groups = append(groups, p.group(maxSize))
		for _, r := range p.group(maxSize).rows {
			for who, value := range map[*contestant]float64{ours: 2, slow: 3, fast: 1} {
				value *= float64(r.Size)
				c.samples[entry{r, who}] = []bench.Result{{Case: r.Case, Value: value}, {Case: r.Case, Value: 10 * value}}
			}
		}
	}
	curve := func(name string, value float64) chart.Curve {
		return chart.Curve{Name: name, Points: []chart.Point{{Size: 4, Value: 4 * value}, {Size: 16, Value: 16 * value}}}
	}
	want := []chart.Panel{
		{Title: "shm latency, lower is better", Unit: "µs", Curves: []chart.Curve{curve(ourName, 2), curve("A", 3), curve("B", 1)}},
		{Title: "shm bandwidth, higher is better", Unit: "MB/s", Curves: []chart.Curve{curve(ourName, 20), curve("A", 30), curve("B", 10)}},
		{Title: "tcp latency, lower is better", Unit: "µs", Curves: []chart.Curve{curve(ourName, 2), curve("B", 1)}},
		{Title: "tcp bandwidth, higher is better", Unit: "MB/s", Curves: []chart.Curve{curve(ourName, 20), curve("B", 10)}},
	}
	if diff := cmp.Diff(want, draw(c.table(groups), 2).Panels); diff != "" {
		t.Error(diff)
	}
}
