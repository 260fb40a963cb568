package udp_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestHeatGivesTheSameGridOverLossyUDP(t *testing.T) {
	trusted := "shm"
	if runtime.GOOS != "linux" {
		trusted = "tcp"
	}
	want := solve(t, trusted)
	got := solve(t, "udp", mpi.WithTransportSetting("udp", "loss", "5"))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-%s +udp):\n%s", trusted, diff)
	}
}

// solve uses rows that are too long for one datagram.
func solve(t *testing.T, transport string, options ...mpi.Option) (grid solver.Result) {
	t.Helper()
	err := mpi.RunLocal(t.Context(), 4, func(ctx context.Context, world *mpi.Comm) error {
		result, err := solver.Solve(ctx, world, solver.Config{Size: 160, MaxIterations: 150})
		if world.Rank() == 0 {
			grid = result
			paths := world.Runtime().Paths(1)
			if !slices.ContainsFunc(paths, func(p mpi.PathState) bool { return strings.HasPrefix(p.Rail, transport) && p.FramesSent > 0 }) {
				t.Errorf("%s carried nothing: %+v", transport, paths)
			}
		}
		if err != nil {
			return err
		}
		return world.Barrier(ctx) // a rank that has left has no paths
	}, append(options, mpi.WithEnv(nil), mpi.WithTransports(transport))...)
	if err != nil {
		t.Fatal(err)
	}
	return grid
}
