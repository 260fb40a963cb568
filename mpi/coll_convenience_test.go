package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestAllreduceOneReturnsTheResult(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		me := world.Rank()
		sum, sumErr := mpi.AllreduceOne(ctx, world, complex(float64(me), 1), mpi.Sum)
		some, someErr := mpi.AllreduceOne(ctx, world, me == 1, mpi.Or)
		best, bestErr := mpi.AllreduceOne(ctx, world, mpi.Located[float32]{Value: float32(me % 2), Index: me}, mpi.MaxLoc)
		last, lastErr := mpi.AllreduceOne(ctx, world, [5000]int{4999: me}, func(acc, in [][5000]int) { copy(acc, in) })
		_, emptyErr := mpi.AllreduceOne(ctx, world, struct{}{}, func(_, _ []struct{}) {})
		expectEqual(t, []any{sum, some, best.Index, last[4999]}, []any{3 + 3i, true, 1, 2})
		expectCause(t, lastOf2(mpi.AllreduceOne(ctx, world, 1, nil)), mpi.ErrInvalid, "AllreduceOne")
		expectCause(t, lastOf2(mpi.AllreduceOne(ctx, world, "", mpi.Max)), mpi.ErrInvalid, "AllreduceOne")
		expectCause(t, lastOf2(mpi.AllreduceOne(ctx, nil, 1, mpi.Max)), mpi.ErrInvalid, "AllreduceOne")
		return errors.Join(sumErr, someErr, bestErr, lastErr, failsWith(emptyErr, nil, mpi.ErrInvalid))
	})
}

func TestAlltoallSlicesFindsTheCounts(t *testing.T) {
	block := func(from, to int) []int {
		return slices.Repeat([]int{10*from + to}, []int{0, 3, 20_000}[(from+to*from)%3])
	}
	exchange := func(ctx context.Context, c *mpi.Comm, peers []int) error {
		me := c.WorldRank(c.Rank())
		var send [][]int
		var want, wantCounts []int
		for _, peer := range peers {
			send, want, wantCounts = append(send, block(me, peer)), append(want, block(peer, me)...), append(wantCounts, len(block(peer, me)))
		}
		got, counts, err := mpi.AlltoallSlices(ctx, c, send)
		return errors.Join(err, sameElements(got, want), sameElements(counts, wantCounts),
			failsWith(lastOf3(mpi.AlltoallSlices(ctx, c, send[1:])), mpi.ErrInvalid))
	}
	onRanks(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		inter, _, other, err := connectGroups(ctx, world, []int{1}, []int{0, 2, 3})
		nothing, _, nothingErr := mpi.AlltoallSlices(ctx, world, make([][]int, 4))
		return errors.Join(err, nothingErr, sameElements(nothing, nil), exchange(ctx, world, worldRanks(world)), exchange(ctx, inter, other),
			failsWith(lastOf3(mpi.AlltoallSlices(ctx, world, make([][]string, 4))), mpi.ErrInvalid))
	})
}

func TestWaitAllPersistentWaitsForWhatIsActive(t *testing.T) {
	ctx, c, got := t.Context(), soleRank(t), make([]int, 40)
	all := []*mpi.Persistent{c.BarrierInit()}
	for i := range got {
		all = append(all, mpi.RecvInit(c, got[i:i+1], 0, i), mpi.SsendInit(c, []int{i + 1}, 0, i))
	}
	idle := []*mpi.Persistent{nil, {}, mpi.RecvInit(c, got, 0, 99), mpi.RecvInit(nil, got, 0, 0)}
	for range 2 {
		clear(got)
		expectCause(t, errors.Join(mpi.StartAll(all...), mpi.WaitAllPersistent(ctx, slices.Concat(idle, all)...)), nil)
		expectEqual(t, []int{got[0], got[39]}, []int{1, 40})
	}
	expectCause(t, errors.Join(all[1].Start(), mpi.WaitAllPersistent(ctx)), nil)
	expectCause(t, mpi.WaitAllPersistent(endedContext(t), all...), context.Canceled)
}

func TestExscanIgnoresTheRecvOfRankZero(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, world *mpi.Comm) (err error) {
		for _, first := range [][]int{nil, {7}, {7, 7, 7}} {
			recv, want := slices.Clone(first), first
			if world.Rank() > 0 {
				recv, want = []int{0}, []int{world.Rank()}
			}
			err = errors.Join(err, mpi.Exscan(ctx, world, []int{1}, recv, mpi.Sum), sameElements(recv, want))
		}
		if world.Rank() > 0 {
			expectCause(t, mpi.Exscan(ctx, world, []int{1}, nil, mpi.Sum), mpi.ErrInvalid)
		}
		return err
	})
}

// In each call the odd ranks have vectors, and the even ones plain numbers.
func TestAnArrayMatchesItsNumbers(t *testing.T) {
	onRanks(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		for _, n := range []int{1, 5, 1000, 50_001, 1} {
			var err error
			if world.Rank()%2 == 0 {
				err = passNumbers(ctx, world, 3*n, func(x float64) float64 { return x })
			} else {
				err = passNumbers(ctx, world, n, func(x float64) [3]float64 { return [3]float64{x, x, x} })
			}
			if err != nil {
				return fmt.Errorf("%d vectors: %w", n, err)
			}
		}
		return nil
	})
}

func passNumbers[T comparable](ctx context.Context, c *mpi.Comm, n int, of func(float64) T) error {
	from := func(ranks ...int) (all []T) {
		for _, rank := range ranks {
			all = append(all, slices.Repeat([]T{of(float64(rank + 1))}, n)...)
		}
		return all
	}
	me, one, all, everybody := c.Rank(), make([]T, n), make([]T, 4*n), from(0, 1, 2, 3)
	status, err := mpi.Sendrecv(ctx, c, from(me), me^1, 0, one, me^1, 0)
	err = errors.Join(err, sameElements([]int{status.Count}, []int{n}), sameElements(one, from(me^1)),
		mpi.Bcast(ctx, c, one, 1), sameElements(one, from(0)),
		mpi.Scatter(ctx, c, everybody, one, 2), sameElements(one, from(me)),
		mpi.Alltoall(ctx, c, everybody, all), sameElements(all, from(me, me, me, me)),
		mpi.Allgather(ctx, c, one, all), sameElements(all, everybody), mpi.Gather(ctx, c, one, all, 3), sameElements(all, everybody))
	recv := mpi.PrecvInit(c, one, 1, me^1, 0)
	return errors.Join(err, recv.Start(), sendWhole(ctx, mpi.PsendInit(c, from(me), 1, me^1, 0), 1), recv.Wait(ctx), sameElements(one, from(me^1)))
}

func TestAnArrayMatchesNoOtherNumbers(t *testing.T) {
	ctx, c := t.Context(), soleRank(t)
	expectCause(t, errors.Join(mpi.Bsend(ctx, c, make([]float64, 4), 0, 0), mpi.Bsend(ctx, c, make([]int64, 3), 0, 0)), nil)
	expectCause(t, lastOf2(mpi.Recv(ctx, c, make([][3]float64, 2), 0, 0)), mpi.ErrTruncated)
	expectCause(t, lastOf2(mpi.Recv(ctx, c, make([][3]float64, 2), 0, 0)), mpi.ErrType)

	// A value is one whole element.
	expectCause(t, errors.Join(mpi.SendValue(ctx, c, [3]float64{}, 0, 0), mpi.SendValue(ctx, c, 1.0, 0, 0)), nil)
	expectCause(t, lastOf3(mpi.RecvValue[float64](ctx, c, 0, 0)), mpi.ErrType)
	expectCause(t, lastOf3(mpi.RecvValue[[3]float64](ctx, c, 0, 0)), mpi.ErrType)
}

type pathError struct{ path string }

func (e *pathError) Error() string { return e.path }

func TestAnErrorTravelsAsAValue(t *testing.T) {
	type reply struct {
		Err  error
		Errs []error
	}
	ctx, c := t.Context(), soleRank(t)
	for _, sent := range []error{nil, io.EOF, errors.New(""), &pathError{"here"}, fmt.Errorf("reading: %w", io.EOF)} {
		expectCause(t, errors.Join(mpi.SendValue(ctx, c, sent, 0, 0), mpi.SendValue(ctx, c, reply{sent, []error{nil, sent}}, 0, 0)), nil)
		bare, _, bareErr := mpi.RecvValue[error](ctx, c, 0, 0)
		r, _, replyErr := mpi.RecvValue[reply](ctx, c, 0, 0)
		if err := errors.Join(bareErr, replyErr); err != nil || len(r.Errs) != 2 || r.Errs[0] != nil {
			t.Fatalf("%v came as %+v: %v", sent, r, err)
		}
		for _, got := range []error{bare, r.Err, r.Errs[1]} {
			expectCause(t, got, sent)
			expectEqual(t, got, sent)
			expectEqual(t, errors.Is(got, io.EOF), errors.Is(sent, io.EOF))
		}
	}
	var none *pathError
	expectCause(t, mpi.SendValue[error](ctx, c, none, 0, 0), mpi.ErrInvalid, "nil")
}
