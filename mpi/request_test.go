package mpi_test

import (
	"context"
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestPeekSpendsNothing(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	r := mpi.Irecv(world, make([]int, 1), mpi.AnySource, mpi.AnyTag)
	expectPending(t, r)
	expectCause(t, mpi.Ssend(ctx, world, []int{1, 2}, 0, 7), nil)
	for _, look := range []func() (mpi.Status, bool, error){r.Peek, r.Peek, r.Test} {
		status, done, err := look()
		expectCause(t, err, mpi.ErrTruncated)
		expectEqual(t, []any{status, done}, []any{mpi.Status{Source: 0, Tag: 7, Count: 1}, true})
	}
	expectCause(t, lastOf3(r.Peek()), nil)
}

func TestFreedRequestsStillComplete(t *testing.T) {
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		short, long := []int{c.Rank()}, make([]byte, rendezvousLength)
		if c.Rank() == 1 {
			long[len(long)-1] = 5
			mpi.Isend(c, short, 0, 0).Free(nil)
			mpi.Isend(c, short, 0, 1).Free(nil)
			mpi.Isend(c, long, 0, 2).Free(nil)
			return nil // Close lingers for them
		}
		var first mpi.Status
		mpi.Irecv(c, short, 1, 0).Free(func(s mpi.Status, _ error) { first = s })
		_, err := mpi.Recv(ctx, c, make([]int, 1), 1, 1)
		expectEqual(t, []any{first, short}, []any{mpi.Status{Source: 1, Count: 1}, []int{1}})
		err = errors.Join(err, lastOf2(mpi.Recv(ctx, c, long, 1, 2)))
		expectEqual(t, long[len(long)-1], 5)
		return err
	})
}

func TestAPersistentRequestIsActiveUntilItsFreedOperationEnds(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	p := mpi.RecvInit(world, make([]int, 1), 0, 0)
	expectCause(t, p.Start(), nil)
	p.Request().Free(nil)
	expectCause(t, p.Start(), mpi.ErrInvalid, "active")
	expectCause(t, mpi.Ssend(ctx, world, []int{1}, 0, 0), nil)
	expectCause(t, p.Free(), nil)
}

func TestFlushSendBufferWaitsForBufferedSends(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	rt, long := world.Runtime(), make([]byte, 8*rendezvousLength)
	expectCause(t, rt.SetSendBuffer(len(long)+mpi.BsendOverhead), nil)
	for range 2 {
		expectCause(t, mpi.Bsend(ctx, world, long, 0, 0), nil)
		expectCause(t, rt.FlushSendBuffer(endedContext(t)), context.Canceled)
		mpi.Irecv(world, long, 0, 0).Free(nil)
		expectCause(t, rt.FlushSendBuffer(ctx), nil)
	}
}

func TestWaitAllOrErrorStatusDescribesWhatItSpends(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	reqs := []mpi.Request{mpi.Irecv(world, make([]int, 2), 0, 1), {}, mpi.Irecv(world, make([]int, 1), 0, 2)}
	statuses := make([]mpi.Status, len(reqs))
	expectCause(t, lastOf2(mpi.WaitAllOrErrorStatus(ctx, statuses[1:], reqs...)), mpi.ErrInvalid)
	expectCause(t, mpi.Send(ctx, world, []int{1, 2}, 0, 2), nil)
	failed, err := mpi.WaitAllOrErrorStatus(ctx, statuses, reqs...)
	expectCause(t, err, mpi.ErrTruncated)
	expectEqual(t, []any{failed, statuses[2]}, []any{2, mpi.Status{Source: 0, Tag: 2, Count: 1}})

	expectCause(t, mpi.Send(ctx, world, []int{1, 2}, 0, 1), nil)
	failed, err = mpi.WaitAllOrErrorStatus(ctx, statuses, reqs...)
	expectCause(t, err, nil)
	none := mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}
	expectEqual(t, []any{failed, statuses}, []any{mpi.Undefined, []mpi.Status{{Source: 0, Tag: 1, Count: 2}, none, none}})
}
