package rivals

import (
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/internal/bench"
)

func TestTableComparesBestWithBest(t *testing.T) {
	ours, steady, erratic := &contestant{name: "Railyard", ours: true}, &contestant{name: "Steady"}, &contestant{name: "Erratic"}
	chosen := slices.Concat(jobs(regexp.MustCompile(`^shm (latency|message rate), 8 B$|^ofi`))...)
	s := make(samples)
	for _, r := range chosen[:2] {
		for who, values := range map[*contestant][]float64{ours: {6, 3, 4}, steady: {2.5, 2.5, 2.5}, erratic: {2, 9, 12}} {
			for _, v := range values {
				s[entrant{r.name, who}] = append(s[entrant{r.name, who}], bench.Result{Value: v, Unit: "u"})
			}
		}
	}
	want := `| row | unit | Railyard | best rival | ratio | goal |
|---|---|---|---|---|---|
| shm latency, 8 B | u | 3.00 (4.00) | 2.00 (9.00) Erratic | 1.50 | ≤ 1.1 missed |
| shm message rate, 8 B | u | 6.00 (4.00) | 12.0 (9.0) Erratic | 0.50 | ≥ 1 missed |
| ofi latency, 8 B, tcp provider |  | none | none |  | ≤ 1.15 missed |
`
	if diff := cmp.Diff(want, s.table(chosen, []*contestant{ours, steady, erratic}).String()); diff != "" {
		t.Error(diff)
	}
}
