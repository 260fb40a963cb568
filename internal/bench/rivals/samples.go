package rivals

import (
	"cmp"
	"slices"

	"github.com/railyard-mpi/railyard/internal/bench"
)

// Two distances are alike if neither is more than alikeFactor times the other. Near
// and far cores differ by about 5.
const alikeFactor = 2.5

func alike(a, b float64) bool { return max(a, b) <= alikeFactor*min(a, b) }

// steady reports whether the cores were as far apart after a sample as before it. That
// also holds where no distance is measured, and so all such samples can be compared.
func steady(r bench.Result) bool { return alike(r.DistanceBefore, r.DistanceAfter) }

// distance returns the distance of a steady sample. Noise can only lengthen one.
func distance(r bench.Result) float64 { return min(r.DistanceBefore, r.DistanceAfter) }

// samples holds what each contestant has measured for each row.
type samples map[entry][]bench.Result

type entry struct {
	row row
	who *contestant
}

// A Pair is a sample of ours and one of a rival's, taken at the same distance.
type Pair struct {
	Ours     float64 `json:"railyard"`
	Theirs   float64 `json:"rival"`
	Distance float64 `json:"distance_ns"`
	ratio    float64 // our time over theirs
}

// pairs returns every pair for a row, in the order of their ratios.
func (s samples) pairs(r row, ours, rival *contestant) (all []Pair) {
	for _, a := range s[entry{r, ours}] {
		for _, b := range s[entry{r, rival}] {
			if !steady(a) || !steady(b) || !alike(distance(a), distance(b)) || a.Value == 0 || b.Value == 0 {
				continue
			}
			p := Pair{Ours: a.Value, Theirs: b.Value, Distance: distance(a), ratio: a.Value / b.Value}
			if isRate(r.Test) {
				p.ratio = 1 / p.ratio
			}
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b Pair) int { return cmp.Compare(a.ratio, b.ratio) })
	return all
}

func medianRatio(pairs []Pair) float64 {
	return (pairs[(len(pairs)-1)/2].ratio + pairs[len(pairs)/2].ratio) / 2
}
