package recovery

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch"
)

// plate is the heat example as it runs with no arguments.
var plate = example{heat.name, nil, heat.result}

// BenchmarkLogging runs heat with replay on and off in turn. The log's memory is fresh
// until the first save, so the interval decides how much of the run pays for new pages.
func BenchmarkLogging(b *testing.B) {
	for _, run := range []struct {
		ranks    int
		interval string
	}{{2, "1s"}, {4, "1s"}, {4, "200ms"}} {
		b.Run(fmt.Sprintf("%d ranks %s", run.ranks, run.interval), func(b *testing.B) {
			took := map[launch.Recovery][]float64{}
			for b.Loop() {
				for _, recovery := range []launch.Recovery{launch.RecoverRestart, launch.RecoverReplay} {
					began := time.Now()
					start(b, plate, func(c *launch.Config) { c.Ranks, c.Recover = run.ranks, recovery }, "RAILYARD_CKPT_INTERVAL="+run.interval).finish()
					took[recovery] = append(took[recovery], time.Since(began).Seconds())
				}
			}
			off, on := slices.Sorted(slices.Values(took[launch.RecoverRestart])), slices.Sorted(slices.Values(took[launch.RecoverReplay]))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(off[0], "off-s")
			b.ReportMetric(on[0], "on-s")
			b.ReportMetric(100*(on[0]/off[0]-1), "best-%")
			b.ReportMetric(100*(on[len(on)/2]/off[len(off)/2]-1), "median-%")
		})
	}
}

// BenchmarkReplacement times from the kill of rank 0 until its replacement has read its
// checkpoint, and goes on to compute.
func BenchmarkReplacement(b *testing.B) {
	var took []float64
	for b.Loop() {
		j := start(b, plate, nil, "RAILYARD_CKPT_INTERVAL=200ms")
		j.until(func() bool { return strings.Contains(j.String(), "iteration   2000") })
		killed := time.Now()
		j.kill(0, 0)
		j.finish()
		if j.fellBack() == "" {
			took = append(took, float64(j.when("resumed at").Sub(killed))/float64(time.Millisecond))
		}
	}
	slices.Sort(took)
	if len(took) == 0 {
		b.Fatal("every run fell back")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2], "median-ms")
	b.ReportMetric(took[len(took)-1], "worst-ms")
}
