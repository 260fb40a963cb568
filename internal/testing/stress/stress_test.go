package stress

import (
	"runtime"
	"testing"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A seed repeats the programs and the settings, but real timing decides what they meet.
// A rare failure may therefore need its command run with -count.
func TestRandomPrograms(t *testing.T) {
	for _, n := range networks {
		t.Run(n.name, func(t *testing.T) {
			if n.needsLinux && runtime.GOOS != "linux" {
				t.Skip("shm needs Linux")
			}
			t.Parallel()
			sim.Seeds(t, 6, func(seed uint64) error { return newJob(n, seed).run(t.Context()) })
		})
	}
}
