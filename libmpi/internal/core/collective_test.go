// Under the race detector a sync.Pool drops some of what it is given, and so allocates.

//go:build !race

package core

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// collectiveMemory stands for the program's, which does not move.
var collectiveMemory [2]struct {
	send, recv     [8]int64
	counts, displs [2]int32
}

func TestSmallBlockingCollectivesDoNotAllocate(t *testing.T) {
	const runs = 200
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		line, err := world.Cart(ctx, []int{2}, []bool{false})
		if err != nil {
			return err
		}
		l := New(0)
		c, m := l.wrapComm(line), &collectiveMemory[world.Rank()]
		m.counts, m.displs = [2]int32{1, 1}, [2]int32{1, 0}
		send, recv := abi.AddrOf(m.send[:]), abi.AddrOf(m.recv[:])
		counts, displs := abi.IntsAt(abi.AddrOf(m.counts[:]), false, "counts"), abi.IntsAt(abi.AddrOf(m.displs[:]), false, "displs")
		double, _ := l.lookupDatatype(abi.DOUBLE)
		pair, _ := l.lookupDatatype(abi.DOUBLE_INT)
		sum, maxLoc := l.ops.predefined[abi.SUM], l.ops.predefined[abi.MAXLOC]
		step := func() {
			err = errors.Join(err,
				l.Barrier(c, Form{}),
				l.Bcast(recv, 1, abi.INT, 0, c, Form{}),
				l.Allreduce(send, recv, 2, double, sum, c, Form{}),
				l.Allreduce(abi.IN_PLACE, recv, 2, pair, maxLoc, c, Form{}),
				l.ReduceScatter(send, recv, counts, double, sum, c, Form{}),
				l.Gather(send, 1, abi.INT, recv, 1, abi.INT, 1, c, Form{}),
				l.Alltoallv(send, counts, displs, abi.INT, recv, counts, displs, abi.INT, c, Form{}),
				l.NeighborAlltoall(send, 1, abi.INT, recv, 1, abi.INT, c, Form{}),
			)
		}
		if world.Rank() == 1 {
			for range runs + 1 {
				step()
			}
			return err
		}
		allocations := testing.AllocsPerRun(runs, step)
		if allocations > 0 {
			return fmt.Errorf("%v allocations for each round", allocations)
		}
		return err
	})
}
