package rivals

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/internal/bench"
)

const near, far = 45, 240

func at(distance float64, values ...float64) (results []bench.Result) {
	for _, v := range values {
		results = append(results, bench.Result{Value: v, Unit: "u", DistanceBefore: distance, DistanceAfter: distance})
	}
	return results
}

func shmRow(test string, size int) row { return row{shm, 2, bench.Case{Test: test, Size: size}} }

// threeContestants returns ours and two rivals.
func threeContestants() []*contestant {
	return []*contestant{
		{name: ourName, ours: true, links: []link{shm}}, {name: "A", links: []link{shm}}, {name: "B", links: []link{shm}},
	}
}

func TestOnlySamplesAtTheSameDistanceAreCompared(t *testing.T) {
	moved := bench.Result{Value: 1000, DistanceBefore: near, DistanceAfter: far}
	cutShort := bench.Result{Value: 1000, DistanceBefore: near}
	noisy := bench.Result{Value: 2, DistanceBefore: 2.5 * near, DistanceAfter: near}
	for name, c := range map[string]struct {
		test         string
		ours, theirs []bench.Result
		pairs        int
		ratio        float64
	}{
		"best against best would give 4": {"latency", at(far, 4, 4, 4), append(at(near, 1), at(far, 8)...), 3, 0.5},
		"both distances count":           {"latency", append(at(near, 1), at(far, 6, 9)...), append(at(near, 1), at(far, 3)...), 3, 2},
		"an even number of pairs":        {"latency", at(near, 1, 4), at(near, 1, 2), 4, 1.5},
		"a rate is a time upside down":   {"rate", at(near, 10, 10, 10), at(near, 5), 3, 0.5},
		"no distance was measured":       {"barrier", at(0, 3, 3, 3), at(0, 2), 3, 1.5},
		"the cores moved":                {"latency", append(at(near, 1, 1), moved, cutShort), append(at(near, 1), moved), 2, 0},
		"the lesser distance counts":     {"latency", []bench.Result{noisy, noisy, noisy}, append(at(near, 1), at(far, 9)...), 3, 2},
		"just alike":                     {"latency", at(100, 1, 1, 1), at(250, 2), 3, 0.5},
		"just too far apart":             {"latency", at(100, 1, 1, 1), at(251, 2), 0, 0},
		"a value of zero":                {"latency", at(near, 1, 1, 1), at(near, 0), 0, 0},
	} {
		who, r := threeContestants(), shmRow(c.test, 8)
		contest := newContest(Config{Rounds: 5}, who, nil)
		contest.samples = samples{{r, who[0]}: c.ours, {r, who[1]}: c.theirs}
		if l := contest.line(r); len(l.Rivals) != 1 || l.Rivals[0].Pairs != c.pairs || math.Abs(l.Ratio-c.ratio) > 1e-9 {
			t.Errorf("%s: got %+v, want %d pairs and the ratio %v", name, l.Rivals, c.pairs, c.ratio)
		}
	}
}

func TestAGroupHasTheMeanAndTheWorstOfItsRatiosToTheFastestRival(t *testing.T) {
	who := threeContestants()
	slow, quick, partly, never := shmRow("latency", 64<<10), shmRow("rate", 8), shmRow("get", 1<<20), shmRow("put", 1500)
	c := newContest(Config{Rounds: 5}, who, nil)
	c.samples = samples{
		{slow, who[0]}: at(far, 20, 20, 20), {slow, who[1]}: at(far, 40), {slow, who[2]}: at(far, 10),
		{quick, who[0]}: at(near, 8, 8, 8), {quick, who[1]}: at(near, 1.44), {quick, who[2]}: at(near, 0.5),
		{partly, who[0]}: at(near, 0.1, 0.1, 0.1), {partly, who[1]}: at(far, 1), {partly, who[2]}: at(near, 0.2),
	}
	want := `| group | row | unit | Railyard | fastest rival | distance, ns | ratio |
|---|---|---|---|---|---|---|
| uneven | latency 64k | u | 20.0 | 10.0 B | 240 | 2.00 |
| uneven | rate 8 | u | 8.00 | 1.44 A | 45 | 0.18 |
| good | rate 8 | u | 8.00 | 1.44 A | 45 | 0.18 |
| gaps | get 1M | u | 0.100 | 0.200 B | 45 | 0.50 without A |
| gaps | put 1500 |  |  |  |  | none |

| group | rows | mean | worst | worst row | goal: mean, worst |
|---|---|---|---|---|---|
| uneven | 2 | 0.60 | 2.00 | latency 64k | 0.9, 1.2 missed |
| good | 1 | 0.18 | 0.18 | rate 8 | 0.9, 1.2 met |
| gaps | 2 (2 incomplete) | 0.50 | 0.50 | get 1M | 0.9, 1.2 undecided |
`
	goal := Goal{0.9, 1.2}
	got := c.table([]group{{"uneven", goal, []row{slow, quick}}, {"good", goal, []row{quick}}, {"gaps", goal, []row{partly, never}}})
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
