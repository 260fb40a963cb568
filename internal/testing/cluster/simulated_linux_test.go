package cluster

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// simulate runs an allreduce on a rail like tcp's, and returns the bytes of heap
// that were in use at its end.
func simulate(t *testing.T, ranks int) uint64 {
	network := fabric.Shape{Rails: []fabric.Rail{{Capacity: 64, Dials: true, Info: btl.Info{
		Rail: "a", Latency: 20 * time.Microsecond, Bandwidth: 1e9, Delivery: btl.Sound, Polled: true, MaxPayload: 4096,
	}}}}
	var memory runtime.MemStats
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: ranks, Shape: network, Launcher: sim.NoLauncher}, func(ctx context.Context, r *sim.Rank) error {
		err := sumRanks(ctx, r.World)
		if memory.HeapAlloc == 0 {
			runtime.GC()
			runtime.ReadMemStats(&memory)
		}
		return err
	})
	if err != nil {
		t.Fatalf("%.4000v", err)
	}
	t.Logf("%d ranks held %d KiB each", ranks, memory.HeapAlloc>>10/uint64(ranks))
	return memory.HeapAlloc
}

func Test4096SimulatedRanksFinishAnAllreduce(t *testing.T) {
	testenv.Long(t)
	const ranks, budget = 4096, 1 << 20
	if held := simulate(t, ranks) / ranks; held > budget {
		t.Errorf("each rank held %d bytes of heap; the budget is %d", held, budget)
	}
}
