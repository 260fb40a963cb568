package sim

import (
	"context"
	"fmt"
	"math/bits"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file measures collectives on a modelled cluster: each node has one card, and its ranks share
// memory. Copying and computing take no time, so what is measured is the use of the network.

const (
	networkLatency, nodeLatency = 5 * time.Microsecond, 200 * time.Nanosecond
	networkBandwidth            = 10e9 / 8
)

func cluster(placement []int) Config {
	return Config{Seed: 1, Placement: placement, Parallel: true, Launcher: NoLauncher, Shape: fabric.Shape{Rails: []fabric.Rail{
		{Capacity: 1024, OneCard: true, Places: true, Borrow: 1, Info: btl.Info{
			Rail: "network", Priority: btl.PriorityNetwork, Latency: networkLatency, Bandwidth: networkBandwidth, Delivery: btl.Sound, Polled: true,
			MaxPayload: 1 << 20, EagerLimit: 64 << 10, PipelineLimit: 64 << 10, ChunkSize: 1 << 20,
		}},
		{Capacity: 1024, Local: true, Memory: true, Maps: true, Info: btl.Info{
			Rail: "node", Priority: btl.PriorityNode, Latency: nodeLatency, Bandwidth: 1e10, Delivery: btl.Durable, Polled: true,
			Intact: true, SharesMemory: true, Revocable: true, MaxPayload: 64 << 10, EagerLimit: 8 << 10, PipelineLimit: 64 << 10,
		}},
	}}}
}

// A cost is what one collective took, from when all ranks began it until the last had finished.
type cost struct {
	time  time.Duration
	bytes int // between nodes
}

// measure runs each of the steps that a rank makes twice, and returns what the second run cost.
func measure(t *testing.T, placement []int, steps func(c *mpi.Comm) []func(context.Context) error) []cost {
	t.Helper()
	const pause = 100 * time.Millisecond // a step is over by then, with its acks
	var costs []cost
	var starts []time.Duration
	_, err := Run(cluster(placement), func(ctx context.Context, r *Rank) error {
		for range 4 { // after which the communicator knows its nodes
			if err := r.World.Barrier(ctx); err != nil {
				return err
			}
		}
		for i, step := range steps(r.World) {
			if err := step(ctx); err != nil {
				return err
			}
			if i == len(costs) {
				costs, starts = append(costs, cost{}), append(starts, r.Now()+pause)
			}
			r.Sleep(starts[i] - r.Now())
			before := r.Counts()[fabric.BytesBetweenNodes]
			if err := step(ctx); err != nil {
				return err
			}
			costs[i].time = r.Now() - starts[i]
			r.Sleep(starts[i] + pause - r.Now())
			costs[i].bytes = max(costs[i].bytes, r.Counts()[fabric.BytesBetweenNodes]-before)
			r.Sleep(time.Millisecond)
		}
		return nil
	})
	if err != nil {
		t.Fatalf("%.4000v", err)
	}
	return costs
}

func TestLongCollectivesSendLittleMoreBetweenNodesThanTheyMust(t *testing.T) {
	const n, root = 1 << 15, 2
	for name, placement := range map[string][]int{
		"even":        {0, 0, 0, 0, 1, 1, 1, 1},
		"interleaved": {0, 1, 0, 1, 0, 1, 0, 1},
		"uneven":      {0, 0, 0, 1, 1, 1, 1, 1},
		"both":        {1, 0, 1, 1, 1, 1, 0, 1},
		"one alone":   {0, 0, 1, 0, 0, 0, 0, 0},
	} {
		costs := measure(t, placement, func(c *mpi.Comm) []func(context.Context) error {
			send, recv := make([]float64, n), make([]float64, n)
			return []func(context.Context) error{
				func(ctx context.Context) error { return mpi.Allreduce(ctx, c, send, recv, mpi.Sum) },
				func(ctx context.Context) error { return mpi.Reduce(ctx, c, send, recv, mpi.Sum, root) },
				func(ctx context.Context) error { return mpi.Bcast(ctx, c, recv, root) },
				func(ctx context.Context) error { return mpi.Allgather(ctx, c, send[:n/8], recv) },
			}
		})
		// A vector must cross once, or for an allreduce once each way.
		for i, least := range []int{2 * 8 * n, 8 * n, 8 * n, 8 * n} {
			ratio := float64(costs[i].bytes) / float64(least)
			collective := []string{"Allreduce", "Reduce", "Bcast", "Allgather"}[i]
			t.Logf("%s, %s: %.3f times the least", name, collective, ratio)
			if ratio < 1 || ratio > 1.1 {
				t.Errorf("%s: %s sent %d bytes between nodes, and the least is %d", name, collective, costs[i].bytes, least)
			}
		}
	}
}

// checkAllreduce logs the time of an allreduce of each length in bytes, and holds the first and the
// last to one and a half times their bounds.
func checkAllreduce(t *testing.T, nodes, ranksEach int, lengths ...int) {
	t.Helper()
	placement := make([]int, nodes*ranksEach)
	for rank := range placement {
		placement[rank] = rank / ranksEach
	}
	costs := measure(t, placement, func(c *mpi.Comm) (steps []func(context.Context) error) {
		vector := make([]int32, slices.Max(lengths)/4)
		for _, length := range lengths {
			steps = append(steps, func(ctx context.Context) error {
				v := vector[:length/4]
				for i := range v {
					v[i] = int32(i)
				}
				if err := mpi.Allreduce(ctx, c, v, v, mpi.Sum); err != nil {
					return err
				}
				for i, sum := range v {
					if want := int32(i * c.Size()); sum != want {
						return fmt.Errorf("element %d of %d is %d, want %d", i, len(v), sum, want)
					}
				}
				return nil
			})
		}
		return steps
	})
	for i, length := range lengths {
		// With one message from each node at a time, a hop can at best double the nodes that have heard.
		// Each card must send all but its own share of the vector twice.
		latency := time.Duration(bits.Len(uint(nodes-1))) * networkLatency
		bandwidth := time.Duration(2 * float64(length) * float64(nodes-1) / float64(nodes) / networkBandwidth * 1e9)
		ratio := float64(costs[i].time) / float64(max(latency, bandwidth))
		t.Logf("%d bytes: %v; bounds %v and %v; %.2f times the greater", length, costs[i].time, latency, bandwidth, ratio)
		if ratio < 1 || ratio > 1.5 && (i == 0 || i == len(lengths)-1) {
			t.Errorf("%d bytes took %.2f times their bound", length, ratio)
		}
	}
}

func TestAnAllreduceOn8NodesOf4IsNearItsBounds(t *testing.T) {
	checkAllreduce(t, 8, 4, 8, 1<<20)
}

func TestAnAllreduceOn64NodesOf64IsNearItsBounds(t *testing.T) {
	testenv.Long(t)
	defer debug.SetGCPercent(debug.SetGCPercent(20)) // the ranks hold about 11 GiB
	checkAllreduce(t, 64, 64, 8, 512, 4<<10, 16<<10, 64<<10, 256<<10, 1<<20)
}
