package cluster

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// launchJob runs the test binary as the ranks of railyard run.
func launchJob(t testing.TB, ranks int, role string, env ...string) (stdout string, err error) {
	var out, errOut bytes.Buffer
	err = launch.Run(t.Context(), launch.Config{
		Ranks: ranks, Program: self(t), Env: append(env, roleVariable+"="+role),
		Timeout: watchdog, Stdout: &out, Stderr: &errOut,
	})
	if err != nil {
		err = fmt.Errorf("%w\n%.4000s", err, &errOut)
	}
	return out.String(), err
}

func Test256ProcessesFinishAnAllreduceAndAnAlltoall(t *testing.T) {
	testenv.Long(t)
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			if _, err := launchJob(t, 256, "collectives", "RAILYARD_TRANSPORTS="+transport); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestRunningOutOfDescriptorsIsNamed(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"shm", "tcp"} {
		// With a few to spare, the lack comes at a later step of opening a path.
		for spare := range 4 {
			t.Run(fmt.Sprint(transport, " with ", spare), func(t *testing.T) {
				t.Parallel()
				_, err := launchJob(t, 6, fmt.Sprint("starve:", spare), "RAILYARD_TRANSPORTS="+transport, "RAILYARD_PEER_TIMEOUT=1s", "RAILYARD_LOG=off")
				wantAll(t, fmt.Sprint(err), "rank 0 aborted", "no path to rank", "rank 0 has run out of descriptors: raise ulimit -n")
			})
		}
	}
}

func TestARootWithTooFewDescriptorsSaysSoAtOnce(t *testing.T) {
	t.Parallel()
	a := newHost(t)
	limited := []string{"sh", "-ec", `ulimit -n 100; exec "$0"`}
	for _, p := range startJob(t, "127.0.0.1:7400", []member{{host: a, wrapper: limited}}, "RAILYARD_SIZE=200") {
		p.fail("rank 0 would run out of descriptors", "200 ranks", "raise ulimit -n")
	}
}

// BenchmarkStart times the start, one barrier and the exit of a job under railyard
// run, and reports what each rank holds after the barrier.
func BenchmarkStart(b *testing.B) {
	for _, transport := range []string{"shm", "tcp"} {
		for ranks := 2; ranks <= 256; ranks *= 2 {
			b.Run(fmt.Sprintf("%s/ranks=%d", transport, ranks), func(b *testing.B) {
				var resident, private, descriptors float64
				for b.Loop() {
					output, err := launchJob(b, ranks, "measure", "RAILYARD_TRANSPORTS="+transport)
					if err == nil {
						_, err = fmt.Sscan(output, &resident, &private, &descriptors)
					}
					if err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms")
				b.ReportMetric(resident/1024, "resident-MiB/rank")
				b.ReportMetric(private/1024, "private-MiB/rank")
				b.ReportMetric(descriptors, "descriptors/rank")
			})
		}
	}
}
