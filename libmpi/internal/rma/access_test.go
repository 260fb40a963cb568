package rma

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func TestThreadsStartMoreAccessesThanAreKeptAndEachTaskRunsOnceByItsFlush(t *testing.T) {
	const threads, each = 2, 4 * maxRequests
	integer := datatype.NewScalar(datatype.Signed, 8)
	sum, err := OperatorFor(reduce.Sum, integer.Basic())
	if err != nil {
		t.Fatal(err)
	}
	add := Access{
		Action: mpi.ActionAccumulate, Operator: sum, Buf: binary.NativeEndian.AppendUint64(nil, 1),
		Target: Target{Rank: 1, Count: 1, Type: integer},
	}
	addMany := func(ctx context.Context, w *Window) error {
		var ran atomic.Int64
		for range each {
			var p Progress
			if err := w.Begin(ctx, &add, &p); err != nil {
				return err
			}
			w.Defer(&p, 1, 0, func() { ran.Add(1) })
			// While each thread is in a flush, the other may start as many again.
			if kept := w.unfinished.listed.Load(); kept > (threads+1)*(maxRequests+2*threads) {
				return fmt.Errorf("%d tasks are kept", kept)
			}
		}
		if err := w.Flush(ctx, 1); err != nil || ran.Load() != each {
			return fmt.Errorf("%d of %d tasks have run, and the flush gave %w", ran.Load(), each, err)
		}
		return nil
	}
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		memory := make([]byte, 8)
		w, err := Create(ctx, Config{Runtime: c.Runtime(), Comm: c, Size: len(memory), Unit: 1}, memory)
		if err != nil {
			return err
		}
		errs := make([]error, threads)
		err = w.LockAll(ctx, true)
		var group sync.WaitGroup
		for i := range threads * (1 - c.Rank()) {
			group.Go(func() { errs[i] = addMany(ctx, w) })
		}
		group.Wait()
		err = errors.Join(err, errors.Join(errs...), w.UnlockAll(ctx), w.Free(ctx))
		if got := binary.NativeEndian.Uint64(memory); got != uint64(c.Rank()*threads*each) {
			return errors.Join(err, fmt.Errorf("the sum is %d", got))
		}
		return err
	}, mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports("tcp")))
}
