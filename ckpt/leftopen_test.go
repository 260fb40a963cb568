package ckpt_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func TestClosingTheRuntimeUnlocksAStoreThatWasNotFlushed(t *testing.T) {
	cfg := fresh(t)
	cfg.Cache = t.TempDir()
	var (
		left *ckpt.Manager
		step int
	)
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		left = get(ckpt.Open(ctx, world, cfg))
		must(left.Protect("step", &step), left.Save(ctx))
		return world.Runtime().Close(ctx)
	}, mpitest.Env("RAILYARD_LOG=off"))
	runJob(t, cfg, 1, func(r *rank) {
		must(r.Protect("step", &step))
		r.restore()
	})
	runtime.KeepAlive(left) // or the collector would close its locks
}
