package solver_test

import (
	"context"
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/examples/heat/solver"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestTheSolverGoesOnFromACheckpointOnAnyNumberOfRanks(t *testing.T) {
	problem := solver.Config{Size: 5, MaxIterations: 45}
	want, err := solve(t, 1, problem)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	var got solver.Result
	for life, ranks := range []int{4, 4, 7, 1, 3} {
		resumed := 0
		err = mpi.RunLocal(t.Context(), ranks, func(ctx context.Context, world *mpi.Comm) (err error) {
			cfg := problem
			if cfg.Checkpoints, err = ckpt.Open(ctx, world, ckpt.Config{Dir: dir}); err != nil {
				return err
			}
			cfg.Resumed = func(iteration int) { resumed = iteration }
			cfg.Progress = func(int, float64) { cfg.Checkpoints.RequestStop() }
			result, err := solver.Solve(ctx, world, cfg)
			if world.Rank() == 0 {
				got = result
			}
			return errors.Join(err, cfg.Checkpoints.Close(ctx))
		})
		if finished := err == nil; resumed != 10*life || !finished && !errors.Is(err, ckpt.ErrStopped) {
			t.Fatalf("life %d began at iteration %d, and ended with %v", life, resumed, err)
		}
	}
	if err != nil || got.Digest() != want.Digest() {
		t.Errorf("got the digest %s, %v; want %s", got.Digest(), err, want.Digest())
	}
}
